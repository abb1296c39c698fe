//! Telling Jenkinsfiles and the sources of libraries from other files.

use std::path::Path;

pub const USUAL_NAME: &str = "Jenkinsfile";

pub fn is_groovy(line: &str) -> bool {
    let line = line.trim();
    ["/*", "@Library", "import ", "def ", "pipeline {", "node {", "node("].iter().any(|start| line.starts_with(start))
        || ["{", "(", "[", "'''", "\"\"\""].iter().any(|end| line.ends_with(end) && line != "{")
}

/// Says whether `path`, which is relative to `root`, is a Jenkinsfile or the source of a shared library.
pub fn is_pipeline_file(root: &Path, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    name.starts_with("jenkinsfile") && !name.ends_with(".md") && !name.ends_with(".gdsl")
        || name.ends_with(".jenkinsfile")
        || name.ends_with(".groovy") && library_roots(path).any(|library| root.join(library).join("vars").is_dir())
}

/// Whether a file lies where a shared library keeps its code.
pub(crate) fn is_library_source(path: &str) -> bool {
    path.ends_with(".groovy") && library_roots(path).next().is_some()
}

/// Where the library that holds a file could start, innermost first. Each is empty or ends in `/`.
pub(crate) fn library_roots(path: &str) -> impl Iterator<Item = &str> {
    let starts = path.rmatch_indices('/').map(|(slash, _)| slash + 1).chain([0]);
    starts.filter(|at| path[*at..].starts_with("vars/") || path[*at..].starts_with("src/")).map(|at| &path[..at])
}
