//! The variables that hold at a place in a file.

use indexmap::IndexMap;
use pipewright_azure_language::{self as language, CompileMode, Text};
use pipewright_config::Request;
use pipewright_engine::Cursor;
use pipewright_source::Span;

use super::outline::Outline;
use crate::predefined;
use crate::variables::{Source, Variable, Variables};

pub struct InScope {
    pub values: Variables,
    /// Where each variable is defined, by its name in lower case.
    pub places: IndexMap<String, Vec<Span>>,
    /// The value that each leg of the job gives a matrix variable, by the variable's name in lower case.
    pub by_leg: IndexMap<String, Vec<String>>,
}

impl InScope {
    pub fn at(cursor: Cursor<'_>) -> Self {
        let values = predefined::at_queue_time(cursor.request, None);
        let mut this = Self { values, places: IndexMap::new(), by_leg: IndexMap::new() };
        let of_the_run = predefined::WORKSPACE_FOLDERS.iter().map(|(name, _)| name).chain(&predefined::OF_JOBS);
        for name in of_the_run {
            this.values.set(Variable::unknown(name, Source::Predefined));
        }
        let file = cursor.pipelines.first().map_or(cursor.request.file, String::as_str);
        match crate::compile(Request { file, ..cursor.request }, CompileMode::Check).0 {
            Some(pipeline) => this.add_pipeline(&pipeline, cursor),
            None => this.add_outline(cursor),
        }
        this
    }

    fn define(&mut self, name: &str, value: &str, span: &Span) {
        let source = Source::Yaml(span.location());
        self.values.set(Variable::new(name, value, source));
        self.places.insert(name.to_lowercase(), vec![span.clone()]);
    }

    fn add(&mut self, written: &[language::Variable], cursor: Cursor<'_>) {
        for variable in written {
            match variable {
                language::Variable::Value { name, value, .. } => self.define(name, &value.text, &name.span),
                language::Variable::Group(name) => {
                    let group = cursor.request.settings.group(name);
                    let source = || Source::Group(name.to_string());
                    let plain = group
                        .iter()
                        .flat_map(|it| &it.vars)
                        .map(|(name, value)| Variable::new(name, &**value, source()));
                    let secret =
                        group.iter().flat_map(|it| &it.secrets).map(|(name, _)| Variable::secret(name, None, source()));
                    for variable in plain.chain(secret) {
                        self.values.set(variable);
                    }
                }
            }
        }
    }

    /// The job is the one that has the nearest step or heading above the cursor.
    fn add_pipeline(&mut self, pipeline: &language::Pipeline, cursor: Cursor<'_>) {
        self.add(&pipeline.variables, cursor);
        let above = |span: &Span| {
            Some(span.range().start).filter(|at| span.file().name() == cursor.source.name() && *at <= cursor.offset)
        };
        let nearest = |job: &language::Job| {
            job.steps().map(|it| &it.origin.span).chain([&job.unit.origin.span]).filter_map(above).max()
        };
        let jobs = pipeline.stages.iter().flat_map(|stage| stage.jobs.iter().map(move |job| (stage, job)));
        let Some((_, stage, job)) =
            jobs.rev().filter_map(|(stage, job)| Some((nearest(job)?, stage, job))).max_by_key(|it| it.0)
        else {
            return;
        };
        self.add(&stage.unit.variables, cursor);
        self.add(&job.unit.variables, cursor);
        let language::Legs::Matrix(legs) = &job.legs else { return };
        for (leg, (name, value)) in
            legs.iter().flat_map(|(leg, values): &(Text, Vec<_>)| values.iter().map(move |it| (leg, it)))
        {
            self.by_leg.entry(name.to_lowercase()).or_default().push(format!("{} in {}", &*value.text, &**leg));
            self.places.entry(name.to_lowercase()).or_default().push(name.span.clone());
            if self.values.get(name).is_none() {
                self.values.set(Variable::unknown(name, Source::Matrix(name.span.location())));
            }
        }
    }

    /// For a file that cannot be parsed: whatever stands under any `variables`.
    fn add_outline(&mut self, cursor: Cursor<'_>) {
        let outline = Outline::read(cursor.source.text(), None);
        for (index, entry) in outline.entries.iter().enumerate() {
            if outline.ancestors(index).next().is_some_and(|parent| outline.entries[parent].key == "variables") {
                let span = Span::new(cursor.source, entry.key_range.clone());
                match (entry.key, outline.sibling_value(index, "value")) {
                    ("name", Some(value)) => self.define(entry.value, value, &span),
                    ("group" | "template", _) | (_, Some(_)) => {}
                    (name, None) => self.define(name, entry.value, &span),
                }
            }
        }
    }

    pub fn describe(&self, name: &str) -> Option<String> {
        let variable = self.values.get(name)?;
        let expanded = self.values.expanded();
        let value = expanded.get(name)?;
        let legs = self.by_leg.get(&name.to_lowercase());
        let headline = if value.secret {
            format!("{} is a secret", variable.name)
        } else if value.unknown && !matches!(variable.source, Source::Yaml(_)) {
            format!("{} is set when the job starts", variable.name)
        } else {
            format!("{} = {}", variable.name, value.text)
        };
        let mut lines = vec![headline];
        lines.extend(match &variable.source {
            Source::Yaml(place) => Some(format!("set at {place}")),
            Source::Group(group) => Some(format!("from the group {group}")),
            Source::Settings => Some("from pipewright.toml".into()),
            Source::Predefined => Some("predefined".into()),
            _ => None,
        });
        lines.extend(legs.into_iter().flatten().cloned());
        Some(lines.join("\n"))
    }
}
