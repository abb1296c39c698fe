//! The closing summary: what ran, what went wrong, and all that was not done.

use std::collections::BTreeSet;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use indexmap::IndexMap;
use pipewright_engine::JournalReader;
use pipewright_model::{Node, NodeKind, NoteKind, Outcome, RunResult, RunTree};
use pipewright_source::printable;
use pipewright_store::RunFolder;

use super::counted;
use super::style::{self, BOLD, Badge, CYAN, DIM, MAGENTA, RED, YELLOW, paint};

const TAIL_LINES: usize = 12;
const TAIL_BYTES: u64 = 4096;
const MAX_FAILURES_WITH_OUTPUT: usize = 5;
/// The most warnings, notes or failed tests that a section lists. Steps that were not done are always listed in full.
const MAX_LISTED: usize = 20;

pub fn of(tree: &RunTree, folder: &RunFolder) -> String {
    let mut lines = vec![String::new()];
    lines.extend(jobs(tree));
    lines.extend(failures(tree, folder));
    for (title, outcome) in [
        ("Steps skipped", Outcome::Skipped),
        ("Steps skipped on request", Outcome::Omitted),
        ("Only recorded, not done", Outcome::Recorded),
        ("Steps that could not run here", Outcome::Unavailable),
    ] {
        let steps = tree.of_kind(NodeKind::Step).filter(|step| step.outcome == Some(outcome));
        let items = steps.map(|step| (Some(step), format!("{}{}", printable(&step.info.name), reason_suffix(step))));
        lines.extend(section(title, style::of_outcome(outcome).color, grouped_by_text(tree, items), usize::MAX));
    }
    lines.extend(section("Reused", BOLD, reused(tree), MAX_LISTED));
    let reruns = tree
        .notes_of(NoteKind::Rerun)
        .filter_map(|(step, why)| Some((step, format!("{}: {}", printable(&step?.info.name), printable(why)))));
    lines.extend(section("Ran again", BOLD, grouped_by_text(tree, reruns), MAX_LISTED));
    for (title, kind, color) in [
        ("Infrastructure faults", NoteKind::Fault, RED),
        ("Not supported by pipewright", NoteKind::Unsupported, MAGENTA),
        ("Errors logged", NoteKind::Error, RED),
        ("Changed in a shell", NoteKind::ShellEdit, YELLOW),
        ("Warnings", NoteKind::Warning, YELLOW),
        ("Notes", NoteKind::Notice, CYAN),
    ] {
        let items = tree.notes_of(kind).map(|(node, text)| (node, printable(text).into_owned()));
        lines.extend(section(title, color, grouped_by_text(tree, items), MAX_LISTED));
    }
    lines.extend(section("Tests", BOLD, tests(tree), MAX_LISTED));
    lines.extend(section("Coverage", BOLD, coverage(tree), usize::MAX));
    // The names come from the notes, where secrets are masked. The folders' names are not masked.
    let artifacts: BTreeSet<_> = tree.notes_of(NoteKind::Artifact).map(|(_, name)| name).collect();
    let title = format!("Artifacts, in {}", printable(&folder.artifacts().to_string_lossy()));
    lines.extend(section(
        &title,
        BOLD,
        artifacts.iter().map(|name| printable(name).into_owned()).collect(),
        usize::MAX,
    ));
    lines.extend([String::new(), verdict(tree, folder)]);
    lines.extend(next_commands(tree, folder));
    lines.push(String::new());
    lines.join("\n")
}

/// A command that the summary suggests.
struct Suggestion {
    arguments: String,
    purpose: &'static str,
}

