//! Finds keys that a mapping has more than once. Azure ignores case when it compares them.

use pipewright_source::Diagnostic;

use crate::Node;

pub(super) struct DuplicateKey<'a> {
    /// The position of the later key's entry in the mapping.
    pub index: usize,
    key: &'a Node,
    earlier: &'a Node,
}

impl DuplicateKey<'_> {
    pub fn error(&self) -> Diagnostic {
        Diagnostic::error(format!("`{}` is already a key of this mapping", self.key.key()))
            .at(&self.key.span)
            .related(&self.earlier.span, "first set here")
            .help("keep one; keys ignore case, and none overrides another")
    }
}

/// Returns every key that repeats an earlier one, ordered by the key's length and then its text.
pub(super) fn duplicate_keys(entries: &[(Node, Node)]) -> Vec<DuplicateKey<'_>> {
    let mut keys: Vec<(usize, &Node)> =
        entries.iter().map(|(key, _)| key).enumerate().filter(|(_, key)| !key.is_unknown()).collect();
    // Sorting brings equal keys together. It is stable, so the earlier of two stays first.
    keys.sort_by(|(_, a), (_, b)| {
        let by_length = a.key().len().cmp(&b.key().len());
        by_length.then_with(|| lowercase(a).cmp(lowercase(b)))
    });
    let mut duplicates = Vec::new();
    for &[(_, earlier), (index, key)] in keys.array_windows() {
        if earlier.key().eq_ignore_ascii_case(key.key()) {
            duplicates.push(DuplicateKey { index, key, earlier });
        }
    }
    duplicates
}

fn lowercase(key: &Node) -> impl Iterator<Item = u8> {
    key.key().bytes().map(|byte| byte.to_ascii_lowercase())
}
