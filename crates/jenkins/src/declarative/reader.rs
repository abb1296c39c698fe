//! Reading the blocks of a declarative pipeline out of the syntax tree.

use std::collections::HashSet;
use std::sync::Arc;

use pipewright_groovy::Value;
use pipewright_groovy::ast::{Expr, ExprKind, Stmt, StmtKind, TextRange};
use pipewright_source::{Diagnostic, Diagnostics, SourceFile};

use super::DeclarativeCall;
use super::model::{Code, Directive};
use crate::signatures::Family;

/// A call with no receiver, with its closure set apart.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub name: &'a str,
    pub args: &'a [Expr],
    pub block: Option<&'a [Stmt]>,
    pub whole: &'a Expr,
    /// The position of the name.
    pub at: TextRange,
}

impl<'a> Item<'a> {
    pub fn of(whole: &'a Expr) -> Option<Self> {
        let (name, args) = whole.as_plain_call()?;
        let ExprKind::Call(call) = &whole.kind else { return None };
        Some(match args.split_last() {
            Some((Expr { kind: ExprKind::Closure(closure), .. }, args)) => {
                Self { name, args, block: Some(&closure.body), whole, at: call.name.at }
            }
            _ => Self { name, args, block: None, whole, at: call.name.at },
        })
    }

    pub fn of_statement(statement: &'a Stmt) -> Option<Self> {
        if let StmtKind::Expr(expr) = &statement.kind { Self::of(expr) } else { None }
    }
}

pub struct Reader<'a> {
    pub file: &'a Arc<SourceFile>,
    pub symbols: &'a mut HashSet<String>,
    pub diagnostics: &'a mut Diagnostics,
    pub calls: &'a mut Vec<DeclarativeCall>,
    pub closures: Vec<Expr>,
}

impl Reader<'_> {
    pub fn error(&mut self, at: TextRange, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(message).at(&at.span(self.file)));
    }

    /// Reads a setting such as `failFast true`.
    pub fn flag(&mut self, item: Item) -> bool {
        if let [Expr { kind: ExprKind::Literal(Value::Bool(flag)), .. }] = item.args {
            return *flag;
        }
        self.error(item.at, format!("`{}` takes the literal `true` or `false`", item.name));
        false
    }

    /// Reads a name, which Jenkins takes from the syntax tree. A variable thus gives its own name, and not its value.
    pub fn literal_name(&mut self, written: &Expr, what: &str) -> String {
        match (&written.kind, written.as_text()) {
            (_, Some(text)) => text.into(),
            (ExprKind::Name(name), _) => name.to_string(),
            _ => {
                self.error(written.at, format!("{what} must be literal text, with nothing interpolated"));
                String::new()
            }
        }
    }

    /// Reports a setting that does not have exactly one value, or else one block.
    pub fn expect_one_value(&mut self, item: Item) {
        if item.args.len() + usize::from(item.block.is_some()) != 1 {
            self.error(item.at, format!("`{}` takes one value", item.name));
        }
    }

    /// Has the arguments of a call checked against its signature in `family`.
    pub fn check_arguments(&mut self, family: Family, item: Item) {
        self.calls.push(DeclarativeCall { family, call: item.whole.clone() });
    }

    pub fn code(&mut self, body: Vec<Stmt>, at: TextRange) -> Code {
        self.closures.push(Expr::closure(body, at));
        Code(self.closures.len() - 1)
    }

    pub fn value(&mut self, expr: Expr) -> Code {
        let at = expr.at;
        self.code(vec![expr.into_statement()], at)
    }

    /// The statements of a block that may not be empty.
    pub fn statements<'t>(&mut self, item: Item<'t>) -> &'t [Stmt] {
        match item.block {
            None => self.error(item.at, format!("`{}` needs a block", item.name)),
            Some([]) => self.error(item.at, format!("`{}` cannot be empty", item.name)),
            Some(_) => {}
        }
        item.block.unwrap_or_default()
    }

    /// The calls in a block. If any names are `allowed`, there may be no others.
    pub fn items<'t>(&mut self, parent: Item<'t>, allowed: &[&str]) -> Vec<Item<'t>> {
        let mut items = vec![];
        for statement in self.statements(parent) {
            let help = format!(
                "`{}` takes {}",
                parent.name,
                if allowed.is_empty() { "only calls".into() } else { allowed.join(", ") }
            );
            let error = match Item::of_statement(statement) {
                Some(item) if allowed.is_empty() || allowed.contains(&item.name) => {
                    items.push(item);
                    continue;
                }
                Some(item) => {
                    let error = Diagnostic::error(format!("`{}` is not allowed in `{}`", item.name, parent.name));
                    error.at(&item.at.span(self.file)).help(help).suggest(item.name, allowed.iter().copied())
                }
                None => Diagnostic::error(format!("this is not allowed in `{}`", parent.name))
                    .at(&statement.at.span(self.file))
                    .help(help),
            };
            self.diagnostics.push(error);
        }
        items
    }

    /// Like `items`, where each name may come once.
    pub fn sections<'t>(&mut self, parent: Item<'t>, allowed: &[&str]) -> Vec<Item<'t>> {
        let mut items = self.items(parent, allowed);
        let mut seen = HashSet::new();
        items.retain(|item| {
            let is_first = seen.insert(item.name);
            if !is_first {
                self.error(item.at, format!("`{}` appears twice in `{}`", item.name, parent.name));
            }
            is_first
        });
        items
    }

    pub fn directive(&mut self, item: Item, children: Vec<Directive>) -> Directive {
        crate::compile::collect_symbols(item.whole, self.symbols);
        let args = self.value(Expr { kind: ExprKind::List(item.args.to_vec()), at: item.at });
        Directive { name: item.name.into(), args, children }
    }

    /// Reads a directive with all that its block holds, at any depth.
    pub fn tree(&mut self, item: Item) -> Directive {
        self.expect_one_value(item);
        let children = if item.block.is_some_and(|block| !block.is_empty()) { self.items(item, &[]) } else { vec![] };
        let children = children.into_iter().map(|child| self.tree(child)).collect();
        self.directive(item, children)
    }
}
