//! Running statements.

use super::{Frame, Slot, Vm};
use crate::ast::{Catch, Expr, Name, Stmt, StmtKind, Variable};
use crate::{Result, Thrown, Unknown, Value};

/// How a statement ended.
pub(super) enum Flow {
    /// It ran to its end with this value, which is the function's result if the statement comes last.
    Next(Value),
    Return(Value),
    Break(Option<Name>),
    Continue(Option<Name>),
}

const DONE: Flow = Flow::Next(Value::Null);

impl Flow {
    /// Given how its body ended, how the loop called `label` ends. It is `None` if the loop continues.
    fn loop_exit(self, label: Option<&Name>) -> Option<Flow> {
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
    /// Runs `work`, and then drops the values of the variables that it has declared.
    fn scoped<T>(&mut self, frame: &mut Frame, work: impl FnOnce(&mut Self, &mut Frame) -> T) -> T {
        let outer_count = frame.declared.len();
        let result = work(self, frame);
        for slot in frame.declared.drain(outer_count..) {
            frame.slots[slot] = Slot::Own(Value::Null);
        }
        result
    }

    pub(super) fn block(&mut self, frame: &mut Frame, statements: &[Stmt]) -> Result<Flow> {
        self.scoped(frame, |vm, frame| vm.execute_all(frame, statements))
    }

    fn execute_all(&mut self, frame: &mut Frame, statements: &[Stmt]) -> Result<Flow> {
        let mut flow = DONE;
        for statement in statements {
            // Keeping the last statement's value would count as a reference to it, and make `+=` copy it.
            drop(flow);
            flow = self.execute(frame, statement, None)?;
            if !matches!(flow, Flow::Next(_)) {
                break;
            }
        }
        Ok(flow)
    }

    /// Starts a new variable, which no closure made earlier shares.
    pub(super) fn declare(&mut self, frame: &mut Frame, variable: &Variable, value: Value) -> Result {
        let value = self.coerce(frame.class, variable.ty.as_ref(), value)?;
        self.note_variable(&variable.name, &value);
        frame.slots[variable.slot] = Slot::Own(value.clone());
        frame.declared.push(variable.slot);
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
            StmtKind::If(test, then, otherwise) => match (self.eval_condition(frame, test)?, otherwise) {
                (Some(true), _) => self.execute(frame, then, None),
                (Some(false), Some(otherwise)) => self.execute(frame, otherwise, None),
                (Some(false), None) => Ok(DONE),
                (None, _) => {
                    let otherwise = otherwise.as_deref().map_or(&[][..], std::slice::from_ref);
                    self.run_every_alternative(frame, [std::slice::from_ref(&**then), otherwise])
                }
            },
            StmtKind::Declare(all) => self.declare_all(frame, all).map(Flow::Next),
            StmtKind::Unpack(variables, value) => self.unpack(frame, variables, value).map(Flow::Next),
            StmtKind::Loop { start, test, update, body } => self.scoped(frame, |vm, frame| {
                if let Some(start) = start {
                    vm.execute(frame, start, None)?;
                }
                vm.run_loop(frame, test.as_ref(), update, body, label)
            }),
            StmtKind::ForIn(variable, items, body) => {
                self.scoped(frame, |vm, frame| vm.for_in(frame, variable, items, body, label))
            }
            StmtKind::Switch(value, cases) => self.scoped(frame, |vm, frame| vm.switch(frame, value, cases)),
            // Only one branch runs at a time, so there is nothing to lock.
            StmtKind::Synchronized(_, body) => self.execute(frame, body, None),
            StmtKind::Try { body, catches, finally } => self.run_try(frame, body, catches, finally),
            StmtKind::Throw(value) => Err(self.exception(frame, value)?),
            StmtKind::Assert(test, message) => self.assert(frame, test, message.as_ref()),
        }
    }

    fn declare_all(&mut self, frame: &mut Frame, all: &[(Variable, Option<Expr>)]) -> Result {
        let mut last = Value::Null;
        for (variable, value) in all {
            let value = match value {
                Some(value) => self.eval(frame, value)?,
                None => super::casts::default_value(variable.ty.as_ref()),
            };
            last = self.declare(frame, variable, value)?;
        }
        Ok(last)
    }

    fn unpack(&mut self, frame: &mut Frame, variables: &[Variable], value: &Expr) -> Result {
        let value = self.eval(frame, value)?;
        for (index, variable) in variables.iter().enumerate() {
            let item = self.index(&value, &index.into())?;
            self.declare(frame, variable, item)?;
        }
        Ok(value)
    }

    /// Evaluates a condition. The result is `None` if a dry run cannot know it.
    pub(super) fn eval_condition(&mut self, frame: &mut Frame, test: &Expr) -> Result<Option<bool>> {
        let value = self.eval(frame, test)?;
        if self.is_unknown(&value) {
            self.at = test.at;
            self.record_guess();
            return Ok(None);
        }
        self.truth(&value).map(Some)
    }

