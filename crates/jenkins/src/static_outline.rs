//! What a script's text names, whether or not a run would get there. This works on a file with syntax errors too.

use std::sync::Arc;

use pipewright_groovy::ast::{Expr, ExprKind, Module};
use pipewright_model::{PlanStep, Prediction, Support};
use pipewright_source::{SourceFile, Span};

use crate::calls::{main_argument, named_arguments};
use crate::steps;

const PARAMETER_KINDS: &[&str] = &["string", "text", "booleanParam", "choice", "password", "stringParam", "textParam"];

pub type Named = Vec<(String, Span)>;

pub struct StaticOutline {
    pub file: Arc<SourceFile>,
    /// The stages, outermost first. Each span covers the stage's whole block.
    pub stages: Named,
    pub steps: Vec<PlanStep>,
    pub methods: Named,
    pub parameters: Named,
    /// `NAME = …`, as in `environment { }`, and `env.NAME = …`.
    pub variables: Named,
    /// Each use of a local variable, with its declaration.
    pub locals: Vec<(Span, Span)>,
}

impl StaticOutline {
    pub fn of(file: &Arc<SourceFile>) -> Self {
        Self::of_module(pipewright_groovy::parse(file).0)
    }

    pub fn of_module(mut module: Module) -> Self {
        let file = &module.file.clone();
        let methods = module.classes.iter().chain([&module.script]).flat_map(|class| &class.methods);
        let methods = methods.map(|method| (method.name.to_string(), method.at.span(file))).collect();
        let mut written = Self {
            file: file.clone(),
            stages: vec![],
            steps: vec![],
            methods,
            parameters: vec![],
            variables: vec![],
            locals: vec![],
        };
        module.resolve();
        module.visit(&mut |expr| {
            written.note(expr);
            true
        });
        written
    }

    fn note(&mut self, expr: &Expr) {
        let span = expr.at.span(&self.file);
        let text = |args, name| main_argument(args, name).and_then(Expr::as_text);
        match (&expr.kind, expr.as_plain_call()) {
            (ExprKind::Local(variable), _) => self.locals.push((span, variable.at.span(&self.file))),
            (ExprKind::Assign(target, ..), _) if !matches!(target.kind, ExprKind::Local(_)) => {
                let name = target.at.span(&self.file).text().trim_start_matches("env.").to_string();
                if !name.contains(['.', '[']) {
                    self.variables.push((name, span));
                }
            }
            (_, Some(("stage", args))) => self.stages.extend(text(args, "name").map(|name| (name.into(), span))),
            // A call with a `value` passes a parameter to another job.
            (_, Some((kind, args)))
                if PARAMETER_KINDS.contains(&kind) && named_arguments(args).all(|(key, ..)| key != "value") =>
            {
                self.parameters.extend(text(args, "name").map(|name| (name.into(), span)));
            }
            (_, Some((name, args)))
                if steps::is_leaf(name) && !args.iter().any(|it| matches!(it.kind, ExprKind::Closure(_))) =>
            {
                let label = named_arguments(args).find(|(key, ..)| *key == "label").and_then(|(.., it)| it.as_text());
                let main = steps::parameters(name).and_then(|all| main_argument(args, all.first()?));
                let main = main.map(|it| match it.as_text() {
                    Some(text) => text.to_string(),
                    None => it.at.span(&self.file).text().trim_matches('"').to_string(),
                });
                self.steps.push(PlanStep {
                    name: label.map_or_else(|| steps::title(name, main.as_deref()), String::from),
                    uses: name.into(),
                    support: Support::Native,
                    prediction: Prediction::Run,
                    span: Some(span),
                    inputs: Default::default(),
                    needs: Default::default(),
                });
            }
            _ => {}
        }
    }
}
