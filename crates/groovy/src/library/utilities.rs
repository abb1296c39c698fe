//! Small objects of Java's: random numbers and atomic cells.

use parking_lot::Mutex;

use super::{Answer, answer, arithmetic};
use crate::ast::Operator;
use crate::collections::Shared;
use crate::{Native, Result, Thrown, Value, Vm};

/// From zero up to one.
pub fn fraction(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

/// The generator that `java.util.Random` documents, so that a seed gives Java's numbers.
pub struct Random(Mutex<u64>);

impl Random {
    const MULTIPLIER: u64 = 0x5DEECE66D;

    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(seed ^ Self::MULTIPLIER))
    }

    fn bits(&self, count: u32) -> i32 {
        let mut state = self.0.lock();
        *state = state.wrapping_mul(Self::MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
        (*state >> (48 - count)) as i32
    }

    pub fn below(&self, bound: i32) -> i32 {
        loop {
            let drawn = self.bits(31);
            if bound.count_ones() == 1 {
                return ((i64::from(bound) * i64::from(drawn)) >> 31) as i32;
            }
            if (drawn - drawn % bound).checked_add(bound - 1).is_some() {
                return drawn % bound;
            }
        }
    }
}

impl Native for Random {
    fn class_name(&self) -> &str {
        "java.util.Random"
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Answer {
        match (name, args) {
            ("nextInt", []) => answer(self.bits(32)),
            ("nextInt", [Value::Int(bound @ 1..)]) => answer(self.below(*bound)),
            ("nextInt", [_]) => Err(Thrown::new("IllegalArgumentException", "bound must be positive")),
            ("nextBoolean", []) => answer(self.bits(1) != 0),
            ("nextLong", []) => answer((i64::from(self.bits(32)) << 32).wrapping_add(self.bits(32).into())),
            ("nextDouble", []) => answer(fraction((((self.bits(26) as u64) << 27) + self.bits(27) as u64) << 11)),
            _ => Ok(None),
        }
    }
}

pub fn random_text(vm: &mut Vm, length: i32, alphabet: impl Iterator<Item = char>) -> Result {
    let (alphabet, random): (Vec<char>, _) = (alphabet.collect(), Random::new(vm.host.random()));
    if length < 0 || alphabet.is_empty() {
        return Err(Thrown::new("IllegalArgumentException", "a random string needs a length and some characters"));
    }
    vm.room_for_text(length as usize)?;
    Ok((0..length).map(|_| alphabet[random.below(alphabet.len() as i32) as usize]).collect::<String>().into())
}

pub struct Atomic(pub String, pub Shared<Value>);

impl Native for Atomic {
    fn class_name(&self) -> &str {
        &self.0
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Answer {
        let old = self.1.get();
        let new = match (name, args) {
            ("get" | "intValue" | "toString", []) => return answer(old),
            ("set" | "getAndSet", [new]) => new.clone(),
            ("compareAndSet", [expected, _]) if !vm.identical(expected, &old)? => return answer(false),
            ("compareAndSet", [_, new]) => new.clone(),
            ("incrementAndGet" | "getAndIncrement", []) => arithmetic(Operator::Plus, &old, &Value::Int(1))?,
            ("decrementAndGet" | "getAndDecrement", []) => arithmetic(Operator::Minus, &old, &Value::Int(1))?,
            ("addAndGet" | "getAndAdd", [amount]) => arithmetic(Operator::Plus, &old, amount)?,
            _ => return Ok(None),
        };
        *self.1.lock() = new.clone();
        answer(if name == "compareAndSet" {
            true.into()
        } else if name.starts_with("getAnd") {
            old
        } else {
            new
        })
    }
}
