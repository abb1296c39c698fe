//! Calling a step: finding it, reading its arguments, and showing it in the run or the plan.

mod call;
pub mod containers;
mod coordination;
mod copy_artifacts;
mod credentials;
mod data;
mod files;
mod flow;
mod junit;
mod loading;
mod parallel;
pub mod parameters;
mod plugins;
mod pod_manifest;
mod pods;
mod publishing;
mod scm;
pub mod serving;
mod shell;
mod table;
pub mod tools;
mod yaml;

use indexmap::IndexMap;
use pipewright_config::{Replacement, Settings};
use pipewright_engine::steps::StepChoice;
use pipewright_groovy::{Host, Result, Thrown, UNKNOWN, Value, Vm};
use pipewright_model::{NodeInfo, NodeKind, Outcome, PlanStep, Prediction, Support};
use pipewright_source::Span;

use call::Body;
pub use call::{StepCall, member, title};
pub use credentials::{DECLARED_CREDENTIAL, bind, is_binding};
pub use flow::mark_unstable;
pub use parallel::fork;
pub use pods::Pod;
pub use scm::CHECKOUT_VARIABLES;
pub use table::{DOCKER_PUSH, is_symbol, names, symbol_names, takes_symbols};
use table::{Kind, Step};

use crate::effects::Effect;
use crate::mode::Mode;
use crate::results;
use crate::scope::Scope;

const SKIPPED: &str = "it was skipped on request";

/// How a step would be run here, if at all.
pub fn support(name: &str, settings: &Settings) -> Option<Support> {
    match (settings.step_replacement(&[name]), table::find(name).map(|step| step.kind)) {
        (Some(Replacement::Record), _) | (None, Some(Kind::Recorded | Kind::Setting)) => Some(Support::Recorded),
        (None, None) => (is_symbol(name) || is_skipped(settings, name)).then_some(Support::Native),
        _ => Some(Support::Native),
    }
}

/// The names of a step's parameters, if they are all known.
pub fn parameters(name: &str) -> Option<Vec<&'static str>> {
    table::find(name)
        .filter(|step| !step.parameters.ends_with('…'))
        .map(|step| step.parameters.split_whitespace().collect())
}

pub fn is_leaf(name: &str) -> bool {
    name == "error" || table::find(name).is_some_and(Step::is_leaf)
}

pub fn takes_body(name: &str) -> bool {
    table::find(name).is_some_and(|step| matches!(step.kind, Kind::Block(_) | Kind::Decoration | Kind::Setting))
}

pub fn how_to_supply(name: &str) -> String {
    format!(
        "give its library with --library NAME=DIR, or under [steps] in pipewright.toml set {name} = \"record\", \"pass-through\" or {{ script = \"…\" }}"
    )
}

/// Whether the user leaves out the step called `names[0]`, which may have a title too.
fn is_omitted(settings: &Settings, names: &[&str], is_prerequisite: bool) -> bool {
    let replacement = settings.step_replacement(names);
    let choice = StepChoice { names, task: names.first().copied(), replacement, is_prerequisite };
    choice.omission(&settings.select).is_some()
}

/// Whether the user skips every use of a step.
fn is_skipped(settings: &Settings, name: &str) -> bool {
    is_omitted(settings, &[name], true)
}

/// For the dialect's own use of a step.
pub fn invoke(vm: &mut Vm, name: &str, args: &[Value]) -> Result {
    invoke_with(vm, name, args, None)
}

pub type Work<'a> = &'a dyn Fn(&mut Vm) -> Result;

/// Calls a block step with `work` as its body.
pub fn wrap(vm: &mut Vm, name: &str, args: &[Value], work: Work) -> Result {
    invoke_with(vm, name, args, Some(std::rc::Rc::new(work)))
}

fn invoke_with(vm: &mut Vm, name: &str, args: &[Value], body: Option<Body>) -> Result {
    match perform(vm, &Value::Null, name, args, body.clone())? {
        Some(value) => Ok(value),
        None => unknown(vm, name, args).and_then(|value| body.map_or(Ok(value), |body| body(vm))),
    }
}

pub fn try_invoke(vm: &mut Vm, script: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
    perform(vm, script, name, args, None)
}

