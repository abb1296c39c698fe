//! `Date`, `SimpleDateFormat`, and enough of `java.time` to make timestamps. The default time zone is UTC.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use parking_lot::Mutex;

use super::{MethodResult, returning};
use crate::{Native, Result, Thrown, Value, Vm};

const SECOND_MILLIS: i64 = 1000;
const MINUTE_MILLIS: i64 = 60 * SECOND_MILLIS;
const HOUR_MILLIS: i64 = 60 * MINUTE_MILLIS;
const DAY_MILLIS: i64 = 24 * HOUR_MILLIS;
/// `Date.getYear` counts from this year.
const DATE_BASE_YEAR: i32 = 1900;

fn invalid(error: impl ToString) -> Thrown {
    Thrown::new("IllegalArgumentException", error.to_string())
}

/// Translates one of Java's date patterns, such as `yyyy-MM-dd`, into a `strftime` format.
fn strftime(pattern: &str) -> Result<String> {
    let mut out = String::new();
    let mut rest = pattern;
    while let Some(letter) = rest.chars().next() {
        if let Some(quoted) = rest.strip_prefix('\'') {
            let (text, after) = quoted.split_once('\'').unwrap_or((quoted, ""));
            if text.is_empty() {
                out.push('\'');
            } else {
                out += &text.replace('%', "%%");
            }
            rest = after;
            continue;
        }
        let (run, after) = rest.split_at(rest.find(|c| c != letter).unwrap_or(rest.len()));
        rest = after;
        let field = match (letter, run.len()) {
            ('y' | 'Y' | 'u', 2) => "y",
            ('y' | 'Y' | 'u', _) => "Y",
            ('M', 1 | 2) => "m",
            ('M', 3) => "b",
            ('M', _) => "B",
            ('E', ..4) => "a",
            ('E', _) => "A",
            ('d', _) => "d",
            ('D', _) => "j",
            ('w', _) => "V",
            ('H', _) => "H",
            ('h', _) => "I",
            ('m', _) => "M",
            ('s', _) => "S",
            ('S', _) => "3f",
            ('a', _) => "p",
            ('z', _) => "Z",
            ('Z', _) | ('X', ..3) => "z",
            ('X', _) => ":z",
            _ if letter.is_ascii_alphabetic() => return Err(invalid(format!("Illegal pattern character '{letter}'"))),
            _ => {
                out += &run.replace('%', "%%");
                continue;
            }
        };
        let is_unpadded = run.len() == 1 && "MdDwHhms".contains(letter);
        out += if is_unpadded { "%-" } else { "%" };
        out += field;
    }
    Ok(out)
}

fn zoned(millis: i64, zone: &TimeZone) -> Result<ZonedDateTime> {
    Ok(Timestamp::from_millisecond(millis).map_err(invalid)?.to_zoned_datetime(zone.clone()))
}

fn format(pattern: &str, millis: i64, zone: &TimeZone) -> MethodResult {
    returning(jiff::fmt::strtime::format(strftime(pattern)?, &zoned(millis, zone)?).map_err(invalid)?)
}

pub fn parse(pattern: &str, text: &str, zone: &TimeZone) -> Result {
    let format = strftime(pattern)?;
    let read = || {
        let parts = jiff::fmt::strtime::BrokenDownTime::parse_prefix(&format, text)?.0;
        parts.to_timestamp().or_else(|_| zone.to_timestamp(parts.to_datetime()?))
    };
    read()
        .map(|it| date(it.as_millisecond()))
        .map_err(|_| Thrown::new("ParseException", format!("Unparseable date: \"{text}\"")))
}

pub struct Zone(TimeZone);

/// Makes a `TimeZone` or `ZoneId`. As in Java, an unknown name gives UTC.
pub fn zone(name: &str) -> Value {
    Value::native(Zone(TimeZone::get(name).unwrap_or(TimeZone::UTC)))
}

fn zone_of(value: Option<&Value>) -> TimeZone {
    value.and_then(Value::downcast::<Zone>).map_or(TimeZone::UTC, |zone| zone.0.clone())
}

impl Native for Zone {
    fn class_name(&self) -> &str {
        "java.util.TimeZone"
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, _: &[Value]) -> MethodResult {
        match name {
            "getID" | "getId" | "toString" => returning(self.0.iana_name().unwrap_or("UTC")),
            _ => Ok(None),
        }
    }
}

/// A `Date`, or an instance of one of the classes of `java.time`.
pub struct DateTime {
    class: &'static str,
    millis: i64,
    zone: TimeZone,
}

pub fn date(millis: i64) -> Value {
    date_time("Date", millis, None)
}

