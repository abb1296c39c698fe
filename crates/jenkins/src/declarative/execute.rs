//! Running a declarative pipeline with the scripted steps, nested in the order in which Jenkins nests them.

use pipewright_groovy::{Branch, Result, Value, Vm};
use pipewright_model::{Outcome, Prediction};

use super::model::{Body, Code, Directive, Pipeline, Settings, Stage, WhenPosition};
use crate::jobs::NOT_CHOSEN;
use crate::results::{self, Status};
use crate::scope::Scope;
use crate::steps::{self, Work};

type Axes = [(String, String)];

pub struct Executor<'a> {
    pub pipeline: &'a Pipeline,
    pub closures: Vec<Value>,
}

/// The options that reach the stages inside.
#[derive(Clone, Default)]
pub struct Inherited<'a> {
    pub skips_checkout: bool,
    pub checkout_folder: Value,
    /// The tools are looked up again on each new agent.
    pub tools: Vec<&'a Directive>,
}

impl<'a> Executor<'a> {
    pub fn eval(&self, vm: &mut Vm, code: Code) -> Result {
        vm.run_block(&self.closures[code.0])
    }

    pub fn run(&self, vm: &mut Vm) -> Result {
        let top = &self.pipeline.top;
        let parameters = self.symbols(vm, &self.pipeline.parameters)?;
        steps::parameters::define(vm, &parameters)?;
        self.declare(vm, parameters)?;
        let inherited = self.inherit(vm, &top.settings, &Inherited::default())?;
        let entered = std::cell::Cell::new(false);
        let result = self.on_agent(vm, top.settings.agent.as_ref(), &inherited, &|vm| {
            entered.set(true);
            // Unlike a stage's, the pipeline's post lies outside its options, so that a timeout does not cut it short.
            self.with_post(vm, top, &|vm| {
                self.in_options(vm, &top.settings.options, &|vm| {
                    self.with_tools(vm, &top.settings, &inherited, &|vm| self.body(vm, top, &inherited))
                })
            })
        });
        if let Err(thrown) = &result
            && !entered.get()
        {
            self.skip_children(vm, top, outcome_after(thrown), &results::summary(thrown))?;
        }
        result
    }

    /// Tells a server the job's properties.
    fn declare(&self, vm: &mut Vm, parameters: Vec<Value>) -> Result<()> {
        if !Scope::of(vm)?.build.is_on_server() {
            return Ok(());
        }
        let lists = [("parameters", parameters), ("pipelineTriggers", self.symbols(vm, &self.pipeline.triggers)?)];
        let mut properties = Vec::from(lists.map(|(name, list)| steps::symbol(name, &[Value::list(list)])));
        for option in self.pipeline.top.settings.options.iter().filter(|option| steps::is_symbol(&option.name)) {
            properties.extend(self.symbols(vm, std::slice::from_ref(option))?);
        }
        steps::job_properties::declare(vm, &properties)
    }

    pub fn symbols(&self, vm: &mut Vm, directives: &[Directive]) -> Result<Vec<Value>> {
        directives.iter().map(|it| Ok(steps::symbol(&it.name, &self.eval(vm, it.args)?.elements()))).collect()
    }

