//! The projects, their runs, the queue, and starting a run.

use axum::response::Response;
use maud::{Markup, html};
use pipewright_views::{duration, revision, short_reference, status, timestamp};

use super::{forms, go_to, page};
use crate::api::Page;
use crate::branch_state::Counting;
use crate::projects::Project;
use crate::runs::RunRecord;
use crate::triggers::{Repository, Start};
use crate::web::HttpCall;
use crate::web::call::escaped;
use crate::{Result, Role};

const PAGE_RUNS: u32 = 30;
const QUEUE_RUNS: usize = 200;

fn run_row(run: &RunRecord, more: Markup) -> Markup {
    html! {
        li.run {
            (status(run.state.word()))
            a href={ "/runs/" (run.id) } { (run.pipeline) " #" (run.id) }
            span.clipped { (revision(&run.request.revision)) }
            span.dim {
                @if let Some((started, finished)) = run.started.zip(run.finished) { (duration(finished - started)) " · " }
                (timestamp(run.created))
            }
            (more)
        }
    }
}

/// Each pipeline with the run that speaks for the default branch.
fn pipelines(call: &HttpCall, project: &Project) -> Result<Markup> {
    Ok(html! {
        @if !project.faults.is_empty() {
            @if call.may(Role::Admin) { @for fault in &project.faults { pre.status.failed { (fault) } } }
            @else { p.status.failed { "Something is wrong with this project; an admin can see what." } }
        }
        ul.plain { @for pipeline in &project.pipelines {
            li.run {
                @match call.server.run_for_branch(project, pipeline, &project.default_branch, Counting::EveryRun)? {
                    Some(run) => a href={ "/runs/" (run.id) } { (status(run.state.word())) },
                    None => span.dim { "no run" },
                }
                a href={ "/projects/" (project.name) "?pipeline=" (escaped(&pipeline.name)) } { (pipeline.name) }
                span.dim.clipped { (pipeline.file) " on " (short_reference(&project.default_branch)) }
                @if call.may(Role::Run) { a.button href={ "/pipelines/" (pipeline.name) "/start" } { "Run…" } }
            }
        } }
    })
}

pub fn all(call: &HttpCall) -> Result<Response> {
    let projects = call.server.projects()?;
    let content = html! {
        header { h1 { "Projects" } @if call.may(Role::Admin) { a.button.main href="/new-project" { "Add a project" } } }
        div #live {
            @if projects.is_empty() { section { "There is no project yet. An admin adds one by its git address." } }
            @for project in &projects {
                section { h2 { a href={ "/projects/" (project.name) } { (project.name) } } (pipelines(call, project)?) }
            }
        }
    };
    page(call, "Projects", content)
}

pub fn one(call: &HttpCall) -> Result<Response> {
    let project = call.project()?;
    let Page { items: runs, next } = call.runs(Some(&project), PAGE_RUNS)?;
    let pipeline = call.query("pipeline").unwrap_or_default();
    let branch = call.query("branch").unwrap_or_default();
    let coming = call.server.database.read(|tables| tables.coming_runs(project.id))?;
    let content = html! {
        header {
            h1 { (project.name) }
            @if call.may(Role::Admin) { a.button href={ "/projects/" (project.name) "/settings" } { "Settings" } }
        }
        div #live {
            section {
                (pipelines(call, &project)?)
                @for run in coming {
                    p.dim { (run.pipeline) " on " (short_reference(&run.reference)) " is scheduled for " (timestamp(run.due)) }
                }
            }
            section {
                form.actions {
                    select name="pipeline" aria-label="Pipeline" {
                        option value="" { "Every pipeline" }
                        (forms::options(project.pipelines.iter().map(|it| &*it.name), pipeline))
                    }
                    input type="search" name="branch" value=(branch) placeholder="Branch" aria-label="Branch";
                    button { "Filter" }
                }
                @if runs.is_empty() { p.dim { "There are no runs." } }
                ul.plain { @for run in &runs { (run_row(run, html! {})) } }
                @if let Some(next) = next {
                    p { a href={ "?pipeline=" (escaped(pipeline)) "&branch=" (escaped(branch)) "&before=" (next) } { "Older runs" } }
                }
            }
        }
    };
    page(call, &project.name, content)
}

pub fn queue(call: &HttpCall) -> Result<Response> {
    let waits = call.server.waits()?;
    let content = html! {
        h1 { "Queue" }
        section #live {
            @if waits.is_empty() { "Nothing is running or waiting." }
            ul.plain { @for entry in waits.iter().take(QUEUE_RUNS) {
                (run_row(&call.server.run(entry.run)?, html! { @for reason in &entry.waits { span.why { (reason) } } }))
            } }
            @if waits.len() > QUEUE_RUNS { p.dim { "and " (waits.len() - QUEUE_RUNS) " more" } }
        }
    };
    page(call, "Queue", content)
}

pub fn start_form(call: &HttpCall) -> Result<Response> {
    let (project, pipeline) = call.server.database.read(|tables| tables.pipeline(call.part("pipeline")))?;
    let repository = Repository::known(&call.server, project)?;
    let branch = call.query("branch").unwrap_or(short_reference(&repository.project.default_branch));
    let parameters = repository.parameters(&pipeline, Some(branch));
    let content = html! {
        h1 { "Run " (pipeline.name) }
        section {
            form.actions {
                (forms::labelled("Branch or tag", "", html! { input name="branch" value=(branch) list="branches"; }))
                datalist #branches { (forms::options(repository.heads.keys().take(1000).map(|it| short_reference(it)), "")) }
                button { "Choose" }
            }
        }
        section { @match parameters {
            Err(error) => p.status.failed { (error) },
            Ok(parameters) => (forms::form(call, "start", html! {
                input type="hidden" name="branch" value=(branch);
                (forms::parameters(&parameters))
                button.main #start { "Run on " (branch) }
            })),
        } }
    };
    page(call, &format!("Run {}", pipeline.name), content)
}

pub fn start(call: &HttpCall) -> Result<Response> {
    let start = Start {
        branch: call.field("branch").map(Into::into),
        parameters: forms::parameter_values(call).collect(),
        ..Start::default()
    };
    go_to(&format!("/runs/{}", call.server.start_by_hand(call.part("pipeline"), start, call.user()?)?))
}
