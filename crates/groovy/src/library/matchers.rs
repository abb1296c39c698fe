//! `Matcher`, which is also the result of `=~`.

use std::sync::Arc;

use parking_lot::Mutex;

use super::patterns::{Match, Pattern};
use super::{MethodResult, lists, returning, strings};
use crate::Value::{self, Int};
use crate::{Native, Result, Thrown, Vm};

struct Matcher {
    pattern: Pattern,
    text: Arc<str>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_match: Option<Match>,
    /// The byte at which `find` looks for the next match.
    next_start: usize,
}

pub fn matcher(pattern: Pattern, text: &str) -> Value {
    Value::native(Matcher { pattern, text: text.into(), state: Mutex::default() })
}

impl Matcher {
    /// Looks for a match and remembers it. It returns whether there is one.
    fn advance(&self, vm: &mut Vm, from: usize, whole: bool) -> Result<bool> {
        let last_match = self.pattern.find(vm, &self.text, from, whole)?;
        let matched = last_match.is_some();
        let next_start = match &last_match {
            Some(found) => found.next_start(&self.text),
            None if whole => 0,
            None => from,
        };
        *self.state.lock() = State { last_match, next_start };
        Ok(matched)
    }

    /// Implements `matcher[index]`, which also makes that match the current one.
    fn select(&self, vm: &mut Vm, index: i32) -> Result {
        let all = self.pattern.find_all(vm, &self.text, usize::MAX)?;
        let Some(found) = lists::resolve_index(index.into(), all.len()).ok().and_then(|index| all.get(index)) else {
            let count = all.len() as i64;
            let message = format!("index is out of range {}..{} (index = {index})", -count, count - 1);
            return Err(Thrown::new("IndexOutOfBoundsException", message));
        };
        *self.state.lock() = State { last_match: Some(found.clone()), next_start: found.next_start(&self.text) };
        Ok(found.value(&self.text))
    }

    fn last(&self) -> Result<Match> {
        self.state.lock().last_match.clone().ok_or_else(|| Thrown::new("IllegalStateException", "No match found"))
    }
}

impl Native for Matcher {
    fn class_name(&self) -> &str {
        "java.util.regex.Matcher"
    }

    fn call(&self, vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
        let text = &*self.text;
        let next = self.state.lock().next_start;
        let all = |vm: &mut Vm| self.pattern.find_all(vm, text, usize::MAX);
        let groups = |vm: &Vm| self.pattern.compiled(vm, false).map(|regex| regex.captures_len() - 1);
        returning(match (name, args) {
            ("find", []) => self.advance(vm, next, false)?.into(),
            ("asBoolean", []) => self.advance(vm, 0, false)?.into(),
            ("matches", []) => self.advance(vm, 0, true)?.into(),
            ("lookingAt", []) => {
                let matched = self.advance(vm, 0, false)?;
                (matched && self.last()?.whole().start == 0).into()
            }
            ("reset", []) => {
                *self.state.lock() = State::default();
                this.clone()
            }
            ("group", [] | [Int(_)]) => self.last()?.group(text, args.first().map_or(0, Value::to_long) as usize)?,
            ("group", [group]) => {
                let group = vm.text(group)?;
                self.last()?.group(text, self.pattern.group_index(vm, &group)?)?
            }
            ("start" | "end", [] | [Int(_)]) => {
                let group = self.last()?.0.get(args.first().map_or(0, Value::to_long) as usize).cloned().flatten();
                strings::char_position(text, group.map(|it| if name == "start" { it.start } else { it.end }))
            }
            ("groupCount", []) => groups(vm)?.into(),
            ("hasGroup", []) => (groups(vm)? > 0).into(),
            ("getCount" | "size", []) => all(vm)?.len().into(),
            ("toList", []) => Value::list(all(vm)?.iter().map(|found| found.value(text))),
            ("getAt", [Int(index)]) => self.select(vm, *index)?,
            ("replaceAll" | "replaceFirst", [with]) => self.pattern.replace(vm, text, with, name == "replaceAll")?,
            ("pattern", []) => Value::native(self.pattern.clone()),
            _ => return Ok(None),
        })
    }
}
