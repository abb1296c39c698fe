//! Adding a job's downloads to those that are kept, while other jobs may be reading them.

use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use pipewright_worker::os;
use pipewright_worker::tree;

use super::locations::Filter;
use crate::sandbox::is_real_folder;

/// No cache is nested this deep. What lies below it is not kept.
const MAX_DEPTH: usize = 64;

pub struct Merge<'a> {
    pub filter: Filter,
    /// Whether the job's own files must stay, because it may be resumed.
    pub copies: bool,
    /// An empty folder on the same file system, in which things are made before they appear.
    pub staging: &'a Path,
}

impl Merge<'_> {
    /// Each file, and each new folder with all that is in it, appears at once. No process of the job may be running.
    pub fn add(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.add_contents(from, to, 1)
    }

    fn add_contents(&self, from: &Path, to: &Path, depth: usize) -> io::Result<()> {
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            let is_folder = entry.file_type()?.is_dir();
            if depth > MAX_DEPTH || !self.filter.allows(&entry.path(), is_folder, depth) {
                continue;
            }
            let target = to.join(entry.file_name());
            if is_folder && is_real_folder(&target) {
                self.add_contents(&entry.path(), &target, depth + 1)?;
            } else if is_folder {
                self.add_new_folder(&entry.path(), &target, depth)?;
            } else {
                self.add_file(&entry, &target, depth)?;
            }
        }
        Ok(())
    }

    fn add_new_folder(&self, from: &Path, target: &Path, depth: usize) -> io::Result<()> {
        let draft = self.staging.join(depth.to_string());
        fs::create_dir(&draft)?;
        self.add_contents(from, &draft, depth + 1)?;
        let was_empty = fs::remove_dir(&draft).is_ok();
        if was_empty {
            return Ok(());
        }
        let is_added = fs::rename(&draft, target).is_ok();
        if is_added {
            return Ok(());
        }
        tree::remove(&draft)?;
        // Another job has just added a folder of this name, which may hold other files.
        if is_real_folder(target) {
            self.add_contents(from, target, depth + 1)?;
        }
        Ok(())
    }

    fn add_file(&self, entry: &DirEntry, target: &Path, depth: usize) -> io::Result<()> {
        let kind = entry.file_type()?;
        let draft = self.staging.join(depth.to_string());
        if kind.is_symlink() {
            os::make_link(&fs::read_link(entry.path())?, &draft)?;
        } else if !kind.is_file() {
            // This is an overlay's mark for a file that the job has removed.
            return Ok(());
        } else if self.copies {
            fs::copy(entry.path(), &draft)?;
        } else {
            // The file is not moved, since the filter may still want to read it.
            fs::hard_link(entry.path(), &draft)?;
        }
        fs::rename(&draft, target)
    }
}

/// Finds the files and folders in a cache that its filter does not allow.
pub fn not_downloaded(cache: &Path, filter: Filter) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut walk = walkdir::WalkDir::new(cache).follow_root_links(false).min_depth(1).into_iter();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let is_folder = entry.file_type().is_dir();
        if !filter.allows(entry.path(), is_folder, entry.depth()) {
            if is_folder {
                walk.skip_current_dir();
            }
            found.push(entry.into_path());
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_another_job_has_just_added_gets_this_jobs_files_too() {
        let root = tempfile::tempdir().unwrap();
        let [ours, kept, staging] = ["ours", "kept", "staging"].map(|name| root.path().join(name));
        for folder in [&ours, &kept, &staging] {
            fs::create_dir(folder).unwrap();
        }
        fs::write(ours.join("first"), "").unwrap();
        fs::write(kept.join("second"), "").unwrap();

        Merge { filter: Filter::Finished, copies: false, staging: &staging }.add_new_folder(&ours, &kept, 1).unwrap();

        assert!(kept.join("first").exists());
        assert!(kept.join("second").exists());
        assert_eq!(fs::read_dir(&staging).unwrap().count(), 0);
    }
}
