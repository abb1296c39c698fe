//! Where in the build a branch is: its stage, machine, folder and variables. This is the interpreter's host.

use std::sync::Arc;

use pipewright_engine::{Cancel, Target};
use pipewright_groovy::{Class, Host, Result, Thrown, Unknown, Value, Vm};
use pipewright_model::{MachinePath, NoteKind, Prediction};
use pipewright_source::{SourceFile, Span};

use crate::agents::Agent;
use crate::build::Build;
use crate::effects::Effect;
use crate::interrupts::Interrupts;
use crate::jobs::Job;
use crate::mode::Mode;
use crate::results::{self, Status};
use crate::{globals, libraries, steps};

#[derive(Clone)]
pub struct Scope {
    pub build: Arc<Build>,
    pub job: Arc<Job>,
    pub branch_journal: Arc<crate::replay::BranchJournal>,
    pub interrupts: Interrupts,
    pub agent: Option<Arc<Agent>>,
    pub folder: MachinePath,
    pub target: Target,
    /// The image that `target` leads into.
    pub image: Option<String>,
    /// The options that its container was started with.
    pub container_options: String,
    /// The variables that enclosing blocks set, outermost first. As in `withEnv`, an empty value unsets the name.
    pub overrides: Vec<(String, String)>,
    /// The variables of the `environment { }` that is being evaluated, in which an undefined name gives null.
    pub declared_variables: Option<Arc<crate::declarative::DeclaredVariables>>,
    /// The host name that `docker.withRegistry` gave.
    pub registry: Option<String>,
    pub pod: Option<Arc<steps::Pod>>,
    /// The result that a `post` block was chosen by, which `currentBuild` shows inside it.
    pub status_in_post: Option<Status>,
    /// What a plan says of the steps here.
    pub prediction: Prediction,
}

impl Scope {
    pub fn root(build: &Arc<Build>, file: &Arc<SourceFile>, cancel: Cancel) -> Self {
        Self {
            build: build.clone(),
            job: Job::root(build, file),
            branch_journal: build.replay.root_journal(),
            interrupts: Interrupts::root(cancel),
            agent: None,
            folder: MachinePath::default(),
            target: Target::Job,
            image: None,
            container_options: String::new(),
            overrides: vec![],
            declared_variables: None,
            registry: None,
            pod: None,
            status_in_post: None,
            prediction: Prediction::Run,
        }
    }

    pub fn of(vm: &Vm) -> Result<Arc<Self>> {
        vm.host().ok_or_else(|| Thrown::halt("this script does not belong to a build"))
    }

    /// Does `work` with this as the branch's scope.
    pub fn enter<T>(self, vm: &mut Vm, work: impl FnOnce(&mut Vm) -> T) -> T {
        vm.with_host(Arc::new(self), work)
    }

    /// `path` as seen from the current folder.
    pub fn path(&self, path: &str) -> MachinePath {
        self.folder.resolve(path)
    }

    /// Marks a plan as partial, which tells the user that a real run may do more than it shows.
    pub fn mark_partial(&self, why: &str, at: Option<&Span>) {
        if let Some(mut outline) = self.build.mode.outline() {
            outline.mark_partial(why, at);
        }
    }

    pub fn stopped_by(&self, thrown: &Thrown) {
        // In a test, a failure is a result like any other.
        if matches!(self.build.mode, Mode::Test(..)) && !thrown.is_halt() {
            return;
        }
        self.mark_partial(
            &format!("the dry run stops here: {}", results::summary(thrown)),
            thrown.stack().first().map(|frame| &frame.span),
        );
    }
}

impl Host for Scope {
    fn print(&self, vm: &mut Vm, text: &str) -> Result<()> {
        steps::invoke(vm, "echo", &[text.into()]).map(drop)
    }

    fn now(&self) -> i64 {
        self.observe(Effect::Time).map_or(0, |now| now.to_long())
    }

    fn random(&self) -> u64 {
        self.observe(Effect::Random).map_or(0, |bits| bits.to_long() as u64)
    }

