//! `Pattern`, `Matcher`, and the methods of strings that take a regular expression.

use std::ops::Range;
use std::sync::Arc;

use fancy_regex::Regex;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Answer, answer, compile_pattern, lists, strings};
use crate::Value::{self, Closure, Int, Str};
use crate::{Native, Result, Thrown, Vm};

const MAX_CACHED: usize = 500;

type Cache = FxHashMap<(Arc<str>, bool), Arc<Regex>>;

#[derive(Default)]
pub(crate) struct Patterns(Mutex<Cache>);

#[derive(Clone)]
pub struct Pattern(Arc<str>);

/// Where each group matched.
#[derive(Clone)]
struct Found(Vec<Option<Range<usize>>>);

impl Found {
    fn whole(&self) -> Range<usize> {
        self.0[0].clone().unwrap_or_default()
    }

    fn group(&self, text: &str, index: usize) -> Result {
        let group =
            self.0.get(index).ok_or_else(|| Thrown::new("IndexOutOfBoundsException", format!("No group {index}")))?;
        Ok(group.clone().map(|range| &text[range]).into())
    }

    /// The match or, if there are groups, the list of it and them.
    fn value(&self, text: &str) -> Value {
        let mut groups = self.0.iter().map(|group| Value::from(group.clone().map(|range| &text[range])));
        if self.0.len() == 1 { groups.next().into() } else { Value::list(groups) }
    }

    /// Where to look for the next.
    fn resume(&self, text: &str) -> usize {
        let whole = self.whole();
        whole.end + if whole.is_empty() { text[whole.end..].chars().next().map_or(1, char::len_utf8) } else { 0 }
    }
}

impl Pattern {
    fn of(value: &Value) -> Option<Self> {
        value.downcast::<Self>().cloned().or_else(|| Some(Self(value.as_str()?.into())))
    }

    fn compiled(&self, vm: &Vm, whole: bool) -> Result<Arc<Regex>> {
        let (mut cache, key) = (vm.runtime.patterns.0.lock(), (self.0.clone(), whole));
        if let Some(regex) = cache.get(&key) {
            return Ok(regex.clone());
        }
        if cache.len() == MAX_CACHED {
            cache.clear();
        }
        Ok(cache.entry(key).or_insert(compile_pattern(&self.0, whole)?.into()).clone())
    }

    fn find(&self, vm: &mut Vm, text: &str, from: usize, whole: bool) -> Result<Option<Found>> {
        if from > text.len() {
            return Ok(None);
        }
        vm.tick()?;
        let captures = self.compiled(vm, whole)?.captures_from_pos(text, from);
        let captures = captures.map_err(|error| Thrown::new("StackOverflowError", format!("{error}: {}", self.0)))?;
        Ok(captures
            .map(|all| Found((0..all.len()).map(|index| all.get(index).map(|it| it.start()..it.end())).collect())))
    }

    fn find_all(&self, vm: &mut Vm, text: &str, most: usize) -> Result<Vec<Found>> {
        let mut all = Vec::<Found>::new();
        while all.len() < most
            && let Some(found) = self.find(vm, text, all.last().map_or(0, |last| last.resume(text)), false)?
        {
            all.push(found);
        }
        Ok(all)
    }

    fn index_of(&self, vm: &Vm, name: &str) -> Result<usize> {
        let index = self.compiled(vm, false)?.capture_names().position(|it| it == Some(name));
        index.ok_or_else(|| Thrown::new("IllegalArgumentException", format!("No group with name <{name}>")))
    }

    /// Fills in `$1` and `${name}`.
    fn expand(&self, vm: &Vm, out: &mut String, template: &str, text: &str, found: &Found) -> Result<()> {
        let (mut chars, bad) = (template.chars().peekable(), |why| Thrown::new("IllegalArgumentException", why));
        while let Some(c) = chars.next() {
            match c {
                '\\' => out.push(chars.next().ok_or_else(|| bad("character to be escaped is missing"))?),
                '$' => {
                    let mut index = match chars.next() {
                        Some('{') => {
                            self.index_of(vm, &chars.by_ref().take_while(|c| *c != '}').collect::<String>())?
                        }
                        other => {
                            other.and_then(|c| c.to_digit(10)).ok_or_else(|| bad("Illegal group reference"))? as usize
                        }
                    };
                    while let Some(longer) = chars
                        .peek()
                        .and_then(|c| Some(index * 10 + c.to_digit(10)? as usize))
                        .filter(|it| *it < found.0.len())
                    {
                        (index, _) = (longer, chars.next());
                    }
                    out.push_str(found.group(text, index)?.as_str().unwrap_or_default());
                }
                c => out.push(c),
            }
        }
        Ok(())
    }

