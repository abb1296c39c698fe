//! Running a declarative pipeline with the scripted steps, nested in the order in which Jenkins nests them.

use pipewright_groovy::{Branch, Result, Value, Vm};
use pipewright_model::{Outcome, Prediction};

use super::agent::with_answers;
use super::conditions::post_applies;
use super::directives::OWN_OPTIONS;
use super::model::{Body, Code, Directive, Moment, Pipeline, Settings, Stage};
use crate::globals;
use crate::jobs::NOT_CHOSEN;
use crate::results::{self, Status};
use crate::scope::Scope;
use crate::steps::{self, Work, member};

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
    /// They are found again on each new machine.
    tools: Vec<&'a Directive>,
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
        if let (Err(thrown), false) = (&result, entered.get()) {
            self.pass_over_inside(vm, top, outcome_after(thrown), &results::summary(thrown))?;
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
        steps::serving::declare(vm, &properties)
    }

    fn symbols(&self, vm: &mut Vm, directives: &[Directive]) -> Result<Vec<Value>> {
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

    fn in_options(&self, vm: &mut Vm, options: &[Directive], work: Work) -> Result {
        let Some((option, rest)) = options.split_first() else { return work(vm) };
        let is_replaced = Scope::of(vm)?.build.settings.step_replacement(&[&option.name]).is_some();
        if OWN_OPTIONS.contains(&option.name.as_str()) || !(steps::takes_body(&option.name) || is_replaced) {
            return self.in_options(vm, rest, work);
        }
        let args = self.eval(vm, option.args)?.elements();
        steps::wrap(vm, &option.name, &args, &|vm| vm.deeper(|vm| self.in_options(vm, rest, work)))
    }

    fn with_tools(&self, vm: &mut Vm, settings: &Settings, inherited: &Inherited, work: Work) -> Result {
        let mut scope = (*Scope::of(vm)?).clone();
        let tools = if settings.agent.is_some() { inherited.tools.clone() } else { settings.tools.iter().collect() };
        for tool in tools {
            if scope.agent.is_some() {
                let name = self.eval(vm, tool.args)?.elements().pop().unwrap_or_default();
                let name = vm.text(&name)?;
                scope = steps::tools::install(vm, &scope, &tool.name, &name)?;
            }
        }
        scope.enter(vm, work)
    }

    fn in_environment(&self, vm: &mut Vm, settings: &Settings, work: Work) -> Result {
        let bindings = settings.credentials.iter().map(|code| self.eval(vm, *code)).collect::<Result<Vec<_>>>()?;
        steps::bind(vm, &bindings, |vm| {
            let mut scope = (*Scope::of(vm)?).clone();
            for (name, code) in &settings.environment {
                let value =
                    Scope { names_default_to_null: true, ..scope.clone() }.enter(vm, |vm| self.eval(vm, *code))?;
                scope.overrides.push((name.clone(), vm.text(&value)?));
            }
            scope.enter(vm, work)
        })
    }

    fn after_input(&self, vm: &mut Vm, input: &[Directive], work: Work) -> Result {
        if input.is_empty() {
            return work(vm);
        }
        let named = Value::Map(Default::default());
        for setting in input {
            let value = if setting.children.is_empty() {
                self.eval(vm, setting.args)?.elements().pop().into()
            } else {
                Value::list(self.symbols(vm, &setting.children)?)
            };
            vm.set(&named, &setting.name, &value)?;
        }
        let names = member(&named, "parameters").elements().into_iter().map(|it| member(&it, "name"));
        let names: Vec<_> =
            names.chain([member(&named, "submitterParameter")]).filter(|name| !name.is_null()).collect();
        let answer = steps::invoke(vm, "input", &[named])?;
        let answers = if answer.as_map().is_some() || answer.is_null() {
            answer
        } else {
            Value::map(names.into_iter().map(|name| (name, answer.clone())))
        };
        with_answers(vm, &answers, work)
    }

    /// Does `work` and then the `post` blocks, both in the stage's environment.
    fn with_post(&self, vm: &mut Vm, stage: &Stage, work: Work) -> Result {
        let has_run = std::cell::Cell::new(false);
        let result = self.in_environment(vm, &stage.settings, &|vm| {
            has_run.set(true);
            let result = work(vm);
            self.post(vm, stage, result)
        });
        if has_run.get() { result } else { self.post(vm, stage, result) }
    }

    fn post(&self, vm: &mut Vm, stage: &Stage, mut result: Result) -> Result {
        let (scope, is_top) = (Scope::of(vm)?, std::ptr::eq(stage, &self.pipeline.top));
        for (condition, block) in &stage.settings.post {
            result.as_ref().err().inspect(|thrown| scope.unwinding(thrown));
            let pending = result.as_ref().err().map_or(Status::Success, Status::after);
            let status =
                scope.build.status().max(pending).max(if is_top { Status::Success } else { scope.job.marked() });
            let has_no_result =
                result.as_ref().is_err_and(results::is_unavailable) && !matches!(*condition, "always" | "cleanup");
            if has_no_result || !post_applies(condition, status, || globals::previous_status(&scope.build)) {
                let verdict = scope.build.mode.prediction_for_unused_post(format!("it is in `post {{ {condition} }}`"));
                steps::list_steps_not_run(&scope, &block.calls, &verdict);
                continue;
            }
            let outcome =
                Scope { status_in_post: Some(status), ..(*scope).clone() }.enter(vm, |vm| self.eval(vm, block.code));
            match (&result, outcome) {
                (Ok(_), Err(thrown)) => result = Err(thrown),
                (Err(_), Err(thrown)) => {
                    scope.job.line(&format!("Error in `post {{ {condition} }}`: {}", results::report(&thrown)))
                }
                _ => {}
            }
        }
        result
    }

    /// Runs a stage or a cell in the current scope, whose job has begun.
    fn stage(&self, vm: &mut Vm, stage: &'a Stage, outer: &Inherited<'a>) -> Result {
        let (scope, settings) = (Scope::of(vm)?, &stage.settings);
        if scope.build.choice.leaves_out(&scope.job) {
            return self.pass_over(vm, stage, Outcome::Omitted, NOT_CHOSEN);
        }
        let gate = |vm: &mut Vm, moment: Moment, work: Work| {
            let verdict =
                if settings.when_moment == moment { self.hold(vm, &settings.when, false)? } else { Some(true) };
            scope.explain_when();
            match verdict {
                Some(true) => work(vm),
                Some(false) => self.pass_over(vm, stage, Outcome::Skipped, "its `when` does not hold"),
                None => {
                    let verdict = Prediction::Depend("only a run can tell whether its `when` holds".into());
                    if let Some(mut outline) = scope.build.mode.outline() {
                        outline.job(scope.job.index).verdict = verdict.clone();
                    }
                    Scope { verdict, ..(*Scope::of(vm)?).clone() }.enter(vm, work)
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
                self.on_agent(vm, settings.agent.as_ref(), &inherited, &|vm| gate(vm, Moment::Environment, inner))
            };
            let after_input: Work =
                &|vm| self.after_input(vm, &settings.input, &|vm| gate(vm, Moment::Agent, on_agent));
            gate(vm, Moment::Options, &|vm| {
                self.in_options(vm, &settings.options, &|vm| gate(vm, Moment::Input, after_input))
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
        let (scope, top) = (Scope::of(vm)?, &self.pipeline.top.settings);
        match &stage.body {
            Body::Steps(steps) => match self.eval(vm, steps.code) {
                Err(thrown) if scope.build.mode.assumes_stages_pass() && !thrown.is_halt() => {
                    scope.stopped_by(&thrown);
                    Ok(Value::Null)
                }
                result => result,
            },
            Body::Stages(all) => {
                let mut result = Ok(Value::Null);
                for child in all {
                    let is_unstable =
                        top.option("skipStagesAfterUnstable").is_some() && scope.build.status() == Status::Unstable;
                    let own = self.begin(vm, stage, child, None)?.enter(vm, |vm| match &result {
                        Err(thrown) if results::is_unavailable(thrown) => {
                            self.pass_over(vm, child, Outcome::Unavailable, "an earlier stage could not run here")
                        }
                        Err(_) => self.pass_over(vm, child, Outcome::Skipped, "an earlier stage did not succeed"),
                        Ok(_) if is_unstable => self.pass_over(vm, child, Outcome::Skipped, "the build is unstable"),
                        Ok(_) => self.stage(vm, child, inherited),
                    });
                    result = result.and(own);
                }
                result
            }
            Body::Parallel(_) | Body::Matrix(..) => {
                let mut branches = Vec::<(Scope, Branch<Value>)>::new();
                for (child, axes) in self.children(stage) {
                    let is_chosen = scope.build.settings.select.chooses_leg(
                        axes.unwrap_or_default().iter().map(|(axis, value)| (axis.as_str(), value.as_str())),
                    );
                    let work = move |vm: &mut Vm| {
                        if is_chosen {
                            self.stage(vm, child, inherited)
                        } else {
                            self.pass_over(vm, child, Outcome::Omitted, NOT_CHOSEN)
                        }
                    };
                    branches.push((self.begin(vm, stage, child, axes)?, Box::new(work)));
                }
                steps::fork(vm, branches, stage.settings.fail_fast || top.option("parallelsAlwaysFailFast").is_some())
                    .map(|_| Value::Null)
            }
        }
    }

    /// Ends the current job, and all inside it, with no work done.
    fn pass_over(&self, vm: &mut Vm, stage: &'a Stage, outcome: Outcome, reason: &str) -> Result {
        let scope = Scope::of(vm)?;
        self.pass_over_inside(vm, stage, outcome, reason)?;
        if let Body::Steps(steps) = &stage.body {
            let verdict = if outcome == Outcome::Omitted { Prediction::Omit } else { Prediction::Skip };
            steps::list_steps_not_run(&scope, &steps.calls, &verdict(reason.into()));
        }
        scope.job.pass_over(&scope.build, outcome, reason);
        Ok(Value::Null)
    }

    fn pass_over_inside(&self, vm: &mut Vm, stage: &'a Stage, outcome: Outcome, reason: &str) -> Result<()> {
        self.children(stage).into_iter().try_for_each(|(child, axes)| {
            self.begin(vm, stage, child, axes)?.enter(vm, |vm| self.pass_over(vm, child, outcome, reason)).map(drop)
        })
    }
}

fn outcome_after(thrown: &pipewright_groovy::Thrown) -> Outcome {
    if results::is_unavailable(thrown) { Outcome::Unavailable } else { Outcome::Skipped }
}
