//! The variables that `env` shows and that steps get. Their names ignore case.

use indexmap::IndexMap;
use pipewright_engine::Target;
use pipewright_groovy::UNKNOWN;

use crate::build::Build;
use crate::scope::Scope;
use crate::steps;

/// No server answers at it; scripts only put it in messages.
const URL: &str = "http://localhost/";

type ValueIn = fn(&Build) -> Option<String>;

/// Those of a multibranch build. One with no value is not set.
const OF_THE_BUILD: &[(&str, ValueIn)] = &[
    ("CI", |_| Some("true".into())),
    ("BRANCH_NAME", |build| Some(build.branch_name())),
    ("BUILD_NUMBER", |build| Some(build.number().to_string())),
    ("BUILD_ID", |build| Some(build.number().to_string())),
    ("BUILD_DISPLAY_NAME", |build| Some(format!("#{}", build.number()))),
    ("BUILD_TAG", |build| Some(format!("jenkins-{}-{}", build.job_name().replace('/', "-"), build.number()))),
    ("BUILD_URL", |build| Some(format!("{}{}/", build.job_url(), build.number()))),
    ("RUN_DISPLAY_URL", |build| Some(format!("{}{}/display/redirect", build.job_url(), build.number()))),
    ("JENKINS_URL", |_| Some(URL.into())),
    ("JOB_URL", |build| Some(build.job_url())),
    ("JOB_BASE_NAME", |build| Some(build.job_base_name())),
    ("JOB_NAME", |build| Some(build.job_name())),
    ("TAG_NAME", |build| build.revision.tag().map(Into::into)),
    ("CHANGE_ID", |build| build.revision.pull_request().map(Into::into)),
    ("CHANGE_URL", Build::change_url),
    ("CHANGE_TITLE", |build| build.revision.pull_request().map(|_| build.revision.message.clone())),
    ("CHANGE_AUTHOR", |build| build.revision.pull_request().map(|_| build.revision.author.clone())),
    ("CHANGE_AUTHOR_EMAIL", |build| build.revision.pull_request().map(|_| build.revision.email.clone())),
];

/// Those that hold inside a `node` or a `stage`.
const OF_BLOCKS: [&str; 6] =
    ["EXECUTOR_NUMBER", "NODE_LABELS", "NODE_NAME", "STAGE_NAME", "WORKSPACE", "WORKSPACE_TMP"];

/// The variables that Jenkins sets in some build or other.
pub fn names() -> impl Iterator<Item = &'static str> {
    let of_the_build = OF_THE_BUILD.iter().map(|(name, _)| *name);
    of_the_build.chain(OF_BLOCKS).chain(steps::CHECKOUT_VARIABLES).chain(steps::serving::PULL_REQUEST_VARIABLES)
}

impl Build {
    pub fn branch_name(&self) -> String {
        let revision = &self.revision;
        let named = revision.branch().or(revision.tag()).unwrap_or(&revision.reference);
        revision.pull_request().map_or_else(|| named.into(), |number| format!("PR-{number}"))
    }

    pub fn job_base_name(&self) -> String {
        self.branch_name().replace('/', "%2F")
    }

    pub fn job_name(&self) -> String {
        format!("{}/{}", self.revision.repository.rsplit('/').next().unwrap_or_default(), self.job_base_name())
    }

    pub fn job_url(&self) -> String {
        format!("{URL}job/{}/", self.job_name().replace('/', "/job/"))
    }

    fn change_url(&self) -> Option<String> {
        let repository = self.revision.url.as_deref().unwrap_or_default().trim_end_matches(".git");
        self.revision.pull_request().map(|number| format!("{repository}/pull/{number}"))
    }

    /// What holds outside any block, as place, name and value, with the winners last.
    fn layers(&self) -> Vec<(&'static str, String, String)> {
        let state = self.state.lock();
        let predefined =
            OF_THE_BUILD.iter().filter_map(|(name, value)| Some(("predefined", name.to_string(), value(self)?)));
        let params =
            state.params.iter().filter_map(|(name, it)| Some(("a parameter", name.clone(), it.scalar_text()?.into())));
        let vars =
            self.settings.vars.iter().map(|(name, it)| ("a flag or pipewright.toml", name.clone(), it.0.clone()));
        let assigned = state.env.iter().map(|(name, value)| ("an assignment to `env`", name.clone(), value.clone()));
        predefined.chain(params).chain(vars).chain(assigned).collect()
    }
}

impl Scope {
    pub fn with_variables<K: Into<String>, V: Into<String>>(
        &self,
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        let mut scope = self.clone();
        scope.overrides.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        scope
    }

    fn machine_variable(&self, name: &str) -> Option<String> {
        match &self.agent.as_ref()?.lease {
            Some(lease) => lease.env(self.target).get(name).cloned(),
            None => self
                .build
                .settings
                .env
                .get(name)
                .map(|it| it.0.clone())
                .or_else(|| matches!(name, "PATH" | "HOME" | "USER").then(|| UNKNOWN.into())),
        }
    }

    /// What the build adds to the machine's environment. No value removes the name.
    pub fn changes(&self) -> Vec<(String, Option<String>)> {
        let mut all = IndexMap::<String, (String, Option<String>)>::new();
        for (_, name, value) in self.build.layers() {
            // The machine's `PATH` would be wrong in a container.
            if name != "PATH" || !matches!(self.target, Target::Container(_)) {
                all.insert(name.to_uppercase(), (name, Some(value)));
            }
        }
        for (written, value) in &self.overrides {
            let (name, value) = match written.split_once('+') {
                Some(_) if value.is_empty() => continue,
                Some((name, _)) => {
                    let old = all
                        .get(&name.to_uppercase())
                        .map_or_else(|| self.machine_variable(name), |(_, old)| old.clone());
                    (name, Some(old.map_or_else(|| value.clone(), |old| format!("{value}:{old}"))))
                }
                None => (written.as_str(), Some(value.clone()).filter(|value| !value.is_empty())),
            };
            all.insert(name.to_uppercase(), (name.into(), value));
        }
        all.into_values().collect()
    }

    /// What [`Self::changes`] is made of, as place, name and value, with the winners last.
    pub fn layers(&self) -> Vec<(&'static str, String, String)> {
        let blocks = self.overrides.iter().cloned();
        let blocks = blocks.map(|(name, value)| ("`environment`, `withEnv` or a block like it", name, value));
        self.build.layers().into_iter().chain(blocks).collect()
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let changed = self.changes().into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        changed.map_or_else(|| self.machine_variable(name), |(_, value)| value)
    }

    /// Fills in `$NAME` and `${NAME}`, where there is such a variable.
    pub fn expand(&self, text: &str) -> String {
        let mut parts = text.split('$');
        let first = parts.next().unwrap_or_default().to_string();
        parts.fold(first, |done, part| {
            let bare = || part.split_at(part.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(part.len()));
            let (name, rest) = part.strip_prefix('{').and_then(|it| it.split_once('}')).unwrap_or_else(bare);
            done + &self.variable(name).map_or_else(|| format!("${part}"), |value| value + rest)
        })
    }
}
