//! `Pattern`, and the methods of strings that take a regular expression.

use std::ops::Range;
use std::sync::Arc;

use fancy_regex::Regex;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::matchers::matcher;
use super::{MethodResult, compile_pattern, returning};
use crate::Value::{self, Closure, Int, Str};
use crate::{Native, Result, Thrown, Vm};

const MAX_CACHED: usize = 500;

/// The flags of `Pattern.compile`: each one's bit, and the inline flag that means the same.
const FLAGS: [(i64, &str); 4] = [(2, "(?i)"), (4, "(?x)"), (8, "(?m)"), (32, "(?s)")];

#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    source: Arc<str>,
    whole: bool,
}

/// The expressions that a script has compiled. The cache is emptied when it is full.
#[derive(Default)]
pub(crate) struct PatternCache(Mutex<FxHashMap<CacheKey, Arc<Regex>>>);

/// A regular expression, as its text in Java's syntax.
#[derive(Clone)]
pub struct Pattern(Arc<str>);

/// The bytes that each group matched. Group 0 is the whole match.
#[derive(Clone)]
pub struct Match(pub Vec<Option<Range<usize>>>);

impl Match {
    pub fn whole(&self) -> Range<usize> {
        self.0[0].clone().unwrap_or_default()
    }

    pub fn group(&self, text: &str, index: usize) -> Result {
        let group =
            self.0.get(index).ok_or_else(|| Thrown::new("IndexOutOfBoundsException", format!("No group {index}")))?;
        Ok(group.clone().map(|range| &text[range]).into())
    }

    /// The match as Groovy shows it: its text or, if there are groups, a list of its text and theirs.
    pub fn value(&self, text: &str) -> Value {
        let mut groups = self.0.iter().map(|group| Value::from(group.clone().map(|range| &text[range])));
        if self.0.len() == 1 { groups.next().into() } else { Value::list(groups) }
    }

    /// Where the search for the next match starts. After an empty match it moves on by one character.
    pub fn next_start(&self, text: &str) -> usize {
        let whole = self.whole();
        if !whole.is_empty() {
            return whole.end;
        }
        whole.end + text[whole.end..].chars().next().map_or(1, char::len_utf8)
    }
}

impl Pattern {
    fn of(value: &Value) -> Option<Self> {
        value.downcast::<Self>().cloned().or_else(|| Some(Self(value.as_str()?.into())))
    }

    pub fn compiled(&self, vm: &Vm, whole: bool) -> Result<Arc<Regex>> {
        let mut cache = vm.runtime.patterns.0.lock();
        let key = CacheKey { source: self.0.clone(), whole };
        if let Some(regex) = cache.get(&key) {
            return Ok(regex.clone());
        }
        if cache.len() == MAX_CACHED {
            cache.clear();
        }
        let regex = Arc::new(compile_pattern(&self.0, whole)?);
        cache.insert(key, regex.clone());
        Ok(regex)
    }

    /// The first match at or after the byte `from`. With `whole`, it must be all of the text.
    pub fn find(&self, vm: &mut Vm, text: &str, from: usize, whole: bool) -> Result<Option<Match>> {
        if from > text.len() {
            return Ok(None);
        }
        vm.count_iteration()?;
        let captures = self.compiled(vm, whole)?.captures_from_pos(text, from);
        let captures = captures.map_err(|error| Thrown::new("StackOverflowError", format!("{error}: {}", self.0)))?;
        let Some(captures) = captures else { return Ok(None) };
        let groups = (0..captures.len()).map(|index| captures.get(index).map(|group| group.start()..group.end()));
        Ok(Some(Match(groups.collect())))
    }

    pub fn find_all(&self, vm: &mut Vm, text: &str, limit: usize) -> Result<Vec<Match>> {
        let mut all = vec![];
        let mut from = 0;
        while all.len() < limit {
            let Some(found) = self.find(vm, text, from, false)? else { break };
            from = found.next_start(text);
            all.push(found);
        }
        Ok(all)
    }

    pub fn group_index(&self, vm: &Vm, name: &str) -> Result<usize> {
        let index = self.compiled(vm, false)?.capture_names().position(|it| it == Some(name));
        index.ok_or_else(|| Thrown::new("IllegalArgumentException", format!("No group with name <{name}>")))
    }

    /// Appends `template` to `out`, with each `$1` or `${name}` replaced by that group of the match.
    fn expand(&self, vm: &Vm, out: &mut String, template: &str, text: &str, found: &Match) -> Result<()> {
        let mut chars = template.chars().peekable();
        let bad = |message| Thrown::new("IllegalArgumentException", message);
        while let Some(c) = chars.next() {
            match c {
                '\\' => out.push(chars.next().ok_or_else(|| bad("character to be escaped is missing"))?),
                '$' => {
                    let mut index = match chars.next() {
                        Some('{') => {
                            let name: String = chars.by_ref().take_while(|c| *c != '}').collect();
                            self.group_index(vm, &name)?
                        }
                        other => {
                            other.and_then(|c| c.to_digit(10)).ok_or_else(|| bad("Illegal group reference"))? as usize
                        }
                    };
                    // Further digits belong to the reference for as long as there is such a group.
                    while let Some(digit) = chars.peek().and_then(|c| c.to_digit(10)) {
                        let longer = index * 10 + digit as usize;
                        if longer >= found.0.len() {
                            break;
                        }
                        index = longer;
                        chars.next();
                    }
                    out.push_str(found.group(text, index)?.as_str().unwrap_or_default());
                }
                c => out.push(c),
            }
        }
        Ok(())
    }

