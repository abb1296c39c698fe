//! Reading and validating the steps of a stage, or of a `post` condition.

use std::collections::HashSet;

use pipewright_groovy::ast::{Expr, ExprKind, Stmt};
use pipewright_source::Diagnostic;

use super::model::Steps;
use super::reader::{Item, Reader};
use crate::signatures;

impl Reader<'_> {
    /// Reads a stage's `steps`, which may also be a single `parallel` step.
    pub fn steps_of_stage(&mut self, section: Item, in_parallel: bool) -> Steps {
        let only_step = if let Some([only]) = section.block { Item::of_statement(only) } else { None };
        match only_step {
            Some(parallel) if parallel.name == "parallel" => {
                self.check_parallel_step(parallel, in_parallel);
                self.unchecked_steps(section)
            }
            _ => self.steps(section),
        }
    }

    pub fn steps(&mut self, section: Item) -> Steps {
        let body = self.statements(section);
        self.check_steps(body);
        self.unchecked_steps(section)
    }

    fn unchecked_steps(&mut self, section: Item) -> Steps {
        let body = section.block.unwrap_or_default();
        let mut calls = vec![];
        for mut statement in body.iter().cloned() {
            statement.visit(&mut |expr| {
                if let Some(call) = Item::of(expr) {
                    calls.push((call.name.to_string(), call.at.span(self.file)));
                }
                true
            });
        }
        Steps { code: self.code(body.to_vec(), section.at), calls }
    }

    fn check_steps(&mut self, body: &[Stmt]) {
        for statement in body {
            let Some(step) = Item::of_statement(statement) else {
                let error = Diagnostic::error("expected a step").help("put other Groovy inside `script { }`");
                self.diagnostics.push(error.at(&statement.at.span(self.file)));
                continue;
            };
            match step.name {
                "stage" | "properties" => {
                    self.error(step.at, format!("`{}` cannot be used as a step outside `script {{ }}`", step.name));
                }
                "parallel" => self.error(step.at, "`parallel` must be the only step of its stage"),
                "script" if step.block.is_none() => self.error(step.at, "`script` needs a block"),
                "script" | "expression" => {}
                _ => {
                    self.check_arguments(signatures::STEP, step);
                    self.check_steps(step.block.unwrap_or_default());
                }
            }
        }
    }

    fn check_parallel_step(&mut self, parallel: Item, in_parallel: bool) {
        let [Expr { kind: ExprKind::Map(entries), .. }] = parallel.args else {
            return self.error(parallel.at, "outside `script { }`, `parallel` takes only named blocks");
        };
        let mut names = HashSet::new();
        for (key, value) in entries {
            let name = self.literal_name(key.as_ref().unwrap_or(value), "the name of a branch");
            match &value.kind {
                _ if name == "failFast" => {
                    self.flag(Item { name: "failFast", args: std::slice::from_ref(value), ..parallel });
                    continue;
                }
                ExprKind::Closure(branch) if branch.body.is_empty() => self.error(value.at, "a branch cannot be empty"),
                ExprKind::Closure(branch) => self.check_steps(&branch.body),
                _ => self.error(value.at, "a branch must be a block of steps"),
            }
            if !names.insert(name.clone()) {
                self.error(value.at, format!("there is already a branch called `{name}`"));
            }
        }
        if in_parallel && names.len() > 1 {
            self.error(parallel.at, "`parallel` cannot be inside another `parallel` or `matrix`");
        }
    }
}
