//! Statements and blocks.

use super::ast::*;
use super::parser::{Parsed, Parser};

impl Parser<'_> {
    pub fn block(&mut self) -> Parsed<Vec<Stmt>> {
        self.enclosed("{", "}", |this| Ok(this.statements(&["}"])))
    }

    pub fn statements(&mut self, stops: &[&str]) -> Vec<Stmt> {
        let mut statements = vec![];
        self.each_line(stops, |this| this.statement().map(|statement| statements.push(statement)));
        statements
    }

    pub fn statement(&mut self) -> Parsed<Stmt> {
        let start = self.peek().at;
        let kind = self.statement_kind()?;
        Ok(Stmt { kind, at: self.since(start) })
    }

    /// What `if`, a loop or a label governs.
    fn body(&mut self) -> Parsed<Box<Stmt>> {
        let start = self.peek().at;
        let kind = match self.peek().text() {
            "{" if !self.closure_has_arrow() => StmtKind::Block(self.block()?),
            "{" => StmtKind::Expr(self.expression()?),
            ";" => StmtKind::Block(vec![]),
            _ => self.nested(Self::statement_kind)?,
        };
        Ok(Box::new(Stmt { kind, at: self.since(start) }))
    }

    fn condition(&mut self) -> Parsed<Expr> {
        self.enclosed("(", ")", Self::command)
    }

    fn statement_kind(&mut self) -> Parsed<StmtKind> {
        let first = self.peek();
        if self.is_name(0) && self.ahead(1).is(":") {
            let label = self.name()?;
            self.advance();
            return Ok(StmtKind::Labelled(label, self.body()?));
        }
        self.advance();
        Ok(match first.text() {
            "if" => {
                let (test, then) = (self.condition()?, self.body()?);
                self.index += usize::from(self.at(";") && self.ahead(1).is("else"));
                StmtKind::If(test, then, self.eat("else").then(|| self.body()).transpose()?)
            }
            "while" => {
                StmtKind::Loop { start: None, test: Some(self.condition()?), update: vec![], body: self.body()? }
            }
            "for" => self.for_loop()?,
            "switch" => StmtKind::Switch(self.condition()?, self.enclosed("{", "}", Self::cases)?),
            "try" => self.try_statement(first.at)?,
            "return" => StmtKind::Return((!self.at_statement_end()).then(|| self.command()).transpose()?),
            "break" => StmtKind::Break((!self.at_statement_end()).then(|| self.name()).transpose()?),
            "continue" => StmtKind::Continue((!self.at_statement_end()).then(|| self.name()).transpose()?),
            "throw" => StmtKind::Throw(self.expression()?),
            "assert" => {
                let test = self.expression()?;
                StmtKind::Assert(test, (self.eat(":") || self.eat(",")).then(|| self.expression()).transpose()?)
            }
            // Only one branch runs at a time, so there is nothing to lock.
            "synchronized" if self.at("(") => self.condition().and_then(|_| self.block()).map(StmtKind::Block)?,
            "do" => return Err(self.error(first.at, "Groovy 2.4 has no `do … while`; use `while`")),
            "import" => return Err(self.error(first.at, "an import must be outside every block")),
            _ => {
                self.index -= usize::from(!std::ptr::eq(first, self.peek()));
                self.simple_statement()?
            }
        })
    }

    fn simple_statement(&mut self) -> Parsed<StmtKind> {
        let start = self.peek().at;
        if self.at("{") && !self.closure_has_arrow() && !self.closure_is_used() {
            let mut error = self.error(start, "this `{` is ambiguous: it could start a block or a closure");
            error.help = Some("put a label before a block, or `->` in a closure".into());
            return Err(error);
        }
        let modifiers = self.modifiers()?;
        if self.at_class() {
            return Err(self.error(start, "a class cannot be declared inside a block"));
        }
        if modifiers.is_empty() && !self.at_declaration() {
            return self.command().map(StmtKind::Expr);
        }
        let ty = self.leading_type()?;
        if self.at_method() {
            let mut error = self.error(self.peek().at, "a method cannot be declared inside a block or closure");
            error.help = Some("move it to the top level of the file; or is a `}` missing above?".into());
            return Err(error);
        }
        self.variables(ty)
    }

    fn closure_is_used(&self) -> bool {
        let next = self.peek().closer.and_then(|closer| self.tokens.get(closer + 1));
        next.is_some_and(|next| next.is(".") || next.is("(") && !next.on_new_line)
    }

    fn for_loop(&mut self) -> Parsed<StmtKind> {
        let (mut index, end) = (self.index + 1, self.peek().closer.unwrap_or(self.index));
        while index < end && !self.tokens[index].is(";") {
            index = self.tokens[index].closer.unwrap_or(index) + 1;
        }
        if index >= end {
            let (variable, items) = self.enclosed("(", ")", |this| {
                let variable = this.variable()?;
                if !this.eat(":") {
                    this.expect("in")?;
                }
                Ok((variable, this.expression()?))
            })?;
            return Ok(StmtKind::ForIn(variable, items, self.body()?));
        }
        let (start, test, update) = self.enclosed("(", ")", |this| {
            let start = (!this.at(";")).then(|| this.statement().map(Box::new)).transpose()?;
            this.expect(";")?;
            let test = (!this.at(";")).then(|| this.expression()).transpose()?;
            this.expect(";")?;
            Ok((start, test, this.separated(")", Self::expression)?))
        })?;
        Ok(StmtKind::Loop { start, test, update, body: self.body()? })
    }

    fn cases(&mut self) -> Parsed<Vec<(Option<Expr>, Vec<Stmt>)>> {
        let mut cases = vec![];
        while !self.at("}") && !self.at_end() {
            let value =
                if self.eat("default") { None } else { Some(self.expect("case").and_then(|()| self.expression())?) };
            self.expect(":")?;
            cases.push((value, self.statements(&["}", "case", "default"])));
        }
        Ok(cases)
    }

    fn try_statement(&mut self, at: At) -> Parsed<StmtKind> {
        let (body, mut catches) = (self.block()?, vec![]);
        while self.eat("catch") {
            let (types, variable) = self.enclosed("(", ")", |this| {
                this.modifiers()?;
                let mut types = vec![];
                while !this.ahead(1).is(")") && (types.is_empty() || this.eat("|")) {
                    types.push(this.ty()?);
                }
                Ok((types, this.variable()?))
            })?;
            catches.push(Catch { types, variable, body: self.block()? });
        }
        if catches.is_empty() && !self.at("finally") {
            return Err(self.error(at, "this `try` has neither `catch` nor `finally`"));
        }
        let finally = if self.eat("finally") { self.block()? } else { vec![] };
        Ok(StmtKind::Try { body, catches, finally })
    }
}
