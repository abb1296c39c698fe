//! Input that would take unbounded time or memory is refused, with a message that names the limit.

use crate::{errors, valid};

fn assert_refused(files: &[(&str, &str)], limit: &str) {
    let found = errors(files);
    assert!(found.iter().any(|error| error.message.contains(limit)), "{:?}", found.first());
}

/// Each level passes `argument` on, and includes the next `calls` times.
fn recursion(argument: &str, calls: usize) -> String {
    let call =
        format!("  - template: t.yml\n    parameters:\n      n: ${{{{ parameters.n }}}}x\n      p: {argument}\n");
    format!(
        "parameters: {{n: '', p: ab}}\nsteps:\n- ${{{{ if lt(length(parameters.n), 60) }}}}:\n{}",
        call.repeat(calls)
    )
}

#[test]
fn template_bombs_are_refused() {
    for (argument, calls, limit) in [
        ("same", 2, "limit of 40 MiB"),
        ("${{ parameters.p }}${{ parameters.p }}", 1, "limit of 4 MiB"),
        ("${{ replace(parameters.p, 'a', parameters.p) }}a", 1, "limit of"),
        ("['${{ parameters.p }}', '${{ parameters.p }}']", 1, "limit of 40 MiB"),
        ("{a: {b: '${{ parameters.p }}'}}", 1, "limit of 100"),
    ] {
        assert_refused(&[("t.yml", &recursion(argument, calls))], limit);
    }
}

#[test]
fn loops_that_produce_nothing_still_count() {
    let each = |depth: usize| format!("{}- ${{{{ each n{depth} in split(',,,,,,,,,', ',') }}}}:\n", "  ".repeat(depth));
    assert_refused(&[("p.yml", &format!("steps:\n{}", (0..12).map(each).collect::<String>()))], "limit of 40 MiB");
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    assert_refused(&[("p.yml", &format!("steps:\n{}x", "- ".repeat(100_000)))], "limit");
    assert_refused(&[("p.yml", &format!("steps: {}", "[".repeat(100_000)))], "limit");
    assert_refused(&[("p.yml", &format!("name: ${{{{ {} }}}}", "not(".repeat(100_000)))], "limit of 50");
    assert_refused(&[("p.yml", &format!("name: ${{{{ variables{} }}}}", ".a".repeat(100_000)))], "limit of 50");
    let ifs: String = (0..45).map(|depth| format!("{}- ${{{{ if true }}}}:\n", "  ".repeat(depth))).collect();
    let variables = format!("variables:\n{ifs}{}- template: v.yml", "  ".repeat(45));
    assert_refused(&[("v.yml", &variables)], "limit of 100 templates");
}

#[test]
fn a_pipeline_ten_times_the_size_of_a_large_real_one_is_accepted() {
    let steps = "- bash: echo ${{ parameters.n }} and some more words\n  displayName: A step\n".repeat(100);
    let main = format!("steps:\n{}", "- template: t.yml\n  parameters: {n: 1}\n".repeat(110));
    let pipeline = valid(&[("p.yml", &main), ("t.yml", &format!("steps:\n{steps}"))]);
    assert_eq!(pipeline.stages[0].jobs[0].steps().count(), 11_000);
}
