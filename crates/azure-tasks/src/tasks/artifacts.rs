//! Publishing and downloading artifacts.

use ignore::gitignore::GitignoreBuilder;
use pipewright_archive::{Format, NewArchive};
use pipewright_engine::{ArtifactError, Artifacts, EntryKind, IfPresent, Publication};
use pipewright_glob::{OrderedSet, Syntax};
use pipewright_model::{MachinePath, NoteKind};
use pipewright_source::{Diagnostic, counted};

use super::earlier_runs;
use crate::Task;
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::Step;

const EXECUTE_BITS: &str = "artifacts keep their execute bits here, but Azure drops them: a job there must chmod \
    what it downloads, or be sent a tar archive";

const BUILD_ARTIFACT_INPUTS: &[Input] = &[
    Input::new("PathtoPublish").default("$(Build.ArtifactStagingDirectory)"),
    Input::new("ArtifactName").default("drop"),
    Input::new("ArtifactType").aliases(&["publishLocation"]).default("Container"),
    Input::new("MaxArtifactSize"),
    Input::new("TargetPath"),
    Input::new("Parallel"),
    Input::new("ParallelCount"),
    Input::new("StoreAsTar"),
];

const PIPELINE_ARTIFACT_INPUTS: &[Input] = &[
    Input::new("path").aliases(&["targetPath"]).default("$(Pipeline.Workspace)"),
    Input::new("artifactName").aliases(&["artifact"]),
    Input::new("artifactType").aliases(&["publishLocation"]).default("pipeline"),
    Input::new("fileSharePath"),
    Input::new("parallel"),
    Input::new("parallelCount"),
    Input::new("properties"),
];

const DOWNLOAD_INPUTS: &[Input] = &[
    Input::new("source").aliases(&["buildType"]).default("current"),
    Input::new("project"),
    Input::new("pipeline").aliases(&["definition"]),
    Input::new("preferTriggeringPipeline").aliases(&["specificBuildWithTriggering"]),
    Input::new("runVersion").aliases(&["buildVersionToDownload"]).default("latest"),
    Input::new("runBranch").aliases(&["branchName"]).default("refs/heads/master"),
    Input::new("runId").aliases(&["pipelineId", "buildId"]),
    Input::new("tags"),
    Input::new("allowPartiallySucceededBuilds"),
    Input::new("allowFailedBuilds"),
    Input::new("artifact").aliases(&["artifactName"]),
    Input::new("patterns").aliases(&["itemPattern"]).default("**"),
];

pub const TASKS: &[Task] = &[
    Task::new("PublishBuildArtifacts", &[1], publish_build_artifact)
        .described("Adds a file or a folder's contents to an artifact. A file share's copy becomes one too.")
        .taking(&[BUILD_ARTIFACT_INPUTS]),
    Task::new("1ES.PublishBuildArtifacts", &[1], publish_build_artifact)
        .described("As PublishBuildArtifacts, without Microsoft's scans.")
        .taking(&[BUILD_ARTIFACT_INPUTS, &[Input::new("sbomEnabled"), Input::new("isProduction")]]),
    Task::new("PublishPipelineArtifact", &[1], publish_pipeline_artifact)
        .described("The `publish` step. Obeys `.artifactignore`.")
        .taking(&[PIPELINE_ARTIFACT_INPUTS]),
    Task::new("PublishPipelineArtifact", &[0], publish_pipeline_artifact)
        .described("As version 1.")
        .taking(&[PUBLISH_PIPELINE_ARTIFACT_V0_INPUTS]),
    Task::new("1ES.PublishPipelineArtifact", &[1], publish_pipeline_artifact)
        .described("As PublishPipelineArtifact, without Microsoft's scans.")
        .taking(&[PIPELINE_ARTIFACT_INPUTS, &[Input::new("sbomEnabled"), Input::new("isProduction")]]),
    Task::new("DownloadBuildArtifacts", &[0, 1], download_build_artifacts)
        .described("Puts each artifact in a folder of its name.")
        .taking(&[DOWNLOAD_INPUTS, DOWNLOAD_BUILD_ARTIFACTS_INPUTS]),
    Task::new("DownloadPipelineArtifact", &[2], download_pipeline_artifacts)
        .described("The `download` step.")
        .taking(&[DOWNLOAD_INPUTS, DOWNLOAD_PIPELINE_ARTIFACT_V2_INPUTS]),
    Task::new("DownloadPipelineArtifact", &[1], download_pipeline_artifacts)
        .described("As version 2.")
        .taking(&[DOWNLOAD_INPUTS, DOWNLOAD_PIPELINE_ARTIFACT_V1_INPUTS]),
    Task::new("DownloadPipelineArtifact", &[0], download_pipeline_artifacts)
        .described("As version 2.")
        .taking(&[DOWNLOAD_PIPELINE_ARTIFACT_V0_INPUTS]),
];

