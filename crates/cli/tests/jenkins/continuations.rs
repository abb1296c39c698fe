//! Jenkins's CPS engine: method mismatches, and values that cannot be saved while a step waits.

use crate::{jenkinsfile, prints};

#[test]
fn native_code_gives_the_result_of_the_first_cps_call_and_warns_once() {
    let script = "@NonCPS def sorted(list) { list.sort { -it } }\n\
        2.times { echo \"@@ ${[5, 7].sort { it * 10 }}\" }\necho \"@@ ${sorted([5, 7])}\"";
    let output = jenkinsfile(script).user_settings("allow = ['cps-mismatch']").run(&[]).code(0);
    assert_eq!(output.prints(), ["70", "70", "[7, 5]"]);
    let warnings =
        output.events("note").into_iter().filter(|note| note.to_string().contains("`sort` cannot call a closure"));
    assert_eq!(warnings.count(), 1);
}

#[test]
fn a_non_cps_method_runs_its_first_waiting_step_and_no_more() {
    let script = "@NonCPS def both() { def m = 'a' =~ /a/; sh 'echo @@ one'; sh 'echo @@ two' }\n\
        @NonCPS def failing() { try { sh 'false' } catch (e) { echo '@@ inside' } }\n\
        node { both(); try { failing() } catch (e) { echo '@@ outside' } }";
    assert_eq!(jenkinsfile(script).run(&[]).code(0).prints(), ["one", "outside"]);
}

#[test]
fn a_constructor_that_calls_a_method_fails_with_the_fix() {
    let output = jenkinsfile("class A { A() { setUp() }; def setUp() {} }\nnew A()").run(&[]).code(1);
    output.stdout_has("cannot call the method `setUp`").stdout_has("@NonCPS");
}

#[test]
fn a_closure_takes_its_arguments_by_position() {
    assert_eq!(prints("def f = { int a, b = 1 -> say \"$a $b\" }; f('x'); f(1, 2, 3)"), ["x null", "1 2"]);
}

const HOLDS_A_MATCHER: &str = "node {\n  def found = 'v1' =~ /\\d/\n  sh 'true'\n}";

#[test]
fn an_unserialisable_value_is_named_with_its_line_its_step_and_the_fix() {
    let output = jenkinsfile(HOLDS_A_MATCHER).run(&[]).code(1);
    let output = output.stdout_has("NotSerializableException: java.util.regex.Matcher").stdout_has("while `sh` waits");
    output
        .stdout_has("the variable `found`")
        .stdout_has("made at Jenkinsfile:2")
        .stdout_has("set the variable to null");
}

#[test]
fn nothing_is_saved_under_a_fast_durability_or_without_resume() {
    let fast = "jenkins.durability = 'performance-optimized'";
    jenkinsfile(HOLDS_A_MATCHER).user_settings(fast).run(&[]).code(0);
    jenkinsfile(&format!("properties([disableResume()])\n{HOLDS_A_MATCHER}")).run(&[]).code(0);
    let overridden = format!("properties([durabilityHint('MAX_SURVIVABILITY')])\n{HOLDS_A_MATCHER}");
    jenkinsfile(&overridden).user_settings(fast).run(&[]).code(1);
    let declarative = "pipeline { agent any; options { durabilityHint 'PERFORMANCE_OPTIMIZED' }\n\
        stages { stage('A') { steps { script { for (i in 1..2) { sh 'true' } } } } } }";
    jenkinsfile(declarative).run(&[]).code(0);
}

#[test]
fn only_what_the_program_can_still_reach_is_saved() {
    let saved = |code: &str| {
        let script = format!(
            "class Holder {{ static cache = [:]; transient skipped; def kept }}\n\
             node {{ try {{ {code}; sh 'true' }} catch (NotSerializableException e) {{ echo '@@ refused' }} }}"
        );
        jenkinsfile(&script).run(&[]).code(0).prints().is_empty()
    };
    for code in [
        "Holder.cache.m = 'a' =~ /a/",
        "def h = new Holder(); h.skipped = 'a' =~ /a/",
        "def all = (1..3).toList()",
        "switch (1) { case 1: def m = 'a' =~ /a/ }",
        "def copy = new groovy.json.JsonSlurperClassic().parseText('{\"a\": {}}')",
    ] {
        assert!(saved(code), "{code}");
    }
    for code in [
        "def h = new Holder(); h.kept = 'a' =~ /a/",
        "def inner = [new groovy.json.JsonSlurper().parseText('{\"a\": {}}').a]",
        "def work = [:]; for (e in [a: 1]) { def k = e.key; work[k] = { echo k } }",
        "def part = [1, 2].subList(0, 1)",
        "def m = 'a' =~ /a/; parallel a: { sh 'true' }; m = null",
    ] {
        assert!(!saved(code), "{code}");
    }
}

#[test]
fn what_does_not_compile_on_jenkins_is_an_error_outside_non_cps() {
    let many = |item: &str, count, separator| vec![item; count].join(separator);
    let entries: Vec<_> = (0..126).map(|key| format!("k{key}: 1")).collect();
    for code in ["['a']*.size()".into(), format!("def m = [{}]", entries.join(",")), many("echo 'a'", 256, "\n")] {
        jenkinsfile(&code).pipewright(&["check"]).code(2).stderr_has("Jenkins cannot compile");
        jenkinsfile(&format!("@NonCPS def f() {{ {code} }}")).pipewright(&["check"]).code(0);
    }
}
