//! Watching the steps that run on one machine, and writing their traces.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use pipewright_backend::{CheckpointObstacle, Machine, preflight};
use pipewright_git::{GitError, Snapshot};
use pipewright_model::{NodeId, NoteKind, now_millis};
use pipewright_recording::{Accesses, Credentials, FileClock, FileTime};

use super::reads::ReadLog;
use super::{KeptState, ShellEdits, SourceId, StepInputs, Trace};
use crate::{Lease, Node, Run, StepProcess};

/// A checkpoint is taken after a step that took at least this long.
const SLOW_STEP: Duration = Duration::from_secs(2);

const LEFTOVERS: &str = "it ran among the files that a failed attempt had left";

/// What a dialect says about a step that is about to run.
pub struct Recording<'a> {
    pub lease: Option<&'a Lease>,
    pub inputs: StepInputs,
    /// Whether the step belongs to a deployment, whatever it calls.
    pub is_deployment: bool,
}

/// It does nothing in a run that does not record its steps.
pub struct Recorder(Option<Mutex<State>>);

#[derive(Default)]
pub(super) struct State {
    clock: Option<FileClock>,
    reads: ReadLog,
    /// Jenkins's parallel branches can run several steps on one machine at once.
    running: HashMap<NodeId, RunningStep>,
    /// Whether a slow step has ended since the last checkpoint.
    is_checkpoint_due: bool,
    has_background_process: bool,
    /// The processes that a block has started, and starts again when it is replayed.
    own_processes: Vec<u32>,
    credentials: Vec<Credentials>,
    /// Why no checkpoint can be taken on this machine any more.
    obstacle: Option<String>,
    /// The scripts that were written for steps. They are no change to the job's files.
    scripts: Vec<PathBuf>,
    /// Why the job's files may differ from those of a fresh run.
    pub doubt: Option<String>,
    pub shell_edits: ShellEdits,
    has_told_of_shell_edits: bool,
}

struct RunningStep {
    started: Instant,
    began: Option<FileTime>,
    /// This is `None` if what the step reads does not count.
    accesses: Option<Accesses>,
    last_process: Option<StepProcess>,
    publishes_or_deploys: bool,
}

impl Recorder {
    pub fn new(run: &Run, machine: &Machine) -> Self {
        if !run.settings().records_steps() || !machine.can_be_rewound() {
            return Self(None);
        }
        let clock = machine.local_files().and_then(|_| FileClock::beside(run.home().path()).ok());
        Self(Some(Mutex::new(State { clock, ..State::default() })))
    }

    pub(super) fn state(&self) -> Option<MutexGuard<'_, State>> {
        self.0.as_ref().map(Mutex::lock)
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Notes a process that one of the running steps is about to start.
    pub fn observe(&self, step_process: impl FnOnce() -> StepProcess) {
        let Some(mut state) = self.state() else { return };
        let step_process = step_process();
        let process = &step_process.process;
        let command = shlex::try_join(process.argv.iter().map(String::as_str)).unwrap_or_default();
        let mut scripts = process.files.iter().map(|file| &file.text).chain([&command]);
        let publishes_or_deploys = scripts.any(|script| preflight::publishes_or_deploys(script));
        state.scripts.extend(process.files.iter().map(|file| PathBuf::from(&file.path)));
        for step in state.running.values_mut() {
            step.publishes_or_deploys |= publishes_or_deploys;
            step.last_process = Some(step_process.clone());
        }
    }

    /// Notes that the job goes on among files that a failed attempt has left.
    pub(super) fn note_leftovers(&self) {
        self.doubt(LEFTOVERS);
        if let Some(mut state) = self.state() {
            state.reads.has_leftovers = true;
        }
    }

    /// Keeps `--reuse` from taking over the steps that end from now on.
    pub fn doubt(&self, why: &str) {
        if let Some(mut state) = self.state() {
            state.doubt.get_or_insert_with(|| why.into());
        }
    }
}

impl State {
    /// Puts what has been opened down to every running step, since it cannot be told which of them did it.
    fn collect_accesses(&mut self) {
        let accesses = self.reads.take_accesses();
        for known in self.running.values_mut().filter_map(|step| step.accesses.as_mut()) {
            known.add(&accesses);
        }
    }
}

impl Lease {
    /// Notes that `snapshot` is checked out at `folder`, or with none at a place that is out of sight.
    pub(crate) fn watch_checkout(
        &self,
        id: SourceId,
        snapshot: &Snapshot,
        folder: Option<&str>,
    ) -> Result<(), GitError> {
        let Some(mut state) = self.recorder.state() else { return Ok(()) };
        let listing = snapshot.listing()?;
        self.holder.run().keep_layout(&listing)?;
        let visible_folder = self.local_files().and(folder).map(Path::new);
        state.reads.add_checkout(id, listing, visible_folder);
        Ok(())
    }

    /// Forgets what was opened since the last step ended. That was pipewright's own doing.
    pub fn forget_own_reads(&self) {
        if let Some(mut state) = self.recorder.state() {
            state.collect_accesses();
        }
    }

