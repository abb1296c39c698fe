//! Resuming a run whose journal is damaged.

use pipewright_testkit::{Project, json};

use crate::{pipeline, resume};

/// A run that has failed at its third step, with its journal as `damage` leaves it.
fn failed_run(damage: impl Fn(&mut Vec<String>)) -> Project {
    let project =
        pipeline(json!({"steps": [{"bash": "echo @@ 1"}, {"bash": "echo @@ 2"}, {"bash": "grep yes mended"}]}));
    project.write("mended", "no");
    project.run(&[]).code(1);
    let journal = project.state().join("runs/1/journal.jsonl");
    let mut lines = std::fs::read_to_string(&journal).unwrap().split_inclusive('\n').map(String::from).collect();
    damage(&mut lines);
    std::fs::write(journal, lines.concat()).unwrap();
    project.file("mended", "yes")
}

#[test]
fn a_line_that_is_no_entry_is_refused() {
    let project = failed_run(|lines| lines[3] = "{\"topic\n".into());
    assert!(resume(&project, &[]).code(2).stderr_has("line 4 of its journal is damaged").prints().is_empty());
}

#[test]
fn an_entry_of_an_unknown_shape_is_warned_of() {
    let project = failed_run(|lines| {
        let step = lines.iter_mut().find(|line| line.contains(r#""value":{"step""#)).unwrap();
        *step = step.replace(r#""value":{"step""#, r#""value":{"newer""#);
    });
    assert_eq!(resume(&project, &[]).code(0).stdout_has("is done again, because an entry").prints(), ["1", "2"]);
}

#[test]
fn half_a_line_at_the_end_is_what_a_killed_run_leaves() {
    let project = failed_run(|lines| lines.push("{\"topic".into()));
    assert!(resume(&project, &[]).code(0).never_says("journal").prints().is_empty());
}
