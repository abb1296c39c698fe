//! Completion, definitions and hover.

use std::sync::Arc;
use std::time::Duration;

use pipewright_config::Request;
use pipewright_engine::{Completion, Cursor, Editor};
use pipewright_groovy::Unknown;
use pipewright_model::{Scenario, StepMock, Support};
use pipewright_source::{Diagnostics, SourceFile, Span};

use crate::libraries::{self, Library};
use crate::mode::{DryRun, Mode};
use crate::recognition::library_roots;
use crate::static_outline::{Named, StaticOutline};
use crate::{Jenkins, compile, environment, steps};

/// How long the dry run behind a hover may take. The editor gets no other answer meanwhile.
const HOVER_TIME: Duration = Duration::from_secs(1);

const DIRECTIVES: &str =
    "pipeline agent environment options parameters triggers tools stages steps when post matrix axes";

/// How far back the call around the cursor is looked for.
const MAX_CALL_BYTES: usize = 4096;

impl Editor for Jenkins {
    fn complete(&self, cursor: Cursor<'_>) -> Vec<Completion> {
        let before = &cursor.source.text()[..cursor.word("").range().start];
        let written = without_the_line(cursor);
        let all = |named: Named, detail: &'static str| named.into_iter().map(move |it| Completion::new(it.0, detail));
        let parameters = all(written.parameters, "parameter");
        if before.ends_with("params.") {
            return parameters.collect();
        }
        if before.ends_with("env.") {
            let predefined = environment::names().map(|name| Completion::new(name, "predefined"));
            return all(written.variables, "variable").chain(parameters).chain(predefined).collect();
        }
        if before.ends_with('.') {
            return vec![];
        }
        if let Some(OpenCall { step, parameters: known, given }) = open_call(before) {
            let lacking = known.into_iter().filter(|name| !given.contains(&format!("{name}:")));
            return lacking.map(|name| Completion::key(name, format!("parameter of {step}"))).collect();
        }
        let of_libraries = libraries_of(cursor).into_iter().flat_map(|library| {
            let from = format!("from {}", library.repository.alias);
            library.variables().map(|name| Completion::new(name, &from)).collect::<Vec<_>>()
        });
        let steps = steps::names().filter(|name| name.chars().all(char::is_alphanumeric));
        (all(written.methods, "method").chain(of_libraries))
            .chain(steps.map(|name| Completion::new(name, "step")))
            .chain(DIRECTIVES.split(' ').map(|name| Completion::new(name, "directive")))
            .collect()
    }

    fn define(&self, cursor: Cursor<'_>) -> Vec<Span> {
        Definitions::at(cursor).spans
    }

    fn hover(&self, cursor: Cursor<'_>) -> Option<String> {
        let word = cursor.word("");
        let name = Some(word.text()).filter(|name| !name.is_empty())?;
        let Definitions { spans, may_be_in_environment } = Definitions::at(cursor);
        let defined = spans.into_iter().map(|span| {
            let (_, start) = span.file().line_at(span.range().start);
            format!("{}: {}", span.location(), span.file().text()[start..].lines().next().unwrap_or_default().trim())
        });
        let mut lines: Vec<String> = defined.collect();
        let is_step = lines.is_empty() && steps::names().any(|step| step == name);
        if is_step {
            let support = steps::support(name, cursor.request.settings);
            let treatment = if support == Some(Support::Recorded) { "is recorded, not done" } else { "runs" };
            lines.push(format!("The step `{name}` {treatment} here."));
            if let Some(parameters) = steps::parameters(name)
                && !parameters.is_empty()
            {
                lines.push(format!("It takes {}.", parameters.join(", ")));
            }
        } else if may_be_in_environment && let Some(value) = value_near(cursor, name) {
            lines.insert(0, format!("{name} = {value}"));
        }
        Some(lines.join("\n")).filter(|text| !text.is_empty())
    }
}

/// Where the word at the cursor is defined. Libraries are opened only for a name that the file does not define.
struct Definitions {
    spans: Vec<Span>,
    /// Whether the word may name an environment variable. Only then is a dry run made to find its value.
    may_be_in_environment: bool,
}

impl Definitions {
    fn at(cursor: Cursor<'_>) -> Self {
        let word = cursor.word("");
        let written = StaticOutline::of(cursor.source);
        let of_code = |spans| Self { spans, may_be_in_environment: false };
        if let Some((_, declaration)) = written.locals.iter().find(|(used, _)| used.range() == word.range()) {
            return of_code(vec![declaration.clone()]);
        }
        let called = |all: Named| Vec::from_iter(all.into_iter().filter(|it| it.0 == word.text()).map(|it| it.1));
        let methods = called(written.methods);
        let variables = called([written.variables, written.parameters].concat());
        if !variables.is_empty() {
            Self { spans: [methods, variables].concat(), may_be_in_environment: true }
        } else if !methods.is_empty() {
            of_code(methods)
        } else if let Some(file) = library_step(cursor, word.text()) {
            of_code(vec![Span::new(&file, 0..0)])
        } else {
            Self { spans: vec![], may_be_in_environment: true }
        }
    }
}

