//! Users, their passwords and their tokens.

use std::str::FromStr;

use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash};
use parking_lot::Mutex;
use pipewright_model::now_millis;
use rusqlite::params;

use crate::database::Tables;
use crate::error::invalid;
use crate::vault::{digest, random_secret};
use crate::{Error, Result, State};

pub const SIGN_IN_DAYS: i64 = 14;
const PASSWORD_CHARACTERS: std::ops::RangeInclusive<usize> = 12..=256;
const MAX_TOKENS: i64 = 100;

/// Each hash takes 19 MiB, so they take turns.
static HASHING: Mutex<()> = Mutex::new(());

/// Each may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It grants nothing, for a user who has roles only in some projects.
    Guest,
    View,
    Run,
    Admin,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Guest, Self::View, Self::Run, Self::Admin];

    pub fn word(self) -> &'static str {
        match self {
            Self::Guest => "guest",
            Self::View => "view",
            Self::Run => "run",
            Self::Admin => "admin",
        }
    }

    pub(crate) fn rights(self) -> &'static str {
        match self {
            Self::Guest => "sees only the projects in whose settings they are given a role",
            Self::View => "sees every project, run, log and artifact",
            Self::Run => "also starts, cancels and approves runs",
            Self::Admin => "also manages projects, secrets and users, and so can run anything on the server",
        }
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        Self::ALL
            .into_iter()
            .find(|role| role.word() == word)
            .map_or_else(|| invalid("a role is guest, view, run or admin"), Ok)
    }
}

#[derive(Clone)]
pub struct User {
    pub name: String,
    pub role: Role,
}

pub struct Token {
    pub id: i64,
    pub name: String,
    pub created: i64,
}

/// The names of users, projects and pipelines go into addresses and paths as they are.
pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    let fits = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 100
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c));
    let rule = "up to 100 letters, digits, `.`, `_`, `-` and `@`, starting with a letter or digit";
    if fits { Ok(()) } else { invalid(format!("`{name:.100}` cannot name a {what}: use {rule}")) }
}

fn hash(password: &str) -> Result<String> {
    let _guard = HASHING.lock();
    let hashed = Argon2::default().hash_password(password.as_bytes());
    hashed.map(|hash| hash.to_string()).map_err(|error| Error::Setup(format!("cannot hash a password: {error}")))
}

