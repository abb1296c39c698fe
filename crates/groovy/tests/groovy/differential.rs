//! The same programs here and in Groovy 2.4. `GROOVY_SEED` and `GROOVY_PROGRAMS` choose others, and more.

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
    let theirs = String::from_utf8(output.stdout).unwrap();
    assert_eq!(theirs.matches(SEPARATOR).count(), programs.len(), "{}", String::from_utf8_lossy(&output.stderr));

    let differences = programs.iter().zip(theirs.split(SEPARATOR)).filter_map(|(program, theirs)| {
        let ours = run(program).unwrap_or_else(|thrown| {
            if thrown.is_a("java.lang.IndexOutOfBoundsException") {
                "out of bounds".into()
            } else {
                thrown.0.class.name.to_string()
            }
        });
        (ours != theirs).then(|| format!("{program}\n  Groovy: {theirs:?}\n  ours:   {ours:?}\n"))
    });
    let differences: Vec<_> = differences.collect();
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
}
