//! What steps have done in a container or to the engine. A checkpoint holds neither.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use pipewright_model::ContainerEngine;
use pipewright_worker::Cancel;
use serde_json::Value;

use super::client::Client;
use super::ledger::OWNER_LABEL;
use super::run_command::IDLE_COMMAND;
use crate::checkpoints::is_restartable;
use crate::{MachineError, RunContext, environment};

/// These count as changed when a temporary file has come and gone.
const TEMPORARY_FOLDERS: [&str; 4] = ["/tmp", "/var", "/var/tmp", "/run"];

/// Runtimes keep caches and logs of their own under these names, and do as well without them.
const RUNTIME_CACHES: [&str; 4] = ["/tmp/hsperfdata_", "/tmp/node-compile-cache", "/tmp/v8-compile-cache", "/.npm/_"];

/// Prints the command line of each of the container's other processes.
const LIST_PROCESSES: &str = r#"for p in /proc/[0-9]*; do [ "$p" = /proc/1 ] || [ "$p" = /proc/$$ ] || cat "$p/cmdline"; echo; done 2>/dev/null"#;

/// Docker remembers only this many events.
const REMEMBERED_EVENTS: usize = 256;

const EVENTS_TIMEOUT: Duration = Duration::from_secs(10);

/// The paths in a container that differ from its image, apart from what is mounted.
pub fn changed_paths(id: &str, client: &Client, cancel: &Cancel) -> Result<HashSet<String>, MachineError> {
    let listing = client.run(&["container", "diff", id], cancel)?;
    let paths = listing.lines().filter_map(|line| line.split_once(' ')).map(|(_kind, path)| path);
    let is_of_no_account =
        |path: &str| TEMPORARY_FOLDERS.contains(&path) || RUNTIME_CACHES.iter().any(|cache| path.contains(cache));
    Ok(paths.filter(|path| !is_of_no_account(path)).map(String::from).collect())
}

/// Whether a container for steps runs more than its idle command. If that cannot be told, it is taken to.
pub fn has_background_process(id: &str, client: &Client, cancel: &Cancel) -> bool {
    let Ok(listing) = client.run(&["exec", "--user=0:0", id, "/bin/sh", "-c", LIST_PROCESSES], cancel) else {
        return true;
    };
    let idle = IDLE_COMMAND.join(" ");
    listing.replace('\0', " ").lines().map(str::trim).any(|command| {
        let is_idle = command.is_empty() || command == "cat" || command == idle;
        !is_idle && !is_restartable(command)
    })
}

/// Whether an image, a container or a named volume was made during `period`, other than by pipewright itself.
pub fn engine_was_changed(
    context: &RunContext,
    period: Range<SystemTime>,
    cancel: &Cancel,
) -> Result<bool, MachineError> {
    let settings = &context.settings.site.machines;
    if !settings.shares_docker_socket() || environment::docker_socket().is_none() {
        return Ok(false);
    }
    // An engine that does not answer pipewright has not answered the steps either.
    let Ok(client) = Client::connect(settings.engine, &context.run_paths.program, cancel) else { return Ok(false) };
    let since = format!("--since={}", timestamp(period.start));
    let until = format!("--until={}", timestamp(period.end));
    let mut arguments = vec!["events", &since, &until, "--format={{json .}}"];
    if client.engine == ContainerEngine::Podman {
        arguments.push("--stream=false");
    }
    let events = client.run(&arguments, &cancel.child(Some(EVENTS_TIMEOUT)))?;
    Ok(events.lines().count() >= REMEMBERED_EVENTS || events.lines().any(is_lasting_change))
}

fn timestamp(time: SystemTime) -> String {
    let since_1970 = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("{}.{:09}", since_1970.as_secs(), since_1970.subsec_nanos())
}

fn is_lasting_change(line: &str) -> bool {
    let Ok(event) = serde_json::from_str::<Value>(line) else { return true };
    // The first of each pair of names is Docker's, and the second is Podman's.
    let action = event["Action"].as_str().or(event["Status"].as_str()).unwrap_or_default();
    let name = event["Actor"]["ID"].as_str().or(event["Name"].as_str()).unwrap_or_default();
    let is_anonymous = name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    match event["Type"].as_str().unwrap_or_default() {
        // An image that was only pulled is pulled again when it is needed.
        "image" => !action.starts_with("pull"),
        "container" => matches!(action, "create" | "start" | "commit") && !line.contains(OWNER_LABEL),
        "volume" => action == "create" && !is_anonymous,
        _ => false,
    }
}
