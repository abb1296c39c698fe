//! Declaring parameters, and fitting values to them.

use indexmap::IndexMap;
use pipewright_source::{Diagnostic, Diagnostics, Lack, SourceFile, Span};

use super::syntax::{self, Syntax};
use super::{Expander, File, Place};
use crate::expression::{parse_boolean, parse_number};

use crate::{Node, Purpose, Value, shortcuts, yaml};

#[derive(Clone, Copy, PartialEq)]
enum Type {
    String,
    Number,
    Boolean,
    Object,
    StringList,
    /// One step, job, stage or container; the place is that of a list of them.
    One(Place),
    Many(Place),
}

const TYPES: [(&str, Type); 21] = [
    ("string", Type::String),
    ("number", Type::Number),
    ("boolean", Type::Boolean),
    ("object", Type::Object),
    ("legacyObject", Type::Object),
    ("stringList", Type::StringList),
    ("step", Type::One(Place::Steps)),
    ("stepList", Type::Many(Place::Steps)),
    ("job", Type::One(Place::Jobs)),
    ("jobList", Type::Many(Place::Jobs)),
    ("deployment", Type::One(Place::Jobs)),
    ("deploymentList", Type::Many(Place::Jobs)),
    ("stage", Type::One(Place::Stages)),
    ("stageList", Type::Many(Place::Stages)),
    ("container", Type::Object),
    ("containerList", Type::Many(Place::Other)),
    ("environment", Type::String),
    ("filePath", Type::String),
    ("pool", Type::String),
    ("secureFile", Type::String),
    ("serviceConnection", Type::String),
];

pub(super) enum Parameters {
    /// The old form, or none at all: defaults, and any other name is welcome too.
    Open(Option<Syntax>),
    Typed(Vec<Parameter>),
}

pub(super) struct Parameter {
    name: Node,
    kind: Type,
    default: Option<Node>,
    values: Vec<Node>,
}

pub(super) type Arguments = Vec<(Node, Node)>;

impl Parameters {
    pub fn read(node: Option<&Node>, diagnostics: &mut Diagnostics) -> Self {
        let Some(node) = node.filter(|node| !node.is_blank()) else { return Self::Open(None) };
        let syntax = syntax::parse(node, diagnostics);
        let Some(items) = node.items() else {
            if node.entries().is_none() {
                diagnostics.push(Diagnostic::error("`parameters` must be a list or a mapping").at(&node.span));
            }
            return Self::Open(Some(syntax));
        };
        if let Some(span) = first_expression(&syntax) {
            let error = Diagnostic::error("the declaration of a parameter cannot hold an expression").at(span);
            diagnostics.push(error.help("give it a plain default, and use `coalesce` where it is read"));
        }
        let declared: Vec<_> = items.iter().filter_map(|item| Parameter::read(item, diagnostics)).collect();
        let names: Vec<_> = declared.iter().map(|it| (it.name.clone(), it.name.clone())).collect();
        for at in syntax::repeated_keys(&names, drop) {
            let name = &declared[at].name;
            diagnostics
                .push(Diagnostic::error(format!("the parameter `{}` is declared twice", name.key())).at(&name.span));
        }
        Self::Typed(declared)
    }
}

fn first_expression(syntax: &Syntax) -> Option<&Span> {
    match syntax {
        Syntax::Literal(_) => None,
        Syntax::Whole(code) => Some(&code.span),
        Syntax::Text(span, _) => Some(span),
        Syntax::List(_, items) => items.iter().find_map(first_expression),
        Syntax::Map(span, entries) => entries.iter().find_map(|(_, value)| first_expression(value)).or(Some(span)),
    }
}

