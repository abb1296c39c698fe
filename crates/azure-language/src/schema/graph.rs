//! Names and dependencies among the stages of a pipeline, or the jobs of a stage.

use std::collections::HashMap;

use pipewright_source::{Diagnostic, closest};

use super::Reader;
use crate::{Node, Text, Unit, limits};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum UnitKind {
    Stage,
    Job,
}

impl UnitKind {
    /// The word for it in messages.
    fn noun(self) -> &'static str {
        match self {
            Self::Stage => "stage",
            Self::Job => "job",
        }
    }

    /// The name of one that is written without a name. Among siblings, a number is added.
    fn default_name(self) -> &'static str {
        match self {
            Self::Stage => "Stage",
            Self::Job => "Job",
        }
    }
}

/// The name and `dependsOn` of a stage or job, as they are written.
#[derive(Default)]
pub(super) struct Links {
    pub name: Option<Text>,
    /// This is `None` if `dependsOn` is absent, which for a stage differs from an empty list.
    pub depends_on: Option<Vec<Text>>,
}

fn is_identifier(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit()) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Whether a stage or job is a mapping whose first value, its name, is known.
fn has_known_name(node: &Node) -> bool {
    matches!(node.entries(), Some([(_, name), ..]) if !name.is_unknown())
}

/// A stage or job on the path of the search for cycles.
struct Visit {
    unit: usize,
    /// The index in its `depends_on` of the dependency to follow next.
    next_edge: usize,
}