/// What a user is known by when they sign in.
pub(crate) enum Identity<'a> {
    /// The hash of their password.
    Password(&'a str),
    /// The OpenID provider's id for them.
    Subject(&'a str),
}

pub(crate) fn user_id(tables: &Tables<'_>, name: &str) -> Result<i64> {
    tables
        .value("SELECT id FROM users WHERE name = ?", [name])?
        .ok_or_else(|| Error::NotFound(format!("user `{name}`")))
}

fn keep_an_admin(tables: &Tables<'_>) -> Result<()> {
    let kept = tables.exists("SELECT 1 FROM users WHERE role = 'admin'", [])?;
    if kept { Ok(()) } else { Err(Error::Conflict("the server must keep an admin".into())) }
}

fn read_user((name, role): (String, String)) -> Result<User> {
    Ok(User { name, role: role.parse()? })
}

impl State {
    pub fn users(&self) -> Result<Vec<User>> {
        let rows = self.database.read(|tables| tables.tuples("SELECT name, role FROM users ORDER BY name", []))?;
        rows.into_iter().map(read_user).collect()
    }

    /// Gives the new user's password. Here and below, `by` is who the audit log names.
    pub fn add_user(&self, name: &str, role: Role, by: &str) -> Result<String> {
        check_name("user", name)?;
        let password = random_secret()?;
        let hashed = hash(&password)?;
        if !self.insert_user(name, Identity::Password(&hashed), role, by)? {
            return Err(Error::Conflict(format!("there is a user `{name}` already")));
        }
        Ok(password)
    }

    /// Says whether the name was free.
    pub(crate) fn insert_user(&self, name: &str, identity: Identity<'_>, role: Role, by: &str) -> Result<bool> {
        let (password, subject) = match identity {
            Identity::Password(hashed) => (hashed, None),
            Identity::Subject(subject) => ("", Some(subject)),
        };
        self.database.change(|tables| {
            let insert = "INSERT OR IGNORE INTO users (name, password, role, subject) VALUES (?, ?, ?, ?)";
            let is_new = tables.execute(insert, params![name, password, role.word(), subject])? > 0;
            if is_new {
                tables.audit(by, &format!("added the user {name} with the role {}", role.word()))?;
            }
            Ok(is_new)
        })
    }

    pub fn set_role(&self, name: &str, role: Role, by: &str) -> Result<()> {
        self.database.change(|tables| {
            tables.execute("UPDATE users SET role = ? WHERE id = ?", params![role.word(), user_id(tables, name)?])?;
            keep_an_admin(tables)?;
            tables.audit(by, &format!("gave {name} the role {}", role.word()))
        })
    }

    pub fn remove_user(&self, name: &str, by: &str) -> Result<()> {
        self.database.change(|tables| {
            tables.execute("DELETE FROM users WHERE id = ?", [user_id(tables, name)?])?;
            keep_an_admin(tables)?;
            tables.audit(by, &format!("removed the user {name}"))
        })
    }

    /// This signs the user out everywhere.
    pub fn set_password(&self, name: &str, password: &str, by: &str) -> Result<()> {
        if !PASSWORD_CHARACTERS.contains(&password.chars().count()) {
            let (least, most) = PASSWORD_CHARACTERS.into_inner();
            return invalid(format!("a password has from {least} to {most} characters"));
        }
        let hashed = hash(password)?;
        self.database.change(|tables| {
            let user = user_id(tables, name)?;
            let update = "UPDATE users SET password = ? WHERE id = ? AND subject IS NULL";
            if tables.execute(update, params![hashed, user])? == 0 {
                return Err(Error::Conflict(format!(
                    "`{name}` signs in with OpenID Connect, and has no password here"
                )));
            }
            tables.execute("DELETE FROM tokens WHERE user = ? AND name IS NULL", [user])?;
            tables.audit(by, &format!("set the password of {name}"))
        })
    }

    fn password_hash(&self, name: &str) -> Result<Option<String>> {
        self.database
            .read(|tables| tables.value("SELECT password FROM users WHERE name = ? AND subject IS NULL", [name]))
    }

    /// What wrong guesses are counted against. It changes with the password, so a reset ends a lockout.
    pub(crate) fn guessing_target(&self, name: &str) -> Result<String> {
        Ok(format!("{} {}", self.password_hash(name)?.unwrap_or_default(), name.to_lowercase()))
    }

    pub(crate) fn is_password(&self, name: &str, password: &str) -> Result<bool> {
        let Some(stored) = self.password_hash(name)? else {
            // Hashing anyway keeps the time taken from telling which names exist.
            hash(password)?;
            return Ok(false);
        };
        let _guard = HASHING.lock();
        Ok(PasswordHash::new(&stored)
            .is_ok_and(|it| Argon2::default().verify_password(password.as_bytes(), &it).is_ok()))
    }

    /// Gives the token, of which only a digest is kept. One without a name is a browser's sign-in.
    pub fn add_token(&self, user: &str, name: Option<&str>, by: &str) -> Result<String> {
        if let Some(name) = name {
            check_name("token", name)?;
        }
        let token = format!("pw_{}", random_secret()?);
        self.database.change(|tables| {
            if let Some(name) = name {
                tables.audit(by, &format!("made the token {name} of {user}"))?;
            }
            let user = user_id(tables, user)?;
            tables.execute("DELETE FROM tokens WHERE name IS NULL AND created < ?", [oldest_sign_in()])?;
            let count = tables.value("SELECT count(name) FROM tokens WHERE user = ?", [user])?;
            if name.is_some() && count >= Some(MAX_TOKENS) {
                return Err(Error::Conflict(format!("a user may have {MAX_TOKENS} tokens; revoke one first")));
            }
            let insert = "INSERT INTO tokens (digest, user, name, created) VALUES (?, ?, ?, ?)";
            tables.execute(insert, params![digest(&token), user, name, now_millis()])
        })?;
        Ok(token)
    }

    pub fn tokens(&self, user: &str) -> Result<Vec<Token>> {
        let query = "SELECT id, name, created FROM tokens WHERE user = ? AND name IS NOT NULL ORDER BY id";
        let rows = self.database.read(|tables| tables.tuples(query, [user_id(tables, user)?]))?;
        Ok(rows.into_iter().map(|(id, name, created)| Token { id, name, created }).collect())
    }

    pub fn revoke_token(&self, user: &str, id: i64, by: &str) -> Result<()> {
        self.database.change(|tables| {
            let delete = "DELETE FROM tokens WHERE id = ? AND user = ? AND name IS NOT NULL RETURNING name";
            let name: Option<String> = tables.value(delete, [id, user_id(tables, user)?])?;
            let name = name.ok_or_else(|| Error::NotFound(format!("token {id} of `{user}`")))?;
            tables.audit(by, &format!("revoked the token {name} of {user}"))
        })
    }

    pub(crate) fn sign_out(&self, token: &str) -> Result<()> {
        self.database.execute("DELETE FROM tokens WHERE digest = ?", [digest(token)]).map(drop)
    }

    /// A sign-in does not serve as an API token, nor an API token as a sign-in.
    pub(crate) fn user_of(&self, token: &str, is_sign_in: bool) -> Result<Option<User>> {
        let query = "SELECT users.name, role FROM tokens JOIN users ON users.id = user
            WHERE digest = ?1 AND (tokens.name IS NULL) = ?2 AND (NOT ?2 OR created > ?3)";
        let mut rows =
            self.database.read(|tables| tables.tuples(query, params![digest(token), is_sign_in, oldest_sign_in()]))?;
        rows.pop().map(read_user).transpose()
    }
}

pub(crate) fn oldest_sign_in() -> i64 {
    now_millis() - SIGN_IN_DAYS * crate::runs::DAY_MILLIS
}