/// The commands that help with a run that went wrong, ready to paste.
fn next_commands(tree: &RunTree, folder: &RunFolder) -> Vec<String> {
    let is_over = tree.result.is_some() || !folder.is_in_progress();
    if !is_over || !matches!(tree.result, None | Some(RunResult::Failed | RunResult::Canceled)) {
        return vec![];
    }
    let id = tree.info.id;
    // A job has a shell for as long as its workspace is kept.
    let failed_steps =
        JournalReader::read(&folder.journal()).map(|it| it.failed_steps(&Default::default())).unwrap_or_default();
    let has_shell =
        |job: &&Node| job.went_wrong() && failed_steps.iter().any(|failed_step| job.info.key == failed_step.value.job);
    let failed = || tree.of_kind(NodeKind::Step).filter(|step| step.outcome == Some(Outcome::Failed));
    let jobs = failed().filter_map(|step| tree.job_of(step.id)).filter(has_shell);
    let jobs: indexmap::IndexSet<_> = jobs.map(|job| printable(&job.info.key)).collect();
    let mut suggestions = Vec::new();
    if failed().next().is_some() {
        suggestions.push(Suggestion { arguments: format!("logs {id} --failed"), purpose: "the whole output" });
    }
    for job in jobs.iter().take(MAX_FAILURES_WITH_OUTPUT) {
        let Ok(job) = shlex::try_quote(job) else { continue };
        // Without `--`, a name that starts with a dash would be read as a flag.
        let separator = if job.starts_with('-') { "-- " } else { "" };
        let arguments = format!("shell {id} {separator}{job}");
        suggestions.push(Suggestion { arguments, purpose: "a shell where it failed" });
    }
    suggestions
        .push(Suggestion { arguments: format!("resume {id}"), purpose: "continue from that step, with your edits" });
    let width = suggestions.iter().map(|suggestion| suggestion.arguments.chars().count()).max().unwrap_or(0);
    let line = |Suggestion { arguments, purpose }: &Suggestion| {
        format!("  pipewright {arguments:width$}  {}", paint(DIM, format!("# {purpose}")))
    };
    suggestions.iter().map(line).collect()
}

fn reason_suffix(node: &Node) -> String {
    node.reason.as_deref().map(|reason| format!(": {}", printable(reason))).unwrap_or_default()
}

fn jobs(tree: &RunTree) -> Vec<String> {
    let width = tree.of_kind(NodeKind::Job).map(|job| job.info.key.chars().count()).max().unwrap_or(0).min(60);
    let line = |job: &Node| {
        let name = printable(&job.info.key);
        let Some(outcome) = job.outcome else { return format!("  {name:width$}  unfinished") };
        let Badge { mark, color } = style::of_outcome(outcome);
        let detail = match job.finished {
            Some(_) if outcome.ran() && job.info.carried_from.is_some() => format!("{outcome}{}", style::carried(job)),
            Some(finished) if outcome.ran() => {
                let fault = if job.has_fault() { "  (infrastructure fault)" } else { "" };
                format!("{outcome:9}  {}{fault}", style::duration(finished - job.started))
            }
            _ => format!("{outcome}{}", reason_suffix(job)),
        };
        format!("{} {name:width$}  {}", paint(color, mark), paint(color, detail))
    };
    tree.of_kind(NodeKind::Job).map(line).collect()
}

/// The steps that were carried over into jobs that are not carried over whole.
fn reused(tree: &RunTree) -> Vec<String> {
    let mut names_by_origin = IndexMap::<_, Vec<&str>>::new();
    for step in tree.of_kind(NodeKind::Step) {
        if let Some(run) = step.info.carried_from
            && let Some(job) = tree.job_of(step.id).filter(|job| job.info.carried_from.is_none())
        {
            names_by_origin.entry((job.id, run)).or_default().push(&step.info.name);
        }
    }
    let items = names_by_origin.into_iter().map(|((job, run), names)| {
        let steps = match names[..] {
            [first, .., last] => format!("{}, {first} to {last}", counted(names.len(), "step")),
            _ => names.concat(),
        };
        (tree.node(job), format!("{}, from run {run}", printable(&steps)))
    });
    grouped_by_text(tree, items)
}

/// The innermost nodes that went wrong, with where they are written and what they printed last.
fn failures(tree: &RunTree, folder: &RunFolder) -> Vec<String> {
    let went_wrong = |node: &Node| match node.outcome {
        Some(Outcome::Failed) => true,
        Some(Outcome::Partial | Outcome::Canceled) => node.reason.is_some() && node.info.kind == NodeKind::Step,
        _ => false,
    };
    let has_failed_child = |node: &Node| {
        let mut children = node.children.iter().filter_map(|id| tree.node(*id));
        children.any(|child| child.outcome == Some(Outcome::Failed))
    };
    let mut lines = Vec::new();
    for (count, node) in tree.nodes().iter().filter(|node| went_wrong(node) && !has_failed_child(node)).enumerate() {
        let Badge { mark, color } = style::of_outcome(node.outcome.unwrap_or(Outcome::Failed));
        let job = tree.job_of(node.id).filter(|job| job.id != node.id).map(|job| format!("{} > ", job.info.key));
        let place = node.info.location.as_ref().map(|location| format!(" ({location})")).unwrap_or_default();
        let title = format!("{mark} {}{}{place}", job.unwrap_or_default(), node.info.name);
        lines.extend([String::new(), paint(color.bold(), printable(&title))]);
        lines.extend(node.reason.iter().flat_map(|reason| reason.lines()).map(|line| format!("  {}", printable(line))));
        if count < MAX_FAILURES_WITH_OUTPUT {
            lines.extend(tail(&folder.log(node.id)).iter().map(|line| format!("  {} {line}\x1b[0m", paint(DIM, "│"))));
        }
    }
    lines
}

