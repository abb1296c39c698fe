//! The tasks, by family. Each file lists its own.

mod agentless;
mod archives;
mod artifacts;
pub mod authenticate;
mod azure_cli;
pub mod cache;
mod conda;
pub mod connections;
mod docker;
mod docker_compose;
mod docker_registry;
mod dotnet;
mod earlier_runs;
mod files;
mod github_release;
mod java;
mod nuget;
pub mod results;
pub mod secure_files;
mod small_builders;
mod toolchains;

mod recorded;
pub mod scripts;

pub const ALL: &[&[crate::Task]] = &[
    scripts::TASKS,
    files::TASKS,
    archives::TASKS,
    artifacts::TASKS,
    secure_files::TASKS,
    cache::TASKS,
    results::TASKS,
    toolchains::TASKS,
    conda::TASKS,
    small_builders::TASKS,
    java::TASKS,
    dotnet::TASKS,
    nuget::TASKS,
    docker::TASKS,
    docker_compose::TASKS,
    azure_cli::TASKS,
    github_release::TASKS,
    authenticate::TASKS,
    agentless::TASKS,
    recorded::TASKS,
];
