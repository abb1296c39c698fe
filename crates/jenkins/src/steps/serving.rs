//! What a Jenkinsfile can do only on a server: set its job's properties, start other jobs and ask their users.

use percent_encoding::percent_decode_str;
use pipewright_engine::Run;
use pipewright_groovy::{Result, Value, Vm};
use pipewright_model::{
    Answer, Approval, BuildRequest, NoteKind, Overlap, Parameter, ParameterKind, Provenance, Retention, Rules,
    RunResult, Schedule, Scheduled, Timing, Upstream,
};

use super::StepCall;
use super::call::{class_of, member};
use crate::build::Build;
use crate::globals::Record;
use crate::results::{Status, abort, interruption};
use crate::scope::Scope;

impl Build {
    pub fn is_on_server(&self) -> bool {
        self.mode.run().is_some_and(Run::is_on_server)
    }
}

/// A description's member under `name`, or else its one unnamed argument.
fn argument(of: &Value, name: &str) -> Value {
    Some(member(of, name)).filter(|value| !value.is_null()).unwrap_or_else(|| member(of, "value"))
}

fn text(value: &Value) -> String {
    if value.is_null() {
        return String::new();
    }
    value.scalar_text().map(String::from).unwrap_or_default()
}

fn names(list: &Value) -> Vec<String> {
    text(list).split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect()
}

/// Splits a job's path into the pipeline and, if it names one, the branch, whose slashes Jenkins escapes.
pub fn split_job_path(path: &str) -> (&str, Option<String>) {
    let path = path.trim_start_matches("../").trim_start_matches('/');
    let unescaped = |branch| percent_decode_str(branch).decode_utf8_lossy().into_owned();
    path.split_once('/').map_or((path, None), |(name, branch)| (name, Some(unescaped(branch))))
}

fn parameter(vm: &mut Vm, definition: &Value) -> Result<Parameter> {
    let class = class_of(definition).to_lowercase();
    let written = member(definition, "choices");
    let kind = match written.as_str() {
        _ if class.starts_with("boolean") => ParameterKind::Flag,
        _ if class.starts_with("password") => ParameterKind::Secret,
        _ if class.starts_with("text") => ParameterKind::Lines,
        _ if !class.starts_with("choice") => ParameterKind::Line,
        Some(lines) => ParameterKind::Choice(lines.lines().map(Into::into).collect()),
        None => ParameterKind::Choice(vm.items(&written)?.iter().map(text).collect()),
    };
    let field = |name| text(&member(definition, name));
    let default = if kind == ParameterKind::Secret { None } else { Some(field("defaultValue")) };
    Ok(Parameter { name: field("name"), label: field("description"), default, kind })
}

/// Tells the server the rules for later builds of this branch. They replace those of earlier builds.
pub fn declare(vm: &mut Vm, properties: &[Value]) -> Result<()> {
    let build = &Scope::of(vm)?.build;
    let Some(run) = build.mode.run().filter(|run| run.is_on_server()) else { return Ok(()) };
    let mut rules = Rules::default();
    for property in properties {
        match class_of(property).as_str() {
            "parameters" | "ParametersDefinitionProperty" => {
                let definitions = argument(property, "parameterDefinitions").elements();
                rules.parameters = definitions.iter().map(|it| parameter(vm, it)).collect::<Result<_>>()?;
            }
            "pipelineTriggers" | "PipelineTriggersJobProperty" => {
                for trigger in argument(property, "triggers").elements() {
                    add_trigger(&trigger, build, &mut rules)?;
                }
            }
            "disableConcurrentBuilds" | "DisableConcurrentBuildsJobProperty" => {
                let aborts = text(&member(property, "abortPrevious")) == "true";
                rules.overlap = if aborts { Overlap::Cancel } else { Overlap::Wait };
            }
            "buildDiscarder" | "BuildDiscarderProperty" | "logRotator" | "LogRotator" => {
                // `buildDiscarder(logRotator(…))` comes as one map, in which the inner class has won.
                let strategy =
                    Some(argument(property, "strategy")).filter(|it| !it.is_null()).unwrap_or_else(|| property.clone());
                let limit = |name: &str| {
                    [name, &format!("{name}Str")].iter().find_map(|it| text(&member(&strategy, it)).parse().ok())
                };
                rules.keep_runs = Retention { count: limit("numToKeep"), days: limit("daysToKeep") };
                rules.keep_artifacts =
                    Retention { count: limit("artifactNumToKeep"), days: limit("artifactDaysToKeep") };
            }
            "copyArtifactPermission" | "CopyArtifactPermissionProperty" => {
                let paths = names(&argument(property, "projectNames"));
                rules.artifact_readers = paths.iter().map(|path| split_job_path(path).0.into()).collect();
            }
            other => build.note(NoteKind::Notice, &format!("the job property `{other}` has no effect here")),
        }
    }
    run.declare(rules);
    Ok(())
}

