//! Arithmetic and conversions between numbers. A result has the wider of its operands' types.

use std::cmp::Ordering;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero};

use crate::ast::Operator::{self, *};
use crate::value::MAX_DIGITS;
use crate::{Result, Thrown, Value};

/// A decimal digit takes about 10/3 bits.
const MAX_BITS: u64 = MAX_DIGITS * 10 / 3;
/// A quotient that is not exact gets this many more digits than its operands have.
const DIVISION_EXTRA_PRECISION: u64 = 10;
/// A quotient that is not exact is rounded to this many decimal places, unless an operand has more.
const DIVISION_MIN_SCALE: i64 = 10;

impl Value {
    /// Converts as Java's `longValue` does. A value that is not a number gives zero.
    pub fn to_long(&self) -> i64 {
        match self {
            Value::Float(_) | Value::Double(_) => self.to_double() as i64,
            Value::Char(c) => u32::from(*c).into(),
            Value::Big(_) | Value::Decimal(_) => (self.to_big() & BigInt::from(u64::MAX)).to_u64().unwrap_or(0) as i64,
            _ => self.as_int().unwrap_or(0),
        }
    }

    pub fn to_double(&self) -> f64 {
        match self {
            Value::Float(number) => (*number).into(),
            Value::Double(number) => *number,
            Value::Big(_) | Value::Decimal(_) => {
                self.scalar_text().and_then(|text| text.parse().ok()).unwrap_or(f64::NAN)
            }
            _ => self.to_long() as f64,
        }
    }

    pub(crate) fn to_decimal(&self) -> BigDecimal {
        match self {
            Value::Decimal(number) => (**number).clone(),
            Value::Big(number) => (**number).clone().into(),
            Value::Float(_) | Value::Double(_) => {
                self.scalar_text().and_then(|text| text.parse().ok()).unwrap_or_default()
            }
            _ => self.to_long().into(),
        }
    }

    pub(crate) fn to_big(&self) -> BigInt {
        self.to_decimal().with_scale(0).into_bigint_and_scale().0
    }

    pub(crate) fn is_floating(&self) -> bool {
        matches!(self, Value::Float(_) | Value::Double(_))
    }

    /// Converts to the number class with this simple name.
    pub(crate) fn to_number(&self, class: &str) -> Result {
        Ok(match class {
            "Integer" if self.is_floating() => Value::Int(self.to_double() as i32),
            "Integer" => Value::Int(self.to_long() as i32),
            "Short" => Value::Int((self.to_long() as i16).into()),
            "Byte" => Value::Int((self.to_long() as i8).into()),
            "Long" => Value::Long(self.to_long()),
            "Float" => Value::Float(self.to_double() as f32),
            "Double" => Value::Double(self.to_double()),
            "BigInteger" => Value::Big(self.to_big().into()),
            _ => Value::decimal(self.to_decimal())?,
        })
    }

    pub(crate) fn numeric_order(&self, other: &Value) -> Ordering {
        match self.as_int().zip(other.as_int()) {
            Some((a, b)) => a.cmp(&b),
            None if self.is_floating() || other.is_floating() => self.to_double().total_cmp(&other.to_double()),
            None => self.to_decimal().cmp(&other.to_decimal()),
        }
    }
}

/// Parses text as the number class with this simple name.
pub(crate) fn parse_number(class: &str, text: &str) -> Result {
    let is_plain = text.len() as u64 <= MAX_DIGITS && text.chars().all(|c| c.is_ascii_digit() || "+-.eE".contains(c));
    let number = match class {
        _ if !is_plain => None,
        "Integer" | "Short" | "Byte" => text.parse().ok().map(Value::Int),
        "Long" => text.parse().ok().map(Value::Long),
        "Float" => text.parse().ok().map(Value::Float),
        "Double" => text.parse().ok().map(Value::Double),
        "BigInteger" => text.parse::<BigInt>().ok().map(|number| Value::Big(number.into())),
        _ => text.parse().ok().map(Value::decimal).transpose()?,
    };
    number.ok_or_else(|| not_a_number(text))
}

pub(crate) fn not_a_number(text: &str) -> Thrown {
    Thrown::new("NumberFormatException", format!("For input string: \"{text}\""))
}

fn arithmetic_exception(message: &str) -> Thrown {
    Thrown::new("ArithmeticException", message)
}

fn big(number: BigInt) -> Result {
    if number.bits() > MAX_BITS { Err(too_long()) } else { Ok(Value::Big(number.into())) }
}

fn too_long() -> Thrown {
    Thrown::too_large(MAX_DIGITS as usize, "digits in a number")
}

/// Applies an operator to two `int`s or two `long`s, wrapping on overflow as Java does.
macro_rules! fixed_width {
    ($operator:expr, $a:expr, $b:expr, $unsigned:ty) => {
        match $operator {
            Plus => $a.wrapping_add($b),
            Minus => $a.wrapping_sub($b),
            Multiply => $a.wrapping_mul($b),
            Remainder if $b == 0 => return Err(arithmetic_exception("/ by zero")),
            Remainder => $a.wrapping_rem($b),
            BitAnd => $a & $b,
            BitOr => $a | $b,
            Xor => $a ^ $b,
            ShiftLeft => $a.wrapping_shl($b as u32),
            ShiftRight => $a.wrapping_shr($b as u32),
            _ => ($a as $unsigned).wrapping_shr($b as u32) as _,
        }
    };
}

