//! Finding pipelines, and telling their dialect. No other part of the command line names one.

use std::path::Path;

use pipewright_azure::{Azure, recognition as azure};
use pipewright_config::read_text;
use pipewright_engine::Dialect;
use pipewright_git::WorkTree;
use pipewright_jenkins::{Jenkins, recognition as jenkins};

pub fn dialect_of(path: &str, text: &str) -> &'static dyn Dialect {
    if is_azure(path, text) { &Azure } else { &Jenkins }
}

fn is_yaml_name(path: &str) -> bool {
    let ending = Path::new(path).extension();
    ending.is_some_and(|ending| ending.eq_ignore_ascii_case("yml") || ending.eq_ignore_ascii_case("yaml"))
}

/// By the content. The name counts only where the content is too broken to tell.
fn is_azure(path: &str, text: &str) -> bool {
    let says_something =
        |line: &&str| !matches!(line.trim_start().as_bytes(), [] | [b'#', ..] | [b'-', b'-', b'-', ..]);
    // YAML can also stand inside a Groovy string or comment, but then some Groovy has to come first.
    for line in text.lines().filter(says_something) {
        if azure::is_root_key(line) {
            return true;
        } else if jenkins::is_groovy(line) && !(is_yaml_name(path) && line.contains(':')) {
            return false;
        }
    }
    is_yaml_name(path)
}

/// The files in the root that have one of the usual names.
pub fn usual_pipelines(tree: &WorkTree) -> Vec<String> {
    let names = std::fs::read_dir(tree.root()).into_iter().flatten().flatten().filter(|entry| entry.path().is_file());
    let mut names: Vec<String> = names.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names
        .retain(|name| azure::USUAL_NAMES.iter().chain([&jenkins::USUAL_NAME]).any(|it| it.eq_ignore_ascii_case(name)));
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
    if is_yaml_name(path) { azure::is_pipeline_file(path, text) } else { jenkins::is_pipeline_file(root, path) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_content_tells_the_language_whatever_the_name() {
        for (name, text, expected) in [
            ("ci", "# comment\n---\ntrigger: none\n", true),
            ("Jenkinsfile", "My pipeline\n\nsteps:\n- bash: ls\n", true),
            ("ci.yml", "pipeline {\n agent any\n}", false),
            ("ci", "pod = '''\nname: x\n'''\n", false),
            ("ci", "properties([\nparameters: []])", false),
            ("ci.yml", "stpes:\n- bash: if x {\n", true),
            ("ci", "echo 'hi'", false),
        ] {
            assert_eq!(is_azure(name, text), expected, "{text}");
        }
    }
}
