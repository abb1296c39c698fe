//! `kubernetes:IMAGE`: one Job for each CI job, through the user's own `kubectl`.

mod manifest;

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use pipewright_config::KubernetesSettings;
use serde_json::Value;

use crate::{Allocation, Remote, RemoteError, Request, bootstrap, unique_name};
use manifest::{CONTAINER, FOLDER};

const DEFAULT_START_SECONDS: u64 = 600;
const POLL: Duration = Duration::from_millis(250);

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

fn kubectl(settings: &KubernetesSettings, arguments: &[&str]) -> Command {
    let mut command = Command::new("kubectl");
    command.args(settings.context.iter().map(|context| format!("--context={context}")));
    command.args(settings.namespace.iter().map(|namespace| format!("--namespace={namespace}"))).args(arguments);
    command
}

fn ask(settings: &KubernetesSettings, arguments: &[&str], input: &str) -> Result<Value, RemoteError> {
    let mut command = kubectl(settings, &[arguments, &["--output=json", "--request-timeout=30s"]].concat());
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| RemoteError::Unavailable(format!("cannot start `kubectl`: {error}")))?;
    // If it does not take its input, it says why.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output().map_err(|error| RemoteError::Failed(error.to_string()))?;
    let answer = serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success());
    answer.ok_or_else(|| RemoteError::Failed(String::from_utf8_lossy(&output.stderr).trim().into()))
}

pub fn start(image: &str, mut request: Request<'_>) -> Result<Remote, RemoteError> {
    let (name, settings, needs) = (unique_name(), &request.settings.kubernetes, request.needs);
    if let Some(container) =
        needs.container.iter().chain(&needs.services).find(|it| !it.options.is_empty() || !it.volumes.is_empty())
    {
        let why = format!(
            "the `options` and `volumes` of `{}` are Docker's, and not supported on Kubernetes",
            container.image
        );
        return Err(RemoteError::Unavailable(why));
    }
    let job = manifest::job(&name, image, needs, settings)?;
    ask(settings, &["create", "--filename=-", "--validate=false"], &job.to_string())?;
    let allocation =
        Allocation(Some(kubectl(settings, &["delete", "job", &name, "--wait=false", "--request-timeout=30s"])));
    let pod = wait_for_pod(&name, &mut request)?;
    let shell = kubectl(settings, &["exec", "--stdin", &pod, "--container", CONTAINER, "--", "sh"]);
    let prelude = format!("base={FOLDER}/state; echo $$ > {FOLDER}/pid; ");
    Ok(Remote { allocation: Some(allocation), ..bootstrap::start(shell, &name, &prelude, &request, &mut || {})? })
}

fn wait_for_pod(job: &str, request: &mut Request<'_>) -> Result<String, RemoteError> {
    let settings = &request.settings.kubernetes;
    let (limit, since, mut reason) =
        (settings.start_seconds.unwrap_or(DEFAULT_START_SECONDS), Instant::now(), String::new());
    while since.elapsed().as_secs() < limit {
        let pods = ask(settings, &["get", "pods", &format!("--selector=job-name={job}")], "")?;
        let (pod, status) = (&pods["items"][0], &pods["items"][0]["status"]);
        if status["containerStatuses"][0]["state"]["running"].is_object() {
            return Ok(pod["metadata"]["name"].as_str().unwrap_or_default().into());
        }
        let now = if pod.is_null() { refusal(settings, job) } else { hindrance(status)? };
        if let Some(now) = now.filter(|now| *now != reason) {
            (request.waiting)(&format!("for its pod: {now}"));
            reason = now;
        }
        request.cancel.sleep(POLL.max(since.elapsed() / 20)).map_err(|_| RemoteError::Canceled)?;
    }
    Err(RemoteError::Failed(format!("the pod did not start within {limit} s: {reason}")))
}

fn words(state: &Value) -> Option<String> {
    Some(format!(
        "{}{}",
        state["reason"].as_str()?,
        state["message"].as_str().map(|it| format!(": {it}")).unwrap_or_default()
    ))
}

/// Why the Job has made no pod, as under a quota.
fn refusal(settings: &KubernetesSettings, job: &str) -> Option<String> {
    let selector = format!("--field-selector=involvedObject.name={job},type=Warning");
    words(ask(settings, &["get", "events", &selector], "").ok()?["items"].as_array()?.last()?)
}

/// What the pod is waiting for, or the error that it will never get past.
fn hindrance(status: &Value) -> Result<Option<String>, RemoteError> {
    let all = |key: &str| status[key].as_array().into_iter().flatten();
    let mut states = all("initContainerStatuses").chain(all("containerStatuses")).map(|container| &container["state"]);
    let hopeless = states.clone().find(|state| HOPELESS.iter().any(|reason| state["waiting"]["reason"] == *reason));
    if let Some(state) = hopeless {
        return Err(RemoteError::Failed(format!(
            "the pod cannot start: {}",
            words(&state["waiting"]).unwrap_or_default()
        )));
    }
    if status["phase"] == "Failed" || status["phase"] == "Succeeded" {
        let why = words(status).or_else(|| states.find_map(|state| words(&state["terminated"])));
        return Err(RemoteError::Failed(format!(
            "the pod ended at once; its image needs `sh`. {}",
            why.unwrap_or_default()
        )));
    }
    let unplaced = all("conditions").find(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    Ok(unplaced.and_then(words).or_else(|| states.find_map(|state| words(&state["waiting"]))))
}