/// Reads the file without the line that is being typed, which seldom parses and would take its whole block with it.
fn without_the_line(cursor: Cursor<'_>) -> StaticOutline {
    let text = cursor.source.text();
    let start = cursor.offset - cursor.before().len();
    let end = text[start..].find('\n').map_or(text.len(), |length| start + length);
    let braces: String = text[start..end].replace("${", "").chars().filter(|c| matches!(c, '{' | '}')).collect();
    let stand_in = if text[start..end].contains("${") { String::new() } else { braces.replace('{', "block {") };
    StaticOutline::of(&SourceFile::new(cursor.source.name(), [&text[..start], &stand_in, &text[end..]].concat()))
}

/// A call of a step whose next argument would start at the cursor.
struct OpenCall<'a> {
    step: &'a str,
    parameters: Vec<&'static str>,
    /// The text of the arguments so far.
    given: &'a str,
}

/// Scans backwards through the text `before` the cursor for the start of the call.
fn open_call(before: &str) -> Option<OpenCall<'_>> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(MAX_CALL_BYTES))..];
    let last = before.trim_end().chars().last()?;
    let mut depth = 0;
    let mut quote = None;
    let mut start = 0;
    for (at, c) in before.char_indices().rev() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some(_), _) => {}
            (_, '\'' | '"') => quote = Some(c),
            (_, ')' | ']') => depth += 1,
            (_, '(' | '[') if depth > 0 => depth -= 1,
            (_, '(') => {
                start = before[..at].trim_end_matches(is_name).len();
                break;
            }
            (_, '\n') if before[..at].trim_end().ends_with([',', '(']) => {}
            (_, '\n' | '{' | '}' | ';') if depth == 0 => {
                start = at + 1;
                break;
            }
            _ => {}
        }
    }
    let call = before[start..].trim_start();
    let (step, given) = call.split_at(call.find(|c| !is_name(c))?);
    let is_next = matches!(last, ',' | '(') || given.trim().is_empty();
    if !is_next {
        return None;
    }
    Some(OpenCall { step, parameters: steps::parameters(step)?, given })
}

/// Opens the libraries of the pipelines that use the file.
fn libraries_of(cursor: Cursor<'_>) -> Vec<Arc<Library>> {
    let of_pipeline = |file: &String| {
        let source = cursor.request.loader.read(None, file).ok()?;
        let ignored = &mut Diagnostics::default();
        let compiled = compile::compile(&source, ignored);
        let at_run_time = crate::calls::library_steps(&compiled).into_iter().filter_map(|(name, _)| {
            Library::open(&name?, None, cursor.request.loader.as_ref(), cursor.request.settings).ok()
        });
        let named = libraries::named_by(&compiled, cursor.request, true, ignored);
        Some(named.libraries.into_iter().chain(at_run_time))
    };
    cursor.pipelines.iter().filter_map(of_pipeline).flatten().collect()
}

fn library_step(cursor: Cursor<'_>, name: &str) -> Option<Arc<SourceFile>> {
    let Request { loader, file, .. } = cursor.request;
    let path = format!("vars/{name}.groovy");
    match libraries_of(cursor).iter().find(|library| library.has_variable(name)) {
        Some(library) => loader.read(Some(&library.repository), &path).ok(),
        // A library's source sees its neighbours.
        None => library_roots(file).find_map(|root| loader.read(None, &format!("{root}{path}")).ok()),
    }
}

struct NoMocks;

impl Scenario for NoMocks {
    fn changed(&self) -> Option<&[String]> {
        None
    }

    fn mock(&self, _: &[&str], _: &[&str]) -> Option<&StepMock> {
        None
    }
}

/// The variable as the nearest step that has it would see it, in a run where all goes well.
fn value_near(cursor: Cursor<'_>, name: &str) -> Option<String> {
    let jenkinsfile = crate::read(Request { file: cursor.pipelines.first()?, ..cursor.request }, true).0?;
    let dry_run = jenkinsfile.dry_run(Mode::Test(DryRun::within(HOVER_TIME), Arc::new(NoMocks)));
    let outline = dry_run.build.mode.take_outline();
    let key = format!("env.{name}");
    let seen = outline.jobs.iter().flat_map(|job| &job.steps).filter_map(|step| {
        let here = step.span.as_ref().filter(|span| span.file().name() == cursor.source.name()).map(Span::range);
        let distance = here.map(|it| it.start.saturating_sub(cursor.offset).max(cursor.offset.saturating_sub(it.end)));
        Some((distance.unwrap_or(usize::MAX), step.inputs.get(&key)?))
    });
    seen.min_by_key(|(distance, _)| *distance).map(|(_, value)| value.clone()).filter(|value| !Unknown::is_in(value))
}
