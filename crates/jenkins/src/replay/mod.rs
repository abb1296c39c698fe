//! Resuming or reusing a build. The script runs again from its start, and until it reaches the failure or a stale step,
//! whatever it would learn from outside comes from the journal: step results, machines, times, random numbers and the
//! order of branches.

mod comparison;
mod cut;
mod debugging;
mod entries;
mod failures;
mod inputs;
mod machines;
mod rewind;
mod script;
mod steps;
mod takeover;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use pipewright_engine::{Run, Topic};
use pipewright_groovy::{Result, Thrown, Vm};
use pipewright_model::{MachinePath, NoteKind};

use crate::jobs::ROOT;
use crate::scope::Scope;
pub use comparison::Comparison;
pub use debugging::mark_failure;
use entries::{Entry, Line};
use script::Script;
pub use steps::{ONLY_READING, replay_or_run};
use takeover::Takeover;
pub use takeover::prepare;

const TOPIC: Topic<Line> = Topic::new("jenkins", 1);

/// How long a branch waits for its turn while no other moves on. One may be waiting for its lock or its machine.
const TURN_TIMEOUT: Duration = Duration::from_secs(10);

/// How many optional entries are looked through for one that fits.
const MAX_LOOKAHEAD: usize = 64;

/// What the branches of a build share.
#[derive(Default)]
pub struct Replay {
    state: Mutex<State>,
    moved: Condvar,
    takeover: Takeover,
}

#[derive(Default)]
struct State {
    /// The entries of the branches that have not begun, by the branch's name.
    scripts: HashMap<String, Script>,
    /// The positions in the journal of the entries that running branches have yet to replay.
    pending: BTreeSet<usize>,
    /// The lines that have been replayed. They are written only once a step really runs, so that a replay which
    /// diverges leaves the earlier journal whole.
    unwritten: Option<Vec<Line>>,
    /// Why the replay has stopped.
    diverged: Option<String>,
    /// The branches that have ended with an exception.
    failed_branches: Vec<Arc<BranchJournal>>,
    /// By a workspace's root, the branch for whose failure it has been saved.
    snapshot_owners: HashMap<MachinePath, Arc<BranchJournal>>,
    /// By a workspace's root, the branch that used it last.
    left_by: HashMap<MachinePath, Arc<BranchJournal>>,
    /// The keys of the facts about machines that have been written down.
    facts: HashSet<String>,
}

/// The part of the journal that belongs to one branch. The script itself counts as the root branch.
pub struct BranchJournal {
    name: String,
    parent: Option<Arc<BranchJournal>>,
    state: Mutex<BranchState>,
}

#[derive(Default)]
struct BranchState {
    script: Script,
    written: usize,
    random: Option<fastrand::Rng>,
    failures: failures::Failures,
}

impl Replay {
    fn of(scripts: HashMap<String, Script>, takeover: Takeover) -> Self {
        let state = State { scripts, unwritten: Some(Vec::new()), ..State::default() };
        Self { state: Mutex::new(state), takeover, ..Self::default() }
    }

    pub fn root_journal(&self) -> Arc<BranchJournal> {
        self.branch(ROOT, None, true)
    }

    fn branch(&self, name: &str, parent: Option<Arc<BranchJournal>>, is_replayed: bool) -> Arc<BranchJournal> {
        let mut state = self.state.lock();
        let script = match state.scripts.remove(name) {
            Some(script) if is_replayed => script,
            _ => Script::new(),
        };
        state.pending.extend(script.iter().map(|(order, _)| *order));
        Arc::new(BranchJournal {
            name: name.into(),
            parent,
            state: Mutex::new(BranchState { script, ..Default::default() }),
        })
    }

    /// Marks entries as replayed or dropped, and wakes the branches that wait for their turn.
    fn pass(&self, entries: impl IntoIterator<Item = (usize, Entry)>) {
        let mut state = self.state.lock();
        for (order, _) in entries {
            state.pending.remove(&order);
        }
        self.moved.notify_all();
    }

