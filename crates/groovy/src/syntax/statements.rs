//! Parses statements and blocks.

use super::ast::*;
use super::parser::{Parsed, Parser};

impl Parser<'_> {
    pub fn block(&mut self) -> Parsed<Vec<Stmt>> {
        self.enclosed("{", "}", |this| Ok(this.statements(&["}"])))
    }

    pub fn statements(&mut self, stops: &[&str]) -> Vec<Stmt> {
        let mut statements = vec![];
        self.each_line(stops, |this| {
            statements.push(this.statement()?);
            Ok(())
        });
        statements
    }

    pub fn statement(&mut self) -> Parsed<Stmt> {
        let start = self.peek().at;
        let kind = self.statement_kind()?;
        Ok(Stmt { kind, at: self.range_from(start) })
    }

    /// Parses the body of an `if`, a loop or a label.
    fn body(&mut self) -> Parsed<Box<Stmt>> {
        let start = self.peek().at;
        let kind = match self.peek().text() {
            "{" if !self.closure_has_arrow() => StmtKind::Block(self.block()?),
            "{" => StmtKind::Expr(self.expression()?),
            ";" => StmtKind::Block(vec![]),
            _ => self.nested(Self::statement_kind)?,
        };
        Ok(Box::new(Stmt { kind, at: self.range_from(start) }))
    }

    fn condition(&mut self) -> Parsed<Expr> {
        self.enclosed("(", ")", Self::command_expression)
    }

    fn statement_kind(&mut self) -> Parsed<StmtKind> {
        let first = self.peek();
        if self.is_name(0) && self.ahead(1).is(":") {
            let label = self.name()?;
            self.advance();
            return Ok(StmtKind::Labelled(label, self.body()?));
        }
        let first_index = self.index;
        self.advance();
        Ok(match first.text() {
            "if" => self.if_statement()?,
            "while" => {
                StmtKind::Loop { start: None, test: Some(self.condition()?), update: vec![], body: self.body()? }
            }
            "for" => self.for_loop()?,
            "switch" => StmtKind::Switch(self.condition()?, self.enclosed("{", "}", Self::cases)?),
            "try" => self.try_statement(first.at)?,
            "return" if self.at_statement_end() => StmtKind::Return(None),
            "return" => StmtKind::Return(Some(self.command_expression()?)),
            "break" => StmtKind::Break(self.jump_label()?),
            "continue" => StmtKind::Continue(self.jump_label()?),
            "throw" => StmtKind::Throw(self.expression()?),
            "assert" => {
                let test = self.expression()?;
                let has_message = self.eat(":") || self.eat(",");
                let message = if has_message { Some(self.expression()?) } else { None };
                StmtKind::Assert(test, message)
            }
            "synchronized" if self.at("(") => StmtKind::Synchronized(self.condition()?, self.body()?),
            "do" => return Err(self.error(first.at, "Groovy 2.4 has no `do … while`; use `while`")),
            "import" => return Err(self.error(first.at, "an import must be outside every block")),
            _ => {
                self.index = first_index;
                self.simple_statement()?
            }
        })
    }

    fn if_statement(&mut self) -> Parsed<StmtKind> {
        let test = self.condition()?;
        let then = self.body()?;
        if self.at(";") && self.ahead(1).is("else") {
            self.advance();
        }
        let otherwise = if self.eat("else") { Some(self.body()?) } else { None };
        Ok(StmtKind::If(test, then, otherwise))
    }

    fn jump_label(&mut self) -> Parsed<Option<Name>> {
        if self.at_statement_end() { Ok(None) } else { self.name().map(Some) }
    }

    /// Parses a declaration or an expression.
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
            return self.command_expression().map(StmtKind::Expr);
        }
        let ty = self.leading_type()?;
        if self.at_method() {
            let mut error = self.error(self.peek().at, "a method cannot be declared inside a block or closure");
            error.help = Some("move it to the top level of the file; or is a `}` missing above?".into());
            return Err(error);
        }
        self.variables(ty)
    }

    /// Whether the braces that start here are followed by `.` or `(`, which makes them a closure.
    fn closure_is_used(&self) -> bool {
        let next = self.peek().closer.and_then(|closer| self.tokens.get(closer + 1));
        next.is_some_and(|next| next.is(".") || next.is("(") && !next.on_new_line)
    }

    /// Whether the parentheses that start here hold a `;` of their own, as those of a C-style `for` do.
    fn parentheses_hold_semicolon(&self) -> bool {
        let end = self.peek().closer.unwrap_or(self.index);
        let mut index = self.index + 1;
        while index < end && !self.tokens[index].is(";") {
            index = self.tokens[index].closer.unwrap_or(index) + 1;
        }
        index < end
    }

    fn for_loop(&mut self) -> Parsed<StmtKind> {
        if !self.parentheses_hold_semicolon() {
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
            let start = if this.at(";") { None } else { Some(Box::new(this.statement()?)) };
            this.expect(";")?;
            let test = if this.at(";") { None } else { Some(this.expression()?) };
            this.expect(";")?;
            Ok((start, test, this.separated(")", Self::expression)?))
        })?;
        Ok(StmtKind::Loop { start, test, update, body: self.body()? })
    }

    fn cases(&mut self) -> Parsed<Vec<(Option<Expr>, Vec<Stmt>)>> {
        let mut cases = vec![];
        while !self.at("}") && !self.at_end() {
            let value = if self.eat("default") {
                None
            } else {
                self.expect("case")?;
                Some(self.expression()?)
            };
            self.expect(":")?;
            cases.push((value, self.statements(&["}", "case", "default"])));
        }
        Ok(cases)
    }

    fn try_statement(&mut self, at: TextRange) -> Parsed<StmtKind> {
        let body = self.block()?;
        let mut catches = vec![];
        while self.eat("catch") {
            let (types, variable) = self.enclosed("(", ")", |this| {
                this.modifiers()?;
                let mut types = vec![];
                while !this.ahead(1).is(")") && (types.is_empty() || this.eat("|")) {
                    types.push(this.type_name()?);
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
