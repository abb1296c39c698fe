//! The pages, and what they all have around them.

mod accounts;
mod forms;
mod logs;
mod projects;
mod run;
mod settings;

use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};
use pipewright_views as views;

use super::Access::{Anyone, Page};
use super::{HttpCall, Route, files};
use crate::Result;
use crate::Role::{Admin, Run, View};

pub const ROUTES: &[Route] = &[
    Route::get("/site.css", Anyone, |_| asset("text/css", [views::STYLE, include_str!("../../../assets/site.css")])),
    Route::get("/site.js", Anyone, |_| {
        asset("text/javascript", [views::SCRIPT, include_str!("../../../assets/live.js")])
    }),
    Route::get("/sign-in", Anyone, accounts::sign_in_form),
    Route::post("/sign-in", Anyone, accounts::sign_in),
    Route::post("/sign-out", Page(View), accounts::sign_out),
    Route::get("/account", Page(View), accounts::account),
    Route::post("/account/password", Page(View), accounts::change_password),
    Route::post("/account/tokens", Page(View), accounts::add_token),
    Route::post("/account/tokens/{token}/revoke", Page(View), accounts::revoke_token),
    Route::get("/users", Page(Admin), accounts::users),
    Route::post("/users", Page(Admin), accounts::add_user),
    Route::post("/users/{user}", Page(Admin), accounts::change_user),
    Route::get("/", Page(View), projects::all),
    Route::get("/queue", Page(View), projects::queue),
    Route::get("/projects/{project}", Page(View), projects::one),
    Route::get("/pipelines/{pipeline}/start", Page(Run), projects::start_form),
    Route::post("/pipelines/{pipeline}/start", Page(Run), projects::start),
    Route::get("/new-project", Page(Admin), settings::new_form),
    Route::post("/new-project", Page(Admin), settings::save),
    Route::get("/projects/{project}/settings", Page(Admin), settings::form),
    Route::post("/projects/{project}/settings", Page(Admin), settings::save),
    Route::post("/projects/{project}/secrets", Page(Admin), settings::change_secret),
    Route::post("/projects/{project}/remove", Page(Admin), settings::remove),
    Route::get("/runs/{run}", Page(View), run::show),
    Route::post("/runs/{run}", Page(Run), run::act),
    Route::post("/runs/{run}/approvals/{approval}", Page(Run), run::answer),
    Route::get("/runs/{run}/logs/{node}", Page(View), logs::show),
    Route::get("/runs/{run}/logs/{node}/more", Page(View), logs::more),
    Route::get("/runs/{run}/logs/{node}/raw", Page(View), files::log),
    Route::get("/runs/{run}/files/{artifact}", Page(View), run::artifact),
    Route::get("/runs/{run}/artifacts/{artifact}", Page(View), files::artifact),
    Route::get("/runs/{run}/artifacts/{artifact}/{*path}", Page(View), files::artifact_file),
];

fn asset(kind: &str, parts: [&str; 2]) -> Result<Response> {
    let headers =
        [(header::CONTENT_TYPE, format!("{kind}; charset=utf-8")), (header::CACHE_CONTROL, "max-age=300".into())];
    Ok((headers, parts.concat()).into_response())
}

fn frame(title: &str, menu: Markup, content: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · pipewright" }
                link rel="stylesheet" href="/site.css";
                script type="module" src="/site.js" {}
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                nav { a.brand href="/" { "pipewright" } (menu) }
                main #content { (content) }
            }
        }
    };
    Html(page.into_string()).into_response()
}

fn page(call: &HttpCall, title: &str, content: Markup) -> Result<Response> {
    let menu = html! {
        @if let Some(user) = &call.user {
            a href="/" { "Projects" }
            a href="/queue" { "Queue" }
            @if call.may(Admin) { a href="/users" { "Users" } }
            a.own href="/account" { (user.name) }
            (forms::form(call, "/sign-out", html! { button { "Sign out" } }))
        }
    };
    Ok(frame(title, menu, content))
}

pub fn error(status: StatusCode, message: &str) -> Response {
    let title = status.canonical_reason().unwrap_or("Error");
    frame(title, html! {}, html! { h1 { (title) } section { pre { (message) } } })
}

fn go_to(address: &str) -> Result<Response> {
    Ok(Redirect::to(address).into_response())
}

/// A secret, the one time that it is shown.
fn shown_once(what: &str, secret: &str) -> Markup {
    html! { section.notice role="status" { p { (what) " It is not shown again." } p { code.secret { (secret) } } } }
}
