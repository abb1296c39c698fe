//! Running statements.

use super::{Frame, Slot, Vm};
use crate::ast::{Catch, Expr, Name, Stmt, StmtKind, Variable};
use crate::{Result, Thrown, UNKNOWN, Value};

pub(super) enum Flow {
    /// With the statement's value, which is the function's if it comes last.
    Next(Value),
    Return(Value),
    Break(Option<Name>),
    Continue(Option<Name>),
}

const DONE: Flow = Flow::Next(Value::Null);

impl Flow {
    /// What ends the loop called `label`, if this outcome of its body does.
    fn leaving(self, label: Option<&Name>) -> Option<Flow> {
        let is_ours = |target: &Option<Name>| target.is_none() || target.as_ref() == label;
        match &self {
            Flow::Next(_) => None,
            Flow::Continue(target) if is_ours(target) => None,
            Flow::Break(target) if is_ours(target) => Some(DONE),
            _ => Some(self),
        }
    }
}

impl Vm {
    pub(super) fn block(&mut self, frame: &mut Frame, statements: &[Stmt]) -> Result<Flow> {
        let mut flow = DONE;
        for statement in statements {
            // A value that lingered here would make `+=` copy it.
            drop(flow);
            flow = self.execute(frame, statement, None)?;
            if !matches!(flow, Flow::Next(_)) {
                break;
            }
        }
        Ok(flow)
    }

    pub(super) fn declare(&mut self, frame: &mut Frame, variable: &Variable, value: Value) -> Result {
        let value = self.assignable(frame.class, variable.ty.as_ref(), value)?;
        frame.slots[variable.slot] = Slot::Own(value.clone());
        Ok(value)
    }

    fn execute(&mut self, frame: &mut Frame, statement: &Stmt, label: Option<&Name>) -> Result<Flow> {
        self.at = statement.at;
        match &statement.kind {
            StmtKind::Expr(value) => self.eval(frame, value).map(Flow::Next),
            StmtKind::Block(body) => self.block(frame, body),
            StmtKind::Return(None) => Ok(Flow::Return(Value::Null)),
            StmtKind::Return(Some(value)) => self.eval(frame, value).map(Flow::Return),
            StmtKind::Break(target) => Ok(Flow::Break(target.clone())),
            StmtKind::Continue(target) => Ok(Flow::Continue(target.clone())),
            StmtKind::Labelled(label, body) => self.execute(frame, body, Some(label)),
            StmtKind::If(test, then, otherwise) => match (self.test(frame, test)?, otherwise) {
                (Some(true), _) => self.execute(frame, then, None),
                (Some(false), Some(otherwise)) => self.execute(frame, otherwise, None),
                (Some(false), None) => Ok(DONE),
                (None, _) => {
                    let otherwise = otherwise.as_deref().map_or(&[][..], std::slice::from_ref);
                    self.every_way(frame, [std::slice::from_ref(&**then), otherwise])
                }
            },
            StmtKind::Declare(all) => self.declare_all(frame, all).map(Flow::Next),
            StmtKind::Unpack(variables, value) => self.unpack(frame, variables, value).map(Flow::Next),
            StmtKind::Loop { start, test, update, body } => {
                if let Some(start) = start {
                    self.execute(frame, start, None)?;
                }
                self.repeat(frame, test.as_ref(), update, body, label)
            }
            StmtKind::ForIn(variable, items, body) => self.for_in(frame, variable, items, body, label),
            StmtKind::Switch(value, cases) => self.switch(frame, value, cases),
            StmtKind::Try { body, catches, finally } => self.attempt(frame, body, catches, finally),
            StmtKind::Throw(value) => Err(self.exception(frame, value)?),
            StmtKind::Assert(test, message) => self.assert(frame, test, message.as_ref()),
        }
    }

    fn declare_all(&mut self, frame: &mut Frame, all: &[(Variable, Option<Expr>)]) -> Result {
        all.iter().try_fold(Value::Null, |_, (variable, value)| {
            let value = match value {
                Some(value) => self.eval(frame, value)?,
                None => super::casts::zero(variable.ty.as_ref()),
            };
            self.declare(frame, variable, value)
        })
    }

    fn unpack(&mut self, frame: &mut Frame, variables: &[Variable], value: &Expr) -> Result {
        let value = self.eval(frame, value)?;
        for (index, variable) in variables.iter().enumerate() {
            let item = self.index(&value, &index.into())?;
            self.declare(frame, variable, item)?;
        }
        Ok(value)
    }

    /// No answer if the value is unknown.
    pub(super) fn test(&mut self, frame: &mut Frame, test: &Expr) -> Result<Option<bool>> {
        let value = self.eval(frame, test)?;
        if self.is_unknown(&value) {
            self.at = test.at;
            self.guess();
            return Ok(None);
        }
        self.truth(&value).map(Some)
    }

