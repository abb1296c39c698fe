//! Scripts that plainly publish something. Unlike a task, a script cannot be recorded in place of being run.

use pipewright_model::PlanStep;
use pipewright_source::Diagnostic;

use super::shell::{self, SimpleCommand};
use crate::guard::with_span;
use crate::quoted;

/// Each entry has the programs that publish when they are given one of its words.
const PUBLISHERS: [(&[&str], &[&str]); 7] = [
    (&["twine", "anaconda", "maturin"], &["upload"]),
    (
        &["npm", "yarn", "pnpm", "lerna", "vsce", "cargo", "poetry", "flit", "hatch", "uv", "pdm", "maturin"],
        &["publish"],
    ),
    (&["docker", "docker-compose", "podman", "buildah", "helm"], &["push", "--push"]),
    (&["gem", "nuget", "dotnet"], &["push"]),
    (&["mvn", "mvnw"], &["deploy"]),
    (&["gradle", "gradlew"], &["publish"]),
    (&["codecovcli"], &["upload-process", "do-upload"]),
];

/// These do nothing but upload coverage.
const COVERAGE_UPLOADERS: [&str; 4] = ["codecov", "coveralls", "codeclimate-test-reporter", "goveralls"];

/// These run the program that follows them.
const RUNNERS: [&[&str]; 8] = [
    &["npx"],
    &["uvx"],
    &["pipx", "run"],
    &["uv", "run"],
    &["poetry", "run"],
    &["python", "-m"],
    &["python3", "-m"],
    &["bundle", "exec"],
];

/// Like [`PUBLISHERS`], for programs that change a running system. A pipeline may well do that to one of its own, so they
/// get no warning.
const DEPLOYERS: [(&[&str], &[&str]); 6] = [
    (&["kubectl", "oc"], &["apply", "create", "replace", "rollout", "set", "patch", "delete"]),
    (&["helm"], &["install", "upgrade"]),
    (&["terraform", "tofu", "pulumi"], &["apply", "up", "destroy"]),
    (&["az", "aws", "gcloud", "gsutil", "azcopy"], &["deploy", "deployment", "upload", "upload-batch", "cp", "sync"]),
    (&["git"], &["push"]),
    (&["make", "npm", "yarn", "cdk", "sam", "serverless", "firebase", "netlify", "fly", "wrangler"], &["deploy"]),
];

/// A program or script is taken to send something if its name starts with one of these.
const SENDERS: [&str; 6] = ["deploy", "publish", "upload", "scp", "sftp", "ansible-playbook"];

/// Whether a script plainly does something that must not be repeated unasked.
pub fn publishes_or_deploys(script: &str) -> bool {
    shell::parse(script).commands.iter().any(|command| publishing_command(command).is_some() || deploys(command))
}

fn deploys(command: &SimpleCommand) -> bool {
    let is_interpreter =
        |word: &&String| matches!(word.as_str(), "exec" | "sh" | "bash" | "python" | "python3" | "node");
    let mut words = command.words.iter().skip_while(is_interpreter).map(String::as_str);
    let program = words.next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let is_verb = |word| DEPLOYERS.iter().any(|(programs, verbs)| programs.contains(&program) && verbs.contains(&word));
    SENDERS.iter().any(|start| program.starts_with(start)) || words.any(is_verb)
}

pub fn warning(step: &PlanStep) -> Option<Diagnostic> {
    let what = shell::parse(step.script()?).commands.iter().find_map(publishing_command)?;
    let message = format!("the step `{}` publishes with `{what}`, and would do so from this machine", step.name);
    let help = format!("leave it out with --skip-step {}", quoted(&step.name));
    Some(with_span(Diagnostic::warning("publishes", message).help(help), step))
}

/// Returns the words that show that a command publishes, if it does.
fn publishing_command(command: &SimpleCommand) -> Option<String> {
    let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
    if words.contains(&"--dry-run") || words.first() == Some(&"echo") {
        return None;
    }
    // Codecov's uploader is often fetched and run in one command.
    if words.iter().any(|word| word.contains("codecov.io/bash")) {
        return Some("codecov".into());
    }
    let words = RUNNERS.iter().find_map(|runner| words.strip_prefix(*runner)).unwrap_or(&words);
    let (path, arguments) = words.split_first()?;
    let program = path.rsplit('/').next()?;
    if COVERAGE_UPLOADERS.contains(&program) {
        return Some(program.into());
    }
    if program == "gh" {
        return publishing_gh_command(arguments);
    }
    // What follows one of these words is a script's name, or another program's command line.
    let mut own_arguments = arguments.iter().take_while(|word| !matches!(**word, "run" | "run-script" | "exec" | "--"));
    let publishes =
        |word: &&&str| PUBLISHERS.iter().any(|(programs, verbs)| programs.contains(&program) && verbs.contains(word));
    own_arguments.find(publishes).map(|verb| format!("{program} {verb}"))
}

/// GitHub's client takes a subject and then a verb.
fn publishing_gh_command(arguments: &[&str]) -> Option<String> {
    match arguments {
        ["release", "create", ..] => Some("gh release create".into()),
        ["release", "upload", ..] => Some("gh release upload".into()),
        _ => None,
    }
}
