//! Evaluating expressions. Assignments are in `assignments`.

use std::sync::Arc;

use super::{Frame, Vm};
use crate::ast::{Expr, ExprKind, Name, Operator, Variable};
use crate::{Closure, Map, Result, Thrown, Unknown, Value};

impl Vm {
    pub(super) fn eval(&mut self, frame: &mut Frame, expr: &Expr) -> Result {
        match &expr.kind {
            ExprKind::Literal(value) => Ok(value.clone()),
            ExprKind::Local(variable) => self.local(frame, variable),
            ExprKind::Name(name) => {
                self.at = expr.at;
                let value = self.get_name(frame, name, false)?;
                self.refresh_gstring(value)
            }
            ExprKind::This | ExprKind::Super => Ok(frame.this.clone()),
            ExprKind::Call(call) => self.eval_call(frame, call).map(|value| self.tracked(value)),
            ExprKind::Binary(operator, left, right) => self.eval_binary(frame, *operator, left, right),
            ExprKind::Assign(target, operator, value) => self.assign(frame, target, *operator, value),
            ExprKind::Increment { target, up, prefix } => self.increment(frame, target, *up, *prefix),
            ExprKind::Property(_) | ExprKind::Index(..) => {
                let lvalue = self.lvalue(frame, expr)?;
                self.read(frame, &lvalue).map(|value| self.tracked(value))
            }
            ExprKind::Closure(function) => Ok(Closure::capture(self, frame, function)),
            ExprKind::Template(pieces) => self.eval_all(frame, pieces).and_then(|pieces| self.interpolate(pieces)),
            ExprKind::Ternary(parts) => match self.eval_condition(frame, &parts[0])? {
                Some(true) => self.eval(frame, &parts[1]),
                Some(false) => self.eval(frame, &parts[2]),
                None => Ok(Unknown.into()),
            },
            _ => self.eval_uncommon(frame, expr),
        }
    }

    /// These cases are kept out of `eval`, which recurses and so should have a small frame on the native stack.
    fn eval_uncommon(&mut self, frame: &mut Frame, expr: &Expr) -> Result {
        match &expr.kind {
            ExprKind::List(items) => self.eval_all(frame, items).map(Value::list),
            ExprKind::Map(entries) => self.eval_map(frame, entries),
            ExprKind::Qualified(path, otherwise) => self.eval_qualified(frame, path, otherwise),
            ExprKind::MethodPointer(member) => {
                let target = self.eval(frame, &member.target)?;
                Ok(Closure::method(target, self.member_name(frame, &member.name)?))
            }
            ExprKind::New(ty, args) => {
                let class = self.resolve_class(frame.class, &ty.0)?;
                let args = self.eval_all(frame, args)?;
                self.at = expr.at;
                self.construct_within(&class, &args, Some(frame.this)).map(|value| self.tracked(value))
            }
            ExprKind::Anonymous(class) => self.eval_anonymous(frame, class),
            ExprKind::NewArray(ty, length) => {
                let length = self.eval(frame, length)?.to_long().max(0) as usize;
                self.reserve_items(length, length)?;
                Ok(Value::array(&ty.0, vec![super::casts::default_value(Some(ty)); length]))
            }
            ExprKind::Not(value) => {
                let value = self.eval(frame, value)?;
                Ok(match self.boolean_or_unknown(value)? {
                    Value::Bool(truth) => Value::Bool(!truth),
                    unknown => unknown,
                })
            }
            ExprKind::Unary(method, value) => {
                let value = self.eval(frame, value)?;
                self.call(&value, method, &[])
            }
            ExprKind::Cast(ty, value) | ExprKind::As(ty, value) => {
                let explicit = matches!(expr.kind, ExprKind::As(..));
                let value = self.eval(frame, value)?;
                self.cast(frame.class, &ty.0, value, explicit)
            }
            ExprKind::InstanceOf(ty, value) => {
                let value = self.eval(frame, value)?;
                let class = self.resolve_class(frame.class, &ty.0)?;
                Ok(if self.is_unknown(&value) { Unknown.into() } else { value.distance_to(&class).is_some().into() })
            }
            ExprKind::Unsupported(what) => self.unsupported(what),
            _ => Err(Thrown::new("GroovyRuntimeException", "`*` spreads only in a list or in arguments")),
        }
    }

