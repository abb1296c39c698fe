//! What scripts compute.

use std::sync::Arc;

use pipewright_groovy::{Limits, Unknown};

use crate::{Console, run, run_on};

/// Each example is a script and its value. The differential test also runs the scripts in Groovy.
pub fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("examples.txt").lines().filter_map(|line| line.split_once(" ⇒ "))
}

#[test]
fn each_example_has_its_value() {
    let wrong: Vec<_> = examples()
        .map(|(script, value)| (script, value, run(script)))
        .filter(|(_, value, got)| got.as_deref().ok() != Some(value))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_exception_has_the_stack_of_the_script() {
    let thrown = run("def inner() {\n  null.x\n}\n[1].each {\n  inner()\n}").unwrap_err();
    let stack: Vec<_> = thrown.stack().iter().map(ToString::to_string).collect();
    assert_eq!(stack, ["at test.groovy:2 in inner()", "at test.groovy:5", "at test.groovy:4"]);
}

#[test]
fn a_gap_is_reported_even_when_caught_but_a_mistake_or_an_unused_import_is_not() {
    let console = Arc::<Console>::default();
    let script = "import a.Unused\nimport b.Used\n[{ 'a'.execute() }, { new Used() }, { 'a'.nonsense() }].each { try { it() } catch (e) {} }";
    run_on(&console, Limits::default(), script).unwrap();
    assert_eq!(
        *console.unsupported.lock(),
        ["pipewright does not support java.lang.String.execute()", "pipewright does not support new b.Used()"]
    );
}

#[test]
fn a_dry_run_takes_both_branches_where_it_cannot_choose() {
    let console = Arc::<Console>::default();
    let script = format!(
        "def n = '{Unknown}'.toInteger()\nif (n > 1) {{ println 'a'; throw new Exception() }} else println 'b'\nwhile (n) println \"c $n\""
    );
    run_on(&console, Limits { dry_run: true, ..Limits::default() }, &script).unwrap();
    assert_eq!(*console.lines.lock(), ["a".into(), "b".into(), format!("c {Unknown}")]);
}

#[test]
fn a_dry_run_can_format_an_unknown_number_with_separators() {
    let console = Arc::<Console>::default();
    let script = format!("println String.format('%,d and %,d', '{Unknown}'.toInteger(), -1234567)");
    run_on(&console, Limits { dry_run: true, ..Limits::default() }, &script).unwrap();
    assert!(Unknown::is_in(&console.lines.lock()[0]));
}
