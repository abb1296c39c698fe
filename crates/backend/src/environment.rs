//! What local steps inherit from whoever started the run.

use std::ffi::OsString;
use std::path::PathBuf;

use pipewright_config::{GIT_LOCATIONS, is_withheld_from_steps};
use pipewright_worker::{Process, os};

pub const DOCKER_SOCKET: &str = "/var/run/docker.sock";
pub const PODMAN_SOCKET_NAME: &str = "podman.sock";

pub fn inherited() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, value)| {
        let name = name.to_string_lossy();
        // `cd -` and `$OLDPWD` would lead into the user's own folders.
        let is_callers_location = matches!(&*name, "PWD" | "OLDPWD") || GIT_LOCATIONS.contains(&&*name);
        !is_callers_location && !is_withheld_from_steps(&name, &value.to_string_lossy())
    })
}

/// What [`inherited`] leaves out for looking like a credential. A registry's credential helper may need it.
pub fn withheld() -> impl Iterator<Item = (String, Option<String>)> {
    let text = |(name, value): (OsString, OsString)| Some((name.into_string().ok()?, value.into_string().ok()?));
    let withheld = std::env::vars_os().filter_map(text).filter(|(name, value)| is_withheld_from_steps(name, value));
    withheld.map(|(name, value)| (name, Some(value)))
}

/// Puts `variables` before the process's own, so that its own take precedence.
pub fn prepend(process: &mut Process, variables: &[(String, String)]) {
    process.env.splice(..0, variables.iter().map(|(name, value)| (name.clone(), Some(value.clone()))));
}

/// A program on the caller's own `PATH`. Settings have no say in it, since what is found runs outside the sandbox.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(name)).find(|file| os::is_program(file))
}

/// The socket that the `docker` command talks to, or else Podman's, if it is on this machine.
pub fn docker_socket() -> Option<PathBuf> {
    let candidates = match std::env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty()) {
        Some(host) => vec![host.strip_prefix("unix://")?.into()],
        None => {
            let rootless = dirs::runtime_dir().map(|folder| folder.join("docker.sock"));
            let desktop = dirs::home_dir().map(|home| home.join(".docker/desktop/docker.sock"));
            let run = if os::identity().user_id == 0 { Some("/run".into()) } else { dirs::runtime_dir() };
            let podman = run.map(|folder| folder.join("podman").join(PODMAN_SOCKET_NAME));
            [Some(DOCKER_SOCKET.into()), rootless, desktop, podman].into_iter().flatten().collect()
        }
    };
    candidates.iter().filter_map(|path: &PathBuf| path.canonicalize().ok()).find(|path| os::is_socket(path))
}
