//! A request, as a handler sees it.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::HeaderMap;
use pipewright_git::full_reference;
use serde::de::DeserializeOwned;

use super::shapes::Page;
use crate::accounts::User;
use crate::error::invalid;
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
    pub path: Pairs,
    pub query: Pairs,
    pub body: Bytes,
    /// The body's fields, for a page.
    pub form: Pairs,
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

fn find<'a>(pairs: &'a Pairs, name: &str) -> Option<&'a str> {
    pairs.iter().find(|(known, value)| known == name && !value.is_empty()).map(|(_, value)| &**value)
}

impl HttpCall {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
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
            // One run more than the limit tells whether there is a next page.
            let mut items = tables.runs(&filter, limit + 1)?;
            let mut next = None;
            if items.len() > limit as usize {
                items.truncate(limit as usize);
                next = items.last().map(|run| run.id);
            }
            Ok(Page { items, next })
        })
    }
}
