//! The workspaces of a build that is resumed, or may be.

use pipewright_config::looks_like_credential;
use pipewright_engine::reuse::StartingPoint;
use pipewright_engine::{Lease, Run, Topic};
use pipewright_groovy::{Result, Vm};
use pipewright_model::NoteKind;

use super::entries::{Entry, Line};
use crate::agents::Agent;
use crate::results::Status;
use crate::scope::Scope;

/// Each entry has a key, and the value or its absence.
pub const MACHINE_FACTS: Topic<(String, Option<String>)> = Topic::new("machine-facts", 1);

/// Links in the stashes of the run that is resumed or, under `--no-deps`, of the last that has any stash or artifact.
pub fn bring_back_stashes(run: &Run) {
    let history = run.history();
    let select = &run.settings().inputs.select;
    if select.no_deps && crate::selection::is_partial(select) && run.earlier().is_none() {
        let has_any = |id| !history.stashes_of(id).names().is_empty() || !history.artifacts_of(id).names().is_empty();
        match run.borrow(|earlier| has_any(earlier.id())) {
            Ok(Some(id)) => {
                run.note(NoteKind::Notice, &format!("stashes, artifacts and the build number come from run {id}"))
            }
            Ok(None) => {}
            Err(error) => run.note(NoteKind::Warning, &format!("nothing is taken from an earlier run: {error}")),
        }
    }
    if let Some(earlier) = run.earlier()
        && let Err(error) = history.stashes_of(earlier.id()).link_into(&run.stashes())
    {
        run.note(NoteKind::Warning, &format!("the stashes are not restored: {error}"));
    }
}

impl Scope {
    /// The files that this `node` starts with, if the earlier run had it.
    pub fn earlier_start(&self, vm: &mut Vm) -> Result<Option<StartingPoint>> {
        let fits = |entry: &Entry| if let Entry::Machine(it) = entry { Some(it.clone()) } else { None };
        let Some(workspace) = self.take(vm, "`node`", fits)? else { return Ok(None) };
        let chosen = self.build.replay.takeover.starting_points.get(&workspace.root).cloned();
        Ok(Some(chosen.unwrap_or_else(|| StartingPoint::as_left(workspace))))
    }

    /// Something that the script learns about its machine. A run writes it down, since a comparison has no machine to ask.
    pub fn machine_fact(
        &self,
        agent: &Agent,
        name: &str,
        ask: impl FnOnce(&Lease) -> Option<String>,
    ) -> Option<String> {
        let key = format!("{} {} {name}", agent.root(), self.image.as_deref().unwrap_or_default());
        if let Some(comparison) = self.build.mode.comparison() {
            return comparison.machine_fact(&key);
        }
        let value = ask(agent.lease.as_ref()?);
        let run = self.build.mode.run()?;
        let is_credential = value.as_ref().is_some_and(|value| looks_like_credential(name, value));
        if run.settings().records_steps() && !is_credential && self.build.replay.state.lock().facts.insert(key.clone())
        {
            run.remember(&MACHINE_FACTS, &(key, value.clone()));
        }
        value
    }

    /// A machine on which another branch has failed is preserved before this one uses it.
    pub fn record_node_start(&self, lease: &Lease) {
        let workspace = lease.workspace();
        let before = self.build.replay.state.lock().left_by.insert(workspace.root.clone(), self.branch_journal.clone());
        if let Some(failed) = before.filter(|it| it.name != self.branch_journal.name && it.has_open_failure()) {
            self.save_snapshot(lease, failed);
        }
        self.append_entry(Entry::Machine(workspace));
    }

    pub fn record_node_end(&self) {
        self.append_entry(Entry::Left);
    }

    /// A step that follows a failure may clean up, so the files are preserved before it.
    pub(super) fn before_changing_files(&self) {
        self.forget_stale_copy();
        if let Ok(lease) = self.lease()
            && (self.branch_journal.has_open_failure() || self.build.status() >= Status::Failure)
        {
            self.save_snapshot(lease, self.branch_journal.clone());
        }
    }

    fn save_snapshot(&self, lease: &Lease, failed: std::sync::Arc<super::BranchJournal>) {
        let root = lease.workspace().root;
        let Some(run) = self.build.mode.run() else { return };
        if self.build.replay.state.lock().snapshot_owners.contains_key(&root) {
            return;
        }
        self.build.replay.state.lock().snapshot_owners.insert(root.clone(), failed);
        // No other branch may start or end a step meanwhile, or the journal would not say what the copy holds.
        if lease.save_snapshot(run.cancel().force_token()) {
            self.write(Line::Snapshot { root, is_saved: true });
        }
    }

    /// Removes a copy that was made for a failure which the script has got over.
    pub(super) fn forget_stale_copy(&self) {
        let Ok(lease) = self.lease() else { return };
        let root = lease.workspace().root;
        let failed = self.build.replay.state.lock().snapshot_owners.get(&root).cloned();
        let has_recovered = failed.is_some_and(|it| !it.has_open_failure()) && self.build.status() < Status::Failure;
        if !has_recovered {
            return;
        }
        if lease.discard_snapshot().is_ok() {
            self.build.replay.state.lock().snapshot_owners.remove(&root);
            self.write(Line::Snapshot { root, is_saved: false });
        }
    }
}