    /// Evaluates arguments or a list's items in order, expanding each `*list`.
    pub(super) fn eval_all(&mut self, frame: &mut Frame, items: &[Expr]) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            match &item.kind {
                ExprKind::Spread(list) => {
                    let list = self.eval(frame, list)?;
                    values.extend(self.items(&list)?);
                }
                _ => values.push(self.eval(frame, item)?),
            }
        }
        Ok(values)
    }

    fn eval_map(&mut self, frame: &mut Frame, entries: &[(Option<Expr>, Expr)]) -> Result {
        let map = Map::default();
        for (key, value) in entries {
            if let Some(key) = key {
                let key = self.eval(frame, key)?;
                map.insert(key, self.eval(frame, value)?);
                continue;
            }
            // An entry with no key is `*: other`.
            match self.eval(frame, value)? {
                Value::Map(other) => map.insert_all(other.entries()),
                other if self.is_unknown(&other) => self.record_guess(),
                other => return Err(self.cannot_cast(&other, "java.util.Map")),
            }
        }
        Ok(Value::Map(Arc::new(map)))
    }

    /// A value's Groovy truth as a `Boolean`. An unknown value stays unknown.
    fn boolean_or_unknown(&mut self, value: Value) -> Result {
        Ok(if self.is_unknown(&value) { Unknown.into() } else { self.truth(&value)?.into() })
    }

    fn eval_binary(&mut self, frame: &mut Frame, operator: Operator, left: &Expr, right: &Expr) -> Result {
        let first = self.eval(frame, left)?;
        match operator {
            Operator::Elvis if self.is_unknown(&first) || self.truth(&first)? => Ok(first),
            Operator::Elvis => self.eval(frame, right),
            Operator::And | Operator::Or => {
                // `true` decides an `||` and `false` decides an `&&`, even if the other operand is unknown.
                let decides = |value: &Value| matches!(value, Value::Bool(it) if *it == (operator == Operator::Or));
                let first = self.boolean_or_unknown(first)?;
                if decides(&first) {
                    return Ok(first);
                }
                let second = self.eval(frame, right)?;
                let second = self.boolean_or_unknown(second)?;
                Ok(if self.is_unknown(&first) && !decides(&second) { first } else { second })
            }
            _ => {
                let second = self.eval(frame, right)?;
                self.at = left.at.to(right.at);
                self.binary(operator, &first, &second).map(|value| self.tracked(value))
            }
        }
    }

    pub(super) fn local(&mut self, frame: &Frame, variable: &Variable) -> Result {
        self.refresh_gstring(frame.slots[variable.slot].get())
    }

    pub(super) fn member_name(&mut self, frame: &mut Frame, name: &Expr) -> Result<Name> {
        match self.eval(frame, name)? {
            Value::Str(name) => Ok(name.shared().clone()),
            other => self.text(&other).map(Name::from),
        }
    }

    /// Evaluates what stands before a dot. There, an undefined name may be a class that does not exist here.
    pub(super) fn receiver(&mut self, frame: &mut Frame, target: &Expr) -> Result {
        let ExprKind::Name(name) = &target.kind else { return self.eval(frame, target) };
        self.at = target.at;
        let value = self.get_name(frame, name, true)?;
        self.refresh_gstring(value)
    }

    /// Implements `*.` by calling `each` on every item of `target`. A null item stays null.
    pub(super) fn spread(&mut self, target: &Value, mut each: impl FnMut(&mut Self, &Value) -> Result) -> Result {
        let mut values = self.items(target)?;
        for value in &mut values {
            if !value.is_null() {
                *value = each(self, value)?;
            }
        }
        Ok(Value::list(values))
    }
}
