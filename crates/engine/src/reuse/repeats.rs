//! Asking before a resumed run publishes or deploys a second time.

use crate::Run;

/// What becomes of the steps in question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Repeats {
    Run,
    Skip,
    /// Nobody could be asked. It holds the message for the user.
    Refuse(String),
}

impl Repeats {
    /// The reason that a step is given if it is skipped.
    pub const DECLINED: &str = "it has run before, and you chose not to repeat it";
}

impl Run {
    /// `steps` names those that publish or deploy, have passed, and would run again.
    pub fn confirm_repeats(&self, steps: &[String]) -> Repeats {
        if steps.is_empty() || !self.is_resumed() || self.settings().inputs.may_publish_again {
            return Repeats::Run;
        }
        let names: Vec<String> = steps.iter().map(|step| format!("`{step}`")).collect();
        let problem = format!("resuming would repeat {}, which may publish or deploy", names.join(", "));
        let answer = self.ask(&format!("{problem}. Repeat? With `n` it is skipped. [y/n] "), self.cancel());
        match answer.map(|answer| answer.trim().to_lowercase()).as_deref() {
            Some("y" | "yes") => Repeats::Run,
            Some("n" | "no") => Repeats::Skip,
            _ => Repeats::Refuse(format!("{problem}; add --yes to repeat it, or --skip-step NAME to leave it out")),
        }
    }
}