    /// Says that the result of a running step does not go out of date with the sources, as that of a checkout does not.
    pub fn disregard_reads_of(&self, step: &Node) {
        if let Some(mut state) = self.recorder.state()
            && let Some(running) = state.running.get_mut(&step.id())
        {
            running.accesses = None;
            running.last_process = None;
        }
    }

    /// Says that a process is started again whenever the job goes on, and so is no obstacle to that.
    pub fn disregard_process(&self, id: u32) {
        if let Some(mut state) = self.recorder.state() {
            state.own_processes.push(id);
        }
    }

    /// Keeps a file or a folder out of checkpoints, or with a `text` only that part of the file.
    pub fn add_credentials(&self, path: &str, text: Option<&str>) {
        if let Some(mut state) = self.recorder.state() {
            state.credentials.push(Credentials { path: path.into(), text: text.map(Into::into) });
        }
    }

    /// Takes no more checkpoints on this machine.
    pub fn prevent_checkpoints(&self, why: &str) {
        if let Some(mut state) = self.recorder.state() {
            state.obstacle = Some(why.into());
        }
    }

    fn begin_recording(&self, step: &Node) {
        let Some(mut state) = self.recorder.state() else { return };
        // What is opened between two steps, as by a task's pre-job part, counts for the next one.
        if !state.running.is_empty() {
            state.collect_accesses();
        }
        let began = state.clock.as_ref().and_then(|clock| clock.now().ok());
        let accesses = Some(Accesses::default());
        let running =
            RunningStep { started: Instant::now(), began, accesses, last_process: None, publishes_or_deploys: false };
        state.running.insert(step.id(), running);
        if !state.shell_edits.is_empty() && !state.has_told_of_shell_edits {
            state.has_told_of_shell_edits = true;
            step.note(NoteKind::ShellEdit, &state.shell_edits.describe());
        }
    }

    fn end_recording(&self, step: &Node, is_deployment: bool, has_passed: bool) -> Option<Trace> {
        let mut state = self.recorder.state()?;
        state.collect_accesses();
        let running = state.running.remove(&step.id())?;
        let is_alone = state.running.is_empty();
        if is_alone && self.local_files().is_some() {
            let processes = self.background_processes();
            state.has_background_process = processes.iter().any(|process| !state.own_processes.contains(&process.id));
        }
        let is_named_deployment =
            [step.job_key(), step.name()].iter().any(|name| name.to_lowercase().contains("deploy"));
        let deploys = running.last_process.is_some() && (is_deployment || is_named_deployment);
        let mut trace = Trace {
            began: running.began,
            reads: running.accesses.map(|accesses| state.reads.settle(&accesses)).unwrap_or_default(),
            is_remote: self.backend().is_remote(),
            leaves_process: state.has_background_process,
            doubt: state.doubt.clone(),
            publishes_or_deploys: running.publishes_or_deploys || deploys,
            ..Trace::default()
        };
        state.is_checkpoint_due |= has_passed && running.started.elapsed() >= SLOW_STEP;
        if state.is_checkpoint_due && is_alone && has_passed {
            state.is_checkpoint_due = false;
            let taken = match &state.obstacle {
                Some(why) => Err(CheckpointObstacle::Failed(why.clone())),
                None if state.has_background_process => Err(CheckpointObstacle::Process),
                None => self.take_checkpoint(step, running.last_process, &state.credentials),
            };
            // Taking it has opened the sources.
            state.collect_accesses();
            match taken {
                Ok(checkpoint) => trace.checkpoint = Some(checkpoint.into()),
                Err(obstacle) => trace.obstacle = Some(obstacle.to_string()),
            }
        }
        Some(trace)
    }

    /// Writes down beside the workspace what a resumed run must know of it, as it is now.
    pub(crate) fn describe_kept_files(&self) {
        let Some(state) = self.recorder.state() else { return };
        let scripts: HashSet<&Path> = state.scripts.iter().flat_map(|path| path.ancestors()).collect();
        // Files that an earlier attempt has left may be older than any step, and still be in the way.
        let files = if state.doubt.is_none() { self.local_files() } else { None };
        let last_change = files.and_then(|files| {
            pipewright_recording::last_change(files, &|path| path == files.root || scripts.contains(path)).ok()
        });
        let has_container_process = self.has_process_in_container(self.holder.run().cancel());
        KeptState { last_change, has_container_process, shell_edits: state.shell_edits.clone() }
            .write(&self.workspace());
    }
}

impl Recording<'_> {
    pub(crate) fn begin(&self, step: &Node) {
        if let Some(lease) = self.lease {
            lease.begin_recording(step);
        }
    }

    /// Writes the trace of a step that has run.
    pub(crate) fn end(self, step: &Node, has_passed: bool) {
        let trace = match self.lease {
            Some(lease) => lease.end_recording(step, self.is_deployment, has_passed),
            None => Some(Trace::default()),
        };
        let Some(trace) = trace else { return };
        let transfers = step.take_transfers();
        step.write_trace(&Trace {
            ended: now_millis(),
            inputs: self.inputs,
            surroundings: step.run().digest_of_surroundings(),
            doubt: trace.doubt.clone().or_else(|| transfers.doubt.clone()),
            transfers,
            ..trace
        });
    }
}
