//! Stashes, artifacts and test results.

use pipewright_engine::{Artifacts, EntryKind, Run};
use pipewright_glob::AntSet;
use pipewright_groovy::{Result, Value};
use pipewright_model::{NoteKind, RunResult, TestReport};

use super::call::{class_of, member};
use super::{Call, flow};
use crate::globals::Record;
use crate::results::{Status, abort};

/// The artifact that holds all that a build archives.
pub const ARCHIVE: &str = "archive";
const MAX_SEARCHED_RUNS: u32 = 1000;

fn stashes(run: &Run) -> Artifacts {
    Artifacts::at(run.folder().stashes())
}

/// Stash names tell case apart and may hold anything; artifact names do not.
fn stash_key(name: &str) -> String {
    name.chars()
        .map(|c| if c.is_ascii_lowercase() || c.is_ascii_digit() { c.into() } else { format!("_{:x}_", c as u32) })
        .collect()
}

fn paths(call: &mut Call, folder: &str, includes: &str) -> Result<Vec<String>> {
    let (includes, excludes) = (call.scope.expand(includes), call.text_or_empty("excludes")?);
    Ok(call.matching(folder, &includes, &excludes)?.into_iter().map(|entry| entry.path).collect())
}

pub fn stash(call: &mut Call) -> Result {
    let (key, folder, includes) =
        (stash_key(&call.required("name")?), call.scope.folder.clone(), call.text_or_empty("includes")?);
    let paths = paths(call, &folder, &includes)?;
    if paths.is_empty() && !call.flag("allowEmpty", false) {
        return Err(abort(format!("No files included in stash ‘{}’", call.required("name")?)));
    }
    call.line(&format!("Stashed {} file(s)", paths.len()));
    call.on_machine(|lease, node, cancel| {
        let stashes = stashes(node.run());
        stashes.find(&key).map_or(Ok(()), |_| stashes.remove(&key))?;
        lease.worker().create_folders(vec![folder.clone()])?;
        stashes.publish(&key, lease.worker(), &folder, Some(paths), cancel).map(|_| Value::Null)
    })
}

pub fn unstash(call: &mut Call) -> Result {
    let (name, folder) = (call.required("name")?, call.scope.folder.clone());
    call.on_machine(|lease, node, cancel| {
        let stashes = stashes(node.run());
        let key = stashes.find(&stash_key(&name)).ok_or_else(|| format!("No such saved stash ‘{name}’"))?;
        stashes
            .fetch(&key, None, lease.worker(), &folder, cancel)
            .map(|_| Value::Null)
            .map_err(|error| error.to_string())
    })
}

pub fn publish(call: &mut Call, artifact: &str, folder: &str, paths: Vec<String>) -> Result {
    call.line(&format!("Archiving {} file(s)", paths.len()));
    call.on_machine(|lease, node, cancel| {
        node.run().artifacts().publish(artifact, lease.worker(), folder, Some(paths), cancel)
    })?;
    call.scope.build.note(NoteKind::Artifact, artifact);
    Ok(Value::Null)
}

/// Also the old `archive`, which never minds finding nothing.
pub fn archive(call: &mut Call) -> Result {
    let (folder, status) = (call.scope.folder.clone(), call.scope.build.status());
    let includes = call.required(if call.name == "archive" { "includes" } else { "artifacts" })?;
    if call.flag("onlyIfSuccessful", false) && status > Status::Unstable {
        call.line("Skipped archiving, since the build is not successful");
        return Ok(Value::Null);
    }
    let (paths, nothing) =
        (paths(call, &folder, &includes)?, format!("No artifacts found that match the file pattern \"{includes}\""));
    match paths.is_empty() {
        false => publish(call, ARCHIVE, &folder, paths),
        true if call.flag("allowEmptyArchive", call.name == "archive") || status >= Status::Failure => {
            call.line(&nothing);
            Ok(Value::Null)
        }
        true => Err(abort(nothing)),
    }
}

pub fn html(call: &mut Call) -> Result {
    call.value("target")
        .as_map()
        .iter()
        .flat_map(|target| target.entries())
        .for_each(|(name, value)| _ = call.args.insert(name, value));
    let (folder, name, includes) =
        (call.path("reportDir")?, call.required("reportName")?, call.text_or_empty("includes")?);
    match paths(call, &folder, &includes)? {
        paths if !paths.is_empty() => publish(call, &name.replace(['/', '\\'], "_"), &folder, paths),
        _ if call.flag("allowMissing", false) => {
            call.line(&format!("There is no report in {folder}"));
            Ok(Value::Null)
        }
        _ => Err(abort(format!("there is no report in {folder}"))),
    }
}

