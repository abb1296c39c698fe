//! Finding the few stretches of a large output in which a secret could lie, by looking at only some of its bytes.
//!
//! Four bytes are sampled every `stride`. The shortest form is long enough to hold a whole sample wherever it lies,
//! and that sample starts within the form's first `stride` bytes.

use std::collections::BTreeSet;
use std::ops::Range;

const SAMPLE_BYTES: usize = 4;

/// A longer stride saves little, and puts more samples in the set.
const MAX_STRIDE: usize = 16;

const HASH_BITS: u32 = 18;

pub struct Prefilter {
    stride: usize,
    longest: usize,
    /// A bit for the hash of each sample that a form could give.
    samples: Vec<u64>,
}

fn place_of(sample: &[u8; SAMPLE_BYTES]) -> (usize, u64) {
    let hash = u32::from_le_bytes(*sample).wrapping_mul(0x9e37_79b1) >> (u32::BITS - HASH_BITS);
    ((hash / u64::BITS) as usize, 1 << (hash % u64::BITS))
}

impl Prefilter {
    /// Nothing if a form is too short to be sampled.
    pub fn new(forms: &BTreeSet<Vec<u8>>) -> Option<Self> {
        let shortest = forms.iter().map(Vec::len).min()?;
        let longest = forms.iter().map(Vec::len).max()?;
        let stride = (shortest.checked_sub(SAMPLE_BYTES)? + 1).min(MAX_STRIDE);
        let mut samples = vec![0; (1 << HASH_BITS) / u64::BITS as usize];
        for (word, bit) in forms.iter().flat_map(|form| form.array_windows().take(stride)).map(place_of) {
            samples[word] |= bit;
        }
        Some(Self { stride, longest, samples })
    }

    /// In order and apart. Every occurrence of a form lies wholly inside one of them.
    pub fn candidates(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut candidates = Vec::<Range<usize>>::new();
        let mut at = 0;
        while let Some((word, bit)) = bytes.get(at..).and_then(<[u8]>::first_chunk).map(place_of) {
            if self.samples[word] & bit != 0 {
                let around = at.saturating_sub(self.stride)..bytes.len().min(at + self.longest);
                match candidates.last_mut().filter(|last| last.end >= around.start) {
                    Some(last) => last.end = around.end,
                    None => candidates.push(around),
                }
            }
            at += self.stride;
        }
        candidates
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_form_slips_through(
            forms in prop::collection::btree_set("[a-z]{4,40}".prop_map(String::into_bytes), 1..4),
            gaps in prop::collection::vec("[ A-Z]{0,70}", 1..6),
        ) {
            let mut text = Vec::new();
            let mut places = Vec::new();
            for (gap, form) in gaps.iter().zip(forms.iter().cycle()) {
                text.extend(gap.bytes().chain(form.iter().copied()));
                places.push(text.len() - form.len()..text.len());
            }
            let candidates = Prefilter::new(&forms).unwrap().candidates(&text);
            prop_assert!(candidates.windows(2).all(|pair| pair[0].end < pair[1].start));
            for place in places {
                prop_assert!(candidates.iter().any(|it| it.start <= place.start && place.end <= it.end), "{:?}", place);
            }
        }
    }
}
