//! Searching for many forms of secrets at once, in time that is linear in the forms and in the text.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::automaton::{Automaton, StateID};
use aho_corasick::nfa::noncontiguous::NFA;
use aho_corasick::{Anchored, Input};

use crate::prefilter::Prefilter;

/// Finds one fixed set of forms.
pub struct Matcher {
    forms: BTreeSet<Vec<u8>>,
    total_bytes: usize,
    longest: usize,
    /// A DFA would search faster, but building one takes quadratic time for a secret that repeats itself.
    automaton: NFA,
    start: StateID,
    /// For each state of the automaton, how many bytes of a form lead to it.
    depths: Vec<u32>,
    prefilter: Option<Prefilter>,
}

impl Matcher {
    /// Gives `None` if the forms are too large for an automaton.
    fn new(forms: BTreeSet<Vec<u8>>) -> Option<Self> {
        let automaton = NFA::new(&forms).ok()?;
        let start = automaton.start_state(Anchored::No).ok()?;
        let mut depths = vec![0; start.as_usize() + 1];
        for form in &forms {
            let mut state = start;
            for (depth, byte) in (1..).zip(form) {
                state = automaton.next_state(Anchored::No, state, *byte);
                if depths.len() <= state.as_usize() {
                    depths.resize(state.as_usize() + 1, 0);
                }
                depths[state.as_usize()] = depth;
            }
        }
        Some(Self {
            total_bytes: forms.iter().map(Vec::len).sum(),
            longest: forms.iter().map(Vec::len).max().unwrap_or(0),
            prefilter: Prefilter::new(&forms),
            forms,
            automaton,
            start,
            depths,
        })
    }

    /// The ranges of `bytes` that forms cover, in order. Matches that overlap are joined.
    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let candidates = match &self.prefilter {
            Some(prefilter) => prefilter.candidates(bytes),
            None => Vec::from_iter(std::iter::once(0..bytes.len())),
        };
        let mut covered = Vec::new();
        for candidate in candidates {
            let input = Input::new(bytes).span(candidate.clone());
            match self.automaton.try_find_overlapping_iter(input) {
                Ok(matches) => {
                    for found in matches {
                        join(&mut covered, found.range());
                    }
                }
                // What cannot be searched is taken to be secret.
                Err(_) => join(&mut covered, candidate),
            }
        }
        covered
    }

    /// The length of the longest end of `bytes` with which a form begins.
    fn unfinished_length(&self, bytes: &[u8]) -> usize {
        let tail = &bytes[bytes.len().saturating_sub(self.longest)..];
        let mut state = self.start;
        for byte in tail {
            state = self.automaton.next_state(Anchored::No, state, *byte);
        }
        self.depths.get(state.as_usize()).map_or(0, |depth| *depth as usize)
    }
}

/// Adds a range that ends no earlier than those in `ranges`, and joins it with those that it overlaps.
fn join(ranges: &mut Vec<Range<usize>>, mut range: Range<usize>) {
    while let Some(last) = ranges.pop_if(|last| last.end > range.start) {
        range.start = range.start.min(last.start);
    }
    ranges.push(range);
}

/// A set of forms that grows while a run goes on.
#[derive(Default)]
pub struct FormSet {
    /// The forms that no matcher has yet.
    pending: BTreeSet<Vec<u8>>,
    /// The largest comes first.
    matchers: Vec<Arc<Matcher>>,
}

impl FormSet {
    pub fn extend(&mut self, forms: impl IntoIterator<Item = String>) {
        self.pending.extend(forms.into_iter().map(String::into_bytes));
    }

    /// Matchers that together find every form, or `None` if one cannot be built.
    ///
    /// New forms are merged only with matchers that are not much larger. A run that adds secrets one by one thus does
    /// not build an automaton of all of them each time.
    pub fn matchers(&mut self) -> Option<&[Arc<Matcher>]> {
        if !self.pending.is_empty() {
            let mut bytes: usize = self.pending.iter().map(Vec::len).sum();
            while let Some(small) = self.matchers.pop_if(|last| last.total_bytes <= 2 * bytes) {
                bytes += small.total_bytes;
                self.pending.extend(small.forms.iter().cloned());
            }
            self.matchers.push(Matcher::new(self.pending.clone())?.into());
            self.pending.clear();
        }
        Some(&self.matchers)
    }
}

/// What to look for, as the secrets stood at one moment.
pub enum Search {
    Forms(Vec<Arc<Matcher>>),
    /// The secrets are past their limit, so all text counts as secret.
    Everything,
}

impl Search {
    /// The ranges to mask, in order. The first `already_masked` bytes count as covered. Ranges that overlap are
    /// joined, so that no part of either secret shows.
    pub fn covered(&self, bytes: &[u8], already_masked: usize) -> Vec<Range<usize>> {
        let mut found = match self {
            Self::Forms(matchers) => matchers.iter().flat_map(|matcher| matcher.find(bytes)).collect(),
            Self::Everything => Vec::from_iter(std::iter::once(0..bytes.len())),
        };
        found.push(0..already_masked);
        found.retain(|range| !range.is_empty());
        found.sort_by_key(|range| range.end);
        let mut covered = Vec::new();
        for range in found {
            join(&mut covered, range);
        }
        covered
    }

    /// How many bytes at the end of `bytes` could turn out to be the start of a secret.
    pub fn unfinished_length(&self, bytes: &[u8]) -> usize {
        match self {
            Self::Forms(matchers) => matchers.iter().map(|it| it.unfinished_length(bytes)).max().unwrap_or(0),
            Self::Everything => 0,
        }
    }

    pub fn finds_nothing(&self) -> bool {
        matches!(self, Self::Forms(matchers) if matchers.is_empty())
    }
}
