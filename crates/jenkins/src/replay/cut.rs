//! Where each branch stops replaying and starts to run. That point is its cut. A cut only ever moves earlier.

use std::collections::{HashMap, HashSet};

use pipewright_model::MachinePath;

use super::entries::{Entry, Line};
use super::script::Script;

#[derive(Clone)]
pub struct Cuts {
    branches: HashMap<String, Branch>,
}

pub struct PlacedEntry<'a> {
    pub line: usize,
    pub branch: &'a str,
    pub entry: &'a Entry,
    /// The workspace that it enters, works in or leaves.
    pub root: Option<&'a MachinePath>,
    pub is_replayed: bool,
    /// Whether it is the first of its branch that is not replayed.
    pub is_at_cut: bool,
}

#[derive(Clone, Default)]
struct Branch {
    /// Each with the number of its line in the journal.
    entries: Vec<(usize, Entry)>,
    /// How many entries are replayed. There is no cut if the branch passed and is replayed to its end.
    cut: Option<usize>,
}

impl Branch {
    fn replayed(&self) -> &[(usize, Entry)] {
        &self.entries[..self.cut.unwrap_or(usize::MAX).min(self.entries.len())]
    }

    /// The roots of the workspaces whose `node` it is still inside when its replay ends.
    fn open_workspaces(&self) -> Vec<MachinePath> {
        let mut open = Vec::new();
        for (_, entry) in self.replayed() {
            match entry {
                Entry::Machine(workspace) => open.push(workspace.root.clone()),
                Entry::Left => drop(open.pop()),
                _ => {}
            }
        }
        open
    }
}

impl Cuts {
    /// Cuts each branch at its failure, and before what it did to a workspace after that was saved.
    pub fn new(lines: Vec<Line>) -> Self {
        let mut branches = HashMap::<String, Branch>::new();
        let mut saved_at_line = HashMap::new();
        for (number, line) in lines.into_iter().enumerate() {
            match line {
                Line::Entry { branch, entry } => branches.entry(branch).or_default().entries.push((number, entry)),
                Line::Failure { branch, after } => branches.entry(branch).or_default().cut = after,
                Line::Snapshot { root, is_saved: true } => {
                    saved_at_line.insert(root, number);
                }
                Line::Snapshot { root, is_saved: false } => {
                    saved_at_line.remove(&root);
                }
            }
        }
        let mut cuts = Self { branches };
        cuts.cut_before(|number, entry| {
            let saved_at = entry.root().and_then(|root| saved_at_line.get(root));
            saved_at.is_some_and(|saved_at| number > *saved_at)
        });
        cuts
    }

    /// Cuts each branch before its first replayed entry that must run again. Says whether there was any.
    pub fn cut_before(&mut self, must_run: impl Fn(usize, &Entry) -> bool) -> bool {
        let mut is_found = false;
        for branch in self.branches.values_mut() {
            if let Some(position) = branch.replayed().iter().position(|(number, entry)| must_run(*number, entry)) {
                branch.cut = Some(position);
                is_found = true;
            }
        }
        is_found
    }

    /// Cuts a branch after the entry on this line of the journal, or with none at its start.
    pub fn cut_after(&mut self, branch: &str, line: Option<usize>) {
        let branch = self.branches.entry(branch.into()).or_default();
        let position = branch.entries.iter().take_while(|(number, _)| Some(*number) <= line).count();
        branch.cut = Some(branch.cut.map_or(position, |cut| cut.min(position)));
    }

