//! Scripts that would never end, or would use up the machine's stack or memory.

use std::sync::Arc;

use pipewright_groovy::Limits;

use crate::{Console, run, run_on};

#[test]
fn endless_recursion_is_an_exception() {
    for script in [
        "def f() { f() }; f()",
        "def c; c = { [1].each(c) }; c()",
        "class A { def a = new A() }; new A()",
        "class A { String toString() { \"$this\" } }; \"${new A()}\"",
        "def a = [], b = [a]; a << b; a.toString()",
        "def a = []; a << a; a.flatten()",
        "def c = { x }; c.delegate = c; c()",
        "class A extends B {}; class B extends A {}; 1",
    ] {
        assert!(run(script).unwrap_err().is_a("java.lang.StackOverflowError"), "{script}");
    }
}

#[test]
fn a_long_chain_of_values_is_dropped_without_recursion() {
    assert_eq!(run("def l = []; 50000.times { def old = l; l = [[k: { old }]] }; l = 1").unwrap(), "1");
}

#[test]
fn a_huge_value_is_refused() {
    for script in [
        "'a' * 2000000000",
        "(1..2000000000).toList()",
        "[][2000000000] = 1",
        "10 ** 2000000000",
        "def s = 'a'; while (true) s += s",
    ] {
        assert!(run(script).unwrap_err().is_a("java.lang.OutOfMemoryError"), "{script}");
    }
}

#[test]
fn an_endless_loop_is_halted_past_any_catch() {
    let script = "while (true) { try { while (true) {} } catch (Throwable t) {} }";
    let thrown = run_on(&Arc::default(), Limits { iterations: 1000, ..Limits::default() }, script).unwrap_err();
    assert!(thrown.is_halt() && !thrown.stack().is_empty());
}

#[test]
fn the_host_can_interrupt_a_busy_loop() {
    let console = Arc::new(Console { interrupted: true, ..Console::default() });
    assert_eq!(run_on(&console, Limits::default(), "try { for (;;) {} } catch (e) { e.message }").unwrap(), "stop");
}