    /// A rehearsal that cannot choose takes each way in turn, and goes on after them if any of them does.
    fn every_way<'a>(&mut self, frame: &mut Frame, ways: impl IntoIterator<Item = &'a [Stmt]>) -> Result<Flow> {
        let (mut goes_on, mut last) = (false, Ok(DONE));
        for way in ways {
            match self.block(frame, way) {
                Err(thrown) if thrown.is_halt() => return Err(thrown),
                Ok(Flow::Next(_)) => goes_on = true,
                Ok(Flow::Return(_)) => last = Ok(Flow::Return(UNKNOWN.into())),
                Err(_) if !matches!(last, Ok(Flow::Next(_))) => {}
                other => last = other,
            }
        }
        if goes_on { Ok(Flow::Next(UNKNOWN.into())) } else { last }
    }

    fn repeat(
        &mut self,
        frame: &mut Frame,
        test: Option<&Expr>,
        update: &[Expr],
        body: &Stmt,
        label: Option<&Name>,
    ) -> Result<Flow> {
        loop {
            self.tick()?;
            let verdict = test.map_or(Ok(Some(true)), |test| self.test(frame, test))?;
            if verdict == Some(false) {
                return Ok(DONE);
            }
            let guesses = self.guesses.get();
            if let Some(flow) = self.execute(frame, body, None)?.leaving(label) {
                return Ok(flow);
            }
            // A loop that waits for something unknown is rehearsed once.
            if verdict.is_none() || update.is_empty() && self.guesses.get() != guesses {
                return Ok(DONE);
            }
            update.iter().try_for_each(|value| self.eval(frame, value).map(drop))?;
        }
    }

    fn for_in(
        &mut self,
        frame: &mut Frame,
        variable: &Variable,
        items: &Expr,
        body: &Stmt,
        label: Option<&Name>,
    ) -> Result<Flow> {
        let items = self.eval(frame, items)?;
        frame.slots[variable.slot] = Slot::Own(Value::Null);
        for item in self.iterate(&items)? {
            self.tick()?;
            self.set_local(frame, variable, item)?;
            if let Some(flow) = self.execute(frame, body, None)?.leaving(label) {
                return Ok(flow);
            }
        }
        Ok(DONE)
    }

    fn switch(&mut self, frame: &mut Frame, value: &Expr, cases: &[(Option<Expr>, Vec<Stmt>)]) -> Result<Flow> {
        let value = self.eval(frame, value)?;
        if self.is_unknown(&value) {
            self.guess();
            return self.every_way(frame, cases.iter().map(|(_, body)| body.as_slice()).chain([&[][..]]));
        }
        let mut first = cases.iter().position(|(case, _)| case.is_none()).unwrap_or(cases.len());
        for (index, case) in cases.iter().enumerate().filter_map(|(index, (case, _))| Some((index, case.as_ref()?))) {
            let case = self.eval(frame, case)?;
            if self.is_case(&case, &value)? {
                first = index;
                break;
            }
        }
        let mut last = Value::Null;
        for statement in cases[first..].iter().flat_map(|(_, body)| body) {
            match self.execute(frame, statement, None)? {
                Flow::Next(value) => last = value,
                Flow::Break(None) => break,
                other => return Ok(other),
            }
        }
        Ok(Flow::Next(last))
    }

    fn attempt(&mut self, frame: &mut Frame, body: &[Stmt], catches: &[Catch], finally: &[Stmt]) -> Result<Flow> {
        let outcome = self.block(frame, body).or_else(|thrown| {
            let thrown = self.locate(thrown);
            self.host.handling(&thrown);
            for catch in catches {
                let mut fits = catch.types.is_empty() && thrown.is_a("java.lang.Exception");
                for ty in &catch.types {
                    fits |= thrown.is_a(&self.resolve(frame.class, &ty.0)?.name);
                }
                if fits {
                    self.declare(frame, &catch.variable, Value::Object(thrown.0.clone()))?;
                    let outcome = self.block(frame, &catch.body).map_err(|thrown| self.locate(thrown));
                    self.host.handled(&thrown, outcome.as_ref().err());
                    return outcome;
                }
            }
            Err(thrown)
        });
        match (self.block(frame, finally), outcome) {
            (_, Err(halt)) if halt.is_halt() => Err(halt),
            (Ok(Flow::Next(_)), outcome) => outcome,
            (overriding, _) => overriding,
        }
    }

    fn exception(&mut self, frame: &mut Frame, value: &Expr) -> Result<Thrown> {
        Ok(match self.eval(frame, value)? {
            Value::Object(object) if object.class.is_a("java.lang.Throwable") => Thrown(object),
            Value::Null => Thrown::new("NullPointerException", "Cannot throw null"),
            other => self.cannot_cast(&other, "java.lang.Throwable"),
        })
    }

    fn assert(&mut self, frame: &mut Frame, test: &Expr, message: Option<&Expr>) -> Result<Flow> {
        let value = self.eval(frame, test)?;
        if self.is_unknown(&value) || self.truth(&value)? {
            return Ok(DONE);
        }
        self.at = test.at;
        let written = self.span().map(|span| span.text().to_string()).unwrap_or_default();
        let Some(message) = message else {
            return Err(Thrown::new("PowerAssertionError", format!("assert {written}")));
        };
        let message = self.eval(frame, message)?;
        Err(Thrown::new("AssertionError", format!("{}. Expression: ({written})", self.text(&message)?)))
    }
}
