//! Hints for a step that seems to have failed because it runs on this machine. The kernel does not say what it refused,
//! so this searches the end of the step's output for well-known errors.

use crate::sandbox::{Isolation, OverlayScope, is_root};
use crate::{RunContext, environment};

/// How much of the end of a step's output is searched.
const TAIL_BYTES: usize = 4096;

pub const SHARED_PORTS: &str = "jobs on this machine share its ports. To run one job at a time, add --parallel 1";

#[derive(Clone, Copy, PartialEq)]
enum Symptom {
    PortTaken,
    NoApt,
    NoSudo,
    NoCredentials,
    ReadOnly,
    Denied,
    NoNetwork,
    NoDockerSocket,
    NoDevice,
    NoPrivilege,
    OnlyOneUser,
    RegistryRefusal,
    NoSharedHistory,
}

/// What programs print for each symptom, in lower case and separated by `|`. The first symptom that has a hint wins.
const SYMPTOMS: [(Symptom, &str); 13] = [
    (Symptom::NoSharedHistory, "normalize alternate object path|check .git/objects/info/alternates"),
    (Symptom::PortTaken, "address already in use|eaddrinuse|port is already allocated"),
    (Symptom::NoApt, "apt-get: not found|apt-get: command not found|apt: not found|apt: command not found"),
    (Symptom::NoSudo, "no new privileges|must be owned by uid 0|effective uid is not 0|sudo: command not found"),
    (Symptom::NoCredentials, "denied (publickey|host key verification failed|locate credentials|az login"),
    (Symptom::ReadOnly, "read-only file system"),
    (Symptom::Denied, "permission denied"),
    (Symptom::NoNetwork, "network is unreachable|not resolve|name resolution|failure resolving"),
    (Symptom::NoDockerSocket, "docker daemon|docker.sock"),
    (Symptom::NoDevice, "no cuda-capable device|with the nvidia driver|no ib devices|/dev/kvm|/dev/kfd"),
    (Symptom::NoPrivilege, "must be superuser|failed mount system call|mknod: |failed to connect to bus"),
    (Symptom::OnlyOneUser, "value too large for defined data type|could not change user id"),
    // A registry may answer a stranger as if a private package did not exist.
    (
        Symptom::RegistryRefusal,
        "e401|e403|e404|eneedauth|401 error|code: 401|code 401|got 401|403 forbidden|unauthorized|user for |\
         ask_input|no matching distribution|no token found",
    ),
];

fn symptoms_in(text: &str) -> impl Iterator<Item = Symptom> {
    let text = text.to_lowercase();
    let shown = SYMPTOMS.into_iter().filter(move |(_, phrases)| phrases.split('|').any(|phrase| text.contains(phrase)));
    shown.map(|(symptom, _)| symptom)
}

pub fn says_port_is_taken(text: &str) -> bool {
    symptoms_in(text).any(|symptom| symptom == Symptom::PortTaken)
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

impl Circumstances<'_> {
    /// Lines to add to the output of a step that failed, if this machine seems to be why.
    pub fn hint_for(&self, tail: &OutputTail) -> Option<String> {
        let output = String::from_utf8_lossy(&tail.0);
        let hint = symptoms_in(&output).find_map(|symptom| self.explain(symptom))?;
        let line_break = if tail.0.ends_with(b"\n") { "" } else { "\n" };
        Some(format!("{line_break}pipewright: {hint}\n"))
    }

    fn explain(&self, symptom: Symptom) -> Option<String> {
        let settings = &self.context.settings.site.machines;
        let flag = self.container_flag;
        let is_confined = self.isolation != Isolation::None;
        let is_sandboxed = matches!(self.isolation, Isolation::Sandbox(_));
        let hint = match symptom {
            Symptom::PortTaken if self.is_beside_another_job => SHARED_PORTS.into(),
            Symptom::NoSharedHistory => {
                "checkouts borrow git's history from a folder that a step's own container lacks. Add --cold".into()
            }
            Symptom::NoApt => format!("this machine has no apt. To run the job where there is one, add {flag}"),
            Symptom::NoSudo if is_confined => {
                format!("sudo cannot work here; see `pipewright doctor`. It does in a container: add {flag}")
            }
            Symptom::NoCredentials if is_confined => {
                let list = "list a path such as ~/.ssh under `readable` in [machines.sandbox]";
                format!("the sandbox hides your credentials. Pass a secret with -s, or {list}")
            }
            Symptom::ReadOnly if is_sandboxed => self.explain_refused_write(),
            Symptom::Denied if self.isolation == Isolation::Landlock => self.explain_refused_write(),
            Symptom::NoNetwork if is_sandboxed && settings.offline => {
                "--offline leaves the sandbox no network but loopback".into()
            }
            Symptom::NoDockerSocket if is_sandboxed && !settings.shares_docker_socket() => {
                "`docker-socket = false` in [machines] keeps the Docker socket out of the sandbox".into()
            }
            Symptom::NoDevice if is_sandboxed => {
                "the sandbox has no devices but those listed under `devices` in [machines.sandbox]".into()
            }
            Symptom::NoPrivilege if is_sandboxed => {
                format!("the sandbox allows no mounts, new devices or system services. Add --backend host, or {flag}")
            }
            Symptom::OnlyOneUser if is_sandboxed && !is_root() => {
                format!("the sandbox's sudo has only one user, and cannot do this. Root can in a container: add {flag}")
            }
            Symptom::RegistryRefusal => return self.explain_removed_logins(),
            _ => return None,
        };
        Some(hint)
    }

    fn explain_removed_logins(&self) -> Option<String> {
        let mut removals = Vec::new();
        if self.isolation != Isolation::None {
            for file in self.context.registry_files() {
                let path = file.path.display();
                removals.push(format!("{path} (to keep them, list it under `readable` in [machines.sandbox])"));
            }
        }
        let passed = &self.context.settings.inputs.env;
        for name in environment::with_registry_logins().filter(|name| !passed.contains_key(name)) {
            removals.push(format!("{name} (to keep them, add --env {name})"));
        }
        if removals.is_empty() {
            return None;
        }
        Some(format!("steps get your registry settings without the credentials in {}", removals.join(", ")))
    }

    fn explain_refused_write(&self) -> String {
        let scope = self.isolation.overlay_scope();
        let refusal = match scope {
            Some(OverlayScope::System) => "the sandbox refuses writes there",
            Some(OverlayScope::Home) => "the sandbox refuses writes outside your home, /tmp and the job's folder",
            Some(OverlayScope::Nothing) => "the sandbox refuses writes outside /tmp and the job's folder",
            None => "Landlock refuses writes outside $HOME, $TMPDIR and the job's folder",
        };
        let first_fix = match scope {
            Some(OverlayScope::System) if !is_root() => "use sudo if that is in /etc or /usr, ",
            Some(OverlayScope::Nothing) => "get overlays (see `pipewright doctor`), ",
            None if self.isolation == Isolation::Landlock => "get the sandbox (see `pipewright doctor`), ",
            _ => "",
        };
        let keep = "list the folder under `writable` in [machines.sandbox]";
        format!("{refusal}. To allow them, {first_fix}{keep}, or add {}", self.container_flag)
    }
}
