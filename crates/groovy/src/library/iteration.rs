//! Going through a value's items with a closure. In Groovy every object can be gone through.

use super::{Answer, answer};
use crate::Value::{self, Closure, Int};
use crate::{Map, Result, Thrown, UNKNOWN, Vm};

impl Value {
    /// Of a collection.
    pub(crate) fn size(&self) -> Option<usize> {
        match self {
            Value::List(list) => Some(list.items.lock().len()),
            Value::Set(map) | Value::Map(map) => Some(map.len()),
            Value::Range(range) => Some(range.len()),
            _ => None,
        }
    }

    /// A list's items; nothing for anything else.
    pub fn elements(&self) -> Vec<Value> {
        if let Value::List(list) = self { list.to_vec() } else { vec![] }
    }

    /// The key and value of an entry, or of a list of two.
    pub(crate) fn as_pair(&self) -> Option<(Value, Value)> {
        match self {
            Value::Entry(entry) => Some(entry.pair.get()),
            _ => <[Value; 2]>::try_from(self.elements()).ok().map(Into::into),
        }
    }

    /// A collection like this one, holding `items`.
    pub(crate) fn similar(&self, items: Vec<Value>) -> Value {
        match self {
            Value::Set(set) => Value::set(items, set.sorted),
            Value::Map(map) => Value::Map(Map::of(items.iter().filter_map(Value::as_pair), map.sorted)),
            _ => Value::list(items),
        }
    }
}

impl Vm {
    /// What `for` goes through.
    pub fn items(&mut self, value: &Value) -> Result<Vec<Value>> {
        let size = value.size().or(value.as_str().map(str::len)).unwrap_or(0);
        self.room_for_items(size, size)?;
        Ok(match value {
            Value::Null => vec![],
            _ if self.is_unknown(value) => {
                self.guess();
                vec![UNKNOWN.into()]
            }
            Value::List(list) => list.to_vec(),
            Value::Set(set) => set.keys(),
            Value::Map(map) => {
                map.entries().into_iter().map(|(key, value)| Value::entry(key, value, Some(map))).collect()
            }
            Value::Range(range) => (0..size).map(|index| range.at(index)).collect(),
            Value::Str(_) | Value::GStr(_) => {
                value.as_str().unwrap_or_default().chars().map(|c| c.to_string().into()).collect()
            }
            Value::Class(class) if class.is_enum() => self.call(value, "values", &[])?.elements(),
            Value::Native(object) => {
                object.call(self, value, "toList", &[])?.map_or_else(|| vec![value.clone()], |it| it.elements())
            }
            Value::Object(object)
                if let Some(iterator) = self.call_declared(value, &object.class, "iterator", &[])? =>
            {
                self.deeper(|vm| vm.items(&iterator))?
            }
            _ => vec![value.clone()],
        })
    }

    /// Like `items`, but a range takes no memory.
    pub(crate) fn iterate(&mut self, value: &Value) -> Result<Box<dyn Iterator<Item = Value>>> {
        let Value::Range(range) = value.clone() else { return Ok(Box::new(self.items(value)?.into_iter())) };
        Ok(Box::new((0..range.len()).map(move |index| range.at(index))))
    }

    /// Calls `block` on an item, between other arguments. An entry is split if there are parameters enough.
    pub(crate) fn apply_among(&mut self, block: &Value, before: &[Value], item: &Value, after: &[Value]) -> Result {
        match (block, item) {
            (Closure(closure), Value::Entry(entry)) if closure.arity() == before.len() + 2 + after.len() => {
                self.invoke(block, &[before, &<[Value; 2]>::from(entry.pair.get()), after].concat())
            }
            _ if before.is_empty() && after.is_empty() => self.invoke(block, std::slice::from_ref(item)),
            _ => self.invoke(block, &[before, std::slice::from_ref(item), after].concat()),
        }
    }

    pub(crate) fn apply(&mut self, block: Option<&Value>, item: &Value) -> Result {
        block.map_or_else(|| Ok(item.clone()), |block| self.apply_among(block, &[], item, &[]))
    }

    pub(crate) fn holds(&mut self, test: &Value, item: &Value) -> Result<bool> {
        self.passes(Some(test), item)
    }

    fn passes(&mut self, test: Option<&Value>, item: &Value) -> Result<bool> {
        self.apply(test, item).and_then(|verdict| self.truth(&verdict))
    }

    pub(crate) fn mapped(&mut self, this: &Value, block: Option<&Value>) -> Result<Vec<Value>> {
        self.items(this)?.iter().map(|item| self.apply(block, item)).collect()
    }

    /// The items that pass, and the rest.
    pub(crate) fn partition(
        &mut self,
        this: &Value,
        mut test: impl FnMut(&mut Vm, &Value) -> Result<bool>,
    ) -> Result<(Vec<Value>, Vec<Value>)> {
        let mut parts = (vec![], vec![]);
        for item in self.items(this)? {
            if test(self, &item)? { &mut parts.0 } else { &mut parts.1 }.push(item);
        }
        Ok(parts)
    }

    /// The first item whose verdict is `wanted`, with its place.
    fn seek(
        &mut self,
        items: impl Iterator<Item = (usize, Value)>,
        test: Option<&Value>,
        wanted: bool,
    ) -> Result<Option<(usize, Value)>> {
        for (index, item) in items {
            if self.passes(test, &item)? == wanted {
                return Ok(Some((index, item)));
            }
        }
        Ok(None)
    }
}

fn group(vm: &mut Vm, this: &Value, by: &Value, summarize: impl Fn(Vec<Value>) -> Value) -> Result {
    let groups = Map::default();
    for item in vm.items(this)? {
        let key = vm.apply(Some(by), &item)?;
        match groups.get(key.clone()) {
            Some(Value::List(members)) => members.items.lock().push(item),
            _ => _ = groups.insert(key, Value::list([item])),
        }
    }
    Ok(Value::map(groups.entries().into_iter().map(|(key, members)| (key, summarize(members.elements())))))
}