impl Reader<'_> {
    /// Reads what stages and jobs have in common. `kind` is the key that holds the name.
    pub(super) fn unit(&mut self, node: &Node, kind: &str) -> (Unit, Links) {
        let name = self.identifier(node, kind, kind);
        let depends_on = node.get("dependsOn").map(|names| self.texts(Some(names)));
        let unit = Unit {
            name: name.as_deref().unwrap_or_default().into(),
            display_name: self.text_field(node, "displayName"),
            depends_on: Vec::new(),
            condition: self.condition(node),
            variables: self.variables(node),
            origin: self.origin(node),
        };
        (unit, Links { name, depends_on })
    }

    pub(super) fn identifier(&mut self, node: &Node, key: &str, what: &str) -> Option<Text> {
        let name = self.text_field(node, key)?;
        if !is_identifier(&name) {
            // A name that was built from speculative values may be valid in a real run.
            if self.speculative && name.span.text().contains("${{") {
                return None;
            }
            let error = Diagnostic::error(format!("`{}` cannot name a {what}", &*name)).at(&name.span);
            self.report(
                error.help("use letters, digits and `_`, with no digit first; free text goes in `displayName`"),
            );
        }
        Some(name)
    }

    /// Gives unnamed stages or jobs a name, and resolves `dependsOn`. `nodes` is their list as written.
    pub(super) fn link(&mut self, kind: UnitKind, mut units: Vec<&mut Unit>, links: &[Links], nodes: &[Node]) {
        if let Some(unit) = units.get(limits::SIBLINGS) {
            let message = format!("there are more {}s here than the limit of {}", kind.noun(), limits::SIBLINGS);
            self.report(Diagnostic::error(message).at(&unit.origin.span));
            return;
        }
        let positions = self.name_all(kind, &mut units, links);
        // If an item or its name could not be read, any dependency might refer to it.
        let has_all_names = units.len() == nodes.len() && nodes.iter().all(has_known_name);
        for (position, link) in links.iter().enumerate() {
            // A stage without `dependsOn` runs after the stage before it.
            if kind == UnitKind::Stage && link.depends_on.is_none() && position > 0 {
                units[position].depends_on.push(position - 1);
            }
            for name in link.depends_on.iter().flatten() {
                match positions.get(&name.to_lowercase()) {
                    Some(target) if units[position].depends_on.contains(target) => {}
                    Some(target) => units[position].depends_on.push(*target),
                    None if has_all_names => self.report_unknown(kind, name, position, &units),
                    None => {}
                }
            }
        }
        self.break_cycles(kind, &mut units, links);
    }

    /// Reports duplicate names and fills in missing ones. Returns each unit's position, by its name in lower case.
    fn name_all(&mut self, kind: UnitKind, units: &mut [&mut Unit], links: &[Links]) -> HashMap<String, usize> {
        let mut positions = HashMap::new();
        for (position, link) in links.iter().enumerate() {
            let Some(name) = &link.name else { continue };
            let first = *positions.entry(name.to_lowercase()).or_insert(position);
            if first != position && !self.speculative {
                let error = Diagnostic::error(format!("there is already a {} `{}`", kind.noun(), &**name));
                let error = error.at(&name.span).related(&units[first].origin.span, "the first is here");
                self.diagnostics.push(units[position].origin.explain(error.help("give each a name of its own")));
            }
        }
        let base = kind.default_name();
        let is_alone = units.len() == 1;
        let mut default_names = (1..).map(|number| if is_alone { base.to_string() } else { format!("{base}{number}") });
        for (position, unit) in units.iter_mut().enumerate() {
            if unit.name.is_empty() {
                unit.name =
                    default_names.find(|name| !positions.contains_key(&name.to_lowercase())).unwrap_or_default();
                positions.insert(unit.name.to_lowercase(), position);
            }
        }
        positions
    }

    fn report_unknown(&mut self, kind: UnitKind, name: &Text, position: usize, units: &[&mut Unit]) {
        if self.diagnostics.len() >= limits::ERRORS {
            return;
        }
        let what = kind.noun();
        let others = || units.iter().enumerate().filter(|(at, _)| *at != position).map(|(_, unit)| unit.name.as_str());
        let message = format!("`{}` depends on `{}`, but there is no such {what}", units[position].name, &**name);
        let diagnostic = if self.may_be_template && closest(name, others()).is_none() {
            Diagnostic::warning("outside-dependency", message).help("that is fine in a template whose caller has one")
        } else if kind == UnitKind::Job {
            Diagnostic::error(message).help("a job can depend only on jobs of its own stage")
        } else {
            Diagnostic::error(message)
        };
        self.diagnostics.push(units[position].origin.explain(diagnostic.at(&name.span).suggest(name, others())));
    }

    /// Finds each cycle by depth-first search, reports it and removes its last edge, so that the model has none.
    fn break_cycles(&mut self, kind: UnitKind, units: &mut [&mut Unit], links: &[Links]) {
        let mut done = vec![false; units.len()];
        for start in 0..units.len() {
            if done[start] {
                continue;
            }
            let mut path = vec![Visit { unit: start, next_edge: 0 }];
            while let Some(visit) = path.last_mut() {
                let current = visit.unit;
                let edge = visit.next_edge;
                let Some(&next) = units[current].depends_on.get(edge) else {
                    done[current] = true;
                    path.pop();
                    continue;
                };
                if done[next] {
                    visit.next_edge += 1;
                } else if let Some(cycle_start) = path.iter().position(|visit| visit.unit == next) {
                    let mut names: Vec<&str> =
                        path[cycle_start..].iter().map(|visit| &*units[visit.unit].name).collect();
                    names.push(&units[next].name);
                    self.report_cycle(kind, &names, units[current], &links[current]);
                    units[current].depends_on.remove(edge);
                } else {
                    path.push(Visit { unit: next, next_edge: 0 });
                }
            }
        }
    }

    /// Reports a cycle at the `dependsOn` of `last`, which leads back to the first of `names`.
    fn report_cycle(&mut self, kind: UnitKind, names: &[&str], last: &Unit, links: &Links) {
        if self.diagnostics.len() >= limits::ERRORS {
            return;
        }
        let written = links.depends_on.iter().flatten().find(|name| name.eq_ignore_ascii_case(names[0]));
        let message = format!("these {}s depend on each other in a cycle: {}", kind.noun(), names.join(" → "));
        let error = Diagnostic::error(message)
            .at(written.map_or(&last.origin.span, |name| &name.span))
            .help("remove one of the dependencies");
        self.diagnostics.push(last.origin.explain(error));
    }
}
