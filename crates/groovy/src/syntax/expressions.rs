//! Operators, and calls with and without parentheses.

use super::ast::*;
use super::lexer::Kind;
use super::parser::{PRIMITIVES, Parsed, Parser};

const RELATIONAL: u8 = 8;

/// With its precedence.
fn binary_operator(symbol: &str) -> Option<(Operator, u8)> {
    use Operator::*;
    Some(match symbol {
        "||" => (Or, 1),
        "&&" => (And, 2),
        "|" => (BitOr, 3),
        "^" => (Xor, 4),
        "&" => (BitAnd, 5),
        "=~" => (Find, 6),
        "==~" => (Match, 6),
        "==" => (Equal, 7),
        "!=" => (NotEqual, 7),
        "<=>" => (Compare, 7),
        "<" => (Less, RELATIONAL),
        "<=" => (LessOrEqual, RELATIONAL),
        ">" => (Greater, RELATIONAL),
        ">=" => (GreaterOrEqual, RELATIONAL),
        "in" => (In, RELATIONAL),
        "<<" => (ShiftLeft, 9),
        ">>" => (ShiftRight, 9),
        ">>>" => (ShiftRightUnsigned, 9),
        ".." => (Range, 9),
        "..<" => (RangeExclusive, 9),
        "+" => (Plus, 10),
        "-" => (Minus, 10),
        "*" => (Multiply, 11),
        "/" => (Divide, 11),
        "%" => (Remainder, 11),
        "**" => (Power, 12),
        _ => return None,
    })
}

/// An argument, or an item between square brackets.
pub enum Item {
    Plain(Expr),
    Named(Option<Expr>, Expr),
}

/// Gathers the named items into one map at the front.
pub fn gather(items: Vec<Item>) -> Vec<Expr> {
    let (mut plain, mut named) = (vec![], vec![]);
    for item in items {
        match item {
            Item::Plain(value) => plain.push(value),
            Item::Named(key, value) => named.push((key, value)),
        }
    }
    if let (Some((key, first)), Some((_, last))) = (named.first(), named.last()) {
        let at = key.as_ref().unwrap_or(first).at.to(last.at);
        plain.insert(0, Expr { kind: ExprKind::Map(named), at });
    }
    plain
}

