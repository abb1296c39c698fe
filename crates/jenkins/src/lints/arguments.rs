//! Holding the text of a call to its signature.
//!
//! Declarative refuses a whole file for some mistakes, which are errors here. Any other mistake shows only when its
//! call is reached, and is a warning.

use std::collections::HashSet;
use std::sync::Arc;

use pipewright_config::Settings;
use pipewright_groovy::Value;
use pipewright_groovy::ast::{Expr, ExprKind, Module, TextRange};
use pipewright_source::{Diagnostic, SourceFile};

use crate::calls::{argument_values, named_arguments};
use crate::compile::Compiled;
use crate::declarative::DeclarativeCall;
use crate::signatures::{self, CONDITION, Family, Parameter, STEP, Signature, TRIGGER, Type};
use crate::{cron, steps};

/// Which of Jenkins's rules apply to a call before the build starts.
#[derive(Clone, Copy, PartialEq)]
enum Rules {
    None,
    /// Those for Declarative's steps and conditions.
    OfSteps,
    /// Those for options, triggers and parameters, which reach the calls among their arguments too.
    OfDirectives,
}

#[derive(Clone, Copy)]
struct Call<'a> {
    name: &'a str,
    family: Family,
    signature: &'static Signature,
    rules: Rules,
    at: TextRange,
}

struct Checker<'a> {
    file: &'a Arc<SourceFile>,
    found: Vec<Diagnostic>,
}

/// Whether a name is known to mean a step here. The script, a library or a setting may give it another meaning.
fn is_real_step(name: &str, settings: &Settings, is_own: &dyn Fn(&str) -> bool) -> bool {
    !is_own(name) && settings.step_replacement(&[name]).is_none()
}

pub fn of_declarative(compiled: &Compiled, settings: &Settings, is_own: &dyn Fn(&str) -> bool) -> Vec<Diagnostic> {
    let mut checker = Checker { file: &compiled.module.file, found: vec![] };
    for DeclarativeCall { family, call } in &compiled.declarative_calls {
        let Some((name, args)) = call.as_plain_call() else { continue };
        checker.refuse_unreadable_values(args);
        if *family != STEP || is_real_step(name, settings, is_own) {
            let rules = if matches!(*family, STEP | CONDITION) { Rules::OfSteps } else { Rules::OfDirectives };
            checker.call(family, call, rules);
        }
    }
    checker.found
}

/// Checks the calls of steps that `of_declarative` does not.
pub fn of_script(
    compiled: &Compiled,
    script: &mut Module,
    settings: &Settings,
    is_own: &dyn Fn(&str) -> bool,
) -> Vec<Diagnostic> {
    let mut checker = Checker { file: &compiled.module.file, found: vec![] };
    let checked: HashSet<u32> = compiled.declarative_calls.iter().map(|it| it.call.at.start).collect();
    script.visit(&mut |expr| {
        let is_step = expr.as_plain_call().is_some_and(|(name, _)| is_real_step(name, settings, is_own));
        if is_step && !checked.contains(&expr.at.start) {
            checker.call(STEP, expr, Rules::None);
        }
        true
    });
    checker.found
}

/// A value of the class that `expr` is sure to give, if its form shows that.
fn sample_of(expr: &Expr) -> Option<Value> {
    match &expr.kind {
        ExprKind::Literal(value) => Some(value.clone()),
        ExprKind::List(_) => Some(Value::list(Vec::<Value>::new())),
        ExprKind::Map(_) => Some(Value::Map(Arc::default())),
        _ => None,
    }
}

fn may_be_anything(expr: &Expr) -> bool {
    sample_of(expr).is_none() && !matches!(expr.kind, ExprKind::Template(_))
}

