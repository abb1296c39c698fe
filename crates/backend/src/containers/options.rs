//! What a pipeline asks of `docker run`, checked against what the user allows.

use indexmap::IndexMap;
use pipewright_config::MachineSettings;
use pipewright_model::ContainerSpec;
use pipewright_worker::Process;

use crate::MachineError;

/// Options that reach nothing outside the container. Each takes a value, except for [`HARMLESS_SWITCHES`].
const HARMLESS_OPTIONS: &str = "--cpus --memory -m --shm-size --hostname -h --user -u --ulimit --entrypoint --name \
    --workdir -w --tmpfs --publish -p --add-host --platform --health-cmd --health-interval --health-retries \
    --health-timeout --health-start-period --env -e";
const HARMLESS_SWITCHES: [&str; 5] = ["--init", "--rm", "--read-only", "--no-healthcheck", "--tty"];

/// Prefixes of the variables that would influence the engine's client, which runs outside the sandbox. `ENV`
/// counts only as a whole name.
const CLIENT_VARIABLE_PREFIXES: [&str; 14] = [
    "LD_",
    "DYLD_",
    "GCONV_",
    "GLIBC_",
    "DOCKER_",
    "CONTAINER",
    "PODMAN_",
    "BASH",
    "ENV",
    "PS4",
    "PATH",
    "HOME",
    "XDG_",
    "SHELLOPTS",
];

/// The longest line that both engines read from a file of variables.
const MAX_LINE_BYTES: usize = 60_000;

pub struct Options {
    arguments: Vec<String>,
    env: IndexMap<String, String>,
}

/// An option's name, and its value if that is in the same word.
fn split(word: &str) -> (&str, Option<&str>) {
    match word.split_at_checked(2) {
        Some(("--", _)) => word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value))),
        Some((name, value)) if name.starts_with('-') && !value.is_empty() => {
            (name, Some(value.trim_start_matches('=')))
        }
        _ => (word, None),
    }
}

fn affects_client(name: &str) -> bool {
    CLIENT_VARIABLE_PREFIXES
        .iter()
        .any(|prefix| if *prefix == "ENV" { name == "ENV" } else { name.starts_with(prefix) })
}

impl Options {
    pub fn of(spec: &ContainerSpec, settings: &MachineSettings) -> Result<Self, MachineError> {
        let refuse = |why: String| Err(MachineError::Failed(format!("the container `{}` {why}", spec.alias)));
        if spec.image.is_empty() || spec.image.starts_with('-') {
            return refuse(format!("has no usable image; add --container {}=IMAGE", spec.alias));
        }
        let is_plain = spec.volumes.is_empty() && spec.options.iter().all(|option| option == "--entrypoint=");
        if !is_plain && settings.confinement.as_ref().is_some_and(|it| it.plain_containers) {
            return refuse("has options or volumes, which a fork's pull request may not use".into());
        }
        let mut options = Self::parse(&spec.options);
        options.env.extend(spec.env.clone());
        options.arguments.extend(spec.ports.iter().map(|port| format!("--publish={port}")));
        options.arguments.extend(spec.volumes.iter().map(|volume| format!("--volume={volume}")));

        if settings.offline && options.has(&["--network", "--net"]) {
            return refuse("chooses its own network, which --offline cannot allow".into());
        }
        if !settings.shares_docker_socket()
            && let Some(option) = options.first_unconfined_option()
        {
            return refuse(format!("uses `{option}`, which `docker-socket = false` does not allow"));
        }
        Ok(options)
    }

