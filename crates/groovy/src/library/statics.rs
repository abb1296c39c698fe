//! Constructors, static methods and constants of Java's classes, and the methods of a class itself.

use std::sync::Arc;

use bigdecimal::num_bigint::{BigInt, Sign};

use super::utilities::{self, Atomic, Random};
use super::{
    Answer, answer, builders, codecs, dates, first_answer, format, json, locations, number_methods, objects,
    parse_number, patterns,
};
use crate::Value::{self, Bool, Int, Str};
use crate::collections::Shared;
use crate::{Class, Map, Result, Thrown, Vm};

/// The simple name of one of the classes that exist here.
fn java_name(class: &Class) -> &str {
    if Class::java(&class.name).is_some() && class.source.is_none() { class.simple_name() } else { "" }
}

fn texts(vm: &mut Vm, values: &[Value]) -> Result<Vec<String>> {
    values.iter().map(|value| vm.text(value)).collect()
}

fn path(vm: &mut Vm, is_file: bool, parts: &[Value]) -> Result {
    Ok(locations::path(is_file, &texts(vm, parts)?.iter().map(String::as_str).collect::<Vec<_>>()))
}

pub(crate) fn constant(class: &Class, name: &str) -> Option<Value> {
    let among = |names: &[&str]| names.iter().position(|it| *it == name);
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
        ("Closure", _) => among(&["OWNER_FIRST", "DELEGATE_FIRST", "OWNER_ONLY", "DELEGATE_ONLY"])?.into(),
        ("Pattern", _) => Int(2 << among(&["CASE_INSENSITIVE", "COMMENTS", "MULTILINE", "", "DOTALL"])?),
        ("File", "separator") => "/".into(),
        ("File", "pathSeparator") => ":".into(),
        ("StandardCharsets", "UTF_8") => "UTF-8".into(),
        ("ZoneOffset", "UTC") => dates::zone(name),
        ("Locale", "ROOT" | "ENGLISH" | "US") => name.into(),
        ("TimeUnit", _) => {
            among(&["NANOSECONDS", "MICROSECONDS", "MILLISECONDS", "SECONDS", "MINUTES", "HOURS", "DAYS"])
                .map(|_| name)?
                .into()
        }
        _ => return None,
    })
}

