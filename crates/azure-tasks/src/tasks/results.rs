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

/// Reads each file, warns of those that are broken, and counts them.
fn read_each(step: &Step<'_>, files: &[String], mut read: impl FnMut(&[u8]) -> Result<(), ReportError>) -> usize {
    let mut read_file = |file: &str| -> Result<(), Box<dyn std::error::Error>> {
        Ok(read(&step.worker()?.read_file(&crate::paths::resolve(&step.default_folder(), file), MAX_REPORT_BYTES)?)?)
    };
    let broken = files.iter().filter_map(|file| read_file(file).err().map(|error| (file, error)));
    broken.map(|(file, error)| step.warn(&format!("cannot read the report {file}: {error}"))).count()
}

/// Gives how many tests failed, and how many files were broken.
pub fn publish_tests(step: &Step<'_>, files: &[String], title: &str) -> (u64, usize) {
    let masker = step.run().masker();
    let mut all = TestReport { title: step.run().fit(title), ..TestReport::default() };
    let broken = read_each(step, files, |bytes| read_tests(bytes, masker).map(|report| add_tests(&mut all, report)));
    let failed = all.failed;
    if broken < files.len() {
        step.say(&format!("Tests: {} passed, {failed} failed, {} skipped", all.passed, all.skipped));
        step.job.step().report_tests(all);
    }
    (failed, broken)
}

/// Says whether there was any coverage.
pub fn publish_coverage(step: &Step<'_>, files: &[String]) -> bool {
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
fn complain(step: &Step<'_>, fatal: &str, text: String) -> TaskResult {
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
        return complain(step, "failTaskOnMissingResultsFile", format!("no test report matches `{patterns}`"));
    }
    match publish_tests(step, &files, step.inputs.text("testRunTitle")) {
        (failed @ 1.., _) if step.inputs.flag("failTaskOnFailedTests") => {
            Err(TaskError::failed(format!("{failed} of the tests failed")))
        }
        (_, 1..) if step.inputs.flag("failTaskOnFailureToPublishResults") => {
            Err(TaskError::failed("a report is broken"))
        }
        _ => Ok(()),
    }
}

fn coverage(step: &mut Step<'_>) -> TaskResult {
    if publish_coverage(step, &step.files_of("summaryFileLocation")?) {
        return Ok(());
    }
    complain(
        step,
        "failIfCoverageEmpty",
        format!("there is no coverage in `{}`", step.inputs.text("summaryFileLocation")),
    )
}