/// From this build or an earlier one of this pipeline, or from another that a server or the settings make known.
pub fn copy_artifacts(call: &mut Call) -> Result {
    let (project, build, selector) = (call.required("projectName")?, call.scope.build.clone(), call.value("selector"));
    let Some(run) = &build.run else { return Ok(Value::Null) };
    let own_name = build.job_name();
    let path = project.trim_start_matches("../").trim_start_matches('/');
    let (name, branch) =
        path.split_once('/').map_or((path, None), |(name, branch)| (name, Some(branch.replace("%2F", "/"))));
    let other = build.settings.azure.pipeline(name);
    if other.is_none()
        && ![own_name.as_str(), &build.job_base_name(), own_name.split('/').next().unwrap_or_default()]
            .contains(&project.trim_start_matches('/'))
    {
        return if call.flag("optional", false) {
            call.line(&format!("There is no job `{project}` here"));
            Ok(Value::Null)
        } else {
            call.vm.gap(&format!("copying artifacts from another job, `{project}`"))
        };
    }
    let number =
        ["buildNumber", "value"].iter().find_map(|name| member(&selector, name).scalar_text()?.parse::<i64>().ok());
    let mut key = run.info().clone();
    if let Some(other) = other {
        key.file.clone_from(&other.file);
        key.project = other.project.as_ref().map_or(key.project, |root| root.to_string_lossy().into());
    }
    let mut rows = run.store().runs_of((&key).into(), i64::MAX, MAX_SEARCHED_RUNS).map_err(abort)?;
    // Each branch is a job of its own, and a pull request's artifacts must not pass for a branch's.
    let is_meant = |it: &pipewright_model::Revision| {
        it.branch().is_some_and(|at| branch.as_deref().is_none_or(|meant| meant == at))
    };
    rows.retain(|row| other.is_none() || number.is_some() || is_meant(&row.info.revision));
    let source = rows.iter().find(|row| match number {
        Some(number) => row.info.number == number,
        None if class_of(&selector) == "lastCompleted" => row.result.is_some(),
        None => matches!(row.result, Some(RunResult::Succeeded | RunResult::Partial)),
    });
    let artifacts = source.map(|row| Artifacts::at(run.home().run(row.info.id).artifacts()));
    let set =
        AntSet::new(&call.text_or_empty("filter")?, &call.text_or_empty("excludes")?, false, false).map_err(abort)?;
    let entries = artifacts.as_ref().and_then(|it| it.entries(ARCHIVE).ok()).unwrap_or_default();
    let paths: Vec<String> = entries
        .into_iter()
        .filter(|it| it.kind != EntryKind::Folder && set.matches(&it.path))
        .map(|it| it.path)
        .collect();
    let Some(artifacts) = artifacts.filter(|_| !paths.is_empty()) else {
        return if call.flag("optional", false) {
            Ok(Value::Null)
        } else {
            Err(abort(format!("no build of `{project}` has such artifacts")))
        };
    };
    let target = call.text_or_empty("target").map(|target| call.scope.path(&target))?;
    let into = if call.flag("flatten", false) { call.scope.scratch()? } else { target.clone() };
    call.on_machine(|lease, _, cancel| artifacts.fetch(ARCHIVE, Some(&paths), lease.worker(), &into, cancel))?;
    let moves = paths
        .iter()
        .filter(|_| into != target)
        .map(|path| (format!("{into}/{path}"), format!("{target}/{}", path.rsplit('/').next().unwrap_or(path))));
    call.on_machine(|lease, _, _| {
        lease.worker().copy(moves.collect(), pipewright_engine::CopyOptions { overwrite: true, keep_times: true })
    })
    .map(|_| Value::Null)
}

pub fn junit(call: &mut Call) -> Result {
    let (folder, pattern) = (call.scope.folder.clone(), call.required("testResults")?);
    let (files, mut total) =
        (paths(call, &folder, &pattern)?, TestReport { title: pattern.clone(), ..TestReport::default() });
    for file in &files {
        let path = format!("{folder}/{file}");
        let bytes =
            call.on_machine(|lease, _, _| lease.worker().read_file(&path, pipewright_reports::MAX_REPORT_BYTES))?;
        // As in Jenkins, a report that cannot be read is a failed test.
        let report = pipewright_reports::read_tests(&bytes).unwrap_or_else(|error| {
            let failure =
                pipewright_model::FailedTest { name: file.clone(), message: error.to_string(), details: String::new() };
            TestReport { failed: 1, failures: vec![failure], ..TestReport::default() }
        });
        (total.passed, total.failed, total.skipped) =
            (total.passed + report.passed, total.failed + report.failed, total.skipped + report.skipped);
        total.failures.extend(report.failures.into_iter().take(1000usize.saturating_sub(total.failures.len())));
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
    call.node.iter().filter(|_| !files.is_empty()).for_each(|node| node.report_tests(total.clone()));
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
