//! Keeping secrets out of the pod's spec. A container's variable that holds one comes from a Secret that goes with
//! the Job.

use serde_json::{Map, Value, json};

use super::json::{leaves, merge, take_objects};

const VOLUME: &str = "pipewright-secrets";

pub struct Secrets {
    /// The Job's, and so the Secret's.
    name: String,
    values: Map<String, Value>,
}

impl Secrets {
    pub fn new(job: &str) -> Self {
        Self { name: job.into(), values: Map::new() }
    }

    /// Moves the container's secret variables here. It is an error if anything else in it is secret.
    pub fn take_from(&mut self, container: &mut Value, holds_secret: &dyn Fn(&str) -> bool) -> Result<(), String> {
        let mut variables = take_objects(&mut container["env"]);
        for variable in variables.iter_mut().filter(|it| it["value"].as_str().is_some_and(holds_secret)) {
            let key = self.values.len().to_string();
            self.values.insert(key.clone(), variable["value"].take());
            variable["valueFrom"] = json!({"secretKeyRef": {"name": self.name, "key": key}});
        }
        container["env"] = variables.into();
        refuse_any(container, holds_secret)
    }

    /// The Secret is made just after the Job. A node waits for one that is mounted, and would fail on a variable's.
    pub fn make_pod_wait(&self, spec: &mut Value, container: &mut Value) {
        if !self.values.is_empty() {
            merge(spec, json!({"volumes": [{"name": VOLUME, "secret": {"secretName": self.name}}]}));
            merge(container, json!({"volumeMounts": [{"name": VOLUME, "mountPath": format!("/{VOLUME}")}]}));
        }
    }

    /// Nothing if there is no secret. `job` is as the cluster has stored it.
    pub fn owned_by(self, job: &Value) -> Option<Value> {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": job["metadata"]["uid"]});
        let metadata = json!({"name": self.name, "ownerReferences": [owner]});
        (!self.values.is_empty())
            .then(|| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": self.values}))
    }
}

pub fn refuse_any(part: &Value, holds_secret: &dyn Fn(&str) -> bool) -> Result<(), String> {
    match leaves(part).into_iter().find(|(_, value)| value.as_str().is_some_and(holds_secret)) {
        Some((path, _)) => Err(format!("the pod's `{path}` would show a secret; only a variable's value may hold one")),
        None => Ok(()),
    }
}