    /// A dry run that cannot choose runs each alternative in turn. It continues after them if any of them does.
    fn run_every_alternative<'a>(
        &mut self,
        frame: &mut Frame,
        alternatives: impl IntoIterator<Item = &'a [Stmt]>,
    ) -> Result<Flow> {
        let mut any_continues = false;
        let mut exit = Ok(DONE);
        for alternative in alternatives {
            match self.block(frame, alternative) {
                Err(thrown) if thrown.is_halt() => return Err(thrown),
                Ok(Flow::Next(_)) => any_continues = true,
                Ok(Flow::Return(_)) => exit = Ok(Flow::Return(Unknown.into())),
                // An exception does not replace the way in which an earlier alternative left.
                Err(_) if !matches!(exit, Ok(Flow::Next(_))) => {}
                other => exit = other,
            }
        }
        if any_continues { Ok(Flow::Next(Unknown.into())) } else { exit }
    }

    fn run_loop(
        &mut self,
        frame: &mut Frame,
        test: Option<&Expr>,
        update: &[Expr],
        body: &Stmt,
        label: Option<&Name>,
    ) -> Result<Flow> {
        loop {
            self.count_iteration()?;
            let condition = match test {
                Some(test) => self.eval_condition(frame, test)?,
                None => Some(true),
            };
            if condition == Some(false) {
                return Ok(DONE);
            }
            let guesses_before = self.guesses.get();
            if let Some(flow) = self.execute(frame, body, None)?.loop_exit(label) {
                return Ok(flow);
            }
            // A dry run goes only once through a loop that waits for something unknown.
            let body_guessed = self.guesses.get() != guesses_before;
            if condition.is_none() || (update.is_empty() && body_guessed) {
                return Ok(DONE);
            }
            for value in update {
                self.eval(frame, value)?;
            }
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
        frame.declared.push(variable.slot);
        let loop_at = self.at;
        for item in self.iterate(&items)? {
            self.count_iteration()?;
            if items.as_map().is_some() {
                self.at = loop_at;
                self.mark_unserializable(&item, "java.util.LinkedHashMap$Entry");
            }
            self.set_local(frame, variable, item)?;
            if let Some(flow) = self.execute(frame, body, None)?.loop_exit(label) {
                return Ok(flow);
            }
        }
        Ok(DONE)
    }

    fn switch(&mut self, frame: &mut Frame, value: &Expr, cases: &[(Option<Expr>, Vec<Stmt>)]) -> Result<Flow> {
        let value = self.eval(frame, value)?;
        if self.is_unknown(&value) {
            self.record_guess();
            // The extra, empty alternative is that no case matches.
            return self.run_every_alternative(frame, cases.iter().map(|(_, body)| body.as_slice()).chain([&[][..]]));
        }
        // Execution starts at the first case that matches, or else at `default`, and falls through from there.
        let mut first = cases.iter().position(|(case, _)| case.is_none()).unwrap_or(cases.len());
        for (index, (case, _)) in cases.iter().enumerate() {
            let Some(case) = case else { continue };
            let case = self.eval(frame, case)?;
            if self.strictly("a `case`", |vm| vm.is_case(&case, &value))? {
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

    fn run_try(&mut self, frame: &mut Frame, body: &[Stmt], catches: &[Catch], finally: &[Stmt]) -> Result<Flow> {
        let outcome = match self.block(frame, body) {
            Ok(flow) => Ok(flow),
            Err(thrown) => self.run_catch(frame, catches, thrown),
        };
        // A `finally` that jumps or throws overrides the outcome, unless the script is being halted.
        match (self.block(frame, finally), outcome) {
            (_, Err(halt)) if halt.is_halt() => Err(halt),
            (Ok(Flow::Next(_)), outcome) => outcome,
            (overriding, _) => overriding,
        }
    }

    /// Runs the first of `catches` that matches `thrown`. If none does, the exception goes on.
    fn run_catch(&mut self, frame: &mut Frame, catches: &[Catch], thrown: Thrown) -> Result<Flow> {
        let thrown = self.locate(thrown);
        if !super::cps::is_invocation(&thrown) {
            self.host.handling(&thrown);
        }
        for catch in catches {
            let mut matches = catch.types.is_empty() && thrown.is_a("java.lang.Exception");
            for ty in &catch.types {
                matches |= thrown.is_a(&self.resolve_class(frame.class, &ty.0)?.name);
            }
            if matches {
                self.declare(frame, &catch.variable, Value::Object(thrown.0.clone()))?;
                let outcome = self.block(frame, &catch.body).map_err(|thrown| self.locate(thrown));
                self.host.handled(&thrown, outcome.as_ref().err());
                return outcome;
            }
        }
        Err(thrown)
    }

    /// Evaluates the operand of `throw`.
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
