//! Telling Azure's YAML from other files by its lines, since a file that is being edited may not parse.

use crate::schema::vocabulary;

/// Azure looks for a pipeline under these.
pub const USUAL_NAMES: [&str; 3] = ["azure-pipelines.yml", "azure-pipelines.yaml", ".vsts-ci.yml"];

const BODY_KEYS: [&str; 5] = ["steps", "jobs", "stages", "phases", "extends"];

/// These use some of the same keys.
const OTHER_SYSTEMS: [&str; 5] = [".github/workflows/", ".circleci/", ".travis", ".gitlab", "bitbucket-pipelines"];

fn starts_with_key(line: &str, keys: &[&str]) -> bool {
    let key = line.split_once(':').map(|(key, _)| key.trim_end().trim_matches(['"', '\'']));
    key.is_some_and(|key| keys.iter().any(|known| known.eq_ignore_ascii_case(key)))
}

/// Whether a pipeline could start with this line.
pub fn is_root_key(line: &str) -> bool {
    starts_with_key(line.trim_start(), &vocabulary::keys(&[], None))
}

/// Whether a YAML file is a pipeline or a template. `text` is asked for only if the path does not tell.
pub fn is_pipeline_file(path: &str, text: impl FnOnce() -> Option<String>) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let is_another_systems = OTHER_SYSTEMS.iter().any(|other| path.contains(other));
    USUAL_NAMES.contains(&name.as_str()) || !is_another_systems && text().is_some_and(|text| has_our_keys(&text))
}

fn has_our_keys(text: &str) -> bool {
    let has = |keys| text.lines().any(|line| starts_with_key(line, keys));
    let kinds = ["stages", "jobs", "phases", "steps"].map(|list| vocabulary::keys(&[list], None)).concat();
    let is_item = |line: &str| line.trim_start().strip_prefix("- ").is_some_and(|it| starts_with_key(it, &kinds));
    has(&BODY_KEYS) && (text.lines().any(is_item) || has(&["extends"]) && text.contains("template:"))
        || has(&["variables"]) && text.contains("${{") && !text.contains("runs-on")
}
