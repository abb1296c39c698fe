//! Truth, equality, order, and the operators between two values.

use std::cmp::Ordering;
use std::sync::Arc;

use super::Vm;
use crate::ast::Operator;
use crate::collections::Key;
use crate::value::Range;
use crate::{Result, Thrown, Unknown, Value, library};

/// The method that an arithmetic or bitwise operator calls.
fn method_of(operator: Operator) -> &'static str {
    match operator {
        Operator::Plus => "plus",
        Operator::Minus => "minus",
        Operator::Multiply => "multiply",
        Operator::Divide => "div",
        Operator::Remainder => "mod",
        Operator::Power => "power",
        Operator::BitAnd => "and",
        Operator::BitOr => "or",
        Operator::Xor => "xor",
        Operator::ShiftLeft => "leftShift",
        Operator::ShiftRight => "rightShift",
        _ => "rightShiftUnsigned",
    }
}

/// The code point of a character, or of a string of one character.
fn code_point(value: &Value) -> Option<i64> {
    let c = if let Value::Char(c) = value { *c } else { value.as_str()?.parse().ok()? };
    Some(u32::from(c).into())
}

/// The order of two numbers, strings, characters or booleans, if they have one.
fn scalar_order(left: &Value, right: &Value) -> Option<Ordering> {
    if left.is_null() || right.is_null() {
        return None;
    }
    let number =
        |value: &Value| if value.is_number() { Some(value.clone()) } else { code_point(value).map(Value::Long) };
    match (left, right, left.as_str().zip(right.as_str())) {
        (Value::Int(a), Value::Int(b), _) => Some(a.cmp(b)),
        (Value::Bool(a), Value::Bool(b), _) => Some(a.cmp(b)),
        (_, _, Some((a, b))) => Some(a.cmp(b)),
        _ => Some(number(left)?.numeric_order(&number(right)?)),
    }
}

/// A fast path for the operators that loops use on their counters.
fn int_fast_path(operator: Operator, a: i32, b: i32) -> Option<Value> {
    Some(match operator {
        Operator::Plus => a.wrapping_add(b).into(),
        Operator::Minus => a.wrapping_sub(b).into(),
        Operator::Multiply => a.wrapping_mul(b).into(),
        Operator::Remainder => a.checked_rem(b)?.into(),
        Operator::Less => (a < b).into(),
        Operator::Equal => (a == b).into(),
        _ => return None,
    })
}

impl Vm {
    /// Groovy truth: whether a value counts as true in a condition.
    pub fn truth(&mut self, value: &Value) -> Result<bool> {
        Ok(match value {
            Value::Null => false,
            Value::Bool(it) => *it,
            Value::Char(c) => *c != '\0',
            Value::Str(_) | Value::GStr(_) => {
                if self.is_unknown(value) {
                    self.record_guess();
                }
                value.as_text().is_some_and(|text| !text.is_empty())
            }
            Value::Object(object) => {
                !matches!(self.call_declared(value, &object.class, "asBoolean", &[])?, Some(Value::Bool(false)))
            }
            Value::Native(object) => !matches!(object.call(self, value, "asBoolean", &[])?, Some(Value::Bool(false))),
            _ if value.is_number() => value.to_double() != 0.0,
            _ => value.size() != Some(0),
        })
    }

    /// Groovy's `==`.
    pub fn equal(&mut self, left: &Value, right: &Value) -> Result<bool> {
        if let Some(order) = scalar_order(left, right) {
            return Ok(order.is_eq());
        }
        match (left, right) {
            (Value::Null, other) | (other, Value::Null) => Ok(other.is_null()),
            _ if left.address().is_some() && left.address() == right.address() => Ok(true),
            _ if left.size() != right.size() => Ok(false),
            (Value::List(_) | Value::Range(_), Value::List(_) | Value::Range(_)) => {
                let pairs = self.items(left)?.into_iter().zip(self.items(right)?.into_iter().map(Some)).collect();
                self.all_equal(pairs)
            }
            (Value::Map(a), Value::Map(b)) | (Value::Set(a), Value::Set(b)) => {
                self.all_equal(a.entries().into_iter().map(|(key, value)| (value, b.get(key))).collect())
            }
            (Value::Object(object), Value::Object(_))
                if object.class.is_a("java.lang.Comparable") && !object.class.is_enum() =>
            {
                Ok(self.compare(left, right)?.is_eq())
            }
            _ => self.java_equals(left, right),
        }
    }

