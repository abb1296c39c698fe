//! What a build has changed, as `currentBuild.changeSets`, `when { changeset }` and `when { changelog }` see it.
//!
//! A pull request is compared with its target branch, and any other build with the last build of its branch.

use pipewright_engine::{ChangesSince, Commit};
use pipewright_groovy::{Native, Result, Value, Vm};
use pipewright_model::NoteKind;

use crate::globals::{self, Record};
use crate::results::abort;
use crate::scope::Scope;

impl Scope {
    /// The build's commits, oldest first. A dry run has none.
    pub fn commits(&self) -> Result<&[Commit]> {
        if let Some(known) = self.build.commits.get() {
            return Ok(known);
        }
        let commits = self.read_commits()?;
        Ok(self.build.commits.get_or_init(|| commits))
    }

    fn read_commits(&self) -> Result<Vec<Commit>> {
        let Some(run) = self.build.mode.seen_run() else { return Ok(vec![]) };
        let target = self.variable("CHANGE_TARGET");
        let last_built = globals::last_built_commit(&self.build);
        let points = [target.as_deref().map(ChangesSince::Branch), last_built.as_deref().map(ChangesSince::Commit)];
        for since in points.into_iter().flatten().chain([ChangesSince::LastCommit]) {
            if let Some(commits) = run.commits_since(since).map_err(abort)? {
                return Ok(commits);
            }
        }
        let notice = "there is no earlier build to compare with, so nothing counts as changed; \
                      add --var CHANGE_TARGET=BRANCH to compare with a branch";
        self.build.note(NoteKind::Notice, notice);
        Ok(vec![])
    }

    /// The value of `currentBuild.changeSets`, which has one set unless nothing has changed.
    pub fn change_sets(&self) -> Result {
        let entries: Vec<Value> = self.commits()?.iter().map(change_set_entry).collect();
        Ok(Value::list((!entries.is_empty()).then(|| Value::native(ChangeSet(entries)))))
    }
}

fn change_set_entry(commit: &Commit) -> Value {
    let author = commit.author.as_str();
    let user = Record::value("hudson.model.User", ["fullName", "displayName", "id"].map(|name| (name, author.into())));
    let files = commit.files.iter().map(|(status, path)| {
        let edit = match status {
            'A' => "add",
            'D' => "delete",
            _ => "edit",
        };
        let edit_type = Record::value("hudson.scm.EditType", [("name", edit.into())]);
        Record::value("hudson.plugins.git.GitChangeSet$Path", [("path", path.as_str().into()), ("editType", edit_type)])
    });
    let files = Value::list(files);
    let fields = [
        ("commitId", commit.id.as_str().into()),
        ("id", commit.id.as_str().into()),
        ("msg", commit.message.lines().next().into()),
        ("comment", commit.message.as_str().into()),
        ("author", user),
        ("authorName", author.into()),
        ("authorEmail", commit.email.as_str().into()),
        ("timestamp", commit.time.saturating_mul(1000).into()),
        ("affectedPaths", Value::list(commit.files.iter().map(|(_, path)| path.as_str()))),
        ("affectedFiles", files.clone()),
        ("paths", files),
    ];
    Record::value("hudson.plugins.git.GitChangeSet", fields)
}

struct ChangeSet(Vec<Value>);

impl Native for ChangeSet {
    fn class_name(&self) -> &str {
        "hudson.plugins.git.GitChangeSetList"
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        Ok(Some(match (name, args) {
            ("getItems", []) => Value::array("Object", self.0.clone()),
            ("getLogs" | "toList", []) => Value::list(self.0.clone()),
            ("size", []) => self.0.len().into(),
            ("isEmptySet", []) => false.into(),
            ("getKind", []) => "git".into(),
            _ => return Ok(None),
        }))
    }
}
