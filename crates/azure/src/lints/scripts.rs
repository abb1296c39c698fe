//! Macros in steps: misspelt names, and text that should not be pasted into a script.

use std::collections::HashMap;

use pipewright_azure_language::{self as language, Action, Legs, Pipeline, Step, Text, narrow};
use pipewright_backend::guard::{METADATA_ADDRESS, metadata_address};
use pipewright_config::Request;
use pipewright_source::{Diagnostic, is_typo_of};

use crate::{macros, predefined};

/// Whoever opens a pull request or pushes a commit chooses these.
const UNTRUSTED_VARIABLES: [&str; 7] = [
    "Build.SourceVersionMessage",
    "Build.SourceVersionAuthor",
    "Build.SourceBranch",
    "Build.SourceBranchName",
    "Build.RequestedFor",
    "Build.RequestedForEmail",
    "System.PullRequest.SourceBranch",
];
const MARK: &str = "##vso[";
const SCRIPT_INPUTS: [&str; 3] = ["script", "inlineScript", "inline"];
/// Past this many variables, comparing each macro with all of them would take too long.
const MAX_COMPARED: usize = 5000;

/// The names in a script's `task.setvariable` commands.
pub fn variables_set_by(script: &str) -> impl Iterator<Item = &str> {
    memchr::memmem::find_iter(script.as_bytes(), MARK).filter_map(|at| {
        let header = script[at + MARK.len()..].split([']', '\n', '#']).next()?;
        let (_, name) = header
            .split([' ', ';'])
            .filter_map(|it| it.split_once('='))
            .find(|(key, _)| key.eq_ignore_ascii_case("variable"))?;
        Some(name)
    })
}

struct DefinedVariable {
    /// The name as it was first written.
    name: String,
    secret: bool,
}

pub struct Names {
    /// Every variable that is defined anywhere in a pipeline, by its name in lower case.
    defined: HashMap<String, DefinedVariable>,
    /// What each undefined name is one edit away from.
    meant: HashMap<String, Option<String>>,
    is_template: bool,
}

impl Names {
    pub fn new(pipeline: &Pipeline, request: Request<'_>) -> Self {
        let mut names = HashMap::new();
        let mut add = |name: &str, secret| {
            names.entry(name.to_lowercase()).or_insert_with(|| DefinedVariable { name: name.into(), secret });
        };
        for variable in predefined::at_queue_time(request, None).iter() {
            add(&variable.name, variable.secret);
        }
        for name in predefined::OF_JOBS.iter().chain(&UNTRUSTED_VARIABLES) {
            add(name, false);
        }
        for group in request.settings.azure.groups.values() {
            for name in group.vars.keys() {
                add(name, false);
            }
            for name in group.secrets.keys() {
                add(name, true);
            }
        }
        let jobs = || pipeline.stages.iter().flat_map(|stage| &stage.jobs);
        let units = pipeline.stages.iter().map(|stage| &stage.unit).chain(jobs().map(|job| &job.unit));
        for variable in pipeline.variables.iter().chain(units.flat_map(|unit| &unit.variables)) {
            if let language::Variable::Value { name, .. } = variable {
                add(name, false);
            }
        }
        for job in jobs() {
            if let Legs::Matrix(legs) = &job.legs {
                for (name, _) in legs.iter().flat_map(|(_, values)| values) {
                    add(name, false);
                }
            }
            for (step, (_, input)) in job.steps().flat_map(|step| step.inputs.iter().map(move |input| (step, input))) {
                for name in variables_set_by(input) {
                    add(name, false);
                    if let Some(step) = &step.name {
                        add(&format!("{}.{name}", &**step), false);
                    }
                }
            }
        }
        Self { defined: names, meant: HashMap::new(), is_template: pipeline.is_template }
    }

    pub fn lint(&mut self, step: &Step) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        for (index, (key, text)) in step.inputs.iter().chain(&step.env).enumerate() {
            let is_input = index < step.inputs.len() && matches!(step.action, Action::Task(_));
            let is_script = is_input && SCRIPT_INPUTS.iter().any(|name| name.eq_ignore_ascii_case(key));
            for (place, name) in macros::find(text).filter(|(_, name)| could_be_variable(name)) {
                let warning =
                    self.misspelt_macro(name).or_else(|| if is_script { self.unsafe_in_script(name) } else { None });
                found.extend(warning.map(|warning| warning.at(&narrow(&text.span, &text[place]))));
            }
            found.extend(metadata(text));
        }
        found
    }

    fn misspelt_macro(&mut self, name: &str) -> Option<Diagnostic> {
        if self.defined.len() > MAX_COMPARED || self.defined.contains_key(&name.to_lowercase()) {
            return None;
        }
        // A template's caller may well define `_Team` beside `Team`, or `AgentName` beside `Agent.Name`.
        let bare = |name: &str| name.to_lowercase().replace(['.', '_', '-'], "");
        let is_meant = |known: &&String| is_typo_of(name, known) && !(self.is_template && bare(name) == bare(known));
        let nearest = || self.defined.values().map(|known| &known.name).filter(is_meant).min().cloned();
        let meant = self.meant.entry(name.into()).or_insert_with(nearest).as_ref()?;
        let warning = Diagnostic::warning(
            "misspelt-macro",
            format!("no variable `{name}` is defined, so `$({name})` is left as it is"),
        );
        Some(warning.help(format!("did you mean `$({meant})`?")))
    }

    fn unsafe_in_script(&self, name: &str) -> Option<Diagnostic> {
        let environment = crate::variables::environment_name(name);
        let lower = name.to_lowercase();
        // A secret is never written in the YAML, so one that this site lacks can be told only by its name.
        let sounds_secret = ["token", "password", "secret"].iter().any(|word| lower.ends_with(word));
        if self.defined.get(&lower).map_or(sounds_secret, |known| known.secret) {
            let warning = Diagnostic::warning(
                "secret-in-script",
                format!("the secret `{name}` is written into the script's file"),
            );
            return Some(warning.help(format!("map it under `env`, as `{environment}: $({name})`, and read that")));
        }
        let message = format!("`{name}` is an outsider's text, and here it becomes part of the script's code");
        let help = format!("read the environment variable {environment} instead");
        UNTRUSTED_VARIABLES
            .iter()
            .any(|it| it.eq_ignore_ascii_case(name))
            .then(|| Diagnostic::warning("script-injection", message).help(help))
    }
}

/// Anything else inside `$( )` is a shell's command substitution.
fn could_be_variable(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
}

fn metadata(text: &Text) -> Option<Diagnostic> {
    let address = metadata_address(text)?;
    let warning = Diagnostic::warning(
        METADATA_ADDRESS,
        format!("{address} is where a cloud hands out its machine's credentials"),
    );
    Some(warning.at(&narrow(&text.span, address)).help("`run` refuses this step unless it is skipped or allowed"))
}
