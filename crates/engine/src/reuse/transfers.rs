//! What a step has published and downloaded, so that a later run can take over the one and check the other.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use pipewright_model::{NoteKind, RunId};
use pipewright_store::RunFolder;
use pipewright_worker::tree;
use pipewright_worker::{EntryKind, WalkOptions};
use serde::{Deserialize, Serialize};

use super::{Staleness, Trace};
use crate::publishing::Claims;
use crate::{ArtifactError, Artifacts, IfPresent, Node, Run};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Transfers {
    pub published: Vec<Published>,
    downloads: Vec<Download>,
    /// Why the step depends on something outside its run.
    #[serde(skip)]
    pub doubt: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ShelfKind {
    Artifacts,
    Stashes,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Published {
    /// It names the step that really did the work, and so stands for the files' content.
    pub id: String,
    pub shelf: ShelfKind,
    pub name: String,
    pub if_present: IfPresent,
}

#[derive(Clone, Serialize, Deserialize)]
struct Download {
    /// `None` stands for all of the run's artifacts.
    name: Option<String>,
    /// The ids of the publications that it was made of.
    publications: BTreeSet<String>,
}

impl ShelfKind {
    pub fn of(self, run: &RunFolder) -> Artifacts {
        Artifacts::at(match self {
            Self::Artifacts => run.artifacts(),
            Self::Stashes => run.stashes(),
        })
    }

    pub(crate) fn claims(self, run: &Run) -> &Claims {
        match self {
            Self::Artifacts => &run.0.artifact_claims,
            Self::Stashes => &run.0.stash_claims,
        }
    }
}

impl Published {
    /// Whether later steps can change what is under its name, so that its own files need a folder of their own.
    pub fn has_own_folder(&self) -> bool {
        self.if_present != IfPresent::Refuse
    }

    pub fn folder(&self, run: &RunFolder) -> PathBuf {
        if self.has_own_folder() {
            run.publications().join(&self.id)
        } else {
            self.shelf.of(run).folder().join(&self.name)
        }
    }
}

impl Node {
    /// Notes that this step downloads one of the run's artifacts, or with no name all of them.
    pub fn record_download(&self, name: Option<&str>) {
        let publications = self.run().0.artifact_claims.publications(name);
        self.transfers().downloads.push(Download { name: name.map(Into::into), publications });
    }

    /// Keeps `--reuse` from taking this step over. `why` is shown as the reason for running it again.
    pub fn forbid_reuse(&self, why: &str) {
        self.transfers().doubt = Some(why.into());
    }

    pub(super) fn take_transfers(&self) -> Transfers {
        std::mem::take(&mut self.transfers())
    }

    pub(super) fn publish_again(&self, trace: &Trace) -> Result<(), ArtifactError> {
        for published in &trace.transfers.published {
            let from = self.run().folder_of(published, trace.holder);
            // A resumed run has all that the earlier one published, even if the step's own folder is gone.
            if from.exists() || !self.run().is_resumed() {
                self.publish_from(published, &from)?;
            }
        }
        Ok(())
    }
}

impl Run {
    fn folder_of(&self, published: &Published, holder: RunId) -> PathBuf {
        published.folder(&self.home().run(holder))
    }

    pub(super) fn has_publications_of(&self, trace: &Trace) -> bool {
        trace.transfers.published.iter().all(|published| self.folder_of(published, trace.holder).exists())
    }

    /// Whether a step would download something else now. `job` holds the traces of all steps of its job, which has not
    /// published anything yet.
    pub fn changed_downloads(&self, trace: &Trace, job: &[Trace]) -> Option<Staleness> {
        let is_own = |id: &&String| job.iter().flat_map(|step| &step.transfers.published).any(|own| own.id == **id);
        let has_changed = |download: &Download| {
            let now = self.0.artifact_claims.publications(download.name.as_deref());
            !download.publications.iter().filter(|id| !is_own(id)).eq(&now)
        };
        trace.transfers.downloads.iter().any(has_changed).then_some(Staleness::Download)
    }

    /// Takes out of a resumed run's artifacts and stashes what a step that is not carried over had put there.
    pub fn withdraw_publications(&self, trace: &Trace) {
        if let Err(error) = self.remove_published_files(trace) {
            self.note(NoteKind::Warning, &format!("an artifact may still hold files of the earlier attempt: {error}"));
        }
    }

    fn remove_published_files(&self, trace: &Trace) -> Result<(), ArtifactError> {
        for published in &trace.transfers.published {
            let from = self.folder_of(published, trace.holder);
            let Ok(target) = published.shelf.of(&self.folder()).path(&published.name) else { continue };
            // In reverse order, a folder comes after its contents.
            for entry in tree::walk(&from, WalkOptions::default()).unwrap_or_default().iter().rev() {
                let path = target.join(&entry.path);
                if entry.kind == EntryKind::Folder {
                    // This fails, as it should, if another step's files are inside.
                    let _ = fs::remove_dir(path);
                } else if tree::is_same_file(&from.join(&entry.path), &path) {
                    tree::remove(&path)?;
                }
            }
            if fs::remove_dir(target).is_ok() {
                published.shelf.claims(self).release(&published.name);
            }
        }
        Ok(())
    }
}
