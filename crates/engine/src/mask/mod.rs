//! Masking secrets in a stream of bytes, however it is cut into pieces.

mod forms;
mod sieve;

use std::collections::{BTreeSet, HashSet};
use std::ops::{Bound, Range};
use std::sync::Arc;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use parking_lot::Mutex;
use sieve::Sieve;

/// The secrets of one run. They can be added at any time, and are never taken away.
pub struct Masker {
    stars: &'static str,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    secrets: HashSet<String>,
    forms: BTreeSet<Vec<u8>>,
    /// Built when next needed.
    matcher: Option<Arc<Matcher>>,
}

struct Matcher {
    forms: BTreeSet<Vec<u8>>,
    longest: usize,
    first_bytes: [bool; 256],
    /// Nothing if the secrets are too many to search for, in which case everything is masked.
    automaton: Option<AhoCorasick>,
    sieve: Option<Sieve>,
}

impl Masker {
    /// `stars` is what stands in a secret's place.
    pub fn new(stars: &'static str) -> Self {
        Self { stars, state: Mutex::default() }
    }

    pub fn add(&self, secret: &str) {
        let mut state = self.state.lock();
        if state.secrets.insert(secret.into()) {
            state.forms.extend(forms::of(secret).into_iter().map(String::into_bytes));
            state.matcher = None;
        }
    }

    pub(crate) fn stars(&self) -> &str {
        self.stars
    }

    pub(crate) fn has_secrets(&self) -> bool {
        !self.state.lock().forms.is_empty()
    }

    /// Masks a whole text.
    pub fn mask(&self, text: &str) -> String {
        let (mut stream, mut masked) = (MaskedStream::default(), Vec::<u8>::new());
        stream.advance(self, text.as_bytes(), true, &mut |bytes| masked.extend(bytes));
        String::from_utf8_lossy(&masked).into_owned()
    }

    fn matcher(&self) -> Option<Arc<Matcher>> {
        let State { forms, matcher, .. } = &mut *self.state.lock();
        (!forms.is_empty()).then(|| Arc::clone(matcher.get_or_insert_with(|| Arc::new(Matcher::new(forms)))))
    }
}

impl Matcher {
    fn new(forms: &BTreeSet<Vec<u8>>) -> Self {
        let mut first_bytes = [false; 256];
        forms.iter().for_each(|form| first_bytes[usize::from(form[0])] = true);
        let automaton = AhoCorasick::builder().match_kind(MatchKind::Standard).build(forms).ok();
        let longest = forms.iter().map(Vec::len).max().unwrap_or(0);
        Self { forms: forms.clone(), longest, first_bytes, automaton, sieve: Sieve::new(forms) }
    }

    /// The stretches that secrets cover. Matches that overlap are one stretch, so that no part of either shows.
    fn covered(&self, bytes: &[u8], already: usize) -> Vec<Range<usize>> {
        let mut stretches = Vec::from_iter((already > 0).then_some(0..already));
        let everything = || Vec::from_iter(std::iter::once(0..bytes.len()));
        let Some(automaton) = &self.automaton else { return everything() };
        let suspects = self.sieve.as_ref().map_or_else(everything, |sieve| sieve.suspects(bytes));
        // They come in the order of their ends.
        for found in suspects.into_iter().flat_map(|span| automaton.find_overlapping_iter(Input::new(bytes).span(span)))
        {
            let mut range = found.range();
            while let Some(last) = stretches.pop_if(|last| last.end > range.start) {
                range = last.start.min(range.start)..last.end.max(range.end);
            }
            stretches.push(range);
        }
        stretches
    }

    /// Where the longest tail starts that more bytes could turn into a secret.
    fn undecided_from(&self, bytes: &[u8]) -> usize {
        let begins_a_secret = |tail: &[u8]| {
            let mut after = self.forms.range::<[u8], _>((Bound::Excluded(tail), Bound::Unbounded));
            after.next().is_some_and(|form| form.starts_with(tail))
        };
        (bytes.len().saturating_sub(self.longest)..bytes.len())
            .find(|&at| self.first_bytes[usize::from(bytes[at])] && begins_a_secret(&bytes[at..]))
            .unwrap_or(bytes.len())
    }
}

