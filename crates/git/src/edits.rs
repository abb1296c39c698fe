//! Uncommitted edits become one commit on top of `HEAD`. A job then sees what it would after a push: a clean tree,
//! whose edits no `git reset` or `git clean` can undo.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use pipewright_config::Settings;

use crate::command::{Git, Started, records};
use crate::snapshot::Layout;
use crate::{GitError, Snapshot, WorkTree};

const MAX_EDITED_FILES: usize = 500_000;
const MAX_EDITED_BYTES: u64 = 8 << 30;

const EDITS_MESSAGE: &str = "Uncommitted changes";

/// Which edits a snapshot takes in.
#[derive(Clone, Copy)]
pub(crate) enum Edits<'a> {
    /// The working tree is not looked at.
    LeftOut,
    AsOfNow,
    /// Those that [`ask_for_edits`] has listed.
    Listed(&'a [u8]),
}

/// What never goes into a snapshot as an edit.
pub(crate) struct OffLimits {
    pub state_folder: PathBuf,
    /// Files that may hold credentials, with the links in their paths resolved.
    private_files: Vec<PathBuf>,
}

impl OffLimits {
    pub fn new(settings: &Settings, state_folder: &Path) -> Self {
        let private_files = settings.private_files().iter().filter_map(|file| file.canonicalize().ok()).collect();
        Self { state_folder: state_folder.into(), private_files }
    }

    /// The paths in `tree` that may hold credentials. Its settings file is one, whether or not this run reads it.
    fn private_paths_in(&self, tree: &WorkTree) -> Vec<PathBuf> {
        let settings_file = tree.root().join(pipewright_config::FILE_NAME);
        let linked_settings = settings_file.canonicalize().ok();
        let files = self.private_files.iter().chain([&settings_file]).chain(&linked_settings);
        files.filter_map(|file| file.strip_prefix(tree.root()).ok()).map(PathBuf::from).collect()
    }
}

/// `home` is left out. `scratch` has to be a repository if `tree` is under none.
pub(crate) fn ask_for_edits(tree: &WorkTree, scratch: &Path, home: &Path) -> Started {
    let state_inside = home.strip_prefix(tree.root()).ok().map(|path| format!(":(exclude,literal){}", path.display()));
    let query = ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"];
    reading(tree, scratch).start(&[&query[..], &["--", "."], state_inside.as_deref().as_slice()].concat())
}

fn reading(tree: &WorkTree, scratch: &Path) -> Git {
    // Git LFS stores what it is shown, and must not do so in the user's repository.
    let git = tree.git().setting(&format!("lfs.storage={}", scratch.join("lfs").display()));
    if tree.is_under_git() { git } else { git.env("GIT_DIR", scratch).env("GIT_WORK_TREE", tree.root()) }
}

impl Snapshot {
    pub(crate) fn commit_edits(
        &mut self,
        tree: &WorkTree,
        layout: Option<&Layout>,
        edits: Edits<'_>,
        submodules: Vec<u8>,
        off_limits: &OffLimits,
    ) -> Result<(), GitError> {
        let status = match edits {
            Edits::LeftOut => return Ok(()),
            Edits::AsOfNow => &ask_for_edits(tree, &self.repository, &off_limits.state_folder).bytes()?,
            Edits::Listed(status) => status,
        };
        let parent = self.revision.commit.clone();
        if status.is_empty() && submodules.is_empty() && !parent.is_empty() {
            return Ok(());
        }

        let before = ["log", "-1", "--date=raw", "--format=%T %cd", &parent, "--"];
        let before = (!parent.is_empty()).then(|| tree.git().start(&before));
        let (index, objects) = (self.repository.join("index"), self.repository.join("objects"));
        if let Some(layout) = layout.filter(|layout| layout.index.exists()) {
            fs::copy(&layout.index, &index)?;
            // Git trusts a file's size and time only if the index is the younger of the two.
            File::options().write(true).open(&index)?.set_modified(layout.index.metadata()?.modified()?)?;
        }
        let writing =
            || reading(tree, &self.repository).env("GIT_INDEX_FILE", &index).env("GIT_OBJECT_DIRECTORY", &objects);
        let Sorted { removed, changed, withheld } = sort_out(tree.root(), status, &off_limits.private_paths_in(tree))?;
        if layout.is_some() && !withheld.is_empty() {
            // They may be staged, and so be in the copy of the index already.
            let paths = withheld.iter().map(String::as_str);
            let reset: Vec<_> = ["reset", "--quiet", "--"].into_iter().chain(paths).collect();
            writing().env("GIT_LITERAL_PATHSPECS", "1").bytes(&reset)?;
        }
        self.withheld = withheld;
        for (paths, how) in [
            (removed, &["--force-remove", "--stdin"][..]),
            (changed, &["--add", "--remove", "--replace", "--stdin"]),
            (submodules, &["--index-info"]),
        ] {
            if !paths.is_empty() {
                writing().input(paths).bytes(&[&["update-index", "-z"], how].concat())?;
            }
        }
        let content = writing().text(&["write-tree", "--missing-ok"])?;

        // The parent's date, so that the same edits always make the same commit.
        let mut date = "946684800 +0000".to_string();
        let mut command = vec!["commit-tree", "--no-gpg-sign", "-m", EDITS_MESSAGE, &content];
        if let Some(before) = before {
            match before.text()?.split_once(' ') {
                Some((same, _)) if same == content => return Ok(()),
                other => other.map_or("", |(_, date)| date).clone_into(&mut date),
            }
            command.extend(["-p", &parent]);
        }
        let revision = &mut self.revision;
        if revision.author.is_empty() {
            revision.author = "pipewright".into();
        }
        let mut git = Git::bare(&self.repository);
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in [("NAME", &revision.author), ("EMAIL", &revision.email), ("DATE", &date)] {
                git = git.env(&format!("GIT_{role}_{field}"), value);
            }
        }
        (revision.commit, revision.message, revision.edited) = (git.text(&command)?, EDITS_MESSAGE.into(), true);
        Ok(())
    }
}

#[derive(Default)]
struct Sorted {
    /// The paths that are gone, as input for `update-index -z`.
    removed: Vec<u8>,
    /// The paths that have new content, in the same form.
    changed: Vec<u8>,
    /// The private files that have edits.
    withheld: Vec<String>,
}

fn sort_out(root: &Path, status: &[u8], private: &[PathBuf]) -> Result<Sorted, GitError> {
    let too_many = |limit| Err(GitError::TooManyEdits { folder: root.display().to_string(), limit });
    let mut sorted = Sorted::default();
    let mut bytes = 0;
    for (count, record) in records(status).enumerate() {
        let [staged, unstaged, _, path @ ..] = record else { continue };
        let name = String::from_utf8_lossy(path);
        if private.iter().any(|file| Path::new(&*name).starts_with(file)) {
            sorted.withheld.push(name.into());
            continue;
        }
        // What is staged is in the index already. A folder here is somebody else's repository.
        if *unstaged == b' ' || path.ends_with(b"/") {
            continue;
        }
        let is_removed = *unstaged == b'D' && *staged != b'U';
        let list = if is_removed { &mut sorted.removed } else { &mut sorted.changed };
        list.extend(path.iter().chain(&[0]));
        bytes += root.join(&*name).symlink_metadata().map_or(0, |file| file.len());
        if count >= MAX_EDITED_FILES {
            return too_many(MAX_EDITED_FILES.to_string());
        } else if bytes > MAX_EDITED_BYTES {
            return too_many(format!("{} GiB", MAX_EDITED_BYTES >> 30));
        }
    }
    Ok(sorted)
}
