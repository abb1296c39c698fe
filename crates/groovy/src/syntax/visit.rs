//! Walks the syntax tree.

use std::sync::Arc;

use super::ast::*;

/// A visitor is called on each expression, outermost first. It returns whether to visit the expression's children.
type Visitor<'a> = &'a mut dyn FnMut(&mut Expr) -> bool;

impl Module {
    /// Turns the names of local variables into [`ExprKind::Local`], as loading does.
    /// Call it only on a copy that will not be loaded.
    pub fn resolve(&mut self) {
        super::resolve::resolve(self);
    }

    /// The script's body, and every method, constructor and field initialiser.
    pub fn functions(&mut self) -> impl Iterator<Item = &mut Function> {
        let classes = self.classes.iter_mut().chain([&mut self.script]);
        [&mut self.main].into_iter().chain(classes.flat_map(ClassDecl::functions))
    }

    /// Calls `visitor` on each expression, outermost first. It returns whether to visit the expression's children.
    pub fn visit(&mut self, visitor: Visitor) {
        for function in self.functions() {
            function.visit(visitor);
        }
    }
}

impl ClassDecl {
    pub fn functions(&mut self) -> impl Iterator<Item = &mut Function> {
        let methods = self.methods.iter_mut().chain(&mut self.constructors).map(Arc::make_mut);
        methods.chain(self.fields.iter_mut().filter_map(|field| field.initializer.as_mut()))
    }
}

impl Function {
    pub fn visit(&mut self, visitor: Visitor) {
        for default in self.params.iter_mut().filter_map(|param| param.default.as_mut()) {
            default.visit(visitor);
        }
        for statement in &mut self.body {
            statement.visit(visitor);
        }
    }
}

impl Stmt {
    pub fn visit(&mut self, visitor: Visitor) {
        let (values, statements) = self.children();
        for value in values {
            value.visit(visitor);
        }
        for statement in statements {
            statement.visit(visitor);
        }
    }

    /// The expressions and the statements directly inside this statement.
    pub fn children(&mut self) -> (Vec<&mut Expr>, Vec<&mut Stmt>) {
        use StmtKind::*;
        match &mut self.kind {
            Expr(value) | Unpack(_, value) | Throw(value) | Return(Some(value)) => (vec![value], vec![]),
            Declare(all) => (all.iter_mut().flat_map(|(_, value)| value).collect(), vec![]),
            Block(body) => (vec![], body.iter_mut().collect()),
            Labelled(_, body) => (vec![], vec![body]),
            If(test, then, otherwise) => {
                (vec![test], [&mut **then].into_iter().chain(otherwise.as_deref_mut()).collect())
            }
            Loop { start, test, update, body } => (
                test.iter_mut().chain(update).collect(),
                start.as_deref_mut().into_iter().chain([&mut **body]).collect(),
            ),
            ForIn(_, value, body) | Synchronized(value, body) => (vec![value], vec![body]),
            Switch(value, cases) => {
                let mut values = vec![value];
                let mut statements = vec![];
                for (case, body) in cases {
                    if let Some(case) = case {
                        values.push(case);
                    }
                    statements.extend(body);
                }
                (values, statements)
            }
            Try { body, catches, finally } => {
                (vec![], body.iter_mut().chain(catches.iter_mut().flat_map(|it| &mut it.body)).chain(finally).collect())
            }
            Assert(test, message) => ([test].into_iter().chain(message).collect(), vec![]),
            Return(None) | Break(_) | Continue(_) => (vec![], vec![]),
        }
    }
}

impl Expr {
    pub fn visit(&mut self, visitor: Visitor) {
        if !visitor(self) {
            return;
        }
        if let ExprKind::Closure(function) = &mut self.kind {
            Arc::make_mut(function).visit(visitor);
            return;
        }
        for child in self.children() {
            child.visit(visitor);
        }
    }

    /// The expressions directly inside this one. A closure has none, since its body is a function of its own.
    pub(crate) fn children(&mut self) -> Vec<&mut Expr> {
        use ExprKind::*;
        match &mut self.kind {
            Template(items) | List(items) | New(_, items) => items.iter_mut().collect(),
            Anonymous(class) => class.args.iter_mut().collect(),
            Map(entries) => entries.iter_mut().flat_map(|(key, value)| key.iter_mut().chain([value])).collect(),
            Spread(value) | Qualified(_, value) | NewArray(_, value) | Not(value) | Unary(_, value) => vec![value],
            Increment { target: value, .. } | Cast(_, value) | As(_, value) | InstanceOf(_, value) => vec![value],
            Property(member) | MethodPointer(member) => vec![&mut member.target, &mut member.name],
            Index(left, right) | Binary(_, left, right) | Assign(left, _, right) => vec![left, right],
            Call(call) => call.target.iter_mut().chain([&mut call.name]).chain(&mut call.args).collect(),
            Ternary(parts) => parts.iter_mut().collect(),
            Literal(_) | Name(_) | Local(_) | This | Super | Closure(_) | Unsupported(_) => vec![],
        }
    }
}
