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
    /// A lookup, written as `a.b` or as `a['b']`.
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
            Self::Call(_, arguments) => {
                for argument in arguments {
                    argument.walk(visit);
                }
            }
        }
    }

    /// Returns the parts of a lookup such as `a.b['c']`, or `None` if any part is computed.
    pub fn path(&self) -> Option<Vec<&str>> {
        match self {
            Self::Name(name) => Some(vec![name]),
            Self::Index(base, key) => {
                let Self::Literal(key) = &**key else { return None };
                let mut path = base.path()?;
                path.push(key.as_str()?);
                Some(path)
            }
            _ => None,
        }
    }

    /// Returns the first name in the expression that is not among `known`.
    pub(crate) fn unknown_name(&self, known: &[&str]) -> Option<&str> {
        let mut found = None;
        self.walk(&mut |part| {
            if found.is_none()
                && let Self::Name(name) = part
                && !known.iter().any(|known| known.eq_ignore_ascii_case(name))
            {
                found = Some(&**name);
            }
        });
        found
    }

    /// Returns the first function that the expression calls and that `wanted` accepts.
    pub fn find_call(&self, wanted: impl Fn(Function) -> bool) -> Option<Function> {
        let mut found = None;
        self.walk(&mut |part| {
            if let Self::Call(function, _) = part
                && wanted(*function)
                && found.is_none()
            {
                found = Some(*function);
            }
        });
        found
    }
}