pub(crate) fn construct(vm: &mut Vm, class: &Arc<Class>, args: &[Value]) -> Answer {
    let (name, args) = (java_name(class), args.iter().map(Value::settled).collect::<Vec<_>>());
    let content = args.first().filter(|it| it.size().is_some());
    let entries = content.and_then(Value::as_map).map(|map| map.entries()).unwrap_or_default();
    answer(match (name, args.as_slice()) {
        (_, [unknown]) if vm.is_unknown(unknown) => unknown.clone(),
        ("Tuple" | "Tuple2", _) => Value::list(args.clone()),
        (_, [] | [_]) if class.is_a("java.util.Set") => {
            Value::set(vm.items(&content.cloned().into())?, name == "TreeSet")
        }
        (_, [] | [_]) if class.is_a("java.util.Collection") => Value::list(vm.items(&content.cloned().into())?),
        (_, [] | [_]) if class.is_a("java.util.Map") => Value::Map(Map::of(entries, name == "TreeMap")),
        ("Expando", [] | [_]) => {
            Value::native(objects::Variables { map: Map::of(entries, false), class: "groovy.util.Expando" })
        }
        ("Object", []) => Value::Object(crate::Object::new(class.clone(), None)),
        ("String", [bytes @ Value::List(list), ..]) if list.element.as_deref() == Some("byte") => {
            String::from_utf8_lossy(&codecs::bytes_of(bytes)).into_owned().into()
        }
        ("String", [] | [Str(_)]) => texts(vm, &args)?.concat().into(),
        ("StringBuilder" | "StringBuffer" | "StringWriter", [] | [_]) => {
            builders::builder(args.first().and_then(Value::as_str).unwrap_or_default())
        }
        ("PrintWriter", [writer @ Value::Native(_)]) => writer.clone(),
        ("BigInteger", [Int(1), bytes]) => {
            Value::Big(BigInt::from_bytes_be(Sign::Plus, &codecs::bytes_of(bytes)).into())
        }
        (_, [_]) if class.is_a("java.lang.Number") || name == "Boolean" => return call(vm, class, "valueOf", &args),
        ("Date", [] | [Int(_) | Value::Long(_)]) => {
            dates::date(args.first().map_or_else(|| vm.host.now(), Value::to_long))
        }
        ("SimpleDateFormat", [Str(pattern), ..]) => dates::formatter(pattern)?,
        ("Random", [] | [_]) => {
            Value::native(Random::new(args.first().map_or_else(|| vm.host.random(), |seed| seed.to_long() as u64)))
        }
        ("JsonSlurper" | "JsonSlurperClassic", []) => Value::native(json::Slurper),
        ("JsonBuilder", [] | [_]) => Value::native(json::Builder(Shared::new(args.first().cloned().into()))),
        ("XmlSlurper", _) => Value::native(super::xml::Slurper),
        (_, []) if name.ends_with("TemplateEngine") => Value::native(super::templates::Template(None)),
        ("File", [_, ..]) => path(vm, true, &args)?,
        ("URL" | "URI", [Str(text)]) => locations::address(name, text)?,
        (_, [] | [_]) if name.starts_with("Atomic") => {
            let zero = [("AtomicInteger", Int(0)), ("AtomicLong", Value::Long(0)), ("AtomicBoolean", Bool(false))]
                .into_iter()
                .find(|it| it.0 == name);
            Value::native(Atomic(
                class.name.to_string(),
                Shared::new(args.first().cloned().or(zero.map(|it| it.1)).into()),
            ))
        }
        _ => return Ok(None),
    })
}

pub fn call(vm: &mut Vm, class: &Arc<Class>, name: &str, args: &[Value]) -> Answer {
    first_answer!(
        language(vm, class, name, args),
        utility(vm, java_name(class), name, args),
        reflect(vm, class, name, args)
    )
}

fn reflect(vm: &mut Vm, class: &Arc<Class>, name: &str, args: &[Value]) -> Answer {
    let constants = |vm: &mut Vm| {
        let fields = class.source.iter().flat_map(|it| &it.decl.fields).filter(|field| field.is_constant);
        fields.map(|field| vm.own_field(&Value::Class(class.clone()), &field.name, true)).collect::<Result<Vec<_>>>()
    };
    answer(match (name, args) {
        ("getName" | "getCanonicalName", []) => class.name.clone().into(),
        ("getSimpleName", []) => class.simple_name().into(),
        ("isInstance" | "isCase", [value]) => value.distance_to(class).is_some().into(),
        ("isAssignableFrom", [Value::Class(other)]) => other.is_a(&class.name).into(),
        ("isArray", []) => class.name.starts_with('[').into(),
        ("newInstance" | "new", _) => vm.construct(class, args)?,
        ("values", []) if class.is_enum() => Value::array(&class.name, constants(vm)?),
        ("valueOf", [Str(constant)]) if class.is_enum() => vm
            .own_field(
                &Value::Class(class.clone()),
                constant,
                class.field(constant).is_some_and(|it| it.1.is_constant),
            )?
            .ok_or_else(|| {
                Thrown::new("IllegalArgumentException", format!("No enum constant {}.{constant}", class.name))
            })?,
        _ => return Ok(None),
    })
}

