//! The Groovy that Jenkins cannot rewrite in continuation-passing style, and so does not compile.

use std::sync::Arc;

use pipewright_source::{Diagnostic, SourceFile};

use super::ast::*;

const MAX_LIST_ITEMS: usize = 250;
const MAX_MAP_ENTRIES: usize = 125;
/// The statements of a block become the arguments of one Java call, which can have no more.
const MAX_STATEMENTS: usize = 255;

struct Checker {
    file: Arc<SourceFile>,
    errors: Vec<Diagnostic>,
}

impl Module {
    /// Reports each construct that Jenkins refuses to compile.
    pub fn cps_errors(&mut self) -> Vec<Diagnostic> {
        let mut checker = Checker { file: self.file.clone(), errors: vec![] };
        for class in &self.classes {
            checker.class(class);
        }
        for function in self.functions().filter(|function| !function.is_non_cps) {
            checker.function(function);
        }
        checker.errors
    }
}

impl Checker {
    fn refuse(&mut self, at: TextRange, what: &str, fix: &str) {
        let error = Diagnostic::error(format!("Jenkins cannot compile {what}"));
        self.errors.push(error.at(&at.span(&self.file)).help(fix));
    }

    fn class(&mut self, class: &ClassDecl) {
        if let Some(annotation) = class.annotations.iter().find(|annotation| &*annotation.name == "Canonical") {
            self.refuse(annotation.at, "`@Canonical`", "write the constructor, and a `toString` marked @NonCPS");
        }
        if class.kind == ClassKind::Interface
            && let Some(method) = class.methods.iter().find(|method| !method.is_abstract)
        {
            self.refuse(method.at, "a trait that has a method", "put the method in a superclass");
        }
    }

    fn function(&mut self, function: &mut Function) {
        self.count_statements(&function.body);
        for statement in &mut function.body {
            self.statement(statement);
        }
    }

    fn count_statements(&mut self, block: &[Stmt]) {
        if let Some(first_extra) = block.get(MAX_STATEMENTS) {
            let what = format!("a block of more than {MAX_STATEMENTS} statements");
            self.refuse(first_extra.at, &what, "move some of them into a method");
        }
    }

    fn statement(&mut self, statement: &mut Stmt) {
        match &statement.kind {
            StmtKind::Synchronized(..) => {
                self.refuse(statement.at, "`synchronized`", "leave it out: branches take turns only at steps");
            }
            StmtKind::Block(body) | StmtKind::Try { body, .. } => self.count_statements(body),
            _ => {}
        }
        let (values, statements) = statement.children();
        for value in values {
            self.expression(value);
        }
        for statement in statements {
            self.statement(statement);
        }
    }

    fn expression(&mut self, value: &mut Expr) {
        let join = "join shorter ones with `+`, or return it from a @NonCPS method";
        match &mut value.kind {
            ExprKind::Closure(function) => self.function(Arc::make_mut(function)),
            ExprKind::Call(call) if call.access == Access::Spread => {
                self.refuse(
                    call.name.at,
                    "a method call with `*.`",
                    "use `collect`, as in `list.collect { it.size() }`",
                );
            }
            ExprKind::List(items) if items.len() > MAX_LIST_ITEMS => {
                self.refuse(value.at, &format!("a list of more than {MAX_LIST_ITEMS} items"), join);
            }
            ExprKind::Map(entries) if entries.len() > MAX_MAP_ENTRIES => {
                self.refuse(value.at, &format!("a map of more than {MAX_MAP_ENTRIES} entries"), join);
            }
            _ => {}
        }
        for child in value.children() {
            self.expression(child);
        }
    }
}