    /// Waits until the entries before `order` have been replayed, so that branches interleave as they did before.
    fn await_turn(&self, vm: &mut Vm, order: usize) {
        let is_early = |state: &State| state.diverged.is_none() && state.pending.first().is_some_and(|it| *it < order);
        if is_early(&self.state.lock()) {
            vm.waiting(|| {
                let mut state = self.state.lock();
                while is_early(&state) {
                    let wait = self.moved.wait_for(&mut state, TURN_TIMEOUT);
                    if wait.timed_out() {
                        break;
                    }
                }
            });
        }
    }
}

impl Scope {
    fn write(&self, line: Line) {
        let Some(run) = self.build.mode.run() else { return };
        match &mut self.build.replay.state.lock().unwritten {
            Some(unwritten) => unwritten.push(line),
            None => run.remember(&TOPIC, &line),
        }
    }

    fn append_entry(&self, entry: Entry) {
        self.branch_journal.state.lock().written += 1;
        self.write(Line::Entry { branch: self.branch_journal.name.clone(), entry });
    }

    /// Writes the replayed lines, and from now on each line at once. Says whether the build was still replaying.
    fn go_live(&self) -> bool {
        let unwritten = self.build.replay.state.lock().unwritten.take();
        let Some(lines) = unwritten else { return false };
        for line in lines {
            self.write(line);
        }
        true
    }

    /// Takes an optional entry that fits, from before the next that is not optional.
    fn take_optional<T>(&self, fits: impl Fn(&Entry) -> Option<T>) -> Option<T> {
        let script = &mut self.branch_journal.state.lock().script;
        let optional = script.iter().take(MAX_LOOKAHEAD).take_while(|(_, entry)| entry.is_optional());
        let (at, found) = optional.enumerate().find_map(|(at, (_, entry))| Some((at, fits(entry)?)))?;
        self.build.replay.pass(script.drain(..=at).collect::<Vec<_>>());
        Some(found)
    }

    /// The branch's next entry once its turn has come, or nothing if it has no more. One that does not fit `doing`
    /// stops the build.
    fn take<T>(&self, vm: &mut Vm, doing: &str, fits: impl Fn(&Entry) -> Option<T>) -> Result<Option<T>> {
        let replay = &self.build.replay;
        let next = {
            let script = &mut self.branch_journal.state.lock().script;
            let optional = script.iter().take_while(|(_, entry)| entry.is_optional()).count();
            replay.pass(script.drain(..optional).collect::<Vec<_>>());
            script.pop_front()
        };
        self.check_not_diverged()?;
        let comparison = self.build.mode.comparison();
        let Some((order, entry)) = next else {
            return comparison.map_or(Ok(None), |comparison| Err(comparison.stop(&self.branch_journal.name)));
        };
        let Some(found) = fits(&entry) else {
            if let Some(comparison) = comparison {
                replay.pass([(order, entry)]);
                return Err(comparison.stop(&self.branch_journal.name));
            }
            let before = entry.describe();
            let from = if self.job.key == ROOT { doing.trim_matches('`') } else { &self.job.key };
            let change = if before == doing {
                format!("{doing} has other arguments")
            } else {
                format!("it reaches {doing} where that run reached {before}")
            };
            return Err(self.diverge(&format!("{change}; continue from there with --from {}", quoted(from))));
        };
        replay.await_turn(vm, order);
        replay.pass([(order, entry)]);
        if let Some(comparison) = comparison {
            comparison.confirm(&self.branch_journal.name, order);
        }
        self.check_not_diverged().map(|()| Some(found))
    }

    /// Waits for the turn of the branch's next entry. A branch that took a lock before then would wait, holding it, for one
    /// that had it first.
    pub fn await_next_turn(&self, vm: &mut Vm) {
        let next = self.branch_journal.state.lock().script.front().map(|(order, _)| *order);
        if let Some(order) = next {
            self.build.replay.await_turn(vm, order);
        }
    }

    fn check_not_diverged(&self) -> Result<()> {
        match self.build.replay.state.lock().diverged.clone() {
            Some(why) => Err(Thrown::halt(why)),
            None => Ok(()),
        }
    }

