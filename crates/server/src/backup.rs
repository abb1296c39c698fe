//! A copy of the server's state that can be taken while it runs.

use std::io::{self, ErrorKind};
use std::path::Path;

use pipewright_store::Home;
use pipewright_worker::tree::about;

use crate::error::invalid;
use crate::{Result, State, config, database, vault};

impl State {
    /// Makes `to` a state folder that a server can start from. Mirrors, caches and workspaces are left out.
    pub fn back_up(&self, to: &Path) -> Result<()> {
        if to.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return invalid(format!("{} is not empty", to.display()));
        }
        // It gets its name last, so that a backup that was cut short is not taken for a whole one.
        let draft = Home::create(&to.join("unfinished"))?;
        let draft = draft.path();
        if draft.starts_with(self.folder()) {
            return invalid("a backup must lie outside the server's own folder");
        }
        // In this order, whatever one part says has happened is in the parts after it.
        self.database.execute("VACUUM INTO ?", [draft.join(database::FILE_NAME).to_string_lossy()])?;
        self.history.lock().copy_database(draft)?;
        for part in [config::FILE_NAME, vault::FILE_NAME, "runs"] {
            copy(&self.folder().join(part), draft)?;
        }
        Ok(std::fs::rename(draft, to.join("server"))?)
    }
}

/// Copies a file or folder into `into`. What a running server removes meanwhile is passed over.
fn copy(from: &Path, into: &Path) -> io::Result<()> {
    let base = from.parent().unwrap_or(from);
    for entry in walkdir::WalkDir::new(from) {
        match copy_entry(entry, base, into) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            copied => copied?,
        }
    }
    Ok(())
}

fn copy_entry(entry: Result<walkdir::DirEntry, walkdir::Error>, base: &Path, into: &Path) -> io::Result<()> {
    let entry = entry?;
    let target = into.join(entry.path().strip_prefix(base).map_err(io::Error::other)?);
    let copied = match entry.file_type() {
        kind if kind.is_dir() => std::fs::create_dir_all(&target),
        #[cfg(unix)]
        kind if kind.is_symlink() => std::os::unix::fs::symlink(entry.path().read_link()?, &target),
        _ => std::fs::copy(entry.path(), &target).map(drop),
    };
    copied.map_err(about(entry.path()))
}