    fn replace(&self, vm: &mut Vm, text: &str, with: &Value, all: bool) -> Result {
        let (mut out, mut done) = (String::new(), 0);
        for found in self.find_all(vm, text, if all { usize::MAX } else { 1 })? {
            out.push_str(&text[done..found.whole().start.max(done)]);
            match with.as_str() {
                Some(template) => self.expand(vm, &mut out, template, text, &found)?,
                None => out += &vm.invoke(with, &[found.value(text)]).and_then(|it| vm.text(&it))?,
            }
            done = found.whole().end;
            if out.len() > crate::value::MAX_TEXT_BYTES {
                vm.room_for_text(out.len())?;
            }
        }
        Ok((out + &text[done..]).into())
    }

    fn split(&self, vm: &mut Vm, text: &str, limit: i64) -> Result {
        let (mut parts, mut done) = (vec![], 0);
        for found in self.find_all(vm, text, usize::MAX)?.iter().map(Found::whole).filter(|found| found.end > 0) {
            if parts.len() as i64 + 1 == limit {
                break;
            }
            parts.push(&text[done..found.start.max(done)]);
            done = found.end;
        }
        parts.push(&text[done..]);
        while limit == 0 && !text.is_empty() && parts.pop_if(|last| last.is_empty()).is_some() {}
        Ok(Value::array("String", parts))
    }

    fn matcher(self, text: &str) -> Value {
        Value::native(Matcher { pattern: self, text: text.into(), state: Mutex::default() })
    }
}

pub fn compile(vm: &Vm, source: &str, flags: i64) -> Result {
    let flags: String = [(2, "(?i)"), (4, "(?x)"), (8, "(?m)"), (32, "(?s)")]
        .iter()
        .filter(|(bit, _)| flags & bit != 0)
        .map(|it| it.1)
        .collect();
    let pattern = Pattern((flags + source).into());
    pattern.compiled(vm, false).map(|_| Value::native(pattern))
}

/// `==~` if `whole`, or else `=~`.
pub(crate) fn match_operator(vm: &mut Vm, text: &Value, pattern: &Value, whole: bool) -> Result {
    let (text, pattern) = (vm.text(text)?, Pattern(vm.text(pattern)?.into()));
    pattern.compiled(vm, whole)?;
    Ok(if whole { pattern.find(vm, &text, 0, true)?.is_some().into() } else { pattern.matcher(&text) })
}

pub fn on_text(vm: &mut Vm, text: &str, name: &str, args: &[Value]) -> Answer {
    if name == "bitwiseNegate" {
        return compile(vm, text, 0).map(Some);
    }
    let Some((Some(pattern), rest)) = args.split_first().map(|(first, rest)| (Pattern::of(first), rest)) else {
        return Ok(None);
    };
    answer(match (name, rest) {
        ("matches", []) => pattern.find(vm, text, 0, true)?.is_some().into(),
        ("replaceAll" | "replaceFirst", [with @ (Str(_) | Closure(_))]) => {
            pattern.replace(vm, text, with, name == "replaceAll")?
        }
        ("minus", []) => pattern.replace(vm, text, &"".into(), false)?,
        ("split", [] | [Int(_)]) => pattern.split(vm, text, rest.first().map_or(0, Value::to_long))?,
        ("find" | "findAll" | "eachMatch", [] | [Closure(_)]) => {
            let all = pattern.find_all(vm, text, if name == "find" { 1 } else { usize::MAX })?;
            let mut values = all.iter().map(|found| {
                rest.first().map_or_else(|| found.group(text, 0), |it| vm.invoke(it, &[found.value(text)]))
            });
            if name == "find" {
                values.next().transpose()?.into()
            } else {
                Value::list(values.collect::<Result<Vec<_>>>()?)
            }
        }
        _ => return Ok(None),
    })
}