/// Makes an instance of the `java.time` class with the simple name `class`, or else a `Date`.
pub fn date_time(class: &str, millis: i64, zone: Option<&Value>) -> Value {
    let classes = ["java.time.Instant", "java.time.LocalDate", "java.time.LocalDateTime", "java.time.ZonedDateTime"];
    let class = classes.into_iter().find(|it| it.strip_prefix("java.time.") == Some(class)).unwrap_or("java.util.Date");
    Value::native(DateTime { class, millis, zone: zone_of(zone) })
}

impl Native for DateTime {
    fn class_name(&self) -> &str {
        self.class
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        let first = args.first().unwrap_or(&Value::Null);
        let shifted = |unit: i64| {
            let amount = first.to_long().saturating_mul(if name.starts_with("minus") { -unit } else { unit });
            Value::native(Self { millis: self.millis.saturating_add(amount), zone: self.zone.clone(), ..*self })
        };
        returning(match (name, first.downcast::<Self>()) {
            ("getTime" | "toEpochMilli", _) => self.millis.into(),
            ("getEpochSecond" | "toEpochSecond", _) => self.millis.div_euclid(1000).into(),
            ("toInstant", _) => date_time("Instant", self.millis, None),
            ("format", _) if let Some(pattern) = first.as_str() => {
                return format(pattern, self.millis, &zone_of(args.get(1)));
            }
            ("format", _) if let Some(formatter) = first.downcast::<Formatter>() => {
                return format(&formatter.pattern, self.millis, &self.zone);
            }
            ("toString", _) => {
                let pattern = match self.class.rsplit('.').next() {
                    Some("Date") => "EEE MMM dd HH:mm:ss zzz yyyy",
                    Some("LocalDate") => "yyyy-MM-dd",
                    Some("LocalDateTime") => "yyyy-MM-dd'T'HH:mm:ss.SSS",
                    Some("Instant") => "yyyy-MM-dd'T'HH:mm:ss.SSS'Z'",
                    _ => "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
                };
                return format(pattern, self.millis, &self.zone);
            }
            ("before" | "isBefore", Some(other)) => (self.millis < other.millis).into(),
            ("after" | "isAfter", Some(other)) => (self.millis > other.millis).into(),
            ("minus", Some(other)) => {
                Value::integer(self.millis.div_euclid(DAY_MILLIS) - other.millis.div_euclid(DAY_MILLIS))
            }
            ("plus" | "minus" | "plusDays" | "minusDays", None) => shifted(DAY_MILLIS),
            ("plusHours" | "minusHours", _) => shifted(HOUR_MILLIS),
            ("plusMinutes" | "minusMinutes", _) => shifted(MINUTE_MILLIS),
            ("plusSeconds" | "minusSeconds", _) => shifted(SECOND_MILLIS),
            ("getYear", _) => {
                let year = i32::from(zoned(self.millis, &self.zone)?.year());
                if self.class == "java.util.Date" { Value::Int(year - DATE_BASE_YEAR) } else { Value::Int(year) }
            }
            ("getMonthValue", _) => i32::from(zoned(self.millis, &self.zone)?.month()).into(),
            ("getDate" | "getDayOfMonth", _) => i32::from(zoned(self.millis, &self.zone)?.day()).into(),
            ("getHours" | "getHour", _) => i32::from(zoned(self.millis, &self.zone)?.hour()).into(),
            ("getMinutes" | "getMinute", _) => i32::from(zoned(self.millis, &self.zone)?.minute()).into(),
            _ => return Ok(None),
        })
    }

    fn value(&self) -> Option<Value> {
        Some(self.millis.into())
    }
}

/// Serves as both `SimpleDateFormat` and `DateTimeFormatter`.
pub struct Formatter {
    class_name: &'static str,
    pattern: String,
    zone: Mutex<TimeZone>,
}

pub fn formatter(class_name: &'static str, pattern: &str) -> Result {
    // Java rejects a bad pattern here, before it is used.
    strftime(pattern)?;
    Ok(Value::native(Formatter { class_name, pattern: pattern.into(), zone: Mutex::new(TimeZone::UTC) }))
}

impl Native for Formatter {
    fn class_name(&self) -> &str {
        self.class_name
    }

    fn call(&self, vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
        let zone = self.zone.lock().clone();
        match (name, args) {
            ("format", [when]) => {
                format(&self.pattern, when.downcast::<DateTime>().map_or(when.to_long(), |it| it.millis), &zone)
            }
            ("parse", [text]) => parse(&self.pattern, &vm.text(text)?, &zone).map(Some),
            ("setTimeZone" | "withZone", [zone]) => {
                *self.zone.lock() = zone_of(Some(zone));
                returning(this.clone())
            }
            _ => Ok(None),
        }
    }
}
