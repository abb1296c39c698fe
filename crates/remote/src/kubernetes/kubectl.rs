//! The user's own `kubectl`, with JSON in and out.

use std::io::Write;
use std::process::Command;

use pipewright_config::KubernetesSettings;
use pipewright_model::MachineError;
use serde_json::Value;

use crate::bootstrap;

pub struct Kubectl {
    options: Vec<String>,
}

impl Kubectl {
    pub fn new(settings: &KubernetesSettings) -> Self {
        let context = settings.context.iter().map(|context| format!("--context={context}"));
        Self { options: context.chain(settings.namespace.iter().map(|name| format!("--namespace={name}"))).collect() }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("kubectl");
        command.args(&self.options).args(arguments);
        command
    }

    /// A command that gives up on a cluster that does not answer.
    pub fn request(&self, arguments: &[&str]) -> Command {
        self.command(&[arguments, &["--request-timeout=30s"]].concat())
    }

    /// Gives the object as the cluster has stored it.
    pub fn create(&self, object: &Value) -> Result<Value, MachineError> {
        // To validate, kubectl would first download the cluster's whole schema.
        self.ask(&["create", "--filename=-", "--validate=false"], &object.to_string()).map_err(|error| match error {
            MachineError::Unreachable(why) if why.contains("is invalid") || why.contains("(BadRequest)") => {
                MachineError::Failed(why)
            }
            other => other,
        })
    }

    pub fn ask(&self, arguments: &[&str], input: &str) -> Result<Value, MachineError> {
        let mut child = bootstrap::spawn(self.request(&[arguments, &["--output=json"]].concat()))?.child;
        // If it does not take its input, it says why.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        let output = child.wait_with_output()?;
        let answer = serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success());
        answer.ok_or_else(|| MachineError::Unreachable(String::from_utf8_lossy(&output.stderr).trim().into()))
    }
}