const PUBLISH_PIPELINE_ARTIFACT_V0_INPUTS: &[Input] = &[
    Input::new("artifactName").default("drop"),
    Input::new("path").aliases(&["targetPath"]),
    Input::new("properties"),
];

const DOWNLOAD_BUILD_ARTIFACTS_INPUTS: &[Input] = &[
    Input::new("downloadType").default("single"),
    Input::new("downloadPath").default("$(System.ArtifactsDirectory)"),
    Input::new("cleanDestinationFolder"),
    Input::new("extractTars"),
    Input::new("parallelizationLimit"),
    Input::new("checkDownloadedFiles"),
    Input::new("retryDownloadCount"),
    Input::new("retryRedirectDownloadCount"),
];

const DOWNLOAD_PIPELINE_ARTIFACT_V2_INPUTS: &[Input] =
    &[Input::new("path").aliases(&["targetPath", "downloadPath"]).default("$(Pipeline.Workspace)")];

const DOWNLOAD_PIPELINE_ARTIFACT_V1_INPUTS: &[Input] =
    &[Input::new("path").aliases(&["targetPath", "downloadPath"]).default("$(System.ArtifactsDirectory)")];

const DOWNLOAD_PIPELINE_ARTIFACT_V0_INPUTS: &[Input] = &[
    Input::new("runId").aliases(&["pipelineId"]),
    Input::new("artifact").aliases(&["artifactName"]).default("drop"),
    Input::new("path").aliases(&["targetPath"]),
];

/// Adds a file, or what a folder holds, to one of this run's artifacts.
pub fn publish(step: &Step<'_>, name: &str, path: &str, only: Option<Vec<String>>) -> TaskResult {
    publish_and_report(step, Publication { name, from: path, paths: only, if_present: IfPresent::Add })
}

fn publish_and_report(step: &Step<'_>, publication: Publication<'_>) -> TaskResult {
    let name = publication.name;
    let published = step.job.step().publish_artifact(publication, step.worker()?, step.job.cancel())?;
    if published.executables > 0 {
        step.run().note(NoteKind::Notice, EXECUTE_BITS);
    }
    step.job.step().note(NoteKind::Artifact, name);
    let files = counted(published.files as usize, "file");
    let bytes = counted(published.bytes as usize, "byte");
    step.say(&format!("Published {files}, {bytes}, as `{name}`"));
    Ok(())
}

fn kind_to_publish(step: &Step<'_>, path: &str) -> TaskResult<EntryKind> {
    step.kind_of(path)?.ok_or_else(|| TaskError::failed(format!("there is nothing to publish at {path}")))
}

fn publish_build_artifact(step: &mut Step<'_>) -> TaskResult {
    let mut path = step.path("PathtoPublish");
    let name = step.inputs.required("ArtifactName")?;
    if kind_to_publish(step, &path)? == EntryKind::Folder {
        let inside = step.worker()?.walk(&path, Default::default())?;
        if inside.iter().all(|entry| entry.kind == EntryKind::Folder) {
            step.warn(&format!("{path} is empty, so nothing was added to the artifact `{name}`"));
            return Ok(());
        }
    }
    if step.inputs.flag("StoreAsTar") {
        let last_name = name.rsplit('/').next().unwrap_or(name);
        let file = step.temporary("").join(last_name).with_suffix(".tar");
        let archive = NewArchive { format: Format::Tar, file: &file, root: &path, paths: None, prefix: "", add: false };
        pipewright_archive::create(step.worker()?, archive, step.job.cancel())?;
        path = file;
    }
    publish(step, name, &path, None)
}