    /// Every entry, in the order of the journal.
    pub fn entries(&self) -> Vec<PlacedEntry<'_>> {
        let mut all = Vec::new();
        for (name, branch) in &self.branches {
            let replayed_count = branch.replayed().len();
            let mut open = Vec::new();
            for (position, (line, entry)) in branch.entries.iter().enumerate() {
                if let Entry::Machine(workspace) = entry {
                    open.push(&workspace.root);
                }
                let root = if let Entry::Left = entry { open.pop() } else { entry.root() };
                let is_replayed = position < replayed_count;
                all.push(PlacedEntry {
                    line: *line,
                    branch: name,
                    entry,
                    root,
                    is_replayed,
                    is_at_cut: position == replayed_count,
                });
            }
        }
        all.sort_unstable_by_key(|placed| placed.line);
        all
    }

    /// The roots of the workspaces in which a branch is when its replay ends.
    pub fn open_workspaces(&self) -> HashSet<MachinePath> {
        self.branches.values().flat_map(Branch::open_workspaces).collect()
    }

    pub fn settle_forks(&mut self) {
        while self.cut_around_forks() {}
    }

    /// Moves the cuts until they agree with each other. Says whether a lost workspace has moved one.
    pub fn settle(&mut self, lost_workspaces: &HashSet<MachinePath>) -> bool {
        let mut has_lost_steps = false;
        loop {
            self.settle_forks();
            let has_moved = self.cut_for_lost_workspaces(lost_workspaces);
            if !has_moved {
                return has_lost_steps;
            }
            has_lost_steps = true;
        }
    }

    /// Every entry of each branch, whatever its cut.
    pub fn whole_scripts(&self) -> HashMap<String, Script> {
        self.branches.iter().map(|(name, branch)| (name.clone(), branch.entries.iter().cloned().collect())).collect()
    }

    pub fn into_scripts(self) -> HashMap<String, Script> {
        self.branches.into_iter().map(|(name, branch)| (name, branch.replayed().iter().cloned().collect())).collect()
    }

    /// A branch runs on from a `parallel` that has a cut inside, and the branches of a later `parallel` start afresh.
    /// Says whether a cut has moved.
    fn cut_around_forks(&mut self) -> bool {
        let has_cut = |name: &String| self.branches.get(name).is_some_and(|branch| branch.cut.is_some());
        let mut wanted = Vec::new();
        for (name, branch) in &self.branches {
            for (position, (_, entry)) in branch.entries.iter().enumerate() {
                let Entry::Fork(children) = entry else { continue };
                if position >= branch.replayed().len() {
                    wanted.extend(children.iter().map(|child| (child.clone(), 0)));
                } else if children.iter().any(has_cut) {
                    wanted.push((name.clone(), position + 1));
                }
            }
        }
        let mut has_moved = false;
        for (name, position) in wanted {
            let branch = self.branches.entry(name).or_default();
            if branch.cut.is_none_or(|cut| position < cut) {
                branch.cut = Some(position);
                has_moved = true;
            }
        }
        has_moved
    }

    /// Where steps must run in a workspace that is gone, those that filled it run again too.
    fn cut_for_lost_workspaces(&mut self, lost: &HashSet<MachinePath>) -> bool {
        let needed = self.open_workspaces();
        self.cut_before(|_, entry| entry.root().is_some_and(|root| lost.contains(root) && needed.contains(root)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Clone, Debug)]
    enum Work {
        Step { fails: bool },
        Parallel(Vec<Vec<Work>>),
    }

    fn script() -> impl Strategy<Value = Vec<Work>> {
        let step = prop::bool::weighted(0.1).prop_map(|fails| Work::Step { fails });
        let work = step.prop_recursive(3, 40, 4, |work| {
            prop::collection::vec(prop::collection::vec(work, 0..4), 1..4).prop_map(Work::Parallel)
        });
        prop::collection::vec(work, 0..8)
    }

    /// A build's journal, and the lines of it that a resume must replay.
    #[derive(Default)]
    struct Journal {
        lines: Vec<Line>,
        replayed: Vec<usize>,
    }

    impl Journal {
        /// Work goes on after a failure, as it does in `finally`. Says whether the branch has failed.
        fn write(&mut self, branch: &str, script: &[Work], follows_failure: bool) -> bool {
            let mut has_failed = false;
            for (position, work) in script.iter().enumerate() {
                match work {
                    Work::Step { fails } => {
                        if *fails && !has_failed {
                            self.lines.push(Line::Failure { branch: branch.into(), after: Some(position) });
                            has_failed = true;
                        }
                        self.push(branch, Entry::Number("step".into(), 0), follows_failure || has_failed);
                    }
                    Work::Parallel(scripts) => {
                        let follows_failure = follows_failure || has_failed;
                        let names: Vec<_> = (0..scripts.len()).map(|it| format!("{branch}.{position}.{it}")).collect();
                        self.push(branch, Entry::Fork(names.clone()), follows_failure);
                        for (name, script) in names.iter().zip(scripts) {
                            has_failed |= self.write(name, script, follows_failure);
                        }
                    }
                }
            }
            has_failed
        }

        fn push(&mut self, branch: &str, entry: Entry, must_run: bool) {
            if !must_run {
                self.replayed.push(self.lines.len());
            }
            self.lines.push(Line::Entry { branch: branch.into(), entry });
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn exactly_the_work_that_follows_no_failure_is_replayed(script in script()) {
            let mut journal = Journal::default();
            journal.write("root", &script, false);
            let mut cuts = Cuts::new(journal.lines);
            prop_assert!(!cuts.settle(&HashSet::new()));
            let mut replayed: Vec<usize> = cuts.into_scripts().into_values().flatten().map(|(line, _)| line).collect();
            replayed.sort_unstable();
            prop_assert_eq!(replayed, journal.replayed);
        }
    }
}