    fn report_unsupported(&self, message: &str, at: Option<Span>) {
        self.mark_partial(message, at.as_ref());
        self.build.note(
            NoteKind::Unsupported,
            &at.map_or_else(|| message.into(), |at| format!("{}: {message}", at.location())),
        );
    }

    fn report_guess(&self, at: Option<Span>) {
        self.mark_partial(
            "what follows depends on something that only a run can tell, such as a command's output",
            at.as_ref(),
        );
    }

    fn uses_cps(&self) -> bool {
        true
    }

    fn report_mismatch(&self, caller: &str, callee: &str, at: Option<Span>) {
        let place = at.map(|at| format!("{}: ", at.location())).unwrap_or_default();
        let warning = format!(
            "{place}`{caller}` cannot call {callee} on Jenkins, so it stops there and gives that call's result; \
             do this in a @NonCPS method that calls no step and no ordinary method"
        );
        let is_new = self.build.state.lock().mismatches.insert(warning.clone());
        if is_new {
            self.build.note(NoteKind::Warning, &warning);
        }
    }

    fn handling(&self, thrown: &Thrown) {
        self.unwinding(thrown);
    }

    fn handled(&self, thrown: &Thrown, next: Option<&Thrown>) {
        self.unwound(thrown, next);
    }

    fn poll(&self) -> Result<()> {
        self.interrupts.token().map(drop)
    }

    fn memory_in_use(&self) -> usize {
        memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem)
    }

    fn call(&self, vm: &mut Vm, script: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        if let Some(variable) = libraries::variable(vm, script, name)? {
            let called = vm.try_call(&variable, "call", args)?;
            return called.map(Some).ok_or_else(|| vm.no_such_method(name, "call", args));
        }
        steps::try_invoke(vm, script, name, args)
    }

    fn unknown_call(&self, vm: &mut Vm, name: &str, args: &[Value], _: Thrown) -> Result {
        steps::unknown(vm, name, args)
    }

    fn property(&self, vm: &mut Vm, script: &Value, name: &str) -> Result<Option<Value>> {
        Ok(libraries::variable(vm, script, name)?
            .or_else(|| globals::named(self, script, name))
            .or_else(|| self.variable(name).map(Value::from)))
    }

    fn unknown_property(&self, vm: &mut Vm, name: &str, otherwise: Thrown) -> Result {
        if globals::UNSUPPORTED.contains(&name) {
            return vm.unsupported(&format!("the global variable `{name}`"));
        }
        if self.declared_variables.is_some() {
            return Ok(Value::Null);
        }
        match self.build.mode {
            Mode::Run(_) | Mode::Compare(_) => Err(otherwise),
            Mode::Plan(_) | Mode::Test(..) => {
                let why = format!("`{name}` is not defined; a run needs it from --var, --param or a library");
                self.mark_partial(&why, vm.span().as_ref());
                Ok(Unknown.into())
            }
        }
    }

    fn class(&self, vm: &mut Vm, name: &str) -> Result<Option<Arc<Class>>> {
        results::class(name).map_or_else(|| libraries::class(vm, name), |class| Ok(Some(class)))
    }

    fn class_member(
        &self,
        vm: &mut Vm,
        class: &Arc<Class>,
        name: &str,
        args: Option<&[Value]>,
    ) -> Result<Option<Value>> {
        Ok(match (&*class.name, name, args) {
            (results::RESULT, "fromString", Some([text])) => Some(Status::of(text).name().into()),
            (results::RESULT, _, None) => Status::named(name).map(|status| status.name().into()),
            (results::STAGE_UTILS, "markStageSkippedForConditional", Some([_])) => {
                self.job.mark_skipped();
                Some(Value::Null)
            }
            ("java.lang.Thread", "sleep", Some([millis])) => Some(steps::invoke(
                vm,
                "sleep",
                &[Value::map([("time", millis.clone()), ("unit", "MILLISECONDS".into())])],
            )?),
            ("java.lang.System", "getenv", Some([name])) => Some(self.variable(&vm.text(name)?).into()),
            _ => None,
        })
    }

    fn imports(&self) -> &[&str] {
        &["hudson.model", "jenkins.model"]
    }
}
