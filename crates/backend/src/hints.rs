//! Hints for a step that seems to have failed because it runs on this machine. The kernel does not say what it refused,
//! so this searches the end of the step's output for well-known errors.

use crate::RunContext;
use crate::sandbox::{Isolation, OverlayScope, is_root};

/// How much of the end of a step's output is searched.
const TAIL_BYTES: usize = 4096;

pub const SHARED_PORTS: &str = "jobs on this machine share its ports. To run one job at a time, add --parallel 1";

pub fn says_port_is_taken(text: &str) -> bool {
    Output(text.to_lowercase()).says(&["address already in use", "eaddrinuse", "port is already allocated"])
}

/// The end of a step's output.
#[derive(Default)]
pub struct OutputTail(Vec<u8>);

impl OutputTail {
    pub fn push(&mut self, bytes: &[u8]) {
        let bytes = &bytes[bytes.len().saturating_sub(TAIL_BYTES)..];
        if self.0.len() > 2 * TAIL_BYTES {
            self.0.drain(..TAIL_BYTES);
        }
        self.0.extend_from_slice(bytes);
    }
}

/// The circumstances of a step, which decide the hints that apply.
pub struct Circumstances<'a> {
    pub context: &'a RunContext,
    pub isolation: Isolation,
    /// The flag that would move the job into a container.
    pub container_flag: &'a str,
    /// Whether another job of the run was on this machine during the step.
    pub is_beside_another_job: bool,
}

/// A step's output in lower case.
struct Output(String);

impl Output {
    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.0.contains(phrase))
    }
}

impl Circumstances<'_> {
    /// Lines to add to the output of a step that failed, if this machine seems to be why.
    pub fn hint_for(&self, tail: &OutputTail) -> Option<String> {
        let output = Output(String::from_utf8_lossy(&tail.0).to_lowercase());
        let hint = self.about_any_job(&output).or_else(|| self.about_confinement(&output))?;
        let line_break = if tail.0.ends_with(b"\n") { "" } else { "\n" };
        Some(format!("{line_break}pipewright: {hint}\n"))
    }

    fn about_any_job(&self, output: &Output) -> Option<String> {
        if self.is_beside_another_job && says_port_is_taken(&output.0) {
            return Some(SHARED_PORTS.into());
        }
        if output.says(&[
            "apt-get: not found",
            "apt-get: command not found",
            "apt: not found",
            "apt: command not found",
        ]) {
            return Some(format!(
                "this machine has no apt. To run the job where there is one, add {}",
                self.container_flag
            ));
        }
        let is_login_refused = output.says(&[
            "e401",
            "e403",
            "eneedauth",
            "401 ",
            " 401",
            "(401)",
            "403 forbidden",
            "unauthorized",
            "user for ",
            "no token found",
        ]);
        if is_login_refused { self.about_registry_logins() } else { None }
    }

    fn about_registry_logins(&self) -> Option<String> {
        let mut removals = Vec::new();
        let files = if self.isolation == Isolation::None { &[] } else { self.context.registry_files() };
        for file in files {
            removals.push(format!(
                "{} (to keep them, list it under `readable` in [machines.sandbox])",
                file.path.display()
            ));
        }
        let passed = &self.context.settings.inputs.env;
        for name in crate::environment::with_registry_logins().filter(|name| !passed.contains_key(name)) {
            removals.push(format!("{name} (to keep them, add --env {name})"));
        }
        if removals.is_empty() {
            return None;
        }
        Some(format!("steps get your registry settings without the credentials in {}", removals.join(", ")))
    }

    fn about_confinement(&self, output: &Output) -> Option<String> {
        let settings = &self.context.settings.site.machines;
        let flag = self.container_flag;
        let refused_write = match self.isolation {
            Isolation::Sandbox(_) => "read-only file system",
            Isolation::Landlock => "permission denied",
            Isolation::None => return None,
        };
        let hint = if output.says(&["no new privileges", "must be owned by uid 0", "effective uid is not 0"]) {
            format!("sudo cannot work here; `pipewright doctor` says why. It does in a container: add {flag}")
        } else if output.says(&["denied (publickey", "host key verification failed", "locate credentials", "az login"])
        {
            "the sandbox hides your credentials. Pass a secret with -s, or list a path such as ~/.ssh under `readable` \
             in [machines.sandbox]"
                .into()
        } else if output.says(&[refused_write]) {
            self.about_refused_write()
        } else if self.isolation == Isolation::Landlock {
            return None;
        } else if settings.offline
            && output.says(&["network is unreachable", "not resolve", "name resolution", "failure resolving"])
        {
            "--offline leaves the sandbox no network but loopback".into()
        } else if !settings.shares_docker_socket() && output.says(&["docker daemon", "docker.sock"]) {
            "`docker-socket = false` in [machines] keeps the Docker socket out of the sandbox".into()
        } else if output.says(&[
            "no cuda-capable device",
            "with the nvidia driver",
            "no ib devices",
            "/dev/kvm",
            "/dev/kfd",
        ]) {
            "the sandbox has no devices but those listed under `devices` in [machines.sandbox]".into()
        } else if output.says(&["must be superuser", "failed mount system call", "mknod: ", "failed to connect to bus"])
        {
            format!("the sandbox allows no mounts, new devices or system services. Add --backend host, or {flag}")
        } else if output.says(&["value too large for defined data type", "could not change user id"]) && !is_root() {
            format!(
                "the sandbox's sudo has one user only, and cannot do all that root can. Root can in a container: add {flag}"
            )
        } else {
            return None;
        };
        Some(hint)
    }

    fn about_refused_write(&self) -> String {
        let (refusal, first_fix) = match self.isolation {
            Isolation::Sandbox(OverlayScope::System) if is_root() => ("the sandbox refuses writes there", ""),
            Isolation::Sandbox(OverlayScope::System) => {
                ("the sandbox refuses writes there", "use sudo if that is in /etc or /usr, ")
            }
            Isolation::Sandbox(OverlayScope::Home) => {
                ("the sandbox refuses writes outside your home, /tmp and the job's folder", "")
            }
            Isolation::Sandbox(OverlayScope::Nothing) => (
                "the sandbox refuses writes outside /tmp and the job's folder",
                "get overlays (see `pipewright doctor`), ",
            ),
            Isolation::Landlock | Isolation::None => (
                "Landlock refuses writes outside $HOME, $TMPDIR and the job's folder",
                "get the sandbox (see `pipewright doctor`), ",
            ),
        };
        let keep = "list the folder under `writable` in [machines.sandbox]";
        format!("{refusal}. To allow them, {first_fix}{keep}, or add {}", self.container_flag)
    }
}