fn publish_pipeline_artifact(step: &mut Step<'_>) -> TaskResult {
    let path = step.path("path");
    let name = step.inputs.optional("artifactName").map_or_else(|| default_name(step), Into::into);
    if name.contains(['"', ':', '<', '>', '|', '*', '?']) {
        return Err(TaskError::failed(format!("`{name}` cannot name an artifact: Azure refuses \" : < > | * and ?")));
    }
    let only = if kind_to_publish(step, &path)? == EntryKind::Folder { not_ignored(step, &path)? } else { None };
    publish_and_report(step, Publication { name: &name, from: &path, paths: only, if_present: IfPresent::Refuse })
}

/// The job's identifier without its implicit parts, in letters, digits and dots.
fn default_name(step: &Step<'_>) -> String {
    let parts = ["System.StageName", "System.PhaseName", "System.JobName"].map(|name| step.variable(name));
    let named: Vec<_> = parts.into_iter().filter(|part| !part.is_empty() && part != "__default").collect();
    named.join(".").chars().filter(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | ' ')).collect()
}

/// Lists what `.artifactignore` does not exclude; without that file, only `.git` is excluded. Returns `None` if
/// nothing is excluded.
fn not_ignored(step: &Step<'_>, folder: &MachinePath) -> TaskResult<Option<Vec<String>>> {
    let worker = step.worker()?;
    let file = folder.join(".artifactignore");
    let rules = match step.kind_of(&file)? {
        Some(_) => step.read_text(&file)?,
        None => ".git".into(),
    };
    let mut builder = GitignoreBuilder::new("");
    let invalid = |error: ignore::Error| TaskError::failed(format!("{file}: {error}"));
    for line in rules.lines() {
        builder.add_line(None, line).map_err(invalid)?;
    }
    let ignored = builder.build().map_err(invalid)?;
    let entries = worker.walk(folder, Default::default())?;
    let is_kept = |entry: &&pipewright_engine::Entry| {
        !ignored.matched_path_or_any_parents(&entry.path, entry.kind == EntryKind::Folder).is_ignore()
    };
    let kept: Vec<String> = entries.iter().filter(is_kept).map(|entry| entry.path.clone()).collect();
    Ok((kept.len() < entries.len()).then_some(kept))
}

/// Downloads the files of one artifact that match. `named_paths` says that patterns start with the artifact's name.
fn download(step: &Step<'_>, from: &Artifacts, name: &str, named_paths: bool, to: &str) -> TaskResult<Vec<String>> {
    let Some(name) = from.find(name) else {
        let names = from.names();
        let hint =
            Diagnostic::error("").suggest(name, names.iter().map(String::as_str)).help.map(|help| format!("; {help}"));
        return Err(TaskError::failed(format!("{}{}", ArtifactError::Missing(name.into()), hint.unwrap_or_default())));
    };
    let patterns = OrderedSet::new(step.inputs.optional("patterns").unwrap_or("**"), Syntax::AZURE)?;
    let prefix = if named_paths { format!("{name}/") } else { String::new() };
    let mut entries = from.entries(&name)?;
    let all = entries.len();
    entries.retain(|entry| patterns.matches(&format!("{prefix}{}", entry.path)));
    let chosen: Vec<String> = entries.into_iter().map(|entry| entry.path).collect();
    if !chosen.is_empty() || all == 0 {
        let fetched =
            from.fetch(&name, (chosen.len() < all).then_some(&chosen), step.worker()?, to, step.job.cancel())?;
        step.say(&format!("Downloaded {} of `{name}` to {to}", counted(fetched.files as usize, "file")));
    }
    Ok(chosen)
}

fn download_build_artifacts(step: &mut Step<'_>) -> TaskResult {
    let from = earlier_runs::artifacts(step)?;
    let folder = step.path("downloadPath");
    let names = match step.inputs.choice("downloadType", &["single", "specific"])? {
        "single" => vec![step.inputs.required("artifactName")?.to_string()],
        _ => from.names(),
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
    let folder = if step.major == 2 {
        MachinePath::new(step.variable("Pipeline.Workspace")).resolve(step.inputs.text("path"))
    } else {
        step.path("path")
    };
    step.worker()?.create_folders(vec![folder.to_string()])?;
    if let Some(name) = step.inputs.optional("artifact") {
        download(step, &from, name, false, &folder)?;
    } else {
        for name in from.names() {
            download(step, &from, &name, true, &folder.join(&name))?;
        }
    }
    Ok(())
}
