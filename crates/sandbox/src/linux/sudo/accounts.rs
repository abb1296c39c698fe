//! Looking up the user and the group that `sudo` is asked for.

use std::fs;
use std::path::PathBuf;

use super::super::Result;
use super::super::namespaces::Ids;
use crate::SandboxError;

pub struct Account {
    pub name: String,
    pub ids: Ids,
    pub home: PathBuf,
    pub shell: PathBuf,
}

impl Account {
    /// Each of `user` and `group` is a name, or `#` and a number.
    pub fn find(user: &str, group: Option<&str>) -> Result<Self> {
        let unknown = |kind, name: &str| SandboxError::UnknownAccount { kind, name: name.into() };
        let mut account = Self::listed(user).or_else(|| Self::caller(user)).ok_or_else(|| unknown("user", user))?;
        if let Some(group) = group {
            let id = entry("/etc/group", group).and_then(|fields| fields.get(2)?.parse().ok());
            account.ids.group = id.ok_or_else(|| unknown("group", group))?;
        }
        Ok(account)
    }

    fn listed(user: &str) -> Option<Self> {
        let [name, _password, user_id, group_id, _comment, home, shell] =
            entry("/etc/passwd", user)?.try_into().ok()?;
        let ids = Ids { user: user_id.parse().ok()?, group: group_id.parse().ok()? };
        Some(Self { name, ids, home: home.into(), shell: shell.into() })
    }

    /// The caller's own account may come from a directory service, and then be in no file.
    fn caller(user: &str) -> Option<Self> {
        if std::env::var("USER").ok()? != user {
            return None;
        }
        let home = std::env::var_os("HOME")?.into();
        Some(Self { name: user.into(), ids: Ids::current(), home, shell: "/bin/sh".into() })
    }
}

/// Returns the fields of an entry in `/etc/passwd` or `/etc/group`. Both have the name first and the id third.
fn entry(table: &str, wanted: &str) -> Option<Vec<String>> {
    let (position, value) = match wanted.strip_prefix('#') {
        Some(id) => (2, id),
        None => (0, wanted),
    };
    let bytes = fs::read(table).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let line = text.lines().find(|line| line.split(':').nth(position) == Some(value))?;
    Some(line.split(':').map(String::from).collect())
}
