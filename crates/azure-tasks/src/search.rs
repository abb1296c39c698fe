//! Finding files on the job's machine by a task's patterns.

use pipewright_engine::{Entry, EntryKind, Search};
use pipewright_model::MachinePath;

use crate::error::{TaskError, TaskResult};
use crate::step::Step;

impl Step<'_> {
    /// The files that the patterns choose, following links, as sorted absolute paths.
    pub fn find_files(&self, root: &str, patterns: &str) -> TaskResult<Vec<MachinePath>> {
        Ok(self.lease()?.find(root, patterns, EntryKind::File)?)
    }

    pub fn find_folders(&self, root: &str, patterns: &str) -> TaskResult<Vec<MachinePath>> {
        Ok(self.lease()?.find(root, patterns, EntryKind::Folder)?)
    }

    /// The files that an input's patterns choose, where `;` separates them as well as lines do.
    pub fn files_of(&self, input: &str) -> TaskResult<Vec<MachinePath>> {
        self.find_files(&self.default_folder(), &self.inputs.required(input)?.replace(';', "\n").replace('\\', "/"))
    }

    /// The file that an input names, or the one nearest the top among those that its pattern matches.
    pub fn file_of(&self, input: &str) -> TaskResult<MachinePath> {
        let nearest = self.files_of(input)?.into_iter().min_by_key(|path| path.matches('/').count());
        nearest.ok_or_else(|| TaskError::failed(format!("no file matches `{}`", self.inputs.text(input))))
    }

    pub fn search(&self, search: Search<'_>) -> TaskResult<Vec<Entry>> {
        Ok(self.lease()?.search(search)?)
    }
}
