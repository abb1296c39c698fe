//! Reading and validating the tree of stages.

use std::collections::HashSet;

use pipewright_groovy::ast::{Expr, ExprKind};
use pipewright_source::Span;

use super::model::{Body, Pipeline, Stage};
use super::reader::{Item, Reader};

const SHARED: &[&str] = &["agent", "environment", "options", "tools", "post", "stages"];
const BODIES: [&str; 4] = ["steps", "stages", "parallel", "matrix"];
const MAX_CELLS: usize = 2000;

/// An `axis` of a matrix or of an `exclude`.
struct Axis {
    name: String,
    values: Vec<String>,
    /// Whether the values were given as `notValues`.
    is_inverted: bool,
}

impl Axis {
    fn matches(&self, cell: &[(String, String)]) -> bool {
        cell.iter().any(|(name, value)| *name == self.name && self.values.contains(value) != self.is_inverted)
    }
}

fn find<'t>(sections: &[Item<'t>], name: &str) -> Option<Item<'t>> {
    sections.iter().find(|section| section.name == name).copied()
}

impl Reader<'_> {
    pub fn pipeline(&mut self, item: Item, libraries: &mut Vec<(String, Span)>) -> Pipeline {
        let sections = self.sections(item, &[SHARED, &["parameters", "triggers", "libraries"]].concat());
        for required in ["agent", "stages"].into_iter().filter(|name| find(&sections, name).is_none()) {
            self.error(item.at, format!("a pipeline needs the section `{required}`"));
        }
        for library in find(&sections, "libraries").map(|it| self.items(it, &["lib"])).unwrap_or_default() {
            libraries.extend(
                library.args.iter().filter_map(Expr::as_text).map(|name| (name.into(), library.at.span(self.file))),
            );
        }
        // Triggers only start later builds, so they have no effect on this one.
        let triggers = find(&sections, "triggers").map(|it| self.tree_of(it)).unwrap_or_default();
        let parameters = find(&sections, "parameters").map(|it| self.tree_of(it)).unwrap_or_default();
        Pipeline { parameters, triggers, top: self.holder(item, &sections, false) }
    }

    /// A pipeline or a matrix cell, which holds stages and has no name.
    fn holder(&mut self, item: Item, sections: &[Item], in_parallel: bool) -> Stage {
        let stages = find(sections, "stages").map(|it| self.stages(it, in_parallel)).unwrap_or_default();
        Stage {
            name: self.value(Expr::literal("", item.at)),
            span: item.at.span(self.file),
            settings: self.settings(sections),
            body: Body::Stages(stages),
        }
    }

    fn stages(&mut self, parent: Item, in_parallel: bool) -> Vec<Stage> {
        let mut names = HashSet::new();
        let mut stages = vec![];
        for item in self.items(parent, &["stage"]) {
            if let Some(name) = item.args.first().and_then(Expr::as_text) {
                let is_new = names.insert(name);
                if !is_new {
                    self.error(item.at, format!("there is already a stage called `{name}`"));
                }
            }
            stages.push(self.stage(item, in_parallel));
        }
        stages
    }

    fn stage(&mut self, item: Item, in_parallel: bool) -> Stage {
        let name = match item.args {
            [Expr { kind: ExprKind::Map(entries), .. }] if entries.len() == 1 => entries[0].1.clone(),
            [name] => name.clone(),
            _ => {
                self.error(item.at, "a stage needs one name, as in `stage('Build')`");
                Expr::literal("", item.at)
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
            if in_parallel {
                self.error(fork.at, format!("`{}` cannot be inside another `parallel` or `matrix`", fork.name));
            }
            let is_none = |it: &Item| it.args.first().and_then(Expr::as_path).as_deref() == Some("none");
            for misplaced in sections.iter().filter(|it| matches!(it.name, "agent" | "tools") && !is_none(it)) {
                self.error(
                    misplaced.at,
                    format!(
                        "a stage with `{}` cannot have `{}`; put it in the stages inside",
                        fork.name, misplaced.name
                    ),
                );
            }
        }
        let body = match bodies.first() {
            Some(&body) if body.name == "steps" => Body::Steps(self.steps(body)),
            Some(&body) if body.name == "parallel" => Body::Parallel(self.stages(body, true)),
            Some(&body) if body.name == "matrix" => self.matrix(body),
            body => Body::Stages(body.map(|body| self.stages(*body, in_parallel)).unwrap_or_default()),
        };
        Stage { name: self.value(name), span: item.at.span(self.file), settings: self.settings(&sections), body }
    }

    fn axis(&mut self, item: Item, allowed: &[&str]) -> Axis {
        let sections = self.sections(item, allowed);
        let mut name = None;
        let mut values = vec![];
        for section in &sections {
            for argument in section.args {
                match &argument.kind {
                    ExprKind::Literal(text) if section.name == "name" => name = text.scalar_text().map(String::from),
                    ExprKind::Literal(text) => values.extend(text.scalar_text().map(String::from)),
                    _ => self.error(argument.at, "an axis takes only literal text"),
                }
            }
        }
        if name.is_none() || values.is_empty() {
            self.error(item.at, "an axis needs a `name` and `values`");
        }
        Axis { name: name.unwrap_or_default(), values, is_inverted: find(&sections, "notValues").is_some() }
    }

    fn matrix(&mut self, item: Item) -> Body {
        let sections = self.sections(item, &[SHARED, &["axes", "excludes", "when", "input"]].concat());
        for required in ["axes", "stages"].into_iter().filter(|name| find(&sections, name).is_none()) {
            self.error(item.at, format!("a matrix needs the section `{required}`"));
        }
        let mut cells: Vec<Vec<(String, String)>> = vec![vec![]];
        let mut names = HashSet::new();
        for axis in find(&sections, "axes").map(|it| self.items(it, &["axis"])).unwrap_or_default() {
            let Axis { name, values, .. } = self.axis(axis, &["name", "values"]);
            if !names.insert(name.clone()) {
                self.error(axis.at, format!("there is already an axis called `{name}`"));
            } else if cells.len() * values.len() > MAX_CELLS {
                self.error(axis.at, format!("a matrix may have {MAX_CELLS} cells"));
            } else {
                cells = values
                    .iter()
                    .flat_map(|value| {
                        cells.iter().map(|cell| [cell.clone(), vec![(name.clone(), value.clone())]].concat())
                    })
                    .collect();
            }
        }
        for exclude in find(&sections, "excludes").map(|it| self.items(it, &["exclude"])).unwrap_or_default() {
            let axes: Vec<_> = self
                .items(exclude, &["axis"])
                .into_iter()
                .map(|axis| self.axis(axis, &["name", "values", "notValues"]))
                .collect();
            if let Some(Axis { name, .. }) = axes.iter().find(|axis| !names.contains(&axis.name)) {
                self.error(exclude.at, format!("there is no axis called `{name}`"));
            }
            cells.retain(|cell| !axes.iter().all(|axis| axis.matches(cell)));
        }
        Body::Matrix(cells, self.holder(item, &sections, true).into())
    }
}
