//! Gives each local variable a slot in its function's frame, and each closure the list of slots that it shares.

use std::sync::Arc;

use pipewright_source::{Diagnostic, SourceFile};
use rustc_hash::FxHashMap;

use super::ast::*;

/// The errors are variables declared twice, and jumps with nowhere to go.
pub fn resolve(module: &mut Module) -> Vec<Diagnostic> {
    let file = module.file.clone();
    let mut resolver =
        Resolver { file, frames: vec![], visible: FxHashMap::default(), declared: vec![], errors: vec![] };
    module.functions().for_each(|function| resolver.function(function));
    resolver.errors
}

struct Resolver {
    file: Arc<SourceFile>,
    /// The function being read, and those around it.
    frames: Vec<Layout>,
    /// For each name, its declarations in scope, with the index of their frame.
    visible: FxHashMap<Name, Vec<(usize, Variable)>>,
    declared: Vec<Name>,
    errors: Vec<Diagnostic>,
}

#[derive(Default)]
struct Layout {
    slots: usize,
    captures: FxHashMap<usize, usize>,
    /// How many loops and switches are open.
    breakable: usize,
}

impl Resolver {
    fn error(&mut self, at: At, message: String) {
        self.errors.push(Diagnostic::error(message).at(&at.span(&self.file)));
    }

    fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        let mark = self.declared.len();
        inside(self);
        for name in self.declared.drain(mark..) {
            self.visible.entry(name).or_default().pop();
        }
    }

    fn declare(&mut self, variable: &mut Variable) {
        let depth = self.frames.len() - 1;
        variable.slot = self.frames[depth].slots;
        self.frames[depth].slots += 1;
        let same_name = self.visible.entry(variable.name.clone()).or_default();
        let repeated = !same_name.is_empty() && !matches!(&*variable.name, "it" | "_");
        same_name.push((depth, variable.clone()));
        self.declared.push(variable.name.clone());
        if repeated {
            self.error(variable.at, format!("`{}` is already declared in this scope", variable.name));
        }
    }

    fn find(&mut self, name: &str) -> Option<Variable> {
        let (depth, mut variable) = self.visible.get(name)?.last()?.clone();
        for frame in &mut self.frames[depth + 1..] {
            variable.slot = *frame.captures.entry(variable.slot).or_insert_with(|| {
                frame.slots += 1;
                frame.slots - 1
            });
        }
        Some(variable)
    }

    fn function(&mut self, function: &mut Function) {
        self.frames.push(Layout::default());
        self.scoped(|this| {
            for param in &mut function.params {
                param.default.iter_mut().for_each(|value| this.expression(value));
                this.declare(&mut param.variable);
            }
            this.block(&mut function.body);
        });
        let layout = self.frames.pop().unwrap_or_default();
        (function.slots, function.captures) = (layout.slots, layout.captures.into_iter().collect());
    }

    fn block<'a>(&mut self, statements: impl IntoIterator<Item = &'a mut Stmt>) {
        self.scoped(|this| statements.into_iter().for_each(|statement| this.statement(statement)));
    }

    fn breakable(&mut self, inside: impl FnOnce(&mut Self)) {
        let depth = self.frames.len() - 1;
        self.frames[depth].breakable += 1;
        self.scoped(inside);
        self.frames[depth].breakable -= 1;
    }

    fn statement(&mut self, statement: &mut Stmt) {
        match &mut statement.kind {
            StmtKind::Declare(all) => {
                for (variable, value) in all {
                    value.iter_mut().for_each(|value| self.expression(value));
                    self.declare(variable);
                }
            }
            StmtKind::Unpack(variables, value) => {
                self.expression(value);
                variables.iter_mut().for_each(|variable| self.declare(variable));
            }
            StmtKind::Block(body) => self.block(body),
            StmtKind::Labelled(_, body) => self.statement(body),
            StmtKind::Loop { start, test, update, body } => self.breakable(|this| {
                start.iter_mut().for_each(|start| this.statement(start));
                test.iter_mut().chain(update).for_each(|value| this.expression(value));
                this.statement(body);
            }),
            StmtKind::ForIn(variable, items, body) => self.breakable(|this| {
                this.expression(items);
                this.declare(variable);
                this.statement(body);
            }),
            StmtKind::Switch(value, cases) => self.breakable(|this| {
                this.expression(value);
                for (value, body) in cases {
                    value.iter_mut().for_each(|value| this.expression(value));
                    this.block(body);
                }
            }),
            StmtKind::Try { body, catches, finally } => {
                self.block(body);
                for catch in catches {
                    self.scoped(|this| {
                        this.declare(&mut catch.variable);
                        this.block(&mut catch.body);
                    });
                }
                self.block(finally);
            }
            StmtKind::Break(_) | StmtKind::Continue(_) if self.frames.last().is_some_and(|it| it.breakable == 0) => {
                self.error(statement.at, "`break` and `continue` need a loop; to leave a closure, use `return`".into());
            }
            _ => {
                let (values, statements) = statement.children();
                values.into_iter().for_each(|value| self.expression(value));
                statements.into_iter().for_each(|statement| self.block([statement]));
            }
        }
    }

    fn expression(&mut self, value: &mut Expr) {
        let path = self.class_path(value);
        match &mut value.kind {
            ExprKind::Name(name) => {
                if let Some(variable) = self.find(name) {
                    value.kind = ExprKind::Local(variable);
                }
                return;
            }
            ExprKind::Closure(function) => return self.function(Arc::make_mut(function)),
            ExprKind::Call(call) if call.target.is_none() => {
                if let Some(name) =
                    call.name.as_text().filter(|name| self.visible.get(*name).is_some_and(|it| !it.is_empty()))
                {
                    call.target = Some(Expr { kind: ExprKind::Name(name.into()), at: call.name.at });
                    call.name = Expr::literal("call", call.name.at);
                }
            }
            _ => {}
        }
        value.children().into_iter().for_each(|child| self.expression(child));
        if let Some(path) = path {
            let otherwise = std::mem::replace(value, Expr::literal(false, value.at));
            value.kind = ExprKind::Qualified(path.into(), otherwise.into());
        }
    }

    /// A path such as `java.util.Date`, which does not start at a local.
    fn class_path(&self, value: &Expr) -> Option<String> {
        let ExprKind::Property(member) = &value.kind else { return None };
        let name = member.name.as_text()?;
        let path = name.starts_with(char::is_uppercase).then(|| value.as_path())??;
        let root = path.split('.').next()?;
        (root.starts_with(char::is_lowercase) && self.visible.get(root).is_none_or(Vec::is_empty)).then_some(path)
    }
}
