//! `currentBuild`, and the builds before it, which are this pipeline's earlier runs on the same branch.

use pipewright_groovy::{Host, Native, Result, Value, Vm};
use pipewright_model::{NoteKind, RunId};

use crate::build::Build;
use crate::results::Status;
use crate::scope::Scope;

/// How far back the history is searched.
const MAX_EARLIER_RUNS: u32 = 200;

pub const RUN_WRAPPER: &str = "org.jenkinsci.plugins.workflow.support.steps.build.RunWrapper";

/// All the properties that a build has on Jenkins.
pub const BUILD_PROPERTIES: &str = "absoluteUrl buildCauses buildVariables changeSets class currentResult description \
    displayName duration durationString externalizableId fullDisplayName fullProjectName id keepLog nextBuild number \
    previousBuild previousBuildInProgress previousBuiltBuild previousCompletedBuild previousFailedBuild \
    previousNotFailedBuild previousSuccessfulBuild projectName rawBuild result startTimeInMillis timeInMillis \
    upstreamBuilds";

pub const WRITABLE_BUILD_PROPERTIES: [&str; 4] = ["description", "displayName", "keepLog", "result"];

#[derive(Clone)]
pub struct EarlierBuild {
    pub id: RunId,
    number: i64,
    status: Option<Status>,
    started: i64,
    finished: Option<i64>,
    /// This is `None` if the build had uncommitted edits, whose commit is in no history.
    commit: Option<String>,
}

/// The current build, unless it holds an earlier one.
pub struct BuildView(pub Option<EarlierBuild>);

/// Lists the earlier builds of this branch, newest first.
fn earlier(build: &Build, before: Option<RunId>) -> impl Iterator<Item = EarlierBuild> {
    let rows = build.mode.seen_run().and_then(|run| {
        run.history().runs_of(run.info().into(), before.unwrap_or(run.build().id), MAX_EARLIER_RUNS).ok()
    });
    let same_branch = rows.into_iter().flatten().filter(|row| row.info.revision.reference == build.revision.reference);
    same_branch.map(|row| EarlierBuild {
        id: row.info.id,
        number: row.info.number,
        status: row.result.map(Status::from),
        started: row.info.started,
        finished: row.finished,
        commit: (!row.info.revision.edited).then_some(row.info.revision.commit),
    })
}

pub fn previous_status(build: &Build) -> Option<Status> {
    earlier(build, None).find_map(|earlier| earlier.status)
}

pub fn last_built_commit(build: &Build) -> Option<String> {
    earlier(build, None).find_map(|earlier| earlier.commit)
}

/// What started a build, as in `hudson.model.Cause`.
pub struct BuildCause {
    pub class: &'static str,
    description: &'static str,
}

pub fn build_cause(build: &Build) -> BuildCause {
    let (class, description) = match build.revision.reason.as_str() {
        "Schedule" => ("hudson.triggers.TimerTrigger$TimerTriggerCause", "Started by timer"),
        "IndividualCI" | "BatchedCI" | "PullRequest" => ("jenkins.branch.BranchEventCause", "Branch event"),
        "BuildCompletion" | "ResourceTrigger" => ("hudson.model.Cause$UpstreamCause", "Started by upstream project"),
        _ => ("hudson.model.Cause$UserIdCause", "Started by user"),
    };
    BuildCause { class, description }
}

fn duration_text(millis: i64) -> String {
    match millis / 1000 {
        0 => format!("{millis} ms"),
        seconds @ ..60 => format!("{seconds} sec"),
        seconds @ ..3600 => format!("{} min {} sec", seconds / 60, seconds % 60),
        seconds => format!("{} hr {} min", seconds / 3600, seconds / 60 % 60),
    }
}

impl BuildView {
    fn status(&self, scope: &Scope) -> Option<Status> {
        self.0
            .as_ref()
            .map_or_else(|| scope.build.state.lock().status.max(scope.status_in_post), |earlier| earlier.status)
    }
}

