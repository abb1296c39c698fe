//! The `environment` section. All its values are evaluated before any is set. Where one mentions another, that one's
//! expression is evaluated again, so a command in it runs once for each mention.

use std::sync::Arc;

use indexmap::IndexMap;
use pipewright_groovy::ast::{Access, Call, Expr, ExprKind, Operator, StmtKind};
use pipewright_groovy::{Native, Result, Value, Vm};
use pipewright_source::Diagnostic;

use super::execute::Executor;
use super::model::Settings;
use super::reader::{Item, Reader};
use crate::scope::Scope;
use crate::steps::{self, Work, illegal_argument};

/// The closure that gives each variable's value.
pub type DeclaredVariables = IndexMap<String, Value>;

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_text_or_constant(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Literal(_) | ExprKind::Template(_) => true,
        ExprKind::Unary("negative", number) => matches!(number.kind, ExprKind::Literal(_)),
        _ => false,
    }
}

/// The part of a value that Declarative does not allow, if there is one.
fn invalid_part(value: &Expr) -> Option<&Expr> {
    if matches!(value.kind, ExprKind::Call(_)) {
        return None;
    }
    let mut rest = value;
    while let ExprKind::Binary(Operator::Plus, left, right) = &rest.kind {
        if !is_text_or_constant(right) {
            return Some(right);
        }
        rest = left;
    }
    (!is_text_or_constant(rest)).then_some(rest)
}

/// Rewrites the value of `own_name` as Jenkins does, which also turns each `?.` into `.`.
fn rewrite_mentions(value: &mut Expr, own_name: &str, names: &[String]) {
    value.visit(&mut |part| {
        match &mut part.kind {
            ExprKind::Property(member) if member.access == Access::Safe => member.access = Access::Plain,
            ExprKind::Call(call) if call.access == Access::Safe => call.access = Access::Plain,
            _ => {}
        }
        let path = part.as_path().unwrap_or_default();
        let name = path.strip_prefix("env.").unwrap_or(&path);
        if name == own_name || !names.iter().any(|known| known == name) {
            return true;
        }
        let target = Some(Expr::literal(Value::native(Mentions), part.at));
        let call = Call { target, name: Expr::literal(name, part.at), access: Access::Plain, args: vec![] };
        part.kind = ExprKind::Call(call.into());
        false
    });
}

/// The object whose methods evaluate the variables of the section that is being evaluated.
struct Mentions;

impl Native for Mentions {
    fn class_name(&self) -> &str {
        "environment"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, _: &[Value]) -> Result<Option<Value>> {
        let scope = Scope::of(vm)?;
        let closure = scope.declared_variables.as_ref().and_then(|variables| variables.get(name));
        closure.map(|closure| vm.run_block(closure)).transpose()
    }
}

impl Reader<'_> {
    pub fn environment(&mut self, section: Item, settings: &mut Settings) {
        let assignments = self.assignments(section);
        let credential_arguments = |value: &Expr| match value.as_plain_call() {
            Some(("credentials", args)) => Some(args.to_vec()),
            _ => None,
        };
        let plain = assignments.iter().filter(|(_, value)| credential_arguments(value).is_none());
        let names: Vec<String> = plain.map(|(name, _)| name.clone()).collect();
        for (name, mut value) in assignments {
            match credential_arguments(&value).as_deref() {
                Some([id]) if is_text_or_constant(id) => {
                    let mut binding = credential_binding(&name, id);
                    rewrite_mentions(&mut binding, &name, &names);
                    settings.credentials.push(self.value(binding));
                }
                Some(_) => self.error(value.at, "`credentials` takes one id in quotes, which may hold `${…}`"),
                None => {
                    if let Some(part) = invalid_part(&value) {
                        let error = Diagnostic::error("a value in `environment` must be text in quotes, or a call");
                        self.diagnostics.push(error.at(&part.at.span(self.file)).help("put it inside \"${…}\""));
                    }
                    rewrite_mentions(&mut value, &name, &names);
                    settings.environment.push((name, self.value(value)));
                }
            }
        }
    }

    fn assignments(&mut self, section: Item) -> IndexMap<String, Expr> {
        let mut assignments = IndexMap::new();
        for statement in self.statements(section) {
            let StmtKind::Expr(Expr { kind: ExprKind::Assign(target, None, value), .. }) = &statement.kind else {
                self.error(statement.at, "`environment` takes only NAME = value");
                continue;
            };
            let Some(name) = target.as_path().filter(|name| is_variable_name(name)) else {
                self.error(target.at, "the name of a variable may hold only ASCII letters, digits and `_`");
                continue;
            };
            if assignments.insert(name.clone(), (**value).clone()).is_some() {
                self.error(statement.at, format!("the variable `{name}` is set twice"));
            }
        }
        assignments
    }
}

/// The call that describes the binding for `name = credentials(id)`.
fn credential_binding(name: &str, id: &Expr) -> Expr {
    let at = id.at;
    let text = |text: &str| Expr::literal(text, at);
    let entries = vec![(Some(text("credentialsId")), id.clone()), (Some(text("variable")), text(name))];
    let args = vec![Expr { kind: ExprKind::Map(entries), at }];
    let call = Call { target: None, name: text(steps::DECLARED_CREDENTIAL), access: Access::Plain, args };
    Expr { kind: ExprKind::Call(call.into()), at }
}

impl Executor<'_> {
    /// Does `work` with the section's credentials bound, and then its variables set.
    pub fn in_environment(&self, vm: &mut Vm, settings: &Settings, work: Work) -> Result {
        let closures = settings.environment.iter().map(|(name, code)| (name.clone(), self.closure(*code).clone()));
        let declared: Arc<DeclaredVariables> = Arc::new(closures.collect());
        let evaluate = |vm: &mut Vm, closure: &Value| {
            let scope = Scope { declared_variables: Some(declared.clone()), ..(*Scope::of(vm)?).clone() };
            scope.enter(vm, |vm| vm.run_block(closure))
        };
        let bindings = settings.credentials.iter().map(|code| evaluate(vm, self.closure(*code)));
        let bindings = bindings.collect::<Result<Vec<_>>>()?;
        steps::bind(vm, &bindings, |vm| {
            let mut variables = vec![];
            for (name, closure) in declared.iter() {
                let value = evaluate(vm, closure).map_err(|thrown| explain_null(name, thrown))?;
                variables.push((name, vm.text(&value)?));
            }
            Scope::of(vm)?.with_variables(variables).enter(vm, work)
        })
    }
}

fn explain_null(name: &str, thrown: pipewright_groovy::Thrown) -> pipewright_groovy::Thrown {
    if !thrown.is_a("java.lang.NullPointerException") {
        return thrown;
    }
    let place = thrown.stack().first().map(|frame| format!(" {frame}")).unwrap_or_default();
    let cause = thrown.message().unwrap_or_default();
    illegal_argument(format!(
        "the variable `{name}` cannot be set{place}: {cause}; `?.` does not work in `environment`"
    ))
}
