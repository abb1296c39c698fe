//! Waiting for a Job's pod, and telling in the cluster's words why it does not start.

use std::io::BufReader;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use pipewright_model::MachineError;
use pipewright_worker::{Cancel, PipedChild};
use serde_json::Value;

use super::json::items;
use super::kubectl::{Kubectl, REQUEST_TIMEOUT};
use super::manifest::JOB_CONTAINER;
use crate::OnWaiting;
use crate::bootstrap::{self, WAITING_INTERVAL};

const DEFAULT_START_SECONDS: u32 = 600;

/// A container that waits for one of these reasons will not start, however long the wait.
const FATAL_REASONS: [&str; 7] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
    "CrashLoopBackOff",
];

/// A `kubectl get --watch` that delivers each new state of a Job's pod. It is restarted now and then, in case its
/// connection has stalled.
struct Watch {
    kubectl: Option<PipedChild>,
    states: Receiver<Value>,
    started: Instant,
}

impl Watch {
    fn start(kubectl: &Kubectl, job: &str) -> Result<Self, MachineError> {
        let selector = format!("--selector=job-name={job}");
        let mut kubectl = bootstrap::spawn(kubectl.command(&["get", "pods", &selector, "--watch", "--output=json"]))?;
        let (sender, states) = crossbeam_channel::unbounded();
        if let Some(output) = kubectl.child.stdout.take() {
            let objects = serde_json::Deserializer::from_reader(BufReader::new(output)).into_iter::<Value>();
            std::thread::spawn(move || {
                for pod in objects.map_while(Result::ok) {
                    if sender.send(pod).is_err() {
                        break;
                    }
                }
            });
        }
        Ok(Self { kubectl: Some(kubectl), states, started: Instant::now() })
    }

    /// Kills kubectl, and returns the end of its stderr.
    fn end(&mut self) -> String {
        self.kubectl.take().map(PipedChild::kill).unwrap_or_default()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.end();
    }
}

/// Waits for up to `seconds` until the job's container runs, and returns the pod's name.
pub fn await_pod(
    kubectl: &Kubectl,
    job: &str,
    seconds: Option<u32>,
    cancel: &Cancel,
    on_waiting: OnWaiting<'_>,
) -> Result<String, MachineError> {
    let seconds = seconds.unwrap_or(DEFAULT_START_SECONDS);
    let start = Instant::now();
    let mut watch = Watch::start(kubectl, job)?;
    // This is the pod's latest state, and stays null until the Job has created the pod.
    let mut pod = Value::Null;
    let mut reason = String::new();
    while start.elapsed() < Duration::from_secs(seconds.into()) {
        let until = Instant::now() + WAITING_INTERVAL;
        let latest = match cancel.recv(&watch.states, Some(until)).map_err(|_| MachineError::Canceled)? {
            Some(state) if is_running(&state) => return Ok(state["metadata"]["name"].as_str().unwrap_or("").into()),
            Some(state) => {
                pod = state;
                waiting_reason(&pod["status"])?
            }
            // Either kubectl has ended, or it is time to replace it.
            None if Instant::now() < until || watch.started.elapsed() > REQUEST_TIMEOUT => {
                let stderr = watch.end();
                // The first letter is left out to match both "Forbidden" and "forbidden".
                if stderr.contains("orbidden") {
                    return Err(MachineError::Unreachable(stderr));
                }
                cancel.sleep(WAITING_INTERVAL).map_err(|_| MachineError::Canceled)?;
                watch = Watch::start(kubectl, job)?;
                if pod.is_null() && !stderr.is_empty() { Some(stderr) } else { None }
            }
            None if pod.is_null() => last_warning(kubectl, job),
            None => None,
        };
        if let Some(latest) = latest
            && latest != reason
        {
            on_waiting(&format!("for its pod: {latest}"));
            reason = latest;
        }
    }
    // A volume that cannot be mounted shows only in an event, once the pod has been given a node.
    let warning = pod["metadata"]["name"].as_str().and_then(|name| last_warning(kubectl, name));
    if let Some(warning) = warning
        && pod["spec"]["nodeName"].is_string()
    {
        reason = warning;
    }
    Err(MachineError::Unreachable(format!("the pod did not start within {seconds} s: {reason}")))
}

fn is_running(pod: &Value) -> bool {
    items(&pod["status"]["containerStatuses"])
        .any(|container| container["name"] == JOB_CONTAINER && container["state"]["running"].is_object())
}

/// The reason and the message of a state, a condition or an event.
fn describe(state: &Value) -> Option<String> {
    let reason = state["reason"].as_str()?;
    Some(state["message"].as_str().map_or_else(|| reason.into(), |message| format!("{reason}: {message}")))
}

/// The latest warning event about an object. It may say, for example, that a quota keeps a Job from creating its pod.
fn last_warning(kubectl: &Kubectl, object: &str) -> Option<String> {
    let selector = format!("--field-selector=involvedObject.name={object},type=Warning");
    let events = kubectl.run(&["get", "events", &selector], "").ok()?;
    describe(items(&events["items"]).last()?)
}

/// The statuses of all of a pod's containers, init containers first.
fn container_statuses(status: &Value) -> impl Iterator<Item = &Value> {
    items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]))
}

/// Names a container and says why it is in `state`, which is `waiting` or `terminated`.
fn describe_container(container: &Value, state: &str) -> Option<String> {
    let name = container["name"].as_str()?;
    let reason = describe(&container["state"][state])?;
    Some(format!("in the container `{name}`, {reason}"))
}

/// What a pod with this `status` is waiting for, if that is known. It is an error if the pod will never start.
fn waiting_reason(status: &Value) -> Result<Option<String>, MachineError> {
    let is_stuck =
        |container: &&Value| FATAL_REASONS.iter().any(|reason| container["state"]["waiting"]["reason"] == *reason);
    if let Some(container) = container_statuses(status).find(is_stuck)
        && let Some(why) = describe_container(container, "waiting")
    {
        return Err(MachineError::Failed(format!("the pod cannot start: {why}")));
    }
    if status["phase"] == "Failed" || status["phase"] == "Succeeded" {
        return Err(early_exit_error(status));
    }
    let unscheduled = items(&status["conditions"])
        .find(|condition| condition["type"] == "PodScheduled" && condition["status"] == "False");
    if let Some(reason) = unscheduled.and_then(describe) {
        return Ok(Some(reason));
    }
    Ok(container_statuses(status).find_map(|container| describe(&container["state"]["waiting"])))
}

/// The error for a pod that has ended before the worker could start in it.
fn early_exit_error(status: &Value) -> MachineError {
    // The pod has a reason of its own if the node has evicted or rejected it.
    if let Some(why) = describe(status) {
        return MachineError::Unreachable(format!("the pod was ended: {why}"));
    }
    let failures: Vec<_> = container_statuses(status)
        .filter(|container| container["state"]["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0))
        .filter_map(|container| describe_container(container, "terminated"))
        .collect();
    let needs = "an init container must succeed, and the job's image needs `sh`";
    MachineError::Failed(format!("the pod ended at once ({needs}): {}", failures.join("; ")))
}