/// Enters in a plan the steps of a block that the dry run leaves out.
pub fn list_steps_not_run(scope: &Scope, calls: &[(String, Span)], verdict: &Prediction) {
    let Some(mut outline) = scope.build.mode.outline() else { return };
    for (name, span) in calls {
        let is_listed = table::find(name).is_none_or(Step::is_leaf) && !is_symbol(name);
        let is_missing = scope.build.unknown_steps.iter().any(|(unknown, _)| unknown == name);
        let support = match support(name, &scope.build.settings) {
            Some(support) if is_listed => support,
            _ if is_missing => Support::Missing,
            _ => continue,
        };
        outline.job(scope.job.index).steps.push(PlanStep {
            name: name.clone(),
            uses: name.clone(),
            support,
            verdict: verdict.clone(),
            span: Some(span.clone()),
            inputs: IndexMap::new(),
        });
    }
}

fn perform(vm: &mut Vm, script: &Value, name: &str, args: &[Value], body: Option<Body>) -> Result<Option<Value>> {
    let scope = Scope::of(vm)?;
    let settings = &scope.build.settings;
    let step = match table::find(name) {
        Some(step) => step,
        None if settings.step_replacement(&[name]).is_some() || is_skipped(settings, name) && !is_symbol(name) => {
            &table::UNKNOWN_STEP
        }
        None => {
            return Ok((is_symbol(name) || scope.build.state.lock().symbols.contains(name)).then(|| symbol(name, args)));
        }
    };
    let mut call = StepCall::new(vm, script, name, step, args)?;
    call.body = body.or(call.body);
    dispatch(&mut call, step).map(Some).map_err(|thrown| call.vm.locate(thrown))
}

/// A description such as `cron('@daily')`, in the form that `[$class: …]` has.
pub fn symbol(name: &str, args: &[Value]) -> Value {
    let named = match args {
        [Value::Map(named), ..] => named.entries(),
        _ => args.iter().take(1).map(|value| ("value".into(), value.clone())).collect(),
    };
    Value::map([("$class".into(), name.into())].into_iter().chain(named))
}

pub fn unknown(vm: &mut Vm, name: &str, args: &[Value]) -> Result {
    let scope = Scope::of(vm)?;
    if let Mode::Run(_) = scope.build.mode {
        let hint = pipewright_source::closest(name, names())
            .map_or_else(|| how_to_supply(name), |near| format!("did you mean `{near}`?"));
        scope.gap(&format!("there is no step `{name}`"), vm.span());
        return Err(Thrown::new("NoSuchMethodError", format!("No such DSL method '{name}' found among steps; {hint}")));
    }
    let mut call = StepCall::new(vm, &Value::Null, name, &table::UNKNOWN_STEP, args)?;
    show(&mut call, Support::Missing, scope.verdict.clone())?;
    // The block may be a body or a description, so its failure says nothing.
    match call.body.clone().map(|body| body(call.vm)) {
        Some(Err(thrown)) if thrown.is_halt() => Err(thrown),
        _ => mocked_result(&mut call, UNKNOWN.into()),
    }
}

fn dispatch(call: &mut StepCall, step: &Step) -> Result {
    let scope = call.scope.clone();
    let title = call.title()?;
    let settings = &scope.build.settings;
    let names = [call.name, &title];
    scope.interrupts.token()?;
    // A chosen step needs the blocks around it, its sources, and the answers by which the script gets to it.
    let is_prerequisite = !step.is_leaf()
        || call.body.is_some()
        || matches!(call.name, "checkout" | "git" | "unstash")
        || step.answers(call);
    if is_omitted(settings, &names, is_prerequisite) {
        show(call, Support::Native, Prediction::Omit(SKIPPED.into()))?;
        if let Some(node) = &call.node {
            node.finish(Outcome::Omitted, Some(SKIPPED));
        }
        return Ok(shell::nothing(call));
    }
    match (settings.step_replacement(&names), step.kind) {
        (Some(Replacement::Script(script)), _) => {
            act(call, &|call| shell::replacement(call, script), Value::Null).and_then(|value| call.body_or(value))
        }
        (Some(Replacement::Package(_)), _) => {
            Err(results::abort(format!("`{}` is replaced by a package, which only an Azure task can be", call.name)))
        }
        (None, _) if call.name == "build" && scope.build.is_on_server() => act(call, &serving::build, Value::Null),
        (Some(Replacement::Record), _) | (None, Kind::Recorded | Kind::Setting) => {
            record(call)?;
            let answer = mocked_result(call, shell::nothing(call))?;
            call.body_or(answer)
        }
        (Some(_), _) | (None, Kind::Decoration) => call.body_or(Value::Null),
        (None, Kind::Action(perform, _)) => {
            act(call, &perform, if step.answers(call) { UNKNOWN.into() } else { step.stand_in(&scope) })
        }
        (None, Kind::Block(perform) | Kind::Inline(perform)) => {
            if call.name == "ws" && call.value("dir").is_null() {
                let number = scope.journalled("workspace", || scope.build.serial() as i64 + 1);
                call.args.insert("dir", format!("workspace@{number}").into());
            }
            let result = perform(call);
            match (&result, call.caught.take()) {
                (Ok(_), Some(caught)) => scope.unwound(&caught, None),
                (Err(_), _) if call.name == "error" => crate::replay::mark_failure(call),
                _ => {}
            }
            result
        }
    }
}

