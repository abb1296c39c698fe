//! One build, in any mode: what all its branches share.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use parking_lot::Mutex;
use pipewright_config::{Durability, Settings};
use pipewright_engine::{Cancel, Commit, Masker};
use pipewright_groovy::{Class, Thrown, Value, Vm};
use pipewright_model::{NoteKind, Outcome, Revision, now_millis};
use pipewright_source::{Loader, Span};

use crate::agents::IdleAgents;
use crate::compile::Compiled;
use crate::libraries::Library;
use crate::mode::Mode;
use crate::replay::Replay;
use crate::results::{self, Status};
use crate::scope::Scope;
use crate::selection::StageSelection;
use crate::{Jenkinsfile, unknown_steps};

pub struct Build {
    pub mode: Mode,
    pub settings: Settings,
    pub revision: Revision,
    pub loader: Arc<dyn Loader>,
    pub choice: StageSelection,
    pub started: i64,
    pub libraries: Mutex<Vec<Arc<Library>>>,
    /// The calls in the Jenkinsfile that nothing answers. Only a dry run needs them.
    pub unknown_steps: Vec<(String, Span)>,
    /// The commits that the build brings, which are read when the script first asks for them.
    pub commits: OnceLock<Vec<Commit>>,
    pub idle_agents: IdleAgents,
    pub replay: Replay,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub status: Option<Status>,
    /// Whether a part could not run here.
    pub incomplete: bool,
    /// What the script assigned to `env`.
    pub env: IndexMap<String, String>,
    pub params: IndexMap<String, Value>,
    /// What the script assigned to `currentBuild`.
    pub details: HashMap<String, Value>,
    pub symbols: HashSet<String>,
    /// The classes of the `vars` that have been used.
    pub variables: HashMap<String, Arc<Class>>,
    /// How often each job's key has been used.
    pub keys: HashMap<String, usize>,
    pub milestone: i64,
    pub ran_declarative: bool,
    /// Whether Jenkins would save the program each time a step waits.
    pub saves_program: bool,
    /// The method mismatches that have been reported, each of which is reported once.
    pub mismatches: HashSet<String>,
    steps: usize,
    /// What ended the script.
    pub error: Option<String>,
    serial: u64,
}

impl Build {
    pub fn new(jenkinsfile: &Jenkinsfile, mode: Mode, replay: Replay) -> Arc<Self> {
        let request = jenkinsfile.request;
        let params = request
            .settings
            .inputs
            .params
            .iter()
            .map(|(name, value)| (name.clone(), value.0.as_str().into()))
            .collect();
        let started = mode.seen_run().map_or_else(now_millis, |run| run.build().started);
        let unknown_steps = match mode.seen_run() {
            Some(_) => Vec::new(),
            None => unknown_steps::find(&jenkinsfile.compiled, &jenkinsfile.libraries, request),
        };
        Arc::new(Self {
            mode,
            started,
            replay,
            unknown_steps,
            settings: request.settings.clone(),
            revision: request.revision.clone(),
            loader: Arc::clone(request.loader),
            choice: jenkinsfile.choice.clone(),
            libraries: Mutex::new(jenkinsfile.libraries.clone()),
            commits: OnceLock::new(),
            idle_agents: IdleAgents::default(),
            state: Mutex::new(State {
                params,
                symbols: jenkinsfile.compiled.symbols.clone(),
                saves_program: request.settings.jenkins.durability != Durability::PerformanceOptimized,
                ..State::default()
            }),
        })
    }

    pub fn execute(self: &Arc<Self>, compiled: &Compiled) -> Outcome {
        let cancel = self.mode.seen_run().map_or_else(Cancel::default, |run| run.cancel().clone());
        let scope = Arc::new(Scope::root(self, &compiled.module.file, cancel));
        let limits = self.mode.interpreter_limits();
        let result = Vm::start(scope.clone(), limits, |vm| {
            let class = vm.load(compiled.module.clone(), "WorkflowScript")?;
            let script = vm.instantiate(&class, Arc::default())?;
            vm.run_script(&script).map(drop)
        });
        let result = scope.end_branch(result);
        self.idle_agents.release_at_the_end(result.is_err() || self.status() >= Status::Failure);
        if let Err(thrown) = &result {
            self.worsen(Status::after(thrown));
            self.state.lock().incomplete |= results::is_unavailable(thrown);
            self.state.lock().error = Some(results::report(thrown));
            scope.stopped_by(thrown);
        }
        let mut outcome = self.status().outcome();
        if self.state.lock().incomplete {
            outcome = outcome.worse(Outcome::Unavailable);
        }
        if self.mode.run().is_some_and(|run| run.cancel().is_canceled()) {
            outcome = Outcome::Canceled;
        }
        scope.job.finish(outcome, result.err().as_ref());
        outcome
    }

    pub fn masker(&self) -> &Masker {
        self.mode.masker(&self.settings)
    }

    pub fn status(&self) -> Status {
        self.state.lock().status.unwrap_or_default()
    }

    pub fn worsen(&self, status: Status) {
        let mut state = self.state.lock();
        state.status = state.status.max(Some(status));
    }

    pub fn number(&self) -> i64 {
        self.mode.seen_run().map_or(1, |run| run.build().number)
    }

    /// Ends the script once it is past the limit of steps.
    pub fn count_step(&self) -> Result<(), Thrown> {
        let limit = self.mode.max_steps();
        let mut state = self.state.lock();
        state.steps += 1;
        if state.steps > limit { Err(Thrown::halt(format!("the limit is {limit} steps"))) } else { Ok(()) }
    }

    /// Returns a number that is unique within the build, for naming folders and containers.
    pub fn serial(&self) -> u64 {
        let mut state = self.state.lock();
        state.serial += 1;
        state.serial
    }

    pub fn note(&self, kind: NoteKind, text: &str) {
        if let Some(run) = self.mode.run() {
            run.note(kind, text);
        }
    }
}
