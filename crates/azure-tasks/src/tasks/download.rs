//! Downloading artifacts.

use pipewright_engine::{ArtifactError, Artifacts};
use pipewright_glob::{MatchOptions, OrderedSet};
use pipewright_model::{NoteKind, Os};
use pipewright_source::{closest, counted};

use super::artifact_names::check_name;
use super::earlier_runs;
use crate::Task;
use crate::error::{TaskError, TaskResult};
use crate::step::Step;

const EXECUTE_BITS: &str = "artifacts keep their execute bits here, but Azure drops them: a job there must chmod \
    what it downloads, or be sent a tar archive; `azure.artifacts = \"as-azure\"` drops them here too";

const LINKS: &str = "artifacts keep their symbolic links here, but Azure stores a copy of what each leads to; \
    `azure.artifacts = \"as-azure\"` does so here too";

pub const TASKS: &[Task] = &[
    Task::new("DownloadBuildArtifacts", &[0, 1], download_build_artifacts)
        .described("Puts each artifact in a folder of its name."),
    Task::new("DownloadPipelineArtifact", &[0, 1, 2], download_pipeline_artifacts).described("The `download` step."),
];

/// Downloads the files of one artifact that match. `named_paths` says that patterns start with the artifact's name.
fn download(step: &Step<'_>, from: &Artifacts, name: &str, named_paths: bool, to: &str) -> TaskResult<Vec<String>> {
    let Some(name) = from.find(name) else {
        let names = from.names();
        let meant = closest(name, names.iter().map(String::as_str));
        let hint = meant.map(|meant| format!("; did you mean `{meant}`?"));
        return Err(TaskError::failed(format!("{}{}", ArtifactError::Missing(name.into()), hint.unwrap_or_default())));
    };
    let options = MatchOptions { on_windows: step.os() == Os::Windows, ..MatchOptions::LIBRARY };
    let patterns = OrderedSet::new(step.inputs.optional("itemPattern").unwrap_or("**"), options)?;
    let prefix = if named_paths { format!("{name}/") } else { String::new() };
    let mut entries = from.entries(&name)?;
    let all = entries.len();
    entries.retain(|entry| patterns.matches(&format!("{prefix}{}", entry.path)));
    let chosen: Vec<String> = entries.into_iter().map(|entry| entry.path).collect();
    if !chosen.is_empty() || all == 0 {
        let fetched =
            from.fetch(&name, (chosen.len() < all).then_some(&chosen), step.worker()?, to, step.job.cancel())?;
        step.say(&format!("Downloaded {} of `{name}` to {to}", counted(fetched.files as usize, "file")));
        if fetched.executables > 0 {
            step.run().note(NoteKind::Notice, EXECUTE_BITS);
        }
        if fetched.links > 0 {
            step.run().note(NoteKind::Notice, LINKS);
        }
    }
    Ok(chosen)
}

fn download_build_artifacts(step: &mut Step<'_>) -> TaskResult {
    let from = earlier_runs::artifacts(step)?;
    let folder = step.path("downloadPath");
    let names = if step.inputs.is("downloadType", "single") {
        vec![step.inputs.required("artifactName")?.to_string()]
    } else {
        from.names()
    };
    if step.inputs.flag("cleanDestinationFolder") {
        step.empty(&folder)?;
    }
    for name in names {
        let to = folder.join(from.find(&name).unwrap_or_default());
        let files = download(step, &from, &name, true, &to)?;
        if !step.inputs.flag("extractTars") {
            continue;
        }
        for tar in files.iter().filter(|file| file.ends_with(".tar")) {
            let worker = step.worker()?;
            let tar = to.join(tar);
            let tar_folder = tar.parent();
            let relative_folder = folder.relative(&tar_folder).unwrap_or("");
            let into = folder.join("extracted_tars").resolve(relative_folder);
            pipewright_archive::extract(worker, &tar, &into, &Default::default(), step.job.cancel())?;
            worker.remove(vec![tar.into()])?;
        }
    }
    Ok(())
}

fn download_pipeline_artifacts(step: &mut Step<'_>) -> TaskResult {
    let from = earlier_runs::artifacts(step)?;
    let folder = step.required_path("targetPath")?;
    step.create_folder(&folder)?;
    if let Some(name) = step.inputs.optional("artifactName") {
        check_name(name)?;
        download(step, &from, name, false, &folder)?;
    } else {
        for name in from.names() {
            download(step, &from, &name, true, &folder.join(&name))?;
        }
    }
    Ok(())
}
