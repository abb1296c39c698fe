//! Evaluating expressions.

use std::sync::Arc;

use super::{Frame, Slot, Vm};
use crate::ast::{Access, Expr, ExprKind, Member, Name, Operator, Variable};
use crate::{Closure, Map, Result, Thrown, UNKNOWN, Value};

/// Something that can be assigned to, with its receiver evaluated once.
pub(super) enum Place<'a> {
    Local(&'a Variable),
    Name(&'a Name),
    Member(Value, Name, &'a Member),
    Element(Value, Value),
}

impl Vm {
    pub(super) fn eval(&mut self, frame: &mut Frame, expr: &Expr) -> Result {
        match &expr.kind {
            ExprKind::Literal(value) => Ok(value.clone()),
            ExprKind::Local(variable) => self.local(frame, variable),
            ExprKind::Name(name) => {
                self.at = expr.at;
                self.name(frame, name, false).and_then(|value| self.refreshed(value))
            }
            ExprKind::This | ExprKind::Super => Ok(frame.this.clone()),
            ExprKind::Call(call) => self.eval_call(frame, call),
            ExprKind::Binary(operator, left, right) => self.eval_binary(frame, *operator, left, right),
            ExprKind::Assign(target, operator, value) => self.assign(frame, target, *operator, value),
            ExprKind::Increment { target, up, prefix } => self.increment(frame, target, *up, *prefix),
            ExprKind::Property(_) | ExprKind::Index(..) => {
                let place = self.place(frame, expr)?;
                self.read(frame, &place)
            }
            ExprKind::Closure(function) => Ok(Closure::capture(frame, function)),
            ExprKind::Template(pieces) => self.eval_all(frame, pieces).and_then(|pieces| self.interpolate(pieces)),
            ExprKind::Ternary(parts) => match self.test(frame, &parts[0])? {
                Some(verdict) => self.eval(frame, &parts[if verdict { 1 } else { 2 }]),
                None => Ok(UNKNOWN.into()),
            },
            _ => self.eval_uncommon(frame, expr),
        }
    }

    /// Apart from `eval`, whose frame on the native stack should be small.
    fn eval_uncommon(&mut self, frame: &mut Frame, expr: &Expr) -> Result {
        match &expr.kind {
            ExprKind::List(items) => self.eval_all(frame, items).map(Value::list),
            ExprKind::Map(entries) => self.eval_map(frame, entries),
            ExprKind::Qualified(path, otherwise) => self.qualified(frame, path, otherwise),
            ExprKind::MethodPointer(member) => {
                let target = self.eval(frame, &member.target)?;
                Ok(Closure::method(target, self.member_name(frame, &member.name)?))
            }
            ExprKind::New(ty, args) => {
                let (class, args) = (self.resolve(frame.class, &ty.0)?, self.eval_all(frame, args)?);
                self.at = expr.at;
                self.construct_within(&class, &args, Some(frame.this))
            }
            ExprKind::NewArray(ty, length) => {
                let length = self.eval(frame, length)?.to_long().max(0) as usize;
                self.room_for_items(length, length)?;
                Ok(Value::array(&ty.0, vec![super::casts::zero(Some(ty)); length]))
            }
            ExprKind::Not(value) => self.eval(frame, value).and_then(|value| self.verdict(value, true)),
            ExprKind::Unary(method, value) => self.eval(frame, value).and_then(|value| self.call(&value, method, &[])),
            ExprKind::Cast(ty, value) => {
                self.eval(frame, value).and_then(|value| self.cast(frame.class, &ty.0, value, false))
            }
            ExprKind::As(ty, value) => {
                self.eval(frame, value).and_then(|value| self.cast(frame.class, &ty.0, value, true))
            }
            ExprKind::InstanceOf(ty, value) => {
                let (value, class) = (self.eval(frame, value)?, self.resolve(frame.class, &ty.0)?);
                Ok(if self.is_unknown(&value) { UNKNOWN.into() } else { value.distance_to(&class).is_some().into() })
            }
            ExprKind::Unsupported(what) => self.gap(what),
            _ => Err(Thrown::new("GroovyRuntimeException", "`*` spreads only in a list or in arguments")),
        }
    }

    pub(super) fn eval_all(&mut self, frame: &mut Frame, items: &[Expr]) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            match &item.kind {
                ExprKind::Spread(list) => values.extend(self.eval(frame, list).and_then(|list| self.items(&list))?),
                _ => values.push(self.eval(frame, item)?),
            }
        }
        Ok(values)
    }

    fn eval_map(&mut self, frame: &mut Frame, entries: &[(Option<Expr>, Expr)]) -> Result {
        let map = Map::default();
        for (key, value) in entries {
            let key = key.as_ref().map(|key| self.eval(frame, key)).transpose()?;
            match (key, self.eval(frame, value)?) {
                (Some(key), value) => _ = map.insert(key, value),
                (None, Value::Map(other)) => {
                    other.entries().into_iter().for_each(|(key, value)| _ = map.insert(key, value))
                }
                (None, other) if self.is_unknown(&other) => self.guess(),
                (None, other) => return Err(self.cannot_cast(&other, "java.util.Map")),
            }
        }
        Ok(Value::Map(Arc::new(map)))
    }

    /// A value's truth as a `Boolean`, unless it is unknown.
    fn verdict(&mut self, value: Value, negated: bool) -> Result {
        Ok(if self.is_unknown(&value) { UNKNOWN.into() } else { (self.truth(&value)? != negated).into() })
    }

    fn eval_binary(&mut self, frame: &mut Frame, operator: Operator, left: &Expr, right: &Expr) -> Result {
        let first = self.eval(frame, left)?;
        match operator {
            Operator::Elvis if self.is_unknown(&first) || self.truth(&first)? => Ok(first),
            Operator::Elvis => self.eval(frame, right),
            Operator::And | Operator::Or => {
                let decides = |value: &Value| matches!(value, Value::Bool(it) if *it == (operator == Operator::Or));
                let first = self.verdict(first, false)?;
                if decides(&first) {
                    return Ok(first);
                }
                let second = self.eval(frame, right).and_then(|second| self.verdict(second, false))?;
                Ok(if self.is_unknown(&first) && !decides(&second) { first } else { second })
            }
            _ => self.eval(frame, right).and_then(|second| self.binary(operator, &first, &second)),
        }
    }

    fn local(&mut self, frame: &Frame, variable: &Variable) -> Result {
        self.refreshed(frame.slots[variable.slot].get())
    }

    pub(super) fn set_local(&mut self, frame: &mut Frame, variable: &Variable, value: Value) -> Result {
        let value = self.assignable(frame.class, variable.ty.as_ref(), value)?;
        match &mut frame.slots[variable.slot] {
            Slot::Own(own) => *own = value.clone(),
            Slot::Cell(cell) => *cell.lock() = value.clone(),
        }
        Ok(value)
    }

    pub(super) fn member_name(&mut self, frame: &mut Frame, name: &Expr) -> Result<Name> {
        match self.eval(frame, name)? {
            Value::Str(name) => Ok(name.shared().clone()),
            other => self.text(&other).map(Name::from),
        }
    }

    /// What stands before a dot, where a name that nothing has may be a class that we lack.
    pub(super) fn receiver(&mut self, frame: &mut Frame, target: &Expr) -> Result {
        let ExprKind::Name(name) = &target.kind else { return self.eval(frame, target) };
        self.at = target.at;
        self.name(frame, name, true).and_then(|value| self.refreshed(value))
    }

    fn place<'a>(&mut self, frame: &mut Frame, target: &'a Expr) -> Result<Place<'a>> {
        Ok(match &target.kind {
            ExprKind::Local(variable) => Place::Local(variable),
            ExprKind::Name(name) => Place::Name(name),
            ExprKind::Qualified(_, otherwise) => self.place(frame, otherwise)?,
            ExprKind::Property(member) => {
                let place = Place::Member(
                    self.receiver(frame, &member.target)?,
                    self.member_name(frame, &member.name)?,
                    member,
                );
                self.at = member.name.at;
                place
            }
            ExprKind::Index(target, index) => Place::Element(self.eval(frame, target)?, self.eval(frame, index)?),
            _ => return Err(Thrown::new("GroovyRuntimeException", "this cannot be assigned to")),
        })
    }

    fn read(&mut self, frame: &mut Frame, place: &Place) -> Result {
        match place {
            Place::Local(variable) => self.local(frame, variable),
            Place::Name(name) => self.name(frame, name, false),
            Place::Element(target, index) => self.index(target, index),
            Place::Member(target, name, member) => match member.access {
                Access::Safe | Access::Spread if target.is_null() => Ok(Value::Null),
                Access::Spread => self.spread(target, |vm, item| vm.get(item, name)),
                Access::Field if matches!(target, Value::Native(_)) => self.get(target, &format!("@{name}")),
                _ => match self.own_field(target, name, is_direct(frame, member))? {
                    Some(value) => Ok(value),
                    None => self.get(target, name),
                },
            },
        }
    }

    pub(super) fn spread(&mut self, target: &Value, mut each: impl FnMut(&mut Self, &Value) -> Result) -> Result {
        let values =
            self.items(target)?.into_iter().map(|item| if item.is_null() { Ok(item) } else { each(self, &item) });
        values.collect::<Result<Vec<_>>>().map(Value::list)
    }

    fn write(&mut self, frame: &mut Frame, place: &Place, value: Value) -> Result {
        match place {
            Place::Local(variable) => return self.set_local(frame, variable, value),
            Place::Name(name) => self.set_name(frame, name, &value)?,
            Place::Element(target, index) => self.set_index(target, index, &value)?,
            Place::Member(target, name, member) => match member.access {
                Access::Safe if target.is_null() => {}
                Access::Spread => _ = self.spread(target, |vm, item| vm.set(item, name, &value).map(Value::from))?,
                _ if is_direct(frame, member) && self.set_field(target, name, &value)? => {}
                _ => self.set(target, name, &value)?,
            },
        }
        Ok(value)
    }

    fn assign(&mut self, frame: &mut Frame, target: &Expr, operator: Option<Operator>, value: &Expr) -> Result {
        let Some(operator) = operator else {
            if let (ExprKind::Local(_) | ExprKind::Name(_), ExprKind::Binary(Operator::Plus, left, right)) =
                (&target.kind, &value.kind)
            {
                let (place, old) = (self.place(frame, target)?, self.eval(frame, left)?);
                return self.update(frame, &place, old, Operator::Plus, right);
            }
            let value = self.eval(frame, value)?;
            let ExprKind::List(targets) = &target.kind else {
                return self.place(frame, target).and_then(|place| self.write(frame, &place, value));
            };
            for (index, target) in targets.iter().enumerate() {
                let (place, item) = (self.place(frame, target)?, self.index(&value, &index.into())?);
                self.write(frame, &place, item)?;
            }
            return Ok(value);
        };
        let place = self.place(frame, target)?;
        let old = self.read(frame, &place)?;
        self.update(frame, &place, old, operator, value)
    }

    /// Assigns `old OPERATOR operand` to `place`.
    fn update(&mut self, frame: &mut Frame, place: &Place, old: Value, operator: Operator, operand: &Expr) -> Result {
        let operand = self.eval(frame, operand)?;
        let has_grown = operator == Operator::Plus && self.grow(frame, place, &old, &operand)?;
        let new = if has_grown { old } else { self.binary(operator, &old, &operand)? };
        self.write(frame, place, new)
    }

    fn increment(&mut self, frame: &mut Frame, target: &Expr, up: bool, prefix: bool) -> Result {
        let place = self.place(frame, target)?;
        let old = self.read(frame, &place)?;
        let new = match old {
            Value::Int(number) => Value::Int(number.wrapping_add(if up { 1 } else { -1 })),
            _ => self.call(&old, if up { "next" } else { "previous" }, &[])?,
        };
        self.write(frame, &place, new).map(|new| if prefix { new } else { old })
    }
}

/// Whether it goes straight to a field, past any getter or setter.
fn is_direct(frame: &Frame, member: &Member) -> bool {
    member.access == Access::Field || frame.closure.is_none() && matches!(member.target.kind, ExprKind::This)
}
