//! Converting values to text, and joining and interpolating strings.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use super::Vm;
use crate::class::ENUM_NAME;
use crate::collections::Shared;
use crate::value::{GString, MAX_TEXT_BYTES};
use crate::{Object, Result, Text, Value};

/// A guess at the length of an interpolated value, for sizing buffers.
const USUAL_PIECE_BYTES: usize = 16;
/// Joining long texts copies nothing, but reading the result may copy all of it.
/// So one byte in this many counts as work, which brings the next check of memory nearer.
const JOINED_BYTES_PER_WORK: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Plain,
    /// Strings are put in quotes, as `inspect` writes them.
    Quoted,
}

/// Formats a `double` or `float` as Java does, given Rust's shortest forms with and without an exponent.
fn floating_text(scientific: &str, plain: String) -> String {
    let with_point = |digits: &str| if digits.contains('.') { digits.to_string() } else { format!("{digits}.0") };
    match scientific.split_once('e') {
        None => plain.replace("inf", "Infinity"),
        // Java writes no exponent from 0.001 up to ten million.
        Some((_, exponent)) if exponent.parse().is_ok_and(|it: i32| (-3..7).contains(&it)) => with_point(&plain),
        Some((digits, exponent)) => format!("{}E{exponent}", with_point(digits)),
    }
}

/// Formats a `BigDecimal` as Java's `toString` does.
fn decimal_text(number: &bigdecimal::BigDecimal) -> String {
    let (unscaled, scale) = number.as_bigint_and_scale();
    let digits = unscaled.magnitude().to_string();
    let exponent = digits.len() as i64 - 1 - scale;
    if scale >= 0 && exponent >= -6 {
        return number.to_plain_string();
    }
    let sign = if unscaled.sign() == bigdecimal::num_bigint::Sign::Minus { "-" } else { "" };
    let (first, rest) = digits.split_at(1);
    let point = if rest.is_empty() { "" } else { "." };
    format!("{sign}{first}{point}{rest}E{exponent:+}")
}

impl Value {
    /// The text of a value that contains no other values.
    pub fn scalar_text(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Value::Null => "null".into(),
            Value::Bool(it) => it.to_string().into(),
            Value::Int(it) => it.to_string().into(),
            Value::Long(it) => it.to_string().into(),
            Value::Big(it) => it.to_string().into(),
            Value::Char(it) => it.to_string().into(),
            Value::Decimal(it) => decimal_text(it).into(),
            Value::Float(it) => floating_text(&format!("{it:e}"), it.to_string()).into(),
            Value::Double(it) => floating_text(&format!("{it:e}"), it.to_string()).into(),
            Value::Class(class) => format!("class {}", class.name).into(),
            _ => self.as_str()?.into(),
        })
    }
}

impl Vm {
    /// The text of a value, as it appears in a GString.
    pub fn text(&mut self, value: &Value) -> Result<String> {
        self.styled_text(value, Style::Plain)
    }

    pub(crate) fn styled_text(&mut self, value: &Value, style: Style) -> Result<String> {
        let mut out = String::new();
        self.write_text(&mut out, value, style)?;
        Ok(out)
    }

    pub(crate) fn write_text(&mut self, out: &mut String, value: &Value, style: Style) -> Result<()> {
        if let Value::Int(number) = value {
            // Writing to a string cannot fail.
            let _ = write!(out, "{number}");
            return Ok(());
        }
        match value.scalar_text() {
            Some(text) if style == Style::Quoted && value.as_str().is_some() => {
                let escaped = text.replace('\\', "\\\\").replace('\n', "\\n").replace('\t', "\\t").replace('\r', "\\r");
                out.extend(["'", &escaped, "'"]);
            }
            Some(text) => out.push_str(&text),
            None => self.deeper(|vm| vm.write_compound(out, value, style))?,
        }
        if out.len() > MAX_TEXT_BYTES {
            self.reserve_text(out.len())?;
        }
        Ok(())
    }

    fn write_compound(&mut self, out: &mut String, value: &Value, style: Style) -> Result<()> {
        // Each row holds what is written between two commas.
        let rows: Vec<Vec<Value>> = match value {
            Value::Map(map) if map.len() == 0 => vec![vec![Value::Char(':')]],
            Value::Map(map) => {
                map.entries().into_iter().map(|(key, value)| vec![key, Value::Char(':'), value]).collect()
            }
            _ if value.is_sequence() => self.items(value)?.into_iter().map(|item| vec![item]).collect(),
            _ => {
                out.push_str(&self.describe(value)?);
                return Ok(());
            }
        };
        out.push('[');
        for (index, row) in rows.iter().enumerate() {
            if index > 0 {
                out.push_str(", ");
            }
            for part in row {
                match part {
                    Value::Map(_) if part.address() == value.address() => out.push_str("(this Map)"),
                    Value::List(_) | Value::Set(_) if part.address() == value.address() => {
                        out.push_str("(this Collection)")
                    }
                    Value::Range(_) => out.push_str(&self.default_text(part)?),
                    _ => self.write_text(out, part, style)?,
                }
            }
        }
        out.push(']');
        Ok(())
    }

