//! A working tree frozen as a commit, in a repository of our own that borrows the user's objects.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pipewright_model::Revision;

use crate::command::{Git, Started, records};
use crate::edits::{Edits, OffLimits};
use crate::scratch::Scratch;
use crate::{GitError, WorkTree};

pub struct Snapshot {
    pub revision: Revision,
    /// Those that the user has checked out, by path.
    pub submodules: Vec<(String, Snapshot)>,
    /// The files whose uncommitted content was left out, because it may hold credentials.
    pub withheld: Vec<String>,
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
pub(crate) struct Layout {
    common: PathBuf,
    pub index: PathBuf,
    object_format: String,
}

impl Snapshot {
    pub(crate) fn take(
        tree: &WorkTree,
        revision: Revision,
        edits: Edits<'_>,
        scratch: &Scratch,
        off_limits: &OffLimits,
    ) -> Result<Self, GitError> {
        let frozen = matches!(edits, Edits::LeftOut);
        let references = tree.is_under_git().then(|| ask_for_references(tree.git()));
        let layout = tree.is_under_git().then(|| Layout::of(tree)).transpose()?;
        let repository = scratch.fresh();
        create_bare(&repository, layout.as_ref().map_or("sha1", |layout| &layout.object_format), "bare = true")?;
        let mut snapshot = Self {
            revision,
            submodules: vec![],
            withheld: vec![],
            large_files: vec![repository.join("lfs")],
            repository,
            references: BTreeMap::new(),
            partial: false,
            borrowed: None,
        };
        if let Some(layout) = &layout {
            snapshot.borrow_from(layout)?;
        }
        let mut moved_submodules = Vec::new();
        for (path, recorded) in snapshot.checked_out_submodules(tree, frozen)? {
            let inner = WorkTree::at(&tree.root().join(&path));
            let revision = inner.revision(frozen.then_some(&recorded))?;
            let inner = Self::take(&inner, revision, if frozen { edits } else { Edits::AsOfNow }, scratch, off_limits)?;
            moved_submodules.extend(format!("160000 {}\t{path}\0", inner.revision.commit).bytes());
            snapshot.submodules.push((path, inner));
        }
        snapshot.commit_edits(tree, layout.as_ref(), edits, moved_submodules, off_limits)?;
        snapshot.references = references.map(list_references).transpose()?.unwrap_or_default();
        snapshot.publish_references()?;
        Ok(snapshot)
    }

    /// The repository from which git on this machine can read the commit's files, if none of them may be missing.
    pub fn whole_repository(&self) -> Option<&str> {
        self.repository.to_str().filter(|_| !self.partial)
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
    fn of(tree: &WorkTree) -> Result<Self, GitError> {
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

pub(crate) fn ask_for_references(git: Git) -> Started {
    let format = "--format=%(refname) %(objectname) %(*objectname)";
    git.start(&["for-each-ref", format, "refs/heads", "refs/remotes/origin", "refs/tags"])
}

/// What `origin` is known to have wins over a local branch of the same name.
pub(crate) fn list_references(asked: Started) -> Result<BTreeMap<String, (String, String)>, GitError> {
    let listing = asked.text()?;
    let reference = |line: &str| {
        let mut fields = line.split_whitespace();
        let (name, object) = (fields.next()?.replacen("refs/remotes/origin/", "refs/heads/", 1), fields.next()?);
        (name != "refs/heads/HEAD").then(|| (name, (object.to_string(), fields.next().unwrap_or(object).to_string())))
    };
    Ok(listing.lines().filter_map(reference).collect())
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