impl Parameter {
    fn read(node: &Node, diagnostics: &mut Diagnostics) -> Option<Self> {
        const KEYS: [&str; 5] = ["name", "displayName", "type", "default", "values"];
        for (key, _) in node.entries().into_iter().flatten().filter(|(key, _)| !KEYS.contains(&key.key())) {
            let error = Diagnostic::error(format!("`{}` is not a key of a parameter", key.key())).at(&key.span);
            diagnostics.push(error.help(format!("its keys are {}", KEYS.join(", "))).suggest(key.key(), KEYS));
        }
        let Some(name) = node.get("name").filter(|name| !name.key().is_empty()) else {
            diagnostics.push(Diagnostic::error("a parameter needs a `name`").at(&node.span));
            return None;
        };
        let kind = node.get("type").map_or(Type::String, |written| {
            TYPES.iter().find(|(name, _)| *name == written.key()).map(|(_, kind)| *kind).unwrap_or_else(|| {
                let error = Diagnostic::error(format!("{} is not a type of parameter", written.describe()));
                let error =
                    error.at(&written.span).help("use string, number, boolean, object, step, stepList or the like");
                diagnostics.push(error.suggest(written.key(), TYPES.map(|(name, _)| name)));
                Type::Object
            })
        });
        let values = node.get("values").and_then(|values| values.items()).unwrap_or_default().to_vec();
        Some(Self { name: name.clone(), kind, default: node.get("default").cloned(), values })
    }

    fn check_allowed(&self, value: &Node) -> Result<(), Diagnostic> {
        let Some(text) = value.text().filter(|_| !self.values.is_empty()) else { return Ok(()) };
        let allows = |allowed: &Node| match value.value {
            Value::Number(number) => parse_number(allowed.key()) == Some(number),
            Value::Boolean(flag) => parse_boolean(allowed.key()) == Some(flag),
            _ => allowed.key() == text,
        };
        if self.values.iter().any(allows) {
            return Ok(());
        }
        let allowed: Vec<_> = self.values.iter().map(|allowed| allowed.key()).collect();
        let error =
            Diagnostic::error(format!("{} is not a value of the parameter `{}`", value.describe(), self.name.key()));
        Err(error.at(&value.span).help(format!("choose from: {}", allowed.join(", "))).suggest(&text, allowed))
    }
}

/// Gives unquoted scalars the types that YAML would.
fn typed(node: &Node) -> Node {
    node.with(match &node.value {
        Value::Array(array) => Value::array(array.members.iter().map(typed).collect()),
        Value::Object(object) => {
            Value::object_with(object.members.iter().map(|(key, value)| (key.clone(), typed(value))).collect(), true)
        }
        Value::String(text) if node.plain && matches!(&**text, "null" | "~") => Value::Null,
        Value::String(text) if node.plain => {
            let number = || parse_number(text).filter(|number| !text.contains(',') && number.abs() < 1e15);
            parse_boolean(text)
                .map(Value::Boolean)
                .or_else(|| number().map(Value::Number))
                .unwrap_or(node.value.clone())
        }
        other => other.clone(),
    })
}

