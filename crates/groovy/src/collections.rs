//! Lists and maps. Only one branch runs at a time, so their locks never wait; none is held while a script runs.

use std::any::Any;
use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::map::Entry;
use indexmap::{Equivalent, IndexMap};
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use crate::Value;
use crate::ast::Name;

/// Something that scripts can change. Dropping a long chain of these does not recurse.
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
        let (content, depth) = (std::mem::take(self.0.get_mut()), DEPTH.get());
        if depth == MAX_DEPTH {
            return POSTPONED.with_borrow_mut(|postponed| postponed.push(Box::new(content)));
        }
        DEPTH.set(depth + 1);
        drop(content);
        while depth == 0 && POSTPONED.try_with(|it| it.borrow_mut().pop()).is_ok_and(|next| next.is_some()) {}
        DEPTH.set(depth);
    }
}

pub struct List {
    /// The type of an array's elements.
    pub(crate) element: Option<Name>,
    pub(crate) items: Shared<Vec<Value>>,
}

impl List {
    pub(crate) fn new(element: Option<Name>, items: Vec<Value>) -> Arc<Self> {
        Arc::new(Self { element, items: Shared::new(items) })
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.items.get()
    }
}

/// A value as Java's `equals` and `hashCode` see it when it is stored.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Null,
    Int(i32),
    Long(i64),
    Text(Arc<str>),
    GString(Arc<str>),
    Scalar(String, String),
    Parts(Vec<Key>),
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

/// Finds a [`Key::Text`] without making one.
#[derive(Hash)]
struct TextKey<'a>(&'a str);

impl Equivalent<Key> for TextKey<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        matches!(key, Key::Text(text) if **text == *self.0)
    }
}

impl Key {
    pub fn of(value: &Value) -> Self {
        Self::within(value, 32, &mut 100_000)
    }

    /// Past the depth or the budget, as in a list that holds itself, a value counts by identity.
    fn within(value: &Value, depth: usize, budget: &mut usize) -> Self {
        *budget = budget.saturating_sub(1);
        let parts = match value {
            Value::Null => return Self::Null,
            Value::Int(number) => return Self::Int(*number),
            Value::Long(number) => return Self::Long(*number),
            Value::Str(text) => return Self::Text(text.shared().clone()),
            Value::GStr(string) => return Self::GString(string.text.shared().clone()),
            _ if depth == 0 || *budget == 0 => None,
            Value::List(list) if list.element.is_none() => Some(list.to_vec()),
            Value::Set(map) | Value::Map(map) => {
                Some(map.entries().into_iter().map(|(k, v)| Value::entry(k, v, None)).collect())
            }
            Value::Entry(entry) => Some(<[Value; 2]>::from(entry.pair.get()).into()),
            Value::Range(range) => Some((0..range.len().min(*budget)).map(|index| range.at(index)).collect()),
            Value::Object(object) if object.ordinal().is_some() => {
                return Self::Int(object.ordinal().unwrap_or(0)).tagged(value);
            }
            Value::Object(object) if object.class.equals_by_value() => {
                Some(object.properties().into_iter().map(|it| it.1).collect())
            }
            Value::Native(object) => object.value().map(|value| vec![object.class_name().into(), value]),
            _ => None,
        };
        let Some(parts) = parts else {
            let scalar = || Self::Scalar(value.class_name().into(), value.scalar_text().unwrap_or_default().into());
            return value.address().map_or_else(scalar, Self::Identity);
        };
        let mut keys: Vec<Key> = parts.iter().map(|part| Self::within(part, depth - 1, budget)).collect();
        if matches!(value, Value::Set(_) | Value::Map(_)) {
            keys.sort();
            return Self::Parts(vec![Self::Identity(matches!(value, Value::Set(_)).into()), Self::Parts(keys)]);
        }
        Self::Parts(keys)
    }

    fn tagged(self, value: &Value) -> Self {
        Self::Parts(vec![Self::Scalar(value.class_name().into(), String::new()), self])
    }
}

/// Keeps the order of insertion, or of its keys.
#[derive(Default)]
pub struct Map {
    pub(crate) sorted: bool,
    table: Shared<Table>,
    /// The closure of `withDefault`.
    pub(crate) default: Shared<Option<Value>>,
}

/// Rows are put back in order only when they are listed, so that each insertion and removal takes constant time.
#[derive(Default)]
struct Table {
    rows: IndexMap<Key, Row, FxBuildHasher>,
    insertions: u64,
    is_disordered: bool,
}

struct Row {
    key: Value,
    value: Value,
    /// How many insertions came before it.
    rank: u64,
}

impl Map {
    pub(crate) fn of(entries: impl IntoIterator<Item = (Value, Value)>, sorted: bool) -> Arc<Self> {
        let map = Self { sorted, ..Self::default() };
        entries.into_iter().for_each(|(key, value)| _ = map.insert(key, value));
        Arc::new(map)
    }

    pub fn get(&self, key: impl Into<Value>) -> Option<Value> {
        let key = Key::of(&key.into());
        self.table.lock().rows.get(&key).map(|row| row.value.clone())
    }

    /// Like `get` with a String.
    pub(crate) fn get_named(&self, name: &str) -> Option<Value> {
        self.table.lock().rows.get(&TextKey(name)).map(|row| row.value.clone())
    }

    /// Like `insert` with a String.
    pub(crate) fn insert_named(&self, name: &str, value: Value) -> Option<Value> {
        if let Some(row) = self.table.lock().rows.get_mut(&TextKey(name)) {
            return Some(std::mem::replace(&mut row.value, value));
        }
        self.insert(name, value)
    }

    /// Gives the value that was there.
    pub fn insert(&self, key: impl Into<Value>, value: Value) -> Option<Value> {
        let key = key.into();
        let (frozen, mut table) = (Key::of(&key), self.table.lock());
        let rank = table.insertions;
        match table.rows.entry(frozen) {
            Entry::Occupied(mut row) => return Some(std::mem::replace(&mut row.get_mut().value, value)),
            Entry::Vacant(row) => row.insert(Row { key, value, rank }),
        };
        table.insertions += 1;
        table.is_disordered |= self.sorted;
        None
    }

    pub fn remove(&self, key: impl Into<Value>) -> Option<Value> {
        let (key, mut table) = (Key::of(&key.into()), self.table.lock());
        let row = table.rows.swap_remove(&key)?;
        table.is_disordered = true;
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
        if std::mem::take(&mut table.is_disordered) {
            table.rows.sort_by(|key, row, other_key, other| match self.sorted {
                true => key.cmp(other_key),
                false => row.rank.cmp(&other.rank),
            });
        }
        table.rows.values().map(read).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.table.lock().rows.len()
    }

    pub(crate) fn replace(&self, entries: impl IntoIterator<Item = (Value, Value)>) {
        self.table.lock().rows.clear();
        entries.into_iter().for_each(|(key, value)| _ = self.insert(key, value));
    }
}