    /// From here on no step runs, so that none cleans up what a better attempt will need.
    fn diverge(&self, how: &str) -> Thrown {
        let message = if self.build.mode.run().is_some_and(Run::is_resumed) {
            format!(
                "the script now takes a different path from the run that is being resumed: {how}, or start a new run"
            )
        } else {
            "the script has taken a different path from the run that is being reused; run it without --reuse".into()
        };
        self.build.replay.state.lock().diverged.get_or_insert(message.clone());
        self.build.replay.moved.notify_all();
        Thrown::halt(message)
    }

    /// Drops what is left to replay, here and in the branches that wait for this one.
    fn stop_replaying(&self) {
        for branch in std::iter::successors(Some(&self.branch_journal), |branch| branch.parent.as_ref()) {
            let rest = std::mem::take(&mut branch.state.lock().script);
            self.build.replay.pass(rest);
        }
    }

    /// A number that is the same when the build is resumed.
    pub fn journalled(&self, kind: &str, fresh: impl FnOnce() -> i64) -> i64 {
        let fits =
            |entry: &Entry| if let Entry::Number(known, it) = entry { (known == kind).then_some(*it) } else { None };
        let number = self.take_optional(fits).unwrap_or_else(fresh);
        self.append_entry(Entry::Number(kind.into(), number));
        number
    }

    /// Only one seed is journalled for each branch, so that a loop of random numbers does not fill the journal.
    pub fn next_random(&self) -> i64 {
        let known = self.branch_journal.state.lock().random.take();
        let mut random =
            known.unwrap_or_else(|| fastrand::Rng::with_seed(self.journalled("seed", || fastrand::i64(..)) as u64));
        let number = random.i64(..);
        self.branch_journal.state.lock().random = Some(random);
        number
    }

    /// A journal for each of these jobs, which are about to run beside each other.
    pub fn fork_journals(&self, vm: &mut Vm, jobs: Vec<String>) -> Result<Vec<Arc<BranchJournal>>> {
        // A build without traces is replayed even if branches have been added to it.
        let is_compared = self.build.mode.comparison().is_some();
        let fits =
            |entry: &Entry| matches!(entry, Entry::Fork(earlier) if *earlier == jobs || !is_compared).then_some(());
        let is_replayed = self.take(vm, "`parallel`", fits)?.is_some();
        let branch = |job: &String| self.build.replay.branch(job, Some(self.branch_journal.clone()), is_replayed);
        let branches: Vec<_> = jobs.iter().map(branch).collect();
        self.append_entry(Entry::Fork(jobs));
        let mut state = self.branch_journal.state.lock();
        let after = state.written;
        state.failures.forked(after, &branches);
        Ok(branches)
    }

    /// Gives what the branch's work gave, unless that left out steps which the journal has.
    pub fn end_branch<T>(&self, result: Result<T>) -> Result<T> {
        let rest = std::mem::take(&mut self.branch_journal.state.lock().script);
        let left_out = rest.iter().find(|(_, entry)| !entry.is_optional()).map(|(_, entry)| entry.describe());
        self.build.replay.pass(rest);
        if let Some(comparison) = self.build.mode.comparison() {
            return if left_out.is_some() { Err(comparison.stop(&self.branch_journal.name)) } else { result };
        }
        let result = match (result, left_out) {
            (Ok(_), Some(step)) => Err(self.diverge(&format!("it ends before {step}; name a step with --from"))),
            (result, _) => result,
        };
        if let Err(thrown) = &result {
            self.unwinding(thrown);
            self.build.replay.state.lock().failed_branches.push(self.branch_journal.clone());
        }
        if self.branch_journal.parent.is_none() && self.check_not_diverged().is_ok() {
            let was_all_replayed = self.go_live();
            if was_all_replayed && self.build.mode.run().is_some_and(Run::is_resumed) {
                let notice = "every step's result came from the journal; --from STEP runs one again";
                self.build.note(NoteKind::Notice, notice);
            }
        }
        result
    }
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.into(), Into::into)
}
