//! `copyArtifacts`: from this pipeline's builds, or from another's that a server or the settings make known.

use pipewright_engine::{Artifacts, CopyOptions, EntryKind, PipelineKey, Run};
use pipewright_glob::AntSet;
use pipewright_groovy::{Result, Value};
use pipewright_model::{Revision, RunResult};

use super::StepCall;
use super::call::{class_of, member};
use super::publishing::ARCHIVE;
use super::serving::split_job_path;
use crate::build::Build;
use crate::results::abort;

const MAX_SEARCHED_RUNS: u32 = 1000;

/// A Jenkins job, which is one branch of a pipeline.
struct SourceJob {
    project: String,
    file: String,
    /// Without one, any branch will do, but no pull request: its artifacts must not pass for a branch's.
    reference: Option<String>,
}

impl SourceJob {
    fn named(path: &str, build: &Build, run: &Run) -> Result<Option<Self>> {
        let (name, branch) = split_job_path(path);
        let own = run.info();
        let reference = branch.map(|branch| format!("refs/heads/{branch}"));
        let this_pipeline = |reference| Self { project: own.project.clone(), file: own.file.clone(), reference };
        Ok(if [build.job_name(), build.job_base_name()].iter().any(|it| it == path.trim_start_matches('/')) {
            Some(this_pipeline(Some(build.revision.reference.clone())))
        } else if let Some(other) = build.settings.azure.pipeline(name) {
            let (project, file) =
                other.in_history(&own.project).map_err(|error| abort(format!("the project of `{name}`: {error}")))?;
            Some(Self { project, file, reference })
        } else {
            (build.revision.repository.rsplit('/').next() == Some(name)).then(|| this_pipeline(reference))
        })
    }

    fn has_built(&self, revision: &Revision) -> bool {
        self.reference.as_ref().map_or(revision.branch().is_some(), |it| *it == revision.reference)
    }

    /// Finds the artifacts of the build that `selector` describes, which by default is the last that succeeded.
    fn artifacts(&self, selector: &Value, run: &Run) -> Result<Option<Artifacts>> {
        let number =
            ["buildNumber", "value"].iter().find_map(|name| member(selector, name).scalar_text()?.parse::<i64>().ok());
        let pipeline = PipelineKey { project: &self.project, file: &self.file };
        let rows = run.history().runs_of(pipeline, i64::MAX, MAX_SEARCHED_RUNS).map_err(abort)?;
        let chosen = rows.iter().find(|row| match number {
            // Builds are numbered across branches.
            Some(number) => row.info.number == number,
            None if !self.has_built(&row.info.revision) => false,
            None if class_of(selector) == "lastCompleted" => row.result.is_some(),
            None => matches!(row.result, Some(RunResult::Succeeded | RunResult::Partial)),
        });
        Ok(chosen.map(|row| run.history().artifacts_of(row.info.id)))
    }
}

pub fn copy(call: &mut StepCall) -> Result {
    let name = call.required("projectName")?;
    let build = call.scope.build.clone();
    let is_optional = call.flag("optional", false);
    let Some(run) = build.mode.run() else { return Ok(Value::Null) };
    let artifacts = match SourceJob::named(&name, &build, run)? {
        Some(job) => job.artifacts(&call.value("selector"), run)?,
        None if is_optional => {
            call.line(&format!("There is no job `{name}` here"));
            return Ok(Value::Null);
        }
        None => return call.vm.unsupported(&format!("copying artifacts from another job, `{name}`")),
    };
    let set =
        AntSet::new(&call.text_or_empty("filter")?, &call.text_or_empty("excludes")?, false, false).map_err(abort)?;
    let entries = artifacts.as_ref().and_then(|it| it.entries(ARCHIVE).ok()).unwrap_or_default();
    let chosen = entries.into_iter().filter(|it| it.kind != EntryKind::Folder && set.matches(&it.path));
    let files: Vec<String> = chosen.map(|it| it.path).collect();
    match artifacts {
        Some(artifacts) if !files.is_empty() => fetch(call, &artifacts, &files),
        _ if is_optional => Ok(Value::Null),
        _ => Err(abort(format!("no build of `{name}` has such artifacts"))),
    }
}

fn fetch(call: &mut StepCall, artifacts: &Artifacts, files: &[String]) -> Result {
    let target = call.text_or_empty("target").map(|it| call.scope.path(&it))?;
    let flattens = call.flag("flatten", false);
    let into = if flattens { call.scope.scratch()? } else { target.clone() };
    call.on_machine(|lease, _, cancel| artifacts.fetch(ARCHIVE, Some(files), lease.worker(), &into, cancel))?;
    if flattens {
        let moves = files.iter().map(|file| {
            let from = into.join(file);
            let to = target.join(from.name());
            (from.into(), to.into())
        });
        let options = CopyOptions { overwrite: true, keep_times: true };
        call.on_machine(|lease, _, _| lease.worker().copy(moves.collect(), options))?;
    }
    Ok(Value::Null)
}
