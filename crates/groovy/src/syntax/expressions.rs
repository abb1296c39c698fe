//! Parses operators, and calls with and without parentheses.

use super::ast::*;
use super::lexer::TokenKind;
use super::parser::{PRIMITIVES, Parsed, Parser};
use super::types::TypeAhead;

/// The precedence of `<`, `in`, `as` and `instanceof`.
const RELATIONAL: u8 = 8;
/// The precedence of `*`, `/` and `%`.
const MULTIPLICATIVE: u8 = 11;

/// The operator that `symbol` stands for, and its precedence. A higher precedence binds more tightly.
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
        "*" => (Multiply, MULTIPLICATIVE),
        "/" => (Divide, MULTIPLICATIVE),
        "%" => (Remainder, MULTIPLICATIVE),
        "**" => (Power, 12),
        _ => return None,
    })
}

/// An argument, or an item between square brackets.
pub enum Item {
    Plain(Expr),
    /// `key: value`, or `*: map` if there is no key.
    Named(Option<Expr>, Expr),
}

/// Gathers the named items into one map at the front.
pub fn gather_named(items: Vec<Item>) -> Vec<Expr> {
    let mut plain = vec![];
    let mut named = vec![];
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
    /// Makes an expression that reaches from `start` to the last token consumed.
    pub fn expr_from(&self, start: TextRange, kind: ExprKind) -> Expr {
        Expr { kind, at: self.range_from(start) }
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|this| this.assignment(false))
    }

    /// Parses an expression that may be a call without parentheses, such as `echo 'hello'`.
    pub fn command_expression(&mut self) -> Parsed<Expr> {
        self.nested(|this| {
            let mut head = this.assignment(true)?;
            while this.at_command_argument() {
                this.deepen()?;
                head = match &head.kind {
                    ExprKind::Name(_) | ExprKind::Property(_) => {
                        let mut items = vec![this.item()?];
                        while this.eat(",") {
                            items.push(this.item()?);
                        }
                        this.call(head, gather_named(items))
                    }
                    ExprKind::Call(_) if this.is_name(0) => {
                        let member = this.member_access(head, Access::Plain, ExprKind::Property)?;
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
            TokenKind::Literal(_) | TokenKind::Template(_) => true,
            TokenKind::Word(word) => {
                self.is_name(0)
                    || self.ahead(1).is(":")
                    || matches!(&**word, "new" | "this" | "super" | "null" | "true" | "false")
            }
            TokenKind::Symbol(symbol) => matches!(*symbol, "!" | "~"),
            TokenKind::End => false,
        }
    }

    fn assignment(&mut self, allow_command: bool) -> Parsed<Expr> {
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
        let value = if allow_command { self.command_expression()? } else { self.expression()? };
        Ok(self.expr_from(target.at, ExprKind::Assign(target.into(), operator, value.into())))
    }

    fn conditional(&mut self) -> Parsed<Expr> {
        let test = self.binary(0)?;
        if self.eat("?:") {
            let otherwise = self.nested(Self::conditional)?;
            return Ok(self.expr_from(test.at, ExprKind::Binary(Operator::Elvis, test.into(), otherwise.into())));
        }
        if !self.eat("?") {
            return Ok(test);
        }
        let then = self.expression()?;
        self.expect(":")?;
        let otherwise = self.nested(Self::conditional)?;
        Ok(self.expr_from(test.at, ExprKind::Ternary([test, then, otherwise].into())))
    }

    /// Parses a chain of binary operators whose precedence is higher than `above`.
    fn binary(&mut self, above: u8) -> Parsed<Expr> {
        let mut left = self.unary()?;
        while self.same_line() {
            let start = left.at;
            let symbol = self.peek().text();
            let kind = match binary_operator(symbol) {
                Some((operator, level)) if level > above => {
                    self.advance();
                    let right = self.nested(|this| this.binary(level))?;
                    ExprKind::Binary(operator, left.into(), right.into())
                }
                None if matches!(symbol, "as" | "instanceof") && RELATIONAL > above => {
                    self.advance();
                    let ty = self.type_name()?;
                    if symbol == "as" { ExprKind::As(ty, left.into()) } else { ExprKind::InstanceOf(ty, left.into()) }
                }
                _ => break,
            };
            self.deepen()?;
            left = self.expr_from(start, kind);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let start = self.peek().at;
        let symbol = self.peek().text();
        if self.at_cast() {
            let ty = self.enclosed("(", ")", Self::type_name)?;
            let value = self.nested(Self::unary)?;
            return Ok(self.expr_from(start, ExprKind::Cast(ty, value.into())));
        }
        if !matches!(symbol, "!" | "~" | "-" | "+" | "++" | "--") {
            let operand = self.operand()?;
            return self.suffixes(operand);
        }
        self.advance();
        // A sign binds less tightly than `**`.
        let is_sign = matches!(symbol, "-" | "+");
        let value = Box::new(self.nested(|this| if is_sign { this.binary(MULTIPLICATIVE) } else { this.unary() })?);
        let kind = match symbol {
            "!" => ExprKind::Not(value),
            "~" => ExprKind::Unary("bitwiseNegate", value),
            "-" => ExprKind::Unary("negative", value),
            "+" => ExprKind::Unary("positive", value),
            _ => ExprKind::Increment { target: value, up: symbol == "++", prefix: true },
        };
        Ok(self.expr_from(start, kind))
    }

    fn at_cast(&mut self) -> bool {
        if !self.at("(") {
            return false;
        }
        let Some(TypeAhead { end, looks_like_type: true }) = self.type_ahead(1) else { return false };
        if !self.ahead(end).is(")") {
            return false;
        }
        if PRIMITIVES.contains(&self.ahead(1).text()) {
            return true;
        }
        // `(Name)` is a cast only if an operand follows it.
        self.index += end + 1;
        let operand_follows = self.same_line() && (self.at_operand() || self.at("(") || self.at("["));
        self.index -= end + 1;
        operand_follows
    }

    /// Parses the member accesses, calls, subscripts, trailing closures, `++` and `--` that follow `value`.
    fn suffixes(&mut self, mut value: Expr) -> Parsed<Expr> {
        loop {
            let start = value.at;
            let symbol = self.peek().text();
            value = match symbol {
                "." | "?." | "*." | ".@" | ".&" => {
                    self.advance();
                    let access = match symbol {
                        "?." => Access::Safe,
                        "*." => Access::Spread,
                        ".@" => Access::Field,
                        _ => Access::Plain,
                    };
                    let kind = if symbol == ".&" { ExprKind::MethodPointer } else { ExprKind::Property };
                    self.member_access(value, access, kind)?
                }
                "(" if self.same_line() => {
                    let args = self.arguments()?;
                    self.call(value, args)
                }
                "[" if self.same_line() => {
                    let mut items =
                        self.enclosed("[", "]", |this| this.separated("]", Self::item)).map(gather_named)?;
                    let single = items.len() == 1 && !matches!(items[0].kind, ExprKind::Spread(_));
                    let index = if single { items.remove(0) } else { self.expr_from(start, ExprKind::List(items)) };
                    self.expr_from(start, ExprKind::Index(value.into(), index.into()))
                }
                "{" => match &mut value.kind {
                    ExprKind::Call(call) => {
                        call.args.push(self.closure()?);
                        self.expr_from(start, value.kind)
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
                    self.expr_from(
                        start,
                        ExprKind::Increment { target: value.into(), up: symbol == "++", prefix: false },
                    )
                }
                _ => return Ok(value),
            };
            self.deepen()?;
        }
    }

    fn member_access(&mut self, target: Expr, access: Access, kind: fn(Box<Member>) -> ExprKind) -> Parsed<Expr> {
        // An explicit type argument, as in `target.<T>method()`, is skipped.
        if self.at("<") && self.ahead(2).is(">") {
            self.index += 3;
        }
        let at = self.peek().at;
        let name = match &self.peek().kind {
            TokenKind::Template(_) | TokenKind::Symbol("(") => self.operand()?,
            TokenKind::Literal(text) if text.as_str().is_some() => self.operand()?,
            _ => Expr::literal(self.word()?, at),
        };
        Ok(self.expr_from(target.at, kind(Member { target, name, access }.into())))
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
        self.expr_from(at, ExprKind::Call(Call { target, name, access, args }.into()))
    }

    pub fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        self.enclosed("(", ")", |this| this.separated(")", Self::item)).map(gather_named)
    }

    pub fn item(&mut self) -> Parsed<Item> {
        let start = self.peek().at;
        if self.eat("*") {
            let is_map_spread = self.eat(":");
            let value = self.expression()?;
            return Ok(if is_map_spread {
                Item::Named(None, value)
            } else {
                Item::Plain(self.expr_from(start, ExprKind::Spread(value.into())))
            });
        }
        let is_key = matches!(self.peek().kind, TokenKind::Word(_))
            && self.ahead(1).is(":")
            && !self.at("true")
            && !self.at("false");
        let first = if is_key {
            Expr::literal(self.word()?, start)
        } else if self.in_brackets {
            self.command_expression()?
        } else {
            self.expression()?
        };
        Ok(if self.eat(":") { Item::Named(Some(first), self.expression()?) } else { Item::Plain(first) })
    }
}
