//! Runs the same programs here and in Groovy 2.4, and compares the results.
//! `GROOVY_SEED` and `GROOVY_PROGRAMS` set the seed and the number of generated programs.

use std::process::Command;

use crate::generator::Generator;
use crate::language::examples;
use crate::run;

const SEPARATOR: &str = "\n----\n";

/// Prints each program's value, or the kind of its exception.
const DRIVER: &str = r#"
assert GroovySystem.version.startsWith('2.4.')
def out = new PrintStream(System.out, true, 'UTF-8')
new File(args[0]).getText('UTF-8').split('\n----\n').each { program ->
    def outcome
    try { outcome = "${new GroovyShell().evaluate(program)}".toString() }
    catch (Exception e) { outcome = e instanceof IndexOutOfBoundsException ? 'out of bounds' : e.class.name }
    out.print(outcome + '\n----\n')
}
"#;

#[test]
#[ignore = "needs Groovy 2.4"]
fn needs_groovy_programs_give_the_same_values() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let mut generator = Generator::new(setting("GROOVY_SEED", 1));
    let generated = (0..setting("GROOVY_PROGRAMS", 500)).map(|_| generator.program());
    let programs: Vec<String> = examples().map(|(script, _)| script.to_string()).chain(generated).collect();

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("driver.groovy"), DRIVER).unwrap();
    std::fs::write(folder.path().join("programs"), programs.join(SEPARATOR)).unwrap();
    let output =
        Command::new("groovy").args(["driver.groovy", "programs"]).current_dir(&folder).output().expect("groovy");
    let groovy_output = String::from_utf8(output.stdout).unwrap();
    assert_eq!(groovy_output.matches(SEPARATOR).count(), programs.len(), "{}", String::from_utf8_lossy(&output.stderr));

    let mut differences = vec![];
    for (program, theirs) in programs.iter().zip(groovy_output.split(SEPARATOR)) {
        let ours = match run(program) {
            Ok(value) => value,
            Err(thrown) if thrown.is_a("java.lang.IndexOutOfBoundsException") => "out of bounds".into(),
            Err(thrown) => thrown.0.class.name.to_string(),
        };
        if ours != theirs {
            differences.push(format!("{program}\n  Groovy: {theirs:?}\n  ours:   {ours:?}\n"));
        }
    }
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
}
