//! Gives each local variable a slot in its function's frame, and each closure the list of slots that it shares.

use std::collections::BTreeSet;
use std::sync::Arc;

use pipewright_source::{Diagnostic, SourceFile};
use rustc_hash::FxHashMap;

use super::ast::*;

/// Assigns the slots. It reports variables that are declared twice, and `break` or `continue` outside a loop.
pub fn resolve(module: &mut Module) -> Vec<Diagnostic> {
    let mut resolver = Resolver::new(&module.file);
    for function in module.functions() {
        resolver.function(function);
    }
    resolver.errors
}

struct Resolver {
    file: Arc<SourceFile>,
    /// The functions that enclose the current position, innermost last.
    frames: Vec<FrameLayout>,
    /// For each name, its declarations in scope, with the index of their frame.
    visible: FxHashMap<Name, Vec<(usize, Variable)>>,
    /// The names in scope in the order of their declaration, so that leaving a scope can remove its own.
    declared: Vec<Name>,
    errors: Vec<Diagnostic>,
}

#[derive(Default)]
struct FrameLayout {
    slots: usize,
    /// Maps a slot of the enclosing function to the slot of this one that shares it.
    captures: FxHashMap<usize, usize>,
    /// How many loops and switches are open.
    breakable: usize,
    is_non_cps: bool,
}

impl Resolver {
    fn new(file: &Arc<SourceFile>) -> Self {
        Self { file: file.clone(), frames: vec![], visible: FxHashMap::default(), declared: vec![], errors: vec![] }
    }

    fn error(&mut self, at: TextRange, message: String) {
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

    /// Finds a local variable. Each closure between its declaration and this use gets a slot that captures it.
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

    fn is_local(&self, name: &str) -> bool {
        self.visible.get(name).is_some_and(|declarations| !declarations.is_empty())
    }

    fn function(&mut self, function: &mut Function) {
        function.is_non_cps |= self.frames.last().is_some_and(|outer| outer.is_non_cps);
        self.frames.push(FrameLayout { is_non_cps: function.is_non_cps, ..FrameLayout::default() });
        self.scoped(|this| {
            for param in &mut function.params {
                if let Some(default) = &mut param.default {
                    this.expression(default);
                }
                this.declare(&mut param.variable);
            }
            this.block(&mut function.body);
        });
        let layout = self.frames.pop().unwrap_or_default();
        function.slots = layout.slots;
        function.captures = layout.captures.into_iter().collect();
    }

    fn block<'a>(&mut self, statements: impl IntoIterator<Item = &'a mut Stmt>) {
        self.scoped(|this| {
            for statement in statements {
                this.statement(statement);
            }
        });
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
                    if let Some(value) = value {
                        self.expression(value);
                    }
                    self.declare(variable);
                }
            }
            StmtKind::Unpack(variables, value) => {
                self.expression(value);
                for variable in variables {
                    self.declare(variable);
                }
            }
            StmtKind::Block(body) => self.block(body),
            StmtKind::Labelled(_, body) => self.statement(body),
            StmtKind::Loop { start, test, update, body } => self.breakable(|this| {
                if let Some(start) = start {
                    this.statement(start);
                }
                for value in test.iter_mut().chain(update) {
                    this.expression(value);
                }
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
                    if let Some(value) = value {
                        this.expression(value);
                    }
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
                for value in values {
                    self.expression(value);
                }
                for statement in statements {
                    self.block([statement]);
                }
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
            ExprKind::Anonymous(class) => self.anonymous_class(class),
            ExprKind::Call(call) if call.target.is_none() => {
                // `name(args)` on a local variable means `name.call(args)`.
                if let Some(name) = call.name.as_text()
                    && self.is_local(name)
                {
                    call.target = Some(Expr { kind: ExprKind::Name(name.into()), at: call.name.at });
                    call.name = Expr::literal("call", call.name.at);
                }
            }
            _ => {}
        }
        for child in value.children() {
            self.expression(child);
        }
        if let Some(path) = path {
            let otherwise = std::mem::replace(value, Expr::literal(false, value.at));
            value.kind = ExprKind::Qualified(path.into(), otherwise.into());
        }
    }

    /// The members of an anonymous class have frames of their own, and find the variables around them by name.
    fn anonymous_class(&mut self, class: &mut AnonymousClass) {
        let mut members = Self::new(&self.file);
        let mut names = BTreeSet::new();
        for function in class.decl.functions() {
            function.visit(&mut |part| {
                let called = part.as_plain_call().map(|(name, _)| name.to_string());
                names.extend(called.or_else(|| part.as_path()));
                true
            });
            members.function(function);
        }
        self.errors.extend(members.errors);
        class.captures = names.iter().filter_map(|name| self.find(name)).collect();
    }

    /// The text of a path that may name a class, such as `java.util.Date`. It must not start with a local variable.
    fn class_path(&self, value: &Expr) -> Option<String> {
        let ExprKind::Property(member) = &value.kind else { return None };
        let name = member.name.as_text()?;
        if !name.starts_with(char::is_uppercase) {
            return None;
        }
        let path = value.as_path()?;
        let root = path.split('.').next()?;
        let may_be_package = root.starts_with(char::is_lowercase) && !self.is_local(root);
        may_be_package.then_some(path)
    }
}