    fn inherit(&self, vm: &mut Vm, settings: &'a Settings, outer: &Inherited<'a>) -> Result<Inherited<'a>> {
        let mut inherited = outer.clone();
        if let Some(option) = settings.option("skipDefaultCheckout") {
            inherited.skips_checkout =
                !matches!(self.eval(vm, option.args)?.elements().first(), Some(Value::Bool(false)));
        }
        if let Some(option) = settings.option("checkoutToSubdirectory") {
            inherited.checkout_folder = self.eval(vm, option.args)?.elements().pop().into();
        }
        inherited.tools.retain(|tool| !settings.tools.iter().any(|own| own.name == tool.name));
        inherited.tools.extend(&settings.tools);
        Ok(inherited)
    }

    /// Runs a stage or a cell in the current scope, whose job has begun.
    fn stage(&self, vm: &mut Vm, stage: &'a Stage, outer: &Inherited<'a>) -> Result {
        let scope = Scope::of(vm)?;
        let settings = &stage.settings;
        if scope.build.choice.leaves_out(&scope.job) {
            return self.skip(vm, stage, Outcome::Omitted, NOT_CHOSEN);
        }
        // `beforeOptions`, `beforeInput` and `beforeAgent` choose the one gate at which `when` is evaluated.
        let gate = |vm: &mut Vm, moment: WhenPosition, work: Work| {
            let holds = if settings.when_moment == moment { self.hold(vm, &settings.when, false)? } else { Some(true) };
            scope.explain_when();
            match holds {
                Some(true) => work(vm),
                Some(false) => self.skip(vm, stage, Outcome::Skipped, "its `when` does not hold"),
                None => {
                    let prediction = Prediction::Depend("only a run can tell whether its `when` holds".into());
                    if let Some(mut outline) = scope.build.mode.outline() {
                        outline.job(scope.job.index).prediction = prediction.clone();
                    }
                    Scope { prediction, ..(*Scope::of(vm)?).clone() }.enter(vm, work)
                }
            }
        };
        (*scope).clone().run_job(vm, |vm| {
            let inherited = self.inherit(vm, settings, outer)?;
            let inner: Work = &|vm| {
                self.with_post(vm, stage, &|vm| {
                    self.with_tools(vm, settings, &inherited, &|vm| self.body(vm, stage, &inherited))
                })
            };
            let on_agent: Work = &|vm| {
                self.on_agent(vm, settings.agent.as_ref(), &inherited, &|vm| gate(vm, WhenPosition::Environment, inner))
            };
            let after_input: Work =
                &|vm| self.after_input(vm, &settings.input, &|vm| gate(vm, WhenPosition::Agent, on_agent));
            gate(vm, WhenPosition::Options, &|vm| {
                self.in_options(vm, &settings.options, &|vm| gate(vm, WhenPosition::Input, after_input))
            })
        })
    }

    /// The jobs directly inside a stage, each with its axis values if it is a cell.
    fn children(&self, stage: &'a Stage) -> Vec<(&'a Stage, Option<&'a Axes>)> {
        match &stage.body {
            Body::Steps(_) => vec![],
            Body::Stages(all) | Body::Parallel(all) => all.iter().map(|child| (child, None)).collect(),
            Body::Matrix(cells, cell) => cells.iter().map(|axes| (&**cell, Some(axes.as_slice()))).collect(),
        }
    }

    fn begin(&self, vm: &mut Vm, parent: &Stage, stage: &Stage, axes: Option<&Axes>) -> Result<Scope> {
        let name = match axes {
            Some(axes) => format!(
                "Matrix - {}",
                axes.iter().map(|(axis, value)| format!("{axis} = '{value}'")).collect::<Vec<_>>().join(", ")
            ),
            None => self.eval(vm, stage.name).and_then(|name| vm.text(&name))?,
        };
        let axes = axes.unwrap_or_default();
        let scope = Scope::of(vm)?.with_variables(axes.iter().cloned().chain([("STAGE_NAME".into(), name.clone())]));
        let scope = scope.begin_job(&name, Some(stage.span.clone()), !matches!(parent.body, Body::Stages(_)));
        if let Some(mut outline) = scope.build.mode.outline() {
            outline.job(scope.job.index).matrix.extend(axes.iter().cloned());
        }
        Ok(scope)
    }

    fn body(&self, vm: &mut Vm, stage: &'a Stage, inherited: &Inherited<'a>) -> Result {
        let scope = Scope::of(vm)?;
        match &stage.body {
            Body::Steps(steps) => match self.eval(vm, steps.code) {
                Err(thrown) if scope.build.mode.assumes_stages_pass() && !thrown.is_halt() => {
                    scope.stopped_by(&thrown);
                    Ok(Value::Null)
                }
                result => result,
            },
            Body::Stages(children) => self.in_sequence(vm, stage, children, inherited),
            Body::Parallel(_) | Body::Matrix(..) => self.in_parallel(vm, stage, inherited),
        }
    }

    /// Runs stages one after another. Those after a failure are still begun, so that they show as skipped.
    fn in_sequence(&self, vm: &mut Vm, stage: &'a Stage, children: &'a [Stage], inherited: &Inherited<'a>) -> Result {
        let scope = Scope::of(vm)?;
        let top = &self.pipeline.top.settings;
        let mut result = Ok(Value::Null);
        for child in children {
            let is_unstable =
                top.option("skipStagesAfterUnstable").is_some() && scope.build.status() == Status::Unstable;
            let own = self.begin(vm, stage, child, None)?.enter(vm, |vm| match &result {
                Err(thrown) if results::is_unavailable(thrown) => {
                    self.skip(vm, child, Outcome::Unavailable, "an earlier stage could not run here")
                }
                Err(_) => self.skip(vm, child, Outcome::Skipped, "an earlier stage did not succeed"),
                Ok(_) if is_unstable => self.skip(vm, child, Outcome::Skipped, "the build is unstable"),
                Ok(_) => self.stage(vm, child, inherited),
            });
            result = result.and(own);
        }
        result
    }

    /// Runs the branches of a `parallel`, or the cells of a `matrix`.
    fn in_parallel(&self, vm: &mut Vm, stage: &'a Stage, inherited: &Inherited<'a>) -> Result {
        let scope = Scope::of(vm)?;
        let top = &self.pipeline.top.settings;
        let mut branches = Vec::<(Scope, Branch<Value>)>::new();
        for (child, axes) in self.children(stage) {
            let is_chosen = scope
                .build
                .settings
                .inputs
                .select
                .chooses_leg(axes.unwrap_or_default().iter().map(|(axis, value)| (axis.as_str(), value.as_str())));
            let work = move |vm: &mut Vm| {
                if is_chosen {
                    self.stage(vm, child, inherited)
                } else {
                    self.skip(vm, child, Outcome::Omitted, NOT_CHOSEN)
                }
            };
            branches.push((self.begin(vm, stage, child, axes)?, Box::new(work)));
        }
        let fail_fast = stage.settings.fail_fast || top.option("parallelsAlwaysFailFast").is_some();
        steps::fork(vm, branches, fail_fast)?;
        Ok(Value::Null)
    }

    /// Ends the current job, and all inside it, with no work done.
    fn skip(&self, vm: &mut Vm, stage: &'a Stage, outcome: Outcome, reason: &str) -> Result {
        let scope = Scope::of(vm)?;
        self.skip_children(vm, stage, outcome, reason)?;
        if let Body::Steps(steps) = &stage.body {
            let prediction = if outcome == Outcome::Omitted { Prediction::Omit } else { Prediction::Skip };
            steps::list_steps_not_run(&scope, &steps.calls, &prediction(reason.into()));
        }
        scope.job.skip(&scope.build, outcome, reason);
        Ok(Value::Null)
    }

    fn skip_children(&self, vm: &mut Vm, stage: &'a Stage, outcome: Outcome, reason: &str) -> Result<()> {
        for (child, axes) in self.children(stage) {
            let scope = self.begin(vm, stage, child, axes)?;
            scope.enter(vm, |vm| self.skip(vm, child, outcome, reason))?;
        }
        Ok(())
    }
}

fn outcome_after(thrown: &pipewright_groovy::Thrown) -> Outcome {
    if results::is_unavailable(thrown) { Outcome::Unavailable } else { Outcome::Skipped }
}
