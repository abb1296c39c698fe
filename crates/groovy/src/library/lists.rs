//! Reading and changing the items of a list, array, set or range.

use super::items::Partition;
use super::{MethodResult, codecs, first_match, returning, sequences};
use crate::Value::{self, Closure, Int};
use crate::value::Range;
use crate::{List, Result, Thrown, Vm};

/// Turns an index into a position. A negative index counts from the end.
pub fn resolve_index(index: i64, size: usize) -> Result<usize> {
    let position = if index < 0 { index + size as i64 } else { index };
    usize::try_from(position).map_err(|_| {
        let message = format!("Negative array index [{index}] too large for array size {size}");
        Thrown::new("ArrayIndexOutOfBoundsException", message)
    })
}

/// The positions that a range selects as a subscript: from `begin` up to but not including `end`.
#[derive(Default)]
pub struct Slice {
    pub begin: usize,
    pub end: usize,
    pub reversed: bool,
}

impl Slice {
    pub fn of(range: &Range, size: usize) -> Result<Self> {
        if range.len() == 0 {
            return Ok(Self::default());
        }
        let from = resolve_index(range.from, size)?;
        let to = resolve_index(range.to, size)?;
        let last = usize::from(range.inclusive);
        Ok(if from <= to {
            Self { begin: from, end: to + last, reversed: false }
        } else {
            Self { begin: to + 1 - last, end: from + 1, reversed: true }
        })
    }
}

fn out_of_bounds(this: &Value, index: impl std::fmt::Display) -> Thrown {
    let message = format!("Index {index} out of bounds for length {}", this.size().unwrap_or(0));
    Thrown::new(if this.is_array() { "ArrayIndexOutOfBoundsException" } else { "IndexOutOfBoundsException" }, message)
}

fn item(this: &Value, index: usize) -> Option<Value> {
    match this {
        Value::List(list) => list.items.lock().get(index).cloned(),
        Value::Range(range) => (index < range.len()).then(|| range.at(index)),
        Value::Set(set) => set.keys().into_iter().nth(index),
        _ => None,
    }
}

fn index_of(vm: &mut Vm, this: &Value, wanted: &Value) -> Result<Option<usize>> {
    let items = vm.items(this)?;
    first_equal(vm, items.iter().enumerate(), wanted)
}

fn last_index_of(vm: &mut Vm, this: &Value, wanted: &Value) -> Result<Option<usize>> {
    let items = vm.items(this)?;
    first_equal(vm, items.iter().enumerate().rev(), wanted)
}

