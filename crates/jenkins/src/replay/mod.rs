//! Resuming a build. The script runs again from its start, and until it reaches the failure, whatever it would learn
//! from outside comes from the journal: step results, machines, times, random numbers and the order of branches.

mod debugging;
mod entries;
mod machines;
mod script;
mod steps;
mod trouble;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use pipewright_engine::{Earlier, Run};
use pipewright_groovy::{Result, Thrown, Vm};
use pipewright_model::NoteKind;

use crate::jobs::ROOT;
use crate::scope::Scope;
pub use debugging::mark_failure;
use entries::{Entry, Line};
use script::Script;
pub use steps::act;

const TOPIC: &str = "jenkins";

/// How long a branch waits for its turn while no other moves on. One may be waiting for its lock or its machine.
const TURN_PATIENCE: Duration = Duration::from_secs(10);

/// How many optional entries are looked through for one that fits.
const MAX_LOOKAHEAD: usize = 64;

/// What the strands of a build share.
#[derive(Default)]
pub struct Replay {
    state: Mutex<State>,
    moved: Condvar,
}

#[derive(Default)]
struct State {
    /// For the strands that have not begun.
    scripts: HashMap<String, Script>,
    /// The places of the entries that strands which have begun are still to replay.
    pending: BTreeSet<usize>,
    /// What has been replayed, until something is really done. A replay that goes diverged thus loses nothing.
    unwritten: Option<Vec<Line>>,
    /// Why the replay has stopped.
    diverged: Option<String>,
    /// The strands that have ended in trouble.
    failed_strands: Vec<Arc<Strand>>,
    /// By a workspace's root: the strand whose failure it is preserved for, and the one that had it last.
    preserved_for: HashMap<String, Arc<Strand>>,
    left_by: HashMap<String, Arc<Strand>>,
}

/// The script itself, or a branch of a `parallel`. What it does comes in one order.
pub struct Strand {
    name: String,
    parent: Option<Arc<Strand>>,
    state: Mutex<StrandState>,
}

#[derive(Default)]
struct StrandState {
    script: Script,
    written: usize,
    random: Option<fastrand::Rng>,
    troubles: trouble::Troubles,
}

impl Replay {
    pub fn of(run: Option<&Run>) -> Self {
        let Some(run) = run else { return Self::default() };
        machines::bring_back_stashes(run);
        if !run.earlier().is_some_and(Earlier::is_resumed) {
            return Self::default();
        }
        let scripts = script::read(run.recall(TOPIC), run);
        Self {
            state: Mutex::new(State { scripts, unwritten: Some(Vec::new()), ..State::default() }),
            ..Self::default()
        }
    }

    pub fn root_strand(&self) -> Arc<Strand> {
        self.strand(ROOT, None, true)
    }

    fn strand(&self, name: &str, parent: Option<Arc<Strand>>, is_replayed: bool) -> Arc<Strand> {
        let mut state = self.state.lock();
        let script = state.scripts.remove(name).filter(|_| is_replayed).unwrap_or_default();
        state.pending.extend(script.iter().map(|(order, _)| *order));
        Arc::new(Strand { name: name.into(), parent, state: Mutex::new(StrandState { script, ..Default::default() }) })
    }

    fn pass(&self, places: impl IntoIterator<Item = (usize, Entry)>) {
        let mut state = self.state.lock();
        places.into_iter().for_each(|(order, _)| _ = state.pending.remove(&order));
        self.moved.notify_all();
    }

    fn await_turn(&self, vm: &mut Vm, order: usize) {
        let is_early = |state: &State| state.diverged.is_none() && state.pending.first().is_some_and(|it| *it < order);
        if is_early(&self.state.lock()) {
            vm.waiting(|| {
                let mut state = self.state.lock();
                while is_early(&state) && !self.moved.wait_for(&mut state, TURN_PATIENCE).timed_out() {}
            });
        }
    }
}

impl Scope {
    fn write(&self, line: Line) {
        let Some(run) = &self.build.run else { return };
        match &mut self.build.replay.state.lock().unwritten {
            Some(unwritten) => unwritten.push(line),
            None => run.remember(TOPIC, &line),
        }
    }

    fn note_down(&self, entry: Entry) {
        self.strand.state.lock().written += 1;
        self.write(Line::Entry { strand: self.strand.name.clone(), entry });
    }

    /// Says whether that is the first thing that a resumed build really does.
    fn go_live(&self) -> bool {
        let unwritten = self.build.replay.state.lock().unwritten.take();
        unwritten.map(|lines| lines.into_iter().for_each(|line| self.write(line))).is_some()
    }