    /// Takes each `--env NAME=VALUE` out of the command line, since the value may be a secret.
    fn parse(words: &[String]) -> Self {
        let mut options = Self { arguments: Vec::new(), env: IndexMap::new() };
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            let (name, attached) = split(word);
            let argument = attached.or(words.peek().map(|next| next.as_str()));
            if matches!(name, "-e" | "--env")
                && let Some((key, value)) = argument.and_then(|argument| argument.split_once('='))
            {
                options.env.insert(key.into(), value.into());
                if attached.is_none() {
                    words.next();
                }
            } else {
                options.arguments.push(word.clone());
            }
        }
        options
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.arguments.iter().any(|word| names.contains(&split(word).0))
    }

    /// Whether a volume is mounted at `target`. The engine refuses two at one place.
    pub fn mounts_at(&self, target: &str) -> bool {
        self.arguments.iter().any(|word| word.split(':').nth(1).is_some_and(|at| at.trim_end_matches('/') == target))
    }

    /// The first option that may reach outside the container. Any option that is not known to be harmless counts.
    fn first_unconfined_option(&self) -> Option<&str> {
        let mut words = self.arguments.iter();
        while let Some(word) = words.next() {
            let (name, attached) = split(word);
            if HARMLESS_SWITCHES.contains(&name) {
                continue;
            }
            let value = match attached {
                Some(value) => value,
                None => words.next().map_or("", String::as_str),
            };
            let is_anonymous_volume = matches!(name, "-v" | "--volume") && !value.contains(':');
            if !is_anonymous_volume && !HARMLESS_OPTIONS.split_whitespace().any(|known| known == name) {
                return Some(name);
            }
        }
        None
    }

    /// Adds the options to a `run` command. The variables go through its stdin, or its environment if they span lines.
    pub fn add_to(self, run: &mut Process) -> Result<(), MachineError> {
        let mut lines = String::new();
        for (name, value) in self.env {
            if name.is_empty() || name.contains(|c: char| !c.is_ascii_alphanumeric() && !"_.-:".contains(c)) {
                return Err(MachineError::Failed(format!("`{name}` cannot be the name of a container's variable")));
            }
            let fits_on_a_line = !value.contains(['\n', '\r']) && name.len() + value.len() < MAX_LINE_BYTES;
            if fits_on_a_line {
                lines += &format!("{name}={value}\n");
            } else if affects_client(&name) {
                return Err(MachineError::Failed(format!("a container's `{name}` must be one short line")));
            } else {
                run.argv.push(format!("--env={name}"));
                run.set_env(name, value);
            }
        }
        if !lines.is_empty() {
            run.argv.push("--env-file=/dev/stdin".into());
            run.input = Some(lines);
        }
        run.argv.extend(self.arguments);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(options: &str, settings: &MachineSettings) -> Result<Process, MachineError> {
        let options = shlex::split(options).unwrap();
        let spec = ContainerSpec { image: "image".into(), options, ..ContainerSpec::default() };
        let mut run = Process::default();
        Options::of(&spec, settings)?.add_to(&mut run).map(|()| run)
    }

    #[test]
    fn no_variable_has_its_value_in_the_command_line() {
        let run = command("-e A=1 -eB=2 --env=C=3=4 --cpus 2 --env 'D=5\n6' -e E", &Default::default()).unwrap();
        assert_eq!(run.argv, ["--env=D", "--env-file=/dev/stdin", "--cpus", "2", "-e", "E"]);
        assert_eq!(run.input.unwrap(), "A=1\nB=2\nC=3=4\n");
        assert!(command("-e 'LD_PRELOAD=a\nb'", &Default::default()).is_err());
    }

    #[test]
    fn a_fork_gets_no_option_and_no_volume() {
        let confinement = Some(pipewright_config::Confinement { plain_containers: true, ..Default::default() });
        let fork = MachineSettings { confinement, ..Default::default() };
        assert!(command("", &fork).is_ok() && command("--cpus 2", &fork).is_err());
        let volume = ContainerSpec { image: "image".into(), volumes: vec!["/data".into()], ..ContainerSpec::default() };
        assert!(Options::of(&volume, &fork).is_err());
    }

    #[test]
    fn without_the_socket_no_option_reaches_the_machine() {
        let closed = MachineSettings { docker_socket: Some(false), ..Default::default() };
        assert!(command("--init --cpus 2 -v /data --health-cmd 'a b' -u0", &closed).is_ok());
        for options in ["--privileged", "-v /:/host", "-v/:/host", "--init --pid=host", "--mount type=bind", "-tv /:/h"]
        {
            assert!(command(options, &closed).is_err(), "{options}");
        }
    }
}
