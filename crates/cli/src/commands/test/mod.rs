//! `pipewright test`

mod file;
mod judge;
mod junit;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipewright_config::{Selection, Settings, explain_toml_error, read_text};
use pipewright_source::{Diagnostic, printable};

use crate::failure::{Failure, Status};
use crate::flags::Flags;
use crate::output::style::{BOLD, GREEN, RED, paint};
use crate::output::terminal;
use crate::project::{Project, locate};
use file::{FILE_NAME, Test, TestFile};

#[derive(clap::Args)]
pub struct Arguments {
    /// Test files, or folders to search for them [default: the whole repository]
    paths: Vec<PathBuf>,
    /// Only the tests whose names match
    #[arg(long, value_name = "GLOB")]
    name: Option<String>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

struct TestOutcome {
    file: String,
    name: String,
    failures: Vec<String>,
}

pub fn execute(arguments: Arguments) -> Result<Status, Failure> {
    let mut verdicts = Vec::new();
    for path in
        arguments.paths.iter().map(|path| Some(path.as_path())).chain(arguments.paths.is_empty().then_some(None))
    {
        let (tree, inside) = locate(path)?;
        let files = match inside.unwrap_or_default() {
            folder if tree.root().join(&folder).is_dir() => {
                tree.files(&folder).into_iter().filter(|it| it.ends_with(FILE_NAME)).collect()
            }
            file => vec![file],
        };
        for file in files {
            verdicts.extend(run_file(tree.root(), &file, &arguments)?);
        }
    }
    if verdicts.is_empty() {
        return Err(Diagnostic::error("found no test")
            .help(format!("write them in a file whose name ends in {FILE_NAME}"))
            .into());
    }
    if let Some(path) = &arguments.junit {
        std::fs::write(path, junit::document(&verdicts))
            .map_err(|error| Failure::system(format!("cannot write {}: {error}", path.display())))?;
    }
    let failed = verdicts.iter().filter(|verdict| !verdict.failures.is_empty()).count();
    terminal::print(&format!("\n{} passed, {failed} failed\n", verdicts.len() - failed));
    Ok(if failed == 0 { Status::Success } else { Status::Failed })
}

fn run_file(root: &Path, name: &str, arguments: &Arguments) -> Result<Vec<TestOutcome>, Failure> {
    let path = root.join(name);
    let text = read_text(&path).map_err(|error| Failure::invalid(format!("cannot read {name}: {error}")))?;
    let tests: TestFile = toml::from_str(&text).map_err(|error| explain_toml_error(&error, name, &text))?;
    let pipeline = path.with_file_name(tests.pipeline.as_deref().unwrap_or("."));
    let (project, file) = Project::with_pipeline(Some(&pipeline), arguments.flags.clone(), |_| {})?;
    terminal::print(&(paint(BOLD, printable(name)) + "\n"));
    let mut verdicts = Vec::new();
    for test in tests
        .test
        .into_iter()
        .map(Arc::new)
        .filter(|test| arguments.name.as_ref().is_none_or(|it| Selection::fits(it, &[&test.name])))
    {
        let failures: Vec<String> =
            run_test(&project, &file, &test)?.iter().map(|failure| project.mask(failure)).collect();
        let mark = if failures.is_empty() { paint(GREEN, "✓") } else { paint(RED, "✗") };
        let details: String =
            failures.iter().flat_map(|it| it.lines()).map(|line| format!("      {}\n", printable(line))).collect();
        terminal::print(&format!("  {mark} {}\n{details}", printable(&test.name)));
        verdicts.push(TestOutcome { file: name.into(), name: test.name.clone(), failures });
    }
    Ok(verdicts)
}

/// A test gives the same answer on every branch and whatever the user has chosen to run.
fn run_test(project: &Project, file: &str, test: &Arc<Test>) -> Result<Vec<String>, Failure> {
    let branch = Some(test.branch.clone().unwrap_or_else(|| "main".into()));
    let usual =
        if branch.as_ref().is_some_and(|it| it.starts_with("refs/pull/")) { "PullRequest" } else { "IndividualCI" };
    let reason = Some(test.reason.clone().unwrap_or_else(|| usual.into()));
    let mut settings = Settings { branch, reason, select: Selection::default(), ..project.settings.clone() };
    settings.params.extend(test.params.clone());
    settings.vars.extend(test.vars.clone());
    let mut project = Project::with_settings(project.sources.project().clone(), settings, project.home.clone())?;
    // The latest commit may say `[skip ci]`.
    project.revision.message.clear();
    let (pipeline, diagnostics) = project.dialect(file)?.prepare(project.request(file));
    let Some(pipeline) = pipeline else {
        return Ok(diagnostics.iter().filter(|it| it.is_error()).map(|it| it.render(false)).collect());
    };
    Ok(judge::failures(test, &pipeline.test_run(test.clone())))
}
