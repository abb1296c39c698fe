//! What is known about a kept workspace. It is in a file beside the workspace and not in the journal, because a shell
//! adds to it after the run has ended.

use std::path::Path;
use std::{fs, io};

use pipewright_backend::Workspace;
use pipewright_recording::FileTime;
use serde::{Deserialize, Serialize};

use super::ShellEdits;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KeptState {
    /// When a step last changed a file, if that is known.
    pub last_change: Option<FileTime>,
    pub has_container_process: bool,
    pub shell_edits: ShellEdits,
}

impl KeptState {
    /// Nothing is known of a workspace that a killed run or version 0.1.0 has left.
    pub fn of(workspace: &Workspace) -> Self {
        let bytes = fs::read(workspace.state_file()).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// If this fails, as on a full disk, a resumed run knows nothing of the workspace and goes back further.
    pub fn write(&self, workspace: &Workspace) {
        let _ = self.write_to(&workspace.state_file());
    }

    fn write_to(&self, file: &Path) -> io::Result<()> {
        if let Some(folder) = file.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(file, serde_json::to_vec(self)?)
    }
}
