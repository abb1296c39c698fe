//! A state folder on a small tmpfs. The mount is in a namespace of its own, and ends with it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::{Output, Project};

pub(crate) struct Namespace {
    /// It lives until its stdin closes, as that does however the test ends.
    holder: Child,
}

impl Namespace {
    fn new() -> Self {
        let mut holder = Command::new("unshare");
        holder.args(["--map-root-user", "--mount", "sh", "-c", "echo; exec cat"]);
        let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(holder.stdout.take().unwrap()).lines().next().expect("a mount namespace").unwrap();
        Self { holder }
    }

    /// A command that runs its further arguments inside, in the project's root.
    pub(crate) fn enter(&self, project: &Project) -> Command {
        let mut enter = project.program("nsenter");
        enter.args(["--user", "--mount", "--preserve-credentials", "--target", &self.holder.id().to_string()]);
        enter.args(["env", "--chdir"]).arg(project.root());
        enter
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        let _ = self.holder.wait();
    }
}

impl Project {
    /// From here on, only [`Self::command`] and [`Self::shell`] see what is in the state folder. It needs `unshare`.
    pub fn on_small_disk(mut self, mib: u32) -> Self {
        self.namespace = Some(Namespace::new());
        self.shell(&format!(r#"mkdir "$PIPEWRIGHT_HOME" && mount -t tmpfs -o size={mib}m tmpfs "$PIPEWRIGHT_HOME""#));
        self
    }

    /// Runs a script, which must succeed, where `pipewright` runs.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Output {
        let output = self.beside_the_state("sh".as_ref()).args(["-c", script]).output().unwrap();
        Output::from(output).code(0)
    }
}
