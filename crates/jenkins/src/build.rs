//! One build, real or rehearsed: what all its branches share.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use indexmap::IndexMap;
use parking_lot::Mutex;
use pipewright_config::Settings;
use pipewright_engine::{Cancel, Masker, Run, masker_for};
use pipewright_groovy::{Class, Limits, Value, Vm};
use pipewright_model::{NoteKind, Outcome, Revision, Scenario, now_millis};
use pipewright_source::{Loader, Span};

use crate::agents::IdleAgents;
use crate::compile::Compiled;
use crate::libraries::Library;
use crate::outline::Outline;
use crate::results::{self, Status};
use crate::scope::Scope;
use crate::selection::Choice;
use crate::{Jenkinsfile, unknown_steps};

/// Every run is planned first, so a dry run gives up on a long computation early.
const DRY_RUN_TURNS: u64 = 100_000;

/// How long a dry run may take. A real pipeline's takes a few milliseconds.
pub const DRY_RUN_TIME: Duration = Duration::from_secs(5);

pub struct Build {
    /// None in a dry run.
    pub run: Option<Run>,
    /// Set if the dry run is a pipeline test's.
    pub scenario: OnceLock<Arc<dyn Scenario>>,
    /// A dry run has no run, and so no masker but this.
    dry_run_masker: OnceLock<Masker>,
    pub settings: Settings,
    pub revision: Revision,
    pub loader: Arc<dyn Loader>,
    pub choice: Choice,
    pub started: i64,
    pub libraries: Mutex<Vec<Arc<Library>>>,
    /// The calls in the Jenkinsfile that nothing answers. Only a dry run needs them.
    pub unknown_steps: Vec<(String, Span)>,
    pub idle_agents: IdleAgents,
    pub replay: crate::replay::Replay,
    pub outline: Mutex<Outline>,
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
    pub steps: usize,
    /// What ended the script.
    pub error: Option<String>,
    serial: u64,
}

impl Build {
    pub fn new(jenkinsfile: &Jenkinsfile, loader: Arc<dyn Loader>, run: Option<Run>) -> Arc<Self> {
        let request = jenkinsfile.request;
        let params =
            request.settings.params.iter().map(|(name, value)| (name.clone(), value.0.as_str().into())).collect();
        // It settles which build this is.
        let replay = crate::replay::Replay::of(run.as_ref());
        Arc::new(Self {
            started: run.as_ref().map_or_else(now_millis, |run| run.build().started),
            replay,
            unknown_steps: if run.is_some() {
                vec![]
            } else {
                unknown_steps::find(&jenkinsfile.compiled, &jenkinsfile.libraries, request)
            },
            run,
            scenario: OnceLock::new(),
            dry_run_masker: OnceLock::new(),
            settings: request.settings.clone(),
            revision: request.revision.clone(),
            loader,
            choice: jenkinsfile.choice.clone(),
            libraries: Mutex::new(jenkinsfile.libraries.clone()),
            idle_agents: IdleAgents::default(),
            outline: Mutex::default(),
            state: Mutex::new(State { params, symbols: jenkinsfile.compiled.symbols.clone(), ..State::default() }),
        })
    }

    /// `time_limit` is for a dry run.
    pub fn execute(self: &Arc<Self>, compiled: &Compiled, time_limit: Option<Duration>) -> Outcome {
        let cancel = self.run.as_ref().map_or_else(Cancel::default, |run| run.cancel().clone());
        let scope = Arc::new(Scope::root(self, &compiled.module.file, cancel));
        let limits = match self.run {
            Some(_) => Limits::default(),
            None => Limits { dry_run: true, turns: DRY_RUN_TURNS, time: time_limit, ..Limits::default() },
        };
        let result = Vm::start(scope.clone(), limits, |vm| {
            let class = vm.load(compiled.module.clone(), "WorkflowScript")?;
            let script = vm.instantiate(&class, Arc::default())?;
            vm.run_script(&script).map(drop)
        });
        let result = scope.end_strand(result);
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
        if self.run.as_ref().is_some_and(|run| run.cancel().is_canceled()) {
            outcome = Outcome::Canceled;
        }
        scope.job.finish(outcome, result.err().as_ref());
        outcome
    }

    pub fn masker(&self) -> &Masker {
        match &self.run {
            Some(run) => run.masker(),
            None => self.dry_run_masker.get_or_init(|| masker_for(&self.settings, "***")),
        }
    }

    pub fn status(&self) -> Status {
        self.state.lock().status.unwrap_or_default()
    }

    pub fn worsen(&self, status: Status) {
        let mut state = self.state.lock();
        state.status = state.status.max(Some(status));
    }

    pub fn number(&self) -> i64 {
        self.run.as_ref().map_or(1, |run| run.build().number)
    }

    /// A number that no other caller gets.
    pub fn serial(&self) -> u64 {
        let mut state = self.state.lock();
        state.serial += 1;
        state.serial
    }

    pub fn note(&self, kind: NoteKind, text: &str) {
        self.run.iter().for_each(|run| run.note(kind, text));
    }
}
