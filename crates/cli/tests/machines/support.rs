//! What the tests of machines share.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use pipewright_backend::survey::find_program;
use pipewright_testkit::{Output, Project, Refusal, Value, json, project};

pub const NOBODY: u32 = 65534;

/// JSON is YAML, and saves the scripts from being indented.
pub fn pipeline(document: Value) -> Project {
    project!().file("azure-pipelines.yml", format!("{document:#}")).commit()
}

pub fn script(text: &str) -> Project {
    pipeline(json!({ "steps": [{ "bash": text }] }))
}

/// The folder of tools, which every job may write in. Tests and steps meet there, as `$MEET`.
pub fn with_meeting_place(project: Project) -> (Project, PathBuf) {
    let place = project.state().join("tools");
    fs::create_dir_all(&place).unwrap();
    (project.env("MEET", &place), place)
}

/// Puts a `bwrap` ahead of the real one that runs `guard` first.
pub fn with_bwrap_behind(project: Project, guard: &str) -> Project {
    let real = find_program("bwrap").unwrap_or_default();
    project.write("../bin/bwrap", format!("#!/bin/sh\n{guard}\nexec '{}' \"$@\"\n", real.display()));
    let path = format!("{}/bin:{}", project.scratch().display(), std::env::var("PATH").unwrap());
    project.env("PATH", path)
}

pub fn without_sandbox(project: Project) -> Project {
    project.refusing(Refusal::NamespacesAndLandlock).env("PIPEWRIGHT_BACKEND", "auto")
}

/// A `PATH` with nothing on it but these programs.
pub fn with_only(project: Project, programs: &[&str]) -> Project {
    let folder = project.scratch().join("only");
    fs::create_dir(&folder).unwrap();
    programs.iter().for_each(|name| symlink(find_program(name).unwrap(), folder.join(name)).unwrap());
    project.env("PATH", folder)
}

/// The words that start pipewright as an ordinary user, who is given the project and the Docker socket's group.
pub fn as_nobody(project: &Project) -> Vec<String> {
    // The build folder may be closed to others.
    let binary = project.scratch().join("pipewright");
    if !binary.exists() {
        fs::copy(project.binary(), &binary).unwrap();
    }
    let owned = Command::new("chown").args(["-R", &format!("{NOBODY}:{NOBODY}")]).arg(project.scratch()).status();
    assert!(owned.unwrap().success(), "this test needs root");
    let group = Path::new("/var/run/docker.sock").metadata().map_or(NOBODY, |socket| socket.gid());
    let words = format!("setpriv --reuid={NOBODY} --regid={NOBODY} --groups={group}");
    words.split(' ').map(String::from).chain([binary.display().to_string()]).collect()
}

/// Runs `pipewright ARGUMENTS` as an ordinary user. Before that, root runs the script `setup` with mounts of its own.
pub fn as_user_after(setup: &str, project: &Project, arguments: &[&str]) -> Output {
    let mut command = project.program("unshare");
    command.args(["--mount", "sh", "-ec", &format!("{setup}\nexec \"$@\""), "sh"]);
    command.args(as_nobody(project)).args(arguments).env("PIPEWRIGHT_BACKEND", "auto");
    command.output().unwrap().into()
}

/// `pipewright run --json` as an ordinary user.
pub fn run_as_user(project: &Project) -> Output {
    as_user_after("", project, &["run", "--json"])
}

/// A pipeline of these scripts, each of which stops at its first failure, on a `PATH` of the system's folders alone.
pub fn scripts_on_a_plain_system(scripts: &[&str]) -> Project {
    let steps: Vec<Value> = scripts.iter().map(|text| json!({ "bash": format!("set -e\n{text}") })).collect();
    pipeline(json!({ "steps": steps })).env("PATH", "/usr/local/bin:/usr/bin:/bin")
}

/// An argument for `sleep` that no other process has.
pub fn unique_sleep(project: &Project) -> String {
    format!("1000.{}", project.scratch().metadata().unwrap().ino())
}

pub fn is_sleeping(argument: &str) -> bool {
    let wanted = format!("sleep\0{argument}\0");
    let command_line = |entry: fs::DirEntry| fs::read(entry.path().join("cmdline")).ok();
    fs::read_dir("/proc").unwrap().flatten().filter_map(command_line).any(|found| found == wanted.as_bytes())
}

/// A run in the background.
pub struct Started {
    child: Child,
    stdout: BufReader<ChildStdout>,
    seen: String,
}

impl Started {
    pub fn run(project: &Project, arguments: &[&str]) -> Self {
        let mut command = project.command(&[&["run", "--json"], arguments].concat());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child, seen: String::new() }
    }

    /// Reads its events until one holds `text`.
    #[track_caller]
    pub fn until(mut self, text: &str) -> Self {
        while !self.seen.contains(text) {
            assert_ne!(self.stdout.read_line(&mut self.seen).unwrap(), 0, "no {text:?} in\n{}", self.seen);
        }
        self
    }

    /// Reads until a step has printed `@@ ready`.
    #[track_caller]
    pub fn ready(self) -> Self {
        self.until("\"@@ ready\"")
    }

    pub fn signal(self, name: &str) -> Self {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self
    }

    pub fn finish(mut self) -> Output {
        self.stdout.read_to_string(&mut self.seen).unwrap();
        Output { stdout: self.seen, ..self.child.wait_with_output().unwrap().into() }
    }
}
