//! The command that starts a confined worker.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use pipewright_sandbox::{Confinement, DPKG_HOOK_LINK, Mount, MountKind, SUDO_FOLDER, SUDO_LINK, Spec, SudoOnly};
use pipewright_worker::tree::about;
use pipewright_worker::{SUBCOMMAND, os};

use super::layer::Layer;
use super::skeleton::Skeleton;
use super::view::{Access, View};
use super::{Launcher, OverlayScope, SandboxMode, SandboxRequest, bubblewrap, landlock, layout};
use crate::downloads::{CompilerCaches, Harvest};
use crate::{MachineError, RunContext, environment, host};

/// These lead to sockets that have no path, and so cannot be hidden.
const DESKTOP_VARIABLES: [&str; 3] = ["DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"];

/// A step that writes in these folders without `sudo` fails, as it would on an agent. The rest of the system is left open,
/// because pipelines hand folders there to their own user with `sudo chown`, which cannot lift this restriction.
const SUDO_ONLY: [&str; 6] = ["/etc", "/usr", "/bin", "/sbin", "/lib", "/lib64"];

/// On the hosted Ubuntu images, every user may write in these folders.
const OPEN_ON_HOSTED_IMAGES: [&str; 2] = ["/usr/local/bin", "/usr/share"];

pub struct SandboxCommand {
    pub command: Command,
    pub harvest: Harvest,
}

pub fn in_sandbox(
    request: SandboxRequest<'_>,
    launcher: &Launcher,
    mode: SandboxMode,
    skeleton: Option<&Skeleton>,
) -> Result<SandboxCommand, MachineError> {
    let SandboxRequest { context, folders, .. } = request;
    let program = real_program(context)?;
    let socket = shared_socket(context);
    let mut view = layout::system_view(mode.overlay_scope, skeleton, &context.run_paths.home);
    layout::apply_job_rules(&mut view, context, folders, socket.as_deref())?;
    let layer =
        Layer { folder: &folders.layer, on_disk: mode.on_disk, skeleton, downloads: context.sandbox_downloads() };
    layer.make_room_for_downloads(&mut view);
    let mut mounts = layer.mounts(&view)?;
    mounts.extend(context.compiler_caches().iter().flat_map(|caches| caches.links()));
    let has_sudo = mode.overlay_scope == OverlayScope::System;
    if has_sudo {
        for link in [SUDO_LINK, DPKG_HOOK_LINK] {
            mounts.push(Mount { path: link.into(), kind: MountKind::Link { target: program.clone() } });
        }
    }

    let offline = context.settings.site.machines.offline;
    let mut command = match launcher {
        Launcher::Builtin => {
            let sudo_only = mode.needs_skeleton().then(|| sudo_only(&view, request.is_hosted));
            let mut command = host::command(&program);
            add_spec(&mut command, Confinement::Namespaces { mounts, sudo_only, offline }, request)?;
            command
        }
        Launcher::Bubblewrap(bwrap) => {
            let mut command = bubblewrap::command(bwrap, &mounts, offline);
            command.arg(&program).arg(SUBCOMMAND);
            command
        }
    };
    // The process that stays outside the sandbox must not get Ctrl-C.
    os::in_own_group(&mut command);
    adjust_environment(&mut command, context, socket.as_deref());
    if let Ok(mut path) = std::env::var("PATH") {
        let compilers = context.compiler_caches().and_then(CompilerCaches::link_folder);
        for folder in has_sudo.then_some(SUDO_FOLDER).into_iter().chain(compilers) {
            path = environment::insert_before_system(&path, folder);
        }
        command.env("PATH", path);
    }
    // The home and the job's folder are two mounts, so uv would warn of every hard link that it cannot make.
    if std::env::var_os("UV_LINK_MODE").is_none() {
        command.env("UV_LINK_MODE", "copy");
    }
    if let Some(downloads) = context.sandbox_downloads() {
        command.envs(downloads.conda_variable());
    }
    if let Some(compilers) = context.compiler_caches() {
        let changing_root = folders.has_private_path().then_some(folders.root.as_str());
        command.envs(compilers.variables(changing_root));
    }
    Ok(SandboxCommand { command, harvest: layer.harvest(&view) })
}

pub fn under_landlock(request: SandboxRequest<'_>) -> Result<Command, MachineError> {
    let mut command = host::command(&real_program(request.context)?);
    let confinement = landlock::confinement(&mut command, request.context, request.folders)?;
    add_spec(&mut command, confinement, request)?;
    adjust_environment(&mut command, request.context, shared_socket(request.context).as_deref());
    Ok(command)
}

fn real_program(context: &RunContext) -> io::Result<PathBuf> {
    let program = &context.run_paths.program;
    program.canonicalize().map_err(about(program))
}

/// Makes `command`, which runs the `pipewright` binary, confine itself and then become the worker.
fn add_spec(command: &mut Command, confinement: Confinement, request: SandboxRequest<'_>) -> io::Result<()> {
    let spec = Spec { confinement, program: command.get_program().into(), arguments: vec![SUBCOMMAND.into()] };
    // A spec can be too large for a command line.
    let file = request.folders.layer.join("spec.json");
    fs::write(&file, serde_json::to_vec(&spec)?).map_err(about(&file))?;
    command.arg(pipewright_sandbox::SUBCOMMAND).arg(file);
    Ok(())
}

fn sudo_only(view: &View, is_hosted: bool) -> SudoOnly {
    let mut mounts = Vec::new();
    for (path, access) in view.entries() {
        let is_system = matches!(access, Access::SystemOverlay | Access::SkeletonOnly | Access::Rebuilt);
        if is_system && SUDO_ONLY.iter().any(|folder| path.starts_with(folder)) {
            mounts.push(path.into());
        }
    }
    let exceptions = if is_hosted { OPEN_ON_HOSTED_IMAGES.map(PathBuf::from).to_vec() } else { Vec::new() };
    SudoOnly { mounts, exceptions }
}

/// The container engine's socket, if there is one and steps may use it.
fn shared_socket(context: &RunContext) -> Option<PathBuf> {
    if context.settings.site.machines.shares_docker_socket() { environment::docker_socket() } else { None }
}

fn adjust_environment(command: &mut Command, context: &RunContext, socket: Option<&Path>) {
    for name in DESKTOP_VARIABLES {
        command.env_remove(name);
    }
    if !context.settings.site.machines.shares_docker_socket() {
        command.env_remove("DOCKER_HOST").env_remove("CONTAINER_HOST");
    }
    let Some(socket) = socket else { return };
    let address = format!("unix://{}", socket.display());
    // Docker's own record of an unusual socket, its context, is hidden with its credentials.
    if socket != Path::new("/run/docker.sock") {
        command.env("DOCKER_HOST", &address).env_remove("DOCKER_CONTEXT");
    }
    // Podman cannot make containers from inside the sandbox, but it can ask its service to.
    if socket.ends_with(environment::PODMAN_SOCKET_NAME) {
        command.env("CONTAINER_HOST", &address);
    }
}
