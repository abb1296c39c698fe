//! The values that a script computes with, and their conversions from Rust's types.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;

use crate::collections::{Flavor, Shared};
use crate::{Class, Closure, List, Map, Native, Object, Result, Text, Thrown};

pub(crate) const MAX_TEXT_BYTES: usize = 128 << 20;
pub(crate) const MAX_ITEMS: usize = 10_000_000;
pub(crate) const MAX_DIGITS: u64 = 100_000;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i32),
    Long(i64),
    /// A `BigInteger`.
    Big(Arc<BigInt>),
    /// A `BigDecimal`.
    Decimal(Arc<BigDecimal>),
    Float(f32),
    Double(f64),
    Char(char),
    Str(Text),
    GStr(Arc<GString>),
    /// A list or an array.
    List(Arc<List>),
    Set(Arc<Map>),
    Map(Arc<Map>),
    Entry(Arc<Entry>),
    Range(Arc<Range>),
    Closure(Arc<Closure>),
    Object(Arc<Object>),
    Class(Arc<Class>),
    Native(Arc<dyn Native>),
}

/// An interpolated string.
pub struct GString {
    pub(crate) text: Text,
    /// The interpolated values. They are kept only if one of them can change, in which case the text is rendered again
    /// whenever a variable that holds the string is read.
    pub(crate) pieces: Option<Shared<Vec<Value>>>,
    /// The text of the first interpolated value that took CPS code to write. See [`crate::Vm::abandoned_for`].
    pub(crate) first_cps_result: Option<Text>,
}

/// A `Map.Entry`.
pub struct Entry {
    pub(crate) pair: Shared<(Value, Value)>,
    /// The map that the entry came from, which `setValue` writes through to.
    pub(crate) map: Option<Arc<Map>>,
}

/// A range of integers or of characters, which may run downwards.
pub struct Range {
    pub(crate) from: i64,
    pub(crate) to: i64,
    pub(crate) inclusive: bool,
    /// Whether `from` and `to` are the codes of characters.
    pub(crate) of_chars: bool,
}

impl Range {
    pub(crate) fn len(&self) -> usize {
        (self.from.abs_diff(self.to) as usize).saturating_add(self.inclusive.into())
    }