fn first_equal<'a>(
    vm: &mut Vm,
    items: impl Iterator<Item = (usize, &'a Value)>,
    wanted: &Value,
) -> Result<Option<usize>> {
    for (index, item) in items {
        if vm.java_equals(wanted, item)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn contains(vm: &mut Vm, this: &Value, wanted: &Value) -> Result<bool> {
    Ok(match (this, wanted.as_int()) {
        (Value::Set(set), _) => set.get(wanted.clone()).is_some(),
        // A range of `Integer`s holds no `Long`.
        (Value::Range(range), Some(number))
            if !range.of_chars && wanted.class_name() == Value::integer(number).class_name() =>
        {
            (range.from.min(range.to)..=range.from.max(range.to)).contains(&number)
                && (range.inclusive || number != range.to)
        }
        (Value::Range(range), Some(_)) if !range.of_chars => false,
        _ => index_of(vm, this, wanted)?.is_some(),
    })
}

pub fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    first_match!(
        read(vm, this, name, args),
        if let Value::List(list) = this { change_by_index(vm, this, list, name, args) } else { Ok(None) },
        change_by_value(vm, this, name, args),
        sequences::call(vm, this, name, args),
        codecs::bytes_method(this, name)
    )
}

fn read(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    let size = this.size().unwrap_or(0);
    let slice = |vm: &mut Vm, begin: usize, end: usize| {
        let part = match this {
            Value::List(list) => list.items.lock().get(begin..end).map(<[_]>::to_vec),
            _ => vm.items(this)?.get(begin..end).map(<[_]>::to_vec),
        };
        part.ok_or_else(|| out_of_bounds(this, end))
    };
    returning(match (name, args) {
        ("size", []) => size.into(),
        ("isEmpty" | "empty", []) => (size == 0).into(),
        ("getAt", [index]) if index.is_number() => match (item(this, resolve_index(index.to_long(), size)?), this) {
            (None, Value::List(list)) if list.is_array() => return Err(out_of_bounds(this, index.to_long())),
            (found, _) => found.into(),
        },
        ("getAt", [Value::Range(range)]) => {
            let Slice { begin, end, reversed } = Slice::of(range, size)?;
            let items = slice(vm, begin, end)?.into_iter();
            if reversed { Value::list(items.rev()) } else { Value::list(items) }
        }
        ("getAt", [Value::List(indices)]) => {
            let pick = |index: &Value| Ok(item(this, resolve_index(index.to_long(), size)?));
            Value::list(indices.to_vec().iter().map(pick).collect::<Result<Vec<_>>>()?)
        }
        ("get", [Int(index)]) => item(this, *index as usize).ok_or_else(|| out_of_bounds(this, index))?,
        ("subList", [Int(begin), Int(end)]) => {
            let part = Value::list(slice(vm, *begin as usize, *end as usize)?);
            vm.mark_unserializable(&part, "java.util.ArrayList$SubList");
            part
        }
        ("first" | "head" | "last" | "getFirst" | "getLast", []) => {
            let index = if matches!(name, "last" | "getLast") { size.wrapping_sub(1) } else { 0 };
            let empty =
                || Thrown::new("NoSuchElementException", format!("Cannot access {name}() element from an empty List"));
            item(this, index).ok_or_else(empty)?
        }
        ("getFrom" | "getTo", []) if matches!(this, Value::Range(_)) => {
            let ends = Value::list([item(this, 0), item(this, size.wrapping_sub(1))]);
            return sequences::shared_with_maps(vm, &ends, if name == "getTo" { "max" } else { "min" }, &[]);
        }
        // These compare by Java's `equals` and not by `==`, so a list of Strings contains no GString.
        ("contains" | "isCase", [wanted]) => contains(vm, this, wanted)?.into(),
        ("containsAll", [all]) => vm.partition(all, |vm, wanted| contains(vm, this, wanted))?.rest.is_empty().into(),
        ("indexOf", [wanted]) => index_of(vm, this, wanted)?.map_or(Int(-1), Value::from),
        ("lastIndexOf", [wanted]) => last_index_of(vm, this, wanted)?.map_or(Int(-1), Value::from),
        _ => return Ok(None),
    })
}

fn change_by_index(vm: &mut Vm, this: &Value, list: &List, name: &str, args: &[Value]) -> MethodResult {
    let size = list.items.lock().len();
    let index_below = |index: i32, end: usize| {
        if (index as usize) < end { Ok(index as usize) } else { Err(out_of_bounds(this, index)) }
    };
    returning(match (name, args) {
        ("putAt" | "set", [index, value]) if index.is_number() => {
            let index = resolve_index(index.to_long(), size)?;
            if index >= size && (name == "set" || list.is_array()) {
                return Err(out_of_bounds(this, index));
            }
            vm.reserve_items(index, index.saturating_sub(size))?;
            let value =
                if list.element_type.as_deref() == Some("String") { value.gstring_to_string() } else { value.clone() };
            let mut items = list.items.lock();
            items.resize(size.max(index + 1), Value::Null);
            std::mem::replace(&mut items[index], value)
        }
        ("add" | "addAll", [Int(index), value]) => {
            let index = index_below(*index, size + 1)?;
            let added = if name == "add" { vec![value.clone()] } else { vm.items(value)? };
            vm.reserve_items(size + added.len(), added.len())?;
            let mut items = list.items.lock();
            let index = index.min(items.len());
            items.splice(index..index, added);
            Value::Null
        }
        ("putAt", [Value::Range(range), value]) if !list.is_array() => {
            let Slice { begin, end, .. } = Slice::of(range, size)?;
            let added = vm.items_or_self(value)?;
            vm.reserve_items(size + added.len(), added.len())?;
            list.items.lock().splice(begin.min(size)..end.min(size), added);
            Value::Null
        }
        ("plus", [Int(_), _]) => {
            let copy = Value::list(list.to_vec());
            vm.call(&copy, "addAll", args)?;
            copy
        }
        ("addFirst", [value]) => return change_by_index(vm, this, list, "add", &[Int(0), value.clone()]),
        ("remove" | "removeAt", [Int(index)]) => {
            let index = index_below(*index, size)?;
            list.items.lock().remove(index)
        }
        ("pop" | "removeLast" | "removeFirst" | "poll", []) => match size {
            0 if name == "poll" => Value::Null,
            0 => return Err(Thrown::new("NoSuchElementException", format!("Cannot {name}() an empty List"))),
            _ => list.items.lock().remove(if matches!(name, "pop" | "removeLast") { size - 1 } else { 0 }),
        },
        ("reverse", [Value::Bool(true)]) => {
            list.items.lock().reverse();
            this.clone()
        }
        ("swap", [Int(a), Int(b)]) => {
            let a = index_below(*a, size)?;
            let b = index_below(*b, size)?;
            list.items.lock().swap(a, b);
            this.clone()
        }
        _ => return Ok(None),
    })
}

/// What a method does to the items of a list or set.
enum Change {
    Append(Vec<Value>),
    KeepOnly(Vec<Value>),
}

fn change_by_value(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    let size_before = this.size().unwrap_or(0);
    if let (Value::Set(set), "remove" | "removeElement", [value]) = (this, name, args) {
        return returning(set.remove(value.clone()).is_some());
    }
    let change = match (name, args) {
        ("add" | "leftShift" | "push" | "addLast" | "offer", [value]) => Change::Append(vec![value.clone()]),
        ("addAll", [all]) if all.is_sequence() => Change::Append(vm.items(all)?),
        ("addAll", all) => Change::Append(all.to_vec()),
        ("clear", []) => Change::KeepOnly(vec![]),
        ("remove" | "removeElement", [value]) => {
            let found = index_of(vm, this, value)?;
            let mut items = vm.items(this)?;
            // The script's `equals` may have shortened the list.
            if let Some(index) = found
                && index < items.len()
            {
                items.remove(index);
            }
            Change::KeepOnly(items)
        }
        ("removeAll" | "removeIf" | "retainAll", [test]) => {
            let others = if test.is_sequence() { test.clone() } else { Value::list([test.clone()]) };
            let Partition { matching, rest } = vm.partition(this, |vm, item| {
                if let Closure(_) = test { vm.satisfies(test, item) } else { contains(vm, &others, item) }
            })?;
            Change::KeepOnly(if name == "retainAll" { matching } else { rest })
        }
        _ => return Ok(None),
    };
    let added = if let Change::Append(items) = &change { items.len() } else { 0 };
    vm.reserve_items(size_before + added, added)?;
    let set_entry = |item| (item, Value::Null);
    match (this, change) {
        (Value::List(list), Change::Append(items)) if !list.is_array() => list.items.lock().extend(items),
        (Value::List(list), Change::KeepOnly(items)) if !list.is_array() => *list.items.lock() = items,
        (Value::Set(set), Change::Append(items)) => set.insert_all(items.into_iter().map(set_entry)),
        (Value::Set(set), Change::KeepOnly(items)) => set.replace(items.into_iter().map(set_entry)),
        _ => {
            let message = format!("{name}() cannot change the size of an array or a range");
            return Err(Thrown::new("UnsupportedOperationException", message));
        }
    }
    match name {
        "leftShift" => returning(this.clone()),
        "clear" => returning(()),
        _ => returning(this.size() != Some(size_before)),
    }
}
