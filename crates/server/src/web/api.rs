//! The JSON API. Its OpenAPI document is made from the same table as its routes.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::MethodFilter;
use indexmap::IndexMap;
use pipewright_model::RunId;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Access, Handler, HttpCall, Route, files, openapi};
use crate::Result;
use crate::Role::{self, Admin, Run, View};
use crate::error::invalid;
use crate::projects::Project;
use crate::runs::Record;

const DEFAULT_PAGE: u32 = 50;
const MAX_PAGE: u32 = 500;

pub struct Operation {
    pub method: &'static str,
    pub path: &'static str,
    pub role: Role,
    handler: Handler,
    pub summary: &'static str,
    /// The names of its query parameters.
    pub query: &'static [&'static str],
    /// The schema of its body, if it has one.
    pub takes: Option<&'static str>,
    /// Its status, and the schema of its answer.
    pub gives: (u16, Option<&'static str>),
}

const fn operation(
    method: &'static str,
    path: &'static str,
    role: Role,
    handler: Handler,
    summary: &'static str,
) -> Operation {
    Operation { method, path, role, handler, summary, query: &[], takes: None, gives: (204, None) }
}

impl Operation {
    const fn query(self, query: &'static [&'static str]) -> Self {
        Self { query, ..self }
    }

    const fn takes(self, schema: &'static str) -> Self {
        Self { takes: Some(schema), ..self }
    }

    const fn gives(self, status: u16, schema: &'static str) -> Self {
        Self { gives: (status, Some(schema)), ..self }
    }
}

#[rustfmt::skip]
pub const OPERATIONS: &[Operation] = &[
    operation("get", "/api/v1/openapi.json", View, openapi::document, "This document").gives(200, "Any"),
    operation("get", "/api/v1/projects", View, projects, "List the projects, by name")
        .query(&["offset", "limit"]).gives(200, "Projects"),
    operation("get", "/api/v1/projects/{project}", View, project, "Show a project").gives(200, "Project"),
    operation("put", "/api/v1/projects/{project}", Admin, save_project, "Add or replace a project")
        .takes("Definition").gives(200, "Project"),
    operation("delete", "/api/v1/projects/{project}", Admin, remove_project, "Remove a project and its runs"),
    operation("put", "/api/v1/projects/{project}/secrets/{name}", Admin, set_secret, "Set a secret").takes("Secret"),
    operation("delete", "/api/v1/projects/{project}/secrets/{name}", Admin, remove_secret, "Remove a secret"),
    operation("post", "/api/v1/pipelines/{pipeline}/runs", Run, start, "Start a run").takes("Start").gives(201, "Run"),
    operation("get", "/api/v1/queue", View, queue, "List the unfinished runs, with what each waits for")
        .query(&["offset", "limit"]).gives(200, "Queue"),
    operation("get", "/api/v1/runs", View, runs, "List runs, newest first")
        .query(&["project", "pipeline", "branch", "before", "limit"]).gives(200, "Runs"),
    operation("get", "/api/v1/runs/{run}", View, run, "Show a run").gives(200, "Run"),
    operation("post", "/api/v1/runs/{run}/cancel", Run, cancel, "Cancel a run; again, to skip its clean-up"),
    operation("post", "/api/v1/runs/{run}/rerun", Run, rerun, "Run the same commit again").takes("Rerun").gives(201, "Run"),
    operation("post", "/api/v1/runs/{run}/release", Run, release, "Let a fork's pull request run"),
    operation("post", "/api/v1/runs/{run}/approvals/{approval}", Run, answer, "Approve or reject").takes("Answer"),
    operation("get", "/api/v1/runs/{run}/events", View, events, "List a run's events, which give its stages, jobs and steps")
        .query(&["offset", "limit"]).gives(200, "Events"),
    operation("get", "/api/v1/runs/{run}/logs/{node}", View, files::log, "Download a node's log, from a byte on")
        .query(&["offset"]).gives(200, "Bytes"),
    operation("get", "/api/v1/runs/{run}/artifacts", View, artifacts, "List the files of a run's artifacts")
        .query(&["offset", "limit"]).gives(200, "Files"),
    operation("get", "/api/v1/runs/{run}/artifacts/{artifact}", View, files::artifact, "Download an artifact as a tar file")
        .gives(200, "Bytes"),
    operation("get", "/api/v1/runs/{run}/artifacts/{artifact}/{*path}", View, files::artifact_file, "Download one file")
        .gives(200, "Bytes"),
];

pub fn routes() -> impl Iterator<Item = Route> {
    OPERATIONS.iter().map(|operation| {
        let method = match operation.method {
            "post" => MethodFilter::POST,
            "put" => MethodFilter::PUT,
            "delete" => MethodFilter::DELETE,
            _ => MethodFilter::GET,
        };
        Route { method, path: operation.path, access: Access::Api(operation.role), handler: operation.handler }
    })
}

fn done(result: Result<()>) -> Result<Response> {
    result.map(|()| StatusCode::NO_CONTENT.into_response())
}

fn limit(call: &HttpCall) -> Result<u32> {
    match call.number("limit")?.unwrap_or(DEFAULT_PAGE) {
        limit @ 1..=MAX_PAGE => Ok(limit),
        _ => invalid(format!("`limit` is from 1 to {MAX_PAGE}")),
    }
}

fn offset(call: &HttpCall) -> Result<usize> {
    Ok(call.number::<u32>("offset")?.unwrap_or(0) as usize)
}

