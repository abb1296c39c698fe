//! Keeping secrets out of the pod's spec. A container's variable that holds one is moved to a Kubernetes Secret, which
//! the Job owns and which is deleted with it.

use serde_json::{Map, Value, json};

use super::json::{leaves, merge, take_objects};
use super::manifest::SHARED_VOLUME;
use super::parts::PodParts;

const VOLUME: &str = "pipewright-secrets";

pub struct Secrets {
    /// The name of both the Job and its Secret.
    name: String,
    values: Map<String, Value>,
}

impl Secrets {
    /// Moves the pod's secret variables here. It is an error if anything else in it is secret.
    pub fn take_from(pod: &mut PodParts, job: &str, holds_secret: &dyn Fn(&str) -> bool) -> Result<Self, String> {
        let mut values = Map::new();
        for container in pod.containers_mut() {
            let mut variables = take_objects(&mut container["env"]);
            for variable in &mut variables {
                if !variable["value"].as_str().is_some_and(holds_secret) {
                    continue;
                }
                let key = values.len().to_string();
                values.insert(key.clone(), variable["value"].take());
                variable["valueFrom"] = json!({"secretKeyRef": {"name": job, "key": key}});
            }
            container["env"] = variables.into();
            refuse_secrets(container, holds_secret)?;
        }
        refuse_secrets(&pod.metadata, holds_secret)?;
        refuse_secrets(&pod.spec, holds_secret)?;
        // The Secret is created just after the Job. It is also mounted, because a node waits for a Secret that a volume
        // needs, but fails on a missing one that only a variable needs.
        if !values.is_empty() {
            merge(&mut pod.spec, json!({"volumes": [{"name": VOLUME, "secret": {"secretName": job}}]}));
            merge(
                &mut pod.job_container,
                json!({"volumeMounts": [{"name": VOLUME, "mountPath": format!("/{VOLUME}")}]}),
            );
        }
        Ok(Self { name: job.into(), values })
    }

    /// The Secret's manifest, or `None` if there are no secrets. `job` is its owner, as the cluster has stored it.
    pub fn into_manifest(self, job: &Value) -> Option<Value> {
        if self.values.is_empty() {
            return None;
        }
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": job["metadata"]["uid"]});
        let metadata = json!({"name": self.name, "ownerReferences": [owner]});
        Some(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": self.values}))
    }
}

fn refuse_secrets(part: &Value, holds_secret: &dyn Fn(&str) -> bool) -> Result<(), String> {
    // A short secret may happen to be part of a name that pipewright has chosen.
    let is_ours = |path: &str, text: &str| {
        path.starts_with("env.valueFrom.secretKeyRef") || text.trim_start_matches('/') == SHARED_VOLUME
    };
    for (path, value) in leaves(part) {
        if let Some(text) = value.as_str()
            && holds_secret(text)
            && !is_ours(&path, text)
        {
            return Err(format!("the pod's `{path}` would show a secret; only a variable's value may hold one"));
        }
    }
    Ok(())
}
