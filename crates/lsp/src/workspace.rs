//! One project: which of its files use which, and what is wrong with each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use pipewright_config::Request;
use pipewright_source::{Diagnostic, Diagnostics, Loader};

use crate::overlay::{Documents, Overlay};
use crate::{Host, Project};

/// A template is shown as this many of the pipelines that use it see it, which bounds the work of a keystroke.
const MAX_PIPELINES_CHECKED: usize = 16;

struct Checked {
    read: BTreeSet<PathBuf>,
    /// Nothing once a file that was read has changed.
    found: Option<Vec<Diagnostic>>,
}

pub struct Workspace {
    root: PathBuf,
    project: Project,
    checked: BTreeMap<String, Checked>,
}

impl Workspace {
    /// Checks every file once, to learn which uses which.
    pub fn open(root: PathBuf, host: &dyn Host, documents: &Documents) -> Option<Self> {
        let mut this = Self { project: host.open(&root)?, root, checked: BTreeMap::new() };
        this.project.files.clone().iter().for_each(|file| this.check(file, host, documents));
        Some(this)
    }

    pub fn overlay<'a>(&'a self, documents: &'a Documents) -> Overlay<'a> {
        Overlay { root: &self.root, project: &self.project, documents, read: Default::default() }
    }

    pub fn request<'a>(&'a self, file: &'a str, loader: &'a dyn Loader) -> Request<'a> {
        Request { file, loader, settings: &self.project.settings, revision: &self.project.revision }
    }

    pub fn changed(&mut self, path: &Path) {
        self.checked.values_mut().filter(|it| it.read.contains(path)).for_each(|it| it.found = None);
    }

    pub fn doubt_the_disk(&mut self) {
        self.checked.values_mut().for_each(|it| it.found = None);
    }

    /// Whether it is a pipeline or is used by one. A file stays one however broken its text becomes.
    pub fn claims(&self, file: &str, text: &str, host: &dyn Host) -> bool {
        self.checked.contains_key(file) || self.users(file).next().is_some() || host.is_pipeline(&self.root, file, text)
    }

    fn users(&self, file: &str) -> impl Iterator<Item = &String> {
        let path = self.root.join(file);
        self.checked.iter().filter(move |(user, it)| *user != file && it.read.contains(&path)).map(|(user, _)| user)
    }

    /// The pipelines that use a file and that nothing else uses, or else the file itself.
    pub fn pipelines(&self, file: &str) -> Vec<String> {
        let outermost = self.users(file).filter(|user| self.users(user).next().is_none());
        let pipelines: Vec<String> = outermost.take(MAX_PIPELINES_CHECKED).cloned().collect();
        if pipelines.is_empty() { vec![file.into()] } else { pipelines }
    }

    fn check(&mut self, file: &str, host: &dyn Host, documents: &Documents) {
        if self.checked.get(file).is_some_and(|it| it.found.is_some()) {
            return;
        }
        let overlay = self.overlay(documents);
        let dialect = overlay.read(None, file).ok().map(|source| host.dialect(file, source.text()));
        let mut found = dialect.map(|dialect| dialect.check(self.request(file, &overlay))).unwrap_or_default();
        found.retain(|it| !self.project.settings.silences(it));
        let mut read = overlay.read.into_inner();
        // A pipeline that cannot be parsed just now still uses the templates that it did.
        if found.has_errors() {
            read.extend(self.checked.get(file).into_iter().flat_map(|it| it.read.iter().cloned()));
        }
        self.checked.insert(file.into(), Checked { read, found: Some(found.to_vec()) });
    }

    /// What is wrong in the file, or wrong elsewhere because of something in it.
    pub fn diagnostics(&mut self, file: &str, host: &dyn Host, documents: &Documents) -> Diagnostics {
        let mut all = Diagnostics::default();
        all.extend(self.project.fault.clone().map(|fault| Diagnostic { span: None, ..fault }));
        for pipeline in self.pipelines(file) {
            self.check(&pipeline, host, documents);
            let concerns = |found: &&Diagnostic| {
                let mut places = found.span.iter().chain(found.related.iter().map(|label| &label.span));
                pipeline == file || places.any(|span| span.file().name() == file)
            };
            all.extend(self.checked[&pipeline].found.iter().flatten().filter(concerns).cloned());
        }
        all
    }
}