/// `rest` starts at the query's `offset`.
fn page(call: &HttpCall, mut rest: impl Iterator<Item = Value>) -> Result<Response> {
    let items: Vec<Value> = rest.by_ref().take(limit(call)? as usize).collect();
    let next = rest.next().and(Some(offset(call)? + items.len()));
    Ok(Json(json!({"items": items, "next": next})).into_response())
}

fn project_json(call: &HttpCall, project: &Project) -> Value {
    let mut shown =
        json!({"name": project.name, "default_branch": project.default_branch, "pipelines": project.pipelines});
    if call.may(Admin) {
        (shown["definition"], shown["faults"]) = (json!(project.definition), json!(project.faults));
    }
    shown
}

fn run_json(call: &HttpCall, run: &Record) -> Value {
    let approvals = call.server.live_run(run.id).map(|live| live.approvals()).unwrap_or_default();
    let approvals: Value =
        approvals.iter().map(|(id, it)| json!({"id": id, "text": it.text, "approvers": it.approvers})).collect();
    let (request, url) = (&run.request, call.server.url_of(run.id));
    json!({
        "id": run.id, "project": run.project, "pipeline": run.pipeline, "file": run.file, "name": run.name, "url": url,
        "state": run.state.word(), "detail": run.detail, "created": run.created, "started": run.started, "finished": run.finished,
        "number": call.server.history.lock().run(run.id).ok().flatten().map(|row| row.info.number),
        "revision": request.revision, "user": request.provenance.user, "pull_request": request.provenance.pull_request,
        "parameters": request.parameters.iter().cloned().collect::<IndexMap<_, _>>(), "approvals": approvals,
    })
}

fn projects(call: &HttpCall) -> Result<Response> {
    page(call, call.server.projects()?.iter().skip(offset(call)?).map(|project| project_json(call, project)))
}

fn project(call: &HttpCall) -> Result<Response> {
    Ok(Json(project_json(call, &call.project()?)).into_response())
}

fn save_project(call: &HttpCall) -> Result<Response> {
    let made = call.server.save_project(call.part("project"), &call.json()?, true)?;
    let mut shown = project_json(call, &call.project()?);
    shown["webhook_secret"] = json!(made);
    Ok(Json(shown).into_response())
}

fn remove_project(call: &HttpCall) -> Result<Response> {
    done(call.server.remove_project(call.part("project")))
}

fn set_secret(call: &HttpCall) -> Result<Response> {
    #[derive(Deserialize)]
    struct Secret {
        value: String,
    }
    done(call.server.set_secret(&call.project()?, call.part("name"), &call.json::<Secret>()?.value))
}

fn remove_secret(call: &HttpCall) -> Result<Response> {
    done(call.server.remove_secret(&call.project()?, call.part("name")))
}

fn started(call: &HttpCall, id: RunId) -> Result<Response> {
    Ok((StatusCode::CREATED, Json(run_json(call, &call.server.run(id)?))).into_response())
}

fn start(call: &HttpCall) -> Result<Response> {
    started(call, call.server.start_by_hand(call.part("pipeline"), call.json()?, call.user()?)?)
}

fn queue(call: &HttpCall) -> Result<Response> {
    page(
        call,
        call.server.waits()?.into_iter().skip(offset(call)?).map(|(run, waits)| json!({"run": run, "waits": waits})),
    )
}

fn runs(call: &HttpCall) -> Result<Response> {
    let project = call.query("project").map(|name| call.server.project(name)).transpose()?;
    let (runs, next) = call.runs(project.as_ref(), limit(call)?)?;
    Ok(Json(json!({"items": runs.iter().map(|run| run_json(call, run)).collect::<Value>(), "next": next}))
        .into_response())
}

fn run(call: &HttpCall) -> Result<Response> {
    Ok(Json(run_json(call, &call.run()?)).into_response())
}

fn cancel(call: &HttpCall) -> Result<Response> {
    done(call.server.cancel(call.run()?.id, call.user()?))
}

fn rerun(call: &HttpCall) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Rerun {
        #[serde(default)]
        only_failed: bool,
    }
    started(call, call.server.run_again(call.run()?, call.json::<Rerun>()?.only_failed, call.user()?)?)
}

fn release(call: &HttpCall) -> Result<Response> {
    done(call.server.release(call.run()?.id, call.user()?))
}

fn answer(call: &HttpCall) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Answer {
        approved: bool,
        #[serde(default)]
        values: IndexMap<String, String>,
    }
    let Answer { approved, values } = call.json()?;
    done(call.server.answer(
        &call.run()?,
        call.numbered("approval")?,
        call.user()?,
        approved,
        values.into_iter().collect(),
    ))
}

fn events(call: &HttpCall) -> Result<Response> {
    let run = call.run()?.id;
    // One more tells whether there is a next page.
    let events = call.server.history.lock().events_after(run, offset(call)?, limit(call)? + 1)?;
    page(call, events.iter().map(|event| json!(event)))
}

fn artifacts(call: &HttpCall) -> Result<Response> {
    let (artifacts, mut all) = (files::artifacts_of(call)?, Vec::new());
    for name in artifacts.names() {
        all.extend(files::entries(&artifacts, &name)?.into_iter().map(|entry| (name.clone(), entry)));
    }
    page(
        call,
        all.iter()
            .skip(offset(call)?)
            .map(|(name, file)| json!({"artifact": name, "path": file.path, "bytes": file.size})),
    )
}
