//! What can be read straight from a `.git` folder in its usual form. Starting git is most of a short run's time, so it
//! is asked only where these give no answer.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::ZlibDecoder;
use pipewright_model::Revision;

/// Room for a commit's headers, a signature among them, and the start of its message.
const COMMIT_BYTES: u64 = 1 << 20;

pub(crate) struct UsualFolder(PathBuf);

impl UsualFolder {
    /// Nothing for a linked working tree or a submodule, whose parts lie elsewhere.
    pub fn of(root: &Path) -> Option<Self> {
        let folder = root.join(".git");
        (folder.is_dir() && !folder.join("commondir").exists()).then_some(Self(folder))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The full name of the branch that is checked out. With refs in a reftable, `HEAD` holds a dummy.
    pub fn branch(&self) -> Option<String> {
        let head = fs::read_to_string(self.0.join("HEAD")).ok()?;
        let name = head.strip_prefix("ref: ")?.trim_end();
        (name.starts_with("refs/heads/") && name != "refs/heads/.invalid").then(|| name.into())
    }

    /// As [`crate::work_tree::describe`], for a branch whose ref and commit git has not packed yet.
    pub fn describe(&self, branch: &str, revision: &mut Revision) -> Option<()> {
        let id = fs::read_to_string(self.0.join(branch)).ok()?;
        let id = Some(id.trim_end()).filter(|id| crate::is_commit_id(id))?;
        let object = ZlibDecoder::new(File::open(self.0.join("objects").join(&id[..2]).join(&id[2..])).ok()?);
        let object = std::io::read_to_string(object.take(COMMIT_BYTES)).ok()?;
        let (headers, message) = object.strip_prefix("commit ")?.split_once("\n\n")?;
        let author = headers.lines().find_map(|line| line.strip_prefix("author "))?;
        let (name, rest) = author.split_once(" <").filter(|_| !headers.contains("\nencoding "))?;
        let fields = [id, name, rest.split_once('>')?.0, message.lines().next().unwrap_or_default()];
        [revision.commit, revision.author, revision.email, revision.message] = fields.map(String::from);
        Some(())
    }

    /// `remote.origin.url`, or that there is none.
    pub fn origin(&self) -> Option<Option<String>> {
        origin_in(&fs::read_to_string(self.0.join("config")).ok()?).map(|url| url.map(Into::into))
    }
}

/// Nothing unless each line is as git writes a plain one, and no other file has a say.
fn origin_in(config: &str) -> Option<Option<&str>> {
    let (mut section, mut url) = ("", None);
    for line in config.lines() {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let kind = name.split(" \"").next()?;
            let is_plain = kind.bytes().all(|byte| byte.is_ascii_lowercase()) && !name.contains([']', '\\']);
            section = Some(name).filter(|_| is_plain && !matches!(kind, "include" | "extensions"))?;
            continue;
        }
        let (key, value) = line.strip_prefix('\t')?.split_once(" = ").filter(|_| !line.ends_with('\\'))?;
        if section == "remote \"origin\"" && key.trim().eq_ignore_ascii_case("url") {
            url = Some(Some(value).filter(|value| !value.contains(['"', '\\', '#', ';', ' ', '\t']))?);
        }
    }
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::origin_in;

    #[test]
    fn a_plain_config_is_read_and_any_other_is_left_to_git() {
        let plain = "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = a:b\n[remote \"fork\"]\n\turl = c:d\n";
        assert_eq!(origin_in(plain), Some(Some("a:b")));
        assert_eq!(origin_in("[core]\n\tbare = false\n"), Some(None));
        for unusual in [
            "[include]\n\tpath = more\n",
            "[includeIf \"gitdir:/x\"]\n\tpath = more\n",
            "[remote.origin]\n\turl = e:f\n",
            "[Remote \"origin\"]\n\turl = e:f\n",
            "[remote \"origin\"] url = e:f\n",
            "[remote \"origin\"]\n\turl=e:f\n",
            "[remote \"origin\"]\n\turl = e:f ; old\n",
            "[remote \"origin\"]\n\turl = e:\\\nf\n",
        ] {
            assert_eq!(origin_in(&format!("{plain}{unusual}")), None, "{unusual}");
        }
    }
}
