//! The methods that iterate over any object with a closure, such as `each`, `collect` and `find`.

use super::items::Partition;
use super::{MethodResult, first_match, iterators, returning};
use crate::Value::{self, Closure, Int};
use crate::{Map, Result, Thrown, Vm};

pub fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    // On a script, a call with no closure, such as `find()`, means one of its own methods or steps.
    if matches!(this, Value::Object(_)) && !matches!(args.last(), Some(Closure(_))) {
        return Ok(None);
    }
    first_match!(visit(vm, this, name, args), transform(vm, this, name, args), select(vm, this, name, args))
}

/// The methods that only go through the items.
fn visit(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    let block = args.last();
    returning(match (name, args) {
        ("each" | "forEach", [Closure(_)]) => {
            for item in vm.iterate(this)? {
                vm.apply(block, &item)?;
            }
            this.clone()
        }
        ("reverseEach", [Closure(_)]) => {
            for item in vm.items(this)?.iter().rev() {
                vm.apply(block, item)?;
            }
            this.clone()
        }
        ("eachWithIndex", [block @ Closure(_)]) => {
            for (index, item) in vm.iterate(this)?.enumerate() {
                vm.apply_among(block, &[], &item, &[index.into()])?;
            }
            this.clone()
        }
        ("iterator", []) => iterators::iterator(this, vm.items(this)?),
        ("stream", []) => iterators::stream(vm.items(this)?),
        _ => return Ok(None),
    })
}

/// The methods that build a value from the closure's results.
fn transform(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    let block = args.last();
    returning(match (name, args) {
        ("collect", [] | [Closure(_)]) => Value::list(vm.map_items(this, block)?),
        ("collect", [into, Closure(_)]) => {
            let results = Value::list(vm.map_items(this, block)?);
            vm.call(into, "addAll", &[results])?;
            into.clone()
        }
        ("collectMany", [Closure(_)]) => {
            let mut all = vec![];
            for part in vm.map_items(this, block)? {
                all.extend(vm.items(&part)?);
                vm.reserve_items(all.len(), 0)?;
            }
            Value::list(all)
        }
        ("collectEntries", [] | [Closure(_)] | [Value::Map(_), Closure(_)]) => {
            let map = args.first().and_then(Value::as_map).cloned().unwrap_or_default();
            for part in vm.map_items(this, block)? {
                if let Some(entries) = part.as_map() {
                    map.insert_all(entries.entries());
                } else if let Some((key, value)) = part.as_pair() {
                    map.insert(key, value);
                } else {
                    return Err(vm.cannot_cast(&part, "java.util.Map$Entry"));
                }
            }
            Value::Map(map)
        }
        ("findResults", [Closure(_)]) => Value::list(vm.map_items(this, block)?.into_iter().filter(|it| !it.is_null())),
        ("findResult", [default @ .., Closure(_)]) if default.len() <= 1 => {
            for item in vm.iterate(this)? {
                let result = vm.apply(block, &item)?;
                if !result.is_null() {
                    return returning(result);
                }
            }
            default.first().cloned().into()
        }
        ("inject", [start @ .., block @ Closure(_)]) if start.len() <= 1 => {
            let mut items = start.iter().cloned().chain(vm.items(this)?);
            let Some(first) = items.next() else {
                return Err(Thrown::new("NoSuchElementException", "Cannot call inject() on an empty collection"));
            };
            items.try_fold(first, |total, item| vm.apply_among(block, &[total], &item, &[]))?
        }
        ("groupBy", [by @ Closure(_)]) if this.as_map().is_some() => {
            group(vm, this, by, |members| this.similar_collection(members))?
        }
        ("groupBy", [by @ Closure(_)]) => group(vm, this, by, Value::list)?,
        ("countBy", [by @ Closure(_)]) => group(vm, this, by, |members| members.len().into())?,
        _ => return Ok(None),
    })
}

/// The methods that use the closure as a test of each item.
fn select(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    let test = args.last();
    let partition = |vm: &mut Vm| vm.partition(this, |vm, item| vm.satisfies_or_is_true(test, item));
    let first_with_truth = |vm: &mut Vm, truth: bool| {
        let items = vm.iterate(this)?.enumerate();
        find_first(vm, items, test, truth)
    };
    let index_of = |found: Option<(usize, Value)>| found.map_or(Int(-1), |(index, _)| index.into());
    returning(match (name, args) {
        ("findAll" | "grep", []) | ("findAll", [Closure(_)]) => this.similar_collection(partition(vm)?.matching),
        ("grep", [case]) => this.similar_collection(vm.partition(this, |vm, item| vm.is_case(case, item))?.matching),
        ("split", [Closure(_)]) => {
            let Partition { matching, rest } = partition(vm)?;
            Value::list([Value::list(matching), Value::list(rest)])
        }
        ("count", [Closure(_)]) => partition(vm)?.matching.len().into(),
        ("find", [] | [Closure(_)]) => first_with_truth(vm, true)?.map(|(_, item)| item).into(),
        ("any", [] | [Closure(_)]) => first_with_truth(vm, true)?.is_some().into(),
        ("every", [] | [Closure(_)]) => first_with_truth(vm, false)?.is_none().into(),
        ("findIndexOf", [Closure(_)]) => index_of(first_with_truth(vm, true)?),
        ("findLastIndexOf", [Closure(_)]) => {
            let backwards = vm.items(this)?.into_iter().enumerate().rev();
            index_of(find_first(vm, backwards, test, true)?)
        }
        ("findIndexValues", [Closure(_)]) => {
            let mut indices = vec![];
            for (index, result) in vm.map_items(this, test)?.iter().enumerate() {
                if vm.truth(result)? {
                    indices.push(index);
                }
            }
            Value::list(indices)
        }
        ("takeWhile" | "dropWhile", [Closure(_)]) => {
            let mut items = vm.items(this)?;
            let end = first_with_truth(vm, false)?.map_or(items.len(), |(index, _)| index.min(items.len()));
            let rest = items.split_off(end);
            this.similar_collection(if name == "takeWhile" { items } else { rest })
        }
        _ => return Ok(None),
    })
}

/// The first item for which the result of `test` is `truth`, with its index.
fn find_first(
    vm: &mut Vm,
    items: impl Iterator<Item = (usize, Value)>,
    test: Option<&Value>,
    truth: bool,
) -> Result<Option<(usize, Value)>> {
    for (index, item) in items {
        if vm.satisfies_or_is_true(test, &item)? == truth {
            return Ok(Some((index, item)));
        }
    }
    Ok(None)
}

/// A map from each result of the closure `by` to a summary of the items that gave it.
fn group(vm: &mut Vm, this: &Value, by: &Value, summarize: impl Fn(Vec<Value>) -> Value) -> Result {
    let groups = Map::default();
    for item in vm.items(this)? {
        let key = vm.apply(Some(by), &item)?;
        if let Some(Value::List(members)) = groups.get(key.clone()) {
            members.items.lock().push(item);
        } else {
            groups.insert(key, Value::list([item]));
        }
    }
    Ok(Value::map(groups.entries().into_iter().map(|(key, members)| (key, summarize(members.elements())))))
}
