//! Lists and maps. Only one branch runs at a time, so their locks never wait; none is held while a script runs.

use std::any::Any;
use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::map::Entry;
use indexmap::{Equivalent, IndexMap};
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use crate::ast::Name;
use crate::{Result, Thrown, Value};

/// A value that scripts can change. Dropping a long chain of these does not overflow the stack.
#[derive(Default)]
pub(crate) struct Shared<T: Default + 'static>(Mutex<T>);

impl<T: Default> Shared<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.0.lock().clone()
    }
}

impl<T: Default> std::ops::Deref for Shared<T> {
    type Target = Mutex<T>;

    fn deref(&self) -> &Mutex<T> {
        &self.0
    }
}

impl<T: Default + 'static> Drop for Shared<T> {
    fn drop(&mut self) {
        const MAX_DEPTH: usize = 32;
        thread_local! {
            static DEPTH: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
            static POSTPONED: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
        }
        let content = std::mem::take(self.0.get_mut());
        let depth = DEPTH.get();
        if depth == MAX_DEPTH {
            POSTPONED.with_borrow_mut(|postponed| postponed.push(Box::new(content)));
            return;
        }
        DEPTH.set(depth + 1);
        drop(content);
        // The outermost drop finishes what the deepest ones postponed, which may postpone more.
        if depth == 0 {
            while let Ok(Some(postponed)) = POSTPONED.try_with(|postponed| postponed.borrow_mut().pop()) {
                drop(postponed);
            }
        }
        DEPTH.set(depth);
    }
}

/// How a list or a map differs from Groovy's own.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Flavor {
    #[default]
    Plain,
    /// A map that cannot be changed.
    ReadOnly,
    /// A `JSONObject` or a `JSONArray`.
    JsonLib,
}

/// A Groovy list, or a Java array.
pub struct List {
    /// The type of an array's elements. A list has none.
    pub(crate) element_type: Option<Name>,
    pub(crate) flavor: Flavor,
    pub(crate) items: Shared<Vec<Value>>,
}

impl List {
    pub(crate) fn new(element_type: Option<Name>, items: Vec<Value>) -> Arc<Self> {
        Arc::new(Self { element_type, flavor: Flavor::Plain, items: Shared::new(items) })
    }

    pub(crate) fn with_flavor(flavor: Flavor, items: Vec<Value>) -> Self {
        Self { element_type: None, flavor, items: Shared::new(items) }
    }

    pub(crate) fn is_array(&self) -> bool {
        self.element_type.is_some()
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.items.get()
    }
}

/// A snapshot of a value, taken when it is stored in a map or set, that compares as Java's `equals` would.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Null,
    Int(i32),
    Long(i64),
    Text(Arc<str>),
    GString(Arc<str>),
    /// Any other immutable value, as its class's name and its text.
    Scalar(String, String),
    Parts(Vec<Key>),
    /// A value that is equal only to itself, as its address.
    Identity(usize),
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => {}
            Self::Int(number) => number.hash(state),
            Self::Long(number) => number.hash(state),
            Self::Text(text) | Self::GString(text) => TextKey(text).hash(state),
            Self::Scalar(_, text) => text.hash(state),
            Self::Parts(parts) => parts.hash(state),
            Self::Identity(address) => address.hash(state),
        }
    }
}

/// Looks up a [`Key::Text`] without allocating one.
#[derive(Hash)]
struct TextKey<'a>(&'a str);

impl Equivalent<Key> for TextKey<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        matches!(key, Key::Text(text) if **text == *self.0)
    }
}

impl Key {
    pub fn of(value: &Value) -> Self {
        const MAX_DEPTH: usize = 32;
        const MAX_PARTS: usize = 100_000;
        let mut budget = MAX_PARTS;
        Self::bounded(value, MAX_DEPTH, &mut budget)
    }

    /// Once `depth` or `budget` runs out, as it does in a list that holds itself, a value counts by identity.
    fn bounded(value: &Value, depth: usize, budget: &mut usize) -> Self {
        *budget = budget.saturating_sub(1);
        let parts = match value {
            Value::Null => return Self::Null,
            Value::Int(number) => return Self::Int(*number),
            Value::Long(number) => return Self::Long(*number),
            Value::Str(text) => return Self::Text(text.shared().clone()),
            Value::GStr(string) => return Self::GString(string.text.shared().clone()),
            _ if depth == 0 || *budget == 0 => None,
            Value::List(list) if !list.is_array() => Some(list.to_vec()),
            Value::Set(map) | Value::Map(map) => {
                Some(map.entries().into_iter().map(|(key, value)| Value::entry(key, value, None)).collect())
            }
            Value::Entry(entry) => {
                let (key, value) = entry.pair.get();
                Some(vec![key, value])
            }
            Value::Range(range) => Some((0..range.len().min(*budget)).map(|index| range.at(index)).collect()),
            Value::Object(object) if let Some(ordinal) = object.ordinal() => {
                let enum_class = Self::Scalar(value.class_name().into(), String::new());
                return Self::Parts(vec![enum_class, Self::Int(ordinal)]);
            }
            Value::Object(object) if object.class.equals_by_value() => {
                Some(object.properties().into_iter().map(|(_, value)| value).collect())
            }
            Value::Native(object) => object.value().map(|value| vec![object.class_name().into(), value]),
            _ => None,
        };
        let Some(parts) = parts else {
            return match value.address() {
                Some(address) => Self::Identity(address),
                None => Self::Scalar(value.class_name().into(), value.scalar_text().unwrap_or_default().into()),
            };
        };
        let mut keys: Vec<Key> = parts.iter().map(|part| Self::bounded(part, depth - 1, budget)).collect();
        if matches!(value, Value::Set(_) | Value::Map(_)) {
            // Order does not matter in a set or map. The tag keeps a set from being equal to a map.
            keys.sort();
            let tag = Self::Identity(matches!(value, Value::Set(_)).into());
            return Self::Parts(vec![tag, Self::Parts(keys)]);
        }
        Self::Parts(keys)
    }
}

