//! The files that a dry run can read, though it has no workspace: those that a checkout has brought from the project,
//! and that no step since then has named.

use std::sync::Arc;

use pipewright_groovy::{Result, Value};
use pipewright_source::{SourceFile, normalize_path};

use super::{StepCall, scm};
use crate::replay::ONLY_READING;
use crate::scope::Scope;

/// The steps whose result depends on nothing but the file that their `file` names.
const READERS: [&str; 7] =
    ["readFile", "readJSON", "readYaml", "readProperties", "readMavenPom", "readCSV", "readTOML"];

/// Keeps track of where a dry run has the project's files. It is called before each step that acts.
pub fn note_step(call: &mut StepCall) -> Result<()> {
    let scope = call.scope.clone();
    if scope.build.mode.outline().is_none() {
        return Ok(());
    }
    let checkout_folder = scm::folder_of_project_checkout(call)?;
    let Some(mut outline) = scope.build.mode.outline() else { return Ok(()) };
    outline.checkout_folders.extend(checkout_folder);
    if matches!(call.name, "deleteDir" | "cleanWs") {
        let deleted = format!("{}/", scope.folder);
        outline.checkout_folders.retain(|folder| !format!("{folder}/").starts_with(&deleted));
    }
    Ok(())
}

/// The project's file at `path` in the workspace, if this is a dry run and no step has touched it.
pub fn untouched_file(scope: &Scope, path: &str) -> Option<Arc<SourceFile>> {
    let outline = scope.build.mode.outline()?;
    let mut folders = outline.checkout_folders.iter().rev();
    let in_project = folders.find_map(|folder| normalize_path(path.strip_prefix(&format!("{folder}/"))?))?;
    let name = in_project.rsplit('/').next()?;
    let steps = outline.jobs.iter().flat_map(|job| &job.steps);
    let mut may_write = steps.filter(|step| !ONLY_READING.contains(&step.uses.as_str()));
    if may_write.any(|step| step.inputs.values().any(|input| input.contains(name))) {
        return None;
    }
    scope.build.loader.read(None, &in_project).ok()
}

/// What the step gives in a dry run, if it only looks at an untouched file. `perform` is the step's real work.
pub fn result_from_project(call: &mut StepCall, perform: &dyn Fn(&mut StepCall) -> Result) -> Result<Option<Value>> {
    let looks_at_file = call.name == "fileExists" || READERS.contains(&call.name);
    if !looks_at_file || untouched_file(&call.scope.clone(), &call.path("file")?).is_none() {
        return Ok(None);
    }
    if call.name == "fileExists" { Ok(Some(true.into())) } else { perform(call).map(Some) }
}
