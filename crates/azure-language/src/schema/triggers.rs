//! `trigger`, `pr` and `schedules`.

use pipewright_source::Diagnostic;

use super::{Reader, field};
use crate::Node;
use crate::triggers::{Filter, Schedule, Trigger, Triggers};

impl Reader<'_> {
    pub(super) fn triggers(&mut self, root: &Node) -> Triggers {
        let schedules = self.list(field(root, "schedules"));
        Triggers {
            push: field(root, "trigger").map(|node| self.trigger(node, "`trigger`", &["tags", "batch"])),
            pull_request: field(root, "pr").map(|node| self.trigger(node, "`pr`", &["autoCancel", "drafts"])),
            schedules: schedules.iter().filter_map(|node| self.schedule(node)).collect(),
        }
    }

    fn trigger(&mut self, node: &Node, what: &str, own_keys: &[&str]) -> Trigger {
        let span = node.span.clone();
        // The short form is `none`, one branch or a list of branches.
        if node.entries().is_none() {
            let include = self.texts(Some(node));
            let is_off = matches!(&include[..], [only] if only.eq_ignore_ascii_case("none")) || include.is_empty();
            let branches = Some(Filter { include, exclude: Vec::new(), span: span.clone() });
            return Trigger {
                is_off,
                branches,
                tags: None,
                paths: None,
                batch: false,
                auto_cancel: true,
                drafts: true,
                span,
            };
        }
        self.check_keys(node, what, &[&["branches", "paths"], own_keys]);
        Trigger {
            is_off: false,
            branches: self.filter(node, "branches"),
            tags: self.filter(node, "tags"),
            paths: self.filter(node, "paths"),
            batch: self.flag(node, "batch").unwrap_or(false),
            auto_cancel: self.flag(node, "autoCancel").unwrap_or(true),
            drafts: self.flag(node, "drafts").unwrap_or(true),
            span,
        }
    }

    pub(super) fn filter(&mut self, owner: &Node, key: &str) -> Option<Filter> {
        let node = field(owner, key)?;
        let span = node.span.clone();
        if node.items().is_some() {
            return Some(Filter { include: self.texts(Some(node)), exclude: Vec::new(), span });
        }
        self.check_keys(node, &format!("`{key}`"), &[&["include", "exclude"]]);
        Some(Filter { include: self.texts(field(node, "include")), exclude: self.texts(field(node, "exclude")), span })
    }

    fn schedule(&mut self, node: &Node) -> Option<Schedule> {
        self.check_keys(node, "a schedule", &[&["cron", "displayName", "branches", "always", "batch"]]);
        if node.entries().is_some() && node.get("cron").is_none() {
            self.report(Diagnostic::error("a schedule needs a `cron`").at(&node.span));
        }
        let cron = self.text_field(node, "cron")?;
        let problem = match cron.split_whitespace().count() {
            5 => cron.parse::<croner::Cron>().err().map(|error| error.to_string()),
            count => Some(format!("it has {count} fields")),
        };
        if let Some(problem) = problem {
            let error = Diagnostic::error(format!("`{}` is not a schedule: {problem}", &*cron)).at(&cron.span);
            self.report(error.help("write five fields: minute, hour, day of the month, month, day of the week"));
        }
        Some(Schedule {
            cron,
            display_name: self.text_field(node, "displayName"),
            branches: self.filter(node, "branches"),
            always: self.flag(node, "always").unwrap_or(false),
            batch: self.flag(node, "batch").unwrap_or(false),
        })
    }
}
