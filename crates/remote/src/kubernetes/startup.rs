//! Waiting for a Job's pod, and telling in the cluster's words why it does not start.

use std::io::BufReader;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use pipewright_model::MachineError;
use pipewright_worker::{Cancel, PipedChild};
use serde_json::Value;

use super::json::items;
use super::kubectl::{Kubectl, REQUEST_TIMEOUT};
use super::manifest::OWN_CONTAINER;
use crate::Waiting;
use crate::bootstrap::{self, WAITING_INTERVAL};

const DEFAULT_START_SECONDS: u32 = 600;

/// Waiting does not help with these.
const HOPELESS: [&str; 7] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
    "CrashLoopBackOff",
];

/// Each new state of a Job's pod. A watch is started anew now and then, in case its connection has stalled.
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
            std::thread::spawn(move || objects.map_while(Result::ok).try_for_each(|pod| sender.send(pod)));
        }
        Ok(Self { kubectl: Some(kubectl), states, started: Instant::now() })
    }

    /// Gives what kubectl complained of.
    fn end(&mut self) -> String {
        self.kubectl.take().map(PipedChild::kill).unwrap_or_default()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.end();
    }
}

/// Gives the pod's name once the job's own container runs.
pub fn await_pod(
    kubectl: &Kubectl,
    job: &str,
    seconds: Option<u32>,
    cancel: &Cancel,
    waiting: Waiting<'_>,
) -> Result<String, MachineError> {
    let seconds = seconds.unwrap_or(DEFAULT_START_SECONDS);
    let (start, mut watch) = (Instant::now(), Watch::start(kubectl, job)?);
    let (mut pod, mut reason) = (Value::Null, String::new());
    while start.elapsed() < Duration::from_secs(seconds.into()) {
        let until = Instant::now() + WAITING_INTERVAL;
        let latest = match cancel.recv(&watch.states, Some(until)).map_err(|_| MachineError::Canceled)? {
            Some(state) if is_running(&state) => return Ok(state["metadata"]["name"].as_str().unwrap_or("").into()),
            Some(state) => {
                pod = state;
                hindrance(&pod["status"])?
            }
            // Either kubectl has ended, or it is time to replace it.
            None if Instant::now() < until || watch.started.elapsed() > REQUEST_TIMEOUT => {
                let complaint = watch.end();
                if complaint.contains("orbidden") {
                    return Err(MachineError::Unreachable(complaint));
                }
                cancel.sleep(WAITING_INTERVAL).map_err(|_| MachineError::Canceled)?;
                watch = Watch::start(kubectl, job)?;
                Some(complaint).filter(|complaint| !complaint.is_empty() && pod.is_null())
            }
            None if pod.is_null() => last_warning(kubectl, job),
            None => None,
        };
        if let Some(latest) = latest.filter(|latest| *latest != reason) {
            waiting(&format!("for its pod: {latest}"));
            reason = latest;
        }
    }
    // Only an event tells of a volume that cannot be mounted.
    let warning = pod["metadata"]["name"].as_str().and_then(|pod| last_warning(kubectl, pod));
    let reason = warning.filter(|_| pod["spec"]["nodeName"].is_string()).unwrap_or(reason);
    Err(MachineError::Unreachable(format!("the pod did not start within {seconds} s: {reason}")))
}

fn is_running(pod: &Value) -> bool {
    let is_own_and_running = |it: &Value| it["name"] == OWN_CONTAINER && it["state"]["running"].is_object();
    items(&pod["status"]["containerStatuses"]).any(is_own_and_running)
}

/// The reason and the message of a state, a condition or an event.
fn words(state: &Value) -> Option<String> {
    let reason = state["reason"].as_str()?;
    Some(state["message"].as_str().map_or_else(|| reason.into(), |message| format!("{reason}: {message}")))
}

/// It says, for one, why a Job has made no pod under a quota.
fn last_warning(kubectl: &Kubectl, object: &str) -> Option<String> {
    let selector = format!("--field-selector=involvedObject.name={object},type=Warning");
    words(items(&kubectl.ask(&["get", "events", &selector], "").ok()?["items"]).last()?)
}

/// What the pod is waiting for, or the error that it will never get past.
fn hindrance(status: &Value) -> Result<Option<String>, MachineError> {
    let containers = || items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
    let told = |container: &Value, state: &str| {
        Some(format!("in the container `{}`, {}", container["name"].as_str()?, words(&container["state"][state])?))
    };
    let is_hopeless = |it: &&Value| HOPELESS.iter().any(|reason| it["state"]["waiting"]["reason"] == *reason);
    if let Some(why) = containers().find(is_hopeless).and_then(|container| told(container, "waiting")) {
        return Err(MachineError::Failed(format!("the pod cannot start: {why}")));
    }
    if status["phase"] == "Failed" || status["phase"] == "Succeeded" {
        // The pod has a reason of its own if the node has evicted or rejected it.
        if let Some(why) = words(status) {
            return Err(MachineError::Unreachable(format!("the pod was ended: {why}")));
        }
        let has_failed = |it: &&Value| it["state"]["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0);
        let failures: Vec<_> = containers().filter(has_failed).filter_map(|it| told(it, "terminated")).collect();
        let needs = "an init container must succeed, and the job's image needs `sh`";
        return Err(MachineError::Failed(format!("the pod ended at once ({needs}): {}", failures.join("; "))));
    }
    let unplaced = items(&status["conditions"]).find(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    Ok(unplaced.and_then(words).or_else(|| containers().find_map(|it| words(&it["state"]["waiting"]))))
}
