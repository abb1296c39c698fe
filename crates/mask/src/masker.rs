//! The secrets of one run, and masking whole texts.

use std::collections::{BTreeSet, HashSet};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::matcher::{FormSet, Search};
use crate::{Masked, forms};

/// A secret with fewer characters turns up by chance in most names and numbers.
pub const MIN_SECRET_CHARACTERS: usize = 4;

/// The limit for all forms of all secrets together. Searching for them takes about 40 times as much memory.
pub const MAX_SECRETS_BYTES: usize = 16 << 20;

/// Whether a secret is so short that [`Masker::mask_name`] leaves it alone.
pub fn is_short(secret: &str) -> bool {
    let characters = secret.trim().chars().take(MIN_SECRET_CHARACTERS).count();
    (1..MIN_SECRET_CHARACTERS).contains(&characters)
}

/// Secrets can be added at any time, and are never taken away.
pub struct Masker {
    mask_text: &'static str,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    secrets: HashSet<String>,
    of_short_secrets: FormSet,
    of_other_secrets: FormSet,
    form_bytes: usize,
}

impl Default for Masker {
    fn default() -> Self {
        Self::new("***")
    }
}

impl Masker {
    /// `mask_text` is what stands in a secret's place.
    pub fn new(mask_text: &'static str) -> Self {
        Self { mask_text, state: Mutex::default() }
    }

    pub fn mask_text(&self) -> &'static str {
        self.mask_text
    }

    pub fn add(&self, secret: &str) {
        let mut state = self.state.lock();
        if state.secrets.contains(secret) || state.form_bytes > MAX_SECRETS_BYTES {
            return;
        }
        let forms = BTreeSet::from_iter(forms::of(secret));
        state.secrets.insert(secret.into());
        state.form_bytes += forms.iter().map(String::len).sum::<usize>();
        if is_short(secret) {
            state.of_short_secrets.extend(forms);
        } else {
            state.of_other_secrets.extend(forms);
        }
    }

    pub fn has_secrets(&self) -> bool {
        self.state.lock().form_bytes > 0
    }

    /// Whether the secrets are past [`MAX_SECRETS_BYTES`]. From then on, all text is masked.
    pub fn is_overfull(&self) -> bool {
        self.state.lock().form_bytes > MAX_SECRETS_BYTES
    }

    pub fn holds_secret(&self, text: &str) -> bool {
        !self.search_for_all().covered(text.as_bytes(), 0).is_empty()
    }

    pub fn mask(&self, text: &str) -> Masked {
        replace(text, &self.search_for_all(), |_| self.mask_text.into())
    }

    /// Masks the name of a run, a job or the like. A short secret stays: it is there by chance, and the name has to
    /// go on identifying its bearer.
    pub fn mask_name(&self, name: &str) -> Masked {
        replace(name, &self.search_in_names(), |_| self.mask_text.into())
    }

    /// Masks a key under which something is stored. Each secret gives way to a digest of it, so that keys which
    /// differ in a secret stay different.
    pub fn mask_key(&self, key: &str) -> Masked {
        replace(key, &self.search_in_names(), |secret| format!("***{}", hex::encode(&Sha256::digest(secret)[..8])))
    }

    pub(crate) fn search_for_all(&self) -> Search {
        let Search::Forms(mut matchers) = self.search_in_names() else { return Search::Everything };
        let mut state = self.state.lock();
        let Some(more) = state.of_short_secrets.matchers() else { return Search::Everything };
        matchers.extend_from_slice(more);
        Search::Forms(matchers)
    }

    fn search_in_names(&self) -> Search {
        let mut state = self.state.lock();
        if state.form_bytes > MAX_SECRETS_BYTES {
            return Search::Everything;
        }
        match state.of_other_secrets.matchers() {
            Some(matchers) => Search::Forms(matchers.to_vec()),
            None => Search::Everything,
        }
    }
}

fn replace(text: &str, search: &Search, replacement: impl Fn(&[u8]) -> String) -> Masked {
    let bytes = text.as_bytes();
    let mut masked = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for secret in search.covered(bytes, 0) {
        masked.extend_from_slice(&bytes[done..secret.start]);
        done = secret.end;
        masked.extend_from_slice(replacement(&bytes[secret]).as_bytes());
    }
    masked.extend_from_slice(&bytes[done..]);
    Masked(String::from_utf8_lossy(&masked).into_owned())
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::MaskedStream;

    fn masker(secrets: &[impl AsRef<str>]) -> Masker {
        let masker = Masker::default();
        for secret in secrets {
            masker.add(secret.as_ref());
        }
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
        let mut shown = Vec::<u8>::new();
        MaskedStream::default().push(&masker(&["hunter2"]), b"say hun", &mut |bytes| shown.extend(bytes));
        assert_eq!(shown, b"say ");
    }

    #[test]
    fn a_short_secret_is_masked_in_text_but_not_in_a_name() {
        let masker = masker(&["1", "hunter2"]);
        assert_eq!(masker.mask("1.hunter2"), "***.***");
        assert_eq!(masker.mask_name("1.hunter2"), "1.***");
    }

    #[test]
    fn keys_that_differ_in_a_secret_stay_different() {
        let masker = masker(&["hunter2", "hunter3"]);
        let [first, second] = ["v1|hunter2|", "v1|hunter3|"].map(|key| masker.mask_key(key));
        assert!(first != second && first.starts_with("v1|") && !first.contains("hunter"));
    }

    #[test]
    fn past_the_limit_all_text_is_masked() {
        let masker = masker(&["x".repeat(MAX_SECRETS_BYTES + 1)]);
        assert!(masker.is_overfull());
        assert_eq!(masker.mask("any text"), "***");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn cutting_the_stream_changes_nothing_and_no_secret_survives(
            secrets in prop::collection::vec("[ab]{2,5}|[ab]{5,7}", 1..4),
            pieces in prop::collection::vec("[ab\n]{0,4}", 0..20),
        ) {
            let masker = masker(&secrets);
            let mut stream = MaskedStream::default();
            let mut shown = Vec::<u8>::new();
            for piece in &pieces {
                stream.push(&masker, piece.as_bytes(), &mut |bytes| shown.extend(bytes));
            }
            stream.finish(&masker, &mut |bytes| shown.extend(bytes));
            let shown = String::from_utf8(shown).unwrap();
            prop_assert_eq!(shown.as_str(), &*masker.mask(&pieces.concat()));
            prop_assert!(secrets.iter().all(|secret| !shown.contains(secret)));
        }

        #[test]
        fn adding_secrets_one_by_one_gives_the_same_masks(
            secrets in prop::collection::vec("[ab]{2,9}", 1..12),
            text in "[ab ]{0,60}",
        ) {
            let growing = Masker::default();
            for (count, secret) in (1..).zip(&secrets) {
                growing.add(secret);
                prop_assert_eq!(growing.mask(&text), masker(&secrets[..count]).mask(&text));
            }
        }

        #[test]
        fn a_secret_inside_base64_is_masked_at_any_offset(before in "[a-z:]{0,5}", secret in "[!-~]{8,30}") {
            let masked = masker(&[&secret]).mask(&STANDARD.encode(format!("{before}{secret}!")));
            prop_assert!(masked.contains("***") && masked.len() <= before.len() * 4 / 3 + 10, "{}", masked);
        }
    }
}