    pub(crate) fn at(&self, index: usize) -> Value {
        let step = if self.to < self.from { -1 } else { 1 };
        let number = self.from.wrapping_add(index as i64 * step);
        if self.of_chars
            && let Some(c) = char::from_u32(number as u32)
        {
            return c.to_string().into();
        }
        Value::integer(number)
    }
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self::List(List::new(None, items.into_iter().map(Into::into).collect()))
    }

    pub fn array(element: &str, items: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self::List(List::new(Some(element.into()), items.into_iter().map(Into::into).collect()))
    }

    pub fn map(entries: impl IntoIterator<Item = (impl Into<Value>, impl Into<Value>)>) -> Self {
        Self::Map(Map::of(entries.into_iter().map(|(key, value)| (key.into(), value.into())), false))
    }

    pub(crate) fn set(items: Vec<Value>, sorted: bool) -> Self {
        Self::Set(Map::of(items.into_iter().map(|item| (item, Value::Null)), sorted))
    }

    pub(crate) fn entry(key: Value, value: Value, map: Option<&Arc<Map>>) -> Self {
        Self::Entry(Arc::new(Entry { pair: Shared::new((key, value)), map: map.cloned() }))
    }

    pub(crate) fn gstring(text: impl Into<Text>) -> Self {
        Self::GStr(Arc::new(GString { text: text.into(), pieces: None, first_cps_result: None }))
    }

    pub(crate) fn bytes(bytes: &[u8]) -> Self {
        Self::array("byte", bytes.iter().map(|byte| i32::from(*byte as i8)))
    }

    pub fn native(object: impl Native) -> Self {
        Self::Native(Arc::new(object))
    }

    /// An `Integer` if it fits, or else a `Long`.
    pub fn integer(number: i64) -> Self {
        i32::try_from(number).map_or(Self::Long(number), Self::Int)
    }

    /// The first of `Integer`, `Long` and `BigInteger` that can hold `number`.
    pub(crate) fn narrowest_integer(number: BigInt) -> Self {
        i64::try_from(&number).map_or_else(|_| Self::Big(number.into()), Self::integer)
    }

    pub(crate) fn decimal(number: BigDecimal) -> Result {
        if number.fractional_digit_count().unsigned_abs().max(number.digits()) > MAX_DIGITS {
            return Err(Thrown::too_large(MAX_DIGITS as usize, "digits in a number"));
        }
        Ok(Self::Decimal(number.into()))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || matches!(self, Self::Decimal(_) | Self::Float(_) | Self::Double(_))
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Long(_) | Self::Big(_))
    }

    /// Whether this is a list, array, set or range.
    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::List(_) | Self::Set(_) | Self::Range(_))
    }

    /// The text of a String or GString.
    pub fn as_str(&self) -> Option<&str> {
        self.as_text().map(|text| &**text)
    }

    /// Like `as_str`, but a long text is not copied into one piece.
    pub(crate) fn as_text(&self) -> Option<&Text> {
        match self {
            Self::Str(text) => Some(text),
            Self::GStr(string) => Some(&string.text),
            _ => None,
        }
    }

    /// The number in an `Integer` or `Long`.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some((*number).into()),
            Self::Long(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Arc<Map>> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub(crate) fn flavor(&self) -> Flavor {
        match self {
            Self::List(list) => list.flavor,
            Self::Map(map) => map.flavor,
            _ => Flavor::Plain,
        }
    }

    /// Whether this is a Java array, which is not a `List`.
    pub fn is_array(&self) -> bool {
        matches!(self, Self::List(list) if list.is_array())
    }

    pub fn downcast<T: Native>(&self) -> Option<&T> {
        if let Self::Native(object) = self { (&**object as &dyn Any).downcast_ref() } else { None }
    }

    /// Turns a GString into a String, and clones any other value.
    pub(crate) fn gstring_to_string(&self) -> Self {
        if let Self::GStr(string) = self { Self::Str(string.text.clone()) } else { self.clone() }
    }

    /// The identity of a mutable value. Immutable values have none.
    pub(crate) fn address(&self) -> Option<usize> {
        Some(match self {
            Self::List(it) => Arc::as_ptr(it).addr(),
            Self::Set(it) | Self::Map(it) => Arc::as_ptr(it).addr(),
            Self::Closure(it) => Arc::as_ptr(it).addr(),
            Self::Object(it) => Arc::as_ptr(it).addr(),
            Self::Native(it) => Arc::as_ptr(it).addr(),
            _ => return None,
        })
    }

    pub fn class_name(&self) -> &str {
        match self {
            Self::Null => "org.codehaus.groovy.runtime.NullObject",
            Self::Bool(_) => "java.lang.Boolean",
            Self::Int(_) => "java.lang.Integer",
            Self::Long(_) => "java.lang.Long",
            Self::Big(_) => "java.math.BigInteger",
            Self::Decimal(_) => "java.math.BigDecimal",
            Self::Float(_) => "java.lang.Float",
            Self::Double(_) => "java.lang.Double",
            Self::Char(_) => "java.lang.Character",
            Self::Str(_) => "java.lang.String",
            Self::GStr(_) => "org.codehaus.groovy.runtime.GStringImpl",
            Self::List(list) if list.is_array() => "[Ljava.lang.Object;",
            Self::List(_) => "java.util.ArrayList",
            Self::Set(set) if set.sorted => "java.util.TreeSet",
            Self::Set(_) => "java.util.LinkedHashSet",
            Self::Map(map) if map.sorted => "java.util.TreeMap",
            Self::Map(_) => "java.util.LinkedHashMap",
            Self::Entry(_) => "java.util.Map$Entry",
            Self::Range(_) => "groovy.lang.IntRange",
            Self::Closure(_) => "groovy.lang.Closure",
            Self::Object(object) => &object.class.name,
            Self::Class(_) => "java.lang.Class",
            Self::Native(object) => object.class_name(),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar_text() {
            Some(text) => write!(f, "{text:?}"),
            None => f.write_str(self.class_name()),
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $make:expr),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                $make(value)
            }
        }
    )*};
}

conversions! {
    bool => Value::Bool,
    i32 => Value::Int,
    i64 => Value::Long,
    f64 => Value::Double,
    usize => |count| Value::integer(count as i64),
    () => |()| Value::Null,
    Text => Value::Str,
    Arc<str> => |text: Arc<str>| Value::Str(text.into()),
    &str => |text: &str| Value::Str(text.into()),
    String => |text: String| Value::Str(text.into())
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
