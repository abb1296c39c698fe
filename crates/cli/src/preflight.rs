//! The checks that protect the user's own machine before the first step, in either dialect.

use std::fs;

use pipewright_backend::{guard, survey};
use pipewright_engine::Cancel;
use pipewright_model::Plan;
use pipewright_source::{Diagnostic, Diagnostics, Severity};

use crate::failure::Failure;
use crate::output::terminal;
use crate::project::Project;

/// What `run` would report, for `plan` to show. Errors become warnings, because a plan is useful even on a machine
/// that would refuse to run it.
pub fn warnings(plan: &Plan, project: &Project) -> Diagnostics {
    let soften = |found: Diagnostic| match found.severity {
        Severity::Error => Diagnostic {
            severity: Severity::Warning,
            message: format!("`run` will be refused: {}", found.message),
            ..found
        },
        Severity::Warning => found,
    };
    let mut warnings = Diagnostics::default();
    warnings.extend(guard::metadata_steps(plan, &project.settings).into_iter().map(soften));
    warnings.extend(sudo_steps(plan).into_iter().map(soften));
    warnings
}

fn sudo_steps(plan: &Plan) -> Diagnostics {
    let mut found = Diagnostics::default();
    if !survey::is_root() {
        found.extend(guard::sudo_in_sandbox(plan, || survey::sandbox().is_ok()));
    }
    found
}

/// Fails if the run must not start.
pub fn admit(plan: &Plan, project: &Project) -> Result<(), Failure> {
    project.report(sudo_steps(plan))?;
    if terminal::is_interactive() {
        return ask_about_the_host(plan, project);
    }
    let mut refused = Diagnostics::default();
    refused.extend(guard::unprotected_steps(plan));
    // Probing the sandbox takes time, so it is done only if there is something to refuse.
    if !refused.is_empty() && survey::sandbox().is_err() {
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
    let Err(why) = survey::sandbox() else { return Ok(()) };
    let question =
        format!("There is {}.\nRun this project's steps on this machine, now and later? [y/N] ", why.notice());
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
