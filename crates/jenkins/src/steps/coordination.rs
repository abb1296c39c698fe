//! Steps that wait for another build, or for a person.

use std::fs::{File, TryLockError};
use std::io;
use std::time::Duration;

use pipewright_engine::Run;
use pipewright_groovy::{Result, Value};
use pipewright_model::NoteKind;

use super::call::member;
use super::{Call, parameters};
use crate::results::{Status, abort, interruption, unavailable};

const LOCK_POLL: Duration = Duration::from_millis(100);

fn open_lock(run: &Run, resource: &str) -> io::Result<File> {
    let path = run.home().resource_lock(resource);
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    File::create(path)
}

/// A label counts as one resource.
pub fn lock(call: &mut Call) -> Result {
    let resource = call
        .text("resource")?
        .or(call.text("label")?)
        .filter(|name| !name.is_empty())
        .ok_or_else(|| abort("`lock` needs a `resource` or a `label`"))?;
    let (scope, skips) = (call.scope.clone(), call.flag("skipIfLocked", false));
    let mut held = None;
    if let (Some(run), Some(job)) = (&scope.build.run, &scope.job.node) {
        held = scope.wait(call.vm, |cancel| {
            let file = open_lock(run, &resource)?;
            for attempt in 0u64.. {
                match file.try_lock() {
                    Err(TryLockError::WouldBlock) if skips => return Ok(None),
                    Err(TryLockError::WouldBlock) if attempt == 0 => {
                        job.note(NoteKind::Waiting, &format!("the lock `{resource}` is taken"))
                    }
                    Err(TryLockError::WouldBlock) => {
                        cancel.sleep(LOCK_POLL).map_err(|_| io::Error::from(io::ErrorKind::Interrupted))?
                    }
                    Err(TryLockError::Error(error)) => return Err(error),
                    Ok(()) => break,
                }
            }
            Ok(Some(file))
        })?;
        if held.is_none() {
            call.line(&format!("Skipped, since the lock `{resource}` is taken"));
            return Ok(Value::Null);
        }
    }
    let variable = call.text("variable")?.map(|name| (name, resource));
    let result = call.run_body_in(scope.with_variables(variable));
    drop(held);
    result
}

/// Stops a build that a later one has overtaken.
pub fn milestone(call: &mut Call) -> Result {
    let given = call.number("ordinal").ok();
    let build = &call.scope.build;
    let Some(run) = &build.run else { return Ok(Value::Null) };
    let ordinal = given.map_or_else(|| build.state.lock().milestone.saturating_add(1), |it| it as i64);
    build.state.lock().milestone = ordinal;
    if run.pass_milestone(ordinal).map_err(abort)? {
        return Ok(Value::Null);
    }
    Err(interruption(
        Status::NotBuilt,
        "org.jenkinsci.plugins.pipeline.milestone.CancelledCause",
        "A later build has passed this milestone",
    ))
}

fn ask(call: &mut Call, question: &str) -> Result<String> {
    let scope = call.scope.clone();
    match scope.build.run.as_ref().filter(|run| run.can_ask()) {
        Some(run) => scope
            .wait(call.vm, |cancel| run.ask(question, cancel).map(|it| it.trim().to_string()).ok_or("nobody answered")),
        None => Err(unavailable(
            "`input` has no terminal to ask on; set `approve-input = true` under [jenkins], or add --skip-step input",
        )),
    }
}

pub fn input(call: &mut Call) -> Result {
    let (message, build) = (call.required("message")?, call.scope.build.clone());
    call.line(&message);
    let served = if build.settings.jenkins.approve_input { None } else { super::serving::answer(call, &message)? };
    let asks = !build.settings.jenkins.approve_input && served.is_none();
    if served.as_ref().is_some_and(|answer| !answer.approved)
        || asks && !matches!(ask(call, &format!("{message} [y/N] "))?.to_lowercase().as_str(), "y" | "yes")
    {
        return Err(interruption(
            Status::Aborted,
            "org.jenkinsci.plugins.workflow.support.steps.input.Rejection",
            "Rejected",
        ));
    }
    let mut answers = vec![];
    for definition in call.list("parameters")? {
        let name = call.vm.text(&member(&definition, "name"))?;
        let answered = served.iter().flat_map(|answer| &answer.values).find(|(known, _)| *known == name);
        let mut given =
            answered.map(|(_, value)| value.clone()).or_else(|| Some(build.settings.params.get(&name)?.0.clone()));
        if given.is_none() && asks {
            let default = parameters::value(call.vm, &definition, None).and_then(|it| call.vm.text(&it))?;
            given = Some(ask(call, &format!("{name} [{default}] "))?).filter(|answer| !answer.is_empty());
        }
        answers.push((name, parameters::value(call.vm, &definition, given.as_deref())?));
    }
    let submitter = served.as_ref().map_or(&build.revision.author, |answer| &answer.user);
    answers.extend(call.text("submitterParameter")?.map(|name| (name, submitter.as_str().into())));
    Ok(if answers.len() > 1 { Value::map(answers) } else { answers.pop().map(|(_, only)| only).into() })
}
