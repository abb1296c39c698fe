//! The parser, on syntax errors and on random input.

use pipewright_groovy::parse;
use pipewright_source::SourceFile;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::generator::Generator;
use crate::run;

fn error_lines(text: &str) -> Vec<u32> {
    let (_, errors) = parse(&SourceFile::new("f", text));
    errors.iter().map(|error| error.span.as_ref().map_or(0, |span| span.location().line)).collect()
}

#[test]
fn each_mistake_is_reported_on_its_own_line() {
    assert_eq!(
        error_lines("a = = 1\nnode {\n  sh \"$(x)\"\n  f(1,, 2)\n  ok()\n}\ndef x; def x\nbreak\n'\\d'\n}"),
        [1, 3, 4, 7, 8, 9, 10]
    );
    assert_eq!(error_lines("node {\n  a()\n"), [1]);
}

#[test]
fn nesting_past_the_limit_is_one_error() {
    for unit in ["(", "[", "f {", "\"${", "1+", "-", "a.", "if (a) ", "a ? b : ", "a = ", "x: "] {
        assert!(!error_lines(&(unit.repeat(20_000) + "1")).is_empty(), "{unit}");
    }
    assert_eq!(run(&("1+".repeat(900) + "1")).unwrap(), "901");
}

const PIECES: &[&str] = &[
    "def ", "x", "Y ", "class ", "enum ", "new ", "if", "else ", "for", "try", "catch", "switch", "case ", "import ",
    "(", ")", "{", "}", "[", "]", "<", ">", "->", "'", "\"", "\"\"\"", "/", "$", "${", "\\", "\\u", "\n", "\r", ";",
    ":", ",", ".", "=", "?", "@", "*", "1", "0x", "é", " ",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn noise_gives_errors_with_places(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..30)) {
        prop_assert!(!error_lines(&pieces.concat()).contains(&0));
    }

    #[test]
    fn line_endings_do_not_change_a_program(seed: u64) {
        let program = format!("def text = '''a\nb\\\nc'''\n// note\n{} + [text]", Generator::new(seed).program());
        let outcome = |text: &str| run(text).map_err(|thrown| thrown.to_string());
        for ending in ["\r\n", "\r"] {
            prop_assert_eq!(outcome(&program.replace('\n', ending)), outcome(&program));
        }
    }
}
