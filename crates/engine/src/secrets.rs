//! Where a run's secrets come from.

use std::collections::BTreeMap;

use pipewright_config::{NamedSecret, Settings};
use pipewright_mask::{MAX_SECRETS_BYTES, MIN_SECRET_CHARACTERS, Masker, is_short};
use pipewright_model::NoteKind;

use crate::Run;

/// The id with which `allow` silences the warning.
const SHORT_SECRET: &str = "short-secret";

/// The secrets that are known before a run: those of the settings, and the passwords of the caller's proxies.
pub(crate) fn supplied(settings: &Settings) -> Vec<NamedSecret> {
    let mut secrets = settings.named_secrets();
    for (name, value) in std::env::vars_os() {
        secrets.extend(NamedSecret::in_proxy(&name.to_string_lossy(), &value.to_string_lossy()));
    }
    secrets
}

/// A masker that has the secrets which are known before a run.
pub fn masker_for(settings: &Settings, mask_text: &'static str) -> Masker {
    let masker = Masker::new(mask_text);
    for secret in supplied(settings) {
        masker.add(&secret.value);
    }
    masker
}

impl Run {
    /// Masks `value` from now on. `name` tells the user which secret a warning is about.
    pub fn add_secret(&self, name: &str, value: &str) {
        self.masker().add(value);
        if self.masker().is_overfull() {
            let limit = MAX_SECRETS_BYTES >> 20;
            self.fail(format!("the run's secrets, with their encoded forms, are larger than the limit of {limit} MiB"));
        }
        if is_short(value) && !self.settings().site.allow.iter().any(|id| id == SHORT_SECRET) {
            let warning = format!(
                "the secret `{name}` has fewer than {MIN_SECRET_CHARACTERS} characters: masking it hides ordinary text \
                 in logs too, and it is not masked in the names of runs, jobs and steps [{SHORT_SECRET}]"
            );
            self.note_masked(NoteKind::Warning, self.fit_name(&warning));
        }
    }

    /// The masker has had these secrets from the start, but a warning needs an observer to see it.
    pub(crate) fn warn_of_supplied_secrets(&self) {
        for secret in supplied(self.settings()) {
            self.add_secret(&secret.name, &secret.value);
        }
    }

    /// A pool, a distant machine or a container may have a proxy of its own.
    pub(crate) fn add_proxy_passwords(&self, env: &BTreeMap<String, String>) {
        for secret in env.iter().flat_map(|(name, value)| NamedSecret::in_proxy(name, value)) {
            self.add_secret(&secret.name, &secret.value);
        }
    }
}