    /// The result of an object's own `toString`, or else its default text.
    fn describe(&mut self, value: &Value) -> Result<String> {
        let own = match value {
            Value::Object(object) => self.call_declared(value, &object.class, "toString", &[])?,
            Value::Native(object) => object.call(self, value, "toString", &[])?,
            _ => None,
        };
        match own {
            Some(text) => self.text(&text),
            None => self.default_text(value),
        }
    }

    /// The `toString` that a value has from Java or Groovy.
    pub(crate) fn default_text(&mut self, value: &Value) -> Result<String> {
        let anonymous = || format!("{}@{:x}", value.class_name(), value.address().unwrap_or(0) as u32);
        Ok(match value {
            Value::Range(range) if range.of_chars => {
                format!("{}..{}", self.text(&range.at(0))?, self.text(&range.at(range.len().saturating_sub(1)))?)
            }
            Value::Range(range) => format!("{}..{}{}", range.from, if range.inclusive { "" } else { "<" }, range.to),
            Value::Entry(entry) => {
                let (key, value) = entry.pair.get();
                format!("{}={}", self.text(&key)?, self.text(&value)?)
            }
            Value::Object(object) => self.object_text(value, object)?.unwrap_or_else(anonymous),
            Value::Native(object) => match object.value() {
                Some(inner) => self.text(&inner)?,
                None => anonymous(),
            },
            Value::Closure(_) => anonymous(),
            _ => self.text(value)?,
        })
    }

    /// The text of an exception, of an instance of a `@ToString` class, or of an enum constant.
    fn object_text(&mut self, value: &Value, object: &Object) -> Result<Option<String>> {
        let name = &object.class.name;
        if object.class.is_a("java.lang.Throwable") {
            let message = self.call(value, "getMessage", &[])?;
            return Ok(Some(if message.is_null() {
                name.to_string()
            } else {
                format!("{name}: {}", self.text(&message)?)
            }));
        }
        if object.class.has_transform("ToString") {
            let parts = object.properties().iter().map(|(_, value)| self.text(value)).collect::<Result<Vec<_>>>()?;
            return Ok(Some(format!("{name}({})", parts.join(", "))));
        }
        object.field(ENUM_NAME).map(|name| self.text(&name)).transpose()
    }

    pub(crate) fn concatenate(&mut self, left: &Value, right: &Value) -> Result {
        let joined = match left.as_text() {
            Some(start) => self.append_text(start, right)?,
            None => {
                let start = self.text(left)?.into();
                self.append_text(&start, right)?
            }
        };
        let stays_gstring = matches!(left, Value::GStr(_)) && right.as_text().is_some();
        Ok(if stays_gstring { Value::gstring(joined) } else { joined.into() })
    }

    /// Returns `start` followed by the text of `value`.
    pub(crate) fn append_text(&mut self, start: &Text, value: &Value) -> Result<Text> {
        let written;
        let end = match value.as_text() {
            Some(text) => text,
            None if start.is_long() => {
                written = self.text(value)?.into();
                &written
            }
            None => {
                let mut whole = String::with_capacity(start.len() + USUAL_PIECE_BYTES);
                whole.push_str(start);
                self.write_text(&mut whole, value, Style::Plain)?;
                self.count_work(whole.len())?;
                return Ok(whole.into());
            }
        };
        let total = start.len() + end.len();
        self.reserve_longer_text(total, total / JOINED_BYTES_PER_WORK)?;
        Ok(start.join(end))
    }

    pub(super) fn interpolate(&mut self, pieces: Vec<Value>) -> Result {
        // A long first piece is not copied, which keeps `s = "${s}x"` as cheap as `s += 'x'`.
        let first = pieces.iter().position(|piece| piece.as_text().is_none_or(|text| !text.is_empty())).unwrap_or(0);
        let start = pieces.get(first).and_then(Value::as_text).filter(|text| text.is_long()).cloned();
        let mut out = String::with_capacity(pieces.len() * USUAL_PIECE_BYTES);
        let rest = if start.is_some() { &pieces[first + 1..] } else { &pieces };
        let mut first_cps_result = None;
        for piece in rest {
            let piece_start = out.len();
            match piece {
                Value::Closure(closure) if closure.arity() == 0 => {
                    let value = self.call_closure(closure, &[])?;
                    self.write_text(&mut out, &value, Style::Plain)?;
                }
                _ => self.write_text(&mut out, piece, Style::Plain)?,
            }
            if first_cps_result.is_none() && self.has_cps_text(piece) {
                first_cps_result = Some(out[piece_start..].into());
            }
        }
        self.count_work(out.len())?;
        let text = match start {
            Some(start) => self.append_text(&start, &out.into())?,
            None => out.into(),
        };
        let can_change =
            |piece: &Value| matches!(piece, Value::List(_) | Value::Set(_) | Value::Map(_) | Value::Closure(_));
        let pieces = pieces.iter().any(can_change).then(|| Shared::new(pieces));
        Ok(Value::GStr(Arc::new(GString { text, pieces, first_cps_result })))
    }

    /// Renders a GString again if one of its interpolated values can have changed.
    pub(super) fn refresh_gstring(&mut self, value: Value) -> Result {
        match &value {
            Value::GStr(string) if let Some(pieces) = &string.pieces => self.interpolate(pieces.get()),
            _ => Ok(value),
        }
    }
}
