//! A request, as a handler sees it.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use pipewright_git::full_reference;
use serde::de::DeserializeOwned;

use super::shapes::{Page, QueueEntry};
use crate::accounts::User;
use crate::error::{FieldError, invalid};
use crate::projects::Project;
use crate::runs::{Filter, RunRecord};
use crate::server::Server;
use crate::vault::digest;
use crate::{Error, Result, Role};

pub type Pairs = Vec<(String, String)>;

pub struct HttpCall {
    pub server: Arc<Server>,
    pub user: Option<User>,
    /// The token in the browser's cookie.
    pub sign_in: Option<String>,
    pub address: IpAddr,
    pub headers: HeaderMap,
    /// The path and the query, as they were sent.
    pub uri: Uri,
    pub path: Pairs,
    pub query: Pairs,
    pub body: Bytes,
    /// The body's fields, for a page.
    pub form: Pairs,
    /// Why the form that was sent is being shown again.
    pub refusal: OnceLock<Vec<FieldError>>,
}

pub fn pairs(encoded: &[u8]) -> Pairs {
    form_urlencoded::parse(encoded).into_owned().collect()
}

/// For a part of a path, or a value in a query.
pub fn escaped(text: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(text, ESCAPED).to_string()
}

/// A browser sends every line ending as CRLF.
pub fn with_plain_endings(text: &str) -> String {
    text.replace("\r\n", "\n")
}

pub fn status_of(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

fn find<'a>(pairs: &'a Pairs, name: &str) -> Option<&'a str> {
    pairs.iter().find(|(known, value)| known == name && !value.is_empty()).map(|(_, value)| &**value)
}

impl HttpCall {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        let headers = self.headers.get_all(header::COOKIE).into_iter().filter_map(|value| value.to_str().ok());
        let mut cookies = headers.flat_map(|header| header.split(';'));
        cookies.find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
    }

    /// A part of the path that the route names.
    pub fn part(&self, name: &str) -> &str {
        find(&self.path, name).unwrap_or_default()
    }

    pub fn numbered<T: FromStr>(&self, name: &str) -> Result<T> {
        self.part(name).parse().map_err(|_| Error::NotFound(format!("{name} `{}`", self.part(name))))
    }

    /// An empty value counts as none, here and in a form.
    pub fn query(&self, name: &str) -> Option<&str> {
        find(&self.query, name)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.query(name)
            .map(|text| text.parse().or_else(|_| invalid(format!("`{name}` must be a whole number"))))
            .transpose()
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        find(&self.form, name)
    }

    /// Unlike [`Self::field`], this tells an empty field from one that the form does not have.
    pub fn sent(&self, name: &str) -> Option<&str> {
        self.form.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Whether a live page's script asks, and not a person.
    pub fn is_refresh(&self) -> bool {
        self.headers.contains_key("pipewright-refresh")
    }

    /// What the user may be told of an error. What git says of an address is for admins, and a fault is for the log.
    pub fn message_for(&self, error: &Error) -> String {
        match error {
            _ if error.http_status() == 502 && !self.may(Role::Admin) => {
                "the project's repository cannot be read just now; an admin can see why".into()
            }
            _ if error.http_status() == 500 => {
                error.log("answering a request");
                "the server has a fault; its log says more".into()
            }
            _ => error.to_string(),
        }
    }

    pub fn text(&self, name: &str) -> &str {
        self.field(name).unwrap_or_default()
    }

    /// An empty body counts as `{}`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let body = if self.body.is_empty() { b"{}" } else { &self.body[..] };
        serde_json::from_slice(body).or_else(|error| invalid(format!("the request body is invalid: {error}")))
    }

    pub fn user(&self) -> Result<&User> {
        self.user.as_ref().ok_or(Error::Unauthenticated("sign in first"))
    }

    pub fn may(&self, role: Role) -> bool {
        self.user.as_ref().is_some_and(|user| user.role >= role)
    }

    /// The id of the project whose name, pipeline or run the path has.
    pub fn project_in_path(&self) -> Option<i64> {
        let owners = [
            ("project", "SELECT id FROM projects WHERE name = ?"),
            ("pipeline", "SELECT project FROM pipelines WHERE name = ?"),
            ("run", "SELECT project FROM runs WHERE id = ?"),
        ];
        let (value, query) = owners.into_iter().find_map(|(part, query)| Some((find(&self.path, part)?, query)))?;
        self.server.database.read(|tables| tables.value(query, [value])).ok().flatten()
    }

    /// For a page that is about several projects. [`Self::may`] is for the one in the path.
    pub fn may_in(&self, project: i64, role: Role) -> bool {
        self.may(role)
            || self.user.as_ref().is_some_and(|user| self.server.role_in(project, user).is_ok_and(|own| own >= role))
    }

    pub fn visible_projects(&self) -> Result<Vec<Project>> {
        Ok(self.server.projects()?.into_iter().filter(|project| self.may_in(project.id, Role::View)).collect())
    }

    pub fn visible_queue(&self) -> Result<Vec<QueueEntry>> {
        let mut entries = self.server.waits()?;
        if !self.may(Role::View) {
            entries.retain(|entry| self.server.run(entry.run).is_ok_and(|run| self.may_in(run.project_id, Role::View)));
        }
        Ok(entries)
    }

    /// The name of the user, for the audit log.
    pub fn actor(&self) -> Result<&str> {
        Ok(&self.user()?.name)
    }

    /// What a form must send back. Only a page that was served to this browser can know it.
    pub fn form_token(&self) -> String {
        digest(format!("form {}", self.sign_in.as_deref().unwrap_or_default()))
    }

    pub fn run(&self) -> Result<RunRecord> {
        self.server.run(self.numbered("run")?)
    }

    pub fn project(&self) -> Result<Project> {
        self.server.project(self.part("project"))
    }

    /// A page of the runs that the query asks for. Its `next` is the `before` of the next page.
    pub fn runs(&self, project: Option<&Project>, limit: u32) -> Result<Page<RunRecord>> {
        self.server.database.read(|tables| {
            let pipeline = self.query("pipeline").map(|name| tables.pipeline(name)).transpose()?;
            let filter = Filter {
                project: project.map(|project| project.id),
                pipeline: pipeline.map(|(_, pipeline)| pipeline.id),
                reference: self.query("branch").map(full_reference),
                before: self.number("before")?,
            };
            Ok(Page::by_id(tables.runs(&filter, limit + 1)?, limit, |run| run.id))
        })
    }
}
