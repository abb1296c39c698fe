//! A step that touches the world: taken from the journal, or done and written down.

use pipewright_engine::{Node, NodeRef};
use pipewright_groovy::{Result, Value};
use pipewright_model::{NodeInfo, NodeKind, NoteKind, Outcome};

use super::entries::{Entry, StepEntry, StoredResult};
use super::failures::Suspect;
use super::script::restarts_at;
use crate::results::{self, Status};
use crate::steps::StepCall;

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

/// What came of a step.
struct Done {
    result: Result,
    node: NodeRef,
    is_unstable: bool,
}

/// `text` without the numbers of the folders for scripts and secret files, which differ from attempt to attempt.
fn without_scratch_numbers(text: &str) -> String {
    let pieces = text.split("@tmp/").enumerate();
    pieces.map(|(at, piece)| piece.trim_start_matches(|c: char| at > 0 && c.is_ascii_digit())).collect()
}

/// Takes a step's result from the journal, or else runs the step, and journals the result either way.
/// `begin` starts the node of a step that really runs, and `work` does its work.
pub fn replay_or_run(
    call: &mut StepCall,
    begin: &dyn Fn(&mut StepCall) -> Result<()>,
    work: &dyn Fn(&mut StepCall) -> Result,
) -> Result {
    let scope = call.scope.clone();
    let title = call.title()?;
    let name = call.name.to_string();
    let (Some(run), Some(job)) = (scope.build.mode.run(), &scope.job.node) else {
        begin(call)?;
        return work(call);
    };
    let plain = |text: &String| without_scratch_numbers(&run.masker().mask(text));
    let inputs: Vec<_> = call.inputs()?.iter().flat_map(|(name, value)| [name.clone(), plain(value)]).collect();
    let digest = pipewright_engine::digest(inputs.iter().map(String::as_str).chain([&*name, &*scope.job.key]));
    let restart = run.earlier().and_then(|earlier| earlier.restart.as_ref());
    if restart.is_some_and(|restart| restarts_at(restart, &scope.job, [&name, &title])) {
        scope.stop_replaying();
    }
    let fits =
        |entry: &Entry| if let Entry::Step(it) = entry { (it.digest == digest).then(|| it.clone()) } else { None };
    let known = match name.as_str() {
        "echo" => {
            scope.check_not_diverged()?;
            scope.take_optional(fits)
        }
        _ => scope.take(call.vm, &format!("`{title}`"), fits)?,
    };
    scope.explain_variables();
    let Done { result, node, is_unstable } = match known.map(|known| (known.result.clone(), known)) {
        Some(_) if name == "milestone" => pass_milestone_again(call, job, begin, work)?,
        Some((Some(stored), known)) => replay_result(call, job, &known, stored),
        entry_without_result => {
            if entry_without_result.is_some() {
                let why = "its result holds a secret or is not plain data, and so was not kept";
                job.note(NoteKind::Notice, &format!("`{title}` runs again: {why}"));
            } else if name != "echo" {
                scope.go_live();
            }
            if !ONLY_READING.contains(&name.as_str()) {
                scope.before_changing_files();
            }
            begin(call)?;
            let result = super::debugging::debuggable(call, work);
            let node = call.node.as_ref().unwrap_or(job);
            Done { result, node: node.reference(), is_unstable: node.outcome() == Some(Outcome::Partial) }
        }
    };
    let mut root = None;
    if name != "echo" {
        root = scope.lease().ok().map(|lease| lease.workspace().root);
        let is_bad_code =
            call.flag("returnStatus", false) && result.as_ref().is_ok_and(|code| code.as_int() != Some(0));
        let mut state = scope.branch_journal.state.lock();
        let is_suspect = is_bad_code || result.is_err();
        let suspect = Suspect { after: state.written, thrown: result.as_ref().err().cloned() };
        state.failures.suspect = is_suspect.then_some(suspect);
    }
    let job = scope.job.key.clone();
    let entry = StepEntry { job, name, title, digest, root, node, is_unstable, result: StoredResult::of(&result) };
    scope.append_entry(Entry::Step(entry.into()));
    result
}

/// A later build may have passed a milestone since this one did, so its result never comes from the journal.
fn pass_milestone_again(
    call: &mut StepCall,
    job: &Node,
    begin: &dyn Fn(&mut StepCall) -> Result<()>,
    work: &dyn Fn(&mut StepCall) -> Result,
) -> Result<Done> {
    begin(call)?;
    let result = work(call);
    if result.is_err() {
        call.scope.stop_replaying();
        call.scope.go_live();
    }
    Ok(Done { result, node: call.node.as_ref().unwrap_or(job).reference(), is_unstable: false })
}

/// Shows a step as carried over from the earlier run, and repeats its effect on the build's result.
fn replay_result(call: &mut StepCall, job: &Node, known: &StepEntry, stored: StoredResult) -> Done {
    let location = call.vm.span().map(|span| span.location());
    let info = NodeInfo { location, ..NodeInfo::new(NodeKind::Step, &known.title, &known.title) };
    let node = job.begin(job.run().carried(info, known.node));
    node.copy_results_of(known.node);
    // Code that is loaded from the workspace counts as part of the pipeline, and so is taken as now edited.
    let result = edited_code(call).map_or_else(|| stored.result(), Ok);
    if known.is_unstable {
        let why = format!("`{}` made it unstable", known.title);
        if !call.flag("skipMarkingBuildUnstable", false) {
            call.scope.build.worsen(Status::Unstable);
        }
        call.scope.job.mark(Status::Unstable, &why);
        node.finish(Outcome::Partial, Some(&why));
    }
    node.finish(results::outcome_of(&result), result.as_ref().err().map(results::summary).as_deref());
    Done { result, node: node.reference(), is_unstable: known.is_unstable }
}

fn edited_code(call: &mut StepCall) -> Option<Value> {
    if call.name != "load" {
        return None;
    }
    let path = call.path("path").ok()?;
    Some(pipewright_source::decode(&call.read(&path).ok()?).ok()?.into())
}
