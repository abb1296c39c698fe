//! The kinds of value that settings hold.

use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// A value that ends up as text, though TOML lets it be written as a whole number or a boolean too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => Ok(Self(text)),
            toml::Value::Integer(number) => Ok(Self(number.to_string())),
            toml::Value::Boolean(flag) => Ok(Self(flag.to_string())),
            toml::Value::Table(_) => Err(D::Error::custom("expected text; put a name that holds a dot in quotes")),
            // As a number, the version 3.10 would turn into 3.1.
            _ => Err(D::Error::custom("expected text; put this value in quotes")),
        }
    }
}

impl std::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Written as its value, or as `{ env = "NAME" }` to take it from the environment.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Option<String>);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(Some(value.into()))
    }

    /// Nothing if it names an environment variable that is not set.
    pub fn value(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = toml::Value::deserialize(deserializer)?;
        let variable = written.as_table().filter(|table| table.len() == 1).and_then(|table| table.get("env")?.as_str());
        match (written.as_str(), variable) {
            (Some(value), _) => Ok(Self::new(value)),
            (_, Some(name)) => Ok(Self(std::env::var(name).ok())),
            _ => Err(D::Error::custom("expected the secret in quotes, or { env = \"NAME\" }")),
        }
    }
}

/// Variables that would point git at the user's own repository, as when a run starts from a git hook.
pub const GIT_LOCATIONS: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
];

/// Whether a variable of the caller's environment is kept from steps unless it is named with `--env`.
pub fn looks_like_credential(name: &str, value: &str) -> bool {
    const PARTS: [&str; 8] =
        ["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "CONNECTION_STRING", "CONNECTIONSTRING"];
    const WORDS: [&str; 9] = ["KEY", "PASS", "PAT", "AUTH", "COOKIE", "JWT", "SAS", "WEBHOOK", "ASKPASS"];
    let name = name.to_uppercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let by_name = PARTS.iter().any(|part| name.contains(part))
        || words.any(|word| WORDS.contains(&word) || word.ends_with("TOKEN"))
        || name.ends_with("_PWD");
    // git refuses to start when GIT_CONFIG_COUNT promises a GIT_CONFIG_KEY_n that is gone.
    by_name && !name.starts_with("GIT_CONFIG_KEY_") || has_password_in_url(value) && !name.ends_with("_PROXY")
}

fn has_password_in_url(value: &str) -> bool {
    let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    authority.and_then(|authority| authority.rsplit_once('@')).is_some_and(|(user, _)| user.contains(':'))
}

#[cfg(test)]
mod tests {
    use super::looks_like_credential;

    #[test]
    fn credentials_are_told_by_name_or_by_a_password_in_an_address() {
        for name in ["GITHUB_TOKEN", "AWS_ACCESS_KEY_ID", "PGPASSWORD", "SSH_AUTH_SOCK", "MYSQL_PWD", "npm_authToken"] {
            assert!(looks_like_credential(name, "x"), "{name}");
        }
        for name in ["PATH", "PWD", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "KEYBOARD", "GIT_CONFIG_KEY_0"] {
            assert!(!looks_like_credential(name, "x"), "{name}");
        }
        assert!(looks_like_credential("DATABASE_URL", "postgres://me:pw@db/x"));
        assert!(!looks_like_credential("DATABASE_URL", "postgres://db:5432/a@b"));
    }
}
