use crate::pipeline;

const REPORT: &str =
    r#"<testsuite><testcase name="adds"/><testcase name="divides"><failure message="by zero"/></testcase></testsuite>"#;

#[test]
fn failed_tests_and_coverage_reach_the_summary_and_a_broken_report_is_named() {
    let yaml = "steps:
- {task: PublishTestResults@2, inputs: {failTaskOnFailedTests: $(strict)}}
- {task: PublishCodeCoverageResults@2, inputs: {summaryFileLocation: '**/*.info'}}
";
    let project = pipeline(yaml).file("a/TEST-a.xml", REPORT).file("TEST-cut.xml", &REPORT[..40]);
    let project = project.file("c.info", "SF:a\nDA:1,1\nDA:2,0\n");
    let summary = project.run(&[]).code(0).stderr;
    for part in ["1 passed, 1 failed, 0 skipped", "divides  by zero", "50.0% of lines", "TEST-cut.xml"] {
        assert!(summary.contains(part), "{part:?} is not in\n{summary}");
    }
    project.run(&["--var", "strict=true"]).code(1).says("1 of the tests failed");
}

#[test]
fn a_missing_report_warns_unless_it_is_to_fail() {
    let project =
        pipeline("steps:\n- {task: PublishTestResults@2, inputs: {failTaskOnMissingResultsFile: $(strict)}}\n");
    project.run(&[]).code(0).says("no test report matches");
    project.run(&["--var", "strict=true"]).code(1);
}
