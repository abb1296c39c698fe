//! Keeping secrets out of the pod's spec. A container's variable that holds one comes from a Secret that goes with
//! the Job.

use serde_json::{Map, Value, json};

use super::json::{leaves, merge, take_objects};
use super::manifest::SHARED_VOLUME;
use super::parts::Parts;

const VOLUME: &str = "pipewright-secrets";

pub struct Secrets {
    /// The Job's, and so the Secret's.
    name: String,
    values: Map<String, Value>,
}

impl Secrets {
    /// Moves the pod's secret variables here. It is an error if anything else in it is secret.
    pub fn take_from(pod: &mut Parts, job: &str, holds_secret: &dyn Fn(&str) -> bool) -> Result<Self, String> {
        let mut values = Map::new();
        for container in pod.containers_mut() {
            let mut variables = take_objects(&mut container["env"]);
            for variable in variables.iter_mut().filter(|it| it["value"].as_str().is_some_and(holds_secret)) {
                let key = values.len().to_string();
                values.insert(key.clone(), variable["value"].take());
                variable["valueFrom"] = json!({"secretKeyRef": {"name": job, "key": key}});
            }
            container["env"] = variables.into();
            refuse_any(container, holds_secret)?;
        }
        [&pod.metadata, &pod.spec].into_iter().try_for_each(|part| refuse_any(part, holds_secret))?;
        // The Secret is made just after the Job. A node waits for one that is mounted, and would fail on a variable's.
        if !values.is_empty() {
            merge(&mut pod.spec, json!({"volumes": [{"name": VOLUME, "secret": {"secretName": job}}]}));
            merge(&mut pod.own, json!({"volumeMounts": [{"name": VOLUME, "mountPath": format!("/{VOLUME}")}]}));
        }
        Ok(Self { name: job.into(), values })
    }

    /// Nothing if there is no secret. `job` is as the cluster has stored it.
    pub fn owned_by(self, job: &Value) -> Option<Value> {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": job["metadata"]["uid"]});
        let metadata = json!({"name": self.name, "ownerReferences": [owner]});
        (!self.values.is_empty())
            .then(|| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": self.values}))
    }
}

fn refuse_any(part: &Value, holds_secret: &dyn Fn(&str) -> bool) -> Result<(), String> {
    // A short secret may happen to be part of a name that pipewright has chosen.
    let is_ours = |path: &str, text: &str| {
        path.starts_with("env.valueFrom.secretKeyRef") || text.trim_start_matches('/') == SHARED_VOLUME
    };
    let shows_one =
        |(path, value): &(String, &Value)| value.as_str().is_some_and(|it| holds_secret(it) && !is_ours(path, it));
    match leaves(part).into_iter().find(shows_one) {
        Some((path, _)) => Err(format!("the pod's `{path}` would show a secret; only a variable's value may hold one")),
        None => Ok(()),
    }
}
