//! Java's iterators and streams. Both hold their items from the start.

use parking_lot::Mutex;

use super::{Answer, answer};
use crate::collections::Shared;
use crate::{Native, Thrown, Value, Vm};

struct Iterator {
    source: Shared<Value>,
    items: Shared<Vec<Value>>,
    /// How many have been given out, and how many of those removed.
    progress: Mutex<(usize, usize)>,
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

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, _: &[Value]) -> Answer {
        let ((given, removed), count) = (*self.progress.lock(), self.items.lock().len());
        let item = |index: usize| {
            self.items.lock().get(index).cloned().ok_or_else(|| Thrown::new("NoSuchElementException", ()))
        };
        match name {
            "hasNext" | "asBoolean" => answer(given < count),
            "next" => item(given).inspect(|_| self.progress.lock().0 += 1).map(Some),
            "toList" => {
                self.progress.lock().0 = count;
                answer(Value::list(self.items.get().split_off(given)))
            }
            "remove" if given > removed => {
                self.progress.lock().1 += 1;
                match (item(given - 1)?, self.source.get()) {
                    (Value::Entry(entry), _) => {
                        answer(entry.map.as_ref().and_then(|map| map.remove(entry.pair.get().0)))
                    }
                    (_, list @ Value::List(_)) => vm.call(&list, "removeAt", &[(given - 1 - removed).into()]).map(Some),
                    (last, set) => vm.call(&set, "remove", &[last]).map(Some),
                }
            }
            _ => Ok(None),
        }
    }
}

/// It holds a list.
struct Stream(Shared<Value>);

pub fn stream(items: Vec<Value>) -> Value {
    Value::native(Stream(Shared::new(Value::list(items))))
}

impl Native for Stream {
    fn class_name(&self) -> &str {
        "java.util.stream.Stream"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Answer {
        let list = self.0.get();
        let (method, goes_on) = match (name, args) {
            // A collector is the name of a list's method, then its arguments.
            ("collect", [Value::List(collector)]) => {
                let parts = collector.to_vec();
                return parts
                    .split_first()
                    .map(|(method, rest)| vm.call(&list, method.as_str().unwrap_or_default(), rest))
                    .transpose();
            }
            ("filter", _) => ("findAll", true),
            ("map", _) => ("collect", true),
            ("flatMap", _) => ("collectMany", true),
            ("sorted", _) => ("toSorted", true),
            ("distinct", _) => ("toUnique", true),
            ("limit", _) => ("take", true),
            ("skip", _) => ("drop", true),
            ("count", []) => ("size", false),
            ("anyMatch", _) => ("any", false),
            ("allMatch", _) => ("every", false),
            ("toList" | "toArray" | "forEach", _) => (name, false),
            _ => return Ok(None),
        };
        vm.call(&list, method, args).map(|result| Some(if goes_on { stream(result.elements()) } else { result }))
    }
}
