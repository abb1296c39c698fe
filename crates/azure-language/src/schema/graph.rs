//! Names and dependencies among the stages of a pipeline, or the jobs of a stage.

use std::collections::HashMap;

use pipewright_source::{Diagnostic, closest};

use super::Reader;
use crate::{Node, Text, Unit, limits};

/// What a stage or job says of its place in the graph.
#[derive(Default)]
pub(super) struct Links {
    pub name: Option<Text>,
    /// Nothing if `dependsOn` is absent.
    pub depends_on: Option<Vec<Text>>,
}

fn is_identifier(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit()) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

impl Reader<'_> {
    fn is_guess(&self, name: &Text) -> bool {
        self.guessed && name.span.text().contains("${{")
    }

    /// `kind` is the key that holds the name.
    pub(super) fn unit(&mut self, node: &Node, kind: &str) -> (Unit, Links) {
        let name = self.identifier(node, kind, kind);
        let depends_on = node.get("dependsOn").map(|names| self.texts(Some(names)));
        let unit = Unit {
            name: name.as_deref().unwrap_or_default().into(),
            display_name: self.text_field(node, "displayName"),
            depends_on: Vec::new(),
            condition: self.condition(node, false),
            variables: self.variables(node),
            origin: self.origin(node),
        };
        (unit, Links { name, depends_on })
    }

    pub(super) fn identifier(&mut self, node: &Node, key: &str, what: &str) -> Option<Text> {
        let name = self.text_field(node, key).filter(|name| !self.is_guess(name) || is_identifier(name))?;
        if !is_identifier(&name) {
            let error = Diagnostic::error(format!("`{}` cannot name a {what}", &*name)).at(&name.span);
            self.report(
                error.help("use letters, digits and `_`, with no digit first; free text goes in `displayName`"),
            );
        }
        Some(name)
    }

    /// Names the nameless and resolves `dependsOn`. `kind` is `Stage` or `Job`, and `nodes` is the list as written.
    pub(super) fn link(&mut self, kind: &str, mut units: Vec<&mut Unit>, links: &[Links], nodes: &[Node]) {
        let what = kind.to_lowercase();
        if let Some(unit) = units.get(limits::SIBLINGS) {
            let message = format!("there are more {what}s here than the limit of {}", limits::SIBLINGS);
            return self.report(Diagnostic::error(message).at(&unit.origin.span));
        }
        let positions = self.name_all(kind, &mut units, links);
        let has_all_names = units.len() == nodes.len()
            && nodes
                .iter()
                .all(|node| node.entries().and_then(<[_]>::first).is_some_and(|(_, name)| !name.is_unknown()));
        for (position, link) in links.iter().enumerate() {
            if link.depends_on.is_none() && kind == "Stage" {
                units[position].depends_on.extend(position.checked_sub(1));
            }
            for name in link.depends_on.iter().flatten() {
                match positions.get(&name.to_lowercase()) {
                    Some(target) if units[position].depends_on.contains(target) => {}
                    Some(target) => units[position].depends_on.push(*target),
                    None if has_all_names => self.report_unknown(&what, name, position, &units),
                    None => {}
                }
            }
        }
        self.break_cycles(&what, &mut units, links);
    }

    fn name_all(&mut self, kind: &str, units: &mut [&mut Unit], links: &[Links]) -> HashMap<String, usize> {
        let mut positions = HashMap::new();
        for (position, name) in links.iter().enumerate().filter_map(|(at, link)| Some((at, link.name.as_ref()?))) {
            let first = *positions.entry(name.to_lowercase()).or_insert(position);
            if first != position && !self.guessed {
                let error = Diagnostic::error(format!("there is already a {} `{}`", kind.to_lowercase(), &**name));
                let error = error.at(&name.span).related(&units[first].origin.span, "the first is here");
                self.diagnostics.push(units[position].origin.explain(error.help("give each a name of its own")));
            }
        }
        let only = units.len() == 1;
        let mut spare = (1..).map(|number| if only { kind.to_string() } else { format!("{kind}{number}") });
        for (position, unit) in units.iter_mut().enumerate().filter(|(_, unit)| unit.name.is_empty()) {
            unit.name = spare.find(|name| !positions.contains_key(&name.to_lowercase())).unwrap_or_default();
            positions.insert(unit.name.to_lowercase(), position);
        }
        positions
    }

    fn report_unknown(&mut self, what: &str, name: &Text, position: usize, units: &[&mut Unit]) {
        if self.diagnostics.len() >= limits::ERRORS {
            return;
        }
        let others = || units.iter().enumerate().filter(|(at, _)| *at != position).map(|(_, unit)| unit.name.as_str());
        let message = format!("`{}` depends on `{}`, but there is no such {what}", units[position].name, &**name);
        let diagnostic = if self.open_ended && closest(name, others()).is_none() {
            Diagnostic::warning("outside-dependency", message).help("that is fine in a template whose caller has one")
        } else if what == "job" {
            Diagnostic::error(message).help("a job can depend only on jobs of its own stage")
        } else {
            Diagnostic::error(message)
        };
        self.diagnostics.push(units[position].origin.explain(diagnostic.at(&name.span).suggest(name, others())));
    }

    /// Reports each cycle and cuts it, so that the model has none.
    fn break_cycles(&mut self, what: &str, units: &mut [&mut Unit], links: &[Links]) {
        let mut done = vec![false; units.len()];
        for start in 0..units.len() {
            let mut path = vec![(start, 0)];
            while let Some(&(current, edge)) = path.last() {
                let Some(&next) = units[current].depends_on.get(edge).filter(|_| !done[current]) else {
                    done[current] = true;
                    path.pop();
                    continue;
                };
                if done[next] {
                    path.last_mut().into_iter().for_each(|(_, edge)| *edge += 1);
                } else if let Some(from) = path.iter().position(|(unit, _)| *unit == next) {
                    let ring: Vec<_> =
                        path[from..].iter().chain([&path[from]]).map(|(at, _)| &*units[*at].name).collect();
                    let written =
                        links[current].depends_on.iter().flatten().find(|it| it.eq_ignore_ascii_case(ring[0]));
                    let error = Diagnostic::error(format!(
                        "these {what}s depend on each other in a cycle: {}",
                        ring.join(" → ")
                    ));
                    let error = error.at(written.map_or(&units[current].origin.span, |name| &name.span));
                    if self.diagnostics.len() < limits::ERRORS {
                        self.diagnostics
                            .push(units[current].origin.explain(error.help("remove one of the dependencies")));
                    }
                    units[current].depends_on.remove(edge);
                } else {
                    path.push((next, 0));
                }
            }
        }
    }
}
