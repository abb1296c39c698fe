//! Keeping pnpm's store in its usual place.
//!
//! pnpm moves its store into the job's folder when it cannot make hard links between that and the home, unless a setting
//! names one. The setting goes in the user's files, so that the pipeline's own `store-dir` still wins.

use std::path::PathBuf;

use super::locations::{self, folder_in};

pub struct SettingsFile {
    pub path: PathBuf,
    pub text: String,
}

/// The file that pnpm reads up to version 10, and the one that it reads from version 11 on.
pub fn settings_files(variable: &dyn Fn(&str) -> Option<String>) -> Vec<SettingsFile> {
    let caches = locations::all(variable);
    let Some(store) = caches.iter().find(|location| location.name == "pnpm") else { return Vec::new() };
    let Some(home) = folder_in(variable, "HOME") else { return Vec::new() };
    let config = folder_in(variable, "XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
    // Both formats take a string as JSON writes it.
    let store = serde_json::Value::from(store.path.to_string_lossy());
    let file = |name, text| SettingsFile { path: config.join("pnpm").join(name), text };
    vec![file("rc", format!("store-dir={store}\n")), file("config.yaml", format!("storeDir: {store}\n"))]
}
