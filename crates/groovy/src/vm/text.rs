//! Values as text.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use super::Vm;
use crate::class::CONSTANT;
use crate::collections::Shared;
use crate::value::{GString, MAX_TEXT_BYTES};
use crate::{Object, Result, Text, Value};

const USUAL_PIECE_BYTES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Plain,
    /// With strings in quotes, as `inspect` writes them.
    Quoted,
}

/// As Java writes a `double` or `float`, given Rust's shortest form in exponent notation.
fn floating(scientific: &str, plain: String) -> String {
    let with_point = |digits: &str| if digits.contains('.') { digits.to_string() } else { format!("{digits}.0") };
    match scientific.split_once('e') {
        None => plain.replace("inf", "Infinity"),
        Some((_, exponent)) if exponent.parse().is_ok_and(|it: i32| (-3..7).contains(&it)) => with_point(&plain),
        Some((digits, exponent)) => format!("{}E{exponent}", with_point(digits)),
    }
}

fn decimal(number: &bigdecimal::BigDecimal) -> String {
    let (unscaled, scale) = number.as_bigint_and_scale();
    let digits = unscaled.magnitude().to_string();
    let exponent = digits.len() as i64 - 1 - scale;
    if scale >= 0 && exponent >= -6 {
        return number.to_plain_string();
    }
    let sign = if unscaled.sign() == bigdecimal::num_bigint::Sign::Minus { "-" } else { "" };
    format!("{sign}{}{}{}E{exponent:+}", &digits[..1], if digits.len() > 1 { "." } else { "" }, &digits[1..])
}

impl Value {
    /// The text of a value that holds no other.
    pub fn scalar_text(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Value::Null => "null".into(),
            Value::Bool(it) => it.to_string().into(),
            Value::Int(it) => it.to_string().into(),
            Value::Long(it) => it.to_string().into(),
            Value::Big(it) => it.to_string().into(),
            Value::Char(it) => it.to_string().into(),
            Value::Decimal(it) => decimal(it).into(),
            Value::Float(it) => floating(&format!("{it:e}"), it.to_string()).into(),
            Value::Double(it) => floating(&format!("{it:e}"), it.to_string()).into(),
            Value::Class(class) => format!("class {}", class.name).into(),
            _ => self.as_str()?.into(),
        })
    }
}

impl Vm {
    /// As it appears in a GString.
    pub fn text(&mut self, value: &Value) -> Result<String> {
        self.styled(value, Style::Plain)
    }

    pub(crate) fn styled(&mut self, value: &Value, style: Style) -> Result<String> {
        let mut out = String::new();
        self.write_text(&mut out, value, style).map(|()| out)
    }

    pub(crate) fn write_text(&mut self, out: &mut String, value: &Value, style: Style) -> Result<()> {
        if let Value::Int(number) = value {
            // Writing to a string cannot fail.
            let _ = write!(out, "{number}");
            return Ok(());
        }
        match value.scalar_text() {
            Some(text) if style == Style::Quoted && value.as_str().is_some() => {
                out.extend([
                    "'",
                    &text.replace('\\', "\\\\").replace('\n', "\\n").replace('\t', "\\t").replace('\r', "\\r"),
                    "'",
                ]);
            }
            Some(text) => out.push_str(&text),
            None => self.deeper(|vm| vm.write_compound(out, value, style))?,
        }
        if out.len() > MAX_TEXT_BYTES { self.room_for_text(out.len()) } else { Ok(()) }
    }

