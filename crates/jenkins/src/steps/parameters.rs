//! A job's parameters, and the step `properties` that defines them.

use pipewright_groovy::{Result, Value, Vm};

use super::StepCall;
use super::call::{class_of, member};
use crate::results::abort;
use crate::scope::Scope;

/// The value of a parameter, from what the user gave or else its default.
pub fn value(vm: &mut Vm, definition: &Value, given: Option<&str>) -> Result {
    let class = class_of(definition).to_lowercase();
    let default = member(definition, "defaultValue");
    let name = vm.text(&member(definition, "name"))?;
    let text = match given {
        Some(given) => Some(given.to_string()),
        None if default.is_null() => None,
        None => default.scalar_text().map(String::from),
    };
    if class.starts_with("boolean") {
        let parsed = text.map_or(Ok(false), |text| text.to_lowercase().parse());
        return match (parsed, given) {
            (Ok(flag), _) => Ok(flag.into()),
            (Err(_), None) => Ok(false.into()),
            (Err(_), Some(given)) => Err(abort(format!("the parameter `{name}` must be true or false, not `{given}`"))),
        };
    }
    if !class.starts_with("choice") {
        let text = text.unwrap_or_default();
        if class.starts_with("password") {
            match Scope::of(vm)?.build.mode.seen_run() {
                Some(run) => run.add_secret(&name, &text),
                None => return Ok(pipewright_groovy::Unknown.into()),
            }
        }
        return Ok(text.into());
    }
    let written = member(definition, "choices");
    let choices: Vec<String> = match written.as_str() {
        Some(lines) => lines.lines().map(String::from).collect(),
        None => vm.items(&written)?.iter().map(|choice| vm.text(choice)).collect::<Result<_>>()?,
    };
    match given {
        Some(given) if !choices.iter().any(|choice| choice == given) => {
            Err(abort(format!("the parameter `{name}` must be one of {}, not `{given}`", choices.join(", "))))
        }
        _ => Ok(given.or(choices.first().map(String::as_str)).into()),
    }
}

pub fn define(vm: &mut Vm, definitions: &[Value]) -> Result<()> {
    let build = &Scope::of(vm)?.build;
    for definition in definitions {
        let name = vm.text(&member(definition, "name"))?;
        let value = value(vm, definition, build.settings.inputs.params.get(&name).map(|given| given.0.as_str()))?;
        build.state.lock().params.insert(name, value);
    }
    Ok(())
}

pub fn properties(call: &mut StepCall) -> Result {
    let properties = call.list("properties")?;
    super::job_properties::declare(call.vm, &properties)?;
    for property in properties {
        if matches!(class_of(&property).as_str(), "parameters" | "ParametersDefinitionProperty") {
            let lists = [member(&property, "value"), member(&property, "parameterDefinitions")];
            define(call.vm, &lists.map(|list| list.elements()).concat())?;
        }
    }
    Ok(Value::Null)
}
