//! `docs/tasks.md` ends in a table that comes from the code.

const START: &str = "| Task | Versions | Here |\n| --- | --- | --- |\n";

#[test]
fn the_manual_lists_every_task() {
    let mut tasks: Vec<_> = pipewright_azure_tasks::known_tasks().collect();
    tasks.sort_by_key(|task| (task.name.to_lowercase(), task.majors));
    let row = |task: &&pipewright_azure_tasks::Task| {
        let majors: Vec<String> = task.majors.iter().map(u32::to_string).collect();
        format!(
            "| {} | {} | {} |\n",
            task.name,
            if majors.is_empty() { "any".into() } else { majors.join(", ") },
            task.summary
        )
    };
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tasks.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let expected =
        format!("{}{START}{}", manual.split(START).next().unwrap(), tasks.iter().map(row).collect::<String>());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &expected).unwrap();
    } else {
        assert!(manual == expected, "docs/tasks.md is out of date: run this test with UPDATE_DOCS=1");
    }
}
