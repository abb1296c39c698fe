//! The tasks of `pool: server` jobs.

use crate::Task;
use crate::catalog::Action;
use crate::inputs::Input;

const fn agentless(name: &'static str, majors: &'static [u32]) -> Task {
    Task { name, majors, action: Action::Agentless, ..Task::UNKNOWN }
}

pub const TASKS: &[Task] = &[
    agentless("Delay", &[1]).described("Waits.").taking(&[&[Input::new("delayForMinutes").default("0")]]),
    agentless("ManualValidation", &[0, 1])
        .described("Asks on the terminal, or on the run's page on a server.")
        .taking(&[MANUAL_VALIDATION_INPUTS]),
];

const MANUAL_VALIDATION_INPUTS: &[Input] = &[
    Input::new("notifyUsers"),
    Input::new("approvers"),
    Input::new("allowApproversToApproveTheirOwnRuns").default("true"),
    Input::new("instructions"),
    Input::new("onTimeout").default("reject"),
];
