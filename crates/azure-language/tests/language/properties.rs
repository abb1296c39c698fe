use pipewright_azure_language::{CompileMode, Value, expression, yaml};
use pipewright_source::{Diagnostics, SourceFile};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::compile_for;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn text_made_of(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

const YAML: &[&str] = &[
    "steps:",
    "jobs:",
    "variables:",
    "parameters:",
    "template: p.yml",
    "bash: ",
    "job: ",
    "extends:",
    "\n",
    "\r\n",
    "\n- ",
    "\n  ",
    "\n  - ",
    " ",
    "\t",
    "${{ ",
    " }}",
    "if true",
    "else",
    "each x in ",
    "parameters",
    ":",
    "[",
    "]",
    "{",
    "}",
    "'",
    "\"",
    "|",
    "&a",
    "*a",
    "---",
    "#",
    "é",
    "$[",
];
const EXPRESSION: &[&str] = &[
    "eq(",
    "format(",
    "split(",
    "join(",
    "length(",
    ")",
    ",",
    "'",
    "'{0}'",
    "'{0:é'",
    "1",
    "1.2.3",
    "-",
    ".",
    "*",
    "[",
    "]",
    "variables",
    " ",
    "é",
    "=",
];
const SCALAR: &[&str] =
    &["a", " ", "\n", "\t", "\r", ":", "#", "-", "'", "\"", "\\", "é", "~", "|", "\u{1b}", "\u{85}", "$"];

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_text_gives_a_pipeline_or_an_error(text in text_made_of(YAML, 24)) {
        let (pipeline, diagnostics) = compile_for(CompileMode::Run, &[("p.yml", &text)]);
        prop_assert!(pipeline.is_some() || diagnostics.has_errors());
    }

    #[test]
    fn an_expression_that_does_not_parse_is_an_error_in_a_pipeline(text in text_made_of(EXPRESSION, 10)) {
        let (_, diagnostics) = compile_for(CompileMode::Run, &[("p.yml", &format!("steps:\n- bash: |\n    ${{{{ {text} }}}}"))]);
        prop_assert!(expression::parse(&text).is_ok() || diagnostics.has_errors());
    }

    #[test]
    fn a_quoted_string_parses_to_itself(text in text_made_of(SCALAR, 12)) {
        let parsed = expression::parse(&format!("'{}'", text.replace('\'', "''")));
        prop_assert!(matches!(parsed, Ok(expression::Expression::Literal(value)) if value.as_str() == Some(&text)));
    }

    #[test]
    fn written_yaml_reads_back_the_same(key in text_made_of(SCALAR, 5), text in text_made_of(SCALAR, 12)) {
        let written = yaml::write(&Value::record([("top", Value::record([(&key, text.as_str().into())]))]));
        let read = yaml::read(&SourceFile::new("f", written.as_str()), &mut Diagnostics::default());
        let found = read.as_ref().and_then(|root| root.get("top")?.get(&key)?.as_str());
        prop_assert_eq!(found, Some(text.as_str()), "{}", written);
    }
}
