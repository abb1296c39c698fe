//! The static methods and constants of Java's and Groovy's classes, and the methods of `Class` itself.

use std::sync::Arc;

use super::numbers::not_a_number;
use super::utilities::{self, Random};
use super::{
    MethodResult, codecs, dates, first_match, format, json, locations, number_methods, parse_number, patterns,
    returning,
};
use crate::Value::{self, Bool, Int, Str};
use crate::{Class, Result, Thrown, Vm};

/// The simple name of a built-in class. It is empty for any other class, which therefore matches no name here.
pub fn java_name(class: &Class) -> &str {
    if Class::java(&class.name).is_some() && class.source.is_none() { class.simple_name() } else { "" }
}

pub fn texts(vm: &mut Vm, values: &[Value]) -> Result<Vec<String>> {
    values.iter().map(|value| vm.text(value)).collect()
}

pub fn path(vm: &mut Vm, is_file: bool, parts: &[Value]) -> Result {
    Ok(locations::path(is_file, &texts(vm, parts)?.iter().map(String::as_str).collect::<Vec<_>>()))
}

pub(crate) fn constant(class: &Class, name: &str) -> Option<Value> {
    let index_in = |names: &[&str]| names.iter().position(|it| *it == name);
    Some(match (java_name(class), name) {
        ("Integer", "MAX_VALUE") => i32::MAX.into(),
        ("Integer", "MIN_VALUE") => i32::MIN.into(),
        ("Long", "MAX_VALUE") => i64::MAX.into(),
        ("Long", "MIN_VALUE") => i64::MIN.into(),
        ("Double", "MAX_VALUE") => f64::MAX.into(),
        ("Boolean", "TRUE" | "FALSE") => (name == "TRUE").into(),
        ("Math", "PI") => std::f64::consts::PI.into(),
        ("Math", "E") => std::f64::consts::E.into(),
        ("BigDecimal" | "BigInteger", "ZERO" | "ONE") => {
            Int((name == "ONE").into()).to_number(class.simple_name()).ok()?
        }
        ("BigDecimal" | "RoundingMode", _) => {
            number_methods::ROUNDING.iter().position(|(it, _)| *it == name.trim_start_matches("ROUND_"))?.into()
        }
        ("Closure", _) => index_in(&["OWNER_FIRST", "DELEGATE_FIRST", "OWNER_ONLY", "DELEGATE_ONLY"])?.into(),
        // The flags are successive bits, starting at 2. The empty name skips the unsupported `LITERAL`.
        ("Pattern", _) => Int(2 << index_in(&["CASE_INSENSITIVE", "COMMENTS", "MULTILINE", "", "DOTALL"])?),
        ("File", "separator") => "/".into(),
        ("File", "pathSeparator") => ":".into(),
        ("StandardCharsets", "UTF_8") => "UTF-8".into(),
        ("ZoneOffset", "UTC") => dates::zone(name),
        ("Locale", "ROOT" | "ENGLISH" | "US") => name.into(),
        ("TimeUnit", "NANOSECONDS" | "MICROSECONDS" | "MILLISECONDS" | "SECONDS" | "MINUTES" | "HOURS" | "DAYS") => {
            name.into()
        }
        _ => return None,
    })
}

pub fn call(vm: &mut Vm, class: &Arc<Class>, name: &str, args: &[Value]) -> MethodResult {
    first_match!(
        core_method(vm, class, name, args),
        utility_method(vm, java_name(class), name, args),
        class_method(vm, class, name, args)
    )
}

/// The methods of `Class`, and the static methods of an enum.
fn class_method(vm: &mut Vm, class: &Arc<Class>, name: &str, args: &[Value]) -> MethodResult {
    let constants = |vm: &mut Vm| {
        let fields = class.source.iter().flat_map(|it| &it.decl.fields).filter(|field| field.is_constant);
        fields.map(|field| vm.get_field(&Value::Class(class.clone()), &field.name)).collect::<Result<Vec<_>>>()
    };
    returning(match (name, args) {
        ("getName" | "getCanonicalName", []) => class.name.clone().into(),
        ("getSimpleName", []) => class.simple_name().into(),
        ("isInstance" | "isCase", [value]) => value.distance_to(class).is_some().into(),
        ("isAssignableFrom", [Value::Class(other)]) => other.is_a(&class.name).into(),
        ("isArray", []) => class.name.starts_with('[').into(),
        ("newInstance" | "new", _) => vm.construct(class, args)?,
        ("values", []) if class.is_enum() => Value::array(&class.name, constants(vm)?),
        ("valueOf", [Str(constant)]) if class.is_enum() => enum_value_of(vm, class, constant)?,
        _ => return Ok(None),
    })
}

