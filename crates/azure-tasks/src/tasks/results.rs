//! Test results and coverage, into the run's history.

use pipewright_model::TestReport;
use pipewright_reports::{CoverageSet, MAX_REPORT_BYTES, ReportError, add_tests, read_tests};

use crate::Task;
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::Step;

pub const TASKS: &[Task] = &[
    Task::new("PublishTestResults", &[1, 2], tests)
        .described("Reads JUnit, NUnit, xUnit, VSTest and CTest reports.")
        .taking(&[PUBLISH_TEST_RESULTS_INPUTS]),
    Task::new("PublishCodeCoverageResults", &[1, 2], coverage)
        .described("Reads Cobertura, JaCoCo and lcov reports.")
        .taking(&[PUBLISH_CODE_COVERAGE_RESULTS_INPUTS]),
];

const PUBLISH_TEST_RESULTS_INPUTS: &[Input] = &[
    Input::new("testRunner").aliases(&["testResultsFormat"]).default("JUnit"),
    Input::new("testResultsFiles").default("**/TEST-*.xml"),
    Input::new("searchFolder").default("$(System.DefaultWorkingDirectory)"),
    Input::new("mergeTestResults"),
    Input::new("failTaskOnFailedTests"),
    Input::new("failTaskOnFailureToPublishResults"),
    Input::new("failTaskOnMissingResultsFile"),
    Input::new("testRunTitle"),
    Input::new("platform").aliases(&["buildPlatform"]),
    Input::new("configuration").aliases(&["buildConfiguration"]),
    Input::new("publishRunAttachments"),
];

const PUBLISH_CODE_COVERAGE_RESULTS_INPUTS: &[Input] = &[
    Input::new("summaryFileLocation"),
    Input::new("failIfCoverageEmpty"),
    Input::new("codeCoverageTool"),
    Input::new("pathToSources"),
    Input::new("reportDirectory"),
    Input::new("additionalCodeCoverageFiles"),
];

/// Passes each file's content to `parse`, warns of the files that are broken, and returns how many those are.
fn read_each(
    step: &Step<'_>,
    files: &[impl AsRef<str>],
    mut parse: impl FnMut(&[u8]) -> Result<(), ReportError>,
) -> usize {
    let mut read_file = |file: &str| -> Result<(), Box<dyn std::error::Error>> {
        let path = step.default_folder().resolve(file);
        let bytes = step.worker()?.read_file(&path, MAX_REPORT_BYTES)?;
        Ok(parse(&bytes)?)
    };
    let mut broken = 0;
    for file in files.iter().map(AsRef::as_ref) {
        if let Err(error) = read_file(file) {
            step.warn(&format!("cannot read the report {file}: {error}"));
            broken += 1;
        }
    }
    broken
}

pub struct PublishedTests {
    pub failed_tests: u64,
    pub broken_files: usize,
}

pub fn publish_tests(step: &Step<'_>, files: &[impl AsRef<str>], title: &str) -> PublishedTests {
    let masker = step.run().masker();
    let mut all = TestReport { title: step.run().fit(title), ..TestReport::default() };
    let broken = read_each(step, files, |bytes| {
        let report = read_tests(bytes, masker)?;
        add_tests(&mut all, report);
        Ok(())
    });
    let failed = all.failed;
    if broken < files.len() {
        step.say(&format!("Tests: {} passed, {failed} failed, {} skipped", all.passed, all.skipped));
        step.job.step().report_tests(all);
    }
    PublishedTests { failed_tests: failed, broken_files: broken }
}

/// Says whether there was any coverage.
pub fn publish_coverage(step: &Step<'_>, files: &[impl AsRef<str>]) -> bool {
    let mut set = CoverageSet::default();
    read_each(step, files, |bytes| set.add(bytes));
    let total = set.total();
    if total.lines > 0 {
        step.say(&format!("Coverage: {} of {} lines", total.lines_covered, total.lines));
        step.job.step().report_coverage(total);
    }
    total.lines > 0
}

/// Fails if the input `fatal` is set, and otherwise warns.
fn fail_or_warn(step: &Step<'_>, fatal: &str, text: String) -> TaskResult {
    if step.inputs.flag(fatal) {
        return Err(TaskError::Failed(text));
    }
    step.warn(&text);
    Ok(())
}

fn tests(step: &mut Step<'_>) -> TaskResult {
    let patterns = step.inputs.required("testResultsFiles")?;
    let files = step.find_files(&step.path("searchFolder"), patterns)?;
    if files.is_empty() {
        return fail_or_warn(step, "failTaskOnMissingResultsFile", format!("no test report matches `{patterns}`"));
    }
    let PublishedTests { failed_tests, broken_files } = publish_tests(step, &files, step.inputs.text("testRunTitle"));
    if failed_tests > 0 && step.inputs.flag("failTaskOnFailedTests") {
        return Err(TaskError::failed(format!("{failed_tests} of the tests failed")));
    }
    if broken_files > 0 && step.inputs.flag("failTaskOnFailureToPublishResults") {
        return Err(TaskError::failed("a report is broken"));
    }
    Ok(())
}

fn coverage(step: &mut Step<'_>) -> TaskResult {
    if publish_coverage(step, &step.files_of("summaryFileLocation")?) {
        return Ok(());
    }
    fail_or_warn(
        step,
        "failIfCoverageEmpty",
        format!("there is no coverage in `{}`", step.inputs.text("summaryFileLocation")),
    )
}
