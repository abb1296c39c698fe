//! One project: which of its files use which, and what is wrong with each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipewright_config::Request;
use pipewright_source::{Diagnostic, Diagnostics, Loader};

use crate::overlay::{Documents, Overlay};
use crate::{Host, Project};

/// A template is checked through at most this many of the pipelines that use it, to bound the work per keystroke.
const MAX_PIPELINES_CHECKED: usize = 16;

/// The result of the last check of one file.
struct CheckResult {
    files_read: BTreeSet<PathBuf>,
    /// This is reset to `None` when one of `files_read` changes.
    diagnostics: Option<Vec<Diagnostic>>,
}

pub struct Workspace {
    root: PathBuf,
    project: Arc<Project>,
    checked: BTreeMap<String, CheckResult>,
}

impl Workspace {
    /// Checks every file once, to learn which uses which.
    pub fn open(root: PathBuf, host: &dyn Host, documents: &Arc<Documents>) -> Option<Self> {
        let project = Arc::new(host.open(&root)?);
        let files = project.files.clone();
        let mut workspace = Self { root, project, checked: BTreeMap::new() };
        for file in &files {
            workspace.check(file, host, documents);
        }
        Some(workspace)
    }

    pub fn overlay(&self, documents: &Arc<Documents>) -> Arc<Overlay> {
        Arc::new(Overlay {
            root: self.root.clone(),
            project: Arc::clone(&self.project),
            documents: Arc::clone(documents),
            files_read: Default::default(),
        })
    }

    pub fn request<'a>(&'a self, file: &'a str, loader: &'a Arc<dyn Loader>) -> Request<'a> {
        Request { file, loader, settings: &self.project.settings, revision: &self.project.revision }
    }

    /// Discards the diagnostics of every file whose check read `path`.
    pub fn invalidate_users_of(&mut self, path: &Path) {
        for result in self.checked.values_mut() {
            if result.files_read.contains(path) {
                result.diagnostics = None;
            }
        }
    }

    pub fn invalidate_all(&mut self) {
        for result in self.checked.values_mut() {
            result.diagnostics = None;
        }
    }

    /// Whether the file is a pipeline or is used by one. Once checked, it counts however broken its text becomes.
    pub fn is_pipeline_source(&self, file: &str, text: &str, host: &dyn Host) -> bool {
        self.checked.contains_key(file) || self.users(file).next().is_some() || host.is_pipeline(&self.root, file, text)
    }

    /// Returns the other files whose checks read `file`.
    fn users(&self, file: &str) -> impl Iterator<Item = &String> {
        let path = self.root.join(file);
        self.checked
            .iter()
            .filter(move |(user, result)| *user != file && result.files_read.contains(&path))
            .map(|(user, _)| user)
    }

    /// Returns the top-level pipelines that use a file, or the file itself if there are none.
    pub fn pipelines(&self, file: &str) -> Vec<String> {
        let outermost = self.users(file).filter(|user| self.users(user).next().is_none());
        let pipelines: Vec<String> = outermost.take(MAX_PIPELINES_CHECKED).cloned().collect();
        if pipelines.is_empty() { vec![file.into()] } else { pipelines }
    }

    /// Checks a file, unless its last result still holds.
    fn check(&mut self, file: &str, host: &dyn Host, documents: &Arc<Documents>) {
        let previous = self.checked.get(file);
        if previous.is_some_and(|result| result.diagnostics.is_some()) {
            return;
        }
        let overlay = self.overlay(documents);
        let loader: Arc<dyn Loader> = overlay.clone();
        let mut diagnostics = match loader.read(None, file) {
            Ok(source) => host.dialect(file, source.text()).check(self.request(file, &loader)),
            Err(_) => Diagnostics::default(),
        };
        diagnostics.retain(|diagnostic| !self.project.settings.silences(diagnostic));
        let mut files_read = overlay.files_read.lock().clone();
        // A half-typed pipeline may fail before it reaches its templates, but it still counts as their user.
        if diagnostics.has_errors()
            && let Some(previous) = previous
        {
            files_read.extend(previous.files_read.iter().cloned());
        }
        self.checked.insert(file.into(), CheckResult { files_read, diagnostics: Some(diagnostics.to_vec()) });
    }

    /// Returns what is wrong in the file, or wrong elsewhere because of something in it.
    pub fn diagnostics(&mut self, file: &str, host: &dyn Host, documents: &Arc<Documents>) -> Diagnostics {
        let mut all = Diagnostics::default();
        if let Some(settings_error) = &self.project.settings_error {
            all.push(Diagnostic { span: None, ..settings_error.clone() });
        }
        for pipeline in self.pipelines(file) {
            self.check(&pipeline, host, documents);
            for diagnostic in self.checked[&pipeline].diagnostics.iter().flatten() {
                if pipeline == file || points_into(diagnostic, file) {
                    all.push(diagnostic.clone());
                }
            }
        }
        all
    }
}

/// Whether the diagnostic's own span, or a related one, is in `file`.
fn points_into(diagnostic: &Diagnostic, file: &str) -> bool {
    let related = diagnostic.related.iter().map(|label| &label.span);
    diagnostic.span.iter().chain(related).any(|span| span.file().name() == file)
}
