//! The user's own `kubectl`, with JSON in and out.

use std::process::Command;
use std::time::Duration;

use pipewright_config::KubernetesSettings;
use pipewright_model::MachineError;
use serde_json::Value;

use crate::query::{Response, query};

/// How long a request may take. It is enforced here and not with `--request-timeout`, because with that flag kubectl
/// ignores a pod's service account and looks for a cluster on localhost.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Kubectl {
    options: Vec<String>,
}

impl Kubectl {
    pub fn new(settings: &KubernetesSettings) -> Self {
        let mut options = Vec::new();
        if let Some(context) = &settings.context {
            options.push(format!("--context={context}"));
        }
        if let Some(namespace) = &settings.namespace {
            options.push(format!("--namespace={namespace}"));
        }
        Self { options }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("kubectl");
        command.args(&self.options).args(arguments);
        command
    }

    /// Creates an object, and returns it as the cluster has stored it.
    pub fn create(&self, object: &Value) -> Result<Value, MachineError> {
        // To validate, kubectl would first download the cluster's whole schema.
        self.run(&["create", "--filename=-", "--validate=false"], &object.to_string()).map_err(|error| match error {
            MachineError::Unreachable(why) if why.contains("is invalid") || why.contains("(BadRequest)") => {
                MachineError::Failed(why)
            }
            other => other,
        })
    }

    /// Runs kubectl with `input` on its stdin, and parses its output as JSON.
    pub fn run(&self, arguments: &[&str], input: &str) -> Result<Value, MachineError> {
        let command = self.command(&[arguments, &["--output=json"]].concat());
        let Response { stdout, stderr } = query(command, input, REQUEST_TIMEOUT)?;
        serde_json::from_slice(&stdout).map_err(|_| MachineError::Unreachable(stderr))
    }
}
