//! The declared parameters of steps, and of the descriptions that steps are given, such as `string(name: 'X')`.
//!
//! `signatures.txt` lists them. `binding` applies them to a call's values as Jenkins's `DescribableModel` does, and
//! `lints::arguments` applies them to its text.

mod binding;
mod types;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use binding::{bind, check_descriptions};
pub use types::Type;

/// A group of things that can stand in one place, such as the steps or the credential bindings.
pub type Family = &'static str;

pub const STEP: Family = "step";
pub const CONDITION: Family = "condition";
pub const OPTION: Family = "option";
pub const PARAMETER: Family = "parameter";
pub const PROPERTY: Family = "property";
pub const TRIGGER: Family = "trigger";

/// The key under which a description holds an argument that has no name.
pub const UNNAMED: &str = "value";

#[derive(Clone, Default)]
pub struct Signature {
    /// Those of the constructor come first.
    pub parameters: Vec<Parameter>,
    constructor_arity: usize,
    /// Whether it has parameters that are not listed.
    pub is_open: bool,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: &'static str,
    pub ty: Type,
    /// Whether Declarative refuses a call without it.
    pub is_required: bool,
    /// A constructor's parameter takes null whatever its type, and then has Java's default value.
    pub is_in_constructor: bool,
}

impl Signature {
    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.parameters.iter().map(|parameter| parameter.name).collect()
    }

    /// The parameter that may be passed without its name, which is the constructor's if that has only one.
    pub fn unnamed(&self) -> Option<&Parameter> {
        self.parameters.first().filter(|_| self.constructor_arity == 1)
    }

    /// Whether a step's only argument, a map with these keys, is the value of its only parameter and not a list of
    /// named arguments.
    pub fn takes_as_value(&self, keys: &[&str]) -> bool {
        let is_only_parameter = self.parameters.len() == 1 && !self.is_open;
        keys.contains(&"$class") || self.unnamed().is_some_and(|only| is_only_parameter && keys != [only.name])
    }

    /// A signature that gives an unnamed argument the same name, but accepts any names and values.
    pub fn loosened(&self) -> Self {
        let main = self.parameters.first().map_or(UNNAMED, |first| first.name);
        let parameters = vec![Parameter { name: main, ty: Type::Any, is_required: false, is_in_constructor: true }];
        Self { parameters, constructor_arity: 1, is_open: true }
    }

    fn parse(text: &'static str) -> Self {
        let (constructor, setters) = text.split_once(')').unwrap_or_default();
        let mut signature = Self { constructor_arity: constructor.split_whitespace().count(), ..Self::default() };
        for (index, word) in constructor.split_whitespace().chain(setters.split_whitespace()).enumerate() {
            if word == "..." {
                signature.is_open = true;
                continue;
            }
            let (name, ty) = word.split_once(':').unwrap_or((word, "text"));
            let is_in_constructor = index < signature.constructor_arity;
            let is_required = is_in_constructor && !name.ends_with('?');
            signature.parameters.push(Parameter {
                name: name.trim_end_matches('?'),
                ty: Type::parse(ty),
                is_required,
                is_in_constructor,
            });
        }
        signature
    }
}

type Table = HashMap<Family, HashMap<&'static str, Signature>>;

static SIGNATURES: LazyLock<Table> = LazyLock::new(|| {
    let text = include_str!("signatures.txt");
    let is_entry_start = |at: &usize| !text[*at..].starts_with(' ');
    let starts: Vec<usize> = text.match_indices('\n').map(|(at, _)| at + 1).filter(is_entry_start).collect();
    let entries = starts.windows(2).map(|bounds| text[bounds[0]..bounds[1]].trim());
    let mut table = Table::new();
    let mut family = STEP;
    for entry in entries.filter(|entry| !entry.starts_with('#')) {
        match entry.split_once(" (") {
            Some((names, parameters)) => {
                let signature = Signature::parse(parameters);
                table.entry(family).or_default().extend(names.split('|').map(|name| (name, signature.clone())));
            }
            None if entry.is_empty() => {}
            None => family = entry.trim_matches(['[', ']']),
        }
    }
    table
});

/// Finds a signature by a step's name, a symbol, or the simple name of a class.
pub fn find(family: Family, name: &str) -> Option<&'static Signature> {
    SIGNATURES.get(family)?.get(name)
}

/// The message for a call of `name` that has several arguments with no names.
pub fn too_many_arguments(name: &str) -> String {
    format!("`{name}` takes named arguments, or one that has no name")
}

/// Whether the step or symbol `name` takes text for its `parameter`, or else as its unnamed argument.
pub fn takes_text(name: &str, parameter: Option<&str>) -> bool {
    let signatures = SIGNATURES.values().filter_map(|family| family.get(name));
    let mut parameters = signatures.filter_map(|it| parameter.map_or(it.unnamed(), |name| it.parameter(name)));
    parameters.any(|parameter| matches!(parameter.ty, Type::Text))
}

/// The names and symbols in a family, without the names of classes.
pub fn symbols_in(family: Family) -> impl Iterator<Item = &'static str> {
    let names = SIGNATURES.get(family).into_iter().flat_map(HashMap::keys).copied();
    let mut symbols: Vec<_> = names.filter(|name| name.starts_with(char::is_lowercase)).collect();
    symbols.sort_unstable();
    symbols.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_family_that_a_type_names_exists() {
        for parameter in SIGNATURES.values().flat_map(HashMap::values).flat_map(|it| &it.parameters) {
            let ty = if let Type::List(item) = &parameter.ty { item } else { &parameter.ty };
            if let Type::Object(family) = ty {
                assert!(*family == "object" || SIGNATURES.contains_key(family), "{}: {family}", parameter.name);
            }
        }
    }

    #[test]
    fn every_step_with_a_signature_is_a_known_step() {
        let unknown: Vec<_> = symbols_in(STEP).filter(|name| !crate::steps::names().any(|it| it == *name)).collect();
        assert_eq!(unknown, Vec::<&str>::new());
    }
}
