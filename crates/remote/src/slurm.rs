//! `slurm[:PARTITION]`: one allocation for each job.

use std::process::Command;

use pipewright_config::{SlurmRequest, SlurmSettings, is_proxy_variable, looks_like_credential};
use pipewright_model::{Demand, MachineError};

use crate::bootstrap::{Bootstrap, PRIVATE_BASE};
use crate::{Allocation, Remote, Request, Waiting, unique_name};

pub fn start(partition: Option<&str>, request: &Request<'_>, waiting: Waiting<'_>) -> Result<Remote, MachineError> {
    let name = unique_name();
    let queued = Allocation::ended_by(Command::new("scancel").arg(format!("--name={name}")))?;
    let (command, mut last_reason) = (srun(&name, partition, request), String::new());
    let bootstrap =
        Bootstrap { command, prelude: PRIVATE_BASE, folder: Some(request.folder), program: request.program };
    let remote = bootstrap.start(request.cancel, &mut || {
        if let Some(reason) = pending_reason(&name).filter(|reason| *reason != last_reason) {
            waiting(&format!("in Slurm's queue: {reason}"));
            last_reason = reason;
        }
    })?;
    // From here on the allocation ends with the worker, after the job's folder is removed.
    queued.forget();
    Ok(remote)
}

fn srun(name: &str, partition: Option<&str>, request: &Request<'_>) -> Command {
    let (mut command, settings) = (Command::new("srun"), &request.settings.slurm);
    // Without --unbuffered, Slurm holds output back until it has a whole line.
    command.args(["--unbuffered", "--quiet", "--nodes=1", "--ntasks=1", "--chdir=/"]).arg(format!("--job-name={name}"));
    command.args(partition.map(|partition| format!("--partition={partition}")));
    command.args(request.needs.time_limit.map(|limit| format!("--time={}", limit.as_secs().div_ceil(60))));
    command.args(requests(settings, &request.needs.demands)).args(&settings.options).arg("/bin/sh");
    // srun passes its own environment on.
    for (variable, value) in std::env::vars_os() {
        let (name, value) = (variable.to_string_lossy(), value.to_string_lossy());
        let is_secret = looks_like_credential(&name, &value) || (request.holds_secret)(&value);
        let is_needed = name.starts_with("SLURM_") || name == "PATH" || is_proxy_variable(&name);
        if (is_secret && !is_needed) || name == "PIPEWRIGHT_HOME" {
            command.env_remove(variable);
        }
    }
    command
}

fn pending_reason(name: &str) -> Option<String> {
    let output =
        Command::new("squeue").args(["--noheader", "--states=PENDING", "--format=%r", "--name", name]).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_string()).filter(|reason| !reason.is_empty())
}

/// The constraint and the generic resources for the demands that the settings name.
fn requests(settings: &SlurmSettings, demands: &[Demand]) -> Vec<String> {
    let mut gres = Vec::new();
    let all = demands.iter().filter_map(|demand| constraint(settings, demand, &mut gres));
    let constraint = all.collect::<Vec<_>>().join("&");
    let options = [("constraint", constraint), ("gres", gres.join(","))];
    options.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("--{name}={value}")).collect()
}

fn constraint(settings: &SlurmSettings, demand: &Demand, gres: &mut Vec<String>) -> Option<String> {
    let named = |name: &str| settings.demands.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|it| it.1);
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
    gres.extend(resource.clone());
    feature.clone()
}
