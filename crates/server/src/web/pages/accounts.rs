//! Signing in, one's own account, and the users.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use pipewright_views::timestamp;

use super::forms::{self, form, line, password};
use super::{go_to, page, shown_once};
use crate::accounts::SIGN_IN_DAYS;
use crate::web::HttpCall;
use crate::web::gate::COOKIE;
use crate::{Error, Result, Role, random_secret};

pub fn sign_in_form(call: &HttpCall) -> Result<Response> {
    let content = html! {
        section.narrow {
            h1 { "Sign in" }
            @if !call.form.is_empty() { p.status.failed role="alert" { "The name or the password is wrong." } }
            form method="post" action="/sign-in" {
                input type="hidden" name="next" value=(call.field("next").or(call.query("next")).unwrap_or("/"));
                (forms::labelled("Name", "", html! {
                    input name="name" value=(call.text("name")) autocomplete="username" autocapitalize="none" autofocus;
                }))
                (password("Password", "", "password", "current-password"))
                button.main { "Sign in" }
            }
        }
    };
    page(call, "Sign in", content)
}

fn is_right_password(call: &HttpCall, name: &str) -> Result<bool> {
    call.server.throttle.attempt(name, call.address, || call.server.is_password(name, call.text("password")))
}

fn with_cookie(call: &HttpCall, token: &str, days: i64, next: &str) -> Result<Response> {
    let secure = if call.server.url.starts_with("https:") { "; Secure" } else { "" };
    let cookie = format!("{COOKIE}={token}; Path=/; HttpOnly; SameSite=Lax; Max-Age={}{secure}", days * 24 * 3600);
    Ok(([(header::SET_COOKIE, cookie)], go_to(next)?).into_response())
}

pub fn sign_in(call: &HttpCall) -> Result<Response> {
    let name = call.text("name");
    let next = call.text("next");
    if !is_right_password(call, name)? {
        return Ok((StatusCode::FORBIDDEN, sign_in_form(call)?).into_response());
    }
    // A browser takes `//host` and `/\host` for another site.
    let is_ours =
        next.starts_with('/') && !next.starts_with("//") && next.bytes().all(|it| it.is_ascii_graphic() && it != b'\\');
    with_cookie(call, &call.server.add_token(name, None)?, SIGN_IN_DAYS, if is_ours { next } else { "/" })
}

pub fn sign_out(call: &HttpCall) -> Result<Response> {
    if let Some(token) = &call.sign_in {
        call.server.sign_out(token)?;
    }
    with_cookie(call, "", 0, "/sign-in")
}

pub fn account(call: &HttpCall) -> Result<Response> {
    account_with(call, html! {})
}

fn account_with(call: &HttpCall, notice: Markup) -> Result<Response> {
    let user = call.user()?;
    let content = html! {
        h1 { (user.name) " " span.dim { (user.role.word()) } }
        (notice)
        section {
            h2 { "API tokens" }
            table { @for token in call.server.tokens(&user.name)? { tr {
                td { (token.name) } td { (timestamp(token.created)) }
                td { (form(call, &format!("/account/tokens/{}/revoke", token.id), html! { button { "Revoke" } })) }
            } } }
            (form(call, "/account/tokens", html! { (line("Name", "a token may do all that you may", "name", "")) button { "Make a token" } }))
        }
        section {
            h2 { "Password" }
            (form(call, "/account/password", html! {
                (password("Current password", "", "password", "current-password"))
                (password("New password", "12 characters or more; it signs you out everywhere", "new", "new-password"))
                button { "Change the password" }
            }))
        }
    };
    page(call, "Account", content)
}

pub fn change_password(call: &HttpCall) -> Result<Response> {
    let name = &call.user()?.name;
    if !is_right_password(call, name)? {
        return Err(Error::Forbidden("the current password is wrong".into()));
    }
    call.server.set_password(name, call.text("new"))?;
    go_to("/sign-in")
}

pub fn add_token(call: &HttpCall) -> Result<Response> {
    let token = call.server.add_token(&call.user()?.name, Some(call.text("name")))?;
    account_with(call, shown_once("This is the token.", &token))
}

pub fn revoke_token(call: &HttpCall) -> Result<Response> {
    call.server.revoke_token(&call.user()?.name, call.numbered("token")?)?;
    go_to("/account")
}

pub fn users(call: &HttpCall) -> Result<Response> {
    users_with(call, html! {})
}

fn users_with(call: &HttpCall, notice: Markup) -> Result<Response> {
    let roles = |role: Role| html! { select name="role" aria-label="Role" { (forms::options(Role::ALL.map(Role::word), role.word())) } };
    let content = html! {
        h1 { "Users" }
        (notice)
        section { table { @for user in call.server.users()? { tr {
            td { (user.name) }
            td.actions { (form(call, &format!("/users/{}", user.name), html! {
                (roles(user.role))
                button name="action" value="role" { "Set the role" }
                button name="action" value="reset" { "Reset the password" }
                button.danger name="action" value="remove" { "Remove" }
            })) }
        } } } }
        section {
            h2 { "Add a user" }
            (form(call, "/users", html! {
                (line("Name", "", "name", ""))
                (forms::labelled("Role", "view; also start, cancel and approve runs; also administer", roles(Role::View)))
                button.main { "Add" }
            }))
        }
    };
    page(call, "Users", content)
}

fn with_password(call: &HttpCall, name: &str, password: &str) -> Result<Response> {
    users_with(call, shown_once(&format!("This is the password of {name}."), password))
}

pub fn add_user(call: &HttpCall) -> Result<Response> {
    with_password(call, call.text("name"), &call.server.add_user(call.text("name"), call.text("role").parse()?)?)
}

pub fn change_user(call: &HttpCall) -> Result<Response> {
    let name = call.part("user");
    match call.text("action") {
        "reset" => {
            let password = random_secret()?;
            call.server.set_password(name, &password)?;
            return with_password(call, name, &password);
        }
        "remove" => call.server.remove_user(name)?,
        _ => call.server.set_role(name, call.text("role").parse()?)?,
    }
    go_to("/users")
}
