//! A loader that prefers the editor's text to the disk's, and notes which files are read.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use pipewright_source::{LoadError, Loader, Repository, SourceFile, normalize_path};

use crate::Project;

pub struct Document {
    /// As the editor spells it.
    pub uri: String,
    pub text: String,
}

pub type Documents = HashMap<PathBuf, Document>;

pub struct Overlay<'a> {
    pub root: &'a Path,
    pub project: &'a Project,
    pub documents: &'a Documents,
    /// Missing ones too, since they may be written next.
    pub read: Mutex<BTreeSet<PathBuf>>,
}

impl Overlay<'_> {
    /// Where the file that messages call `name` is, unless it is in a clone.
    pub fn path_of(&self, name: &str) -> Option<PathBuf> {
        let settings = &self.project.settings;
        match name.rsplit_once('@').filter(|_| !self.root.join(name).exists()) {
            None => Some(self.root.join(name)),
            Some((path, alias)) => {
                let folder = settings.repo(alias).or_else(|| Some(settings.libraries.get(alias)?.to_path_buf()))?;
                Some(folder.canonicalize().ok()?.join(path))
            }
        }
    }
}

impl Loader for Overlay<'_> {
    fn read(&self, repository: Option<&Repository>, path: &str) -> Result<Arc<SourceFile>, LoadError> {
        let name =
            normalize_path(path).map(|path| repository.map_or(path.clone(), |it| format!("{path}@{}", it.alias)));
        if let Some((place, name)) = name.and_then(|name| Some((self.path_of(&name)?, name))) {
            let document = self.documents.get(&place);
            self.read.lock().insert(place);
            if let Some(document) = document {
                return Ok(SourceFile::new(name, document.text.as_str()));
            }
        }
        self.project.loader.read(repository, path)
    }

    fn list(&self, repository: Option<&Repository>, folder: &str) -> Result<Vec<String>, LoadError> {
        self.project.loader.list(repository, folder)
    }
}
