//! `StringBuilder`, which also stands in for `StringBuffer`, `StringWriter` and its `PrintWriter`.

use parking_lot::Mutex;

use super::{Answer, answer, strings};
use crate::{Native, Text, Value, Vm};

struct Builder(Mutex<Text>);

pub fn builder(text: &str) -> Value {
    Value::native(Builder(Mutex::new(text.into())))
}

impl Native for Builder {
    fn class_name(&self) -> &str {
        "java.lang.StringBuilder"
    }

    fn call(&self, vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Answer {
        // An argument's `toString` may itself append, so it runs before the text is read.
        let added = match (name, args) {
            ("append" | "leftShift" | "write" | "print", [value]) | ("insert", [_, value]) => vm.text(value)?,
            ("println", [value]) => vm.text(value)? + "\n",
            _ => String::new(),
        };
        let text = self.0.lock().clone();
        let place = |index: i64| text.char_indices().nth(index as usize).map_or(text.len(), |(at, _)| at);
        let changed = match (name, args) {
            ("append" | "leftShift" | "write" | "print" | "println", [_]) => vm.extended(&text, &added.into())?,
            ("insert", [index, _]) => {
                let (before, after) = text.split_at(place(index.to_long()));
                vm.room_for_text(text.len() + added.len())?;
                [before, &added, after].concat().into()
            }
            ("setLength", [length]) => text[..place(length.to_long())].into(),
            ("deleteCharAt", [index]) => {
                let (before, after) = text.split_at(place(index.to_long()));
                before.chars().chain(after.chars().skip(1)).collect::<String>().into()
            }
            ("reverse", []) => text.chars().rev().collect::<String>().into(),
            ("flush" | "close", []) => return answer(()),
            ("asBoolean", []) => return answer(!text.is_empty()),
            _ => return strings::call(vm, &text.into(), name, &args.iter().map(Value::settled).collect::<Vec<_>>()),
        };
        *self.0.lock() = changed;
        answer(this.clone())
    }

    fn value(&self) -> Option<Value> {
        Some(self.0.lock().clone().into())
    }
}
