//! Giving a call's values to the declared parameters. What does not fit is thrown, and an unknown name is only logged.

use std::sync::Arc;

use pipewright_groovy::{Map, Result, Value, Vm};

use super::{Family, Signature, Type, UNNAMED, find, too_many_arguments};
use crate::scope::Scope;
use crate::steps::{class_of, illegal_argument};

/// Returns the arguments of the step `owner` by name, each converted to its parameter's type.
pub fn bind(vm: &mut Vm, owner: &str, signature: &Signature, args: &[Value]) -> Result<Arc<Map>> {
    let named = match args {
        [] => vec![],
        [Value::Map(map)] if !takes_as_value(signature, map) => map.entries(),
        [only] => match signature.unnamed() {
            Some(parameter) => vec![(parameter.name.into(), only.clone())],
            // A dry run cannot tell whether this is a map of named arguments.
            None if vm.is_unknown(only) => {
                Vec::from_iter(signature.parameters.first().map(|first| (first.name.into(), only.clone())))
            }
            None => {
                return Err(illegal_argument(format!(
                    "`{owner}` takes only named arguments: {}",
                    signature.names().join(", ")
                )));
            }
        },
        _ => return Err(illegal_argument(too_many_arguments(owner))),
    };
    bind_named(vm, owner, signature, named)
}

fn takes_as_value(signature: &Signature, map: &Map) -> bool {
    let entries = map.entries();
    let keys: Vec<&str> = entries.iter().filter_map(|(key, _)| key.as_str()).collect();
    signature.takes_as_value(&keys)
}

fn bind_named(vm: &mut Vm, owner: &str, signature: &Signature, named: Vec<(Value, Value)>) -> Result<Arc<Map>> {
    let bound = Arc::new(Map::default());
    for (key, value) in named {
        let name = vm.text(&key)?;
        match signature.parameter(&name) {
            Some(parameter) if parameter.is_in_constructor && value.is_null() => _ = bound.insert(name, value),
            Some(parameter) => _ = bound.insert(name, convert(vm, owner, parameter.name, &parameter.ty, &value)?),
            None if signature.is_open => _ = bound.insert(name, value),
            None => Scope::of(vm)?.job.line(&format!("WARNING: `{owner}` has no parameter `{name}`, so it is ignored")),
        }
    }
    Ok(bound)
}

fn convert(vm: &mut Vm, owner: &str, name: &str, ty: &Type, value: &Value) -> Result {
    if vm.is_unknown(value) {
        return Ok(value.clone());
    }
    let converted = ty.convert(value).ok_or_else(|| illegal_argument(ty.mismatch(owner, name, value)))?;
    match ty {
        Type::List(item_type) => {
            for item in vm.items(value)? {
                convert(vm, owner, &format!("{name}[…]"), item_type, &item)?;
            }
        }
        Type::Object(family) => check_descriptions(vm, family, std::slice::from_ref(value))?,
        _ => {}
    }
    Ok(converted)
}

/// Checks the members of each description whose signature is known. Any other may belong to a plugin.
pub fn check_descriptions(vm: &mut Vm, family: Family, descriptions: &[Value]) -> Result<()> {
    for description in descriptions {
        let class = class_of(description);
        let owner = if class.is_empty() { family } else { &class };
        let (Some(map), Some(signature)) = (description.as_map(), find(family, owner)) else { continue };
        let mut named = map.entries();
        named.retain(|(key, _)| key.as_str() != Some("$class"));
        match named.as_slice() {
            [(key, only)] if key.as_str() == Some(UNNAMED) && signature.parameter(UNNAMED).is_none() => {
                bind(vm, owner, signature, std::slice::from_ref(only))?
            }
            _ => bind_named(vm, owner, signature, named)?,
        };
    }
    Ok(())
}
