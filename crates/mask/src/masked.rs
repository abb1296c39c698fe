//! Text that holds no secret.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Text that a [`crate::Masker`] has been through, or that was read back from where only such text is stored.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Masked(pub(crate) String);

impl Masked {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Shortens the text to `max_bytes`, and marks the cut with an ellipsis. Only masked text is ever shortened,
    /// because the part of a secret that a cut leaves can no longer be recognised.
    pub fn shortened(self, max_bytes: usize) -> Self {
        if self.0.len() <= max_bytes {
            return self;
        }
        let end = self.0.floor_char_boundary(max_bytes);
        Self(format!("{}…", &self.0[..end]))
    }

    pub fn to_lowercase(&self) -> Self {
        Self(self.0.to_lowercase())
    }

    pub fn first_line(&self) -> Self {
        Self(self.0.lines().next().unwrap_or_default().into())
    }
}

/// Text that is compiled into the program cannot hold a user's secret.
impl From<&'static str> for Masked {
    fn from(literal: &'static str) -> Self {
        Self(literal.into())
    }
}

impl From<Masked> for String {
    fn from(masked: Masked) -> Self {
        masked.0
    }
}

impl std::ops::Deref for Masked {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<str> for Masked {
    fn eq(&self, other: &str) -> bool {
        self.0 == other
    }
}

impl PartialEq<&str> for Masked {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl PartialEq<String> for Masked {
    fn eq(&self, other: &String) -> bool {
        self.0 == *other
    }
}

impl fmt::Display for Masked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Masked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}