fn add_trigger(trigger: &Value, build: &Build, rules: &mut Rules) -> Result<()> {
    let schedules = |field: &str, action| {
        let written =
            text(&[field, "spec", "value"].iter().map(|it| member(trigger, it)).find(|it| !it.is_null()).into());
        let timings = crate::cron::timings(&written, &build.job_name())
            .map_err(|line| abort(format!("`{line}` is not a schedule")))?;
        if let Some(Timing::Cron { zone: Some(zone), .. }) = timings.first() {
            jiff::tz::TimeZone::get(zone).map_err(|_| abort(format!("the server knows no time zone `{zone}`")))?;
        }
        Ok::<_, pipewright_groovy::Thrown>(timings.into_iter().map(move |timing| Schedule {
            name: String::new(),
            timing,
            action,
        }))
    };
    match class_of(trigger).as_str() {
        "cron" | "TimerTrigger" => rules.schedules.extend(schedules("spec", Scheduled::Run)?),
        "pollSCM" | "SCMTrigger" => rules.schedules.extend(schedules("scmpoll_spec", Scheduled::Poll)?),
        "PeriodicFolderTrigger" => {
            let written = text(&argument(trigger, "interval"));
            let seconds =
                seconds(&written).ok_or_else(|| abort(format!("`{written}` is not an interval such as 5m or 1d")))?;
            rules.schedules.push(Schedule {
                name: String::new(),
                timing: Timing::EverySeconds(seconds),
                action: Scheduled::Poll,
            });
        }
        "upstream" | "ReverseBuildTrigger" => {
            let worst = Status::named(&text(&member(trigger, "threshold"))).unwrap_or_default();
            let results = [RunResult::Succeeded, RunResult::Partial, RunResult::Failed, RunResult::Canceled];
            for path in names(&argument(trigger, "upstreamProjects")) {
                let (name, branch) = split_job_path(&path);
                rules.upstreams.push(Upstream {
                    name: name.into(),
                    alias: name.into(),
                    after: results.into_iter().filter(|result| Status::from(*result) <= worst).collect(),
                    include: branch.iter().map(|branch| format!("refs/heads/{branch}")).collect(),
                    ..Upstream::default()
                });
            }
        }
        // The server starts a build for every push anyway.
        "githubPush" | "GitHubPushTrigger" => {}
        other => build.note(NoteKind::Notice, &format!("the trigger `{other}` has no effect here")),
    }
    Ok(())
}

/// A bare number is minutes.
fn seconds(interval: &str) -> Option<u32> {
    let (count, unit) = interval.split_at(interval.find(|c: char| !c.is_ascii_digit()).unwrap_or(interval.len()));
    let units = [("ms", 1), ("s", 1000), ("", 60_000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
    let (_, millis) = units.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    (count.parse::<u64>().ok()?.checked_mul(millis)? / 1000).try_into().ok()
}

pub fn build(call: &mut StepCall) -> Result {
    let pipeline = call.required("job")?;
    let scope = call.scope.clone();
    let (name, branch) = split_job_path(&pipeline);
    let mut request =
        BuildRequest { pipeline: name.into(), branch, wait: call.flag("wait", true), ..Default::default() };
    for parameter in call.list("parameters")? {
        let name = text(&member(&parameter, "name"));
        if class_of(&parameter).to_lowercase().starts_with("password") {
            request.secret_parameters.push(name.clone());
        }
        request.parameters.push((name, text(&member(&parameter, "value"))));
    }
    let step = call.node.clone();
    let built = scope.wait(call.vm, |cancel| {
        let answer = step.and_then(|step| step.start_build(request, cancel));
        answer.unwrap_or_else(|| Err("it was canceled".into()))
    })?;
    call.line(&format!("Run {} of {pipeline}: {}", built.run, built.url));
    let Some(status) = built.result.map(Status::from) else { return Ok(Value::Null) };
    if status != Status::Success && call.flag("propagate", true) {
        let cause = "org.jenkinsci.plugins.workflow.support.steps.build.DownstreamFailureCause";
        return Err(interruption(status, cause, &format!("{pipeline} ended as {}", status.name())));
    }
    let row = scope.build.mode.run().map(|run| run.history().run(built.run)).transpose().map_err(abort)?.flatten();
    let number = row.map_or(0, |row| row.info.number);
    let fields: [(&str, Value); 8] = [
        ("displayName", format!("#{number}").into()),
        ("number", number.into()),
        ("id", number.to_string().into()),
        ("result", status.name().into()),
        ("currentResult", status.name().into()),
        ("absoluteUrl", built.url.into()),
        ("projectName", pipeline.as_str().into()),
        ("fullProjectName", pipeline.into()),
    ];
    Ok(Record::value("org.jenkinsci.plugins.workflow.support.steps.build.RunWrapper", fields))
}

/// Waits for a user of the server to answer an `input`. Returns `None` if there is no server.
pub fn answer(call: &mut StepCall, message: &str) -> Result<Option<Answer>> {
    let scope = call.scope.clone();
    let Some(step) = call.node.clone().filter(|step| step.run().is_on_server()) else { return Ok(None) };
    let parameters = call.list("parameters")?.iter().map(|it| parameter(call.vm, it)).collect::<Result<_>>()?;
    let approvers = names(&call.value("submitter"));
    let approval = Approval { text: message.into(), approvers, needs_another: false, parameters };
    scope.wait(call.vm, |cancel| step.ask_for_approval(approval, cancel).ok_or("nobody answered")).map(Some)
}

pub const PULL_REQUEST_VARIABLES: [&str; 3] = ["CHANGE_BRANCH", "CHANGE_TARGET", "CHANGE_FORK"];

pub fn variables(provenance: &Provenance) -> Vec<(String, String)> {
    let mut all = vec![("BUILD_URL", format!("{}/", provenance.url)), ("RUN_DISPLAY_URL", provenance.url.clone())];
    if let Some(request) = &provenance.pull_request {
        let values =
            [request.source.clone(), request.target.clone()].into_iter().chain(request.fork.then(|| "fork".into()));
        all.extend(PULL_REQUEST_VARIABLES.into_iter().zip(values));
    }
    all.into_iter().map(|(name, value)| (name.into(), value)).collect()
}
