//! The checks of a pipeline against the user's own machine before the first step, in either dialect.

use std::fs;

use pipewright_backend::guard;
use pipewright_backend::preflight::{self, ThisMachine};
use pipewright_backend::survey::{self, NoSandbox};
use pipewright_engine::Cancel;
use pipewright_model::Plan;
use pipewright_source::{Diagnostic, Diagnostics, Severity};

use crate::failure::Failure;
use crate::output::terminal;
use crate::project::Project;

/// What this machine lacks for the plan, and what would leave it. `run`, `plan`, `init` and `doctor` all show this.
fn check(plan: &Plan, project: &Project) -> Result<Diagnostics, Failure> {
    let program = std::env::current_exe().map_err(Failure::system)?;
    let machine =
        ThisMachine { settings: &project.settings, program: &program, has_terminal: terminal::is_interactive() };
    let mut warnings = Diagnostics::default();
    warnings.extend(preflight::check(plan, &machine));
    Ok(warnings)
}

/// What `run` would report before its first step. Errors become warnings, because a plan is useful even on a machine
/// that would refuse to run it.
pub fn warnings(plan: &Plan, project: &Project) -> Result<Diagnostics, Failure> {
    let mut warnings = check(plan, project)?;
    for refusal in guard::metadata_steps(plan, &project.settings) {
        let message = format!("`run` will be refused: {}", refusal.message);
        warnings.push(Diagnostic { severity: Severity::Warning, message, ..refusal });
    }
    Ok(warnings)
}

/// Returns why `auto` means the host on this machine, if it does.
fn why_auto_is_the_host() -> Option<NoSandbox> {
    let why = survey::sandbox().err()?;
    if survey::has_landlock() { None } else { Some(why) }
}

/// Fails if the run must not start.
pub fn admit(plan: &Plan, project: &Project) -> Result<(), Failure> {
    project.report(check(plan, project)?)?;
    if terminal::is_interactive() {
        return ask_about_the_host(plan, project);
    }
    let mut refused = Diagnostics::default();
    refused.extend(guard::unprotected_steps(plan));
    // Probing the sandbox takes time, so it is done only if there is something to refuse.
    if !refused.is_empty() && why_auto_is_the_host().is_some() {
        project.report(refused)?;
    }
    Ok(())
}

/// Asks, once for each project, whether `auto` may mean the host.
fn ask_about_the_host(plan: &Plan, project: &Project) -> Result<(), Failure> {
    let consent = survey::consent_file(&project.home, project.root());
    if guard::left_to_auto(plan).next().is_none() || consent.exists() {
        return Ok(());
    }
    let Some(why) = why_auto_is_the_host() else { return Ok(()) };
    let question =
        format!("There is {}.\nRun this project's steps on this machine, now and later? [y/N] ", why.host_notice());
    let answer = terminal::ask(&question, &Cancel::default()).unwrap_or_default();
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        let help = "get the sandbox (see `pipewright doctor`), or add --backend docker:IMAGE or --backend host";
        return Err(Diagnostic::error("nothing was run").help(help).into());
    }
    let noted = consent.parent().map_or(Ok(()), fs::create_dir_all);
    noted
        .and_then(|()| fs::write(&consent, project.root().as_os_str().as_encoded_bytes()))
        .map_err(|error| Failure::system(format!("cannot save the answer in {}: {error}", consent.display())))
}
