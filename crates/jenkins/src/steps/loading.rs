//! Steps that bring in code and the files beside it.

use std::sync::Arc;

use base64::Engine;
use pipewright_groovy::{Native, Result, Unknown, Value, Vm};
use pipewright_source::{SourceFile, decode, normalize_path};

use super::StepCall;
use super::call::member;
use crate::libraries;
use crate::results::abort;

/// Runs a file on the caller's binding.
fn run(call: &mut StepCall, file: &Arc<SourceFile>) -> Result {
    let binding = if let Value::Object(script) = &call.script { script.binding.clone() } else { None };
    let class = libraries::load(call.vm, file, &format!("Script{}", call.scope.build.serial()))?;
    let script = call.vm.instantiate(&class, binding.unwrap_or_default())?;
    call.vm.run_script(&script)
}

/// The path of a file in the workspace, as it would be in the project.
fn name_in_project<'a>(call: &StepCall, path: &'a str) -> &'a str {
    let workspace = call.scope.variable("WORKSPACE").unwrap_or_default();
    path.strip_prefix(&format!("{workspace}/")).unwrap_or(path)
}

/// The text that the project has for the file which a `load` names.
pub fn text_in_project(call: &mut StepCall) -> Option<Value> {
    let path = call.path("path").ok()?;
    let file = call.scope.build.loader.read(None, name_in_project(call, &path)).ok()?;
    Some(file.text().into())
}

pub fn load(call: &mut StepCall) -> Result {
    let path = call.path("path")?;
    let name = name_in_project(call, &path);
    let text = super::run_action(
        call,
        &|call| Ok(decode(&call.read(&path)?).map_err(|cause| abort(format!("cannot read {name}: {cause}")))?.into()),
        Value::Null,
    )?;
    // A dry run has no workspace, so it reads the file from the project.
    match text
        .as_str()
        .map(|text| SourceFile::new(name, text))
        .or_else(|| call.scope.build.loader.read(None, name).ok())
    {
        Some(file) => run(call, &file),
        None => {
            call.scope.mark_partial(
                &format!("`{name}` is not in the project, so only a run can load it"),
                call.vm.span().as_ref(),
            );
            Ok(Unknown.into())
        }
    }
}

pub fn evaluate(call: &mut StepCall) -> Result {
    if call.vm.is_unknown(&call.value("text")) {
        call.vm.record_guess();
        return Ok(Unknown.into());
    }
    call.required("text").and_then(|text| run(call, &SourceFile::new("evaluate()", text)))
}

pub fn library(call: &mut StepCall) -> Result {
    let retriever = call.value("retriever");
    let source = [member(&retriever, "scm"), member(&retriever, "value"), retriever];
    let url = source.iter().find_map(|source| {
        member(source, "remote").as_str().map(String::from).or_else(|| super::scm::remote_of(source))
    });
    let identifier = call.required("identifier")?;
    libraries::add(call.vm, &identifier, url).map(|()| Value::native(Package(String::new())))
}

/// What `library` gives: a way to its classes by their packages.
struct Package(String);

impl Native for Package {
    fn class_name(&self) -> &str {
        "org.jenkinsci.plugins.workflow.libs.LibraryStep$LoadedClasses"
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, _: &[Value]) -> Result<Option<Value>> {
        if matches!(name, "asBoolean" | "equals" | "toString") {
            Ok(None)
        } else {
            Err(abort(format!("the library has no class {}", self.0.trim_end_matches('.'))))
        }
    }

    fn get(&self, vm: &mut Vm, name: &str) -> Result<Option<Value>> {
        let path = format!("{}{name}", self.0);
        Ok(Some(vm.class_named(&path)?.map_or_else(|| Value::native(Self(path + ".")), Value::Class)))
    }
}

pub fn resource(call: &mut StepCall) -> Result {
    let name = call.required("resource")?;
    if call.vm.is_unknown(&call.value("resource")) {
        return Ok(Unknown.into());
    }
    let path = format!("resources/{}", normalize_path(&name).unwrap_or_default());
    let owners = libraries::names_of_those_with(&call.scope, &path);
    if owners.len() > 1 {
        return Err(abort(format!("the resource {name} is ambiguous: the libraries {} have it", owners.join(" and "))));
    }
    let file = libraries::read(&call.scope, &path)?;
    let file = file.ok_or_else(|| abort(format!("No such library resource {name} could be found.")))?;
    Ok(if super::files::is_base64(call)? {
        base64::prelude::BASE64_STANDARD.encode(file.text()).into()
    } else {
        file.text().into()
    })
}

pub fn read_trusted(call: &mut StepCall) -> Result {
    let path = call.required("path")?;
    call.scope.build.loader.read(None, &path).map(|file| file.text().into()).map_err(abort)
}