    /// Replaces the first match, or `all` of them. `with` is a template or a closure.
    pub fn replace(&self, vm: &mut Vm, text: &str, with: &Value, all: bool) -> Result {
        let mut out = String::new();
        let mut copied = 0;
        for found in self.find_all(vm, text, if all { usize::MAX } else { 1 })? {
            out.push_str(&text[copied..found.whole().start.max(copied)]);
            match with.as_str() {
                Some(template) => self.expand(vm, &mut out, template, text, &found)?,
                None => {
                    let replacement = vm.invoke(with, &[found.value(text)])?;
                    out += &vm.text(&replacement)?;
                }
            }
            copied = found.whole().end;
            if out.len() > crate::value::MAX_TEXT_BYTES {
                vm.reserve_text(out.len())?;
            }
        }
        Ok((out + &text[copied..]).into())
    }

    /// Java's `split`. A positive `limit` is the most parts to make, and zero drops the empty parts at the end.
    fn split(&self, vm: &mut Vm, text: &str, limit: i64) -> Result {
        let mut parts = vec![];
        let mut copied = 0;
        for found in self.find_all(vm, text, usize::MAX)?.iter().map(Match::whole).filter(|found| found.end > 0) {
            if parts.len() as i64 + 1 == limit {
                break;
            }
            parts.push(&text[copied..found.start.max(copied)]);
            copied = found.end;
        }
        parts.push(&text[copied..]);
        if limit == 0 && !text.is_empty() {
            while parts.last().is_some_and(|last| last.is_empty()) {
                parts.pop();
            }
        }
        Ok(Value::array("String", parts))
    }
}

pub fn compile(vm: &Vm, source: &str, flags: i64) -> Result {
    let inline_flags: String = FLAGS.iter().filter(|(bit, _)| flags & bit != 0).map(|(_, inline)| *inline).collect();
    let pattern = Pattern((inline_flags + source).into());
    // A syntax error is thrown here, before the pattern is used.
    pattern.compiled(vm, false)?;
    Ok(Value::native(pattern))
}

/// Evaluates `text ==~ pattern` if `whole`, and otherwise `text =~ pattern`.
pub(crate) fn match_operator(vm: &mut Vm, text: &Value, pattern: &Value, whole: bool) -> Result {
    let text = vm.text(text)?;
    let pattern = Pattern(vm.text(pattern)?.into());
    pattern.compiled(vm, whole)?;
    Ok(if whole { pattern.find(vm, &text, 0, true)?.is_some().into() } else { matcher(pattern, &text) })
}

pub fn string_method(vm: &mut Vm, text: &str, name: &str, args: &[Value]) -> MethodResult {
    if name == "bitwiseNegate" {
        return compile(vm, text, 0).map(Some);
    }
    let [first, rest @ ..] = args else { return Ok(None) };
    let Some(pattern) = Pattern::of(first) else { return Ok(None) };
    returning(match (name, rest) {
        ("matches", []) => pattern.find(vm, text, 0, true)?.is_some().into(),
        ("replaceAll" | "replaceFirst", [with @ (Str(_) | Closure(_))]) => {
            pattern.replace(vm, text, with, name == "replaceAll")?
        }
        ("minus", []) => pattern.replace(vm, text, &"".into(), false)?,
        ("split", [] | [Int(_)]) => pattern.split(vm, text, rest.first().map_or(0, Value::to_long))?,
        ("find" | "findAll" | "eachMatch", [] | [Closure(_)]) => {
            let all = pattern.find_all(vm, text, if name == "find" { 1 } else { usize::MAX })?;
            let mut values = all.iter().map(|found| match rest.first() {
                Some(block) => vm.invoke(block, &[found.value(text)]),
                None => found.group(text, 0),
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

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        returning(match (name, args) {
            ("pattern", []) => self.0.clone().into(),
            ("matcher", [text]) => matcher(self.clone(), &vm.text(text)?),
            ("split", [text]) => {
                let text = vm.text(text)?;
                self.split(vm, &text, 0)?
            }
            ("isCase", [Value::Null]) => false.into(),
            ("isCase", [text]) => {
                let text = vm.text(text)?;
                self.find(vm, &text, 0, true)?.is_some().into()
            }
            _ => return Ok(None),
        })
    }

    fn value(&self) -> Option<Value> {
        Some(self.0.clone().into())
    }
}
