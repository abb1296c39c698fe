//! Conversions between types, and the comparisons that rest on them.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::Value;

/// Whole numbers below this fit an `i64`, and are written to JSON without a fraction.
const MAX_JSON_INTEGER: f64 = 1e18;
pub(crate) fn parse_boolean(text: &str) -> Option<bool> {
    if text.eq_ignore_ascii_case("true") {
        Some(true)
    } else if text.eq_ignore_ascii_case("false") {
        Some(false)
    } else {
        None
    }
}

/// Parses a decimal number, which may have a sign, commas between thousands and white space around it.
pub(crate) fn parse_number(text: &str) -> Option<f64> {
    let text = text.trim();
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_decimal = !whole.starts_with(',')
        && whole.bytes().all(|byte| byte.is_ascii_digit() || byte == b',')
        && fraction.bytes().all(|byte| byte.is_ascii_digit());
    if !is_decimal {
        return None;
    }
    let number: f64 = text.replace(',', "").parse().ok()?;
    number.is_finite().then_some(number)
}

pub(super) fn parse_version(text: &str) -> Option<Value> {
    let parts = text.trim().split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u32>>>()?;
    (2..=4).contains(&parts.len()).then(|| Value::Version(parts.into()))
}

impl Value {
    /// Converts the value to a boolean. Returns `None` if the value is unknown.
    pub fn truth(&self) -> Option<bool> {
        Some(match self {
            Self::Unknown => return None,
            Self::Null => false,
            Self::Boolean(flag) => *flag,
            Self::Number(number) => *number != 0.0,
            Self::String(text) => !text.is_empty(),
            Self::Version(_) | Self::Array(_) | Self::Object(_) => true,
        })
    }

    pub(super) fn number(&self) -> Option<f64> {
        match self {
            blank if blank.is_blank() => Some(0.0),
            Self::Boolean(flag) => Some(f64::from(*flag)),
            Self::Number(number) => Some(*number),
            Self::String(text) => parse_number(text),
            _ => None,
        }
    }

    /// Converts `right` to this value's type and compares the two. Returns `None` if it cannot be converted.
    ///
    /// A list or a mapping is equal only to itself, not to another with the same contents.
    pub(super) fn compare(&self, right: &Self) -> Option<Ordering> {
        match (self, right) {
            (Self::Null, _) => right.is_blank().then_some(Ordering::Equal),
            (Self::Boolean(left), _) => Some(left.cmp(&right.truth()?)),
            (Self::Number(left), _) => left.partial_cmp(&right.number()?),
            (Self::String(left), _) => Some(fold_case(left).cmp(fold_case(&right.text()?))),
            (Self::Version(left), Self::Version(right)) => Some(left.cmp(right)),
            (Self::Version(_), Self::String(_) | Self::Number(_)) => self.compare(&parse_version(&right.text()?)?),
            (Self::Array(left), Self::Array(right)) => Arc::ptr_eq(left, right).then_some(Ordering::Equal),
            (Self::Object(left), Self::Object(right)) => Arc::ptr_eq(left, right).then_some(Ordering::Equal),
            _ => None,
        }
    }

    pub(super) fn equals(&self, right: &Self) -> bool {
        self.compare(right) == Some(Ordering::Equal)
    }

    pub(super) fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null | Self::Unknown => serde_json::Value::Null,
            Self::Boolean(flag) => (*flag).into(),
            Self::Number(number) if number.fract() == 0.0 && number.abs() < MAX_JSON_INTEGER => (*number as i64).into(),
            Self::Number(number) => (*number).into(),
            Self::Version(_) | Self::String(_) => self.text().unwrap_or_default().into(),
            Self::Array(array) => array.members.iter().map(|item| item.to_json()).collect(),
            Self::Object(object) => object.members.iter().map(|(key, value)| (key.key(), value.to_json())).collect(),
        }
    }
}

/// Folds case as .NET does when it ignores case: each character becomes its upper-case form, unless that form is
/// several characters long.
pub(super) fn fold_case(text: &str) -> impl Iterator<Item = char> {
    text.chars().map(|c| {
        let mut upper = c.to_uppercase();
        if upper.len() == 1 { upper.next().unwrap_or(c) } else { c }
    })
}