fn tail(log: &Path) -> Vec<String> {
    let mut bytes = Vec::new();
    let _ = std::fs::File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        file.read_to_end(&mut bytes)
    });
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<&str> = text.lines().map(|line| line.trim_end().rsplit('\r').next().unwrap_or(line)).collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(|line| line.to_string()).collect()
}

/// One line for each text, however many jobs it came up in.
fn grouped_by_text<'a>(tree: &'a RunTree, items: impl Iterator<Item = (Option<&'a Node>, String)>) -> Vec<String> {
    let mut jobs_by_text: IndexMap<String, indexmap::IndexSet<&str>> = IndexMap::new();
    for (node, text) in items {
        jobs_by_text
            .entry(text)
            .or_default()
            .extend(node.and_then(|node| tree.job_of(node.id)).map(|job| &*job.info.key));
    }
    let line = |(text, jobs): (String, indexmap::IndexSet<&str>)| match jobs.len() {
        0 => text,
        1 => format!("{} {text}", paint(DIM, format!("[{}]", printable(jobs[0])))),
        count => format!("{} {text}", paint(DIM, format!("[{count} jobs]"))),
    };
    jobs_by_text.into_iter().map(line).collect()
}

fn section(title: &str, color: anstyle::Style, items: Vec<String>, limit: usize) -> Vec<String> {
    if items.is_empty() {
        return vec![];
    }
    let mut lines = vec![String::new(), paint(color.bold(), title)];
    for item in items.iter().take(limit) {
        lines.push(format!("  {item}"));
    }
    if items.len() > limit {
        lines.push(format!("  and {} more", items.len() - limit));
    }
    lines
}

fn tests(tree: &RunTree) -> Vec<String> {
    let reports: Vec<_> = tree.nodes().iter().flat_map(|node| &node.tests).collect();
    if reports.is_empty() {
        return vec![];
    }
    let sum = |count: fn(&&pipewright_model::TestReport) -> u64| reports.iter().map(count).sum::<u64>();
    let totals =
        format!("{} passed, {} failed, {} skipped", sum(|it| it.passed), sum(|it| it.failed), sum(|it| it.skipped));
    let failed = reports.iter().flat_map(|report| &report.failures).map(|test| {
        let message: String = test.message.lines().next().unwrap_or_default().chars().take(200).collect();
        format!("{} {}  {}", paint(RED, "✗"), printable(&test.name), paint(DIM, printable(&message)))
    });
    std::iter::once(totals).chain(failed).collect()
}

fn coverage(tree: &RunTree) -> Vec<String> {
    let share = |covered: u64, all: u64, noun: &str| {
        (all > 0).then(|| format!("{:.1}% of {noun} ({covered}/{all})", covered as f64 * 100.0 / all as f64))
    };
    let items = tree.nodes().iter().filter_map(|node| {
        let it = node.coverage?;
        let shares = [share(it.lines_covered, it.lines, "lines"), share(it.branches_covered, it.branches, "branches")];
        Some((Some(node), shares.into_iter().flatten().collect::<Vec<_>>().join(", ")))
    });
    grouped_by_text(tree, items)
}

fn verdict(tree: &RunTree, folder: &RunFolder) -> String {
    let color = tree.result.map_or(YELLOW, style::of_result);
    let unfinished = if folder.is_in_progress() { "running" } else { "interrupted" };
    let unavailable = tree.of_kind(NodeKind::Job).filter(|job| job.outcome == Some(Outcome::Unavailable)).count();
    let recorded = tree.of_kind(NodeKind::Step).filter(|step| step.outcome == Some(Outcome::Recorded)).count();
    let mut text = format!("Run {}: {}", tree.info.id, tree.result.map_or(unfinished, RunResult::word));
    if tree.failed_by_fault() {
        text += " by an infrastructure fault";
    }
    if tree.has_shell_edits() && matches!(tree.result, Some(RunResult::Succeeded | RunResult::Partial)) {
        text += " only with changes made in a shell";
    }
    if let Some(finished) = tree.finished {
        text += &format!(", after {}", style::duration(finished - tree.info.started));
    }
    if unavailable > 0 {
        text += &format!("; {} could not run here", counted(unavailable, "job"));
    }
    if recorded > 0 {
        text += &format!("; {} only recorded", counted(recorded, "step"));
    }
    paint(color.bold(), text)
}