    /// Takes an optional entry that fits, from before the next that is not optional.
    fn take_optional<T>(&self, fits: impl Fn(&Entry) -> Option<T>) -> Option<T> {
        let script = &mut self.strand.state.lock().script;
        let optional = script.iter().take(MAX_LOOKAHEAD).take_while(|(_, entry)| entry.is_optional());
        let (at, found) = optional.enumerate().find_map(|(at, (_, entry))| Some((at, fits(entry)?)))?;
        self.build.replay.pass(script.drain(..=at).collect::<Vec<_>>());
        Some(found)
    }

    /// The strand's next entry once its turn has come, or nothing if it has no more. One that does not fit `doing`
    /// stops the build.
    fn take<T>(&self, vm: &mut Vm, doing: &str, fits: impl Fn(&Entry) -> Option<T>) -> Result<Option<T>> {
        let replay = &self.build.replay;
        let next = {
            let script = &mut self.strand.state.lock().script;
            let optional = script.iter().take_while(|(_, entry)| entry.is_optional()).count();
            replay.pass(script.drain(..optional).collect::<Vec<_>>());
            script.pop_front()
        };
        self.check_course()?;
        let Some((order, entry)) = next else { return Ok(None) };
        let Some(found) = fits(&entry) else {
            let (before, from) =
                (entry.describe(), if self.job.key == ROOT { doing.trim_matches('`') } else { &self.job.key });
            let change = if before == doing {
                format!("{doing} has other arguments")
            } else {
                format!("it comes to {doing} where it came to {before}")
            };
            return Err(self.go_astray(&format!("{change}; go on from there with --from {}", quoted(from))));
        };
        replay.await_turn(vm, order);
        replay.pass([(order, entry)]);
        self.check_course().map(|()| Some(found))
    }

    fn check_course(&self) -> Result<()> {
        self.build.replay.state.lock().diverged.clone().map_or(Ok(()), |why| Err(Thrown::halt(why)))
    }

    /// From here on no step runs, so that none cleans up what a better attempt will need.
    fn go_astray(&self, how: &str) -> Thrown {
        let message =
            format!("the script now takes another course than in the run that is resumed: {how}, or start a new run");
        self.build.replay.state.lock().diverged.get_or_insert(message.clone());
        self.build.replay.moved.notify_all();
        Thrown::halt(message)
    }

    /// Drops what is left to replay, here and in the strands that wait for this one.
    fn stop_replaying(&self) {
        for strand in std::iter::successors(Some(&self.strand), |strand| strand.parent.as_ref()) {
            let rest = std::mem::take(&mut strand.state.lock().script);
            self.build.replay.pass(rest);
        }
    }

    /// A number that is the same when the build is resumed.
    pub fn journalled(&self, kind: &str, fresh: impl FnOnce() -> i64) -> i64 {
        let fits =
            |entry: &Entry| if let Entry::Number(known, it) = entry { (known == kind).then_some(*it) } else { None };
        let number = self.take_optional(fits).unwrap_or_else(fresh);
        self.note_down(Entry::Number(kind.into(), number));
        number
    }

    /// One seed a strand, so that a loop of random numbers costs the journal nothing.
    pub fn next_random(&self) -> i64 {
        let known = self.strand.state.lock().random.take();
        let mut random =
            known.unwrap_or_else(|| fastrand::Rng::with_seed(self.journalled("seed", || fastrand::i64(..)) as u64));
        let number = random.i64(..);
        self.strand.state.lock().random = Some(random);
        number
    }

    /// A strand for each of these jobs, which are about to run beside each other.
    pub fn fork_strands(&self, vm: &mut Vm, jobs: Vec<String>) -> Result<Vec<Arc<Strand>>> {
        let is_replayed = self.take(vm, "`parallel`", |entry| matches!(entry, Entry::Fork(_)).then_some(()))?.is_some();
        let strand = |job: &String| self.build.replay.strand(job, Some(self.strand.clone()), is_replayed);
        let strands: Vec<_> = jobs.iter().map(strand).collect();
        self.note_down(Entry::Fork(jobs));
        let mut state = self.strand.state.lock();
        let after = state.written;
        state.troubles.forked(after, &strands);
        Ok(strands)
    }

    /// Gives what the strand's work gave, unless that left out steps which the journal has.
    pub fn end_strand<T>(&self, result: Result<T>) -> Result<T> {
        let rest = std::mem::take(&mut self.strand.state.lock().script);
        let left_out = rest.iter().find(|(_, entry)| !entry.is_optional()).map(|(_, entry)| entry.describe());
        self.build.replay.pass(rest);
        let result = match (result, left_out) {
            (Ok(_), Some(step)) => Err(self.go_astray(&format!("it ends before {step}; name a step with --from"))),
            (result, _) => result,
        };
        if let Err(thrown) = &result {
            self.unwinding(thrown);
            self.build.replay.state.lock().failed_strands.push(self.strand.clone());
        }
        if self.strand.parent.is_none() && self.check_course().is_ok() && self.go_live() {
            self.build.note(NoteKind::Notice, "every step's result came from the journal; --from STEP runs one again");
        }
        result
    }
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.into(), Into::into)
}
