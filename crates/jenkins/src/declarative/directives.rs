//! Reading and validating `agent`, `input`, `when` and `post`, and handing the other sections of a stage on.

use pipewright_groovy::ast::Expr;
use pipewright_groovy::compile_pattern;

use super::conditions::POST;
use super::model::{Directive, Settings, WhenPosition};
use super::reader::{Item, Reader};
use crate::calls::main_argument;
use crate::signatures;

const DOCKER: &[&str] =
    &["label", "args", "registryUrl", "registryCredentialsId", "customWorkspace", "reuseNode", "containerPerStageRoot"];
const CONDITIONS: &[&str] = &[
    "allOf",
    "anyOf",
    "branch",
    "buildingTag",
    "changeRequest",
    "changelog",
    "changeset",
    "environment",
    "equals",
    "expression",
    "isRestartedRun",
    "not",
    "tag",
    "triggeredBy",
];
const MOMENTS: [(&str, WhenPosition); 3] = [
    ("beforeOptions", WhenPosition::Options),
    ("beforeInput", WhenPosition::Input),
    ("beforeAgent", WhenPosition::Agent),
];

impl Reader<'_> {
    pub fn settings(&mut self, sections: &[Item], in_stage: bool) -> Settings {
        let mut settings = Settings::default();
        for &item in sections {
            match item.name {
                "agent" => settings.agent = self.agent(item),
                "environment" => self.environment(item, &mut settings),
                "options" => settings.options = self.options(item, in_stage),
                "tools" => settings.tools = self.tools(item),
                "input" => settings.input = self.input(item),
                "when" => self.when(item, &mut settings),
                "failFast" => settings.fail_fast = self.flag(item),
                "post" => {
                    let written = self.sections(item, POST);
                    let in_order =
                        POST.iter().filter_map(|name| Some((*name, *written.iter().find(|it| it.name == *name)?)));
                    settings.post = in_order.map(|(name, block)| (name, self.steps(block))).collect();
                }
                _ => {}
            }
        }
        settings
    }

    fn agent(&mut self, item: Item) -> Option<Directive> {
        if item.block.is_none() {
            let word = if let [only] = item.args { only.as_text().map(String::from).or(only.as_path()) } else { None };
            return match word.as_deref() {
                Some("any") => Some(self.directive(Item { name: "any", args: &[], ..item }, vec![])),
                Some("none") => None,
                _ => {
                    self.error(item.at, "`agent` takes `any`, `none` or a block such as `{ label 'linux' }`");
                    None
                }
            };
        }
        let kinds = self.items(item, &["label", "node", "docker", "dockerfile", "kubernetes"]);
        for extra in kinds.iter().skip(1) {
            self.error(extra.at, "`agent` takes only one kind of agent");
        }
        let kind = *kinds.first()?;
        let (allowed, required) = match kind.name {
            _ if kind.block.is_none() => return Some(self.tree(kind)),
            "dockerfile" if kind.block.is_some_and(<[_]>::is_empty) => return Some(self.tree(kind)),
            "docker" => ([DOCKER, &["image", "alwaysPull"]].concat(), Some("image")),
            "dockerfile" => ([DOCKER, &["filename", "dir", "additionalBuildArgs"]].concat(), None),
            "kubernetes" => return Some(self.tree(kind)),
            _ => (vec!["label", "customWorkspace", "retries"], Some("label")),
        };
        let written = self.sections(kind, &allowed);
        if let Some(required) = required.filter(|name| !written.iter().any(|it| it.name == *name)) {
            self.error(kind.at, format!("a `{}` agent needs `{required}`", kind.name));
        }
        let children = written.into_iter().map(|setting| self.tree(setting)).collect();
        Some(self.directive(kind, children))
    }

    fn input(&mut self, item: Item) -> Vec<Directive> {
        let written = self.sections(item, &["message", "id", "ok", "submitter", "submitterParameter", "parameters"]);
        if !written.iter().any(|it| it.name == "message") {
            self.error(item.at, "`input` needs a `message`");
        }
        let read = |setting: Item| match setting.name {
            "parameters" => {
                let parameters = self.parameters(setting);
                self.directive(setting, parameters)
            }
            _ => self.tree(setting),
        };
        written.into_iter().map(read).collect()
    }

    fn when(&mut self, section: Item, settings: &mut Settings) {
        let items = self.items(section, &[CONDITIONS, &MOMENTS.map(|(name, _)| name)].concat());
        for &item in &items {
            let Some((_, moment)) = MOMENTS.iter().find(|(name, _)| *name == item.name) else {
                settings.when.push(self.condition(item));
                continue;
            };
            let is_set = self.flag(item);
            if is_set && *moment < settings.when_moment {
                settings.when_moment = *moment;
            }
        }
        if settings.when.is_empty() && !items.is_empty() {
            self.error(section.at, "`when` needs a condition");
        }
    }

    fn condition(&mut self, item: Item) -> Directive {
        match item.name {
            "expression" => {
                let body = self.statements(item).to_vec();
                Directive { name: item.name.into(), args: self.code(body, item.at), children: vec![] }
            }
            "not" | "allOf" | "anyOf" => {
                let children: Vec<_> =
                    self.items(item, CONDITIONS).into_iter().map(|child| self.condition(child)).collect();
                if item.name == "not" && children.len() > 1 {
                    self.error(item.at, "`not` takes one condition");
                }
                if !item.args.is_empty() {
                    self.error(item.at, format!("`{}` takes only a block of conditions", item.name));
                }
                self.directive(item, children)
            }
            _ => {
                if item.block.is_some_and(|block| !block.is_empty()) {
                    self.error(item.at, format!("`{}` cannot hold other conditions", item.name));
                }
                self.check_arguments(signatures::CONDITION, item);
                self.check_changelog_pattern(item);
                self.directive(item, vec![])
            }
        }
    }

    fn check_changelog_pattern(&mut self, item: Item) {
        if item.name == "changelog"
            && let Some(pattern) = main_argument(item.args, "pattern").and_then(Expr::as_text)
            && let Err(thrown) = compile_pattern(pattern, false)
        {
            let cause = thrown.message().unwrap_or_default();
            self.error(item.at, format!("`{pattern}` is not a regular expression: {cause}"));
        }
    }
}
