//! What an engine tells of a container, and waiting until that is good news.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pipewright_model::ContainerEngine;
use pipewright_worker::Cancel;
use serde_json::Value;

use super::client::Client;
use crate::MachineError;

const HEALTH_POLL: Duration = Duration::from_millis(250);

/// The longest that a service may take to become healthy, whatever its own check allows.
const MAX_HEALTH_WAIT: Duration = Duration::from_secs(30 * 60);

/// A container's port that is published on the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    pub container: u16,
    pub host: u16,
}

pub struct Inspection(Value);

impl Inspection {
    pub fn of(id: &str, client: &Client, cancel: &Cancel) -> Result<Self, MachineError> {
        let answer = client.ask(&["container", "inspect", id], cancel)?;
        let garbled =
            |error| MachineError::Failed(format!("cannot read what the engine tells of a container: {error}"));
        serde_json::from_str(&answer).map(|[found]: [Value; 1]| Self(found)).map_err(garbled)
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

    pub fn exit_code(&self) -> Option<i64> {
        let state = &self.0["State"];
        state["ExitCode"].as_i64().filter(|_| state["Running"] == false)
    }

    fn health(&self) -> &Value {
        // Podman before 4.0 has the second name.
        self.0["State"].get("Health").unwrap_or(&self.0["State"]["Healthcheck"])
    }

    /// How long its health check may keep failing, if it has one. The defaults are Docker's.
    fn health_allowance(&self) -> Option<Duration> {
        let check = &self.0["Config"]["Healthcheck"];
        check["Test"][0].as_str().filter(|kind| *kind != "NONE")?;
        let number = |name: &str, default| check[name].as_u64().filter(|given| *given > 0).unwrap_or(default);
        let tries = number("Interval", 30_000_000_000).saturating_mul(number("Retries", 3));
        Some(Duration::from_nanos(tries.saturating_add(number("StartPeriod", 0))))
    }
}

/// Waits until a service passes its health check, if it has one. An error says what is wrong with it.
pub fn await_health(id: &str, client: &Client, cancel: &Cancel) -> Result<(), MachineError> {
    let started = Instant::now();
    loop {
        let found = Inspection::of(id, client, cancel)?;
        let allowance = match (found.exit_code(), found.health_allowance()) {
            (None | Some(0), None) => return Ok(()),
            (Some(code), _) => return Err(MachineError::Failed(format!("it ended with exit code {code}"))),
            (None, Some(allowance)) => allowance,
        };
        let (healthy, given_up) = match client.engine {
            ContainerEngine::Docker => (found.health()["Status"] == "healthy", found.health()["Status"] == "unhealthy"),
            // Podman leaves the checks to systemd's timers, and there may be no systemd.
            ContainerEngine::Podman => {
                (client.ask(&["healthcheck", "run", id], cancel).is_ok(), started.elapsed() > allowance)
            }
        };
        if healthy {
            return Ok(());
        }
        if given_up || started.elapsed() > MAX_HEALTH_WAIT {
            let last = found.health()["Log"].as_array().and_then(|log| log.last()?["Output"].as_str());
            let said = last.map(str::trim).filter(|said| !said.is_empty()).unwrap_or("it printed nothing");
            return Err(MachineError::Failed(format!("its health check keeps failing: {said}")));
        }
        cancel.sleep(HEALTH_POLL).map_err(|_| MachineError::Canceled)?;
    }
}
