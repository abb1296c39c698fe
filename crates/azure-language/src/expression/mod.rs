//! The expression language of `${{ }}`, `$[ ]` and conditions.

mod convert;
mod date;
mod evaluate;
mod functions;
mod parse;

use std::sync::Arc;

pub(crate) use convert::{parse_boolean, parse_number};
pub use date::format_date;
pub use evaluate::{Context, EvaluationError, index};
pub use functions::{Function, Status};
pub use parse::{SyntaxError, parse};

use crate::Value;

#[derive(Clone, Debug)]
pub enum Expression {
    Literal(Value),
    /// A context such as `variables`, or a loop's name.
    Name(Arc<str>),
    /// Both `a.b` and `a['b']`.
    Index(Box<Expression>, Box<Expression>),
    /// `a.*`, after which an index applies to each member.
    Wildcard(Box<Expression>),
    Call(Function, Vec<Expression>),
}

impl Expression {
    /// Calls `visit` on this expression and on all within it, outermost first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expression)) {
        visit(self);
        match self {
            Self::Literal(_) | Self::Name(_) => {}
            Self::Index(base, key) => {
                base.walk(visit);
                key.walk(visit);
            }
            Self::Wildcard(base) => base.walk(visit),
            Self::Call(_, arguments) => arguments.iter().for_each(|argument| argument.walk(visit)),
        }
    }

    /// The parts of a lookup such as `a.b['c']`, if all are written out.
    pub fn path(&self) -> Option<Vec<&str>> {
        match self {
            Self::Name(name) => Some(vec![name]),
            Self::Index(base, key) => {
                let (mut path, Self::Literal(key)) = (base.path()?, &**key) else { return None };
                path.push(key.as_str()?);
                Some(path)
            }
            _ => None,
        }
    }

    /// The first name that it uses and that is not among `known`.
    pub(crate) fn unknown_name(&self, known: &[&str]) -> Option<&str> {
        let mut found = None;
        self.walk(&mut |part| match part {
            Self::Name(name) if !known.iter().any(|known| known.eq_ignore_ascii_case(name)) => {
                found.get_or_insert(&**name);
            }
            _ => {}
        });
        found
    }

    /// The first function that it calls and that is `wanted`.
    pub fn find_call(&self, wanted: impl Fn(Function) -> bool) -> Option<Function> {
        let mut found = None;
        self.walk(&mut |part| match part {
            Self::Call(function, _) if wanted(*function) => _ = found.get_or_insert(*function),
            _ => {}
        });
        found
    }
}