impl Parser<'_> {
    pub fn finish(&self, start: At, kind: ExprKind) -> Expr {
        Expr { kind, at: self.since(start) }
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|this| this.assignment(false))
    }

    /// An expression, which may be a call without parentheses.
    pub fn command(&mut self) -> Parsed<Expr> {
        self.nested(|this| {
            let mut head = this.assignment(true)?;
            while this.at_command_argument() {
                this.link()?;
                head = match &head.kind {
                    ExprKind::Name(_) | ExprKind::Property(_) => {
                        let mut items = vec![this.item()?];
                        while this.eat(",") {
                            items.push(this.item()?);
                        }
                        this.call(head, gather(items))
                    }
                    ExprKind::Call(_) if this.is_name(0) => {
                        let member = this.member_of(head, Access::Plain, ExprKind::Property)?;
                        this.suffixes(member)?
                    }
                    _ => break,
                };
            }
            Ok(head)
        })
    }

    fn at_command_argument(&self) -> bool {
        !self.peek().on_new_line && self.at_operand()
    }

    fn at_operand(&self) -> bool {
        match &self.peek().kind {
            Kind::Literal(_) | Kind::Template(_) => true,
            Kind::Word(word) => {
                self.is_name(0)
                    || self.ahead(1).is(":")
                    || matches!(&**word, "new" | "this" | "super" | "null" | "true" | "false")
            }
            Kind::Symbol(symbol) => matches!(*symbol, "!" | "~"),
            Kind::End => false,
        }
    }

    fn assignment(&mut self, commands: bool) -> Parsed<Expr> {
        let target = self.conditional()?;
        let operator = match self.peek().text() {
            "=" => None,
            symbol @ ("+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=" | ">>>=" | "**=")
                if self.same_line() =>
            {
                binary_operator(&symbol[..symbol.len() - 1]).map(|(operator, _)| operator)
            }
            _ => return Ok(target),
        };
        if !matches!(target.kind, ExprKind::Name(_) | ExprKind::Property(_) | ExprKind::Index(..) | ExprKind::List(_)) {
            return Err(self.error(target.at, "only a variable, a property or an element can be assigned to"));
        }
        self.advance();
        let value = if commands { self.command() } else { self.expression() }?;
        Ok(self.finish(target.at, ExprKind::Assign(target.into(), operator, value.into())))
    }

    fn conditional(&mut self) -> Parsed<Expr> {
        let test = self.binary(0)?;
        if self.eat("?:") {
            let otherwise = self.nested(Self::conditional)?;
            return Ok(self.finish(test.at, ExprKind::Binary(Operator::Elvis, test.into(), otherwise.into())));
        }
        if !self.eat("?") {
            return Ok(test);
        }
        let then = self.expression()?;
        self.expect(":")?;
        let otherwise = self.nested(Self::conditional)?;
        Ok(self.finish(test.at, ExprKind::Ternary([test, then, otherwise].into())))
    }

    fn binary(&mut self, above: u8) -> Parsed<Expr> {
        let mut left = self.unary()?;
        while self.same_line() {
            let (start, symbol) = (left.at, self.peek().text());
            let kind = match binary_operator(symbol) {
                Some((operator, level)) if level > above => {
                    self.advance();
                    ExprKind::Binary(operator, left.into(), self.nested(|this| this.binary(level))?.into())
                }
                None if matches!(symbol, "as" | "instanceof") && RELATIONAL > above => {
                    self.advance();
                    (if symbol == "as" { ExprKind::As } else { ExprKind::InstanceOf })(self.ty()?, left.into())
                }
                _ => break,
            };
            self.link()?;
            left = self.finish(start, kind);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let (start, symbol) = (self.peek().at, self.peek().text());
        if self.at_cast() {
            let ty = self.enclosed("(", ")", Self::ty)?;
            let value = self.nested(Self::unary)?;
            return Ok(self.finish(start, ExprKind::Cast(ty, value.into())));
        }
        if !matches!(symbol, "!" | "~" | "-" | "+" | "++" | "--") {
            let operand = self.operand()?;
            return self.suffixes(operand);
        }
        self.advance();
        // A sign binds less tightly than `**`.
        let value =
            Box::new(self.nested(|this| if matches!(symbol, "-" | "+") { this.binary(11) } else { this.unary() })?);
        let kind = match symbol {
            "!" => ExprKind::Not(value),
            "~" => ExprKind::Unary("bitwiseNegate", value),
            "-" => ExprKind::Unary("negative", value),
            "+" => ExprKind::Unary("positive", value),
            _ => ExprKind::Increment { target: value, up: symbol == "++", prefix: true },
        };
        Ok(self.finish(start, kind))
    }

    fn at_cast(&mut self) -> bool {
        let Some((end, true)) = self.at("(").then(|| self.type_ahead(1)).flatten() else { return false };
        if !self.ahead(end).is(")") || PRIMITIVES.contains(&self.ahead(1).text()) {
            return self.ahead(end).is(")");
        }
        self.index += end + 1;
        let operand_follows = self.same_line() && (self.at_operand() || self.at("(") || self.at("["));
        self.index -= end + 1;
        operand_follows
    }

    fn suffixes(&mut self, mut value: Expr) -> Parsed<Expr> {
        loop {
            let (start, symbol) = (value.at, self.peek().text());
            value = match symbol {
                "." | "?." | "*." | ".@" | ".&" => {
                    self.advance();
                    let access = match symbol {
                        "?." => Access::Safe,
                        "*." => Access::Spread,
                        ".@" => Access::Field,
                        _ => Access::Plain,
                    };
                    self.member_of(
                        value,
                        access,
                        if symbol == ".&" { ExprKind::MethodPointer } else { ExprKind::Property },
                    )?
                }
                "(" if self.same_line() => {
                    let args = self.arguments()?;
                    self.call(value, args)
                }
                "[" if self.same_line() => {
                    let mut items = self.enclosed("[", "]", |this| this.separated("]", Self::item)).map(gather)?;
                    let single = items.len() == 1 && !matches!(items[0].kind, ExprKind::Spread(_));
                    let index = if single { items.remove(0) } else { self.finish(start, ExprKind::List(items)) };
                    self.finish(start, ExprKind::Index(value.into(), index.into()))
                }
                "{" => match &mut value.kind {
                    ExprKind::Call(call) => {
                        call.args.push(self.closure()?);
                        self.finish(start, value.kind)
                    }
                    ExprKind::Literal(_) | ExprKind::Template(_) | ExprKind::Index(..) if self.peek().on_new_line => {
                        return Ok(value);
                    }
                    ExprKind::Name(_)
                    | ExprKind::Property(_)
                    | ExprKind::Literal(_)
                    | ExprKind::Template(_)
                    | ExprKind::Index(..) => {
                        let args = vec![self.closure()?];
                        self.call(value, args)
                    }
                    _ => return Ok(value),
                },
                "++" | "--" if self.same_line() => {
                    self.advance();
                    self.finish(start, ExprKind::Increment { target: value.into(), up: symbol == "++", prefix: false })
                }
                _ => return Ok(value),
            };
            self.link()?;
        }
    }

    fn member_of(&mut self, target: Expr, access: Access, kind: fn(Box<Member>) -> ExprKind) -> Parsed<Expr> {
        self.index += usize::from(self.at("<") && self.ahead(2).is(">")) * 3;
        let at = self.peek().at;
        let name = match &self.peek().kind {
            Kind::Template(_) | Kind::Symbol("(") => self.operand()?,
            Kind::Literal(text) if text.as_str().is_some() => self.operand()?,
            _ => Expr::literal(self.word()?, at),
        };
        Ok(self.finish(target.at, kind(Member { target, name, access }.into())))
    }

    fn call(&self, callee: Expr, args: Vec<Expr>) -> Expr {
        let at = callee.at;
        let (target, name, access) = match callee.kind {
            ExprKind::Name(name) => (None, Expr::literal(name, at), Access::Plain),
            ExprKind::This => (None, Expr::literal("this", at), Access::Plain),
            ExprKind::Super => (None, Expr::literal("super", at), Access::Plain),
            ExprKind::Literal(_) | ExprKind::Template(_) => (None, callee, Access::Plain),
            ExprKind::Property(member) => (Some(member.target), member.name, member.access),
            _ => (Some(callee), Expr::literal("call", at), Access::Plain),
        };
        self.finish(at, ExprKind::Call(Call { target, name, access, args }.into()))
    }

    pub fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        self.enclosed("(", ")", |this| this.separated(")", Self::item)).map(gather)
    }

    pub fn item(&mut self) -> Parsed<Item> {
        let start = self.peek().at;
        if self.eat("*") {
            let (named, value) = (self.eat(":"), self.expression()?);
            return Ok(if named {
                Item::Named(None, value)
            } else {
                Item::Plain(self.finish(start, ExprKind::Spread(value.into())))
            });
        }
        let is_key =
            matches!(self.peek().kind, Kind::Word(_)) && self.ahead(1).is(":") && !self.at("true") && !self.at("false");
        let first = match is_key {
            true => Expr::literal(self.word()?, start),
            false if self.bracketed => self.command()?,
            false => self.expression()?,
        };
        Ok(if self.eat(":") { Item::Named(Some(first), self.expression()?) } else { Item::Plain(first) })
    }
}
