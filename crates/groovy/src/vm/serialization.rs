//! Finding the values that would keep Jenkins from saving a program while a step waits.
//!
//! Jenkins serialises all that the program can still reach. Here a value is dropped as soon as nothing refers to it, so
//! it is enough to keep a weak reference to each value that cannot be serialised, and to see whether it is still alive.

use std::any::Any;
use std::sync::{Arc, Weak};

use indexmap::IndexMap;
use pipewright_source::Span;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Vm;
use crate::Value;
use crate::ast::Name;

/// The classes whose every instance cannot be serialised.
const CLASSES: [&str; 12] = [
    "groovy.json.JsonBuilder",
    "groovy.json.JsonSlurper",
    "groovy.lang.IntRange",
    "groovy.text.Template",
    "groovy.util.XmlSlurper",
    "groovy.util.slurpersupport.GPathResult",
    "java.nio.file.Path",
    "java.security.MessageDigest",
    "java.time.format.DateTimeFormatter",
    "java.util.Base64",
    "java.util.regex.Matcher",
    "java.util.stream.Stream",
];

/// The records of dropped values are removed when there are this many more than after the last removal.
const MIN_RECORDS_BETWEEN_SWEEPS: usize = 64;

/// A value that cannot be serialised.
#[derive(Clone)]
pub struct Unserializable {
    pub class: &'static str,
    pub made_at: Option<Span>,
    /// The variable or field that it was last assigned to.
    pub variable: Option<Name>,
    value: Weak<dyn Any + Send + Sync>,
}

#[derive(Default)]
pub(super) struct Tracker {
    /// The records, oldest first, by their value's address. A weak reference keeps that address from being reused.
    records: IndexMap<usize, Unserializable, FxBuildHasher>,
    next_sweep: usize,
    /// How many branches are inside native code that Jenkins would have abandoned, along with its variables.
    abandoned_calls: usize,
}

impl Tracker {
    fn sweep(&mut self) {
        self.records.retain(|_, record| record.value.strong_count() > 0);
        self.next_sweep = 2 * self.records.len() + MIN_RECORDS_BETWEEN_SWEEPS;
    }
}

/// A weak reference to a value that has an identity.
fn weak_reference(value: &Value) -> Option<Weak<dyn Any + Send + Sync>> {
    Some(match value {
        Value::List(list) => Arc::downgrade(list) as _,
        Value::Map(map) => Arc::downgrade(map) as _,
        Value::Entry(entry) => Arc::downgrade(entry) as _,
        Value::Range(range) => Arc::downgrade(range) as _,
        Value::Object(object) => Arc::downgrade(object) as _,
        Value::Native(object) => Arc::downgrade(object) as _,
        _ => return None,
    })
}

fn address_of(value: &Value) -> Option<usize> {
    weak_reference(value).map(|reference| reference.as_ptr().addr())
}

/// The addresses of `roots`, and of the values in their collections and fields at any depth.
fn addresses_within(roots: Vec<Value>) -> FxHashSet<usize> {
    let mut seen = FxHashSet::default();
    let mut pending = roots;
    while let Some(value) = pending.pop() {
        let is_new = address_of(&value).is_some_and(|address| seen.insert(address));
        match &value {
            Value::List(list) if is_new => pending.extend(list.to_vec()),
            Value::Map(map) if is_new => pending.extend(map.entries().into_iter().map(|(_, value)| value)),
            Value::Object(object) if is_new => pending.extend(object.fields.get().into_values()),
            _ => {}
        }
    }
    seen
}

impl Vm {
    /// Notes that `value`, which has just been made, is of a `class` that cannot be serialised.
    pub(crate) fn mark_unserializable(&self, value: &Value, class: &'static str) {
        if !self.uses_cps() {
            return;
        }
        let Some(value) = weak_reference(value) else { return };
        let mut tracker = self.runtime.unserializable.lock();
        if tracker.records.len() >= tracker.next_sweep {
            tracker.sweep();
        }
        let record = tracker.records.entry(value.as_ptr().addr());
        record.or_insert_with(|| Unserializable { class, made_at: self.span(), variable: None, value });
    }

    /// Returns an expression's value, having marked it if its class cannot be serialised.
    pub(super) fn tracked(&self, value: Value) -> Value {
        if matches!(value, Value::Native(_) | Value::Range(_))
            && let Some(class) = CLASSES.into_iter().find(|class| *class == value.class_name())
        {
            self.mark_unserializable(&value, class);
        }
        value
    }

    pub(super) fn is_marked_unserializable(&self, value: &Value) -> bool {
        address_of(value).is_some_and(|address| self.runtime.unserializable.lock().records.contains_key(&address))
    }

    /// Remembers a variable's name for the message, if `value` cannot be serialised.
    pub(super) fn note_variable(&self, name: &Name, value: &Value) {
        if let Some(address) = address_of(value)
            && let Some(record) = self.runtime.unserializable.lock().records.get_mut(&address)
        {
            record.variable = Some(name.clone());
        }
    }

    /// Stops tracking what is in `roots`, which are the values of fields that Java does not serialise.
    pub(super) fn exempt_from_saving(&self, roots: Vec<Value>) {
        let exempt = addresses_within(roots);
        self.runtime.unserializable.lock().records.retain(|address, _| !exempt.contains(address));
    }

    /// Runs `work`, during which nothing counts as unserialisable.
    pub(super) fn without_saving<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.runtime.unserializable.lock().abandoned_calls += 1;
        let result = work(self);
        self.runtime.unserializable.lock().abandoned_calls -= 1;
        result
    }

    /// A value that any branch still holds and that cannot be serialised. One with a name is preferred.
    pub fn find_unserializable(&self) -> Option<Unserializable> {
        let mut tracker = self.runtime.unserializable.lock();
        tracker.sweep();
        if tracker.records.is_empty() || tracker.abandoned_calls > 0 {
            return None;
        }
        drop(tracker);
        self.exempt_from_saving(self.values_of_static_fields());
        let tracker = self.runtime.unserializable.lock();
        tracker.records.values().min_by_key(|record| record.variable.is_none()).cloned()
    }

    fn values_of_static_fields(&self) -> Vec<Value> {
        let classes = self.runtime.classes.lock();
        let sources = classes.values().filter_map(|class| class.source.as_ref());
        sources.flat_map(|source| source.statics.get().into_values()).collect()
    }
}