/// Holds back only the bytes that may be the start of a secret, so that other output is never late.
#[derive(Default)]
pub struct MaskedStream {
    held: Vec<u8>,
    /// How much of `held` is under stars that were already written.
    starred: usize,
}

impl MaskedStream {
    pub fn push(&mut self, masker: &Masker, bytes: &[u8], output: &mut dyn FnMut(&[u8])) {
        self.advance(masker, bytes, false, output);
    }

    pub fn finish(&mut self, masker: &Masker, output: &mut dyn FnMut(&[u8])) {
        self.advance(masker, &[], true, output);
    }

    fn advance(&mut self, masker: &Masker, bytes: &[u8], last: bool, output: &mut dyn FnMut(&[u8])) {
        let Some(matcher) = masker.matcher() else { return output(bytes) };
        self.held.extend_from_slice(bytes);
        let decided = if last { self.held.len() } else { matcher.undecided_from(&self.held) };
        let (mut masked, mut done) = (Vec::with_capacity(decided), 0);
        for stretch in matcher.covered(&self.held, self.starred) {
            let continued = stretch.start < self.starred;
            if stretch.start >= decided && !continued {
                break;
            }
            masked.extend_from_slice(&self.held[done..stretch.start]);
            if !continued {
                masked.extend_from_slice(masker.stars.as_bytes());
            }
            done = stretch.end;
        }
        masked.extend_from_slice(self.held.get(done..decided).unwrap_or_default());
        self.starred = done.saturating_sub(decided);
        self.held.drain(..decided);
        output(&masked);
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn masker(secrets: &[impl AsRef<str>]) -> Masker {
        let masker = Masker::new("***");
        secrets.iter().for_each(|secret| masker.add(secret.as_ref()));
        masker
    }

    #[test]
    fn secrets_that_overlap_or_nest_leave_no_part_showing() {
        assert_eq!(masker(&["abc", "abcdef", "efgh"]).mask("<abcdefgh> <abc>"), "<***> <***>");
    }

    #[test]
    fn a_secret_of_several_lines_is_masked_whatever_the_line_breaks() {
        assert_eq!(masker(&["first line\nsecond line"]).mask("first line\r\nsecond line"), "***\r\n***");
    }

    #[test]
    fn only_a_possible_start_of_a_secret_is_held_back() {
        let (masker, mut stream, mut shown) = (masker(&["hunter2"]), MaskedStream::default(), Vec::<u8>::new());
        stream.push(&masker, b"say hun", &mut |bytes| shown.extend(bytes));
        assert_eq!(shown, b"say ");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn cutting_the_stream_changes_nothing_and_no_secret_survives(
            secrets in prop::collection::vec("[ab]{2,5}|[ab]{5,7}", 1..4),
            pieces in prop::collection::vec("[ab\n]{0,4}", 0..20),
        ) {
            let (masker, mut stream, mut shown) = (masker(&secrets), MaskedStream::default(), Vec::<u8>::new());
            for piece in &pieces {
                stream.push(&masker, piece.as_bytes(), &mut |bytes| shown.extend(bytes));
            }
            stream.finish(&masker, &mut |bytes| shown.extend(bytes));
            let shown = String::from_utf8(shown).unwrap();
            prop_assert_eq!(&shown, &masker.mask(&pieces.concat()));
            prop_assert!(secrets.iter().all(|secret| !shown.contains(secret)));
        }

        #[test]
        fn a_secret_inside_base64_is_masked_at_any_offset(before in "[a-z:]{0,5}", secret in "[!-~]{8,30}") {
            let masked = masker(&[&secret]).mask(&STANDARD.encode(format!("{before}{secret}!")));
            prop_assert!(masked.contains("***") && masked.len() <= before.len() * 4 / 3 + 10, "{}", masked);
        }
    }
}
