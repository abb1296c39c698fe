//! Projects and their pipelines.

use std::path::PathBuf;

use pipewright_git::Mirror;
use pipewright_model::GitAddress;
use pipewright_source::normalize_path;
use rusqlite::params;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::accounts::check_name;
use crate::database::{Json, Tables};
use crate::error::invalid;
use crate::secrets::{FORGE_TOKEN, WEBHOOK_SECRET};
use crate::{Error, Forge, Result, State, random_secret, settings};

const MAX_PIPELINES: usize = 200;

/// What an admin says about a project.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["url", "pipelines"]))]
pub struct Definition {
    pub url: String,
    /// Each is `FILE` or `NAME=FILE`.
    pub pipelines: Vec<String>,
    /// How often to look for new commits. Zero turns polling off.
    pub poll_seconds: u32,
    pub forge: Option<Forge>,
    /// The repository's address in the forge's API, if it does not follow from `url`.
    pub api_url: Option<String>,
    /// TOML, as in `pipewright.toml`.
    pub settings: String,
    /// The environments that need approval, each `PATTERN` or `PATTERN=USER,USER`.
    pub approvals: Vec<String>,
    /// Patterns for the other projects whose pipelines may start these and read their artifacts.
    pub trusts: Vec<String>,
    pub public_badges: bool,
    #[serde(skip_serializing)]
    pub forge_token: Option<String>,
    #[serde(skip_serializing)]
    pub webhook_secret: Option<String>,
}

impl Default for Definition {
    fn default() -> Self {
        Self {
            url: String::new(),
            pipelines: Vec::new(),
            poll_seconds: 60,
            forge: None,
            api_url: None,
            settings: String::new(),
            approvals: Vec::new(),
            trusts: Vec::new(),
            public_badges: false,
            forge_token: None,
            webhook_secret: None,
        }
    }
}

impl Definition {
    fn check(&self) -> Result<()> {
        if self.url.is_empty() || self.url.starts_with(['-', '.']) || self.url.contains(char::is_control) {
            return invalid("a project needs its repository's address, or an absolute path");
        }
        if GitAddress::parse(&self.url).is_some_and(|address| address.is_http() && address.login.is_some()) {
            return invalid("the address must hold no user or password; give the forge's token instead");
        }
        if !(1..=MAX_PIPELINES).contains(&self.pipelines.len()) {
            return invalid(format!("a project has from 1 to {MAX_PIPELINES} pipeline files"));
        }
        if self.forge.is_some() && self.repository_api().is_none() {
            return invalid("the forge's API does not follow from this address; give the repository's API address");
        }
        settings::check(settings::parse(&self.settings)?)
    }

    pub(crate) fn repository_api(&self) -> Option<String> {
        let given = self.api_url.as_ref().map(|url| url.trim_end_matches('/').to_string());
        given.or_else(|| self.forge?.repository_api(&self.url)).filter(|url| url.starts_with("http"))
    }

    /// Unless names are given, the first pipeline is named after the project, and the others also after their files.
    fn named_files(&self, project: &str) -> Result<Vec<NamedFile>> {
        let mut named_files = Vec::new();
        for (index, written) in self.pipelines.iter().enumerate() {
            let (given_name, file) = match written.split_once('=') {
                Some((name, file)) => (Some(name), file),
                None => (None, written.as_str()),
            };
            let Some(file) = normalize_path(file).filter(|it| !it.is_empty() && !it.contains(char::is_control)) else {
                return invalid(format!("`{file}` is not a path inside the repository"));
            };
            let stem = file.trim_end_matches(".yml").trim_end_matches(".yaml");
            let name = match given_name {
                Some(name) => name.into(),
                None if index == 0 => project.into(),
                None => format!("{project}-{}", stem.replace(|c: char| !c.is_ascii_alphanumeric(), "-")),
            };
            check_name("pipeline", &name)?;
            named_files.push(NamedFile { name, file });
        }
        Ok(named_files)
    }
}

struct NamedFile {
    name: String,
    file: String,
}

#[derive(Clone)]
pub struct Project {
    pub id: i64,
    pub name: String,
    pub definition: Definition,
    pub default_branch: String,
    /// Why the last fetch failed, and why the last commit status was not taken.
    pub faults: Vec<String>,
    pub pipelines: Vec<Pipeline>,
}

#[derive(Clone, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Pipeline {
    #[serde(skip)]
    pub id: i64,
    pub name: String,
    pub file: String,
}

impl Project {
    pub(crate) fn trusts(&self, other: &Self) -> bool {
        self.id == other.id || self.definition.trusts.iter().any(|pattern| WildMatch::new(pattern).matches(&other.name))
    }
}

