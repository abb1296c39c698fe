//! Adding a project, and its settings and secrets.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use pipewright_views::timestamp;

use super::forms::{self, labelled, line, lines, password, with_plain_endings};
use super::{go_to, page, shown_once};
use crate::error::invalid;
use crate::projects::Project;
use crate::web::HttpCall;
use crate::{Definition, Error, Forge, Result};

fn fields(definition: &Definition) -> Markup {
    let unchanged = "leave it empty to keep it";
    html! {
        (line("Git address", "", "url", &definition.url))
        (lines("Pipeline files", "one a line, as FILE or NAME=FILE", "pipelines", &definition.pipelines.join("\n")))
        (labelled("Seconds between polls", "0 for never", html! {
            input type="number" name="poll" min="0" value=(definition.poll_seconds) required;
        }))
        (labelled("Forge", "for webhooks, pull requests and commit statuses", html! { select name="forge" {
            option value="" { "none" }
            (forms::options(Forge::ALL.map(Forge::word), definition.forge.map_or("", Forge::word)))
        } }))
        (password("Forge token", &format!("to fetch and to set statuses; {unchanged}"), "token", "off"))
        (password("Webhook secret", &format!("{unchanged}, or to have the first one made"), "webhook", "off"))
        (line("The repository's API address", "if it does not follow from the git address", "api", definition.api_url.as_deref().unwrap_or_default()))
        (lines("Environments that need approval", "PATTERN or PATTERN=USER,USER", "approvals", &definition.approvals.join("\n")))
        (lines("Trusted projects", "they may start these pipelines and read their artifacts", "trusts", &definition.trusts.join("\n")))
        (lines("Settings", "as in pipewright.toml", "settings", &definition.settings))
        label.check { input type="checkbox" name="badges" checked[definition.public_badges]; "Show the badges to anyone" }
        button.main { "Save" }
    }
}

fn definition_from(call: &HttpCall) -> Result<Definition> {
    let list = |name| call.text(name).lines().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect();
    Ok(Definition {
        url: call.text("url").trim().into(),
        pipelines: list("pipelines"),
        poll_seconds: call
            .text("poll")
            .parse()
            .or_else(|_| invalid("the seconds between polls must be a whole number"))?,
        forge: call.field("forge").map(str::parse).transpose()?,
        api_url: call.field("api").map(Into::into),
        settings: with_plain_endings(call.text("settings")),
        approvals: list("approvals"),
        trusts: list("trusts"),
        public_badges: call.field("badges").is_some(),
        forge_token: call.field("token").map(Into::into),
        webhook_secret: call.field("webhook").map(Into::into),
    })
}

pub fn new_form(call: &HttpCall) -> Result<Response> {
    new_page(call, &Definition { pipelines: vec!["azure-pipelines.yml".into()], ..Definition::default() }, html! {})
}

fn new_page(call: &HttpCall, definition: &Definition, notice: Markup) -> Result<Response> {
    let form =
        forms::form(call, "/new-project", html! { (line("Name", "", "name", call.text("name"))) (fields(definition)) });
    page(call, "Add a project", html! { h1 { "Add a project" } (notice) section { (form) } })
}

pub fn form(call: &HttpCall) -> Result<Response> {
    settings_page(call, &call.project()?, html! {})
}

/// A refused form comes back as it was filled in.
pub fn save(call: &HttpCall) -> Result<Response> {
    let definition = definition_from(call)?;
    let existing = if call.part("project").is_empty() { None } else { Some(call.project()?) };
    let name = existing.as_ref().map_or(call.text("name"), |project| &project.name);
    match call.server.save_project(name, &definition, existing.is_some()) {
        Ok(None) => go_to(&format!("/projects/{name}")),
        Ok(Some(secret)) => {
            settings_page(call, &call.server.project(name)?, shown_once("This is the webhook's secret.", &secret))
        }
        Err(error @ (Error::Invalid(_) | Error::Conflict(_))) => {
            let notice = html! { section.notice role="alert" { pre.status.failed { (error) } } };
            let form = match existing {
                Some(project) => settings_page(call, &Project { definition, ..project }, notice),
                None => new_page(call, &definition, notice),
            };
            Ok((StatusCode::BAD_REQUEST, form?).into_response())
        }
        Err(error) => Err(error),
    }
}

fn settings_page(call: &HttpCall, project: &Project, notice: Markup) -> Result<Response> {
    let url = &call.server.url;
    let here = format!("/projects/{}", project.name);
    let form = |action: &str, content| forms::form(call, &format!("{here}/{action}"), content);
    let content = html! {
        h1 { a href=(here) { (project.name) } " settings" }
        (notice)
        section { (form("settings", fields(&project.definition))) }
        section {
            h2 { "Secrets" }
            table { @for name in call.server.secret_names(project)? { tr {
                td { code { (name) } }
                td { (form("secrets", html! { button.danger name="remove" value=(name) { "Remove" } })) }
            } } }
            (form("secrets", html! { (line("Name", "", "name", "")) (lines("Value", "never shown again", "value", "")) button { "Set" } }))
        }
        section {
            h2 { "Webhook" }
            p { "Send pushes and pull requests, as JSON, to " code { (url) "/hooks/" (project.name) } }
            div.scrolls { table {
                @for delivery in call.server.database.read(|tables| tables.latest_deliveries(project.id))? {
                    tr {
                        td { (timestamp(delivery.received)) }
                        td { (delivery.change) }
                        td { samp { (delivery.verdict.as_deref().unwrap_or("waiting")) } }
                    }
                }
            } }
        }
        section {
            h2 { "Badges" }
            @for pipeline in &project.pipelines {
                @let badge = format!("/pipelines/{}/badge.svg", pipeline.name);
                p { img src=(badge) alt={ "The badge of " (pipeline.name) }; " " code { (url) (badge) } }
            }
        }
        section {
            h2 { "Remove the project" }
            (form("remove", html! { (line("Its name", "its runs and secrets go with it", "name", "")) button.danger { "Remove" } }))
        }
    };
    page(call, &format!("{} settings", project.name), content)
}

pub fn change_secret(call: &HttpCall) -> Result<Response> {
    let project = call.project()?;
    match call.field("remove") {
        Some(name) => call.server.remove_secret(&project, name)?,
        None => call.server.set_secret(&project, call.text("name"), &with_plain_endings(call.text("value")))?,
    }
    go_to(&format!("/projects/{}/settings", project.name))
}

pub fn remove(call: &HttpCall) -> Result<Response> {
    if call.text("name") != call.part("project") {
        return invalid("to remove the project, type its name");
    }
    call.server.remove_project(call.part("project"))?;
    go_to("/")
}