impl Checker<'_> {
    fn report(&mut self, diagnostic: Diagnostic, at: TextRange) {
        self.found.push(diagnostic.at(&at.span(self.file)));
    }

    /// Reports a mistake for which the call throws, unless Declarative `refuses` the file first.
    fn bad_argument(&mut self, refuses: bool, message: String, at: TextRange) {
        let diagnostic = if refuses {
            Diagnostic::error(message)
        } else {
            Diagnostic::warning("bad-argument", format!("{message}; the call fails if it is reached"))
        };
        self.report(diagnostic, at);
    }

    /// Reports the values that Declarative refuses in any call, whatever its signature.
    fn refuse_unreadable_values(&mut self, args: &[Expr]) {
        for value in argument_values(args) {
            if matches!(value.kind, ExprKind::Literal(Value::Big(_))) {
                self.report(Diagnostic::error("a number here must fit in 64 bits"), value.at);
            }
            if value.at.span(self.file).text().starts_with("${") {
                let error = Diagnostic::error("`${…}` means something only inside double quotes");
                self.report(error.help("put quotes around it, or leave out the `${` and `}`"), value.at);
            }
        }
    }

    fn call(&mut self, family: Family, expr: &Expr, rules: Rules) {
        let ExprKind::Call(written) = &expr.kind else { return };
        let Some((name, mut args)) = expr.as_plain_call() else { return };
        let Some(signature) = signatures::find(family, name) else { return };
        // A script may pass a step its body in a variable.
        let is_body = |last: &Expr| match last.kind {
            ExprKind::Closure(_) => family != STEP || steps::takes_body(name),
            _ => family == STEP && steps::takes_body(name) && rules == Rules::None && may_be_anything(last),
        };
        if let [rest @ .., last] = args
            && is_body(last)
        {
            args = rest;
        }
        self.arguments(Call { name, family, signature, rules, at: written.name.at }, args);
    }

    fn arguments(&mut self, call: Call, args: &[Expr]) {
        let Call { name, signature, .. } = call;
        let is_strict = call.rules != Rules::None;
        let keys: Vec<&str> = named_arguments(args).map(|(key, ..)| key).collect();
        match args {
            _ if args.iter().any(|arg| matches!(arg.kind, ExprKind::Spread(_))) => {}
            [] => self.require(call, &keys),
            [Expr { kind: ExprKind::Map(entries), .. }] if !is_value(call, &keys) => {
                self.named(call, args);
                // A directive's constructor gets null for what is left out, and a computed key may be any.
                if call.rules != Rules::OfDirectives && keys.len() == entries.len() {
                    self.require(call, &keys);
                }
            }
            [only] => match signature.unnamed() {
                Some(parameter) => self.value(call, parameter, &parameter.ty, only),
                // Outside Declarative's steps, a variable may hold a map of named arguments.
                None if !is_strict && may_be_anything(only) => {}
                None if signature.is_open => {}
                None => self.bad_argument(is_strict, format!("`{name}` takes only named arguments"), only.at),
            },
            _ => self.bad_argument(is_strict, signatures::too_many_arguments(name), call.at),
        }
    }

    fn require(&mut self, call: Call, given: &[&str]) {
        let is_misspelt = given.iter().any(|name| call.signature.parameter(name).is_none());
        if call.rules == Rules::None || is_misspelt {
            return;
        }
        for missing in call.signature.parameters.iter().filter(|it| it.is_required && !given.contains(&it.name)) {
            self.report(Diagnostic::error(format!("`{}` needs `{}`", call.name, missing.name)), call.at);
        }
    }

    fn named(&mut self, call: Call, args: &[Expr]) {
        for (name, key, value) in named_arguments(args) {
            match call.signature.parameter(name) {
                Some(parameter) => self.value(call, parameter, &parameter.ty, value),
                None if call.signature.is_open || name == "$class" => {}
                None => self.unknown_parameter(call, name, key.at),
            }
        }
    }

    fn unknown_parameter(&mut self, call: Call, name: &str, at: TextRange) {
        let message = format!("`{}` has no parameter `{name}`", call.name);
        let diagnostic = match call.rules {
            Rules::None => Diagnostic::warning("unknown-parameter", format!("{message}, so it is ignored")),
            Rules::OfSteps | Rules::OfDirectives => Diagnostic::error(message),
        };
        let known = call.signature.names();
        let help = if known.is_empty() { "it takes none".into() } else { format!("it takes {}", known.join(", ")) };
        self.report(diagnostic.help(help).suggest(name, known), at);
    }

    /// `ty` is the type of `parameter`, or of its items.
    fn value(&mut self, call: Call, parameter: &Parameter, ty: &Type, value: &Expr) {
        if let Some(sample) = sample_of(value) {
            let is_literal = matches!(value.kind, ExprKind::Literal(_));
            let is_refused = call.rules != Rules::None && is_literal && ty.is_invalid_in_declarative(&sample);
            let takes_default = sample.is_null() && parameter.is_in_constructor;
            if is_refused || (ty.convert(&sample).is_none() && !takes_default) {
                return self.bad_argument(is_refused, ty.mismatch(call.name, parameter.name, &sample), value.at);
            }
        }
        match (ty, &value.kind) {
            (Type::List(item_type), ExprKind::List(items)) => {
                for item in items {
                    self.value(Call { rules: Rules::None, ..call }, parameter, item_type, item);
                }
            }
            (Type::List(_), _) if is_text_or_description(value) => {
                self.bad_argument(
                    false,
                    format!("`{}` takes a list, so this needs `[ ]` around it", call.name),
                    value.at,
                );
            }
            (Type::Object(family), ExprKind::Map(_)) => self.description_map(family, value),
            (Type::Object(family), _) => {
                self.call(family, value, if call.rules == Rules::OfDirectives { call.rules } else { Rules::None });
            }
            (Type::Text, _) if call.family == TRIGGER && parameter.name.ends_with("spec") => self.schedule(call, value),
            _ => {}
        }
    }

    fn description_map(&mut self, family: Family, map: &Expr) {
        let args = std::slice::from_ref(map);
        let class = named_arguments(args).find(|(key, ..)| *key == "$class").map(|(.., value)| value.as_text());
        let name = class.unwrap_or(Some(family)).and_then(|class| class.rsplit('.').next()).unwrap_or_default();
        if let Some(signature) = signatures::find(family, name) {
            self.named(Call { name, family, signature, rules: Rules::None, at: map.at }, args);
        }
    }

    fn schedule(&mut self, call: Call, value: &Expr) {
        if let Some(Err(line)) = value.as_text().map(|text| cron::timings(text, "")) {
            let fields = "minute (0-59), hour (0-23), day (1-31), month (1-12) and weekday (0-7)";
            let message = format!("`{line}` is not a schedule, whose five fields are the {fields}");
            self.bad_argument(call.rules != Rules::None, message, value.at);
        }
    }
}

/// Whether a call's only argument, a map with these keys, is a value and not a list of named arguments.
fn is_value(call: Call, keys: &[&str]) -> bool {
    let takes_map = call.signature.unnamed().is_some_and(|only| matches!(only.ty, Type::Object(_) | Type::Any));
    keys.contains(&"$class") || (call.signature.takes_as_value(keys) && (takes_map || call.rules == Rules::None))
}

fn is_text_or_description(value: &Expr) -> bool {
    matches!(value.kind, ExprKind::Template(_))
        || value.as_plain_call().is_some_and(|(name, _)| steps::is_binding(name))
}
