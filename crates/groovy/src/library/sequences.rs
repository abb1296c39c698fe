//! Methods that compute something from all the items of a list, array, set or range.

use std::cmp::Ordering;

use rustc_hash::FxHashSet;

use super::{Answer, answer};
use crate::Value::{self, Bool, Closure, Int};
use crate::ast::Operator;
use crate::collections::Key;
use crate::{Result, Thrown, Vm};

/// By a closure that compares two items, by one that gives an item's key, or by the items themselves.
fn order(vm: &mut Vm, by: Option<&Value>, a: &Value, b: &Value) -> Result<Ordering> {
    vm.tick()?;
    match by {
        Some(Closure(closure)) if closure.arity() == 2 => {
            Ok(vm.call_closure(closure, &[a.clone(), b.clone()])?.to_long().cmp(&0))
        }
        _ => {
            let (a, b) = (vm.apply(by, a)?, vm.apply(by, b)?);
            // Groovy falls back on hash codes here, so any fixed order will do.
            Ok(vm.compare(&a, &b).unwrap_or_else(|_| Key::of(&a).cmp(&Key::of(&b))))
        }
    }
}

/// A merge sort of our own, since a script's comparison may throw or contradict itself.
pub fn sorted(vm: &mut Vm, mut items: Vec<Value>, by: Option<&Value>) -> Result<Vec<Value>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let (mut merged, second) = (Vec::with_capacity(items.len()), items.split_off(items.len() / 2));
    let (mut left, mut right) =
        (sorted(vm, items, by)?.into_iter().peekable(), sorted(vm, second, by)?.into_iter().peekable());
    while let (Some(a), Some(b)) = (left.peek(), right.peek()) {
        merged.extend(if order(vm, by, b, a)?.is_lt() { right.next() } else { left.next() });
    }
    Ok(merged.into_iter().chain(left).chain(right).collect())
}

/// A key under which values that are `==` meet.
fn loose_key(value: &Value) -> Key {
    if value.is_number() {
        Key::Scalar(String::new(), value.to_decimal().normalized().to_string())
    } else {
        Key::of(&value.settled())
    }
}

fn distinct(vm: &mut Vm, this: &Value, by: Option<&Value>) -> Result<Vec<Value>> {
    if !matches!(by, Some(Closure(closure)) if closure.arity() == 2) {
        let mut seen = FxHashSet::default();
        return Ok(vm.partition(this, |vm, item| Ok(seen.insert(loose_key(&vm.apply(by, item)?))))?.0);
    }
    let mut kept = vec![];
    for item in vm.items(this)? {
        if kept
            .iter()
            .map(|other| order(vm, by, &item, other))
            .find(|it| !matches!(it, Ok(order) if order.is_ne()))
            .transpose()?
            .is_none()
        {
            kept.push(item);
        }
    }
    Ok(kept)
}

fn flatten(vm: &mut Vm, value: &Value, into: &mut Vec<Value>) -> Result<()> {
    if !value.is_sequence() {
        into.push(value.clone());
        return vm.room_for_items(into.len(), 1);
    }
    vm.items(value)?.iter().try_for_each(|item| vm.deeper(|vm| flatten(vm, item, into)))
}

fn combinations(vm: &mut Vm, this: &Value) -> Result {
    let axes = vm.items(this)?;
    let mut rows = if axes.is_empty() { vec![] } else { vec![vec![]] };
    for axis in &axes {
        let values = if axis.is_sequence() { vm.items(axis)? } else { vec![axis.clone()] };
        vm.room_for_items(rows.len() * values.len() * axes.len(), rows.len() * values.len())?;
        rows = values
            .iter()
            .flat_map(|value| rows.iter().map(|row: &Vec<Value>| [row, std::slice::from_ref(value)].concat()))
            .collect();
    }
    Ok(Value::list(rows.into_iter().map(Value::list)))
}

