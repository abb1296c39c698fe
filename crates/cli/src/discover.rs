//! Finding pipelines, and telling their language.

use std::path::Path;

use pipewright_config::read_text;
use pipewright_git::WorkTree;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Azure,
    Jenkins,
}

const USUAL_NAMES: [&str; 4] = ["azure-pipelines.yml", "azure-pipelines.yaml", ".vsts-ci.yml", "jenkinsfile"];

const BODY_KEYS: [&str; 5] = ["steps", "jobs", "stages", "phases", "extends"];
const OTHER_ROOT_KEYS: [&str; 11] = [
    "name",
    "trigger",
    "pr",
    "schedules",
    "pool",
    "queue",
    "resources",
    "variables",
    "parameters",
    "strategy",
    "container",
];
const ITEM_KEYS: [&str; 13] = [
    "script",
    "bash",
    "pwsh",
    "powershell",
    "task",
    "checkout",
    "download",
    "publish",
    "template",
    "job",
    "deployment",
    "phase",
    "stage",
];

/// These use some of the same keys.
const OTHER_SYSTEMS: [&str; 5] = [".github/workflows/", ".circleci/", ".travis", ".gitlab", "bitbucket-pipelines"];

fn starts_with_key(line: &str, keys: &[&str]) -> bool {
    let key = line.split_once(':').map(|(key, _)| key.trim_end().trim_matches(['"', '\'']));
    key.is_some_and(|key| keys.iter().any(|known| known.eq_ignore_ascii_case(key)))
}

fn is_yaml_name(path: &str) -> bool {
    let ending = Path::new(path).extension();
    ending.is_some_and(|ending| ending.eq_ignore_ascii_case("yml") || ending.eq_ignore_ascii_case("yaml"))
}

/// By the content. The name counts only where the content is too broken to tell.
pub fn language_of(path: &str, text: &str) -> Language {
    let said = || {
        text.lines().filter(|line| !matches!(line.trim_start().as_bytes(), [] | [b'#', ..] | [b'-', b'-', b'-', ..]))
    };
    // YAML can also stand inside a Groovy string or comment, but then some Groovy has to come first.
    let is_groovy = |line: &str| {
        let line = line.trim();
        ["/*", "@Library", "import ", "def ", "pipeline {", "node {", "node("]
            .iter()
            .any(|start| line.starts_with(start))
            || ["{", "(", "[", "'''", "\"\"\""].iter().any(|end| line.ends_with(end) && line != "{")
    };
    for line in said() {
        if starts_with_key(line.trim_start(), &[&BODY_KEYS[..], &OTHER_ROOT_KEYS].concat()) {
            return Language::Azure;
        } else if is_groovy(line) && !(is_yaml_name(path) && line.contains(':')) {
            return Language::Jenkins;
        }
    }
    if is_yaml_name(path) { Language::Azure } else { Language::Jenkins }
}

/// The files in the root that have one of the usual names.
pub fn usual_pipelines(tree: &WorkTree) -> Vec<String> {
    let names = std::fs::read_dir(tree.root()).into_iter().flatten().flatten().filter(|entry| entry.path().is_file());
    let mut names: Vec<String> = names.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| USUAL_NAMES.contains(&name.to_lowercase().as_str()));
    names.sort();
    names
}

/// The pipelines, templates and library sources below `folder`.
pub fn pipeline_files(tree: &WorkTree, folder: &str) -> Vec<String> {
    let mut files = tree.files(folder);
    files.retain(|path| is_pipeline_file(tree.root(), path, || read_text(&tree.root().join(path)).ok()));
    files
}

pub fn is_pipeline_file(root: &Path, path: &str, text: impl FnOnce() -> Option<String>) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    if is_yaml_name(path) {
        let ours = || text().is_some_and(|text| looks_like_azure(&text));
        USUAL_NAMES.contains(&name.as_str()) || !OTHER_SYSTEMS.iter().any(|other| path.contains(other)) && ours()
    } else {
        let in_library = |part: &str| {
            let starts = path.match_indices(part).map(|(at, _)| &path[..at]);
            starts.filter(|it| it.is_empty() || it.ends_with('/')).any(|it| root.join(it).join("vars").is_dir())
        };
        name.starts_with("jenkinsfile") && !name.ends_with(".md")
            || name.ends_with(".jenkinsfile")
            || name.ends_with(".groovy") && (in_library("vars/") || in_library("src/"))
    }
}

fn looks_like_azure(text: &str) -> bool {
    let has = |keys| text.lines().any(|line| starts_with_key(line, keys));
    let has_item = |keys| {
        text.lines().any(|line| line.trim_start().strip_prefix("- ").is_some_and(|it| starts_with_key(it, keys)))
    };
    has(&BODY_KEYS) && (has_item(&ITEM_KEYS) || has(&["extends"]) && text.contains("template:"))
        || has(&["variables"]) && text.contains("${{") && !text.contains("runs-on")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_content_tells_the_language_whatever_the_name() {
        for (name, text, language) in [
            ("ci", "# comment\n---\ntrigger: none\n", Language::Azure),
            ("Jenkinsfile", "My pipeline\n\nsteps:\n- bash: ls\n", Language::Azure),
            ("ci.yml", "pipeline {\n agent any\n}", Language::Jenkins),
            ("ci", "pod = '''\nname: x\n'''\n", Language::Jenkins),
            ("ci", "properties([\nparameters: []])", Language::Jenkins),
            ("ci.yml", "stpes:\n- bash: if x {\n", Language::Azure),
            ("ci", "echo 'hi'", Language::Jenkins),
        ] {
            assert_eq!(language_of(name, text), language, "{text}");
        }
    }
}
