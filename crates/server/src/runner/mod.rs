//! The process of one run. It has none of the server's environment, and only its own project's secrets; whatever a
//! pipeline does to it, the server goes on.

mod link;
pub(crate) mod protocol;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pipewright_backend::guard;
use pipewright_config::{Confinement, OtherPipeline, Secret, SettingPath, Settings, Text};
use pipewright_engine::{Earlier, Masker, Run, RunSetup, masker_for};
use pipewright_git::{Sources, WorkTree};
use pipewright_model::{Event, NoteKind, Revision, RunResult};
use pipewright_source::{Diagnostics, Loader};
use pipewright_store::Store;

use crate::error::invalid;
use crate::{DialectOf, Error, Result, log, settings};
use link::{Link, report};
use protocol::{Assignment, Report};

pub const SUBCOMMAND: &str = "__runner";

/// Carries out the assignment on stdin. `program` is the `pipewright` binary.
pub fn serve(program: PathBuf, dialect_of: DialectOf) -> Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    if !line.ends_with('\n') {
        // The server ended first, and will start the run anew.
        return Ok(());
    }
    let assignment: Assignment = serde_json::from_str(&line)?;
    log::start()?;
    let _span = log::run_span(&assignment.request.provenance.project, assignment.run).entered();
    let link = Arc::new(Link { approvals: assignment.approvals.clone(), ..Link::default() });
    let listener = Arc::clone(&link);
    std::thread::Builder::new().spawn(move || listener.obey())?;
    let masker = Masker::default();
    let secrets = assignment.secrets.values().chain(assignment.secret_parameters.iter().map(|(_, value)| value));
    secrets.for_each(|secret| masker.add(secret));
    if let Err(error) = carry_out(&assignment, link, program, dialect_of) {
        report(&Report::Fault(masker.mask(&error.to_string())));
    }
    Ok(())
}

fn settings_for(assignment: &Assignment) -> Result<Settings> {
    let (request, from_fork) = (&assignment.request, assignment.request.is_from_fork());
    let mut settings = settings::resolve(settings::parse(&assignment.settings)?, &assignment.secrets)?;
    if from_fork {
        settings = settings::for_a_fork(settings);
    }
    settings.site_history = settings::resolve(settings::parse(&assignment.defaults)?, &Default::default())?.history;
    let Revision { reference, commit, reason, .. } = request.revision.clone();
    (settings.branch, settings.commit, settings.reason, settings.fetch) =
        (Some(reference), Some(commit), Some(reason), true);
    let parameters = request.parameters.iter().chain(&assignment.secret_parameters);
    settings.params.extend(parameters.map(|(name, value)| (name.clone(), Text(value.clone()))));
    for (name, value) in &assignment.secret_parameters {
        settings.secrets.insert(format!("parameter:{name}"), Secret::new(value));
    }
    for (name, root, file) in &assignment.neighbours {
        let other = OtherPipeline { file: file.clone(), project: Some(SettingPath(root.clone())) };
        settings.azure.pipelines.insert(name.clone(), other);
    }
    let machines = &mut settings.machines;
    machines.sandbox.hidden.extend(assignment.hidden.iter().cloned().map(SettingPath));
    machines.confinement = Some(Confinement { tools: assignment.stock.join("tools"), plain_containers: from_fork });
    Ok(settings)
}

fn carry_out(assignment: &Assignment, link: Arc<Link>, program: PathBuf, dialect_of: DialectOf) -> Result<()> {
    let (file, mut settings) = (&assignment.file, settings_for(assignment)?);
    let sources = Arc::new(Sources::open(WorkTree::at(&assignment.root), &settings, &assignment.stock)?);
    let source = sources.read(None, file).map_err(|error| Error::Invalid(error.to_string()))?;
    let dialect = dialect_of(file, source.text());
    for (name, value) in dialect.variables(&assignment.request.provenance) {
        settings.vars.entry(name).or_insert(Text(value));
    }
    let revision = sources.revision();
    let (pipeline, mut diagnostics) =
        dialect.prepare(pipewright_config::Request { file, loader: &*sources, settings: &settings, revision });
    diagnostics.extend(pipeline.iter().flat_map(|pipeline| guard::metadata_steps(&pipeline.plan(None), &settings)));
    diagnostics.retain(|diagnostic| !settings.silences(diagnostic));
    let Some(pipeline) = pipeline.filter(|_| !diagnostics.has_errors()) else {
        return invalid(masker_for(&settings, dialect.mask_text()).mask(&errors(&diagnostics)));
    };

    let store = Store::open(&assignment.home)?.promise(assignment.run);
    let earlier = assignment.request.resumes.map(|id| Earlier::hold(&store, id)).transpose();
    let earlier = earlier.or_else(|error| invalid(format!("{error}; run all of it again")))?;
    let run = Run::start(RunSetup {
        store,
        settings: &settings,
        sources: Arc::clone(&sources),
        file,
        revision,
        asker: None,
        program,
        mask_text: dialect.mask_text(),
        cancel: link.cancel.clone(),
    })?;
    run.attach(link);
    let forwarder = forward_events(&run)?;
    run.check_secrets();
    diagnostics.iter().for_each(|warning| run.note(NoteKind::Warning, &warning.render(false)));
    if sources.read(None, pipewright_config::FILE_NAME).is_ok() {
        run.note(
            NoteKind::Notice,
            "the repository's pipewright.toml is not read here; an admin sets the project's settings",
        );
    }
    let resumed = earlier.map_or(Ok(()), |earlier| run.resume(earlier));
    let kept = run.finish(if resumed.is_ok() { pipeline.run(&run) } else { RunResult::Failed });
    let _ = forwarder.join();
    if let Err(error) = run.tidy() {
        Error::from(error).log("clearing earlier runs away");
    }
    resumed.map_err(|error| Error::Setup(error.to_string()))?;
    kept.map_err(|fault| Error::Setup(fault.into()))
}

fn errors(diagnostics: &Diagnostics) -> String {
    diagnostics.iter().filter(|it| it.is_error()).map(|it| it.render(false)).collect::<Vec<_>>().join("\n\n")
}

fn forward_events(run: &Run) -> io::Result<std::thread::JoinHandle<()>> {
    report(&Report::Began(run.info().clone()));
    let events = run.subscribe();
    std::thread::Builder::new().spawn(move || {
        let all = std::iter::repeat_with(|| events.take(Duration::from_secs(3600))).flatten();
        for event in all.filter(|event| !matches!(event, Event::Output { .. })) {
            let is_last = matches!(event, Event::RunFinished { .. });
            report(&Report::Event(event));
            if is_last {
                return;
            }
        }
    })
}