/// Those of a map's methods that it shares with lists.
pub fn ordering(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Answer {
    let by = args.last().filter(|it| matches!(it, Closure(_)));
    answer(match (name, args) {
        ("max" | "min", [] | [Closure(_)]) => {
            let (mut items, wanted) = (
                vm.items(this)?.into_iter().filter(|it| by.is_some() || !it.is_null()),
                if name == "max" { Ordering::Greater } else { Ordering::Less },
            );
            let first = items.next().into();
            items.try_fold(first, |best, item| {
                order(vm, by, &item, &best).map(|it| if it == wanted { item } else { best })
            })?
        }
        ("sort" | "toSorted" | "unique" | "toUnique", [] | [Closure(_) | Bool(_)] | [Bool(_), Closure(_)]) => {
            let items = if matches!(name, "unique" | "toUnique") {
                distinct(vm, this, by)?
            } else {
                vm.items(this).and_then(|all| sorted(vm, all, by))?
            };
            match this {
                Value::List(list) if !name.starts_with("to") && !matches!(args.first(), Some(Bool(false))) => {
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
            this.similar(if matches!(name, "take" | "dropRight") { items } else { rest })
        }
        ("minus" | "intersect" | "disjoint", [other]) => {
            let others =
                if other.is_sequence() || this.as_map().is_some() { vm.items(other)? } else { vec![other.clone()] };
            let others: FxHashSet<Key> = others.iter().map(loose_key).collect();
            let (shared, own) = vm.partition(this, |_, item| Ok(others.contains(&loose_key(item))))?;
            if name == "disjoint" {
                shared.is_empty().into()
            } else {
                this.similar(if name == "minus" { own } else { shared })
            }
        }
        _ => return Ok(None),
    })
}

pub fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Answer {
    let numbered = |vm: &mut Vm| {
        vm.items(this).map(|all| {
            all.into_iter()
                .zip(args.first().map_or(0, |it| it.to_long() as i32 as i64)..)
                .map(|(item, index)| (item, Value::integer(index)))
        })
    };
    answer(match (name, args) {
        ("join", [] | [Value::Str(_) | Value::GStr(_)]) => {
            let (mut out, separator) = (String::new(), args.first().and_then(Value::as_str).unwrap_or_default());
            for (index, item) in vm.items(this)?.iter().enumerate() {
                out.push_str(if index > 0 { separator } else { "" });
                vm.write_text(&mut out, item, crate::vm::Style::Plain)?;
            }
            vm.charge(out.len()).map(|()| out.into())?
        }
        ("sum", [] | [_] | [_, Closure(_)]) => {
            let block = args.last().filter(|it| matches!(it, Closure(_)));
            let mut all =
                args[..args.len() - usize::from(block.is_some())].iter().cloned().chain(vm.mapped(this, block)?);
            let first = all.next().into();
            all.try_fold(first, |total, item| vm.binary(Operator::Plus, &total, &item))?
        }
        ("count", [wanted]) if !matches!(wanted, Closure(_)) => {
            vm.partition(this, |vm, item| vm.equal(item, wanted))?.0.len().into()
        }
        ("plus", [other]) => {
            let all =
                [vm.items(this)?, if other.is_sequence() { vm.items(other)? } else { vec![other.clone()] }].concat();
            vm.room_for_items(all.len(), 0).map(|()| this.similar(all))?
        }
        ("multiply", [Int(times @ 0..)]) => {
            let items = vm.items(this)?;
            let total = items.len() * *times as usize;
            vm.room_for_items(total, total).map(|()| Value::list(items.into_iter().cycle().take(total)))?
        }
        ("reverse", [] | [Bool(false)]) => Value::list(vm.items(this)?.into_iter().rev()),
        ("flatten", []) => {
            let mut all = vec![];
            flatten(vm, this, &mut all).map(|()| this.similar(all))?
        }
        ("tail" | "init", []) if this.size() == Some(0) => {
            return Err(Thrown::new("NoSuchElementException", format!("Cannot access {name}() for an empty List")));
        }
        ("tail" | "init", []) => {
            return ordering(vm, this, if name == "tail" { "drop" } else { "dropRight" }, &[Int(1)]);
        }
        ("collate", [Int(size @ 1..)] | [Int(size @ 1..), Bool(_)]) => {
            let is_kept = |chunk: &&[Value]| chunk.len() == *size as usize || !matches!(args.get(1), Some(Bool(false)));
            Value::list(vm.items(this)?.chunks(*size as usize).filter(is_kept).map(|chunk| Value::list(chunk.to_vec())))
        }
        ("step", [Int(step @ 1..), block @ ..]) => {
            let items = Value::list(vm.items(this)?.into_iter().step_by(*step as usize));
            Value::list(vm.mapped(&items, block.first())?)
        }
        ("combinations" | "eachCombination", [] | [Closure(_)]) => {
            Value::list(combinations(vm, this).and_then(|all| vm.mapped(&all, args.first()))?)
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
            Value::list(
                (0..rows.iter().map(Vec::len).min().unwrap_or(0))
                    .map(|column| Value::list(rows.iter().map(|row| row[column].clone()))),
            )
        }
        ("withIndex", [] | [Int(_)]) => Value::list(numbered(vm)?.map(|(item, index)| Value::list([item, index]))),
        ("indexed", [] | [Int(_)]) => Value::map(numbered(vm)?.map(|(item, index)| (index, item))),
        ("getIndices", []) => vm.binary(Operator::RangeExclusive, &Int(0), &this.size().into())?,
        ("toList", []) => Value::list(vm.items(this)?),
        ("toSet", []) => Value::set(vm.items(this)?, false),
        ("toArray", [] | [_]) => Value::array("Object", vm.items(this)?),
        ("clone" | "asImmutable", []) => this.similar(vm.items(this)?),
        ("asList" | "asSynchronized", []) => this.clone(),
        ("toListString" | "toArrayString", []) => vm.text(this)?.into(),
        _ => return ordering(vm, this, name, args),
    })
}
