//! The `.git` folder that a job's checkout starts from. It borrows nothing from the user's repository, so no job can
//! harm that through it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::command::Git;
use crate::shared_history::SharedHistory;
use crate::snapshot::create_bare;
use crate::{GitError, Snapshot};

/// A job's `git push` would act on the real remote with the user's own credentials.
const NO_PUSH: &str = "pipewright-jobs-do-not-push://origin";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SeedOptions {
    /// How many commits of history; zero for all.
    pub depth: u32,
    pub without_tags: bool,
    pub large_files: bool,
    /// The folder of the shared history, if the job can read it. Otherwise the seed holds all its objects, and works on any
    /// machine.
    pub shared_history: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Seed {
    pub folder: PathBuf,
    /// Whether the commit has Git LFS files that were asked for.
    pub large_files: bool,
}

/// The part of a history that a shallow checkout has.
struct ShallowHistory {
    commits: HashSet<String>,
    /// The commits whose parents are cut off.
    boundary: Vec<String>,
}

impl Snapshot {
    pub(crate) fn make_seed(&self, folder: PathBuf, options: SeedOptions) -> Result<Seed, GitError> {
        let commit = &self.revision.commit;
        let object_format = if commit.len() == 64 { "sha256" } else { "sha1" };
        create_bare(&folder, object_format, "bare = false")?;
        fs::write(folder.join("HEAD"), format!("{commit}\n"))?;

        let mut boundary: Vec<String> =
            fs::read_to_string(self.repository.join("shallow")).unwrap_or_default().lines().map(Into::into).collect();
        let mut references: Vec<_> = self.references.iter().collect();
        if options.without_tags {
            references.retain(|(name, _)| !name.starts_with("refs/tags/"));
        }
        if options.depth > 0 {
            let history = self.shallow_history(options.depth, &boundary)?;
            references.retain(|(_, target)| history.commits.contains(&target.commit));
            boundary = history.boundary;
        }
        if !boundary.is_empty() {
            fs::write(folder.join("shallow"), boundary.join("\n") + "\n")?;
        }
        let as_fetched = |name: &str| name.replacen("refs/heads/", "refs/remotes/origin/", 1);
        let lines: String =
            references.iter().map(|(name, target)| format!("{} {}\n", target.object, as_fetched(name))).collect();
        fs::write(folder.join("packed-refs"), lines)?;

        // A shallow checkout must not find older commits, since it would not on an agent.
        let is_whole = boundary.is_empty() && !self.partial;
        if is_whole && let Some(shared) = &options.shared_history {
            let history = SharedHistory::open(shared, object_format)?;
            history.add(self)?;
            fs::write(folder.join("objects/info/alternates"), history.objects().as_os_str().as_encoded_bytes())?;
        } else {
            let mut revisions: String = boundary.iter().map(|id| format!("--shallow {id}\n")).collect();
            for (_, target) in references {
                revisions += &format!("{}\n", target.object);
            }
            revisions += &format!("{commit}\n");
            self.pack(&folder, revisions)?;
        }
        self.add_remote(&folder)?;
        let large_files = if options.large_files { self.add_large_files(&folder)? } else { false };
        Ok(Seed { folder, large_files })
    }

    /// Finds the commits within `depth` of the tip. `cut_off` is the boundary of the snapshot's own history.
    fn shallow_history(&self, depth: u32, cut_off: &[String]) -> Result<ShallowHistory, GitError> {
        let tip = self.revision.commit.as_str();
        let limit = if depth == 1 { "--max-count=1" } else { "--max-count=-1" };
        let history = Git::bare(&self.repository).text(&["rev-list", "--parents", limit, tip, "--"])?;
        let parents: HashMap<&str, &str> = history.lines().filter_map(|line| line.split_once(' ')).collect();
        let parents_of = |commit: &str| parents.get(commit).into_iter().flat_map(|all| all.split(' '));
        let mut kept = HashSet::from([tip]);
        let mut level = vec![tip];
        for _ in 1..depth {
            let mut next_level = Vec::new();
            for parent in level.into_iter().flat_map(parents_of) {
                let is_new = kept.insert(parent);
                if is_new {
                    next_level.push(parent);
                }
            }
            level = next_level;
            if level.is_empty() {
                break;
            }
        }
        level.retain(|commit| parents_of(commit).any(|parent| !kept.contains(parent)));
        level.extend(cut_off.iter().map(String::as_str).filter(|commit| kept.contains(commit)));
        Ok(ShallowHistory {
            commits: kept.into_iter().map(Into::into).collect(),
            boundary: level.into_iter().map(Into::into).collect(),
        })
    }

    /// Writes a pack with the objects of `revisions`, which is input for `git pack-objects --revs`.
    fn pack(&self, folder: &Path, revisions: String) -> Result<(), GitError> {
        let base = folder.join("objects/pack/pack");
        let missing = if self.partial { "--missing=allow-any" } else { "--missing=error" };
        // With a window of zero, existing deltas are reused, and none is searched for.
        let options =
            ["pack-objects", "--quiet", "--revs", "--window=0", "--delta-base-offset", "--compression=1", missing];
        let names =
            Git::bare(&self.repository).input(revisions).text(&[&options[..], &[&*base.to_string_lossy()]].concat())?;
        if self.partial {
            // This file tells git that the objects which the pack lacks can be fetched from the remote.
            for name in names.lines() {
                fs::write(folder.join(format!("objects/pack/pack-{name}.promisor")), "")?;
            }
        }
        Ok(())
    }

    /// A checkout's `origin`. With no remote of its own, the snapshot stands in, so that `git fetch` works.
    pub fn origin(&self) -> String {
        self.revision.url.clone().unwrap_or_else(|| self.repository.display().to_string())
    }

    fn add_remote(&self, folder: &Path) -> Result<(), GitError> {
        let url = self.origin().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let promisor = if self.partial { "\tpromisor = true\n\tpartialclonefilter = blob:none\n" } else { "" };
        let remote = format!(
            "[remote \"origin\"]\n\turl = \"{url}\"\n\tpushurl = {NO_PUSH}\n\
             \tfetch = +refs/heads/*:refs/remotes/origin/*\n{promisor}[gc]\n\tauto = 0\n"
        );
        let config = folder.join("config");
        Ok(fs::write(&config, fs::read_to_string(&config)? + &remote)?)
    }

    /// Adds the LFS content that is on this machine, and says whether the commit uses any.
    fn add_large_files(&self, folder: &Path) -> Result<bool, GitError> {
        let git = || Git::bare(&self.repository);
        let commit = self.revision.commit.as_str();
        if git().bytes(&["grep", "--quiet", "filter=lfs", commit, "--", "*.gitattributes"]).is_err() {
            return Ok(false);
        }
        for line in git().text(&["lfs", "ls-files", "--long", commit])?.lines() {
            let Some(id) = line.get(..64).filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())) else {
                continue;
            };
            let place = format!("objects/{}/{}", &id[..2], &id[2..4]);
            let mut candidates = self.large_files.iter().map(|store| store.join(&place).join(id));
            if let Some(found) = candidates.find(|file| file.exists()) {
                let target = folder.join("lfs").join(&place);
                fs::create_dir_all(&target)?;
                fs::copy(found, target.join(id))?;
            }
        }
        Ok(true)
    }
}
