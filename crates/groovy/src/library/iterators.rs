//! Java's iterators and streams. Neither is lazy: each copies its items when it is made.

use parking_lot::Mutex;

use super::{MethodResult, returning};
use crate::collections::Shared;
use crate::{Native, Thrown, Value, Vm};

struct Iterator {
    /// The collection that `remove` changes.
    source: Shared<Value>,
    items: Shared<Vec<Value>>,
    progress: Mutex<Progress>,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// How many items `next` has returned.
    returned: usize,
    /// How many of those were then removed.
    removed: usize,
}

pub fn iterator(source: &Value, items: Vec<Value>) -> Value {
    Value::native(Iterator {
        source: Shared::new(source.clone()),
        items: Shared::new(items),
        progress: Mutex::default(),
    })
}

impl Native for Iterator {
    fn class_name(&self) -> &str {
        "java.util.Iterator"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, _: &[Value]) -> MethodResult {
        let Progress { returned, removed } = *self.progress.lock();
        let count = self.items.lock().len();
        let item = |index: usize| {
            self.items.lock().get(index).cloned().ok_or_else(|| Thrown::new("NoSuchElementException", ()))
        };
        match name {
            "hasNext" | "asBoolean" => returning(returned < count),
            "next" => {
                let next = item(returned)?;
                self.progress.lock().returned += 1;
                returning(next)
            }
            "toList" => {
                self.progress.lock().returned = count;
                returning(Value::list(self.items.get().split_off(returned)))
            }
            "remove" if returned > removed => {
                self.progress.lock().removed += 1;
                match (item(returned - 1)?, self.source.get()) {
                    (Value::Entry(entry), _) => {
                        returning(entry.map.as_ref().and_then(|map| map.remove(entry.pair.get().0)))
                    }
                    (_, list @ Value::List(_)) => {
                        vm.call(&list, "removeAt", &[(returned - 1 - removed).into()]).map(Some)
                    }
                    (last, set) => vm.call(&set, "remove", &[last]).map(Some),
                }
            }
            _ => Ok(None),
        }
    }
}

/// A stream holds a list, and each of its methods calls the list's equivalent.
struct Stream(Shared<Value>);

pub fn stream(items: Vec<Value>) -> Value {
    Value::native(Stream(Shared::new(Value::list(items))))
}

impl Native for Stream {
    fn class_name(&self) -> &str {
        "java.util.stream.Stream"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        let list = self.0.get();
        let terminal = |vm: &mut Vm, method: &str| vm.natively(name, |vm| vm.call(&list, method, args).map(Some));
        let intermediate = |vm: &mut Vm, method: &str| {
            vm.natively(name, |vm| returning(stream(vm.call(&list, method, args)?.elements())))
        };
        match (name, args) {
            // A collector is represented by the name of a list's method, followed by its arguments.
            ("collect", [Value::List(collector)]) => match collector.to_vec().as_slice() {
                [method, rest @ ..] => vm.call(&list, method.as_str().unwrap_or_default(), rest).map(Some),
                [] => Ok(None),
            },
            ("filter", _) => intermediate(vm, "findAll"),
            ("map", _) => intermediate(vm, "collect"),
            ("flatMap", _) => intermediate(vm, "collectMany"),
            ("sorted", _) => intermediate(vm, "toSorted"),
            ("distinct", _) => intermediate(vm, "toUnique"),
            ("limit", _) => intermediate(vm, "take"),
            ("skip", _) => intermediate(vm, "drop"),
            ("count", []) => terminal(vm, "size"),
            ("anyMatch", _) => terminal(vm, "any"),
            ("allMatch", _) => terminal(vm, "every"),
            ("toList" | "toArray" | "forEach", _) => terminal(vm, name),
            _ => Ok(None),
        }
    }
}
