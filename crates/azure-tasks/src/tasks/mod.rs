//! The tasks, by family. Each file lists its own.

mod agentless;
mod archives;
mod artifacts;
mod cmake;
mod conda;
mod files;
mod recorded;
pub mod scripts;

pub const ALL: &[&[crate::Task]] = &[
    scripts::TASKS,
    files::TASKS,
    archives::TASKS,
    artifacts::TASKS,
    cmake::TASKS,
    conda::TASKS,
    agentless::TASKS,
    recorded::TASKS,
];