impl Tables<'_> {
    pub fn project(&self, id: i64) -> Result<Project> {
        let query = "SELECT name, definition, default_branch, fetch_fault, status_fault FROM projects WHERE id = ?";
        let found: Option<(_, _, _, Option<String>, Option<String>)> = self.tuples(query, [id])?.pop();
        let (name, Json(definition), default_branch, fetch, status) =
            found.ok_or_else(|| Error::NotFound("such project".into()))?;
        let query = "SELECT id, name, file FROM pipelines WHERE project = ? AND name IS NOT NULL ORDER BY id";
        let pipelines =
            self.tuples(query, [id])?.into_iter().map(|(id, name, file)| Pipeline { id, name, file }).collect();
        Ok(Project {
            id,
            name,
            definition,
            default_branch,
            faults: fetch.into_iter().chain(status).collect(),
            pipelines,
        })
    }

    /// A pipeline with its project.
    pub fn pipeline(&self, name: &str) -> Result<(Project, Pipeline)> {
        let found = self.tuples("SELECT project, id, name, file FROM pipelines WHERE name = ?", [name])?.pop();
        let (project, id, name, file) = found.ok_or_else(|| Error::NotFound(format!("pipeline `{name}`")))?;
        Ok((self.project(project)?, Pipeline { id, name, file }))
    }

    fn set_pipelines(&self, project: i64, named_files: &[NamedFile]) -> Result<()> {
        self.execute("UPDATE pipelines SET name = NULL WHERE project = ?", [project])?;
        for NamedFile { name, file } in named_files {
            let clash = "SELECT 1 FROM pipelines WHERE name = ?1 OR project = ?2 AND file = ?3 AND name IS NOT NULL";
            if self.exists(clash, params![name, project, file])? {
                return Err(Error::Conflict(format!("the name `{name}` is taken, or `{file}` is listed twice")));
            }
            let upsert =
                "INSERT INTO pipelines (project, file, name) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET name = ?3";
            self.execute(upsert, params![project, file, name])?;
        }
        let retired = "SELECT id FROM pipelines WHERE project = ? AND name IS NULL";
        self.execute(&format!("DELETE FROM branches WHERE pipeline IN ({retired})"), [project])?;
        self.execute(&format!("UPDATE pipelines SET discovered = FALSE WHERE id IN ({retired})"), [project]).map(drop)
    }
}

impl State {
    /// A project whose record is damaged is logged and left out, so that it hides no other.
    pub fn projects(&self) -> Result<Vec<Project>> {
        self.database.read(|tables| {
            let ids = tables.column("SELECT id FROM projects ORDER BY name", [])?;
            let mut projects = Vec::new();
            for id in ids {
                match tables.project(id) {
                    Ok(project) => projects.push(project),
                    Err(error) if error.is_temporary() => return Err(error),
                    Err(error) => error.log(&format!("reading project {id}")),
                }
            }
            Ok(projects)
        })
    }

    pub fn project(&self, name: &str) -> Result<Project> {
        self.database.read(|tables| {
            let id = tables.value("SELECT id FROM projects WHERE name = ?", [name])?;
            tables.project(id.ok_or_else(|| Error::NotFound(format!("project `{name}`")))?)
        })
    }

    /// Adds a project, or with `replace` changes it. Gives the webhook's secret if one had to be made.
    pub fn save_project(&self, name: &str, definition: &Definition, replace: bool) -> Result<Option<String>> {
        check_name("project", name)?;
        definition.check()?;
        let named_files = definition.named_files(name)?;
        self.database.change(|tables| {
            let id = match tables.value("SELECT id FROM projects WHERE name = ?", [name])? {
                Some(_) if !replace => return Err(Error::Conflict(format!("there is a project `{name}` already"))),
                Some(id) => id,
                None => tables.insert("INSERT INTO projects (name, definition) VALUES (?, '')", [name])?,
            };
            tables.execute(
                "UPDATE projects SET definition = ?, poll_due = 0 WHERE id = ?",
                params![Json(definition), id],
            )?;
            tables.set_pipelines(id, &named_files)?;
            if let Some(token) = &definition.forge_token {
                self.keep_secret(tables, id, FORGE_TOKEN, token)?;
            }
            if let Some(secret) = &definition.webhook_secret {
                self.keep_secret(tables, id, WEBHOOK_SECRET, secret)?;
            }
            let query = "SELECT 1 FROM secrets WHERE project = ? AND name = ?";
            let has_webhook_secret = tables.exists(query, params![id, WEBHOOK_SECRET])?;
            if has_webhook_secret || definition.forge.is_none() {
                return Ok(None);
            }
            let new_secret = random_secret()?;
            self.keep_secret(tables, id, WEBHOOK_SECRET, &new_secret)?;
            Ok(Some(new_secret))
        })
    }

    /// Removes a project with all its runs, which must have ended.
    pub fn remove_project(&self, name: &str) -> Result<()> {
        let project = self.project(name)?;
        let runs = self.database.change(|tables| {
            if tables.exists("SELECT 1 FROM runs WHERE project = ? AND state = 'running'", [project.id])? {
                return Err(Error::Conflict(format!("`{name}` has runs in progress; cancel them first")));
            }
            let runs = tables.column("SELECT id FROM runs WHERE project = ?", [project.id])?;
            tables.execute("DELETE FROM projects WHERE id = ?", [project.id])?;
            Ok(runs)
        })?;
        for run in runs {
            self.remove_from_history(run)?;
        }
        Ok(pipewright_worker::tree::remove(&self.folder_of(&project))?)
    }

    /// Holds the project's mirror, clones and tools.
    pub(crate) fn folder_of(&self, project: &Project) -> PathBuf {
        self.folder().join("projects").join(project.id.to_string())
    }

    pub(crate) fn mirror(&self, project: &Project) -> Mirror {
        Mirror::at(self.folder_of(project).join("mirror").join(&project.name))
    }
}
