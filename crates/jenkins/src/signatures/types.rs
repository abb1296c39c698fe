//! The types of parameters, and the values that each accepts.

use std::fmt;

use pipewright_groovy::Value;

use super::Family;

#[derive(Clone)]
pub enum Type {
    Text,
    Boolean {
        may_be_null: bool,
    },
    Integer {
        may_be_null: bool,
    },
    Number,
    /// One of these words, which are separated by `|`.
    Choice(&'static str),
    List(Box<Type>),
    /// A map, one of Jenkins's objects, or a description from this family.
    Object(Family),
    Any,
}

impl Type {
    pub(super) fn parse(text: &'static str) -> Self {
        let inner = text.trim_matches(['[', ']', '<', '>']);
        match text {
            "text" => Self::Text,
            "boolean" | "Boolean" => Self::Boolean { may_be_null: text == "Boolean" },
            "int" | "Integer" => Self::Integer { may_be_null: text == "Integer" },
            "number" => Self::Number,
            "any" => Self::Any,
            _ if text.starts_with('[') => Self::List(Self::parse(inner).into()),
            _ if text.starts_with('<') => Self::Choice(inner),
            family => Self::Object(family),
        }
    }

    /// Converts a value as Jenkins does when it calls a step, or returns `None` if Jenkins throws.
    /// The items of a list, and the members of a description, are left to the caller.
    pub fn convert(&self, value: &Value) -> Option<Value> {
        let unchanged_if = |fits: bool| fits.then(|| value.clone());
        match (self, value.as_str()) {
            (Self::Boolean { may_be_null } | Self::Integer { may_be_null }, _) if value.is_null() => {
                unchanged_if(*may_be_null)
            }
            _ if value.is_null() => Some(Value::Null),
            (Self::Any, _) | (Self::Text, Some(_)) => Some(value.clone()),
            (Self::Text, None) => None,
            (Self::Boolean { .. }, Some(text)) => Some(text.eq_ignore_ascii_case("true").into()),
            (Self::Boolean { .. }, None) => unchanged_if(matches!(value, Value::Bool(_))),
            (Self::Integer { .. }, Some(text)) => text.parse().ok().map(Value::Int),
            (Self::Integer { .. }, None) => value.is_number().then(|| Value::integer(value.to_long())),
            (Self::Number, Some(text)) => unchanged_if(text.parse::<f64>().is_ok()),
            (Self::Number, None) => unchanged_if(value.is_number()),
            (Self::Choice(_), None) => unchanged_if(value.scalar_text().is_none() && value.as_map().is_none()),
            (Self::Choice(words), Some(text)) => unchanged_if(words.split('|').any(|word| word == text)),
            (Self::List(_), _) => unchanged_if(matches!(value, Value::List(_) | Value::Range(_)) && !value.is_array()),
            (Self::Object(_), _) => unchanged_if(value.scalar_text().is_none() && !value.is_sequence()),
        }
    }

    /// Whether Declarative's validator refuses a literal. Its rules are not quite those of [`Self::convert`].
    pub fn is_invalid_in_declarative(&self, literal: &Value) -> bool {
        match (self, literal) {
            (Self::Text, _) => matches!(literal, Value::Int(_) | Value::Bool(_)),
            (Self::Integer { may_be_null: false }, _) => !literal.is_number(),
            // Groovy casts a single character to its code, and no longer text to a number.
            (Self::Integer { .. } | Self::Number, Value::Str(text)) => text.chars().count() != 1,
            (Self::Boolean { .. } | Self::Any, _) => false,
            _ => self.convert(literal).is_none(),
        }
    }

    /// Says that `value` does not fit the parameter `name` of `owner`, which has this type.
    pub fn mismatch(&self, owner: &str, name: &str, value: &Value) -> String {
        let given = match value {
            Value::Null => "null".into(),
            Value::Bool(_) => "a boolean".into(),
            Value::Map(_) => "a map".into(),
            Value::List(_) if value.is_array() => "an array".into(),
            Value::List(_) => "a list".into(),
            _ if value.is_number() => "a number".into(),
            _ if let Some(text) = value.as_str() => format!("the text `{text}`"),
            _ => format!("a {}", value.class_name()),
        };
        format!("the `{name}` of `{owner}` must be {self}, not {given}")
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text => f.write_str("text"),
            Self::Boolean { .. } => f.write_str("true or false"),
            Self::Integer { .. } => f.write_str("a whole number"),
            Self::Number => f.write_str("a number"),
            Self::Choice(words) => write!(f, "one of {}", words.replace('|', ", ")),
            Self::List(_) => f.write_str("a list"),
            Self::Object(_) => f.write_str("a map, or a call that describes something"),
            Self::Any => f.write_str("anything"),
        }
    }
}
