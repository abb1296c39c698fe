//! A working tree frozen as a commit, in a repository of our own that borrows the user's objects.
//!
//! Uncommitted edits become one commit on top of `HEAD`. A job then sees what it would after a push: a clean tree,
//! whose edits no `git reset` or `git clean` can undo.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pipewright_model::Revision;

use crate::command::{Git, records};
use crate::scratch::Scratch;
use crate::{GitError, WorkTree};

const MAX_EDITED_FILES: usize = 500_000;
const MAX_EDITED_BYTES: u64 = 8 << 30;

const EDITS_MESSAGE: &str = "Uncommitted changes";

pub struct Snapshot {
    pub revision: Revision,
    /// Those that the user has checked out, by path.
    pub submodules: Vec<(String, Snapshot)>,
    /// A bare repository that has the commit and its history.
    pub(crate) repository: PathBuf,
    /// Branches and tags as a remote would have them, each with its object and the commit that this leads to.
    pub(crate) references: BTreeMap<String, (String, String)>,
    /// Folders that hold Git LFS content.
    pub(crate) large_files: Vec<PathBuf>,
    /// Whether objects may be missing, as in a partial clone.
    pub(crate) partial: bool,
    /// The user's objects, which `repository` borrows.
    pub(crate) borrowed: Option<PathBuf>,
}

/// Where the user's repository keeps its parts, which in a linked working tree are two places.
struct Layout {
    common: PathBuf,
    index: PathBuf,
    object_format: String,
}

