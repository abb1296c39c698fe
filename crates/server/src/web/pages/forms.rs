//! The parts of forms.

use maud::{Markup, html};
use pipewright_model::{Parameter, ParameterKind};

use crate::web::HttpCall;

/// Keeps a parameter's field apart from the form's own.
const PARAMETER: &str = "parameter.";

pub fn form(call: &HttpCall, action: &str, content: Markup) -> Markup {
    html! { form method="post" action=(action) { input type="hidden" name="csrf" value=(call.form_token()); (content) } }
}

pub fn labelled(label: &str, hint: &str, control: Markup) -> Markup {
    html! { label { span { (label) " " small.dim { (hint) } } (control) } }
}

pub fn line(label: &str, hint: &str, name: &str, value: &str) -> Markup {
    labelled(label, hint, html! { input name=(name) value=(value) autocapitalize="none"; })
}

pub fn lines(label: &str, hint: &str, name: &str, value: &str) -> Markup {
    labelled(
        label,
        hint,
        html! { textarea name=(name) rows=(value.lines().count().clamp(2, 20)) spellcheck="false" { (value) } },
    )
}

pub fn password(label: &str, hint: &str, name: &str, autocomplete: &str) -> Markup {
    labelled(label, hint, html! { input type="password" name=(name) autocomplete=(autocomplete); })
}

pub fn options<'a>(all: impl IntoIterator<Item = &'a str>, chosen: &str) -> Markup {
    html! { @for option in all { option value=(option) selected[option.eq_ignore_ascii_case(chosen)] { (option) } } }
}

pub fn parameters(all: &[Parameter]) -> Markup {
    html! {
        @for Parameter { name, label, kind, default } in all {
            @let field = format!("{PARAMETER}{name}");
            @let default = default.as_deref().unwrap_or_default();
            @let choice = |options| labelled(name, label, html! { select name=(field) { (options) } });
            @match kind {
                ParameterKind::Line => (line(name, label, &field, default)),
                ParameterKind::Lines => (lines(name, label, &field, default)),
                ParameterKind::Secret => (password(name, label, &field, "off")),
                ParameterKind::Flag => (choice(options(["false", "true"], default))),
                ParameterKind::Choice(choices) => (choice(options(choices.iter().map(String::as_str), default))),
            }
        }
    }
}

/// A browser sends every line ending as CRLF.
pub fn with_plain_endings(text: &str) -> String {
    text.replace("\r\n", "\n")
}

pub fn parameter_values(call: &HttpCall) -> impl Iterator<Item = (String, String)> {
    call.form
        .iter()
        .filter_map(|(field, value)| Some((field.strip_prefix(PARAMETER)?.into(), with_plain_endings(value))))
}
