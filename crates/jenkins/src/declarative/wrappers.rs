//! The directives that wrap a stage's body: `options`, `tools` and `input`.

use pipewright_groovy::{Result, Value, Vm};

use super::agent::with_map_as_variables;
use super::execute::{Executor, Inherited};
use super::model::{Directive, Settings};
use super::options::is_wrapper;
use crate::scope::Scope;
use crate::steps::{self, Work, member};

impl Executor<'_> {
    /// Runs `work` inside those options that are block steps, such as `timeout`. The first is outermost.
    pub fn in_options(&self, vm: &mut Vm, options: &[Directive], work: Work) -> Result {
        let Some((option, rest)) = options.split_first() else { return work(vm) };
        let is_replaced = Scope::of(vm)?.build.settings.step_replacement(&[&option.name]).is_some();
        if !is_wrapper(&option.name) && !is_replaced {
            return self.in_options(vm, rest, work);
        }
        let args = self.eval(vm, option.args)?.elements();
        steps::wrap(vm, &option.name, &args, &|vm| vm.deeper(|vm| self.in_options(vm, rest, work)))
    }

    pub fn with_tools(&self, vm: &mut Vm, settings: &Settings, inherited: &Inherited, work: Work) -> Result {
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

    /// Asks the stage's `input`, and then runs `work` with the answers as variables.
    pub fn after_input(&self, vm: &mut Vm, input: &[Directive], work: Work) -> Result {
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
        with_map_as_variables(vm, &answers, work)
    }
}
