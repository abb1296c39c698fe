//! Which run a download is from. Other runs are those in this machine's history.

use pipewright_engine::{Artifacts, PipelineKey, RunRow};
use pipewright_model::{NoteKind, RunId, RunResult};

use crate::error::{TaskError, TaskResult};
use crate::step::Step;

/// How far back a matching run is looked for.
const MAX_RUNS_SEARCHED: u32 = 1000;

pub fn artifacts(step: &Step<'_>) -> TaskResult<Artifacts> {
    let inputs = &step.inputs;
    let run = step.run();
    // The oldest version has no `buildType`: an id is all that it takes.
    let by_id = inputs.optional("buildType").is_none()
        || inputs.is("buildType", "specific") && inputs.is("buildVersionToDownload", "specific");
    if inputs.optional("buildType").is_some() {
        inputs.exact_choice("buildType", &["current", "specific"])?;
    }
    let run_id = if by_id { inputs.optional(inputs.name_among(&["buildId", "pipelineId"])) } else { None };
    let triggering_run = triggering_run(step);
    let row = match run_id.or(triggering_run.as_deref()) {
        Some(id) if id == run.build().id.to_string() => return Ok(of_this_run(step)),
        Some(id) => with_id(step, id)?,
        None if inputs.is("buildType", "specific") => latest(step)?,
        None => return Ok(of_this_run(step)),
    };
    step.job.step().forbid_reuse("it downloads from another run");
    step.say(&format!("Downloading from run {} of {}", row.info.id, row.info.file));
    Ok(run.history().artifacts_of(row.info.id))
}

/// The run that has started this one, if it is of the pipeline that the step names and the step is to use it.
fn triggering_run(step: &Step<'_>) -> Option<String> {
    let inputs = &step.inputs;
    if !inputs.is("buildType", "specific") {
        return None;
    }
    let name = inputs.optional("pipeline")?;
    let is_named = |variable| step.variable(variable).eq_ignore_ascii_case(name);
    // `download: ALIAS` always takes the resource's run. The task does so only if it is asked to.
    let is_wanted = is_named("Resources.TriggeringAlias")
        || (inputs.flag("specificBuildWithTriggering") && is_named("Build.TriggeredBy.DefinitionName"));
    let id = step.variable("Build.TriggeredBy.BuildId");
    (is_wanted && !id.is_empty()).then_some(id)
}

/// A pipeline as the history identifies it.
struct Pipeline {
    project: String,
    file: String,
}

/// Finds the pipeline that the step names.
fn pipeline(step: &Step<'_>) -> TaskResult<Pipeline> {
    let info = step.run().info();
    let name = step.inputs.text("pipeline");
    if let Some(other) = step.settings().azure.pipeline(name) {
        let (project, file) = other.in_history(&info.project)?;
        return Ok(Pipeline { project, file });
    }
    let own =
        ["Build.DefinitionName", "System.DefinitionId"].iter().any(|it| step.variable(it).eq_ignore_ascii_case(name));
    if own || name.is_empty() {
        return Ok(Pipeline { project: info.project.clone(), file: info.file.clone() });
    }
    Err(TaskError::failed(format!(
        "the file of the pipeline `{name}` is not configured; add \"{name}\" = {{ file = \"…\" }} under [azure.pipelines] in \
         pipewright.toml, and run it once"
    )))
}

fn with_id(step: &Step<'_>, id: &str) -> TaskResult<RunRow> {
    if step.settings().pulled_run().is_some() {
        return Err(TaskError::failed(format!("run {id} is on the server, and a pulled run cannot download from it")));
    }
    // A pipeline may reach its own project's runs, and those of a project that the user has named.
    let project = match pipeline(step) {
        Ok(pipeline) => pipeline.project,
        Err(_) => step.run().info().project.clone(),
    };
    let row = match id.parse::<RunId>() {
        Ok(id) => step.run().history().run(id)?,
        Err(_) => None,
    };
    row.filter(|row| row.info.project == project)
        .ok_or_else(|| TaskError::failed(format!("there is no run {id} of {project} on this machine")))
}

fn latest(step: &Step<'_>) -> TaskResult<RunRow> {
    let inputs = &step.inputs;
    let Pipeline { project, file } = pipeline(step)?;
    let version = inputs.choice("buildVersionToDownload", &["latest", "latestFromBranch"])?;
    let branch = (version == "latestFromBranch").then(|| inputs.text("branchName"));
    let tags = inputs.list("tags", &[',']);
    let history = step.run().history();
    for row in history.runs_of(PipelineKey { project: &project, file: &file }, RunId::MAX, MAX_RUNS_SEARCHED)? {
        let good_enough = match row.result {
            Some(RunResult::Succeeded | RunResult::Incomplete) => true,
            Some(RunResult::Partial) => inputs.flag("allowPartiallySucceededBuilds"),
            Some(RunResult::Failed) => inputs.flag("allowFailedBuilds"),
            _ => false,
        };
        let revision = &row.info.revision;
        if good_enough && branch.is_none_or(|branch| revision.reference == branch || revision.branch() == Some(branch))
        {
            let tree = history.tree(&row)?;
            if tags.iter().all(|tag| tree.notes_of(NoteKind::Tag).any(|(_, known)| known.eq_ignore_ascii_case(tag))) {
                return Ok(row);
            }
        }
    }
    let on_branch = branch.map(|branch| format!(" on {branch}")).unwrap_or_default();
    Err(TaskError::failed(format!("this machine has no matching run of {file}{on_branch}; run it first")))
}

fn of_this_run(step: &Step<'_>) -> Artifacts {
    let takes_all = step.inputs.optional("downloadType").is_some_and(|kind| !kind.eq_ignore_ascii_case("single"));
    let name = if takes_all { None } else { step.inputs.optional("artifactName") };
    step.job.step().record_download(name);
    step.run().artifacts()
}