impl Native for Pattern {
    fn class_name(&self) -> &str {
        "java.util.regex.Pattern"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Answer {
        answer(match (name, args) {
            ("pattern", []) => self.0.clone().into(),
            ("matcher", [text]) => self.clone().matcher(&vm.text(text)?),
            ("split", [text]) => vm.text(text).and_then(|text| self.split(vm, &text, 0))?,
            ("isCase", [text]) => {
                (!text.is_null() && vm.text(text).and_then(|text| self.find(vm, &text, 0, true))?.is_some()).into()
            }
            _ => return Ok(None),
        })
    }

    fn value(&self) -> Option<Value> {
        Some(self.0.clone().into())
    }
}

struct Matcher {
    pattern: Pattern,
    text: Arc<str>,
    /// The last match, and where the next is looked for.
    state: Mutex<(Option<Found>, usize)>,
}

impl Matcher {
    fn advance(&self, vm: &mut Vm, from: usize, whole: bool) -> Result<bool> {
        let found = self.pattern.find(vm, &self.text, from, whole)?;
        let (matched, next) =
            (found.is_some(), found.as_ref().map_or(if whole { 0 } else { from }, |it| it.resume(&self.text)));
        *self.state.lock() = (found, next);
        Ok(matched)
    }

    fn last(&self) -> Result<Found> {
        self.state.lock().0.clone().ok_or_else(|| Thrown::new("IllegalStateException", "No match found"))
    }
}

impl Native for Matcher {
    fn class_name(&self) -> &str {
        "java.util.regex.Matcher"
    }

    fn call(&self, vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Answer {
        let (text, next) = (&*self.text, self.state.lock().1);
        let all = |vm: &mut Vm| self.pattern.find_all(vm, text, usize::MAX);
        let groups = |vm: &Vm| self.pattern.compiled(vm, false).map(|regex| regex.captures_len() - 1);
        answer(match (name, args) {
            ("find", []) => self.advance(vm, next, false)?.into(),
            ("asBoolean", []) => self.advance(vm, 0, false)?.into(),
            ("matches", []) => self.advance(vm, 0, true)?.into(),
            ("lookingAt", []) => (self.advance(vm, 0, false)? && self.last()?.whole().start == 0).into(),
            ("reset", []) => {
                *self.state.lock() = (None, 0);
                this.clone()
            }
            ("group", [] | [Int(_)]) => self.last()?.group(text, args.first().map_or(0, Value::to_long) as usize)?,
            ("group", [group]) => {
                vm.text(group).and_then(|group| self.last()?.group(text, self.pattern.index_of(vm, &group)?))?
            }
            ("start" | "end", [] | [Int(_)]) => {
                let group = self.last()?.0.get(args.first().map_or(0, Value::to_long) as usize).cloned().flatten();
                strings::position(text, group.map(|it| if name == "start" { it.start } else { it.end }))
            }
            ("groupCount", []) => groups(vm)?.into(),
            ("hasGroup", []) => (groups(vm)? > 0).into(),
            ("getCount" | "size", []) => all(vm)?.len().into(),
            ("toList", []) => Value::list(all(vm)?.iter().map(|found| found.value(text))),
            ("getAt", [Int(index)]) => {
                let all = all(vm)?;
                let found = lists::from_end((*index).into(), all.len()).ok().and_then(|index| all.get(index));
                let found = found.ok_or_else(|| {
                    Thrown::new(
                        "IndexOutOfBoundsException",
                        format!(
                            "index is out of range {}..{} (index = {index})",
                            -(all.len() as i64),
                            all.len() as i64 - 1
                        ),
                    )
                })?;
                *self.state.lock() = (Some(found.clone()), found.resume(text));
                found.value(text)
            }
            ("replaceAll" | "replaceFirst", [with]) => self.pattern.replace(vm, text, with, name == "replaceAll")?,
            ("pattern", []) => Value::native(self.pattern.clone()),
            _ => return Ok(None),
        })
    }
}