    fn write_compound(&mut self, out: &mut String, value: &Value, style: Style) -> Result<()> {
        let rows: Vec<Vec<Value>> = match value {
            Value::Map(map) if map.len() == 0 => vec![vec![Value::Char(':')]],
            Value::Map(map) => {
                map.entries().into_iter().map(|(key, value)| vec![key, Value::Char(':'), value]).collect()
            }
            _ if value.is_sequence() => self.items(value)?.into_iter().map(|item| vec![item]).collect(),
            _ => return self.describe(value).map(|text| out.push_str(&text)),
        };
        out.push('[');
        for (index, row) in rows.iter().enumerate() {
            out.push_str(if index > 0 { ", " } else { "" });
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

    /// By an object's own `toString`, if it has one.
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
            Value::Range(range) if range.chars => {
                format!("{}..{}", self.text(&range.at(0))?, self.text(&range.at(range.len().saturating_sub(1)))?)
            }
            Value::Range(range) => format!("{}..{}{}", range.from, if range.inclusive { "" } else { "<" }, range.to),
            Value::Entry(entry) => {
                let (key, value) = entry.pair.get();
                format!("{}={}", self.text(&key)?, self.text(&value)?)
            }
            Value::Object(object) => self.object_text(value, object)?.unwrap_or_else(anonymous),
            Value::Native(object) => object.value().map_or_else(|| Ok(anonymous()), |it| self.text(&it))?,
            Value::Closure(_) => anonymous(),
            _ => self.text(value)?,
        })
    }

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
        if object.class.generates("ToString") {
            let parts = object.properties().iter().map(|(_, value)| self.text(value)).collect::<Result<Vec<_>>>()?;
            return Ok(Some(format!("{name}({})", parts.join(", "))));
        }
        object.field(CONSTANT).map(|name| self.text(&name)).transpose()
    }

    pub(crate) fn concatenate(&mut self, left: &Value, right: &Value) -> Result {
        let joined = match left.as_text() {
            Some(start) => self.extended(start, right)?,
            None => self.text(left).and_then(|start| self.extended(&start.into(), right))?,
        };
        let stays_gstring = matches!(left, Value::GStr(_)) && right.as_text().is_some();
        Ok(if stays_gstring { Value::gstring(joined) } else { joined.into() })
    }

    /// `start`, followed by the text of `value`.
    pub(crate) fn extended(&mut self, start: &Text, value: &Value) -> Result<Text> {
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
                return self.charge(whole.len()).map(|()| whole.into());
            }
        };
        // Reading the result may take its whole length, so that counts a little towards the next look at memory.
        let total = start.len() + end.len();
        self.room_to_extend_text(total, total / 64)?;
        Ok(start.join(end))
    }

    pub(super) fn interpolate(&mut self, pieces: Vec<Value>) -> Result {
        // A long first piece is not copied, which keeps `s = "${s}x"` as cheap as `s += 'x'`.
        let first = pieces.iter().position(|piece| piece.as_text().is_none_or(|text| !text.is_empty())).unwrap_or(0);
        let start = pieces.get(first).and_then(Value::as_text).filter(|text| text.is_long()).cloned();
        let mut out = String::with_capacity(pieces.len() * USUAL_PIECE_BYTES);
        for piece in &pieces[start.as_ref().map_or(0, |_| first + 1)..] {
            match piece {
                Value::Closure(closure) if closure.arity() == 0 => {
                    let value = self.call_closure(closure, &[])?;
                    self.write_text(&mut out, &value, Style::Plain)?;
                }
                _ => self.write_text(&mut out, piece, Style::Plain)?,
            }
        }
        self.charge(out.len())?;
        let text = match start {
            Some(start) => self.extended(&start, &out.into())?,
            None => out.into(),
        };
        let can_change =
            |piece: &Value| matches!(piece, Value::List(_) | Value::Set(_) | Value::Map(_) | Value::Closure(_));
        let pieces = pieces.iter().any(can_change).then(|| Shared::new(pieces));
        Ok(Value::GStr(Arc::new(GString { text, pieces })))
    }

    pub(super) fn refreshed(&mut self, value: Value) -> Result {
        match &value {
            Value::GStr(string) if let Some(pieces) = &string.pieces => self.interpolate(pieces.get()),
            _ => Ok(value),
        }
    }
}
