//! `SimpleTemplateEngine` and Groovy's other template engines. A template is compiled into a script that prints it.

use std::sync::Arc;

use pipewright_source::SourceFile;

use super::{MethodResult, builders, returning};
use crate::{Class, Map, Native, Thrown, Value, Vm};

/// A template with its compiled script, or the engine itself if there is no script.
pub struct Template(pub Option<Arc<Class>>);

/// A statement that prints `text` as an interpolated string. Quotes outside `${ }` are escaped.
fn print_statement(text: &str) -> String {
    let mut out = String::from("out.print(\"\"\"");
    let mut depth = 0;
    let mut previous = ' ';
    for c in text.chars() {
        match c {
            '{' if depth > 0 || previous == '$' => depth += 1,
            '}' if depth > 0 => depth -= 1,
            '"' if depth == 0 && previous != '\\' => out.push('\\'),
            _ => {}
        }
        out.push(c);
        previous = c;
    }
    out + "\"\"\");"
}

/// Compiles a template, in which `<% code %>` is run and `<%= value %>` is printed.
fn script(mut template: &str) -> String {
    let mut out = String::new();
    while let Some((text, rest)) = template.split_once("<%")
        && let Some((code, rest)) = rest.split_once("%>")
    {
        out += &print_statement(text);
        match code.strip_prefix('=') {
            Some(value) => out += &format!("out.print({value});"),
            None => out += &format!("{code}\n"),
        }
        template = rest;
    }
    out + &print_statement(template)
}

impl Native for Template {
    fn class_name(&self) -> &str {
        "groovy.text.Template"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        match (name, args, &self.0) {
            ("createTemplate", [text], None) => {
                let (mut module, errors) = crate::parse(&SourceFile::new("template", script(&vm.text(text)?)));
                module.main.is_non_cps = true;
                match errors.first() {
                    Some(error) => Err(Thrown::new(
                        "GroovyRuntimeException",
                        format!("Failed to parse template script: {}", error.message),
                    )),
                    None => returning(Value::native(Self(Some(vm.load(module, "Template")?)))),
                }
            }
            ("make", [] | [Value::Map(_)], Some(class)) => {
                let out = builders::builder("");
                let given = args.iter().filter_map(Value::as_map).flat_map(|map| map.entries());
                let binding = Map::of(given.chain([("out".into(), out.clone())]), false);
                let script = vm.instantiate(class, binding)?;
                vm.run_script(&script)?;
                returning(out)
            }
            _ => Ok(None),
        }
    }
}
