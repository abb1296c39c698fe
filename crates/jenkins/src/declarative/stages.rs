//! Reading and validating the tree of stages.

use std::collections::HashSet;

use pipewright_groovy::ast::Expr;
use pipewright_source::Span;

use super::model::{Body, Pipeline, Stage};
use super::reader::{Item, Reader};

/// The sections that a pipeline, a stage and a matrix all have.
pub const SHARED: &[&str] = &["agent", "environment", "options", "tools", "post", "stages"];
const BODIES: [&str; 4] = ["steps", "stages", "parallel", "matrix"];

/// What holds a list of stages without being a stage.
#[derive(Clone, Copy, PartialEq)]
pub enum Nesting {
    Pipeline,
    Cell,
}

pub fn find<'t>(sections: &[Item<'t>], name: &str) -> Option<Item<'t>> {
    sections.iter().find(|section| section.name == name).copied()
}

impl Reader<'_> {
    pub fn pipeline(&mut self, item: Item, libraries: &mut Vec<(String, Span)>) -> Pipeline {
        let sections = self.sections(item, &[SHARED, &["parameters", "triggers", "libraries"]].concat());
        for required in ["agent", "stages"].into_iter().filter(|name| find(&sections, name).is_none()) {
            self.error(item.at, format!("a pipeline needs the section `{required}`"));
        }
        for library in find(&sections, "libraries").map(|it| self.items(it, &["lib"])).unwrap_or_default() {
            self.expect_one_value(library);
            let identifiers = library.args.iter().filter_map(Expr::as_text);
            libraries.extend(identifiers.map(|name| (name.into(), library.at.span(self.file))));
        }
        let triggers = find(&sections, "triggers").map(|it| self.triggers(it)).unwrap_or_default();
        let parameters = find(&sections, "parameters").map(|it| self.parameters(it)).unwrap_or_default();
        Pipeline { parameters, triggers, top: self.holder(item, &sections, Nesting::Pipeline) }
    }

    /// Reads a pipeline or a matrix cell, which holds stages and has no name.
    pub fn holder(&mut self, item: Item, sections: &[Item], nesting: Nesting) -> Stage {
        let is_cell = nesting == Nesting::Cell;
        let stages = find(sections, "stages").map(|it| self.stages(it, is_cell)).unwrap_or_default();
        Stage {
            name: String::new(),
            span: item.at.span(self.file),
            settings: self.settings(sections, is_cell),
            body: Body::Stages(stages),
        }
    }

    fn stages(&mut self, parent: Item, in_parallel: bool) -> Vec<Stage> {
        let mut names = HashSet::new();
        let mut stages = vec![];
        for item in self.items(parent, &["stage"]) {
            let stage = self.stage(item, in_parallel);
            let is_new = names.insert(stage.name.clone());
            if !is_new && !stage.name.is_empty() {
                self.error(item.at, format!("there is already a stage called `{}`", stage.name));
            }
            stages.push(stage);
        }
        stages
    }

    fn stage(&mut self, item: Item, in_parallel: bool) -> Stage {
        let name = match item.args {
            [name] => self.literal_name(name, "the name of a stage"),
            _ => {
                self.error(item.at, "a stage needs one name, as in `stage('Build')`");
                String::new()
            }
        };
        let sections =
            self.sections(item, &[SHARED, &["when", "input", "failFast", "steps", "parallel", "matrix"]].concat());
        let bodies: Vec<Item> = sections.iter().filter(|it| BODIES.contains(&it.name)).copied().collect();
        if bodies.len() != 1 && item.block.is_some_and(|block| !block.is_empty()) {
            self.error(
                bodies.get(1).map_or(item.at, |it| it.at),
                "a stage needs exactly one of `steps`, `stages`, `parallel` and `matrix`",
            );
        }
        if let Some(fork) = bodies.iter().find(|it| matches!(it.name, "parallel" | "matrix")) {
            self.check_fork(*fork, &sections, in_parallel);
        }
        let body = match bodies.first() {
            Some(&body) if body.name == "steps" => Body::Steps(self.steps_of_stage(body, in_parallel)),
            Some(&body) if body.name == "parallel" => Body::Parallel(self.stages(body, true)),
            Some(&body) if body.name == "matrix" => self.matrix(body),
            body => Body::Stages(body.map(|body| self.stages(*body, in_parallel)).unwrap_or_default()),
        };
        Stage { name, span: item.at.span(self.file), settings: self.settings(&sections, true), body }
    }

    /// Checks a stage whose body is the `parallel` or `matrix` in `fork`.
    fn check_fork(&mut self, fork: Item, sections: &[Item], in_parallel: bool) {
        let kind = fork.name;
        if in_parallel {
            self.error(fork.at, format!("`{kind}` cannot be inside another `parallel` or `matrix`"));
        }
        for section in sections.iter().filter(|it| matches!(it.name, "agent" | "tools")) {
            let message = format!("a stage with `{kind}` cannot have `{}`; put it in the stages inside", section.name);
            self.error(section.at, message);
        }
    }
}
