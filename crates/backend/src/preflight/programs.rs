//! Programs that a step plainly calls, and that this machine does not have.
//!
//! A false warning costs more than a missed one. So once a job has done anything that may install a program, its later
//! commands are taken on trust.

use std::collections::HashMap;
use std::path::Path;

use pipewright_config::Settings;
use pipewright_model::{Placement, PlanJob, PlanStep, Prediction};
use pipewright_source::Diagnostic;
use pipewright_worker::os;

use super::runs_here;
use super::shell::{self, SimpleCommand};
use crate::environment::find_program;
use crate::guard::{container_flag, runnable_steps, with_span};
use crate::hosted::{ADMIN_PROGRAMS, PYTHON_PROGRAMS};
use crate::quoted;

const MISSING_PROGRAM: &str = "missing-program";

const BUILTINS: &str = ". : [ [[ alias bg bind break builtin caller cd command compgen complete continue declare dirs \
    disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill let local logout mapfile \
    popd printf pushd pwd read readarray readonly return set shift shopt source suspend test times trap true type \
    typeset ulimit umask unalias unset wait";

/// These run other code, which may install anything.
const SCRIPT_RUNNERS: [&str; 8] = [".", "source", "eval", "alias", "sh", "bash", "zsh", "pwsh"];

/// A command with one of these words is taken to install something.
const INSTALLING_WORDS: [&str; 10] =
    ["install", "reinstall", "add", "-i", "--install", "--global", "-g", "global", "enable", "activate"];

/// With one of these words, a package manager for Node installs outside the project.
const GLOBAL_WORDS: [&str; 4] = ["-g", "--global", "global", "link"];

/// No step can install these, since they belong to one family of systems.
const DEBIAN_TOOLS: [&str; 5] = ["apt", "apt-get", "apt-cache", "apt-key", "dpkg"];

pub fn missing(jobs: &[&PlanJob], settings: &Settings) -> Vec<Diagnostic> {
    let mut search = ProgramSearch::default();
    for job in jobs {
        if !job.shares_machine {
            search.may_have_installed = false;
            search.may_have_powershell = false;
        }
        if sets_path(job, settings) {
            continue;
        }
        for step in runnable_steps(job).filter(|step| runs_here(job, step)) {
            search.check_step(job, step);
        }
    }
    search.warnings
}

fn sets_path(job: &PlanJob, settings: &Settings) -> bool {
    let pool = match &job.placement {
        Placement::Backend { pool: Some(name), .. } => settings.site.machines.pools.get(name),
        _ => None,
    };
    settings.inputs.env.contains_key("PATH") || pool.is_some_and(|pool| pool.env.contains_key("PATH"))
}

#[derive(Default)]
struct ProgramSearch {
    may_have_installed: bool,
    may_have_powershell: bool,
    /// Whether each program that has been looked for is on the `PATH`.
    on_path: HashMap<String, bool>,
    warned_of: Vec<String>,
    warnings: Vec<Diagnostic>,
}

impl ProgramSearch {
    fn check_step(&mut self, job: &PlanJob, step: &PlanStep) {
        if step.needs.powershell && !self.may_have_powershell && !self.is_on_path("pwsh") {
            self.warn("pwsh", "install PowerShell 7", step);
        }
        self.may_have_installed |= step.needs.may_add_programs;
        let Some(script) = step.script() else { return };
        self.may_have_powershell |= script.to_lowercase().contains("powershell");
        // A step that only a run can decide on is often one for another system.
        let is_checked = step.needs.shell && step.prediction == Prediction::Run;
        let parsed = shell::parse(script);
        for command in &parsed.commands {
            if is_checked && parsed.depends_on(command) {
                self.check_command(job, step, command);
            }
            self.may_have_installed |= may_install(command);
        }
    }

    fn check_command(&mut self, job: &PlanJob, step: &PlanStep, command: &SimpleCommand) {
        let program = command.program();
        let is_debian_tool = DEBIAN_TOOLS.contains(&program);
        let is_plain_name =
            !program.is_empty() && program.chars().all(|c| c.is_ascii_alphanumeric() || "_-.+".contains(c));
        let is_builtin = BUILTINS.split_whitespace().any(|builtin| builtin == program);
        if !is_plain_name || is_builtin || (self.may_have_installed && !is_debian_tool) || self.is_on_path(program) {
            return;
        }
        let is_hosted = job.hosted_image.is_some();
        let has_stand_in = is_hosted && PYTHON_PROGRAMS.contains(&program) && self.is_on_path("python3");
        let is_admin_program = ADMIN_PROGRAMS.iter().any(|folder| os::is_program(&Path::new(folder).join(program)));
        if has_stand_in || (is_admin_program && (is_hosted || command.is_under_sudo)) {
            return;
        }
        let fix = if is_debian_tool {
            format!("run the job where there is one, with {}", container_flag(job))
        } else {
            "install it".into()
        };
        self.warn(program, &fix, step);
    }

    fn is_on_path(&mut self, program: &str) -> bool {
        *self.on_path.entry(program.into()).or_insert_with(|| find_program(program).is_some())
    }

    /// There is one warning for each program, however many steps call it.
    fn warn(&mut self, program: &str, fix: &str, step: &PlanStep) {
        if self.warned_of.iter().any(|known| known == program) {
            return;
        }
        self.warned_of.push(program.into());
        let message = format!("the step `{}` needs `{program}`, which is not installed on this machine", step.name);
        let help = format!("{fix}, or leave the step out with --skip-step {}", quoted(&step.name));
        self.warnings.push(with_span(Diagnostic::warning(MISSING_PROGRAM, message).help(help), step));
    }
}

fn may_install(command: &SimpleCommand) -> bool {
    let program = command.program();
    let has_word = |words: &[&str]| command.words.iter().any(|word| words.contains(&word.as_str()));
    let names_the_path = |word: &String| ["PATH", "prependpath", "/bin"].iter().any(|part| word.contains(part));
    // The program may be a script of the project's, or be named by a variable.
    let runs_other_code = SCRIPT_RUNNERS.contains(&program) || program.contains(['/', '$']);
    let installs = match program {
        // `git add` and `git config --global` install nothing.
        "git" => false,
        // `npm install` and `sed -i` change only the project, and so put nothing on the `PATH`.
        "npm" | "yarn" | "pnpm" | "sed" => has_word(&GLOBAL_WORDS),
        _ => has_word(&INSTALLING_WORDS),
    };
    runs_other_code || installs || command.assignments.iter().chain(&command.words).any(names_the_path)
}
