//! `StringBuilder`, which also stands in for `StringBuffer`, `StringWriter` and its `PrintWriter`.

use parking_lot::Mutex;

use super::{MethodResult, returning, strings};
use crate::{Native, Text, Value, Vm};

struct Builder(Mutex<Text>);

pub fn builder(text: &str) -> Value {
    Value::native(Builder(Mutex::new(text.into())))
}

impl Native for Builder {
    fn class_name(&self) -> &str {
        "java.lang.StringBuilder"
    }

    fn call(&self, vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
        // An argument's `toString` may itself append, so it runs before the text is read.
        let added = match (name, args) {
            ("append" | "leftShift" | "write" | "print", [value]) | ("insert", [_, value]) => vm.text(value)?,
            ("println", [value]) => vm.text(value)? + "\n",
            _ => String::new(),
        };
        let text = self.0.lock().clone();
        let byte_offset =
            |index: &Value| text.char_indices().nth(index.to_long() as usize).map_or(text.len(), |(at, _)| at);
        let changed = match (name, args) {
            ("append" | "leftShift" | "write" | "print" | "println", [_]) => vm.append_text(&text, &added.into())?,
            ("insert", [index, _]) => {
                let (before, after) = text.split_at(byte_offset(index));
                vm.reserve_text(text.len() + added.len())?;
                [before, &added, after].concat().into()
            }
            ("setLength", [length]) => text[..byte_offset(length)].into(),
            ("deleteCharAt", [index]) => {
                let (before, after) = text.split_at(byte_offset(index));
                before.chars().chain(after.chars().skip(1)).collect::<String>().into()
            }
            ("reverse", []) => text.chars().rev().collect::<String>().into(),
            ("flush" | "close", []) => return returning(()),
            ("asBoolean", []) => return returning(!text.is_empty()),
            _ => {
                return strings::call(
                    vm,
                    &text.into(),
                    name,
                    &args.iter().map(Value::gstring_to_string).collect::<Vec<_>>(),
                );
            }
        };
        *self.0.lock() = changed;
        returning(this.clone())
    }

    fn value(&self) -> Option<Value> {
        Some(self.0.lock().clone().into())
    }
}