impl Expander<'_> {
    fn convert(&mut self, parameter: &Parameter, given: &Node) -> Node {
        let text = given.text();
        let (value, wanted) = match parameter.kind {
            _ if given.is_unknown() => return given.clone(),
            Type::Object => return typed(given),
            Type::String => (text.map(|text| text.as_ref().into()), "text"),
            Type::Number => (text.and_then(|text| parse_number(&text)).map(Value::Number), "a number"),
            Type::Boolean => (text.and_then(|text| parse_boolean(&text)).map(Value::Boolean), "`true` or `false`"),
            Type::StringList | Type::Many(_) if given.is_blank() => (Some(Value::array(Vec::new())), "a list"),
            Type::StringList => {
                let items = given.items().filter(|items| items.iter().all(|item| item.depth() == 0));
                (items.map(|_| given.value.clone()), "a list of text")
            }
            Type::Many(place) => (given.items().map(|_| self.normalize(given, place)), "a list"),
            Type::One(_) if given.is_blank() => (Some(Value::Null), "a mapping"),
            Type::One(place) => {
                let list =
                    given.entries().map(|_| self.normalize(&given.with(Value::array(vec![given.clone()])), place));
                (list.map(|list| if let Some([one]) = list.items() { one.value.clone() } else { list }), "a mapping")
            }
        };
        let converted = value.map(|value| given.with(value)).ok_or_else(|| {
            let message = format!("the parameter `{}` takes {wanted}, not {}", parameter.name.key(), given.describe());
            Diagnostic::error(message).at(&given.span)
        });
        let checked = converted.and_then(|node| {
            let members = node.items().unwrap_or(std::slice::from_ref(&node));
            members.iter().try_for_each(|member| parameter.check_allowed(member)).map(|()| node.clone())
        });
        checked.unwrap_or_else(|error| {
            self.report(error.related(&parameter.name.span, "declared here"));
            given.with(Value::Unknown)
        })
    }

    /// A template sees a list with its own templates expanded, and its steps as tasks.
    fn normalize(&mut self, list: &Node, place: Place) -> Value {
        fn with_tasks(node: &Node, place: Place) -> Node {
            match (place, &node.value) {
                (Place::Other | Place::Variables, _) => node.clone(),
                (Place::Steps, Value::Array(steps)) => {
                    node.with(Value::array(steps.members.iter().map(shortcuts::as_task).collect()))
                }
                (_, Value::Array(array)) => {
                    node.with(Value::array(array.members.iter().map(|item| with_tasks(item, place.item())).collect()))
                }
                (_, Value::Object(object)) => {
                    let entry = |(key, value): &(Node, Node)| (key.clone(), with_tasks(value, place.under(key.key())));
                    node.with(Value::object(object.members.iter().map(entry).collect()))
                }
                _ => node.clone(),
            }
        }
        with_tasks(&self.include_all(list, place), place).value
    }

    /// Converts what a reference passes to the types that `file` declares.
    pub(super) fn arguments(&mut self, file: &File, reference: &Node) -> Arguments {
        let Some(given) = reference.get("parameters").filter(|given| !given.is_blank()) else { return Vec::new() };
        if given.entries().is_none() && !given.is_unknown() && !given.is_empty() {
            let error = Diagnostic::error(format!("`parameters` must be a mapping here, not {}", given.describe()));
            self.report(error.at(&given.span).help("write `name: value`, with no `-`"));
        }
        let Some(entries) = given.entries() else {
            return vec![(given.with(Value::Unknown), given.with(Value::Unknown))];
        };
        entries.iter().map(|(name, value)| self.argument(file, name, value)).collect()
    }

    /// An argument with an unknown name may stand for any parameter.
    fn argument(&mut self, file: &File, name: &Node, value: &Node) -> (Node, Node) {
        let declared = match &file.parameters {
            Parameters::Typed(declared) if !name.is_unknown() => declared,
            _ => {
                return (
                    name.clone(),
                    value.text().map_or_else(|| value.clone(), |text| value.with(text.as_ref().into())),
                );
            }
        };
        self.spend(declared.len(), &name.span);
        if let Some(parameter) = declared.iter().find(|it| it.name.key().eq_ignore_ascii_case(name.key())) {
            return (name.clone(), self.convert(parameter, value));
        }
        let names: Vec<_> = declared.iter().map(|parameter| parameter.name.key()).collect();
        let error = Diagnostic::error(format!("`{}` has no parameter `{}`", file.span.file().name(), name.key()));
        let known =
            if names.is_empty() { "it declares none".into() } else { format!("it declares: {}", names.join(", ")) };
        self.report(error.at(&name.span).help(known).suggest(name.key(), names));
        (name.with(Value::Unknown), value.clone())
    }

    /// Converts the values given on the command line.
    pub(super) fn queue_time_arguments(&mut self, file: &File) -> Arguments {
        let mut arguments = Vec::new();
        for (name, text) in &self.input.parameters {
            let flag = SourceFile::new("--param", format!("{name}={text}"));
            let node = |text: &str| Node::new(text.into(), &Span::new(&flag, 0..flag.text().len()));
            let takes_yaml = |it: &Parameter| {
                it.name.key().eq_ignore_ascii_case(name)
                    && !matches!(it.kind, Type::String | Type::Number | Type::Boolean)
            };
            let value = match &file.parameters {
                Parameters::Typed(declared) if declared.iter().any(takes_yaml) && !text.trim().is_empty() => {
                    let source = SourceFile::new(format!("--param {name}"), text);
                    yaml::read(&source, self.diagnostics).unwrap_or_else(|| node("").with(Value::Unknown))
                }
                _ => node(text),
            };
            arguments.push(self.argument(file, &node(name), &value));
        }
        arguments
    }

    /// Gives the current frame its parameters: the arguments, and defaults for the rest.
    pub(super) fn bind(&mut self, file: &File, arguments: Arguments) {
        let is_root = self.scope.frame.call.is_none();
        let unsure =
            arguments.iter().any(|(name, _)| name.is_unknown()) || is_root && self.input.purpose == Purpose::Check;
        let callerless = is_root && self.scope.open_ended;
        let given: IndexMap<_, _> = arguments
            .into_iter()
            .filter(|(name, _)| !name.is_unknown())
            .map(|it| (it.0.key().to_lowercase(), it))
            .collect();
        let take = |name: &Node| given.get(&name.key().to_lowercase()).map(|(_, value)| value.clone());
        // An empty default in a template is how its author says that the caller must supply the value.
        let stand_in = |default: &Node| {
            if callerless && default.is_empty() { default.with(Value::Unknown) } else { default.clone() }
        };
        let mut bound = Vec::new();
        match &file.parameters {
            Parameters::Open(defaults) => {
                let defaults = defaults.as_ref().map(|defaults| self.evaluate(defaults, Place::Other));
                let mut all = IndexMap::new();
                for (name, default) in defaults.as_ref().and_then(|it| it.entries()).unwrap_or_default() {
                    all.insert(name.key().to_lowercase(), (name.clone(), stand_in(default)));
                }
                all.extend(given);
                bound.extend(all.into_values());
                let anything = Node::new(Value::Unknown, &file.span);
                bound.extend((callerless || unsure && !is_root).then(|| (anything.clone(), anything)));
                self.scope.frame.undeclared =
                    Some(if callerless || unsure && !is_root { Value::Unknown } else { Value::Null });
            }
            Parameters::Typed(declared) => {
                for parameter in declared {
                    let name = &parameter.name;
                    self.spend(parameter.default.as_ref().unwrap_or(name).weight(), &name.span);
                    let is_usable = |default: &&Node| !callerless || parameter.check_allowed(default).is_ok();
                    let default = parameter.default.as_ref().filter(is_usable);
                    let value = take(name).or_else(|| Some(self.convert(parameter, &stand_in(default?))));
                    if value.is_none() && !unsure {
                        self.report_missing(name);
                    }
                    bound.push((name.clone(), value.unwrap_or_else(|| name.with(Value::Unknown))));
                }
                self.scope.frame.undeclared = None;
            }
        }
        self.scope.frame.parameters = Value::object(bound);
    }

    fn report_missing(&mut self, name: &Node) {
        let error = Diagnostic::error(format!("the parameter `{}` has no default and is given no value", name.key()));
        let error = match &self.scope.frame.call {
            Some(call) => {
                let error =
                    error.at(&call.span).related(&name.span, "declared here").help("pass it under `parameters`");
                crate::origin::through(call.outer.as_ref(), error)
            }
            None => {
                let error = error.at(&name.span).help(format!("pass `--param {}=VALUE`", name.key()));
                error.lacking(Lack::Parameter(name.key().into()))
            }
        };
        self.diagnostics.push(error);
    }
}
