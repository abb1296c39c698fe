//! Methods that compute something from all the items of a list, array, set or range.

use std::cmp::Ordering;

use rustc_hash::FxHashSet;

use super::items::Partition;
use super::{MethodResult, returning};
use crate::Value::{self, Bool, Closure, Int};
use crate::ast::Operator;
use crate::collections::Key;
use crate::{Result, Thrown, Vm};

/// Compares two items. `by` is a `Comparator`, a closure that compares two items, one that gives an item's key, or absent.
fn compare_by(vm: &mut Vm, by: Option<&Value>, a: &Value, b: &Value) -> Result<Ordering> {
    vm.count_iteration()?;
    match by {
        Some(Closure(closure)) if closure.arity() == 2 => {
            Ok(vm.call_closure(closure, &[a.clone(), b.clone()])?.to_long().cmp(&0))
        }
        Some(comparator @ Value::Object(_)) => {
            Ok(vm.call(comparator, "compare", &[a.clone(), b.clone()])?.to_long().cmp(&0))
        }
        _ => {
            let a = vm.apply(by, a)?;
            let b = vm.apply(by, b)?;
            match vm.compare(&a, &b) {
                // Groovy falls back on hash codes here, so any fixed order will do.
                Err(thrown) if thrown.is_a("java.lang.RuntimeException") => Ok(Key::of(&a).cmp(&Key::of(&b))),
                order => order,
            }
        }
    }
}

/// A stable merge sort. Rust's own sort will not do, since a script's comparison may throw or contradict itself.
pub fn sorted(vm: &mut Vm, mut items: Vec<Value>, by: Option<&Value>) -> Result<Vec<Value>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut merged = Vec::with_capacity(items.len());
    // Rounding up makes the first comparison the one that Java makes first, which a method mismatch shows.
    let second_half = items.split_off(items.len().div_ceil(2));
    let mut left = sorted(vm, items, by)?.into_iter().peekable();
    let mut right = sorted(vm, second_half, by)?.into_iter().peekable();
    while let (Some(a), Some(b)) = (left.peek(), right.peek()) {
        let lesser = if compare_by(vm, by, b, a)?.is_lt() { &mut right } else { &mut left };
        if let Some(item) = lesser.next() {
            merged.push(item);
        }
    }
    Ok(merged.into_iter().chain(left).chain(right).collect())
}

/// A key that is the same for values that are `==`, such as `1` and `1.0`, or a String and a GString.
fn loose_key(value: &Value) -> Key {
    if value.is_number() {
        Key::Scalar(String::new(), value.to_decimal().normalized().to_string())
    } else {
        Key::of(&value.gstring_to_string())
    }
}

/// The first of each group of items that are equal. `by` is as for [`compare_by`].
fn distinct(vm: &mut Vm, this: &Value, by: Option<&Value>) -> Result<Vec<Value>> {
    let is_comparator = matches!(by, Some(Closure(closure)) if closure.arity() == 2);
    let mut seen = FxHashSet::default();
    let mut kept = vec![];
    for item in vm.items(this)? {
        let is_new = if is_comparator {
            differs_from_all(vm, by, &item, &kept)?
        } else {
            seen.insert(loose_key(&vm.apply(by, &item)?))
        };
        if is_new {
            kept.push(item);
        }
    }
    Ok(kept)
}

