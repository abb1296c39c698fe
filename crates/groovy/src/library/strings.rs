//! Methods of strings. Their positions count characters, not bytes.

use super::lists::Slice;
use super::{MethodResult, builders, codecs, first_match, lists, parse_number, patterns, returning};
use crate::Value::{self, Char, Closure, Int, Str};
use crate::{Result, Text, Thrown, Vm};

/// A GString's hash code is that of its text plus this.
const GSTRING_HASH_OFFSET: i32 = 37;

fn length(text: &str) -> usize {
    text.chars().count()
}

/// The byte at which the character `index` starts, or the end of the text if it is too short.
fn byte_offset(text: &str, index: i64) -> usize {
    let index = index.max(0) as usize;
    match text.get(..index) {
        Some(before) if before.is_ascii() => index,
        _ => text.char_indices().nth(index).map_or(text.len(), |(at, _)| at),
    }
}

fn substring(text: &str, begin: i64, end: i64) -> Result<&str> {
    if begin < 0 || end < begin || (end > 0 && byte_offset(text, end - 1) == text.len()) {
        return Err(Thrown::new(
            "StringIndexOutOfBoundsException",
            format!("begin {begin}, end {end}, length {}", length(text)),
        ));
    }
    Ok(&text[byte_offset(text, begin)..byte_offset(text, end)])
}

/// The position in characters of the byte `found`, or -1 if nothing was found.
pub fn char_position(text: &str, found: Option<usize>) -> Value {
    found.map_or(Int(-1), |at| length(&text[..at]).into())
}

/// Java's `trim`, which removes spaces and ASCII control characters.
fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

