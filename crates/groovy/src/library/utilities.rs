//! Random numbers, random strings and UUIDs, and the classes of `java.util.concurrent.atomic`.

use parking_lot::Mutex;

use super::{MethodResult, arithmetic, returning};
use crate::ast::Operator;
use crate::collections::Shared;
use crate::{Class, Native, Result, Thrown, Value, Vm};

/// A number from zero up to but not including one, made from the top 53 bits, which is what a `double` holds.
pub fn fraction(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

/// The generator that `java.util.Random` documents, so that a seed gives Java's numbers.
pub struct Random(Mutex<u64>);

impl Random {
    const MULTIPLIER: u64 = 0x5DEECE66D;
    const ADDEND: u64 = 11;
    const STATE_BITS: u32 = 48;

    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(seed ^ Self::MULTIPLIER))
    }

    fn bits(&self, count: u32) -> i32 {
        let mut state = self.0.lock();
        *state = state.wrapping_mul(Self::MULTIPLIER).wrapping_add(Self::ADDEND) & ((1 << Self::STATE_BITS) - 1);
        (*state >> (Self::STATE_BITS - count)) as i32
    }

    /// Java's `nextInt(bound)`.
    pub fn below(&self, bound: i32) -> i32 {
        loop {
            let drawn = self.bits(31);
            if bound.count_ones() == 1 {
                return ((i64::from(bound) * i64::from(drawn)) >> 31) as i32;
            }
            // A draw from the last, incomplete multiple of `bound` would favour small results, so it is repeated.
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

    fn call(&self, _: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        match (name, args) {
            ("nextInt", []) => returning(self.bits(32)),
            ("nextInt", [Value::Int(bound @ 1..)]) => returning(self.below(*bound)),
            ("nextInt", [_]) => Err(Thrown::new("IllegalArgumentException", "bound must be positive")),
            ("nextBoolean", []) => returning(self.bits(1) != 0),
            ("nextLong", []) => {
                let high = i64::from(self.bits(32));
                let low = i64::from(self.bits(32));
                returning((high << 32).wrapping_add(low))
            }
            ("nextDouble", []) => {
                let high = self.bits(26) as u64;
                let low = self.bits(27) as u64;
                // `fraction` reads the top 53 of 64 bits.
                returning(fraction(((high << 27) + low) << 11))
            }
            _ => Ok(None),
        }
    }
}

pub fn random_uuid(vm: &Vm) -> String {
    // The fixed bits say that this is version 4 of the standard variant.
    let high = (vm.host.random() & !0xf000) | 0x4000;
    let low = (vm.host.random() >> 2) | (1 << 63);
    let hex = format!("{high:016x}{low:016x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

pub fn random_text(vm: &mut Vm, length: i32, alphabet: impl Iterator<Item = char>) -> Result {
    let alphabet: Vec<char> = alphabet.collect();
    let random = Random::new(vm.host.random());
    if length < 0 || alphabet.is_empty() {
        return Err(Thrown::new("IllegalArgumentException", "a random string needs a length and some characters"));
    }
    vm.reserve_text(length as usize)?;
    Ok((0..length).map(|_| alphabet[random.below(alphabet.len() as i32) as usize]).collect::<String>().into())
}

/// An `AtomicInteger`, `AtomicLong`, `AtomicBoolean` or `AtomicReference`.
pub struct Atomic {
    class_name: String,
    value: Shared<Value>,
}

impl Atomic {
    pub fn new(class: &Class, initial: Option<Value>) -> Self {
        let default = match class.simple_name() {
            "AtomicInteger" => Value::Int(0),
            "AtomicLong" => Value::Long(0),
            "AtomicBoolean" => Value::Bool(false),
            _ => Value::Null,
        };
        Self { class_name: class.name.to_string(), value: Shared::new(initial.unwrap_or(default)) }
    }
}

impl Native for Atomic {
    fn class_name(&self) -> &str {
        &self.class_name
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        let old = self.value.get();
        let new = match (name, args) {
            ("get" | "intValue" | "toString", []) => return returning(old),
            ("set" | "getAndSet", [new]) => new.clone(),
            ("compareAndSet", [expected, _]) if !vm.java_equals(expected, &old)? => return returning(false),
            ("compareAndSet", [_, new]) => new.clone(),
            ("incrementAndGet" | "getAndIncrement", []) => arithmetic(Operator::Plus, &old, &Value::Int(1))?,
            ("decrementAndGet" | "getAndDecrement", []) => arithmetic(Operator::Minus, &old, &Value::Int(1))?,
            ("addAndGet" | "getAndAdd", [amount]) => arithmetic(Operator::Plus, &old, amount)?,
            _ => return Ok(None),
        };
        *self.value.lock() = new.clone();
        returning(if name == "compareAndSet" {
            true.into()
        } else if name.starts_with("getAnd") {
            old
        } else {
            new
        })
    }
}
