//! The environment of a command under `sudo`. As with the real one, most variables are dropped, so a script that relies
//! on one fails here too.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use super::super::namespaces::Ids;
use super::{Account, Options};
use crate::SUDO_FOLDER;

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The real `sudo` keeps these.
const KEPT: [&str; 7] = ["TERM", "COLORTERM", "LANG", "LANGUAGE", "LS_COLORS", "TZ", "DISPLAY"];

/// A hosted image has these among the system's own settings, where `sudo` does not drop them.
const IMAGE_SETTINGS: [&str; 3] = ["DEBIAN_FRONTEND", "APT_CONFIG", "PIP_BREAK_SYSTEM_PACKAGES"];

/// Without variables that end in these words, a command could not reach this machine's network or package mirrors.
const NETWORK_SUFFIXES: [&str; 8] =
    ["_PROXY", "_CERT", "_CERTS", "_CERT_FILE", "_CERT_DIR", "_CA_BUNDLE", "_INDEX_URL", "_REGISTRY"];

pub fn prepare(command: &mut Command, options: &Options, account: &Account) {
    let named = options.preserve_env.as_deref();
    let preserves_all = options.preserve_all || named.is_some_and(<[String]>::is_empty);
    let is_named = |name: &OsStr| named.is_some_and(|names| names.iter().any(|named| name == named.as_str()));
    for (name, _) in env::vars_os() {
        if !preserves_all && !is_named(&name) && !is_kept(&name.to_string_lossy()) {
            command.env_remove(name);
        }
    }
    if !is_named(OsStr::new("PATH")) {
        command.env("PATH", search_path());
    }
    let keeps_home = (preserves_all || is_named(OsStr::new("HOME"))) && !options.set_home && !options.login;
    if !keeps_home {
        command.env("HOME", &account.home);
    }
    command.env("USER", &account.name).env("LOGNAME", &account.name).env("SHELL", &account.shell);

    let caller = Ids::current();
    command.env("SUDO_UID", caller.user.to_string()).env("SUDO_GID", caller.group.to_string());
    if let Some(name) = env::var_os("USER") {
        command.env("SUDO_USER", name);
    }
}

fn is_kept(name: &str) -> bool {
    let is_for_network = NETWORK_SUFFIXES.iter().any(|suffix| name.to_uppercase().ends_with(suffix));
    is_for_network || name.starts_with("LC_") || KEPT.contains(&name) || IMAGE_SETTINGS.contains(&name)
}

/// The caller's own folders come last. They may hold a program, such as `npm`, that a hosted image has in the system's.
fn search_path() -> OsString {
    let mut path = OsString::from(SUDO_FOLDER);
    path.push(":");
    path.push(SYSTEM_PATH);
    if let Some(callers) = env::var_os("PATH") {
        path.push(":");
        path.push(callers);
    }
    path
}

/// Splits a word of the form `NAME=VALUE`.
pub fn assignment(word: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let bytes = word.as_bytes();
    let equals = bytes.iter().position(|byte| *byte == b'=')?;
    let name = &bytes[..equals];
    let is_name = !name.is_empty() && !name.contains(&b'/');
    is_name.then(|| (OsStr::from_bytes(name), OsStr::from_bytes(&bytes[equals + 1..])))
}
