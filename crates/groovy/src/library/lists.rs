//! Reading and changing the items of a list, array, set or range.

use super::{Answer, answer, codecs, first_answer, sequences};
use crate::Value::{self, Closure, Int};
use crate::value::Range;
use crate::{List, Result, Thrown, Vm};

/// A negative index counts from the end.
pub fn from_end(index: i64, size: usize) -> Result<usize> {
    usize::try_from(if index < 0 { index + size as i64 } else { index }).map_err(|_| {
        Thrown::new(
            "ArrayIndexOutOfBoundsException",
            format!("Negative array index [{index}] too large for array size {size}"),
        )
    })
}

/// Where a slice starts and ends, and whether it runs backwards.
pub fn bounds(range: &Range, size: usize) -> Result<(usize, usize, bool)> {
    if range.len() == 0 {
        return Ok((0, 0, false));
    }
    let (from, to, last) = (from_end(range.from, size)?, from_end(range.to, size)?, usize::from(range.inclusive));
    Ok(if from <= to { (from, to + last, false) } else { (to + 1 - last, from + 1, true) })
}

fn is_array(this: &Value) -> bool {
    matches!(this, Value::List(list) if list.element.is_some())
}

fn out_of_bounds(this: &Value, index: impl std::fmt::Display) -> Thrown {
    let message = format!("Index {index} out of bounds for length {}", this.size().unwrap_or(0));
    Thrown::new(if is_array(this) { "ArrayIndexOutOfBoundsException" } else { "IndexOutOfBoundsException" }, message)
}

fn item(this: &Value, index: usize) -> Option<Value> {
    match this {
        Value::List(list) => list.items.lock().get(index).cloned(),
        Value::Range(range) => (index < range.len()).then(|| range.at(index)),
        Value::Set(set) => set.keys().into_iter().nth(index),
        _ => None,
    }
}

fn position(vm: &mut Vm, this: &Value, wanted: &Value, last: bool) -> Result<Option<usize>> {
    let mut items: Vec<_> = vm.items(this)?.into_iter().enumerate().collect();
    if last {
        items.reverse();
    }
    items
        .iter()
        .find_map(|(index, item)| vm.identical(wanted, item).map(|same| same.then_some(*index)).transpose())
        .transpose()
}

fn contains(vm: &mut Vm, this: &Value, wanted: &Value) -> Result<bool> {
    Ok(match (this, wanted.as_int()) {
        (Value::Set(set), _) => set.get(wanted.clone()).is_some(),
        // A range of `Integer`s holds no `Long`.
        (Value::Range(range), Some(number))
            if !range.chars && wanted.class_name() == Value::integer(number).class_name() =>
        {
            (range.from.min(range.to)..=range.from.max(range.to)).contains(&number)
                && (range.inclusive || number != range.to)
        }
        (Value::Range(range), Some(_)) if !range.chars => false,
        _ => position(vm, this, wanted, false)?.is_some(),
    })
}

pub fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Answer {
    first_answer!(
        read(vm, this, name, args),
        if let Value::List(list) = this { change_by_index(vm, this, list, name, args) } else { Ok(None) },
        change(vm, this, name, args),
        sequences::call(vm, this, name, args),
        codecs::on_bytes(this, name)
    )
}

