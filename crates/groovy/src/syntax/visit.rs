//! Ways through the tree.

use std::sync::Arc;

use super::ast::*;

/// Called on each expression, outermost first. It says whether to go inside.
type Visitor<'a> = &'a mut dyn FnMut(&mut Expr) -> bool;

impl Module {
    /// Turns the names of local variables into [`ExprKind::Local`], as loading does. Do it only to a copy.
    pub fn resolve(&mut self) {
        super::resolve::resolve(self);
    }

    pub(crate) fn functions(&mut self) -> impl Iterator<Item = &mut Function> {
        let classes = self.classes.iter_mut().chain([&mut self.script]);
        [&mut self.main].into_iter().chain(classes.flat_map(|class| {
            let methods = class.methods.iter_mut().chain(&mut class.constructors).map(Arc::make_mut);
            methods.chain(class.fields.iter_mut().filter_map(|field| field.initializer.as_mut()))
        }))
    }

    /// Shows `visitor` each expression, outermost first. It says whether to go inside.
    pub fn visit(&mut self, visitor: Visitor) {
        self.functions().for_each(|function| function.visit(visitor));
    }
}

impl Function {
    pub fn visit(&mut self, visitor: Visitor) {
        self.params.iter_mut().flat_map(|param| &mut param.default).for_each(|value| value.visit(visitor));
        self.body.iter_mut().for_each(|statement| statement.visit(visitor));
    }
}

impl Stmt {
    pub fn visit(&mut self, visitor: Visitor) {
        let (values, statements) = self.children();
        values.into_iter().for_each(|value| value.visit(visitor));
        statements.into_iter().for_each(|statement| statement.visit(visitor));
    }

    pub(crate) fn children(&mut self) -> (Vec<&mut Expr>, Vec<&mut Stmt>) {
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
            ForIn(_, items, body) => (vec![items], vec![body]),
            Switch(value, cases) => {
                let (values, bodies): (Vec<_>, Vec<_>) = cases.iter_mut().map(|(value, body)| (value, body)).unzip();
                (
                    [value].into_iter().chain(values.into_iter().flatten()).collect(),
                    bodies.into_iter().flatten().collect(),
                )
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
        if visitor(self) {
            match &mut self.kind {
                ExprKind::Closure(function) => Arc::make_mut(function).visit(visitor),
                _ => self.children().into_iter().for_each(|child| child.visit(visitor)),
            }
        }
    }

    /// A closure has none.
    pub(crate) fn children(&mut self) -> Vec<&mut Expr> {
        use ExprKind::*;
        match &mut self.kind {
            Template(items) | List(items) | New(_, items) => items.iter_mut().collect(),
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