/// Enters the step in the plan, or starts its node.
fn show(call: &mut StepCall, support: Support, verdict: Prediction) -> Result<()> {
    let scope = call.scope.clone();
    let name = call.title()?;
    let span = call.vm.span();
    scope.build.count_step()?;
    if let Some(job) = &scope.job.node {
        let location = span.map(|span| span.location());
        call.node = Some(job.begin(NodeInfo { location, ..NodeInfo::new(NodeKind::Step, &name, &name) }));
        return Ok(());
    }
    let step = PlanStep { name, uses: call.name.into(), support, verdict, span, inputs: listed_inputs(call)? };
    if let Some(mut outline) = scope.build.mode.outline() {
        outline.place(scope.job.index, &scope);
        outline.job(scope.job.index).steps.push(step);
    }
    Ok(())
}

/// The inputs that a dry run writes down for a step.
fn listed_inputs(call: &mut StepCall) -> Result<IndexMap<String, String>> {
    // A test may look at anything, the environment too.
    if let Mode::Test(..) = call.scope.build.mode {
        let mut inputs = call.inputs()?;
        let environment = call.scope.changes().into_iter();
        inputs.extend(environment.filter_map(|(name, value)| Some((format!("env.{name}"), value?))));
        return Ok(inputs);
    }
    // The guards search a plan's inputs for commands, and a message is none, whatever words it holds.
    let is_message = matches!(call.name, "echo" | "error" | "unstable");
    if is_message { Ok(IndexMap::new()) } else { call.inputs() }
}

/// Writes the step down with its arguments, and does nothing.
fn record(call: &mut StepCall) -> Result<()> {
    show(call, Support::Recorded, call.scope.verdict.clone())?;
    let arguments: Vec<String> = call.inputs()?.into_iter().map(|(name, value)| format!("{name}: {value}")).collect();
    if let Some(node) = call.node.take() {
        for argument in &arguments {
            node.line(argument);
        }
        let brief = arguments
            .iter()
            .map(|argument| call::brief(&node.run().masker().mask(argument)))
            .collect::<Vec<_>>()
            .join(", ");
        node.finish(Outcome::Recorded, Some(&brief));
    }
    Ok(())
}

/// What a pipeline test says that the step gives, if this is one.
fn mocked_result(call: &mut StepCall, otherwise: Value) -> Result {
    match call.scope.build.mode.scenario().cloned() {
        Some(scenario) => crate::test_run::apply_mock(call, &*scenario, otherwise),
        None => Ok(otherwise),
    }
}

/// Does a step's work under a node of its own. A dry run gets `stand_in`.
fn act(call: &mut StepCall, perform: &dyn Fn(&mut StepCall) -> Result, stand_in: Value) -> Result {
    let scope = call.scope.clone();
    let begin = |call: &mut StepCall| show(call, Support::Native, scope.verdict.clone());
    let result = crate::replay::act(call, &begin, &|call| {
        let stand_in = mocked_result(call, stand_in.clone())?;
        scope.observe(Effect::Step { stand_in, perform: &mut || perform(call) })
    });
    if let Some(node) = call.node.take() {
        node.finish(results::outcome_of(&result), result.as_ref().err().map(results::summary).as_deref());
    }
    result
}
