//! Reading and validating `options`, `triggers`, `parameters` and `tools`. Plugins add to each of these, so a name
//! that is not known here is an error only if it is close to one that is, or belongs in another section.

use pipewright_groovy::ast::ExprKind;
use pipewright_source::{Diagnostic, closest, is_typo_of};

use super::model::Directive;
use super::reader::{Item, Reader};
use crate::calls::argument_values;
use crate::signatures::{self, Family, OPTION, PARAMETER, PROPERTY, STEP, TRIGGER};
use crate::steps;

/// Those of Declarative's own options that a stage may have too.
const OF_STAGES: [&str; 2] = ["checkoutToSubdirectory", "skipDefaultCheckout"];

/// The block steps that cannot be options, because they need a workspace or would start a part of the pipeline.
const NO_OPTIONS: &str = "configFileProvider container dir node nodejs parallel realtimeJUnit sshagent stage tee withAnt \
    withDockerContainer withDockerRegistry withGradle withMaven withSonarQubeEnv xvnc";

const TOOLS: [&str; 7] = ["ant", "dockerTool", "git", "gradle", "jdk", "maven", "nodejs"];

/// The triggers, parameters and tools of well-known plugins.
const OF_PLUGINS: &str = "GenericTrigger activeChoice base64File bitbucketPush buildSelector cmake extendedChoice gerrit \
    gitParameter gitlab go issueCommentTrigger parameterizedCron reactiveChoice sbt snapshotDependencies stashedFile \
    terraform";

/// Whether an option is a block step, which wraps the stages.
pub fn is_wrapper(name: &str) -> bool {
    steps::takes_body(name) && !NO_OPTIONS.split(' ').any(|step| step == name)
}

fn family_of_option(name: &str) -> Option<Family> {
    let own = [OPTION, PROPERTY].into_iter().find(|family| signatures::find(family, name).is_some());
    own.or(is_wrapper(name).then_some(STEP))
}

impl Reader<'_> {
    pub fn options(&mut self, section: Item, in_stage: bool) -> Vec<Directive> {
        let mut options = vec![];
        for item in self.sections(section, &[]) {
            let name = item.name;
            match family_of_option(name) {
                _ if name == "parameters" => self.error(item.at, "`parameters` is a section, and not an option"),
                _ if name == "pipelineTriggers" => self.error(item.at, "triggers belong in the section `triggers`"),
                Some(OPTION | PROPERTY) if in_stage && !OF_STAGES.contains(&name) => {
                    self.error(item.at, format!("`{name}` is an option of the whole pipeline, and not of a stage"));
                }
                Some(family) => self.check_arguments(family, item),
                None if steps::names().any(|step| step == name) => {
                    self.error(item.at, format!("the step `{name}` cannot be an option; use it among the steps"));
                }
                None => self.unknown_option(item),
            }
            options.push(self.directive_without_block(item));
        }
        options
    }

    fn unknown_option(&mut self, item: Item) {
        let own = [OPTION, PROPERTY].into_iter().flat_map(signatures::symbols_in);
        let found = match closest(item.name, own.chain(steps::names().filter(|name| is_wrapper(name)))) {
            Some(near) => {
                Diagnostic::error(format!("there is no option `{}`", item.name)).help(format!("did you mean `{near}`?"))
            }
            None => {
                let message = format!("the option `{}` is not known, and has no effect here", item.name);
                Diagnostic::warning("unknown-option", message)
            }
        };
        self.diagnostics.push(found.at(&item.at.span(self.file)));
    }

    pub fn triggers(&mut self, section: Item) -> Vec<Directive> {
        let items = self.sections(section, &[]);
        self.descriptions(TRIGGER, items)
    }

    pub fn parameters(&mut self, section: Item) -> Vec<Directive> {
        let items = self.items(section, &[]);
        self.descriptions(PARAMETER, items)
    }

    fn descriptions(&mut self, family: Family, items: Vec<Item>) -> Vec<Directive> {
        let known: Vec<&str> = signatures::symbols_in(family).collect();
        let mut directives = vec![];
        for item in items {
            self.check_name(item, family, &known);
            self.check_arguments(family, item);
            directives.push(self.directive_without_block(item));
        }
        directives
    }

    pub fn tools(&mut self, section: Item) -> Vec<Directive> {
        let mut tools = vec![];
        for item in self.items(section, &[]) {
            self.check_name(item, "tool", &TOOLS);
            self.expect_one_value(item);
            tools.push(self.directive_without_block(item));
        }
        tools
    }

    fn check_name(&mut self, item: Item, kind: &str, known: &[&str]) {
        let name = item.name;
        if known.contains(&name) || OF_PLUGINS.split(' ').any(|known| known == name) {
            return;
        }
        let is_near = |known: &&str| is_typo_of(name, known) || name.eq_ignore_ascii_case(known);
        let is_something_else = family_of_option(name).is_some() || signatures::find(TRIGGER, name).is_some();
        let found = if is_something_else || known.iter().any(is_near) {
            Diagnostic::error(format!("`{name}` is not a kind of {kind}"))
        } else {
            Diagnostic::warning(
                "unknown-option",
                format!("Jenkins refuses the {kind} `{name}` unless a plugin supplies it"),
            )
        };
        self.diagnostics.push(found.at(&item.at.span(self.file)).suggest(name, known.iter().copied()));
    }

    fn directive_without_block(&mut self, item: Item) -> Directive {
        if item.block.is_some() {
            self.error(item.at, format!("`{}` cannot have a block here", item.name));
        }
        self.check_nested_calls(item);
        self.directive(item, vec![])
    }

    /// No call among a directive's arguments may be a step that starts a part of the pipeline, or have a block.
    fn check_nested_calls(&mut self, directive: Item) {
        for value in argument_values(directive.args) {
            match Item::of(value) {
                _ if matches!(value.kind, ExprKind::Closure(_)) => {
                    self.error(value.at, "an argument here cannot be a block")
                }
                Some(call)
                    if call.block.is_some() || matches!(call.name, "node" | "parallel" | "properties" | "stage") =>
                {
                    self.error(call.at, format!("this call of `{}` cannot be an argument here", call.name));
                }
                Some(call) => self.check_nested_calls(call),
                None => {}
            }
        }
    }
}