pub fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Answer {
    // A script's calls with no closure, such as `find()`, are its own methods or steps.
    if matches!(this, Value::Object(_)) && !matches!(args.last(), Some(Closure(_))) {
        return Ok(None);
    }
    let (block, items) = (args.last(), |vm: &mut Vm| vm.iterate(this).map(Iterator::enumerate));
    let place = |found: Option<(usize, Value)>| found.map_or(Int(-1), |(index, _)| index.into());
    answer(match (name, args) {
        ("each" | "forEach", [Closure(_)]) => {
            items(vm)?.try_for_each(|(_, item)| vm.apply(block, &item).map(drop)).map(|()| this.clone())?
        }
        ("reverseEach", [Closure(_)]) => {
            vm.items(this)?.iter().rev().try_for_each(|item| vm.apply(block, item).map(drop)).map(|()| this.clone())?
        }
        ("eachWithIndex", [block @ Closure(_)]) => {
            items(vm)?.try_for_each(|(index, item)| vm.apply_among(block, &[], &item, &[index.into()]).map(drop))?;
            this.clone()
        }
        ("collect", [] | [Closure(_)]) => Value::list(vm.mapped(this, block)?),
        ("collect", [into, Closure(_)]) => {
            vm.mapped(this, block).and_then(|all| vm.call(into, "addAll", &[Value::list(all)])).map(|_| into.clone())?
        }
        ("collectMany", [Closure(_)]) => {
            let mut all = vec![];
            for part in vm.mapped(this, block)? {
                all.extend(vm.items(&part)?);
                vm.room_for_items(all.len(), 0)?;
            }
            Value::list(all)
        }
        ("collectEntries", [] | [Closure(_)] | [Value::Map(_), Closure(_)]) => {
            let map = args.first().and_then(Value::as_map).cloned().unwrap_or_default();
            for part in vm.mapped(this, block)? {
                let entries = part.as_map().map(|it| it.entries()).or_else(|| Some(vec![part.as_pair()?]));
                entries
                    .ok_or_else(|| vm.cannot_cast(&part, "java.util.Map$Entry"))?
                    .into_iter()
                    .for_each(|(key, value)| _ = map.insert(key, value));
            }
            Value::Map(map)
        }
        ("findAll" | "grep", []) | ("findAll", [Closure(_)]) => {
            this.similar(vm.partition(this, |vm, item| vm.passes(block, item))?.0)
        }
        ("grep", [case]) => this.similar(vm.partition(this, |vm, item| vm.is_case(case, item))?.0),
        ("split", [Closure(_)]) => {
            Value::list(<[_; 2]>::from(vm.partition(this, |vm, item| vm.passes(block, item))?).map(Value::list))
        }
        ("count", [Closure(_)]) => vm.partition(this, |vm, item| vm.passes(block, item))?.0.len().into(),
        ("find", [] | [Closure(_)]) => {
            items(vm).and_then(|all| vm.seek(all, block, true))?.map(|(_, item)| item).into()
        }
        ("any", [] | [Closure(_)]) => items(vm).and_then(|all| vm.seek(all, block, true))?.is_some().into(),
        ("every", [] | [Closure(_)]) => items(vm).and_then(|all| vm.seek(all, block, false))?.is_none().into(),
        ("findIndexOf", [Closure(_)]) => place(items(vm).and_then(|all| vm.seek(all, block, true))?),
        ("findLastIndexOf", [Closure(_)]) => {
            place(vm.items(this).and_then(|all| vm.seek(all.into_iter().enumerate().rev(), block, true))?)
        }
        ("findIndexValues", [Closure(_)]) => {
            let verdicts = vm.mapped(this, block)?.iter().map(|it| vm.truth(it)).collect::<Result<Vec<_>>>()?;
            Value::list((0..verdicts.len()).filter(|index| verdicts[*index]))
        }
        ("takeWhile" | "dropWhile", [Closure(_)]) => {
            let (mut all, end) = (vm.items(this)?, items(vm).and_then(|all| vm.seek(all, block, false))?);
            let rest = all.split_off(end.map_or(all.len(), |(index, _)| index.min(all.len())));
            this.similar(if name == "takeWhile" { all } else { rest })
        }
        ("findResults", [Closure(_)]) => Value::list(vm.mapped(this, block)?.into_iter().filter(|it| !it.is_null())),
        ("findResult", [Closure(_)] | [_, Closure(_)]) => {
            let found = items(vm)?.map(|(_, item)| vm.apply(block, &item)).find(|it| !matches!(it, Ok(Value::Null)));
            found.transpose()?.or_else(|| args[..args.len() - 1].first().cloned()).into()
        }
        ("inject", [start @ .., block @ Closure(_)]) if start.len() <= 1 => {
            let mut all = start.iter().cloned().chain(vm.items(this)?);
            let first = all
                .next()
                .ok_or_else(|| Thrown::new("NoSuchElementException", "Cannot call inject() on an empty collection"))?;
            all.try_fold(first, |total, item| vm.apply_among(block, &[total], &item, &[]))?
        }
        ("groupBy", [by @ Closure(_)]) => {
            group(
                vm,
                this,
                by,
                |members| if this.as_map().is_some() { this.similar(members) } else { Value::list(members) },
            )?
        }
        ("countBy", [by @ Closure(_)]) => group(vm, this, by, |members| members.len().into())?,
        ("iterator", []) => super::iterators::iterator(this, vm.items(this)?),
        ("stream", []) => super::iterators::stream(vm.items(this)?),
        _ => return Ok(None),
    })
}
