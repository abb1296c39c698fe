//! Reading `docker inspect`, and waiting for a service's health check.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pipewright_model::ContainerEngine;
use pipewright_worker::Cancel;
use serde_json::Value;

use super::client::Client;
use crate::MachineError;

const HEALTH_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The longest that a service may take to become healthy, whatever its own check allows.
const MAX_HEALTH_WAIT: Duration = Duration::from_secs(30 * 60);

/// Docker's defaults for a health check.
const DEFAULT_INTERVAL_NANOS: u64 = 30_000_000_000;
const DEFAULT_RETRIES: u64 = 3;

/// A container's port that is published on the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    pub container: u16,
    pub host: u16,
}

pub struct Inspection(Value);

impl Inspection {
    pub fn of(id: &str, client: &Client, cancel: &Cancel) -> Result<Self, MachineError> {
        let answer = client.run(&["container", "inspect", id], cancel)?;
        let [container]: [Value; 1] = serde_json::from_str(&answer).map_err(|error| {
            MachineError::Failed(format!("cannot read the output of `inspect` for a container: {error}"))
        })?;
        Ok(Self(container))
    }

    pub fn env(&self) -> BTreeMap<String, String> {
        let pairs = self.0["Config"]["Env"].as_array().into_iter().flatten();
        pairs
            .filter_map(|pair| pair.as_str()?.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    pub fn ports(&self) -> Vec<Port> {
        let port = |(inner, bindings): (&String, &Value)| {
            let host = bindings[0]["HostPort"].as_str()?.parse().ok()?;
            Some(Port { container: inner.split('/').next()?.parse().ok()?, host })
        };
        self.0["NetworkSettings"]["Ports"].as_object().into_iter().flatten().filter_map(port).collect()
    }

    fn mounts(&self) -> impl Iterator<Item = &Value> {
        self.0["Mounts"].as_array().into_iter().flatten()
    }

    pub fn mount_points(&self) -> Vec<&str> {
        self.mounts().filter_map(|mount| mount["Destination"].as_str()).collect()
    }

    /// The paths on the engine's machine of the volumes in which the container can write.
    pub fn writable_mounts(&self) -> impl Iterator<Item = &str> {
        self.mounts().filter(|mount| mount["RW"] != false).map(|mount| mount["Source"].as_str().unwrap_or_default())
    }

    /// The exit code, or `None` while the container runs.
    pub fn exit_code(&self) -> Option<i64> {
        let state = &self.0["State"];
        if state["Running"] == false { state["ExitCode"].as_i64() } else { None }
    }

    fn health(&self) -> &Value {
        // Podman before 4.0 has the second name.
        self.0["State"].get("Health").unwrap_or(&self.0["State"]["Healthcheck"])
    }

    /// How long the health check may keep failing, or `None` if the container has no health check.
    fn health_timeout(&self) -> Option<Duration> {
        let check = &self.0["Config"]["Healthcheck"];
        if check["Test"][0].as_str()? == "NONE" {
            return None;
        }
        let number = |name: &str, default| check[name].as_u64().filter(|given| *given > 0).unwrap_or(default);
        let retrying = number("Interval", DEFAULT_INTERVAL_NANOS).saturating_mul(number("Retries", DEFAULT_RETRIES));
        Some(Duration::from_nanos(retrying.saturating_add(number("StartPeriod", 0))))
    }
}

/// Waits until a service passes its health check, if it has one. An error says what is wrong with it.
pub fn await_health(id: &str, client: &Client, cancel: &Cancel) -> Result<(), MachineError> {
    let started = Instant::now();
    loop {
        let found = Inspection::of(id, client, cancel)?;
        let timeout = match (found.exit_code(), found.health_timeout()) {
            (None | Some(0), None) => return Ok(()),
            (Some(code), _) => return Err(MachineError::Failed(format!("it ended with exit code {code}"))),
            (None, Some(timeout)) => timeout,
        };
        // Podman leaves the checks to systemd's timers, and there may be no systemd, so they are run and timed here.
        let is_healthy = match client.engine {
            ContainerEngine::Docker => found.health()["Status"] == "healthy",
            ContainerEngine::Podman => client.run(&["healthcheck", "run", id], cancel).is_ok(),
        };
        if is_healthy {
            return Ok(());
        }
        let is_unhealthy = match client.engine {
            ContainerEngine::Docker => found.health()["Status"] == "unhealthy",
            ContainerEngine::Podman => started.elapsed() > timeout,
        };
        if is_unhealthy || started.elapsed() > MAX_HEALTH_WAIT {
            let last = found.health()["Log"].as_array().and_then(|log| log.last()?["Output"].as_str());
            let output = last.map(str::trim).filter(|output| !output.is_empty()).unwrap_or("it printed nothing");
            return Err(MachineError::Failed(format!("its health check keeps failing: {output}")));
        }
        cancel.sleep(HEALTH_POLL_INTERVAL).map_err(|_| MachineError::Canceled)?;
    }
}