/// A `LinkedHashMap`, or a `TreeMap` if it is `sorted`. A set is a map whose values are all null.
#[derive(Default)]
pub struct Map {
    pub(crate) sorted: bool,
    pub(crate) flavor: Flavor,
    table: Shared<Table>,
    /// The closure given to `withDefault`, which supplies the value of a missing key.
    pub(crate) default: Shared<Option<Value>>,
}

/// Rows are put back in order only when they are listed, so that each insertion and removal takes constant time.
#[derive(Default)]
struct Table {
    rows: IndexMap<Key, Row, FxBuildHasher>,
    insertions: u64,
    needs_sorting: bool,
}

struct Row {
    key: Value,
    value: Value,
    /// How many insertions came before this row's.
    rank: u64,
}

impl Map {
    pub(crate) fn of(entries: impl IntoIterator<Item = (Value, Value)>, sorted: bool) -> Arc<Self> {
        let map = Self { sorted, ..Self::default() };
        map.insert_all(entries);
        Arc::new(map)
    }

    pub(crate) fn with_flavor(flavor: Flavor, entries: impl IntoIterator<Item = (Value, Value)>) -> Arc<Self> {
        let map = Self { flavor, ..Self::default() };
        map.insert_all(entries);
        Arc::new(map)
    }

    /// Makes a map that a script can read but not change.
    pub fn read_only(entries: impl IntoIterator<Item = (Value, Value)>) -> Arc<Self> {
        Self::with_flavor(Flavor::ReadOnly, entries)
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.flavor == Flavor::ReadOnly {
            let message = "this map cannot be changed; make a copy of it with `[:] + map`";
            return Err(Thrown::new("UnsupportedOperationException", message));
        }
        Ok(())
    }

    pub fn get(&self, key: impl Into<Value>) -> Option<Value> {
        let key = Key::of(&key.into());
        self.table.lock().rows.get(&key).map(|row| row.value.clone())
    }

    /// Like `get` with a String key, but without allocating one.
    pub(crate) fn get_named(&self, name: &str) -> Option<Value> {
        self.table.lock().rows.get(&TextKey(name)).map(|row| row.value.clone())
    }

    /// Like `insert` with a String key, which is allocated only if it is new.
    pub(crate) fn insert_named(&self, name: &str, value: Value) -> Option<Value> {
        if let Some(row) = self.table.lock().rows.get_mut(&TextKey(name)) {
            return Some(std::mem::replace(&mut row.value, value));
        }
        self.insert(name, value)
    }

    /// Returns the value that the key had before.
    pub fn insert(&self, key: impl Into<Value>, value: Value) -> Option<Value> {
        let key = key.into();
        let table_key = Key::of(&key);
        let mut table = self.table.lock();
        let rank = table.insertions;
        match table.rows.entry(table_key) {
            Entry::Occupied(mut row) => return Some(std::mem::replace(&mut row.get_mut().value, value)),
            Entry::Vacant(row) => row.insert(Row { key, value, rank }),
        };
        table.insertions += 1;
        table.needs_sorting |= self.sorted;
        None
    }

    pub fn remove(&self, key: impl Into<Value>) -> Option<Value> {
        let key = Key::of(&key.into());
        let mut table = self.table.lock();
        let row = table.rows.swap_remove(&key)?;
        table.needs_sorting = true;
        Some(row.value)
    }

    pub fn entries(&self) -> Vec<(Value, Value)> {
        self.in_order(|row| (row.key.clone(), row.value.clone()))
    }

    pub(crate) fn keys(&self) -> Vec<Value> {
        self.in_order(|row| row.key.clone())
    }

    fn in_order<T>(&self, read: impl Fn(&Row) -> T) -> Vec<T> {
        let mut table = self.table.lock();
        if table.needs_sorting {
            if self.sorted {
                table.rows.sort_keys();
            } else {
                table.rows.sort_by(|_, row, _, other| row.rank.cmp(&other.rank));
            }
            table.needs_sorting = false;
        }
        table.rows.values().map(read).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.table.lock().rows.len()
    }

    pub(crate) fn replace(&self, entries: impl IntoIterator<Item = (Value, Value)>) {
        self.table.lock().rows.clear();
        self.insert_all(entries);
    }

    pub(crate) fn insert_all(&self, entries: impl IntoIterator<Item = (Value, Value)>) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}
