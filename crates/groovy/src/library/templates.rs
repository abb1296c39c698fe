//! `SimpleTemplateEngine` and its kin. A template is turned into a script that writes it.

use std::sync::Arc;

use pipewright_source::SourceFile;

use super::{Answer, answer, builders};
use crate::{Class, Map, Native, Thrown, Value, Vm};

/// The engine, or one of its templates.
pub struct Template(pub Option<Arc<Class>>);

/// Escapes the quotes outside `${ }`.
fn printing(text: &str) -> String {
    let (mut out, mut depth, mut previous) = (String::from("out.print(\"\"\""), 0, ' ');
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

fn script(mut template: &str) -> String {
    let mut out = String::new();
    while let Some((text, (code, rest))) =
        template.split_once("<%").and_then(|(text, rest)| Some((text, rest.split_once("%>")?)))
    {
        out += &printing(text);
        out += &code.strip_prefix('=').map_or_else(|| format!("{code}\n"), |value| format!("out.print({value});"));
        template = rest;
    }
    out + &printing(template)
}

impl Native for Template {
    fn class_name(&self) -> &str {
        "groovy.text.Template"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Answer {
        match (name, args, &self.0) {
            ("createTemplate", [text], None) => {
                let (module, errors) = crate::parse(&SourceFile::new("template", script(&vm.text(text)?)));
                match errors.first() {
                    Some(error) => Err(Thrown::new(
                        "GroovyRuntimeException",
                        format!("Failed to parse template script: {}", error.message),
                    )),
                    None => answer(Value::native(Self(Some(vm.load(module, "Template")?)))),
                }
            }
            ("make", [] | [Value::Map(_)], Some(class)) => {
                let (out, given) =
                    (builders::builder(""), args.iter().filter_map(Value::as_map).flat_map(|map| map.entries()));
                let script = vm.instantiate(class, Map::of(given.chain([("out".into(), out.clone())]), false))?;
                vm.run_script(&script).map(|_| Some(out))
            }
            _ => Ok(None),
        }
    }
}
