//! Hints for a step that seems to have failed because of the sandbox. The kernel does not say what it refused, so this
//! searches the end of the step's output for well-known errors.

use super::OverlayScope;

/// How much of the end of a step's output is searched.
const TAIL_BYTES: usize = 4096;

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

/// The limits of one job's sandbox, which decide the hints that apply.
pub struct SandboxLimits {
    pub overlay_scope: OverlayScope,
    pub is_root: bool,
    pub offline: bool,
    pub socket_withheld: bool,
    /// The flag that would move the job into a container.
    pub container_flag: String,
}

impl SandboxLimits {
    /// Lines to add to the output of a step that failed, if the sandbox seems to be why.
    pub fn hint_for(&self, tail: &OutputTail) -> Option<String> {
        let output = String::from_utf8_lossy(&tail.0).to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| output.contains(phrase));
        let flag = &self.container_flag;
        let hint = if !self.is_root && says(&["no new privileges", "must be owned by uid 0", "effective uid is not 0"])
        {
            format!("sudo cannot work in an ordinary user's sandbox. It does in a container: add {flag}")
        } else if says(&["read-only file system"]) {
            let (place, upgrade) = match self.overlay_scope {
                OverlayScope::System => ("there", ""),
                OverlayScope::Home => ("outside your home, /tmp and the job's folder", ""),
                OverlayScope::Nothing => {
                    ("outside /tmp and the job's folder", "get overlays (see `pipewright doctor`), ")
                }
            };
            let keep = "list the folder under `writable` in [machines.sandbox]";
            format!("the sandbox refuses writes {place}. To allow them, {upgrade}{keep}, or add {flag}")
        } else if self.offline
            && says(&["network is unreachable", "not resolve", "name resolution", "failure resolving"])
        {
            "--offline leaves the sandbox no network but loopback".into()
        } else if self.socket_withheld && says(&["docker daemon", "docker.sock"]) {
            "`docker-socket = false` in [machines] keeps the Docker socket out of the sandbox".into()
        } else if says(&["denied (publickey", "host key verification failed", "locate credentials", "az login"]) {
            "the sandbox hides your credentials. Pass a secret with -s, or list a path such as ~/.ssh under `readable` \
             in [machines.sandbox]"
                .into()
        } else if says(&["no cuda-capable device", "with the nvidia driver", "no ib devices", "/dev/kvm", "/dev/kfd"]) {
            "the sandbox has no devices but those listed under `devices` in [machines.sandbox]".into()
        } else if says(&["must be superuser", "failed mount system call", "mknod: ", "failed to connect to bus"]) {
            format!("the sandbox allows no mounts, new devices or system services. Add --backend host, or {flag}")
        } else {
            return None;
        };
        let line_break = if tail.0.ends_with(b"\n") { "" } else { "\n" };
        Some(format!("{line_break}pipewright: {hint}\n"))
    }
}
