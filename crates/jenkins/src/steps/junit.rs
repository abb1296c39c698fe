//! Test results.

use pipewright_groovy::{Result, Unknown, Value};
use pipewright_model::{FailedTest, TestReport};
use pipewright_reports::{MAX_REPORT_BYTES, add_tests, read_tests};

use super::publishing::paths;
use super::{StepCall, flow};
use crate::globals::Record;
use crate::results::abort;

/// Implements `realtimeJUnit`, whose reports are read once its body has ended.
pub fn after_body(call: &mut StepCall) -> Result {
    let result = call.run_body();
    // A body that has failed may not have come as far as its tests.
    if result.is_err() {
        call.args.insert("allowEmptyResults", true.into());
    }
    let summary = super::run_action(call, &junit, Unknown.into());
    result.and(summary)
}

pub fn junit(call: &mut StepCall) -> Result {
    let folder = call.scope.folder.clone();
    let pattern = call.required("testResults")?;
    let files = paths(call, &folder, &pattern)?;
    let Some(run) = call.scope.build.mode.run().cloned() else { return Ok(Value::Null) };
    let mut total = TestReport { title: run.fit(&pattern), ..TestReport::default() };
    for file in &files {
        let path = folder.join(file);
        let bytes = call.on_machine(|lease, _, _| lease.worker().read_file(&path, MAX_REPORT_BYTES))?;
        // As in Jenkins, a report that cannot be read is a failed test.
        let report = read_tests(&bytes, run.masker()).unwrap_or_else(|error| {
            let failure =
                FailedTest { name: run.fit(file), message: run.fit(&error.to_string()), ..Default::default() };
            TestReport { failed: 1, failures: vec![failure], ..TestReport::default() }
        });
        add_tests(&mut total, report);
    }
    let TestReport { passed, failed, skipped, .. } = total;
    if passed + failed + skipped == 0 && !call.flag("allowEmptyResults", false) {
        return Err(abort(if files.is_empty() {
            "No test report files were found. Configuration error?"
        } else {
            "None of the test reports contained any result"
        }));
    }
    call.line(&format!("{passed} passed, {failed} failed, {skipped} skipped"));
    if let Some(node) = &call.node
        && !files.is_empty()
    {
        node.report_tests(total);
    }
    if failed > 0 && !call.flag("skipMarkingStageUnstable", false) {
        flow::mark_unstable(call, &format!("{failed} test(s) failed"), !call.flag("skipMarkingBuildUnstable", false));
    }
    let counts = [
        ("totalCount", passed + failed + skipped),
        ("failCount", failed),
        ("skipCount", skipped),
        ("passCount", passed),
    ];
    Ok(Record::value(
        "hudson.tasks.junit.TestResultSummary",
        counts.map(|(name, count)| (name, Value::integer(count as i64))),
    ))
}