    /// Whether each value has a counterpart, and is `==` to it.
    fn all_equal(&mut self, pairs: Vec<(Value, Option<Value>)>) -> Result<bool> {
        for (value, counterpart) in &pairs {
            let Some(counterpart) = counterpart else { return Ok(false) };
            if !self.deeper(|vm| vm.equal(value, counterpart))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Java's `equals`.
    pub(crate) fn java_equals(&mut self, left: &Value, right: &Value) -> Result<bool> {
        if let Value::Object(object) = left
            && let Some(verdict) = self.call_declared(left, &object.class, "equals", std::slice::from_ref(right))?
        {
            return self.truth(&verdict);
        }
        if let Value::Native(object) = left
            && let Some(Value::Bool(verdict)) = object.call(self, left, "equals", std::slice::from_ref(right))?
        {
            return Ok(verdict);
        }
        Ok(Key::of(left) == Key::of(right))
    }

    /// Groovy's `<=>`. Null comes before every other value.
    pub fn compare(&mut self, left: &Value, right: &Value) -> Result<Ordering> {
        let order = match (left, right) {
            (Value::Null, _) | (_, Value::Null) => Some(right.is_null().cmp(&left.is_null())),
            (Value::Object(a), Value::Object(b)) if a.class.is_enum() => Some(a.ordinal().cmp(&b.ordinal())),
            (Value::Object(object), _) => self
                .call_declared(left, &object.class, "compareTo", std::slice::from_ref(right))?
                .map(|it| it.to_long().cmp(&0)),
            (Value::Native(a), Value::Native(b)) => a.value().zip(b.value()).and_then(|(a, b)| scalar_order(&a, &b)),
            _ => scalar_order(left, right),
        };
        order.ok_or_else(|| {
            let exception = if left.scalar_text().is_some() && right.scalar_text().is_some() {
                "ClassCastException"
            } else {
                "GroovyRuntimeException"
            };
            Thrown::new(exception, format!("Cannot compare {} with {}", left.class_name(), right.class_name()))
        })
    }

    /// Whether `value` matches `case`, as `switch`, `in` and `grep` decide it.
    pub(crate) fn is_case(&mut self, case: &Value, value: &Value) -> Result<bool> {
        if case.is_null() {
            return Ok(value.is_null());
        }
        let verdict = self.call(case, "isCase", std::slice::from_ref(value))?;
        self.truth(&verdict)
    }

    pub(crate) fn binary(&mut self, operator: Operator, left: &Value, right: &Value) -> Result {
        use Operator::*;
        if let (Value::Int(a), Value::Int(b)) = (left, right)
            && let Some(value) = int_fast_path(operator, *a, *b)
        {
            return Ok(value);
        }
        // Appending an unknown value to a string or a collection keeps the part that is known.
        let appends = matches!(operator, Plus | ShiftLeft) && !left.is_number();
        if !appends && (self.is_unknown(left) || self.is_unknown(right)) {
            return Ok(Unknown.into());
        }
        let is_comparison =
            matches!(operator, Equal | NotEqual | Compare | Less | LessOrEqual | Greater | GreaterOrEqual);
        if is_comparison && matches!(left, Value::Object(_)) {
            return self.natively("a comparison", |vm| vm.apply_operator(operator, left, right));
        }
        if operator == Plus && left.as_text().is_some() {
            return self.natively("plus", |vm| vm.concatenate(left, right));
        }
        self.apply_operator(operator, left, right)
    }

    fn apply_operator(&mut self, operator: Operator, left: &Value, right: &Value) -> Result {
        use Operator::*;
        Ok(match operator {
            Equal | NotEqual => (self.equal(left, right)? == (operator == Equal)).into(),
            Compare => Value::Int(self.compare(left, right)? as i32),
            Less => self.compare(left, right)?.is_lt().into(),
            LessOrEqual => self.compare(left, right)?.is_le().into(),
            Greater => self.compare(left, right)?.is_gt().into(),
            GreaterOrEqual => self.compare(left, right)?.is_ge().into(),
            In => self.is_case(right, left)?.into(),
            Range | RangeExclusive => self.range(left, right, operator == Range)?,
            Match if left.is_null() || right.is_null() => false.into(),
            Match | Find => library::match_operator(self, left, right, operator == Match)?,
            _ if left.is_number() && right.is_number() => library::arithmetic(operator, left, right)?,
            _ => self.call(left, method_of(operator), std::slice::from_ref(right))?,
        })
    }

    fn range(&mut self, from: &Value, to: &Value, inclusive: bool) -> Result {
        let integers = from.as_int().zip(to.as_int());
        let chars = code_point(from).zip(code_point(to));
        match integers.or(chars) {
            Some((from, to)) => Ok(Value::Range(Arc::new(Range { from, to, inclusive, of_chars: integers.is_none() }))),
            None => self.unsupported(&format!("a range from {} to {}", from.class_name(), to.class_name())),
        }
    }
}
