//! The prompt of `--debug` and `--break`.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pipewright_config::Selection;
use pipewright_engine::{DebugChoice, DebugStop, Debugger, Process, Shell, ShellEnd};
use pipewright_source::printable;

use crate::output::style::{BOLD, CYAN, paint};
use crate::output::{feed, terminal};

pub struct Prompt {
    breaks: Vec<String>,
    /// After an abort, the run is not stopped again.
    aborted: AtomicBool,
}

pub fn greeting(place: &str, process: &Process) -> String {
    let mut hints = Vec::new();
    if !process.files.is_empty() {
        hints.push("$STEP_SCRIPT is its script");
    }
    if !process.argv.is_empty() {
        hints.push("\"$STEP_RUN\" runs it");
    }
    hints.push("`exit` leaves");
    format!("{}\n{}.", paint(CYAN.bold(), format!("A shell at {}", printable(place))), hints.join(", "))
}

/// Tells the user how to bring what they have edited in a shell into the project.
pub fn offer_patch(end: &ShellEnd) {
    let Some(file) = &end.patch_file else { return };
    let file = file.to_string_lossy();
    let command = format!("git apply {}", shlex::try_quote(&file).unwrap_or_default());
    let edits = printable(&end.new_edits.describe()).into_owned();
    terminal::say(&format!("{edits}.\nTo keep the patch, run this in the project's root:\n  {}", printable(&command)));
}

impl Prompt {
    pub fn new(breaks: Vec<String>) -> Self {
        Self { breaks, aborted: false.into() }
    }
}

impl Debugger for Prompt {
    fn breaks_at(&self, names: &[&str]) -> bool {
        self.breaks.iter().any(|pattern| Selection::fits(pattern, names))
    }

    fn prompt(&self, stop: &DebugStop<'_>, shell: Shell<'_>) -> DebugChoice {
        feed::catch_up();
        let mut terminal_lock = terminal::TerminalLock::acquire();
        if self.aborted.load(Relaxed) || stop.cancel.is_canceled() {
            return if stop.failure.is_some() { DebugChoice::Abort } else { DebugChoice::Run };
        }
        let (when, run) = match stop.failure {
            Some(failure) => (format!("which failed: {failure}"), "[r]etry"),
            None => ("before it runs".into(), "[r]un"),
        };
        let question = paint(BOLD, format!("{run}, [s]kip, [a]bort, or s[h]ell again? "));
        // The shell opens once before the first question is asked.
        let mut answer = Some("h".to_string());
        loop {
            match answer.as_deref().map(str::trim) {
                Some("h" | "shell") => {
                    terminal::say(&greeting(&format!("{} > {}, {when}", stop.job, stop.step), stop.process));
                    match shell(&mut io::stderr()) {
                        Ok(end) => offer_patch(&end),
                        Err(error) => terminal::say(&format!("the shell failed: {}", printable(&error.to_string()))),
                    }
                }
                Some("r" | "retry" | "run") => return DebugChoice::Run,
                Some("s" | "skip") => return DebugChoice::Skip,
                Some("a" | "abort") | None => {
                    self.aborted.store(true, Relaxed);
                    return DebugChoice::Abort;
                }
                Some(_) => {}
            }
            answer = terminal_lock.ask(&question, stop.cancel);
        }
    }
}
