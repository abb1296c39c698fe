//! Finding files on the job's machine by a task's patterns.

use std::collections::BTreeMap;

use pipewright_engine::{Entry, EntryKind, WalkOptions, WorkerError};
use pipewright_glob::{OrderedSet, Pattern, Syntax, split_literal_folder};

use crate::error::{TaskError, TaskResult};
use crate::paths;
use crate::step::Step;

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
    start: String,
    rest: Option<Pattern>,
}

impl Rule {
    fn matches(&self, path: &str) -> bool {
        match &self.rest {
            Some(pattern) => paths::below(&self.start, path).is_some_and(|rest| pattern.matches(rest)),
            None => self.start == path,
        }
    }
}

impl Step<'_> {
    /// The files that the patterns choose, following links, as sorted absolute paths.
    pub fn find_files(&self, root: &str, patterns: &str) -> TaskResult<Vec<String>> {
        self.find(root, patterns, EntryKind::File)
    }

    pub fn find_folders(&self, root: &str, patterns: &str) -> TaskResult<Vec<String>> {
        self.find(root, patterns, EntryKind::Folder)
    }

    fn find(&self, root: &str, patterns: &str, kind: EntryKind) -> TaskResult<Vec<String>> {
        let found = self.search(Search { root, patterns, syntax: Syntax::AZURE, follow_links: true })?;
        Ok(found.into_iter().filter(|entry| entry.kind == kind).map(|entry| entry.path).collect())
    }

    /// The files that an input's patterns choose, where `;` separates them as well as lines do.
    pub fn files_of(&self, input: &str) -> TaskResult<Vec<String>> {
        self.find_files(&self.default_folder(), &self.inputs.required(input)?.replace(';', "\n").replace('\\', "/"))
    }

    /// The file that an input names, or the one nearest the top among those that its pattern matches.
    pub fn file_of(&self, input: &str) -> TaskResult<String> {
        let nearest = self.files_of(input)?.into_iter().min_by_key(|path| path.matches('/').count());
        nearest.ok_or_else(|| TaskError::failed(format!("no file matches `{}`", self.inputs.text(input))))
    }

    /// Everything that the patterns choose, with absolute paths, sorted.
    pub fn search(&self, search: Search<'_>) -> TaskResult<Vec<Entry>> {
        let worker = self.worker()?;
        let job_folder = self.lease()?.root();
        let rule = |(adds, pattern): (bool, &str)| -> TaskResult<Rule> {
            // The job's own folder is no pattern, whatever brackets its path may hold.
            let (root, pattern) = match paths::below(job_folder, pattern) {
                Some(inside) => (job_folder, inside),
                None => (search.root, pattern),
            };
            let (start, rest) = split_literal_folder(pattern);
            let rest = if rest.is_empty() { None } else { Some(Pattern::new(rest, search.syntax)?) };
            Ok(Rule { adds, start: paths::resolve(root, start), rest })
        };
        let rules: Vec<Rule> = OrderedSet::lines(search.patterns).map(rule).collect::<TaskResult<_>>()?;

        let mut found = BTreeMap::new();
        // Each starting folder is walked once, as deep as its deepest pattern needs.
        let mut depths = BTreeMap::<&str, usize>::new();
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
            found.extend(entries.into_iter().map(|entry| (paths::resolve(start, &entry.path), entry)));
        }
        let chosen = |path: &str| rules.iter().rfind(|rule| rule.matches(path)).is_some_and(|rule| rule.adds);
        Ok(found.into_iter().filter(|(path, _)| chosen(path)).map(|(path, entry)| Entry { path, ..entry }).collect())
    }
}