impl Native for BuildView {
    fn class_name(&self) -> &str {
        RUN_WRAPPER
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let scope = Scope::of(vm)?;
        let build = &scope.build;
        let status = self.status(&scope).unwrap_or_default();
        Ok(Some(match (name, args) {
            ("resultIsBetterOrEqualTo", [other]) => (status <= Status::of(other)).into(),
            ("resultIsWorseOrEqualTo", [other]) => (status >= Status::of(other)).into(),
            ("getBuildCauses", [] | [_]) => {
                let BuildCause { class, description } = build_cause(build);
                let mut fields = vec![("_class", class), ("shortDescription", description)];
                if class.ends_with("UserIdCause") {
                    let user = build.revision.author.as_str();
                    fields.extend([("userId", user), ("userName", user)]);
                }
                let cause = Value::map(fields);
                Value::list(args.first().is_none_or(|wanted| wanted.as_str() == Some(class)).then_some(cause))
            }
            _ => return Ok(None),
        }))
    }

    fn get(&self, vm: &mut Vm, name: &str) -> Result<Option<Value>> {
        let scope = Scope::of(vm)?;
        let build = &scope.build;
        let past = self.0.as_ref();
        if past.is_none()
            && let Some(assigned) = build.state.lock().details.get(name)
        {
            return Ok(Some(assigned.clone()));
        }
        let number = past.map_or(build.number(), |it| it.number);
        let started = past.map_or(build.started, |it| it.started);
        let duration = || past.and_then(|it| it.finished).unwrap_or_else(|| scope.now()) - started;
        let previous = |fits: fn(Option<Status>) -> bool| {
            earlier(build, past.map(|it| it.id))
                .find(|it| fits(it.status))
                .map(|it| Value::native(Self(Some(it))))
                .into()
        };
        Ok(Some(match name {
            "result" => self.status(&scope).map(Status::name).into(),
            "currentResult" => self.status(&scope).unwrap_or_default().name().into(),
            "number" => Value::integer(number),
            "id" => number.to_string().into(),
            "displayName" => format!("#{number}").into(),
            "fullDisplayName" => format!("{} #{number}", build.job_name().replace('/', " » ")).into(),
            "projectName" => build.job_base_name().into(),
            "fullProjectName" => build.job_name().into(),
            "externalizableId" => format!("{}#{number}", build.job_name()).into(),
            "absoluteUrl" => format!("{}{number}/", build.job_url()).into(),
            "startTimeInMillis" | "timeInMillis" => started.into(),
            "duration" => duration().into(),
            "durationString" => (duration_text(duration()) + if past.is_some() { "" } else { " and counting" }).into(),
            "description" | "nextBuild" => Value::Null,
            "keepLog" => false.into(),
            "changeSets" if past.is_none() => scope.change_sets()?,
            "changeSets" | "upstreamBuilds" => Value::list(Vec::<Value>::new()),
            "buildVariables" if past.is_none() => Value::map(build.state.lock().env.clone()),
            "previousBuild" => previous(|_| true),
            "previousCompletedBuild" | "previousBuiltBuild" => previous(|status| status.is_some()),
            "previousSuccessfulBuild" => previous(|status| status == Some(Status::Success)),
            "previousFailedBuild" => previous(|status| status == Some(Status::Failure)),
            "previousNotFailedBuild" => previous(|status| status != Some(Status::Failure)),
            _ => return Ok(None),
        }))
    }

    fn set(&self, vm: &mut Vm, name: &str, value: &Value) -> Result<bool> {
        let build = &Scope::of(vm)?.build;
        match name {
            _ if self.0.is_some() => return Ok(false),
            "result" if value.is_null() => {}
            "result" => build.worsen(Status::of(value)),
            "displayName" | "description" | "keepLog" => {
                build.state.lock().details.insert(name.into(), value.clone());
                if let Some(text) = value.as_str() {
                    build.note(if name == "description" { NoteKind::Description } else { NoteKind::RunName }, text);
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
