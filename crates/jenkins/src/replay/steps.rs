//! A step that touches the world: taken from the journal, or done and written down.

use pipewright_engine::Node;
use pipewright_engine::steps::{EarlierResult, JournalledStep, run_step};
use pipewright_groovy::{Result, Value};
use pipewright_model::{NoteKind, Outcome};

use super::entries::{Entry, StepEntry, StoredResult};
use super::failures::PossibleFailure;
use super::script::restarts_at;
use crate::results::{self, Status};
use crate::steps::{StepCall, node_info};

/// These change no file of the workspace.
const ONLY_READING: [&str; 18] = [
    "echo",
    "unstable",
    "sleep",
    "input",
    "milestone",
    "build",
    "tool",
    "load",
    "readFile",
    "fileExists",
    "findFiles",
    "readJSON",
    "readYaml",
    "readProperties",
    "stash",
    "junit",
    "archiveArtifacts",
    "publishHTML",
];

struct JenkinsStep<'a, 'call> {
    call: &'a mut StepCall<'call>,
    work: &'a dyn Fn(&mut StepCall) -> Result,
    title: String,
    digest: u64,
    /// Whether it is a `milestone` that the resumed run had reached too.
    is_repeated_milestone: bool,
}

/// A result from the journal.
struct Replayed {
    result: StoredResult,
    is_unstable: bool,
}

/// Takes a step's result from the journal, or else does `work`, and journals the result either way.
pub fn replay_or_run(call: &mut StepCall, job: &Node, work: &dyn Fn(&mut StepCall) -> Result) -> Result {
    let title = call.title()?;
    let digest = digest_of(call, job)?;
    let entry = take_entry(call, job, &title, digest)?;
    call.scope.explain_variables();
    // A later build may have passed a milestone since this one did, so its result never comes from the journal.
    let is_repeated_milestone = entry.is_some() && call.name == "milestone";
    let earlier = match entry {
        Some(_) if is_repeated_milestone => None,
        Some(StepEntry { result: Some(result), is_unstable, node, .. }) => {
            Some(EarlierResult { node, record: Replayed { result, is_unstable } })
        }
        Some(_) => {
            let why = "its result holds a secret or is not plain data, and so was not kept";
            job.note(NoteKind::Notice, &format!("`{title}` runs again: {why}"));
            None
        }
        None => {
            if call.name != "echo" {
                call.scope.go_live();
            }
            None
        }
    };
    if earlier.is_none() {
        if !ONLY_READING.contains(&call.name) {
            call.scope.before_changing_files();
        }
        call.scope.build.count_step()?;
    }
    let info = node_info(call, &title);
    run_step(&mut JenkinsStep { call, work, title, digest, is_repeated_milestone }, job, info, earlier)
}

/// A digest of the step's arguments, its name and its job.
fn digest_of(call: &mut StepCall, job: &Node) -> Result<u64> {
    let mut parts = Vec::new();
    for (name, value) in call.inputs()? {
        parts.push(name);
        parts.push(without_scratch_numbers(&job.run().masker().mask(&value)));
    }
    Ok(pipewright_engine::digest(parts.iter().map(String::as_str).chain([call.name, &call.scope.job.key])))
}

/// `text` without the numbers of the folders for scripts and secret files, which differ from attempt to attempt.
fn without_scratch_numbers(text: &str) -> String {
    let pieces = text.split("@tmp/").enumerate();
    pieces.map(|(at, piece)| piece.trim_start_matches(|c: char| at > 0 && c.is_ascii_digit())).collect()
}

/// The step's entry in the journal of the resumed run, unless its branch has stopped replaying.
fn take_entry(call: &mut StepCall, job: &Node, title: &str, digest: u64) -> Result<Option<StepEntry>> {
    let scope = call.scope.clone();
    let restart = job.run().earlier().and_then(|earlier| earlier.restart.as_ref());
    if restart.is_some_and(|restart| restarts_at(restart, &scope.job, [call.name, title])) {
        scope.stop_replaying();
    }
    let fits = |entry: &Entry| match entry {
        Entry::Step(step) if step.digest == digest => Some(StepEntry::clone(step)),
        _ => None,
    };
    if call.name == "echo" {
        scope.check_not_diverged()?;
        Ok(scope.take_optional(fits))
    } else {
        scope.take(call.vm, &format!("`{title}`"), fits)
    }
}

impl JournalledStep for JenkinsStep<'_, '_> {
    type Record = Replayed;
    type End = Result;

    fn restore(&mut self, replayed: Replayed, node: &Node) -> Result {
        // Code that is loaded from the workspace counts as part of the pipeline, and so is taken as now edited.
        let result = edited_code(self.call).map_or_else(|| replayed.result.result(), Ok);
        if replayed.is_unstable {
            let why = format!("`{}` made it unstable", self.title);
            if !self.call.flag("skipMarkingBuildUnstable", false) {
                self.call.scope.build.worsen(Status::Unstable);
            }
            self.call.scope.job.mark(Status::Unstable, &why);
            node.finish(Outcome::Partial, Some(&why));
        }
        result
    }

    fn run(&mut self, node: &Node) -> Result {
        self.call.node = Some(node.clone());
        if !self.is_repeated_milestone {
            return super::debugging::debuggable(self.call, self.work);
        }
        let result = (self.work)(self.call);
        if result.is_err() {
            self.call.scope.stop_replaying();
            self.call.scope.go_live();
        }
        result
    }

    fn journal(&mut self, result: &Result, node: &Node) {
        let scope = &self.call.scope;
        let mut root = None;
        if self.call.name != "echo" {
            root = scope.lease().ok().map(|lease| lease.workspace().root);
            self.note_possible_failure(result);
        }
        let entry = StepEntry {
            job: scope.job.key.clone(),
            name: self.call.name.into(),
            title: self.title.clone(),
            digest: self.digest,
            root,
            node: node.reference(),
            is_unstable: node.outcome() == Some(Outcome::Partial),
            result: StoredResult::of(result),
        };
        scope.append_entry(Entry::Step(entry.into()));
    }

    fn finish(&mut self, result: &Result, node: &Node) {
        self.call.node = None;
        let reason = result.as_ref().err().map(results::summary);
        node.finish(results::outcome_of(result), reason.as_deref());
    }
}

impl JenkinsStep<'_, '_> {
    /// If the step threw or returned an exit code other than zero, the branch's next exception is put down to it.
    fn note_possible_failure(&self, result: &Result) {
        let is_possible_failure = match result {
            Ok(code) => self.call.flag("returnStatus", false) && code.as_int() != Some(0),
            Err(_) => true,
        };
        let mut state = self.call.scope.branch_journal.state.lock();
        let possible_failure = PossibleFailure { after: state.written, thrown: result.as_ref().err().cloned() };
        state.failures.possible_failure = is_possible_failure.then_some(possible_failure);
    }
}

fn edited_code(call: &mut StepCall) -> Option<Value> {
    if call.name != "load" {
        return None;
    }
    let path = call.path("path").ok()?;
    Some(pipewright_source::decode(&call.read(&path).ok()?).ok()?.into())
}
