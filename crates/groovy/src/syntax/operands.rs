//! Parses literals, closures, lists, maps and `new`.

use std::sync::Arc;

use super::ast::*;
use super::expressions::{Item, gather_named};
use super::lexer::{Piece, TokenKind};
use super::parser::{PRIMITIVES, Parsed, Parser};
use crate::Value;

impl Parser<'_> {
    pub fn operand(&mut self) -> Parsed<Expr> {
        let token = self.peek();
        let kind = match (&token.kind, token.text()) {
            (_, "{") => return self.closure(),
            (_, "(") => return self.parenthesised(),
            (_, "[") => return self.list_or_map(),
            (_, "new") => return self.new_expression(),
            (_, "null") => ExprKind::Literal(Value::Null),
            (_, word @ ("true" | "false")) => ExprKind::Literal((word == "true").into()),
            (_, "this") => ExprKind::This,
            (_, "super") => ExprKind::Super,
            (TokenKind::Literal(value), _) => ExprKind::Literal(value.clone()),
            (TokenKind::Template(pieces), _) => self.template(pieces, token.at)?,
            (TokenKind::Word(_), _) if self.ahead(1).is("[") && self.ahead(2).is("]") => {
                let ty = self.type_name()?;
                return Ok(self.expr_from(token.at, ExprKind::Name(ty.0)));
            }
            (TokenKind::Word(name), word) if self.is_name(0) || PRIMITIVES.contains(&word) => {
                ExprKind::Name(name.clone())
            }
            (_, symbol @ ("&&" | "||")) if token.on_new_line => {
                return Err(
                    self.error(token.at, format!("a line cannot start with `{symbol}`; end the line above with it"))
                );
            }
            _ => return Err(self.unexpected("an expression")),
        };
        self.advance();
        Ok(Expr { kind, at: token.at })
    }

    fn parenthesised(&mut self) -> Parsed<Expr> {
        let start = self.peek().at;
        let mut items = self.enclosed("(", ")", |this| this.separated(")", Self::command_expression))?;
        let kind = match items.len() {
            1 => items.remove(0).kind,
            2.. if self.at("=") => ExprKind::List(items),
            _ => return Err(self.error(self.range_from(start), "expected one expression between these parentheses")),
        };
        Ok(self.expr_from(start, kind))
    }

    fn list_or_map(&mut self) -> Parsed<Expr> {
        let start = self.peek().at;
        if self.ahead(1).is(":") && self.ahead(2).is("]") {
            self.index += 3;
            return Ok(self.expr_from(start, ExprKind::Map(vec![])));
        }
        let items = self.enclosed("[", "]", |this| this.separated("]", Self::item))?;
        let kind = match items.iter().filter(|item| matches!(item, Item::Named(..))).count() {
            0 => ExprKind::List(gather_named(items)),
            named if named == items.len() => gather_named(items).remove(0).kind,
            _ => return Err(self.error(self.range_from(start), "this mixes a list's items with a map's entries")),
        };
        Ok(self.expr_from(start, kind))
    }

    fn new_expression(&mut self) -> Parsed<Expr> {
        let start = self.advance().at;
        let ty = self.type_name()?;
        if self.at("[") {
            let mut kind = ExprKind::NewArray(ty, self.enclosed("[", "]", Self::expression)?.into());
            while self.at("[") && self.same_line() {
                self.enclosed("[", "]", |this| this.separated("]", Self::expression))?;
                kind = ExprKind::Unsupported("an array of several dimensions");
            }
            return Ok(self.expr_from(start, kind));
        }
        let args = self.arguments()?;
        if !(self.at("{") && self.same_line()) {
            return Ok(self.expr_from(start, ExprKind::New(ty, args)));
        }
        let mut decl = ClassDecl { at: start, ..ClassDecl::default() };
        let mut inner_classes = vec![];
        self.class_body(&mut decl, &mut inner_classes)?;
        let kind = if inner_classes.is_empty() {
            ExprKind::Anonymous(Box::new(AnonymousClass { supertype: ty, args, decl, captures: vec![] }))
        } else {
            ExprKind::Unsupported("a class inside an anonymous class")
        };
        Ok(self.expr_from(start, kind))
    }

    /// Whether the braces that start here hold a `->` of their own.
    pub fn closure_has_arrow(&self) -> bool {
        let mut index = self.index + 1;
        while let Some(token) = self.tokens.get(index) {
            // A matched pair of brackets is skipped whole, so any other brace or `;` ends the search.
            if matches!(token.text(), "{" | "}" | ";") && token.closer.is_none() {
                return false;
            }
            if token.is("->") {
                return true;
            }
            index = token.closer.unwrap_or(index) + 1;
        }
        false
    }

    pub fn closure(&mut self) -> Parsed<Expr> {
        let function = self.closure_function()?;
        Ok(Expr { at: function.at, kind: ExprKind::Closure(Arc::new(function)) })
    }

    fn closure_function(&mut self) -> Parsed<Function> {
        let start = self.peek().at;
        let implicit = !self.closure_has_arrow();
        let (params, body) = self.enclosed("{", "}", |this| {
            let params = if implicit {
                vec![Param { variable: Variable::new("it".into(), None, start), default: None }]
            } else {
                let params = this.separated("->", Self::parameter)?;
                this.expect("->")?;
                params
            };
            Ok((params, this.statements(&["}"])))
        })?;
        Ok(Function { params, implicit, body, at: self.range_from(start), ..Function::default() })
    }

    fn template(&mut self, pieces: &[Piece], at: TextRange) -> Parsed<ExprKind> {
        let mut parts = vec![];
        for piece in pieces {
            match piece {
                Piece::Text(text) if text.is_empty() => {}
                Piece::Text(text) => parts.push(Expr::literal(text.as_str(), at)),
                Piece::Code(tokens) => {
                    parts.push(Parser::new(self.file, tokens, self.errors, self.depth).interpolated()?)
                }
            }
        }
        Ok(ExprKind::Template(parts))
    }

    /// Parses one interpolation.
    /// `${-> x}` stays a closure, and several statements become a closure that is called at once.
    fn interpolated(&mut self) -> Parsed<Expr> {
        if !self.at("{") {
            return self.expression();
        }
        let function = self.closure_function()?;
        let at = function.at;
        Ok(match function.body.as_slice() {
            _ if !function.implicit => Expr { kind: ExprKind::Closure(function.into()), at },
            [Stmt { kind: StmtKind::Expr(value), .. }] => value.clone(),
            _ => {
                let target = Some(Expr::closure(function.body, at));
                let call = Call { target, name: Expr::literal("call", at), access: Access::Plain, args: vec![] };
                Expr { kind: ExprKind::Call(call.into()), at }
            }
        })
    }
}