fn enum_value_of(vm: &mut Vm, class: &Arc<Class>, name: &str) -> Result {
    let is_constant = class.field(name).is_some_and(|(_, field)| field.is_constant);
    if is_constant && let Some(constant) = vm.get_field(&Value::Class(class.clone()), name)? {
        return Ok(constant);
    }
    Err(Thrown::new("IllegalArgumentException", format!("No enum constant {}.{name}", class.name)))
}

/// The static methods of the classes for numbers, strings, objects and collections.
fn core_method(vm: &mut Vm, class: &Class, name: &str, args: &[Value]) -> MethodResult {
    let class_name = java_name(class);
    let parses = name == "valueOf" || name.starts_with("parse");
    returning(match (class_name, name, args) {
        ("Math", ..) | ("Integer" | "Long", "max" | "min", _) => return number_methods::math(vm, name, args),
        ("String", "valueOf", [value])
        | ("Integer" | "Long" | "Double" | "Boolean" | "Objects" | "Arrays", "toString", [value]) => {
            vm.text(value)?.into()
        }
        ("String", "format", [Str(template), rest @ ..]) => format::format(vm, template, rest)?.into(),
        ("String", "join", [separator, items]) | ("StringUtils", "join", [items, separator]) if items.is_sequence() => {
            vm.call(items, "join", std::slice::from_ref(separator))?
        }
        ("String", "join", [Str(separator), items @ ..]) => texts(vm, items)?.join(separator).into(),
        ("Boolean", _, [value]) if parses => vm.text(value)?.eq_ignore_ascii_case("true").into(),
        ("Integer" | "Long", _, [Str(text), Int(radix @ 2..=36)]) if parses => {
            match i64::from_str_radix(text, *radix as u32) {
                Ok(number) => Value::Long(number).to_number(class_name)?,
                Err(_) => return Err(not_a_number(text)),
            }
        }
        (_, _, [value]) if parses && class.is_a("java.lang.Number") => {
            if value.is_number() {
                value.to_number(class_name)?
            } else {
                parse_number(class_name, &vm.text(value)?)?
            }
        }
        ("Integer" | "Long", "toHexString", [_]) => format::format(vm, "%x", args)?.into(),
        ("Integer" | "Long", "toBinaryString", [number]) => format!("{:b}", number.to_long()).into(),
        ("Integer" | "Long", "compare", [a, b]) => Int(vm.compare(a, b)? as i32),
        ("Character", _, [c]) if let Ok(c) = vm.text(c)?.parse() => {
            return number_methods::call_char_or_boolean(vm, &Value::Char(c), name, &[]);
        }
        ("System", "currentTimeMillis", []) => vm.host.now().into(),
        ("System", "nanoTime", []) => vm.host.now().wrapping_mul(1_000_000).into(),
        ("System", "lineSeparator", []) => "\n".into(),
        ("System", "getProperty", [Str(key)]) if &**key == "line.separator" => "\n".into(),
        ("Objects", "equals", [a, b]) => vm.java_equals(a, b)?.into(),
        ("Objects", "isNull" | "nonNull", [value]) => (value.is_null() == (name == "isNull")).into(),
        ("Objects", "requireNonNull", [Value::Null, message @ ..]) => {
            return Err(Thrown::new("NullPointerException", message.first().cloned()));
        }
        ("Objects", "requireNonNull", [value, ..]) => value.clone(),
        ("Arrays", "asList", [Value::List(array)]) if array.is_array() => Value::list(array.to_vec()),
        ("Arrays", "asList", _) | ("Collections", "emptyList" | "singletonList", _) | ("List", "of", _) => {
            Value::list(args.to_vec())
        }
        ("Collections", "emptySet" | "singleton", _) | ("Set", "of", _) => Value::set(args.to_vec(), false),
        ("Collections", "emptyMap" | "singletonMap", _) | ("Map", "of", _) => {
            Value::map(args.chunks_exact(2).map(|it| (it[0].clone(), it[1].clone())))
        }
        ("Collections" | "Arrays", "sort" | "max" | "min" | "addAll" | "disjoint", [items, rest @ ..]) => {
            vm.call(items, name, rest)?
        }
        ("Collections", "reverse", [items]) => vm.call(items, name, &[Bool(true)])?,
        ("Collections", "shuffle", [Value::List(list)]) => {
            let random = Random::new(vm.host.random());
            let mut items = list.items.lock();
            for last in (1..items.len()).rev() {
                items.swap(last, random.below(last as i32 + 1) as usize);
            }
            Value::Null
        }
        ("Collections", _, [items]) if name.starts_with("unmodifiable") || name.starts_with("synchronized") => {
            items.clone()
        }
        _ => return Ok(None),
    })
}

