//! Reading and validating a `matrix`.

use std::collections::HashSet;

use pipewright_groovy::ast::ExprKind;

use super::environment::is_variable_name;
use super::model::Body;
use super::reader::{Item, Reader};
use super::stages::{Nesting, SHARED, find};

const MAX_CELLS: usize = 2000;

/// The name and the value of each axis.
type Cell = Vec<(String, String)>;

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

impl Reader<'_> {
    pub fn matrix(&mut self, item: Item) -> Body {
        let sections = self.sections(item, &[SHARED, &["axes", "excludes", "when", "input"]].concat());
        for required in ["axes", "stages"].into_iter().filter(|name| find(&sections, name).is_none()) {
            self.error(item.at, format!("a matrix needs the section `{required}`"));
        }
        let mut cells = find(&sections, "axes").map(|axes| self.cells(axes)).unwrap_or_default();
        for exclude in find(&sections, "excludes").map(|it| self.items(it, &["exclude"])).unwrap_or_default() {
            let axes = self.axes(exclude, &["name", "values", "notValues"]);
            cells.retain(|cell| !axes.iter().all(|axis| axis.matches(cell)));
        }
        Body::Matrix(cells, self.holder(item, &sections, Nesting::Cell).into())
    }

    fn cells(&mut self, section: Item) -> Vec<Cell> {
        let mut cells: Vec<Cell> = vec![vec![]];
        for Axis { name, values, .. } in self.axes(section, &["name", "values"]) {
            if cells.len() * values.len() > MAX_CELLS {
                self.error(section.at, format!("a matrix may have {MAX_CELLS} cells"));
                break;
            }
            let extended = |cell: &Cell, value: &String| [cell.clone(), vec![(name.clone(), value.clone())]].concat();
            cells = values.iter().flat_map(|value| cells.iter().map(|cell| extended(cell, value))).collect();
        }
        cells
    }

    fn axes(&mut self, parent: Item, allowed: &[&str]) -> Vec<Axis> {
        let mut names = HashSet::new();
        let mut axes = vec![];
        for item in self.items(parent, &["axis"]) {
            let axis = self.axis(item, allowed);
            if !names.insert(axis.name.clone()) {
                self.error(item.at, format!("there is already an axis called `{}`", axis.name));
            }
            axes.push(axis);
        }
        axes
    }

    fn axis(&mut self, item: Item, allowed: &[&str]) -> Axis {
        let sections = self.sections(item, allowed);
        let name = find(&sections, "name").map(|section| self.axis_name(section));
        let lists: Vec<Item> = sections.iter().filter(|section| section.name != "name").copied().collect();
        if let [_, second] = lists[..] {
            self.error(second.at, "an axis takes `values` or `notValues`, not both");
        }
        let list = lists.first().filter(|list| !list.args.is_empty());
        if name.is_none() || list.is_none() {
            self.error(item.at, "an axis needs a `name` and `values`");
        }
        let values = list.map(|list| self.axis_values(*list)).unwrap_or_default();
        Axis { name: name.unwrap_or_default(), values, is_inverted: find(&sections, "notValues").is_some() }
    }

    fn axis_name(&mut self, section: Item) -> String {
        self.expect_one_value(section);
        let Some(written) = section.args.first() else { return String::new() };
        let name = self.literal_name(written, "the name of an axis");
        if !is_variable_name(&name) {
            self.error(written.at, "the name of an axis may hold only ASCII letters, digits and `_`");
        }
        name
    }

    fn axis_values(&mut self, list: Item) -> Vec<String> {
        let mut values = indexmap::IndexSet::new();
        for argument in list.args {
            let ExprKind::Literal(literal) = &argument.kind else {
                self.error(argument.at, "an axis takes only literal text");
                continue;
            };
            let value = literal.scalar_text().unwrap_or_default();
            if !values.insert(value.to_string()) {
                self.error(argument.at, format!("the axis already has the value `{value}`"));
            }
        }
        values.into_iter().collect()
    }
}
