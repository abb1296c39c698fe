//! Methods of strings. Positions count characters.

use super::{Answer, answer, builders, codecs, first_answer, lists, parse_number, patterns};
use crate::Value::{self, Char, Closure, Int, Str};
use crate::{Result, Text, Thrown, Vm};

fn length(text: &str) -> usize {
    text.chars().count()
}

/// The byte at which the character `index` starts, or the end.
fn offset(text: &str, index: i64) -> usize {
    let index = index.max(0) as usize;
    match text.get(..index) {
        Some(before) if before.is_ascii() => index,
        _ => text.char_indices().nth(index).map_or(text.len(), |(at, _)| at),
    }
}

fn substring(text: &str, begin: i64, end: i64) -> Result<&str> {
    if begin < 0 || end < begin || end > 0 && offset(text, end - 1) == text.len() {
        return Err(Thrown::new(
            "StringIndexOutOfBoundsException",
            format!("begin {begin}, end {end}, length {}", length(text)),
        ));
    }
    Ok(&text[offset(text, begin)..offset(text, end)])
}

pub fn position(text: &str, found: Option<usize>) -> Value {
    found.map_or(Int(-1), |at| length(&text[..at]).into())
}

fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

fn normalize(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn each_line(text: &str, change: impl Fn(&str) -> &str) -> Value {
    normalize(text).split('\n').map(change).collect::<Vec<_>>().join("\n").into()
}

pub fn hash_code(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

fn difference(a: &str, b: &str) -> Value {
    let differing = a.chars().zip(b.chars()).find(|(a, b)| a != b);
    Int(differing.map_or(length(a) as i32 - length(b) as i32, |(a, b)| a as i32 - b as i32))
}

pub fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Answer {
    if let Some(value) = this.as_text().and_then(|text| without_scanning(text, name, args)) {
        return Ok(Some(value));
    }
    let text = this.as_str().unwrap_or_default();
    vm.charge(text.len())?;
    if let (Value::GStr(_), "hashCode") = (this, name) {
        return answer(hash_code(text).wrapping_add(37));
    }
    first_answer!(
        inspect(vm, text, name, args),
        slice(vm, text, name, args),
        reshape(vm, this, text, name, args),
        patterns::on_text(vm, text, name, args),
        codecs::on_text(vm, text, name, args)
    )
}

/// What a loop asks of a long text at every turn.
fn without_scanning(text: &Text, name: &str, args: &[Value]) -> Option<Value> {
    // In ASCII a position is a byte. Whatever lies out of bounds is left to `slice`, which words the exception.
    let part =
        |begin: i32, end: i32| text.get(begin as usize..end as usize).filter(|_| text.char_count() == text.len());
    match (name, args) {
        ("size" | "length", []) => Some(text.char_count().into()),
        ("isEmpty", []) => Some(text.is_empty().into()),
        ("charAt", [Int(index)]) => part(*index, index.wrapping_add(1)).and_then(|it| it.chars().next()).map(Char),
        ("getAt", [Int(index)]) => part(*index, index.wrapping_add(1)).map(Value::from),
        ("substring", [Int(begin), Int(end)]) => part(*begin, *end).map(Value::from),
        _ => None,
    }
}

fn inspect(vm: &mut Vm, text: &str, name: &str, args: &[Value]) -> Answer {
    answer(match (name, args) {
        ("isAllWhitespace" | "isBlank", []) => text.trim().is_empty().into(),
        ("contains", [Str(part)]) => text.contains(&**part).into(),
        ("contains" | "startsWith" | "endsWith", [Value::Null]) => {
            return Err(Thrown::new("NullPointerException", format!("{name}(null)")));
        }
        ("startsWith", [Str(part)]) => text.starts_with(&**part).into(),
        ("startsWith", [Str(part), Int(from)]) => text[offset(text, (*from).into())..].starts_with(&**part).into(),
        ("endsWith", [Str(part)]) => text.ends_with(&**part).into(),
        ("equalsIgnoreCase", [other]) => {
            other.as_str().is_some_and(|it| it.to_lowercase() == text.to_lowercase()).into()
        }
        ("contentEquals" | "isCase", [other]) => (!other.is_null() && vm.text(other)? == text).into(),
        ("compareTo", [Str(other)]) => difference(text, other),
        ("compareToIgnoreCase", [Str(other)]) => difference(&text.to_lowercase(), &other.to_lowercase()),
        ("hashCode", []) => hash_code(text).into(),
        ("count", [Str(part)]) => text.char_indices().filter(|(at, _)| text[*at..].starts_with(&**part)).count().into(),
        ("indexOf", [part @ (Str(_) | Char(_)), from @ ..]) => {
            let from = offset(text, from.first().map_or(0, Value::to_long));
            position(text, text[from..].find(&vm.text(part)?).map(|at| at + from))
        }
        ("lastIndexOf", [part @ (Str(_) | Char(_)), from @ ..]) => {
            let part = vm.text(part)?;
            let end = from
                .first()
                .map_or(text.len(), |from| offset(text, from.to_long().saturating_add(length(&part) as i64)));
            position(text, text[..end].rfind(&part))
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

fn slice(vm: &mut Vm, text: &str, name: &str, args: &[Value]) -> Answer {
    let strings = || text.chars().map(String::from);
    answer(match (name, args) {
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
                if *index < 0 { lists::from_end((*index).into(), length(text))? as i64 } else { (*index).into() };
            substring(text, index, index + 1)?.into()
        }
        ("getAt", [Value::Range(range)]) => {
            let (begin, end, reversed) = lists::bounds(range, length(text))?;
            let part = substring(text, begin as i64, end as i64)?;
            if reversed { part.chars().rev().collect::<String>().into() } else { part.into() }
        }
        ("take", [Int(count)]) => text[..offset(text, (*count).into())].into(),
        ("drop", [Int(count)]) => text[offset(text, (*count).into())..].into(),
        ("takeWhile" | "dropWhile", [test @ Closure(_)]) => {
            let mut end = 0;
            while let Some(c) = text[end..].chars().next()
                && vm.holds(test, &c.to_string().into())?
            {
                end += c.len_utf8();
            }
            if name == "takeWhile" { &text[..end] } else { &text[end..] }.into()
        }
        ("toList", []) => Value::list(strings()),
        ("toSet", []) => Value::set(strings().map(Value::from).collect(), false),
        ("toCharArray" | "getChars", []) => Value::array("char", text.chars().map(Char)),
        ("lines", []) => super::iterators::stream(normalize(text).lines().map(Value::from).collect()),
        ("splitEachLine", [separator, block @ Closure(_)]) => {
            normalize(text).lines().try_fold(Value::Null, |_, line| {
                let fields = vm.call(&line.into(), "split", std::slice::from_ref(separator))?;
                vm.invoke(block, &[Value::list(fields.elements())])
            })?
        }
        ("readLines", []) => Value::list(normalize(text).lines()),
        ("eachLine", [block @ Closure(closure)]) => {
            normalize(text).lines().enumerate().try_fold(Value::Null, |_, (index, line)| {
                vm.invoke(block, &[line.into(), index.into()][..closure.arity().clamp(1, 2)])
            })?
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

fn reshape(vm: &mut Vm, this: &Value, text: &str, name: &str, args: &[Value]) -> Answer {
    let (first, rest) = text.split_at(offset(text, 1));
    answer(match (name, args) {
        ("toString" | "intern", []) => this.settled(),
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
            vm.room_for_text(text.len().saturating_mul(times))?;
            text.repeat(times).into()
        }
        ("replace", [old @ (Str(_) | Char(_)), new @ (Str(_) | Char(_))]) => {
            let (old, new) = (vm.text(old)?, vm.text(new)?);
            vm.room_for_text(text.len() + text.matches(&old).count() * new.len().saturating_sub(old.len()))?;
            text.replace(&old, &new).into()
        }
        ("tr", [Str(from), Str(to)]) => {
            let (from, to) = (expand_ranges(from), expand_ranges(to));
            let translate =
                |c| from.iter().rposition(|it| *it == c).and_then(|at| to.get(at).or(to.last()).copied()).unwrap_or(c);
            text.chars().map(translate).collect::<String>().into()
        }
        ("padLeft" | "padRight" | "center", [width, fill @ ..]) if width.is_number() => {
            let (fill, missing) = (
                fill.first().and_then(Value::as_str).unwrap_or(" "),
                (width.to_long().max(0) as usize).saturating_sub(length(text)),
            );
            vm.room_for_text(missing)?;
            let before = if name == "center" { missing / 2 } else { missing * usize::from(name == "padLeft") };
            let padding = |count| fill.chars().cycle().take(count);
            padding(before).chain(text.chars()).chain(padding(missing - before)).collect::<String>().into()
        }
        // Since Java 15 a String, unlike a GString, has a `stripIndent` of Java's, which hides Groovy's.
        ("stripIndent", []) if matches!(this, Str(_)) => {
            let whole = normalize(text);
            let last = whole.rsplit('\n').next().filter(|line| line.trim().is_empty()).map(length);
            let indents = whole.lines().filter_map(|line| line.chars().position(|c| !c.is_whitespace()));
            let indent = indents.chain(last).min().unwrap_or(0) as i64;
            each_line(text, |line| line[offset(line, indent)..].trim_end())
        }
        ("stripIndent", [] | [Int(_)]) => {
            let least = normalize(text).lines().filter_map(|line| line.chars().position(|c| !c.is_whitespace())).min();
            let indent = args.first().map_or(least.unwrap_or(0) as i64, Value::to_long);
            each_line(text, |line| &line[offset(line, indent)..])
        }
        ("stripMargin", [] | [_]) => {
            let margin =
                args.first().map(|it| vm.text(it)).transpose()?.and_then(|it| it.chars().next()).unwrap_or('|');
            each_line(text, |line| line.trim_start_matches(|c| c <= ' ').strip_prefix(margin).unwrap_or(line))
        }
        ("next" | "previous", []) => {
            let mut chars = text.chars();
            let last = chars
                .next_back()
                .and_then(|c| char::from_u32((c as u32).wrapping_add_signed(if name == "next" { 1 } else { -1 })));
            chars.chain(last).collect::<String>().into()
        }
        ("formatted", _) => super::format::format(vm, text, args)?.into(),
        ("toURI" | "toURL", []) => super::locations::address(&name[2..], text)?,
        _ => return Ok(None),
    })
}

/// `a-c` as `abc`.
fn expand_ranges(text: &str) -> Vec<char> {
    let (chars, mut all): (Vec<char>, _) = (text.chars().collect(), vec![]);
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