fn differs_from_all(vm: &mut Vm, by: Option<&Value>, item: &Value, others: &[Value]) -> Result<bool> {
    for other in others {
        if compare_by(vm, by, item, other)?.is_eq() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The greatest or the least item, as `wanted` says. Nulls are skipped unless there is a closure.
fn extreme(vm: &mut Vm, this: &Value, by: Option<&Value>, wanted: Ordering) -> Result {
    let mut items = vm.items(this)?.into_iter().filter(|item| by.is_some() || !item.is_null());
    let mut best = items.next().unwrap_or(Value::Null);
    for item in items {
        if compare_by(vm, by, &item, &best)? == wanted {
            best = item;
        }
    }
    Ok(best)
}

/// Pairs each item with its index, counting from `start` or else from zero.
fn numbered(items: Vec<Value>, start: Option<&Value>) -> impl Iterator<Item = (Value, Value)> {
    let start = i64::from(start.map_or(0, Value::to_long) as i32);
    items.into_iter().zip(start..).map(|(item, index)| (item, Value::integer(index)))
}

fn flatten(vm: &mut Vm, value: &Value, into: &mut Vec<Value>) -> Result<()> {
    if !value.is_sequence() {
        into.push(value.clone());
        return vm.reserve_items(into.len(), 1);
    }
    for item in &vm.items(value)? {
        vm.deeper(|vm| flatten(vm, item, into))?;
    }
    Ok(())
}

fn combinations(vm: &mut Vm, this: &Value) -> Result {
    let axes = vm.items(this)?;
    let mut rows = if axes.is_empty() { vec![] } else { vec![vec![]] };
    for axis in &axes {
        let values = vm.items_or_self(axis)?;
        vm.reserve_items(rows.len() * values.len() * axes.len(), rows.len() * values.len())?;
        rows = values
            .iter()
            .flat_map(|value| rows.iter().map(|row: &Vec<Value>| [row, std::slice::from_ref(value)].concat()))
            .collect();
    }
    Ok(Value::list(rows.into_iter().map(Value::list)))
}

/// The methods that work on a map's entries just as on a list's items.
pub fn shared_with_maps(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    let by = args.last().filter(|it| matches!(it, Closure(_) | Value::Object(_)));
    returning(match (name, args) {
        ("max", [] | [Closure(_) | Value::Object(_)]) => extreme(vm, this, by, Ordering::Greater)?,
        ("min", [] | [Closure(_) | Value::Object(_)]) => extreme(vm, this, by, Ordering::Less)?,
        (
            "sort" | "toSorted" | "unique" | "toUnique",
            [] | [Closure(_) | Bool(_) | Value::Object(_)] | [Bool(_), Closure(_)],
        ) => {
            let items = if matches!(name, "unique" | "toUnique") {
                distinct(vm, this, by)?
            } else {
                let items = vm.items(this)?;
                sorted(vm, items, by)?
            };
            let in_place = !name.starts_with("to") && !matches!(args.first(), Some(Bool(false)));
            match this {
                Value::List(list) if in_place => {
                    *list.items.lock() = items;
                    this.clone()
                }
                Value::Map(_) => Value::map(items.iter().filter_map(Value::as_pair)),
                _ => Value::list(items),
            }
        }
        ("take" | "drop" | "takeRight" | "dropRight", [Int(count)]) => {
            let mut items = vm.items(this)?;
            let count = (*count.max(&0) as usize).min(items.len());
            let rest = items.split_off(if name.ends_with("Right") { items.len() - count } else { count });
            this.similar_collection(if matches!(name, "take" | "dropRight") { items } else { rest })
        }
        ("minus" | "intersect" | "disjoint", [other]) => {
            let others =
                if other.is_sequence() || this.as_map().is_some() { vm.items(other)? } else { vec![other.clone()] };
            let others: FxHashSet<Key> = others.iter().map(loose_key).collect();
            let Partition { matching, rest } = vm.partition(this, |_, item| Ok(others.contains(&loose_key(item))))?;
            match name {
                "disjoint" => matching.is_empty().into(),
                "minus" => this.similar_collection(rest),
                _ => this.similar_collection(matching),
            }
        }
        _ => return Ok(None),
    })
}

pub fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    returning(match (name, args) {
        ("join", [] | [Value::Str(_) | Value::GStr(_)]) => {
            let mut out = String::new();
            let separator = args.first().and_then(Value::as_str).unwrap_or_default();
            for (index, item) in vm.items(this)?.iter().enumerate() {
                if index > 0 {
                    out.push_str(separator);
                }
                vm.write_text(&mut out, item, crate::vm::Style::Plain)?;
            }
            vm.count_work(out.len())?;
            out.into()
        }
        ("sum", [] | [_] | [_, Closure(_)]) => {
            let block = args.last().filter(|it| matches!(it, Closure(_)));
            let start = if block.is_some() { &args[..args.len() - 1] } else { args };
            let mut all = start.iter().cloned().chain(vm.map_items(this, block)?);
            let first = all.next().into();
            all.try_fold(first, |total, item| vm.binary(Operator::Plus, &total, &item))?
        }
        ("count", [wanted]) if !matches!(wanted, Closure(_)) => {
            vm.partition(this, |vm, item| vm.equal(item, wanted))?.matching.len().into()
        }
        ("plus", [other]) => {
            let all = [vm.items(this)?, vm.items_or_self(other)?].concat();
            vm.reserve_items(all.len(), 0)?;
            this.similar_collection(all)
        }
        ("multiply", [Int(times @ 0..)]) => {
            let items = vm.items(this)?;
            let total = items.len() * *times as usize;
            vm.reserve_items(total, total)?;
            Value::list(items.into_iter().cycle().take(total))
        }
        ("reverse", [] | [Bool(false)]) => Value::list(vm.items(this)?.into_iter().rev()),
        ("flatten", []) => {
            let mut all = vec![];
            flatten(vm, this, &mut all)?;
            this.similar_collection(all)
        }
        ("tail" | "init", []) if this.size() == Some(0) => {
            return Err(Thrown::new("NoSuchElementException", format!("Cannot access {name}() for an empty List")));
        }
        ("tail" | "init", []) => {
            return shared_with_maps(vm, this, if name == "tail" { "drop" } else { "dropRight" }, &[Int(1)]);
        }
        ("collate", [Int(size @ 1..)] | [Int(size @ 1..), Bool(_)]) => {
            let keeps_remainder = !matches!(args.get(1), Some(Bool(false)));
            let is_kept = |chunk: &&[Value]| keeps_remainder || chunk.len() == *size as usize;
            Value::list(vm.items(this)?.chunks(*size as usize).filter(is_kept).map(|chunk| Value::list(chunk.to_vec())))
        }
        ("step", [Int(step @ 1..), block @ ..]) => {
            let items = Value::list(vm.items(this)?.into_iter().step_by(*step as usize));
            Value::list(vm.map_items(&items, block.first())?)
        }
        ("combinations" | "eachCombination", [] | [Closure(_)]) => {
            let all = combinations(vm, this)?;
            Value::list(vm.map_items(&all, args.first())?)
        }
        ("collectNested", [block @ Closure(_)]) => {
            let items = vm.items(this)?.into_iter();
            let each = |item: Value| {
                if item.is_sequence() { vm.deeper(|vm| vm.call(&item, name, args)) } else { vm.invoke(block, &[item]) }
            };
            Value::list(items.map(each).collect::<Result<Vec<_>>>()?)
        }
        ("transpose", []) => {
            let rows = vm.items(this)?.iter().map(|row| vm.items(row)).collect::<Result<Vec<_>>>()?;
            let width = rows.iter().map(Vec::len).min().unwrap_or(0);
            let column = |index: usize| Value::list(rows.iter().map(|row| row[index].clone()));
            Value::list((0..width).map(column))
        }
        ("withIndex", [] | [Int(_)]) => {
            Value::list(numbered(vm.items(this)?, args.first()).map(|(item, index)| Value::list([item, index])))
        }
        ("indexed", [] | [Int(_)]) => {
            Value::map(numbered(vm.items(this)?, args.first()).map(|(item, index)| (index, item)))
        }
        ("getIndices", []) => vm.binary(Operator::RangeExclusive, &Int(0), &this.size().into())?,
        ("toList", []) => Value::list(vm.items(this)?),
        ("toSet", []) => Value::set(vm.items(this)?, false),
        ("toArray", [] | [_]) => Value::array("Object", vm.items(this)?),
        ("clone" | "asImmutable", []) => this.similar_collection(vm.items(this)?),
        ("asList" | "asSynchronized", []) => this.clone(),
        ("toListString" | "toArrayString", []) => vm.text(this)?.into(),
        _ => return shared_with_maps(vm, this, name, args),
    })
}
