//! Why the result of a step that ran earlier cannot stand for it now.

use std::fs;
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use pipewright_git::Listing;
use pipewright_model::now_millis;

use super::reads::{Extent, SourceReads};
use super::{StepInputs, Trace};
use crate::Run;
use crate::upkeep::HOUR_MILLIS;

/// How many changed files are named.
const MAX_NAMED_FILES: usize = 3;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Staleness {
    #[error("it is new, or has been edited or moved")]
    Edited,
    #[error("it names {0}, which has changed")]
    Variable(String),
    #[error("a variable, its machine or the way it is run has changed")]
    Context,
    #[error("{0} has changed")]
    Surroundings(String),
    #[error("it read {0}, which changed")]
    Files(String),
    #[error("it may have read {0}, which was edited in a shell")]
    ShellEdit(String),
    #[error("{0}, and any step may have looked for that")]
    Layout(String),
    #[error("it read .git, and the commit has changed")]
    Commit,
    #[error("what it read is not known, and the sources have changed")]
    UnknownReads,
    #[error("an artifact that it downloads has been published anew")]
    Download,
    #[error("what it published is gone")]
    PublicationGone,
    #[error("it ran more than {0} hours ago")]
    Expired(u32),
    #[error("{0}")]
    Other(String),
}

impl Run {
    /// Compares what a step is given now with what it was given. A resumed run is meant to go on with other flags and
    /// variables, so there only the step's own text and the variables that it names count.
    pub fn changed_inputs(&self, trace: &Trace, now: &StepInputs) -> Option<Staleness> {
        let before = &trace.inputs;
        if before.definition != now.definition {
            return Some(Staleness::Edited);
        }
        let mut names = before.named.keys().chain(now.named.keys());
        if let Some(name) = names.find(|name| before.named.get(*name) != now.named.get(*name)) {
            return Some(Staleness::Variable(name.clone()));
        }
        if self.is_resumed() {
            return None;
        }
        if trace.surroundings != self.digest_of_surroundings() {
            let part = self.changed_surroundings(trace.holder);
            return Some(Staleness::Surroundings(part.unwrap_or_else(|| "the environment or a setting".into())));
        }
        (before.context != now.context).then_some(Staleness::Context)
    }

    /// What keeps `--reuse` from taking a step over, whatever has changed.
    pub(super) fn unfit_for_reuse(&self, trace: &Trace) -> Option<Staleness> {
        let hours = self.settings().site.history.reuse_hours;
        if now_millis() - trace.ended > i64::from(hours) * HOUR_MILLIS {
            return Some(Staleness::Expired(hours));
        }
        trace.doubt.clone().map(Staleness::Other)
    }

    pub(super) fn changed_sources(&self, reads: &SourceReads) -> Option<Staleness> {
        let listing = match self.current_listing(reads) {
            Ok(listing) => listing,
            Err(why) => return Some(Staleness::Other(why)),
        };
        if listing.commit == reads.commit {
            return None;
        }
        if listing.layout_digest != reads.layout_digest {
            let earlier = fs::read_to_string(self.home().file_lists().join(&reads.layout_digest));
            let change = earlier.ok().and_then(|earlier| listing.first_difference_from(&earlier));
            return Some(Staleness::Layout(change.unwrap_or_else(|| "a file was added or removed".into())));
        }
        let files = match &reads.extent {
            Extent::Files(files) => files,
            Extent::Git => return Some(Staleness::Commit),
            Extent::Unknown => return Some(Staleness::UnknownReads),
        };
        let changed = files.iter().filter(|(path, id)| listing.files.get(*path) != Some(id));
        let changed: Vec<String> = changed.map(|(path, _)| reads.source.show(path)).collect();
        (!changed.is_empty()).then(|| Staleness::Files(name_some(&changed)))
    }

    fn current_listing(&self, reads: &SourceReads) -> Result<Arc<Listing>, String> {
        let outer = self.sources().snapshot(reads.source.repository.as_ref()).map_err(|error| error.to_string())?;
        let snapshot = outer.submodule(&reads.source.submodule).ok_or("a submodule is no longer checked out")?;
        snapshot.listing().map_err(|error| error.to_string())
    }

    /// Stores a layout under its digest, or marks it as used just now.
    pub(super) fn keep_layout(&self, listing: &Listing) -> io::Result<()> {
        let folder = self.home().file_lists();
        let path = folder.join(&listing.layout_digest);
        if let Ok(file) = fs::File::open(&path) {
            return file.set_modified(SystemTime::now());
        }
        fs::create_dir_all(&folder)?;
        let draft = tempfile::NamedTempFile::new_in(&folder)?;
        fs::write(&draft, &listing.layout)?;
        draft.persist(path)?;
        Ok(())
    }
}

/// Lists the first few of `paths`, and counts the rest.
pub(super) fn name_some(paths: &[String]) -> String {
    let named = paths[..paths.len().min(MAX_NAMED_FILES)].join(", ");
    match paths.len().saturating_sub(MAX_NAMED_FILES) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