/// The static methods of the classes for JSON, regular expressions, encodings, paths, dates and random values.
fn utility_method(vm: &mut Vm, class_name: &str, name: &str, args: &[Value]) -> MethodResult {
    let printable = |wanted: fn(&char) -> bool| ('!'..='~').filter(wanted);
    returning(match (class_name, name, args) {
        ("JsonOutput", "toJson", [value]) => json::to_json(vm, value, 0)?.into(),
        ("JsonOutput", "prettyPrint", [Str(text)]) => {
            json::to_json(vm, &json::from_json(text)?, json::PRETTY_INDENT)?.into()
        }
        ("StringEscapeUtils", "escapeJava", [Str(text)]) => json::escaped(text).into(),
        ("Pattern", "compile", [Str(source), flags @ ..]) => {
            patterns::compile(vm, source, flags.first().map_or(0, Value::to_long))?
        }
        ("Pattern", "matches", [pattern, text]) => patterns::match_operator(vm, text, pattern, true)?,
        ("Pattern", "quote", [Str(text)]) => format!("\\Q{}\\E", text.replace("\\E", "\\E\\\\E\\Q")).into(),
        ("Matcher", "quoteReplacement", [Str(text)]) => text.replace('\\', "\\\\").replace('$', "\\$").into(),
        ("URLEncoder", "encode", [Str(text), ..]) => codecs::url_encode(text).into(),
        ("URLDecoder", "decode", [Str(text), ..]) => codecs::url_decode(text).into(),
        ("Base64", "getEncoder" | "getDecoder" | "getUrlEncoder" | "getUrlDecoder", []) => {
            Value::native(codecs::Base64 { for_urls: name.contains("Url") })
        }
        ("MessageDigest", "getInstance", [Str(algorithm)]) => return Ok(codecs::digest(algorithm)),
        ("Paths", "get", [_, ..]) | ("Path", "of", [_, ..]) => path(vm, false, args)?,
        ("Collectors", "toList" | "toSet", []) => Value::list([name]),
        ("Collectors", "joining", [] | [_]) => Value::list([&["join".into()], args].concat()),
        ("URI", "create", [Str(text)]) => locations::url(class_name, text)?,
        ("UUID", "randomUUID", []) => utilities::random_uuid(vm).into(),
        ("TimeZone", "getTimeZone", [Str(zone)]) | ("ZoneId", "of", [Str(zone)]) => dates::zone(zone),
        ("TimeZone", "getDefault", []) | ("ZoneId", "systemDefault", []) => dates::zone("UTC"),
        ("Date", "parse", [Str(pattern), Str(text)]) => dates::parse(pattern, text, &jiff::tz::TimeZone::UTC)?,
        ("Instant" | "LocalDate" | "LocalDateTime" | "ZonedDateTime", "now", [] | [_]) => {
            dates::date_time(class_name, vm.host.now(), args.first())
        }
        ("Instant", "ofEpochMilli", [millis]) => dates::date_time(class_name, millis.to_long(), None),
        ("DateTimeFormatter", "ofPattern", [Str(pattern), ..]) => {
            dates::formatter("java.time.format.DateTimeFormatter", pattern)?
        }
        ("RandomStringUtils", _, [Int(length), rest @ ..]) => match (name, rest) {
            ("randomAlphanumeric", []) | ("random", [Bool(true), Bool(true)]) => {
                utilities::random_text(vm, *length, printable(char::is_ascii_alphanumeric))?
            }
            ("randomAlphabetic", []) | ("random", [Bool(true), Bool(false)]) => {
                utilities::random_text(vm, *length, printable(char::is_ascii_alphabetic))?
            }
            ("randomNumeric", []) | ("random", [Bool(false), Bool(true)]) => {
                utilities::random_text(vm, *length, printable(char::is_ascii_digit))?
            }
            ("random", [Str(alphabet)]) => utilities::random_text(vm, *length, alphabet.chars())?,
            _ => return Ok(None),
        },
        ("StringUtils", "isBlank" | "isNotBlank" | "isEmpty" | "isNotEmpty", [text]) => {
            let text = text.as_str().unwrap_or_default();
            let text = if name.ends_with("Blank") { text.trim() } else { text };
            let is_negated = name.contains("Not");
            (text.is_empty() != is_negated).into()
        }
        _ => return Ok(None),
    })
}
