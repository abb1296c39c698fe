//! A path on a job's machine. That may run another operating system than this one, so `std::path` does not apply.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// Its parts are separated by `/`, which Windows accepts too. It may start with a Windows drive, as `C:/work` does.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MachinePath(String);

impl MachinePath {
    pub fn new(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    /// Whether a path that a pipeline or a program has written starts at a root.
    pub fn is_absolute(path: &str) -> bool {
        let has_drive = matches!(path.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic());
        path.starts_with('/') || has_drive
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Appends a relative path as it is. For one that a pipeline has written, use [`Self::resolve`].
    pub fn join(&self, relative: impl fmt::Display) -> Self {
        Self(format!("{}/{relative}", self.0))
    }

    /// Appends to the last name, as for an extension.
    pub fn with_suffix(&self, suffix: &str) -> Self {
        Self(format!("{}{suffix}", self.0))
    }

    /// `path` as seen from this folder, without `.`, `..` and doubled or trailing slashes.
    pub fn resolve(&self, path: &str) -> Self {
        let whole = if Self::is_absolute(path) { Self::new(path) } else { self.join(path) };
        let mut names = Vec::new();
        for name in whole.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()),
                name => names.push(name),
            }
        }
        let root = if whole.starts_with('/') { "/" } else { "" };
        Self(format!("{root}{}", names.join("/")))
    }

    pub fn parent(&self) -> Self {
        self.resolve("..")
    }

    /// The last part.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or(&self.0)
    }

    /// The rest of `path`, if it lies below this folder.
    pub fn relative<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.strip_prefix(self.0.trim_end_matches('/'))?.strip_prefix('/')
    }
}

/// A path ends up as text: in a variable, an argument or a message to the worker.
impl Deref for MachinePath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for MachinePath {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for MachinePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl From<MachinePath> for String {
    fn from(path: MachinePath) -> Self {
        path.0
    }
}

impl From<&MachinePath> for String {
    fn from(path: &MachinePath) -> Self {
        path.0.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_written_path_is_resolved_on_unix_and_on_windows() {
        for (folder, written, expected) in [
            ("/job/s", "a//./b/", "/job/s/a/b"),
            ("/job/s", "../../../x", "/x"),
            ("/job/s", "/etc", "/etc"),
            ("C:/job/s", "../a", "C:/job/a"),
            ("C:/job/s", "D:/tools", "D:/tools"),
        ] {
            assert_eq!(MachinePath::new(folder).resolve(written).as_str(), expected);
        }
    }

    #[test]
    fn a_sibling_with_a_longer_name_is_not_below_a_folder() {
        let folder = MachinePath::new("/job/s");
        assert_eq!(folder.relative("/job/s/a/b"), Some("a/b"));
        assert_eq!(folder.relative("/job/src/a"), None);
    }
}
