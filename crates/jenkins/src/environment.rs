//! The variables that `env` shows and that steps get. Their names ignore case.

use indexmap::IndexMap;
use pipewright_engine::Target;
use pipewright_groovy::UNKNOWN;

use crate::build::Build;
use crate::scope::Scope;

/// No server answers at it; scripts only put it in messages.
const URL: &str = "http://localhost/";

/// The variables that Jenkins sets in some build or other.
pub const NAMES: &str = "BRANCH_NAME BUILD_DISPLAY_NAME BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_URL CHANGE_AUTHOR CHANGE_BRANCH \
    CHANGE_ID CHANGE_TARGET CHANGE_TITLE CHANGE_URL CI EXECUTOR_NUMBER GIT_BRANCH GIT_COMMIT GIT_URL JENKINS_URL \
    JOB_BASE_NAME JOB_NAME JOB_URL NODE_LABELS NODE_NAME STAGE_NAME TAG_NAME WORKSPACE WORKSPACE_TMP";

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

    /// Those of a multibranch build.
    fn predefined(&self) -> Vec<(&'static str, String)> {
        let (revision, number, job) = (&self.revision, self.number(), self.job_name());
        let mut all = vec![
            ("CI", "true".into()),
            ("BRANCH_NAME", self.branch_name()),
            ("BUILD_NUMBER", number.to_string()),
            ("BUILD_ID", number.to_string()),
            ("BUILD_DISPLAY_NAME", format!("#{number}")),
            ("BUILD_TAG", format!("jenkins-{}-{number}", job.replace('/', "-"))),
            ("BUILD_URL", format!("{}{number}/", self.job_url())),
            ("RUN_DISPLAY_URL", format!("{}{number}/display/redirect", self.job_url())),
            ("JENKINS_URL", URL.into()),
            ("JOB_URL", self.job_url()),
            ("JOB_BASE_NAME", self.job_base_name()),
            ("JOB_NAME", job),
        ];
        all.extend(revision.tag().map(|tag| ("TAG_NAME", tag.into())));
        if let Some(change) = revision.pull_request() {
            let url = format!("{}/pull/{change}", revision.url.as_deref().unwrap_or_default().trim_end_matches(".git"));
            all.extend([("CHANGE_ID", change.into()), ("CHANGE_URL", url), ("CHANGE_TITLE", revision.message.clone())]);
            all.extend([("CHANGE_AUTHOR", revision.author.clone()), ("CHANGE_AUTHOR_EMAIL", revision.email.clone())]);
        }
        all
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
        let (mut all, state) = (IndexMap::<String, (String, Option<String>)>::new(), self.build.state.lock());
        let predefined = self.build.predefined().into_iter().map(|(name, value)| (name.to_string(), value));
        let params = state.params.iter().filter_map(|(name, value)| Some((name.clone(), value.scalar_text()?.into())));
        let vars = self.build.settings.vars.iter().map(|(name, value)| (name.clone(), value.0.clone()));
        for (name, value) in predefined.chain(params).chain(vars).chain(state.env.clone()) {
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
        let state = self.build.state.lock();
        let predefined = self.build.predefined().into_iter().map(|(name, value)| ("predefined", name.into(), value));
        let params =
            state.params.iter().filter_map(|(name, it)| Some(("a parameter", name.clone(), it.scalar_text()?.into())));
        let vars =
            self.build.settings.vars.iter().map(|(name, it)| ("a flag or pipewright.toml", name.clone(), it.0.clone()));
        let assigned = state.env.clone().into_iter().map(|(name, value)| ("an assignment to `env`", name, value));
        let blocks = self
            .overrides
            .iter()
            .cloned()
            .map(|(name, value)| ("`environment`, `withEnv` or a block like it", name, value));
        predefined.chain(params).chain(vars).chain(assigned).chain(blocks).collect()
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