pub(crate) fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Result {
    let shifts = matches!(operator, ShiftLeft | ShiftRight | ShiftRightUnsigned);
    let unsupported = || {
        Thrown::new(
            "UnsupportedOperationException",
            format!("this operator needs integers, not {} and {}", left.class_name(), right.class_name()),
        )
    };
    Ok(match (operator, left, right) {
        (Power, ..) => return power(left, right),
        _ if left.is_floating() || right.is_floating() => {
            let a = left.to_double();
            let b = right.to_double();
            Value::Double(match operator {
                Plus => a + b,
                Minus => a - b,
                Multiply => a * b,
                Divide => a / b,
                Remainder => a % b,
                _ => return Err(unsupported()),
            })
        }
        (Divide, ..) => Value::decimal(divide(&left.to_decimal(), &right.to_decimal())?)?,
        (_, Value::Int(a), Value::Int(b)) => Value::Int(fixed_width!(operator, *a, *b, u32)),
        (_, Value::Int(a), Value::Long(b)) if shifts => Value::Int(fixed_width!(operator, *a, *b as i32, u32)),
        (_, Value::Int(_) | Value::Long(_), Value::Int(_) | Value::Long(_)) => {
            Value::Long(fixed_width!(operator, left.to_long(), right.to_long(), u64))
        }
        _ if left.is_integer() && right.is_integer() => {
            let a = left.to_big();
            let b = right.to_big();
            big(match operator {
                Plus => a + b,
                Minus => a - b,
                Multiply => a * b,
                Remainder if !b.is_positive() => return Err(arithmetic_exception("BigInteger: modulus not positive")),
                Remainder => (a % &b + &b) % b,
                BitAnd => a & b,
                BitOr => a | b,
                Xor => a ^ b,
                ShiftLeft => a << b.to_u64().filter(|bits| *bits <= MAX_BITS).ok_or_else(too_long)?,
                ShiftRight => a >> b.to_u64().ok_or_else(too_long)?,
                _ => return Err(unsupported()),
            })?
        }
        _ => {
            // The operators of `bigdecimal` take short cuts for zero and one that lose the scale, so it is set here.
            let a = left.to_decimal();
            let b = right.to_decimal();
            let scale = a.fractional_digit_count().max(b.fractional_digit_count());
            Value::decimal(match operator {
                Multiply => (&a * &b).with_scale(a.fractional_digit_count() + b.fractional_digit_count()),
                Plus => (a + b).with_scale(scale),
                Minus => (a - b).with_scale(scale),
                _ => return Err(unsupported()),
            })?
        }
    })
}

/// Divides as Groovy does: exactly if the quotient terminates, and otherwise with rounding.
fn divide(a: &BigDecimal, b: &BigDecimal) -> Result<BigDecimal> {
    if b.is_zero() {
        return Err(arithmetic_exception(if a.is_zero() { "Division undefined" } else { "Division by zero" }));
    }
    let (dividend, dividend_scale) = a.as_bigint_and_exponent();
    let (divisor, divisor_scale) = b.as_bigint_and_exponent();
    let preferred_scale = dividend_scale - divisor_scale;
    let precision = a.digits().max(b.digits()) + DIVISION_EXTRA_PRECISION;
    // A quotient that terminates does so within four places for each digit of the divisor.
    let extra_places = precision + 4 * b.digits();
    let widened = dividend * BigInt::from(10).pow(extra_places as u32);
    let quotient = BigDecimal::new(&widened / &divisor, preferred_scale + extra_places as i64);
    if (widened % divisor).is_zero() {
        let shortest = if a.is_zero() { preferred_scale } else { quotient.normalized().fractional_digit_count() };
        return Ok(quotient.with_scale(shortest.max(preferred_scale)));
    }
    let excess = quotient.digits().saturating_sub(precision) as i64;
    let rounded = quotient.with_scale_round(quotient.fractional_digit_count() - excess, RoundingMode::HalfUp);
    let scale = dividend_scale.max(divisor_scale).max(DIVISION_MIN_SCALE).min(rounded.fractional_digit_count());
    Ok(rounded.with_scale_round(scale, RoundingMode::HalfUp))
}

fn power(base: &Value, exponent: &Value) -> Result {
    if let Value::Int(exponent @ 0..) = exponent
        && !base.is_floating()
    {
        let (digits, scale) = base.to_decimal().into_bigint_and_scale();
        if digits.bits().saturating_sub(1) * *exponent as u64 > MAX_BITS {
            return Err(too_long());
        }
        let raised = digits.pow(*exponent as u32);
        return match (base, raised.to_i32(), raised.to_i64()) {
            (Value::Decimal(_), ..) => Value::decimal(BigDecimal::new(raised, scale * i64::from(*exponent))),
            (Value::Int(_), Some(number), _) => Ok(number.into()),
            (Value::Long(_), _, Some(number)) => Ok(number.into()),
            _ => big(raised),
        };
    }
    let raised = base.to_double().powf(exponent.to_double());
    let is_whole = raised as i64 as f64 == raised;
    Ok(if is_whole { Value::integer(raised as i64) } else { raised.into() })
}
