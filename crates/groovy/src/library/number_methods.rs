//! Methods of numbers, characters and booleans, and of `Math`.

use bigdecimal::{RoundingMode, Zero};

use super::{MethodResult, arithmetic, returning};
use crate::ast::Operator::{self, *};
use crate::value::MAX_DIGITS;
use crate::{Result, Thrown, Value, Vm};

/// The rounding modes, each at the index that is the value of its `BigDecimal.ROUND_` constant.
pub const ROUNDING: [(&str, RoundingMode); 7] = [
    ("UP", RoundingMode::Up),
    ("DOWN", RoundingMode::Down),
    ("CEILING", RoundingMode::Ceiling),
    ("FLOOR", RoundingMode::Floor),
    ("HALF_UP", RoundingMode::HalfUp),
    ("HALF_DOWN", RoundingMode::HalfDown),
    ("HALF_EVEN", RoundingMode::HalfEven),
];

fn operator(name: &str) -> Option<Operator> {
    Some(match name {
        "plus" | "add" => Plus,
        "minus" | "subtract" => Minus,
        "multiply" => Multiply,
        "div" | "divide" => Divide,
        "mod" => Remainder,
        "power" | "pow" => Power,
        "and" => BitAnd,
        "or" => BitOr,
        "xor" => Xor,
        "leftShift" => ShiftLeft,
        "rightShift" => ShiftRight,
        _ => return None,
    })
}

fn negative(number: &Value) -> Result {
    if let Value::Float(it) = number { Ok(Value::Float(-it)) } else { arithmetic(Multiply, number, &Value::Int(-1)) }
}

fn rescaled(number: &Value, places: i32, mode: &Value) -> MethodResult {
    let Some((_, mode)) = ROUNDING.get(mode.to_long() as usize) else { return Ok(None) };
    if u64::from(places.unsigned_abs()) > MAX_DIGITS {
        return Ok(None);
    }
    Value::decimal(number.to_decimal().with_scale_round(places.into(), *mode)).map(Some)
}

/// Calls `block` on each number from `from` onwards in steps of `step`, for as long as `continues` allows.
fn count_while(
    vm: &mut Vm,
    from: &Value,
    step: &Value,
    block: &Value,
    continues: impl Fn(&Value) -> bool,
) -> MethodResult {
    let mut number = from.clone();
    while continues(&number) {
        vm.invoke(block, std::slice::from_ref(&number))?;
        number = arithmetic(Plus, &number, step)?;
    }
    returning(())
}

pub fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    use Value::{Closure, Int};
    let double = || this.to_double();
    returning(match (name, args) {
        ("plus", [other]) if other.as_str().is_some() => vm.concatenate(this, other)?,
        (_, [other])
            if other.is_number()
                && let Some(operator) = operator(name) =>
        {
            arithmetic(operator, this, other)?
        }
        ("intdiv", [other]) if this.is_integer() && other.is_integer() => {
            if other.to_big().is_zero() {
                return Err(Thrown::new("ArithmeticException", "/ by zero"));
            }
            // Only the class of this result matters: it is the wider of the operands' classes.
            let widest = arithmetic(BitAnd, this, other)?;
            Value::Big((this.to_big() / other.to_big()).into()).to_number(widest.class().simple_name())?
        }
        ("intdiv", [_]) => return Err(Thrown::new("UnsupportedOperationException", "intdiv() needs integers")),
        ("negative" | "negate", []) => negative(this)?,
        ("abs", []) if double() < 0.0 => negative(this)?,
        ("positive" | "abs", []) => this.clone(),
        ("bitwiseNegate", []) => arithmetic(Xor, this, &Int(-1))?,
        ("next", []) => arithmetic(Plus, this, &Int(1))?,
        ("previous", []) => arithmetic(Minus, this, &Int(1))?,
        ("toInteger" | "intValue", []) => this.to_number("Integer")?,
        ("toLong" | "longValue", []) => this.to_number("Long")?,
        ("toDouble" | "doubleValue", []) => this.to_number("Double")?,
        ("toFloat" | "floatValue", []) => this.to_number("Float")?,
        ("toBigDecimal" | "toBigInteger", []) => this.to_number(&name[2..])?,
        ("toString", [Int(radix @ 2..=36)]) if this.is_integer() => this.to_big().to_str_radix(*radix as u32).into(),
        ("toPlainString", []) => this.to_decimal().to_plain_string().into(),
        ("stripTrailingZeros", []) => Value::decimal(this.to_decimal().normalized())?,
        ("scale", []) => Value::integer(this.to_decimal().fractional_digit_count()),
        ("signum", []) => Int(this.numeric_order(&Int(0)) as i32),
        ("setScale", [Int(places), mode]) => return rescaled(this, *places, mode),
        ("divide", [other, Int(places), mode]) => return rescaled(&arithmetic(Divide, this, other)?, *places, mode),
        ("round", []) if this.is_floating() => Value::integer((double() + 0.5).floor() as i64),
        ("round", [Int(places)]) if this.is_floating() => {
            let unit = 10f64.powi(*places);
            ((double() * unit + 0.5).floor() / unit).into()
        }
        ("trunc", [] | [Int(_)]) if this.is_floating() => {
            let unit = 10f64.powi(args.first().map_or(0, Value::to_long) as i32);
            ((double() * unit).floor() / unit).into()
        }
        ("isNaN", []) => double().is_nan().into(),
        ("isInfinite", []) => double().is_infinite().into(),
        ("isCase", [other]) => (other.is_number() && this.numeric_order(other).is_eq()).into(),
        ("times", [block @ Closure(_)]) => {
            return count_while(vm, &Int(0), &Int(1), block, |it| it.to_long() < this.to_long());
        }
        ("upto" | "downto", [end, block @ Closure(_)]) => {
            let step = if name == "upto" { 1 } else { -1 };
            if this.numeric_order(end) as i32 == step {
                return Err(Thrown::new(
                    "GroovyRuntimeException",
                    format!("The argument to {name}() lies the wrong way"),
                ));
            }
            return count_while(vm, this, &Int(step), block, |it| it.numeric_order(end) as i32 != step);
        }
        ("step", [end, step, block @ Closure(_)]) => {
            return count_while(vm, this, step, block, |it| end.numeric_order(it) == step.numeric_order(&Int(0)));
        }
        _ => return Ok(None),
    })
}