fn language(vm: &mut Vm, class: &Class, name: &str, args: &[Value]) -> Answer {
    let (owner, parses) = (java_name(class), name == "valueOf" || name.starts_with("parse"));
    answer(match (owner, name, args) {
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
        ("Integer" | "Long", _, [Str(text), Int(radix @ 2..=36)]) if parses => i64::from_str_radix(text, *radix as u32)
            .map_or_else(|_| parse_number("", &format!("{text} ")), |it| Value::Long(it).to_number(owner))?,
        (_, _, [value]) if parses && class.is_a("java.lang.Number") => {
            if value.is_number() {
                value.to_number(owner)?
            } else {
                parse_number(owner, &vm.text(value)?)?
            }
        }
        ("Integer" | "Long", "toHexString", [_]) => format::format(vm, "%x", args)?.into(),
        ("Integer" | "Long", "toBinaryString", [number]) => format!("{:b}", number.to_long()).into(),
        ("Integer" | "Long", "compare", [a, b]) => Int(vm.compare(a, b)? as i32),
        ("Character", _, [c]) if let Ok(c) = vm.text(c)?.parse() => {
            return number_methods::call_scalar(vm, &Value::Char(c), name, &[]);
        }
        ("System", "currentTimeMillis", []) => vm.host.now().into(),
        ("System", "nanoTime", []) => vm.host.now().wrapping_mul(1_000_000).into(),
        ("System", "lineSeparator", []) => "\n".into(),
        ("System", "getProperty", [Str(key)]) if &**key == "line.separator" => "\n".into(),
        ("Objects", "equals", [a, b]) => vm.identical(a, b)?.into(),
        ("Objects", "isNull" | "nonNull", [value]) => (value.is_null() == (name == "isNull")).into(),
        ("Objects", "requireNonNull", [Value::Null, message @ ..]) => {
            return Err(Thrown::new("NullPointerException", message.first().cloned()));
        }
        ("Objects", "requireNonNull", [value, ..]) => value.clone(),
        ("Arrays", "asList", [Value::List(array)]) if array.element.is_some() => Value::list(array.to_vec()),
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
            let (random, mut items) = (Random::new(vm.host.random()), list.items.lock());
            (1..items.len()).rev().for_each(|last| items.swap(last, random.below(last as i32 + 1) as usize));
            Value::Null
        }
        ("Collections", _, [items]) if name.starts_with("unmodifiable") || name.starts_with("synchronized") => {
            items.clone()
        }
        _ => return Ok(None),
    })
}

fn utility(vm: &mut Vm, owner: &str, name: &str, args: &[Value]) -> Answer {
    let printable = |wanted: fn(&char) -> bool| ('!'..='~').filter(wanted);
    answer(match (owner, name, args) {
        ("JsonOutput", "toJson", [value]) => json::to_json(vm, value, 0)?.into(),
        ("JsonOutput", "prettyPrint", [Str(text)]) => json::to_json(vm, &json::from_json(text)?, 4)?.into(),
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
        ("URI", "create", [Str(text)]) => locations::address(owner, text)?,
        ("UUID", "randomUUID", []) => {
            let hex = format!("{:016x}{:016x}", vm.host.random() & !0xf000 | 0x4000, vm.host.random() >> 2 | 1 << 63);
            [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
        }
        ("TimeZone", "getTimeZone", [Str(zone)]) | ("ZoneId", "of", [Str(zone)]) => dates::zone(zone),
        ("TimeZone", "getDefault", []) | ("ZoneId", "systemDefault", []) => dates::zone("UTC"),
        ("Date", "parse", [Str(pattern), Str(text)]) => dates::parse(pattern, text, &jiff::tz::TimeZone::UTC)?,
        ("Instant" | "LocalDate" | "LocalDateTime" | "ZonedDateTime", "now", [] | [_]) => {
            dates::moment(owner, vm.host.now(), args.first())
        }
        ("Instant", "ofEpochMilli", [millis]) => dates::moment(owner, millis.to_long(), None),
        ("DateTimeFormatter", "ofPattern", [Str(pattern), ..]) => dates::formatter(pattern)?,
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
            (if name.ends_with("Blank") { text.trim() } else { text }.is_empty() != name.contains("Not")).into()
        }
        _ => return Ok(None),
    })
}
