//! `slurm[:PARTITION]`: one allocation for each job.

use std::process::Command;
use std::time::Duration;

use pipewright_config::{SlurmRequest, SlurmSettings, is_proxy_variable, looks_like_credential};
use pipewright_model::{Demand, MachineError};

use crate::bootstrap::{Bootstrap, PRIVATE_FOLDER_PRELUDE};
use crate::query::query;
use crate::{Allocation, OnWaiting, RemoteRequest, RemoteWorker, unique_name};

/// A cancel waits for `squeue`, so this is short. Past it, the job only goes without a reason for its wait.
const SQUEUE_TIMEOUT: Duration = Duration::from_secs(5);

pub fn start(
    partition: Option<&str>,
    request: &RemoteRequest<'_>,
    on_waiting: OnWaiting<'_>,
) -> Result<RemoteWorker, MachineError> {
    let name = unique_name();
    let queued = Allocation::released_by(Command::new("scancel").arg(format!("--name={name}")))?;
    let command = srun(&name, partition, request);
    let mut last_reason = String::new();
    let bootstrap =
        Bootstrap { command, prelude: PRIVATE_FOLDER_PRELUDE, folder: Some(request.folder), program: request.program };
    let remote = bootstrap.start(request.cancel, &mut || {
        if let Some(reason) = pending_reason(&name)
            && reason != last_reason
        {
            on_waiting(&format!("in Slurm's queue: {reason}"));
            last_reason = reason;
        }
    })?;
    // From here on the allocation ends with the worker, after the job's folder is removed.
    queued.disarm();
    Ok(remote)
}

fn srun(name: &str, partition: Option<&str>, request: &RemoteRequest<'_>) -> Command {
    let settings = &request.settings.slurm;
    let mut command = Command::new("srun");
    // Without --unbuffered, Slurm holds output back until it has a whole line.
    command.args(["--unbuffered", "--quiet", "--nodes=1", "--ntasks=1", "--chdir=/"]).arg(format!("--job-name={name}"));
    if let Some(partition) = partition {
        command.arg(format!("--partition={partition}"));
    }
    if let Some(limit) = request.needs.time_limit {
        let minutes = limit.as_secs().div_ceil(60);
        command.arg(format!("--time={minutes}"));
    }
    command.args(demand_options(settings, &request.needs.demands)).args(&settings.options).arg("/bin/sh");
    // srun passes its own environment on to the job, so secrets are removed from it.
    for (variable, value) in std::env::vars_os() {
        let name = variable.to_string_lossy();
        let value = value.to_string_lossy();
        let is_secret = looks_like_credential(&name, &value) || (request.holds_secret)(&value);
        let is_needed = name.starts_with("SLURM_") || name == "PATH" || is_proxy_variable(&name);
        if (is_secret && !is_needed) || name == "PIPEWRIGHT_HOME" {
            command.env_remove(variable);
        }
    }
    command
}

fn pending_reason(name: &str) -> Option<String> {
    let mut squeue = Command::new("squeue");
    squeue.args(["--noheader", "--states=PENDING", "--format=%r", "--name", name]);
    let response = query(squeue, "", SQUEUE_TIMEOUT).ok()?;
    let reason = String::from_utf8_lossy(&response.stdout).trim().to_string();
    if reason.is_empty() { None } else { Some(reason) }
}

/// The `--constraint` and `--gres` options for those demands that the settings name.
fn demand_options(settings: &SlurmSettings, demands: &[Demand]) -> Vec<String> {
    let mut gres = Vec::new();
    let mut constraints = Vec::new();
    for demand in demands {
        if let Some(expression) = constraint(settings, demand, &mut gres) {
            constraints.push(expression);
        }
    }
    let options = [("constraint", constraints.join("&")), ("gres", gres.join(","))];
    options.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("--{name}={value}")).collect()
}

/// Returns a demand as a Slurm constraint expression, and adds the generic resources that it needs to `gres`.
fn constraint(settings: &SlurmSettings, demand: &Demand, gres: &mut Vec<String>) -> Option<String> {
    let named = |name: &str| {
        let (_, request) = settings.demands.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(request)
    };
    let SlurmRequest { constraint: feature, gres: resource } = match demand {
        Demand::Has(name) => named(name)?,
        Demand::Equals(name, value) => named(&format!("{name}={value}")).or_else(|| named(name))?,
        Demand::All(parts) => {
            let parts: Vec<String> = parts.iter().filter_map(|part| constraint(settings, part, gres)).collect();
            return Some(parts.join("&")).filter(|all| !all.is_empty());
        }
        // An alternative that asks for nothing is met by any node, and resources cannot be alternatives.
        Demand::Any(parts) => {
            let parts: Option<Vec<String>> =
                parts.iter().map(|part| constraint(settings, part, &mut Vec::new())).collect();
            return parts.map(|parts| format!("({})", parts.join("|")));
        }
        Demand::Not(_) => return None,
    };
    if let Some(resource) = resource {
        gres.push(resource.clone());
    }
    feature.clone()
}
