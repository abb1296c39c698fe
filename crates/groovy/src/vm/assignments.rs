//! Reading and assigning to variables, properties and elements: `=`, `+=` and the like, `++` and `--`.

use super::{Frame, Slot, Vm};
use crate::ast::{Access, Expr, ExprKind, Member, Name, Operator, Variable};
use crate::{Result, Thrown, Value};

/// Something that can be assigned to. Its receiver is already evaluated, so that `a().b += 1` calls `a` once.
pub(super) enum LValue<'a> {
    Local(&'a Variable),
    Name(&'a Name),
    /// A receiver, a property's name, and the access as it is written.
    Member(Value, Name, &'a Member),
    /// A receiver and an index.
    Element(Value, Value),
}

impl Vm {
    pub(super) fn set_local(&mut self, frame: &mut Frame, variable: &Variable, value: Value) -> Result {
        let value = self.coerce(frame.class, variable.ty.as_ref(), value)?;
        self.note_variable(&variable.name, &value);
        match &mut frame.slots[variable.slot] {
            Slot::Own(own) => *own = value.clone(),
            Slot::Cell(cell) => *cell.lock() = value.clone(),
        }
        Ok(value)
    }

    pub(super) fn lvalue<'a>(&mut self, frame: &mut Frame, target: &'a Expr) -> Result<LValue<'a>> {
        Ok(match &target.kind {
            ExprKind::Local(variable) => LValue::Local(variable),
            ExprKind::Name(name) => LValue::Name(name),
            ExprKind::Qualified(_, otherwise) => self.lvalue(frame, otherwise)?,
            ExprKind::Property(member) => {
                let receiver = self.receiver(frame, &member.target)?;
                let name = self.member_name(frame, &member.name)?;
                self.at = member.name.at;
                LValue::Member(receiver, name, member)
            }
            ExprKind::Index(target, index) => LValue::Element(self.eval(frame, target)?, self.eval(frame, index)?),
            _ => return Err(Thrown::new("GroovyRuntimeException", "this cannot be assigned to")),
        })
    }

    pub(super) fn read(&mut self, frame: &mut Frame, lvalue: &LValue) -> Result {
        match lvalue {
            LValue::Local(variable) => self.local(frame, variable),
            LValue::Name(name) => self.get_name(frame, name, false),
            LValue::Element(target, index) => self.index(target, index),
            LValue::Member(target, name, member) => match member.access {
                Access::Safe | Access::Spread if target.is_null() => Ok(Value::Null),
                Access::Spread => self.spread(target, |vm, item| vm.get(item, name)),
                Access::Field if matches!(target, Value::Native(_)) => self.get(target, &format!("@{name}")),
                _ if is_field_access(frame, member) => match self.get_field(target, name)? {
                    Some(value) => Ok(value),
                    None => self.get(target, name),
                },
                _ => self.get(target, name),
            },
        }
    }

    fn write(&mut self, frame: &mut Frame, lvalue: &LValue, value: Value) -> Result {
        match lvalue {
            LValue::Local(variable) => return self.set_local(frame, variable, value),
            LValue::Name(name) => {
                self.note_variable(name, &value);
                self.set_name(frame, name, &value)?;
            }
            LValue::Element(target, index) => self.set_index(target, index, &value)?,
            LValue::Member(target, name, member) => match member.access {
                Access::Safe if target.is_null() => {}
                Access::Spread => {
                    self.spread(target, |vm, item| vm.set(item, name, &value).map(Value::from))?;
                }
                _ => {
                    let is_set =
                        if is_field_access(frame, member) { self.set_field(target, name, &value)? } else { false };
                    if !is_set {
                        self.set(target, name, &value)?;
                    }
                }
            },
        }
        Ok(value)
    }

    pub(super) fn assign(
        &mut self,
        frame: &mut Frame,
        target: &Expr,
        operator: Option<Operator>,
        value: &Expr,
    ) -> Result {
        if let Some(operator) = operator {
            let lvalue = self.lvalue(frame, target)?;
            let old = self.read(frame, &lvalue)?;
            return self.update(frame, &lvalue, old, operator, value);
        }
        // `x = x + y` can grow a collection in place, just as `x += y` can.
        if matches!(target.kind, ExprKind::Local(_) | ExprKind::Name(_))
            && let ExprKind::Binary(Operator::Plus, left, right) = &value.kind
        {
            let lvalue = self.lvalue(frame, target)?;
            let old = self.eval(frame, left)?;
            return self.update(frame, &lvalue, old, Operator::Plus, right);
        }
        let value = self.eval(frame, value)?;
        if let ExprKind::List(targets) = &target.kind {
            return self.assign_each(frame, targets, value);
        }
        let lvalue = self.lvalue(frame, target)?;
        self.write(frame, &lvalue, value)
    }

    /// Evaluates `(a, b) = value`.
    fn assign_each(&mut self, frame: &mut Frame, targets: &[Expr], value: Value) -> Result {
        for (index, target) in targets.iter().enumerate() {
            let lvalue = self.lvalue(frame, target)?;
            let item = self.index(&value, &index.into())?;
            self.write(frame, &lvalue, item)?;
        }
        Ok(value)
    }

    /// Assigns the result of `old OPERATOR operand` to `lvalue`.
    fn update(&mut self, frame: &mut Frame, lvalue: &LValue, old: Value, operator: Operator, operand: &Expr) -> Result {
        let operand = self.eval(frame, operand)?;
        let has_grown =
            if operator == Operator::Plus { self.grow_in_place(frame, lvalue, &old, &operand)? } else { false };
        let new = if has_grown { old } else { self.binary(operator, &old, &operand)? };
        self.write(frame, lvalue, new)
    }

    pub(super) fn increment(&mut self, frame: &mut Frame, target: &Expr, up: bool, prefix: bool) -> Result {
        let lvalue = self.lvalue(frame, target)?;
        let old = self.read(frame, &lvalue)?;
        let new = match old {
            Value::Int(number) => Value::Int(number.wrapping_add(if up { 1 } else { -1 })),
            _ => self.call(&old, if up { "next" } else { "previous" }, &[])?,
        };
        let new = self.write(frame, &lvalue, new)?;
        Ok(if prefix { new } else { old })
    }
}

/// Whether the access bypasses any getter or setter, as `a.@b` does, and `this.b` outside a closure.
fn is_field_access(frame: &Frame, member: &Member) -> bool {
    member.access == Access::Field || (frame.closure.is_none() && matches!(member.target.kind, ExprKind::This))
}
