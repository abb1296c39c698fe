//! Reading and validating `agent`, `environment`, `options`, `when`, `post` and their kin.

use std::collections::HashSet;

use pipewright_groovy::ast::{Access, Call, Expr, ExprKind, StmtKind};
use pipewright_source::Diagnostic;

use super::conditions::POST;
use super::model::{Directive, Settings, WhenPosition};
use super::reader::{Item, Reader};
use crate::steps;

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

/// The options that are neither steps nor job properties.
pub const OWN_OPTIONS: &[&str] = &[
    "checkoutToSubdirectory",
    "disableRestartFromStage",
    "newContainerPerStage",
    "parallelsAlwaysFailFast",
    "skipDefaultCheckout",
    "skipStagesAfterUnstable",
];

/// One `NAME = value` of an `environment` section.
struct Assignment {
    name: String,
    value: Expr,
    /// The other names that `value` reads.
    mentions: HashSet<String>,
}

impl Reader<'_> {
    pub fn settings(&mut self, sections: &[Item]) -> Settings {
        let mut settings = Settings::default();
        for &item in sections {
            match item.name {
                "agent" => settings.agent = self.agent(item),
                "environment" => self.environment(item, &mut settings),
                "options" => {
                    settings.options = self.items(item, &[]).into_iter().map(|option| self.option(option)).collect()
                }
                "tools" => settings.tools = self.tree_of(item),
                "input" => settings.input = self.input(item),
                "when" => self.when(item, &mut settings),
                "failFast" => settings.fail_fast = item.is_set(),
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

    pub fn tree_of(&mut self, section: Item) -> Vec<Directive> {
        self.items(section, &[]).into_iter().map(|item| self.tree(item)).collect()
    }

    /// An unknown option may be a plugin's, so it is an error only if its name is close to a known one.
    fn option(&mut self, item: Item) -> Directive {
        let known = || {
            OWN_OPTIONS
                .iter()
                .copied()
                .chain(steps::symbol_names())
                .chain(steps::names().filter(|name| steps::takes_body(name)))
        };
        if !known().any(|name| name == item.name) {
            let found = match pipewright_source::closest(item.name, known()) {
                Some(near) => Diagnostic::error(format!("there is no option `{}`", item.name))
                    .help(format!("did you mean `{near}`?")),
                None => Diagnostic::warning(
                    "unknown-option",
                    format!("the option `{}` is not known, and has no effect here", item.name),
                ),
            };
            self.diagnostics.push(found.at(&item.at.span(self.file)));
        }
        self.directive(item, vec![])
    }

    fn agent(&mut self, item: Item) -> Option<Directive> {
        if item.block.is_none() {
            return match item.args.first().and_then(Expr::as_path).as_deref() {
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
            _ if kind.block.is_none_or(<[_]>::is_empty) => return Some(self.tree(kind)),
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
        written.into_iter().map(|setting| self.tree(setting)).collect()
    }

    fn environment(&mut self, item: Item, settings: &mut Settings) {
        let mut seen = HashSet::new();
        let mut pending = vec![];
        for statement in self.statements(item) {
            let assignment = match &statement.kind {
                StmtKind::Expr(Expr { kind: ExprKind::Assign(target, None, value), .. }) => {
                    target.as_path().filter(|it| !it.contains('.')).zip(Some(value))
                }
                _ => None,
            };
            let Some((name, value)) = assignment else {
                self.error(statement.at, "`environment` takes only NAME = value");
                continue;
            };
            if !seen.insert(name.clone()) {
                self.error(statement.at, format!("the variable `{name}` is set twice"));
            }
            if let Some(("credentials", [id])) = value.as_plain_call() {
                let at = value.at;
                let text = |text: &str| Expr::literal(text, at);
                let named = Expr {
                    kind: ExprKind::Map(vec![
                        (Some(text("credentialsId")), id.clone()),
                        (Some(text("variable")), text(&name)),
                    ]),
                    at,
                };
                let binding = Call {
                    target: None,
                    name: text(steps::DECLARED_CREDENTIAL),
                    access: Access::Plain,
                    args: vec![named],
                };
                settings.credentials.push(self.value(Expr { kind: ExprKind::Call(binding.into()), at }));
                continue;
            }
            let mut value = (**value).clone();
            let mut mentions = HashSet::new();
            value.visit(&mut |part| {
                if let Some(path) = part.as_path() {
                    mentions.insert(path.trim_start_matches("env.").to_string());
                }
                true
            });
            mentions.remove(&name);
            pending.push(Assignment { name, value, mentions });
        }
        // Each variable is set after those that it mentions. A cycle is broken at the first one that is left.
        while !pending.is_empty() {
            let is_pending = |name: &String| pending.iter().any(|it| it.name == *name);
            let ready = pending.iter().position(|it| !it.mentions.iter().any(is_pending));
            let Assignment { name, value, .. } = pending.remove(ready.unwrap_or(0));
            settings.environment.push((name, self.value(value)));
        }
    }

    fn when(&mut self, item: Item, settings: &mut Settings) {
        for written in self.items(item, &[CONDITIONS, &MOMENTS.map(|(name, _)| name)].concat()) {
            match MOMENTS.iter().find(|(name, _)| *name == written.name) {
                Some((_, moment)) if written.is_set() && *moment < settings.when_moment => {
                    settings.when_moment = *moment
                }
                Some(_) => {}
                None => settings.when.push(self.condition(written)),
            }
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
                self.directive(item, children)
            }
            _ => self.directive(item, vec![]),
        }
    }
}