pub fn call_char_or_boolean(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    use Value::{Bool, Char};
    returning(match (this, name, args) {
        (Bool(_), "toBoolean" | "booleanValue", []) | (Char(_), "charValue", []) => this.clone(),
        (Bool(a), "and", [Bool(b)]) => Bool(a & b),
        (Bool(a), "or", [Bool(b)]) => Bool(a | b),
        (Bool(a), "xor", [Bool(b)]) => Bool(a ^ b),
        (Char(c), "isDigit", []) => Bool(c.is_numeric()),
        (Char(c), "isLetter", []) => Bool(c.is_alphabetic()),
        (Char(c), "isLetterOrDigit", []) => Bool(c.is_alphanumeric()),
        (Char(c), "isWhitespace", []) => Bool(c.is_whitespace()),
        (Char(c), "isUpperCase", []) => Bool(c.is_uppercase()),
        (Char(c), "isLowerCase", []) => Bool(c.is_lowercase()),
        (Char(c), "toUpperCase", []) => Char(c.to_uppercase().next().unwrap_or(*c)),
        (Char(c), "toLowerCase", []) => Char(c.to_lowercase().next().unwrap_or(*c)),
        (Char(c), "plus" | "minus", [other]) => {
            let other = if let Char(other) = other { Value::Int(*other as i32) } else { other.clone() };
            if other.is_number() {
                call(vm, &Value::Int(*c as i32), name, &[other])?.into()
            } else {
                vm.concatenate(this, &other)?
            }
        }
        _ => return Ok(None),
    })
}

/// The static methods of `Math`. Any number but an `Integer` or `Long` is taken as a `double`.
pub fn math(vm: &mut Vm, name: &str, args: &[Value]) -> MethodResult {
    let as_primitive =
        |number: &Value| if number.as_int().is_some() { number.clone() } else { number.to_double().into() };
    returning(match (name, args) {
        _ if !args.iter().all(Value::is_number) => return Ok(None),
        ("random", []) => super::utilities::fraction(vm.host.random()).into(),
        ("abs", [number]) => return call(vm, &as_primitive(number), name, &[]),
        ("max" | "min", [a, b]) => {
            let chosen = if a.numeric_order(b).is_ge() == (name == "max") { a } else { b };
            // Only the class of this sum matters: it is the wider of the operands' classes.
            let widest = arithmetic(Plus, &as_primitive(a), &as_primitive(b))?;
            chosen.to_number(widest.class().simple_name())?
        }
        ("round", [number]) => Value::Long((number.to_double() + 0.5).floor() as i64),
        ("pow", [a, b]) => a.to_double().powf(b.to_double()).into(),
        ("floorDiv", [a, b]) if b.to_long() != 0 => Value::integer((a.to_double() / b.to_double()).floor() as i64),
        (_, [number]) => {
            let function = match name {
                "floor" => f64::floor,
                "ceil" => f64::ceil,
                "rint" => f64::round_ties_even,
                "sqrt" => f64::sqrt,
                "exp" => f64::exp,
                "log" => f64::ln,
                "log10" => f64::log10,
                "sin" => f64::sin,
                "cos" => f64::cos,
                _ => return Ok(None),
            };
            Value::Double(function(number.to_double()))
        }
        _ => return Ok(None),
    })
}