fn normalize(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn map_lines(text: &str, change: impl Fn(&str) -> &str) -> Value {
    normalize(text).split('\n').map(change).collect::<Vec<_>>().join("\n").into()
}

pub fn hash_code(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

/// Java's `compareTo`: the difference between the first characters that differ, or else between the lengths.
fn compare_to(a: &str, b: &str) -> Value {
    let differing = a.chars().zip(b.chars()).find(|(a, b)| a != b);
    Int(differing.map_or(length(a) as i32 - length(b) as i32, |(a, b)| a as i32 - b as i32))
}

pub fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    if let Some(value) = this.as_text().and_then(|text| without_scanning(text, name, args)) {
        return Ok(Some(value));
    }
    let text = this.as_str().unwrap_or_default();
    vm.count_work(text.len())?;
    if let (Value::GStr(_), "hashCode") = (this, name) {
        return returning(hash_code(text).wrapping_add(GSTRING_HASH_OFFSET));
    }
    first_match!(
        query(vm, text, name, args),
        slice(vm, text, name, args),
        transform(vm, this, text, name, args),
        patterns::string_method(vm, text, name, args),
        codecs::string_method(vm, text, name, args)
    )
}

/// Fast paths for what a loop may ask of a long text in every iteration. They do not scan the text.
fn without_scanning(text: &Text, name: &str, args: &[Value]) -> Option<Value> {
    // In ASCII text a position is a byte offset. Anything out of bounds is left to `slice`, which throws the exception.
    let part = |begin: i32, end: i32| {
        let bytes = text.get(begin as usize..end as usize)?;
        let is_ascii = text.char_count() == text.len();
        is_ascii.then_some(bytes)
    };
    match (name, args) {
        ("size" | "length", []) => Some(text.char_count().into()),
        ("isEmpty", []) => Some(text.is_empty().into()),
        ("charAt", [Int(index)]) => part(*index, index.wrapping_add(1)).and_then(|it| it.chars().next()).map(Char),
        ("getAt", [Int(index)]) => part(*index, index.wrapping_add(1)).map(Value::from),
        ("substring", [Int(begin), Int(end)]) => part(*begin, *end).map(Value::from),
        _ => None,
    }
}

/// The methods that search, compare or parse a string.
fn query(vm: &mut Vm, text: &str, name: &str, args: &[Value]) -> MethodResult {
    returning(match (name, args) {
        ("isAllWhitespace" | "isBlank", []) => text.trim().is_empty().into(),
        ("contains", [Str(part)]) => text.contains(&**part).into(),
        ("contains" | "startsWith" | "endsWith", [Value::Null]) => {
            return Err(Thrown::new("NullPointerException", format!("{name}(null)")));
        }
        ("startsWith", [Str(part)]) => text.starts_with(&**part).into(),
        ("startsWith", [Str(part), Int(from)]) => text[byte_offset(text, (*from).into())..].starts_with(&**part).into(),
        ("endsWith", [Str(part)]) => text.ends_with(&**part).into(),
        ("equalsIgnoreCase", [other]) => {
            other.as_str().is_some_and(|it| it.to_lowercase() == text.to_lowercase()).into()
        }
        ("contentEquals" | "isCase", [other]) => (!other.is_null() && vm.text(other)? == text).into(),
        ("compareTo", [Str(other)]) => compare_to(text, other),
        ("compareToIgnoreCase", [Str(other)]) => compare_to(&text.to_lowercase(), &other.to_lowercase()),
        ("hashCode", []) => hash_code(text).into(),
        ("count", [Str(part)]) => text.char_indices().filter(|(at, _)| text[*at..].starts_with(&**part)).count().into(),
        ("indexOf", [part @ (Str(_) | Char(_)), from @ ..]) => {
            let from = byte_offset(text, from.first().map_or(0, Value::to_long));
            char_position(text, text[from..].find(&vm.text(part)?).map(|at| at + from))
        }
        ("lastIndexOf", [part @ (Str(_) | Char(_)), from @ ..]) => {
            let part = vm.text(part)?;
            let end = match from.first() {
                Some(from) => byte_offset(text, from.to_long().saturating_add(length(&part) as i64)),
                None => text.len(),
            };
            char_position(text, text[..end].rfind(&part))
        }
        ("toInteger" | "toLong" | "toDouble" | "toFloat" | "toBigDecimal" | "toBigInteger" | "toShort", []) => {
            parse_number(&name[2..], trim(text))?
        }
        ("isInteger" | "isLong" | "isDouble" | "isFloat" | "isBigDecimal" | "isBigInteger" | "isNumber", []) => {
            parse_number(&name[2..], trim(text)).is_ok().into()
        }
        ("toBoolean", []) => ["true", "y", "1"].iter().any(|it| trim(text).eq_ignore_ascii_case(it)).into(),
        _ => return Ok(None),
    })
}

/// The methods that return parts of a string.
fn slice(vm: &mut Vm, text: &str, name: &str, args: &[Value]) -> MethodResult {
    let strings = || text.chars().map(String::from);
    returning(match (name, args) {
        ("substring", [Int(begin)]) => substring(text, (*begin).into(), length(text) as i64)?.into(),
        ("substring" | "subSequence", [Int(begin), Int(end)]) => {
            substring(text, (*begin).into(), (*end).into())?.into()
        }
        ("charAt", [Int(index)]) => {
            substring(text, (*index).into(), i64::from(*index) + 1)?.chars().next().map(Char).into()
        }
        ("toCharacter", []) => substring(text, 0, 1)?.chars().next().map(Char).into(),
        ("getAt", [Int(index)]) => {
            let index =
                if *index < 0 { lists::resolve_index((*index).into(), length(text))? as i64 } else { (*index).into() };
            substring(text, index, index + 1)?.into()
        }
        ("getAt", [Value::Range(range)]) => {
            let Slice { begin, end, reversed } = Slice::of(range, length(text))?;
            let part = substring(text, begin as i64, end as i64)?;
            if reversed { part.chars().rev().collect::<String>().into() } else { part.into() }
        }
        ("take", [Int(count)]) => text[..byte_offset(text, (*count).into())].into(),
        ("drop", [Int(count)]) => text[byte_offset(text, (*count).into())..].into(),
        ("takeWhile" | "dropWhile", [test @ Closure(_)]) => {
            let mut end = 0;
            while let Some(c) = text[end..].chars().next()
                && vm.satisfies(test, &c.to_string().into())?
            {
                end += c.len_utf8();
            }
            let (taken, rest) = text.split_at(end);
            if name == "takeWhile" { taken.into() } else { rest.into() }
        }
        ("toList", []) => Value::list(strings()),
        ("toSet", []) => Value::set(strings().map(Value::from).collect(), false),
        ("toCharArray" | "getChars", []) => Value::array("char", text.chars().map(Char)),
        ("lines", []) => super::iterators::stream(normalize(text).lines().map(Value::from).collect()),
        ("splitEachLine", [separator, block @ Closure(_)]) => {
            let mut last = Value::Null;
            for line in normalize(text).lines() {
                let fields = vm.call(&line.into(), "split", std::slice::from_ref(separator))?;
                last = vm.invoke(block, &[Value::list(fields.elements())])?;
            }
            last
        }
        ("readLines", []) => Value::list(normalize(text).lines()),
        ("eachLine", [block @ Closure(closure)]) => {
            let mut last = Value::Null;
            for (index, line) in normalize(text).lines().enumerate() {
                let line_and_index = [line.into(), index.into()];
                last = vm.invoke(block, &line_and_index[..closure.arity().clamp(1, 2)])?;
            }
            last
        }
        ("split", []) => Value::array("String", text.split_ascii_whitespace()),
        ("tokenize", []) => Value::list(text.split_ascii_whitespace()),
        ("tokenize", [separators @ (Str(_) | Char(_))]) => {
            let separators = vm.text(separators)?;
            Value::list(text.split(|c| separators.contains(c)).filter(|part| !part.is_empty()))
        }
        _ => return Ok(None),
    })
}

/// The methods that return a changed copy of a string.
fn transform(vm: &mut Vm, this: &Value, text: &str, name: &str, args: &[Value]) -> MethodResult {
    let (first, rest) = text.split_at(byte_offset(text, 1));
    returning(match (name, args) {
        ("toString" | "intern", []) => this.gstring_to_string(),
        ("trim", []) => trim(text).into(),
        ("strip", []) => text.trim().into(),
        ("stripLeading", []) => text.trim_start().into(),
        ("stripTrailing", []) => text.trim_end().into(),
        ("toLowerCase", [] | [_]) => text.to_lowercase().into(),
        ("toUpperCase", [] | [_]) => text.to_uppercase().into(),
        ("capitalize", []) => (first.to_uppercase() + rest).into(),
        ("uncapitalize", []) => (first.to_lowercase() + rest).into(),
        ("reverse", []) => text.chars().rev().collect::<String>().into(),
        ("normalize" | "denormalize", []) => normalize(text).into(),
        ("plus" | "concat", [other]) => vm.concatenate(this, other)?,
        ("leftShift", [other]) => builders::builder(vm.concatenate(this, other)?.as_str().unwrap_or_default()),
        ("minus", [other]) if !matches!(other, Value::Native(_)) => text.replacen(&vm.text(other)?, "", 1).into(),
        ("multiply" | "repeat", [times]) if times.is_number() => {
            let times = usize::try_from(times.to_long()).map_err(|_| {
                Thrown::new("IllegalArgumentException", "a string cannot be repeated less than 0 times")
            })?;
            vm.reserve_text(text.len().saturating_mul(times))?;
            text.repeat(times).into()
        }
        ("replace", [old @ (Str(_) | Char(_)), new @ (Str(_) | Char(_))]) => {
            let old = vm.text(old)?;
            let new = vm.text(new)?;
            vm.reserve_text(text.len() + text.matches(&old).count() * new.len().saturating_sub(old.len()))?;
            text.replace(&old, &new).into()
        }
        ("tr", [Str(from), Str(to)]) => translate(text, from, to).into(),
        ("padLeft" | "padRight" | "center", [width, fill @ ..]) if width.is_number() => {
            let fill = fill.first().and_then(Value::as_str).unwrap_or(" ");
            let missing = (width.to_long().max(0) as usize).saturating_sub(length(text));
            vm.reserve_text(missing)?;
            let before = match name {
                "padLeft" => missing,
                "center" => missing / 2,
                _ => 0,
            };
            let padding = |count| fill.chars().cycle().take(count);
            padding(before).chain(text.chars()).chain(padding(missing - before)).collect::<String>().into()
        }
        // Since Java 15, String has its own `stripIndent`, which hides Groovy's. A GString still gets Groovy's.
        ("stripIndent", []) if matches!(this, Str(_)) => {
            let whole = normalize(text);
            let last = whole.rsplit('\n').next().filter(|line| line.trim().is_empty()).map(length);
            let indents = whole.lines().filter_map(|line| line.chars().position(|c| !c.is_whitespace()));
            let indent = indents.chain(last).min().unwrap_or(0) as i64;
            map_lines(text, |line| line[byte_offset(line, indent)..].trim_end())
        }
        ("stripIndent", [] | [Int(_)]) => {
            let least = normalize(text).lines().filter_map(|line| line.chars().position(|c| !c.is_whitespace())).min();
            let indent = args.first().map_or(least.unwrap_or(0) as i64, Value::to_long);
            map_lines(text, |line| &line[byte_offset(line, indent)..])
        }
        ("stripMargin", [] | [_]) => {
            let margin =
                args.first().map(|it| vm.text(it)).transpose()?.and_then(|it| it.chars().next()).unwrap_or('|');
            map_lines(text, |line| line.trim_start_matches(|c| c <= ' ').strip_prefix(margin).unwrap_or(line))
        }
        ("next" | "previous", []) => {
            let mut chars = text.chars();
            let step = if name == "next" { 1 } else { -1 };
            let last = chars.next_back().and_then(|c| char::from_u32((c as u32).wrapping_add_signed(step)));
            chars.chain(last).collect::<String>().into()
        }
        ("formatted", _) => super::format::format(vm, text, args)?.into(),
        ("toURI" | "toURL", []) => super::locations::url(&name[2..], text)?,
        _ => return Ok(None),
    })
}

/// Groovy's `tr`: each character in `from` becomes the one at its position in `to`, or the last if `to` is shorter.
fn translate(text: &str, from: &str, to: &str) -> String {
    let from = expand_ranges(from);
    let to = expand_ranges(to);
    let replacement = |c: char| {
        let position = from.iter().rposition(|it| *it == c)?;
        to.get(position).or(to.last()).copied()
    };
    text.chars().map(|c| replacement(c).unwrap_or(c)).collect()
}

/// Expands each range of characters, so that `a-c` becomes `abc`.
fn expand_ranges(text: &str) -> Vec<char> {
    let chars: Vec<char> = text.chars().collect();
    let mut all = vec![];
    let mut rest = chars.as_slice();
    loop {
        rest = match rest {
            [from, '-', to, rest @ ..] => {
                all.extend(*from..=*to);
                rest
            }
            [only, rest @ ..] => {
                all.push(*only);
                rest
            }
            [] => return all,
        };
    }
}
