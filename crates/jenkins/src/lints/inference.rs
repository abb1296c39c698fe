//! The classes of expressions, where the text alone shows them. Lints say nothing of any other expression.

use std::collections::{HashMap, HashSet};

use pipewright_groovy::Value;
use pipewright_groovy::ast::{Call, Expr, ExprKind, Module, Operator, Stmt, StmtKind, Variable};

use crate::calls::named_arguments;

/// The methods of text that give text.
const TEXT_TO_TEXT: &str = "capitalize drop padLeft padRight replace replaceAll replaceFirst reverse stripIndent \
    stripMargin substring take toLowerCase toUpperCase trim";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    List,
    Map,
    Number,
    Matcher,
    Throwable,
    Url,
    Binding,
}

impl Kind {
    pub fn class(self) -> &'static str {
        match self {
            Self::Text => "String",
            Self::List => "List",
            Self::Map => "Map",
            Self::Number => "Number",
            Self::Matcher => "Matcher",
            Self::Throwable => "Throwable",
            Self::Url => "URL",
            Self::Binding => "Binding",
        }
    }
}

/// The kinds of the local variables that are never assigned again, by the offset of their declaration.
#[derive(Default)]
pub struct LocalTypes(HashMap<u32, Kind>);

impl LocalTypes {
    /// `module` must be resolved.
    pub fn of(module: &mut Module) -> Self {
        let mut reassigned = HashSet::new();
        let mut declarations = vec![];
        for function in module.functions() {
            collect_declarations(&mut function.body, &mut declarations);
        }
        module.visit(&mut |expr| {
            match &mut expr.kind {
                ExprKind::Assign(target, ..) if let ExprKind::Local(variable) = &target.kind => {
                    reassigned.insert(variable.at.start);
                }
                ExprKind::Closure(closure) => {
                    collect_declarations(&mut std::sync::Arc::make_mut(closure).body, &mut declarations);
                }
                _ => {}
            }
            true
        });
        declarations.sort_by_key(|(variable, _)| variable.at.start);
        let mut types = Self::default();
        for (variable, value) in declarations.iter().filter(|(variable, _)| !reassigned.contains(&variable.at.start)) {
            let kind = match (&variable.ty, value) {
                (_, Initial::Caught) => Some(Kind::Throwable),
                (Some(ty), _) => (&*ty.0 == "String").then_some(Kind::Text),
                (None, Initial::Value(value)) => types.kind_of(value),
            };
            types.0.extend(kind.map(|kind| (variable.at.start, kind)));
        }
        types
    }

    pub fn kind_of(&self, expr: &Expr) -> Option<Kind> {
        match &expr.kind {
            ExprKind::Literal(Value::Str(_)) | ExprKind::Template(_) => Some(Kind::Text),
            ExprKind::Literal(value) if value.is_number() => Some(Kind::Number),
            ExprKind::List(_) => Some(Kind::List),
            ExprKind::Map(_) => Some(Kind::Map),
            ExprKind::Local(variable) => self.0.get(&variable.at.start).copied(),
            ExprKind::Name(name) if &**name == "binding" => Some(Kind::Binding),
            ExprKind::Binary(Operator::Find, ..) => Some(Kind::Matcher),
            ExprKind::Binary(Operator::Plus, left, _) => self.kind_of(left).filter(|kind| *kind != Kind::Number),
            ExprKind::New(class, _) if class.0.ends_with("URL") => Some(Kind::Url),
            ExprKind::New(class, _) if &*class.0 == "Exception" => Some(Kind::Throwable),
            ExprKind::Qualified(_, property) => self.kind_of(property),
            ExprKind::Property(member) if member.target.as_path().as_deref() == Some("env") => Some(Kind::Text),
            ExprKind::Call(call) => self.kind_of_result(call),
            _ => None,
        }
    }

    fn kind_of_result(&self, call: &Call) -> Option<Kind> {
        let name = call.name.as_text()?;
        let Some(target) = &call.target else {
            let is_true = |value: &Expr| matches!(value.kind, ExprKind::Literal(Value::Bool(true)));
            let returns_output = named_arguments(&call.args).any(|(key, _, it)| key == "returnStdout" && is_true(it));
            let gives_text = matches!(name, "readFile" | "pwd" | "libraryResource") || returns_output;
            return gives_text.then_some(Kind::Text);
        };
        match (self.kind_of(target)?, name) {
            (Kind::Text, _) if TEXT_TO_TEXT.split(' ').any(|method| method == name) => Some(Kind::Text),
            (Kind::Text, "tokenize" | "readLines") | (Kind::List, "collect" | "findAll") => Some(Kind::List),
            (Kind::List, "join") | (_, "toString") => Some(Kind::Text),
            _ => None,
        }
    }
}

/// What a variable holds at first.
enum Initial {
    Value(Expr),
    Caught,
}

/// Collects the declarations in these statements, but not those in their closures.
fn collect_declarations<'a>(statements: impl IntoIterator<Item = &'a mut Stmt>, found: &mut Vec<(Variable, Initial)>) {
    for statement in statements {
        match &statement.kind {
            StmtKind::Declare(all) => {
                found.extend(all.iter().filter_map(|(it, value)| Some((it.clone(), Initial::Value(value.clone()?)))));
            }
            StmtKind::Try { catches, .. } => {
                found.extend(catches.iter().map(|it| (it.variable.clone(), Initial::Caught)))
            }
            _ => {}
        }
        collect_declarations(statement.children().1, found);
    }
}
