//! The settings of package tools. Their files hold both the address of a registry and the password for it. If such a
//! file were simply hidden, the tool would go to the public registry without a word, so a job gets it without the
//! credentials.

mod formats;

use std::env;
use std::path::{Path, PathBuf};

use pipewright_config::read_text;

use formats::Cleaner;

/// The files below a home folder.
pub const IN_HOME: [(&str, Cleaner); 9] = [
    (".npmrc", formats::npmrc),
    (".pip/pip.conf", formats::pip_configuration),
    (".config/pip/pip.conf", formats::pip_configuration),
    (".m2/settings.xml", formats::xml_settings),
    (".gradle/gradle.properties", formats::gradle_properties),
    (".nuget/NuGet/NuGet.Config", formats::xml_settings),
    (".config/NuGet/NuGet.Config", formats::xml_settings),
    (".cargo/config.toml", formats::cargo_configuration),
    (".cargo/config", formats::cargo_configuration),
];

/// Variables that move one of those files. Each comes with the file's path below the variable's value, if that is a
/// folder.
const MOVED: [(&str, Option<&str>, Cleaner); 8] = [
    ("NPM_CONFIG_USERCONFIG", None, formats::npmrc),
    ("npm_config_userconfig", None, formats::npmrc),
    ("PIP_CONFIG_FILE", None, formats::pip_configuration),
    ("XDG_CONFIG_HOME", Some("pip/pip.conf"), formats::pip_configuration),
    ("XDG_CONFIG_HOME", Some("NuGet/NuGet.Config"), formats::xml_settings),
    ("GRADLE_USER_HOME", Some("gradle.properties"), formats::gradle_properties),
    ("CARGO_HOME", Some("config.toml"), formats::cargo_configuration),
    ("CARGO_HOME", Some("config"), formats::cargo_configuration),
];

/// A file that a job must not see as it is.
pub struct RegistryFile {
    pub path: PathBuf,
    /// This is empty if the file could not be understood.
    pub without_credentials: String,
    /// Why it could not be understood.
    pub problem: Option<String>,
}

/// Returns the files that have credentials in them, or may have.
pub fn with_credentials(homes: &[PathBuf]) -> Vec<RegistryFile> {
    let mut candidates: Vec<(PathBuf, Cleaner)> = Vec::new();
    for home in homes {
        candidates.extend(IN_HOME.map(|(name, cleaner)| (home.join(name), cleaner)));
    }
    for (variable, below, cleaner) in MOVED {
        let Some(mut path) = env::var_os(variable).map(PathBuf::from) else { continue };
        path.extend(below);
        candidates.push((path, cleaner));
    }
    candidates.retain(|(path, _)| path.is_absolute() && path.is_file());
    candidates.into_iter().filter_map(|(path, cleaner)| clean(&path, cleaner)).collect()
}

fn clean(path: &Path, cleaner: Cleaner) -> Option<RegistryFile> {
    let hidden =
        |problem| RegistryFile { path: path.into(), without_credentials: String::new(), problem: Some(problem) };
    let text = match read_text(path) {
        Ok(text) => text,
        Err(error) => return Some(hidden(error.to_string())),
    };
    match cleaner(&text) {
        _ if text.trim().is_empty() => None,
        Ok(cleaned) if cleaned == text => None,
        Ok(without_credentials) => Some(RegistryFile { path: path.into(), without_credentials, problem: None }),
        Err(malformed) => Some(hidden(malformed.to_string())),
    }
}
