//! One copy of a project's git objects, which is kept from run to run and from which checkouts borrow.
//!
//! It is pipewright's own copy, so nothing that the user does to their repository can take objects from under a job.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::command::{Git, records};
use crate::snapshot::create_bare;
use crate::{GitError, Snapshot};

/// An untracked file of this size or more is stored here, so that it is not read again while it does not change.
pub(crate) const LARGE_FILE_BYTES: u64 = 1 << 20;

/// Each edit adds a pack. Past this many, the small ones are joined.
const MAX_PACKS: usize = 50;

/// Unlike a run's other copies, what is written here must outlast a power cut.
const DURABLE: &str = "core.fsync=pack,pack-metadata,loose-object";

/// One process at a time has this open.
pub(crate) struct SharedHistory {
    repository: PathBuf,
    _lock: File,
}

impl SharedHistory {
    pub fn open(folder: &Path, object_format: &str) -> Result<Self, GitError> {
        let repository = folder.join(object_format);
        fs::create_dir_all(&repository)?;
        let lock = File::create(repository.join("pipewright.lock"))?;
        lock.lock()?;
        if !repository.join("config").exists() {
            create_bare(&repository, object_format, "bare = true")?;
        }
        Ok(Self { repository, _lock: lock })
    }

    pub fn objects(&self) -> PathBuf {
        self.repository.join("objects")
    }

    pub fn large_file_storage(&self) -> PathBuf {
        self.repository.join("lfs")
    }

    /// Adds what it lacks of the snapshot's commit and references, with their whole history.
    pub fn add(&self, snapshot: &Snapshot) -> Result<(), GitError> {
        // Each of these ids is here with all that it leads to.
        let tips_file = self.repository.join("tips");
        let tips = fs::read_to_string(&tips_file).unwrap_or_default();
        let known: BTreeSet<&str> = tips.lines().collect();
        let references = snapshot.references.values().map(|target| target.object.as_str());
        let mut wanted: BTreeSet<&str> = references.chain([snapshot.revision.commit.as_str()]).collect();
        if wanted.is_subset(&known) {
            return Ok(());
        }
        let exclusions = known.iter().map(|id| format!("^{id}\n"));
        let revisions: String = wanted.difference(&known).map(|id| format!("{id}\n")).chain(exclusions).collect();
        let query = ["rev-list", "--objects", "--no-object-names", "--ignore-missing", "--stdin"];
        let candidates = Git::bare(&snapshot.repository).input(revisions).bytes(&query)?;
        let answers =
            Git::bare(&self.repository).input(candidates).text(&["cat-file", "--batch-check=", "--buffer"])?;
        let missing: String =
            answers.lines().filter_map(|line| line.strip_suffix(" missing")).map(|id| format!("{id}\n")).collect();
        if !missing.is_empty() {
            self.add_objects(snapshot, missing)?;
        }
        // The commit of a run's edits is unknown to the next run, so its parent must be listed too.
        wanted.extend(snapshot.base_of_edits.as_deref());
        let draft = tips_file.with_extension("new");
        fs::write(&draft, wanted.into_iter().map(|id| format!("{id}\n")).collect::<String>())?;
        Ok(fs::rename(draft, tips_file)?)
    }

    fn add_objects(&self, snapshot: &Snapshot, ids: String) -> Result<(), GitError> {
        let packs = self.objects().join("pack");
        let base = packs.join("pack");
        // With a window of zero, existing deltas are reused, and none is searched for.
        let options = ["pack-objects", "--quiet", "--window=0", "--delta-base-offset", "--compression=1"];
        let git = Git::bare(&snapshot.repository).setting(DURABLE);
        git.input(ids).bytes(&[&options[..], &[&*base.to_string_lossy()]].concat())?;
        let is_pack = |entry: &fs::DirEntry| entry.path().extension().is_some_and(|ending| ending == "pack");
        if fs::read_dir(packs)?.flatten().filter(is_pack).count() > MAX_PACKS {
            // Before version 2.32 git cannot do this, and many packs only make it slower.
            let _ = Git::bare(&self.repository).setting(DURABLE).bytes(&["repack", "--quiet", "-d", "--geometric=2"]);
        }
        Ok(())
    }

    /// Stores files of the working tree at `root`, and returns their entries for `update-index -z --index-info`. An index
    /// of their own remembers them from run to run.
    pub fn store_large_files(&self, git: impl Fn() -> Git, root: &Path, paths: &[u8]) -> Result<Vec<u8>, GitError> {
        let tree_name = hex::encode(&Sha256::digest(root.as_os_str().as_encoded_bytes())[..8]);
        let index = self.repository.join(format!("index-{tree_name}"));
        // A killed git leaves this behind, and nobody else is using the index.
        let _ = fs::remove_file(index.with_extension("lock"));
        let git = || {
            git()
                .env("GIT_INDEX_FILE", &index)
                .env("GIT_OBJECT_DIRECTORY", self.objects())
                .setting(&format!("lfs.storage={}", self.large_file_storage().display()))
                // They go straight into a pack, uncompressed, from which they can be copied as they are.
                .setting(&format!("core.bigFileThreshold={}", LARGE_FILE_BYTES - 1))
                .setting("pack.compression=0")
                .setting(DURABLE)
        };
        git().input(paths).bytes(&["update-index", "-z", "--add", "--remove", "--replace", "--stdin"])?;
        let wanted: HashSet<&[u8]> = records(paths).collect();
        let is_wanted =
            |entry: &&[u8]| entry.splitn(2, |byte| *byte == b'\t').nth(1).is_some_and(|it| wanted.contains(it));
        let listing = git().bytes(&["ls-files", "-z", "--stage"])?;
        Ok(records(&listing).filter(is_wanted).flat_map(|entry| [entry, b"\0"].concat()).collect())
    }
}
