//! Reading a value's items, and calling closures on them. In Groovy every object can be iterated.

use crate::Value::{self, Closure};
use crate::{List, Map, Result, Unknown, Vm};

/// The items that passed a test and those that did not, each in their original order.
#[derive(Default)]
pub(crate) struct Partition {
    pub matching: Vec<Value>,
    pub rest: Vec<Value>,
}

impl Value {
    /// The number of items, if this is a collection.
    pub(crate) fn size(&self) -> Option<usize> {
        match self {
            Value::List(list) => Some(list.items.lock().len()),
            Value::Set(map) | Value::Map(map) => Some(map.len()),
            Value::Range(range) => Some(range.len()),
            _ => None,
        }
    }

    /// The items of a list or array. Any other value has none.
    pub fn elements(&self) -> Vec<Value> {
        if let Value::List(list) = self { list.to_vec() } else { vec![] }
    }

    /// The key and value of an entry, or of a list of two.
    pub(crate) fn as_pair(&self) -> Option<(Value, Value)> {
        match self {
            Value::Entry(entry) => Some(entry.pair.get()),
            _ => <[Value; 2]>::try_from(self.elements()).ok().map(Into::into),
        }
    }

    /// A collection of the same kind as this one, which holds `items`.
    pub(crate) fn similar_collection(&self, items: Vec<Value>) -> Value {
        match self {
            Value::Set(set) => Value::set(items, set.sorted),
            Value::Map(map) => Value::Map(Map::of(items.iter().filter_map(Value::as_pair), map.sorted)),
            _ => Value::list(items),
        }
    }
}

impl Vm {
    /// The items that a `for` loop over `value` would see.
    pub fn items(&mut self, value: &Value) -> Result<Vec<Value>> {
        let size = value.size().or(value.as_str().map(str::len)).unwrap_or(0);
        self.reserve_items(size, size)?;
        Ok(match value {
            Value::Null => vec![],
            _ if self.is_unknown(value) => {
                self.record_guess();
                vec![Unknown.into()]
            }
            Value::List(list) => list.to_vec(),
            Value::Set(set) => set.keys(),
            Value::Map(map) => {
                map.entries().into_iter().map(|(key, value)| Value::entry(key, value, Some(map))).collect()
            }
            Value::Range(range) => (0..size).map(|index| range.at(index)).collect(),
            Value::Str(_) | Value::GStr(_) => {
                value.as_str().unwrap_or_default().chars().map(|c| c.to_string().into()).collect()
            }
            Value::Class(class) if class.is_enum() => self.call(value, "values", &[])?.elements(),
            Value::Native(object) => match object.call(self, value, "toList", &[])? {
                Some(list) => list.elements(),
                None => vec![value.clone()],
            },
            Value::Object(object)
                if let Some(iterator) = self.call_declared(value, &object.class, "iterator", &[])? =>
            {
                self.deeper(|vm| vm.items(&iterator))?
            }
            _ => vec![value.clone()],
        })
    }

    /// Like `items`, but a range takes no memory.
    pub(crate) fn iterate(&mut self, value: &Value) -> Result<Box<dyn Iterator<Item = Value>>> {
        let list = match value.clone() {
            Value::Range(range) => return Ok(Box::new((0..range.len()).map(move |index| range.at(index)))),
            // Jenkins goes through a list by index, and so sees what the loop adds to it.
            Value::List(list) if self.uses_cps() => list,
            _ => List::new(None, self.items(value)?),
        };
        if value.as_text().is_some() && !self.is_unknown(value) {
            self.mark_unserializable(&Value::List(list.clone()), "java.util.ArrayList$Itr");
        }
        Ok(Box::new((0..).map_while(move |index| list.items.lock().get(index).cloned())))
    }

    /// Calls `block` with `item` between the arguments `before` and `after`.
    /// A map entry is passed as a key and a value if the closure has a parameter for each.
    pub(crate) fn apply_among(&mut self, block: &Value, before: &[Value], item: &Value, after: &[Value]) -> Result {
        match (block, item) {
            (Closure(closure), Value::Entry(entry)) if closure.arity() == before.len() + 2 + after.len() => {
                let (key, value) = entry.pair.get();
                self.invoke(block, &[before, &[key, value], after].concat())
            }
            _ if before.is_empty() && after.is_empty() => self.invoke(block, std::slice::from_ref(item)),
            _ => self.invoke(block, &[before, std::slice::from_ref(item), after].concat()),
        }
    }

    /// Calls `block` on `item`. With no block, the result is the item itself.
    pub(crate) fn apply(&mut self, block: Option<&Value>, item: &Value) -> Result {
        match block {
            Some(block) => self.apply_among(block, &[], item, &[]),
            None => Ok(item.clone()),
        }
    }

    /// Whether the closure `test` gives a true value for `item`.
    pub(crate) fn satisfies(&mut self, test: &Value, item: &Value) -> Result<bool> {
        self.satisfies_or_is_true(Some(test), item)
    }

    /// Like `satisfies`, but with no closure the item's own truth decides.
    pub(crate) fn satisfies_or_is_true(&mut self, test: Option<&Value>, item: &Value) -> Result<bool> {
        let result = self.apply(test, item)?;
        self.truth(&result)
    }

    pub(crate) fn map_items(&mut self, this: &Value, block: Option<&Value>) -> Result<Vec<Value>> {
        self.items(this)?.iter().map(|item| self.apply(block, item)).collect()
    }

    pub(crate) fn partition(
        &mut self,
        this: &Value,
        mut test: impl FnMut(&mut Vm, &Value) -> Result<bool>,
    ) -> Result<Partition> {
        let mut partition = Partition::default();
        for item in self.items(this)? {
            if test(self, &item)? {
                partition.matching.push(item);
            } else {
                partition.rest.push(item);
            }
        }
        Ok(partition)
    }

    /// The items of a list, array, set or range. Any other value is the only item.
    pub(crate) fn items_or_self(&mut self, value: &Value) -> Result<Vec<Value>> {
        if value.is_sequence() { self.items(value) } else { Ok(vec![value.clone()]) }
    }
}