fn read(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Answer {
    let size = this.size().unwrap_or(0);
    let slice = |vm: &mut Vm, begin: usize, end: usize| {
        let part = match this {
            Value::List(list) => list.items.lock().get(begin..end).map(<[_]>::to_vec),
            _ => vm.items(this)?.get(begin..end).map(<[_]>::to_vec),
        };
        part.ok_or_else(|| out_of_bounds(this, end))
    };
    answer(match (name, args) {
        ("size", []) => size.into(),
        ("isEmpty" | "empty", []) => (size == 0).into(),
        ("getAt", [index]) if index.is_number() => match (item(this, from_end(index.to_long(), size)?), this) {
            (None, Value::List(list)) if list.element.is_some() => return Err(out_of_bounds(this, index.to_long())),
            (found, _) => found.into(),
        },
        ("getAt", [Value::Range(range)]) => {
            let (begin, end, reversed) = bounds(range, size)?;
            let items = slice(vm, begin, end)?.into_iter();
            if reversed { Value::list(items.rev()) } else { Value::list(items) }
        }
        ("getAt", [Value::List(indices)]) => {
            let pick = |index: &Value| Ok(item(this, from_end(index.to_long(), size)?));
            Value::list(indices.to_vec().iter().map(pick).collect::<Result<Vec<_>>>()?)
        }
        ("get", [Int(index)]) => item(this, *index as usize).ok_or_else(|| out_of_bounds(this, index))?,
        ("subList", [Int(begin), Int(end)]) => Value::list(slice(vm, *begin as usize, *end as usize)?),
        ("first" | "head" | "last" | "getFirst" | "getLast", []) => {
            item(this, if matches!(name, "last" | "getLast") { size.wrapping_sub(1) } else { 0 }).ok_or_else(|| {
                Thrown::new("NoSuchElementException", format!("Cannot access {name}() element from an empty List"))
            })?
        }
        ("getFrom" | "getTo", []) if matches!(this, Value::Range(_)) => {
            return sequences::ordering(
                vm,
                &Value::list([item(this, 0), item(this, size.wrapping_sub(1))]),
                if name == "getTo" { "max" } else { "min" },
                &[],
            );
        }
        // Neither compares as `==` does: no list of Strings has a GString in it.
        ("contains" | "isCase", [wanted]) => contains(vm, this, wanted)?.into(),
        ("containsAll", [all]) => vm.partition(all, |vm, wanted| contains(vm, this, wanted))?.1.is_empty().into(),
        ("indexOf" | "lastIndexOf", [wanted]) => {
            position(vm, this, wanted, name != "indexOf")?.map_or(Int(-1), Value::from)
        }
        _ => return Ok(None),
    })
}

fn change_by_index(vm: &mut Vm, this: &Value, list: &List, name: &str, args: &[Value]) -> Answer {
    let size = list.items.lock().len();
    let below =
        |index: i32, end: usize| Some(index as usize).filter(|it| *it < end).ok_or_else(|| out_of_bounds(this, index));
    answer(match (name, args) {
        ("putAt" | "set", [index, value]) if index.is_number() => {
            let index = from_end(index.to_long(), size)?;
            if index >= size && (name == "set" || list.element.is_some()) {
                return Err(out_of_bounds(this, index));
            }
            vm.room_for_items(index, index.saturating_sub(size))?;
            let mut items = list.items.lock();
            items.resize(size.max(index + 1), Value::Null);
            std::mem::replace(
                &mut items[index],
                if list.element.as_deref() == Some("String") { value.settled() } else { value.clone() },
            )
        }
        ("add" | "addAll", [Int(index), value]) => {
            let (index, added) =
                (below(*index, size + 1)?, if name == "add" { vec![value.clone()] } else { vm.items(value)? });
            vm.room_for_items(size + added.len(), added.len())?;
            let mut items = list.items.lock();
            let index = index.min(items.len());
            items.splice(index..index, added);
            Value::Null
        }
        ("putAt", [Value::Range(range), value]) if list.element.is_none() => {
            let ((begin, end, _), added) =
                (bounds(range, size)?, if value.is_sequence() { vm.items(value)? } else { vec![value.clone()] });
            vm.room_for_items(size + added.len(), added.len())?;
            list.items.lock().splice(begin.min(size)..end.min(size), added);
            Value::Null
        }
        ("plus", [Int(_), _]) => {
            let copy = Value::list(list.to_vec());
            vm.call(&copy, "addAll", args).map(|_| copy)?
        }
        ("addFirst", [value]) => return change_by_index(vm, this, list, "add", &[Int(0), value.clone()]),
        ("remove" | "removeAt", [Int(index)]) => below(*index, size).map(|index| list.items.lock().remove(index))?,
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
            let (a, b) = (below(*a, size)?, below(*b, size)?);
            list.items.lock().swap(a, b);
            this.clone()
        }
        _ => return Ok(None),
    })
}

fn change(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Answer {
    let before = this.size().unwrap_or(0);
    if let (Value::Set(set), "remove" | "removeElement", [value]) = (this, name, args) {
        return answer(set.remove(value.clone()).is_some());
    }
    let (kept, added) = match (name, args) {
        ("add" | "leftShift" | "push" | "addLast" | "offer", [value]) => (None, vec![value.clone()]),
        ("addAll", [all]) if all.is_sequence() => (None, vm.items(all)?),
        ("addAll", all) => (None, all.to_vec()),
        ("clear", []) => (Some(vec![]), vec![]),
        ("remove" | "removeElement", [value]) => {
            let (found, mut items) = (position(vm, this, value, false)?, vm.items(this)?);
            if let Some(index) = found.filter(|index| *index < items.len()) {
                items.remove(index);
            }
            (Some(items), vec![])
        }
        ("removeAll" | "removeIf" | "retainAll", [test]) => {
            let others = if test.is_sequence() { test.clone() } else { Value::list([test.clone()]) };
            let (chosen, rest) = vm.partition(this, |vm, item| {
                if let Closure(_) = test { vm.holds(test, item) } else { contains(vm, &others, item) }
            })?;
            (Some(if name == "retainAll" { chosen } else { rest }), vec![])
        }
        _ => return Ok(None),
    };
    vm.room_for_items(before + added.len(), added.len())?;
    match this {
        Value::List(list) if list.element.is_none() => match kept {
            Some(kept) => *list.items.lock() = kept,
            None => list.items.lock().extend(added),
        },
        Value::Set(set) => match kept {
            Some(kept) => set.replace(kept.into_iter().map(|item| (item, Value::Null))),
            None => added.into_iter().for_each(|item| _ = set.insert(item, Value::Null)),
        },
        _ => {
            return Err(Thrown::new(
                "UnsupportedOperationException",
                format!("{name}() cannot change the size of an array or a range"),
            ));
        }
    }
    answer(if name == "leftShift" { this.clone() } else { (this.size() != Some(before)).into() })
}
