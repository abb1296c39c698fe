//! The parser and evaluator of Azure's expressions, with no budget for work, as when a condition is decided.

#![no_main]

use std::sync::LazyLock;

use pipewright_azure_language::expression::{Context, EvaluationError, Status, parse};
use pipewright_azure_language::{Value, yaml};
use pipewright_source::{Diagnostics, SourceFile};

/// What every name stands for.
static SAMPLE: LazyLock<Value> = LazyLock::new(|| {
    let text = "{a: é x, n: '2.5', people: [{id: 1, tags: [a, b]}, {id: 2, tags: []}, {}], empty: ''}";
    yaml::read(&SourceFile::new("sample", text), &mut Diagnostics::default()).expect("the sample is YAML").value
});

struct Everything;

impl Context for Everything {
    fn lookup(&self, name: &str) -> Result<Value, EvaluationError> {
        Ok(if name == "unknown" { Value::Unknown } else { SAMPLE.clone() })
    }

    fn status(&self, _: Status, names: &[String]) -> Result<Value, EvaluationError> {
        Ok(Value::Boolean(names.is_empty()))
    }

    fn counter(&self, _: &str, seed: i64) -> Result<Value, EvaluationError> {
        Ok(Value::Number(seed as f64))
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(value) = parse(text).map(|expression| expression.evaluate(&Everything)) {
        let _ = value.map(|value| yaml::write(&value)).map_err(|error| error.to_string());
    }
});
