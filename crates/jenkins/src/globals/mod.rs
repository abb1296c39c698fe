//! The global variables of a script.

mod current_build;
mod docker;

use std::sync::Arc;

use pipewright_groovy::{Map, Native, Result, Value, Vm};

pub use current_build::{
    BUILD_PROPERTIES, RUN_WRAPPER, WRITABLE_BUILD_PROPERTIES, build_cause, last_built_commit, previous_status,
};
pub use docker::{build_image, pull_image};

use crate::scope::Scope;
use crate::steps;

/// The global variables of common plugins that are not implemented. Using one is reported as unsupported.
pub const UNSUPPORTED: &[&str] = &["manager", "pullRequest", "Artifactory", "openshift", "fileLoader"];

pub const NAMES: [&str; 6] = ["env", "params", "currentBuild", "docker", "steps", "scm"];

pub const PROJECT_REMOTE: &str = "pipewright:project";

pub fn named(scope: &Scope, script: &Value, name: &str) -> Option<Value> {
    Some(match name {
        "env" => Value::native(Env),
        "params" => {
            let params = scope.build.state.lock().params.clone();
            Value::Map(Map::read_only(params.into_iter().map(|(name, value)| (name.into(), value))))
        }
        "currentBuild" => Value::native(current_build::BuildView(None)),
        "docker" => Value::native(docker::Docker),
        "steps" => Value::native(Steps(script.clone())),
        "scm" => scm(scope),
        _ => return None,
    })
}

pub fn scm(scope: &Scope) -> Value {
    let url = scope.build.revision.url.as_deref().unwrap_or(PROJECT_REMOTE);
    let remote = [
        ("url", url.into()),
        ("name", "origin".into()),
        ("refspec", "+refs/heads/*:refs/remotes/origin/*".into()),
        ("credentialsId", Value::Null),
    ];
    let branch = Record::value("hudson.plugins.git.BranchSpec", [("name", scope.build.branch_name().into())]);
    let nothing = || Value::list(Vec::<Value>::new());
    Record::value(
        "hudson.plugins.git.GitSCM",
        [
            ("branches", Value::list([branch])),
            ("userRemoteConfigs", Value::list([Record::value("hudson.plugins.git.UserRemoteConfig", remote)])),
            ("extensions", nothing()),
            ("submoduleCfg", nothing()),
            ("doGenerateSubmoduleConfigurations", false.into()),
            ("gitTool", Value::Null),
            ("browser", Value::Null),
        ],
    )
}

/// One of Jenkins's objects that only holds values. Its `toString` gives the first of them.
pub struct Record {
    class: &'static str,
    pub fields: Arc<Map>,
}

impl Record {
    pub fn value(class: &'static str, fields: impl IntoIterator<Item = (impl Into<Value>, Value)>) -> Value {
        let record = Self { class, fields: Arc::default() };
        for (name, value) in fields {
            record.fields.insert(name, value);
        }
        Value::native(record)
    }
}

impl Native for Record {
    fn class_name(&self) -> &str {
        self.class
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, _: &[Value]) -> Result<Option<Value>> {
        if name != "toString" {
            return Ok(None);
        }
        Ok(self.fields.entries().into_iter().next().map(|(_, first)| first))
    }

    fn get(&self, _: &mut Vm, name: &str) -> Result<Option<Value>> {
        Ok(self.fields.get(name))
    }

    fn set(&self, _: &mut Vm, name: &str, value: &Value) -> Result<bool> {
        if self.fields.get(name).is_none() {
            return Ok(false);
        }
        self.fields.insert(name, value.clone());
        Ok(true)
    }
}

struct Env;

impl Native for Env {
    fn class_name(&self) -> &str {
        "org.jenkinsci.plugins.workflow.cps.EnvActionImpl"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let scope = Scope::of(vm)?;
        Ok(match (name, args) {
            ("getEnvironment", []) => {
                Some(Value::map(scope.environment_changes().into_iter().filter(|(_, value)| value.is_some())))
            }
            ("getOverriddenEnvironment", []) => Some(Value::map(scope.build.state.lock().env.clone())),
            ("getProperty", [name]) => Some(scope.variable(&vm.text(name)?).into()),
            _ => None,
        })
    }

    fn get(&self, vm: &mut Vm, name: &str) -> Result<Option<Value>> {
        Ok(Some(Scope::of(vm)?.variable(name).into()))
    }

    fn set(&self, vm: &mut Vm, name: &str, value: &Value) -> Result<bool> {
        let scope = Scope::of(vm)?;
        let text = vm.text(value)?;
        let env = &mut scope.build.state.lock().env;
        env.retain(|known, _| !known.eq_ignore_ascii_case(name));
        env.insert(name.into(), text);
        Ok(true)
    }
}

/// Reaches a step that a library's variable hides. It holds the script that asked.
struct Steps(Value);

impl Native for Steps {
    fn class_name(&self) -> &str {
        "org.jenkinsci.plugins.workflow.cps.DSL"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        match steps::try_invoke(vm, &self.0, name, args)? {
            None if !matches!(
                name,
                "asBoolean" | "equals" | "toString" | "println" | "invokeMethod" | "with" | "getClass"
            ) =>
            {
                steps::unknown(vm, name, args).map(Some)
            }
            found => Ok(found),
        }
    }
}
