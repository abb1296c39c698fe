//! `pipewright lsp`

use std::path::{Path, PathBuf};

use pipewright_config::{Settings, Trust};
use pipewright_engine::Dialect;
use pipewright_git::WorkTree;

use crate::discover;
use crate::failure::{Failure, Status};
use crate::flags::Flags;
use crate::locate;
use crate::project::{Project, state_folder};

#[derive(clap::Args)]
pub struct Arguments {
    /// Changes nothing; some editors always pass it
    #[arg(long)]
    stdio: bool,
}

pub fn execute() -> Result<Status, Failure> {
    pipewright_lsp::serve(&OnDisk).map_err(Failure::system)?;
    Ok(Status::Success)
}

struct OnDisk;

impl pipewright_lsp::Host for OnDisk {
    fn locate(&self, file: &Path) -> Option<(PathBuf, String)> {
        let located = locate::path(file).ok()?;
        Some((located.tree.root().into(), located.path))
    }

    fn open(&self, root: &Path) -> Option<pipewright_lsp::Project> {
        let tree = WorkTree::at(root);
        let home = state_folder().ok()?;
        let loaded = pipewright_config::load(root, pipewright_config::user_file().as_deref(), &Trust::new(&home));
        let loaded = loaded.and_then(|mut settings| Flags::default().apply(&mut settings).map(|()| settings));
        // The editor's text is what counts, and typing must never start a clone.
        let mut settings: Settings = loaded.clone().unwrap_or_default();
        settings.inputs.fetch = false;
        settings.inputs.commit = None;
        let files = discover::pipeline_files(&tree, "");
        let settings_error = loaded.err();
        let Project { settings, revision, sources, .. } = Project::with_settings(tree, settings, home).ok()?;
        Some(pipewright_lsp::Project { settings, revision, loader: sources, files, settings_error })
    }

    fn is_pipeline(&self, root: &Path, file: &str, text: &str) -> bool {
        discover::is_pipeline_file(root, file, || Some(text.into()))
    }

    fn dialect(&self, file: &str, text: &str) -> &'static dyn Dialect {
        discover::dialect_of(file, text)
    }
}