impl Snapshot {
    /// With `frozen`, takes the revision's commit as it is and leaves the working tree alone. `home` is left out.
    pub(crate) fn take(
        tree: &WorkTree,
        revision: Revision,
        frozen: bool,
        scratch: &Scratch,
        home: &Path,
    ) -> Result<Self, GitError> {
        let layout = tree.is_under_git().then(|| Layout::of(tree, &revision.commit)).transpose()?;
        let repository = scratch.fresh();
        create_bare(&repository, layout.as_ref().map_or("sha1", |layout| &layout.object_format), "bare = true")?;
        let (large_files, references) = (vec![repository.join("lfs")], BTreeMap::new());
        let mut snapshot =
            Self { revision, submodules: vec![], repository, references, large_files, partial: false, borrowed: None };
        if let Some(layout) = &layout {
            snapshot.borrow_from(layout)?;
        }
        let mut moved_submodules = Vec::new();
        for (path, recorded) in snapshot.checked_out_submodules(tree, frozen)? {
            let inner = WorkTree::at(&tree.root().join(&path));
            let revision = inner.revision(frozen.then_some(&recorded))?;
            let inner = Self::take(&inner, revision, frozen, scratch, home)?;
            moved_submodules.extend(format!("160000 {}\t{path}\0", inner.revision.commit).bytes());
            snapshot.submodules.push((path, inner));
        }
        // Most of a short run's time is git starting, so these two overlap.
        snapshot.references = std::thread::scope(|scope| {
            let listed = layout.is_some().then(|| scope.spawn(|| list_references(tree.git())));
            if !frozen {
                snapshot.commit_edits(tree, layout.as_ref(), moved_submodules, home)?;
            }
            listed.map_or(Ok(BTreeMap::new()), |it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        snapshot.publish_references()?;
        Ok(snapshot)
    }

    fn borrow_from(&mut self, layout: &Layout) -> Result<(), GitError> {
        let objects = layout.common.join("objects");
        fs::write(self.repository.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        if let Ok(boundary) = fs::read(layout.common.join("shallow")) {
            fs::write(self.repository.join("shallow"), boundary)?;
        }
        let mut packs = fs::read_dir(objects.join("pack")).into_iter().flatten().flatten();
        self.partial = packs.any(|pack| pack.path().extension().is_some_and(|ending| ending == "promisor"));
        self.large_files.push(layout.common.join("lfs"));
        self.borrowed = Some(objects);
        Ok(())
    }

    fn checked_out_submodules(&self, tree: &WorkTree, frozen: bool) -> Result<Vec<(String, String)>, GitError> {
        if !tree.is_under_git() || !tree.root().join(".gitmodules").exists() {
            return Ok(vec![]);
        }
        let listing = match frozen {
            true => tree.git().bytes(&["ls-tree", "-rz", &self.revision.commit])?,
            false => tree.git().bytes(&["ls-files", "-z", "--stage"])?,
        };
        let submodule = |record: &[u8]| {
            let (fields, path) = std::str::from_utf8(record.strip_prefix(b"160000 ")?).ok()?.split_once('\t')?;
            let commit = fields.split(' ').nth(usize::from(frozen))?;
            WorkTree::at(&tree.root().join(path)).is_under_git().then(|| (path.to_string(), commit.to_string()))
        };
        Ok(records(&listing).filter_map(submodule).collect())
    }

    fn commit_edits(
        &mut self,
        tree: &WorkTree,
        layout: Option<&Layout>,
        submodules: Vec<u8>,
        home: &Path,
    ) -> Result<(), GitError> {
        let reading = || {
            match layout {
                Some(_) => tree.git(),
                None => tree.git().env("GIT_DIR", &self.repository).env("GIT_WORK_TREE", tree.root()),
            }
            .setting(&format!("lfs.storage={}", self.repository.join("lfs").display()))
        };
        let state_inside =
            home.strip_prefix(tree.root()).ok().map(|path| format!(":(exclude,literal){}", path.display()));
        let query = ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"];
        let status = reading().bytes(&[&query[..], &["--", "."], state_inside.as_deref().as_slice()].concat())?;
        let parent = self.revision.commit.clone();
        if status.is_empty() && submodules.is_empty() && !parent.is_empty() {
            return Ok(());
        }

        let index = self.repository.join("index");
        if let Some(layout) = layout.filter(|layout| layout.index.exists()) {
            fs::copy(&layout.index, &index)?;
        }
        let writing =
            || reading().env("GIT_INDEX_FILE", &index).env("GIT_OBJECT_DIRECTORY", self.repository.join("objects"));
        let (removed, changed) = edits(tree.root(), &status)?;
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
        if !parent.is_empty() {
            let before = tree.git().text(&["log", "-1", "--date=raw", "--format=%T %cd", &parent, "--"])?;
            match before.split_once(' ') {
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

    /// Makes the repository one that a job can fetch from, with the branch or tag being built at the commit.
    fn publish_references(&mut self) -> Result<(), GitError> {
        let Revision { reference, commit, .. } = &self.revision;
        if self.references.get(reference).is_none_or(|(_, at)| at != commit) && is_plain_reference(reference) {
            self.references.insert(reference.clone(), (commit.clone(), commit.clone()));
        }
        let lines: String = self.references.iter().map(|(name, (object, _))| format!("{object} {name}\n")).collect();
        fs::write(self.repository.join("packed-refs"), lines)?;
        Ok(fs::write(self.repository.join("HEAD"), format!("{commit}\n"))?)
    }
}

impl Layout {
    fn of(tree: &WorkTree, commit: &str) -> Result<Self, GitError> {
        // The usual repository needs no question: all is in `.git`, and an id's length tells the hash.
        let own = tree.root().join(".git");
        if commit.len() == 40 && own.is_dir() && !own.join("commondir").exists() {
            return Ok(Self { common: own.canonicalize()?, index: own.join("index"), object_format: "sha1".into() });
        }
        let answer =
            tree.git().text(&["rev-parse", "--git-common-dir", "--git-path", "index", "--show-object-format"])?;
        let mut lines = answer.lines();
        let mut next = || lines.next().unwrap_or_default();
        Ok(Self {
            common: tree.root().join(next()).canonicalize()?,
            index: tree.root().join(next()),
            object_format: next().into(),
        })
    }
}

/// `--branch` takes any text, and git would choke on a list of refs with a malformed name in it.
fn is_plain_reference(name: &str) -> bool {
    let plain =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with('.') && !part.ends_with(".lock");
    name.split('/').all(plain)
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && !name.contains("..")
        && !name.contains("@{")
}

/// What `origin` is known to have wins over a local branch of the same name.
pub(crate) fn list_references(git: Git) -> Result<BTreeMap<String, (String, String)>, GitError> {
    let format = "--format=%(refname) %(objectname) %(*objectname)";
    let listing = git.text(&["for-each-ref", format, "refs/heads", "refs/remotes/origin", "refs/tags"])?;
    let reference = |line: &str| {
        let mut fields = line.split_whitespace();
        let (name, object) = (fields.next()?.replacen("refs/remotes/origin/", "refs/heads/", 1), fields.next()?);
        (name != "refs/heads/HEAD").then(|| (name, (object.to_string(), fields.next().unwrap_or(object).to_string())))
    };
    Ok(listing.lines().filter_map(reference).collect())
}

/// The paths that are gone and those that have new content, each as input for `update-index -z`.
fn edits(root: &Path, status: &[u8]) -> Result<(Vec<u8>, Vec<u8>), GitError> {
    let too_many = |limit| Err(GitError::TooManyEdits { folder: root.display().to_string(), limit });
    let (mut removed, mut changed, mut bytes) = (Vec::new(), Vec::new(), 0);
    for (count, record) in records(status).enumerate() {
        let (list, path) = match record {
            // What is staged is in the index already. A folder here is somebody else's repository.
            [_, b' ', ..] | [.., b'/'] => continue,
            [first, b'D', _, path @ ..] if *first != b'U' => (&mut removed, path),
            [_, _, _, path @ ..] => (&mut changed, path),
            _ => continue,
        };
        list.extend(path.iter().chain(&[0]));
        bytes += root.join(&*String::from_utf8_lossy(path)).symlink_metadata().map_or(0, |file| file.len());
        if count >= MAX_EDITED_FILES {
            return too_many(MAX_EDITED_FILES.to_string());
        } else if bytes > MAX_EDITED_BYTES {
            return too_many(format!("{} GiB", MAX_EDITED_BYTES >> 30));
        }
    }
    Ok((removed, changed))
}

/// The least that git takes for a repository, which is quicker than `git init` and brings no templates or hooks.
pub(crate) fn create_bare(folder: &Path, object_format: &str, core: &str) -> Result<(), GitError> {
    for part in ["objects/info", "objects/pack", "refs/heads", "refs/tags"] {
        fs::create_dir_all(folder.join(part))?;
    }
    fs::write(folder.join("HEAD"), "ref: refs/heads/main\n")?;
    let format = match object_format {
        "sha1" => "repositoryformatversion = 0\n".to_string(),
        other => format!("repositoryformatversion = 1\n[extensions]\n\tobjectformat = {other}\n"),
    };
    Ok(fs::write(folder.join("config"), format!("[core]\n\t{core}\n\t{format}"))?)
}
