//! Finding files on the job's machine by patterns.

use std::collections::BTreeMap;

use pipewright_glob::{OrderedSet, Pattern, PatternError, Syntax, split_literal_folder};
use pipewright_model::MachinePath;
use pipewright_worker::{Entry, EntryKind, WalkOptions, WorkerError};

use crate::Lease;

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    Machine(#[from] WorkerError),
}

#[derive(Clone, Copy)]
pub struct Search<'a> {
    /// Where relative patterns start.
    pub root: &'a str,
    /// The patterns, one on each line.
    pub patterns: &'a str,
    pub syntax: Syntax,
    pub follow_links: bool,
}

/// A pattern as the folder that it starts from and, unless it is a plain path, the rest.
struct Rule {
    adds: bool,
    start: MachinePath,
    rest: Option<Pattern>,
}

impl Rule {
    fn matches(&self, path: &str) -> bool {
        match &self.rest {
            Some(pattern) => self.start.relative(path).is_some_and(|rest| pattern.matches(rest)),
            None => self.start.as_str() == path,
        }
    }
}

impl Lease {
    /// The files or the folders that Azure-style patterns choose, following links, as sorted absolute paths.
    pub fn find(&self, root: &str, patterns: &str, kind: EntryKind) -> Result<Vec<MachinePath>, SearchError> {
        let found = self.search(Search { root, patterns, syntax: Syntax::AZURE, follow_links: true })?;
        Ok(found.into_iter().filter(|entry| entry.kind == kind).map(|entry| MachinePath::new(entry.path)).collect())
    }

    /// Everything that the patterns choose, with absolute paths, sorted.
    pub fn search(&self, search: Search<'_>) -> Result<Vec<Entry>, SearchError> {
        let worker = self.worker();
        let job_folder = self.root();
        let search_root = MachinePath::new(search.root);
        let rule = |(adds, pattern): (bool, &str)| -> Result<Rule, PatternError> {
            // The job's own folder is no pattern, whatever brackets its path may hold.
            let (root, pattern) = match job_folder.relative(pattern) {
                Some(inside) => (job_folder, inside),
                None => (&search_root, pattern),
            };
            let (start, rest) = split_literal_folder(pattern);
            let rest = if rest.is_empty() { None } else { Some(Pattern::new(rest, search.syntax)?) };
            Ok(Rule { adds, start: root.resolve(start), rest })
        };
        let rules: Vec<Rule> = OrderedSet::lines(search.patterns).map(rule).collect::<Result<_, _>>()?;

        let mut found = BTreeMap::new();
        // Each starting folder is walked once, as deep as its deepest pattern needs.
        let mut depths = BTreeMap::<&MachinePath, usize>::new();
        for rule in rules.iter().filter(|rule| rule.adds) {
            match &rule.rest {
                Some(pattern) => {
                    let depth = depths.entry(&rule.start).or_default();
                    *depth = pattern.depth().unwrap_or(usize::MAX).max(*depth);
                }
                None => {
                    if let Some(entry) = worker.stat(&rule.start, search.follow_links)? {
                        found.insert(rule.start.clone(), entry);
                    }
                }
            }
        }
        for (start, depth) in depths {
            let entries =
                match worker.walk(start, WalkOptions { follow_links: search.follow_links, max_depth: Some(depth) }) {
                    Err(WorkerError::NotFound(_)) => continue,
                    entries => entries?,
                };
            found.extend(entries.into_iter().map(|entry| (start.resolve(&entry.path), entry)));
        }
        let chosen = |path: &str| rules.iter().rfind(|rule| rule.matches(path)).is_some_and(|rule| rule.adds);
        Ok(found
            .into_iter()
            .filter(|(path, _)| chosen(path))
            .map(|(path, entry)| Entry { path: path.into(), ..entry })
            .collect())
    }
}
