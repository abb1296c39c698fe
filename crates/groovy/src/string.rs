//! The text of a `String` or `GString`. Joining long texts copies nothing until the result is read, so a loop of
//! `s += x` takes linear time wherever `s` is kept.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use crate::Unknown;
use crate::collections::Shared;

/// Up to this length, copying or scanning a text costs less than keeping track of its parts.
const SHORT_BYTES: usize = 256;

/// An immutable string that is cheap to clone. A long one is a rope: a tree of the texts that it was joined from.
#[derive(Clone)]
pub struct Text(Form);

#[derive(Clone)]
enum Form {
    Short(Arc<str>),
    Long(Arc<Rope>),
}

/// A long text. One that was joined has `halves` until it is first read, and `whole` from then on.
struct Rope {
    whole: OnceLock<Arc<str>>,
    halves: Shared<Option<(Text, Text)>>,
    bytes: usize,
    chars: OnceLock<usize>,
    holds_unknown: OnceLock<bool>,
}

impl Text {
    /// The length in bytes.
    pub(crate) fn len(&self) -> usize {
        match &self.0 {
            Form::Short(text) => text.len(),
            Form::Long(long) => long.bytes,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn is_long(&self) -> bool {
        matches!(self.0, Form::Long(_))
    }

    pub(crate) fn char_count(&self) -> usize {
        let count = || self.chars().count();
        if let Form::Long(long) = &self.0 { *long.chars.get_or_init(count) } else { count() }
    }

    /// Whether the text contains [`Unknown`]. That marker is not ASCII, so most texts need no search.
    pub(crate) fn holds_unknown(&self) -> bool {
        let search = || !self.is_ascii() && Unknown::is_in(self);
        if let Form::Long(long) = &self.0 { *long.holds_unknown.get_or_init(search) } else { search() }
    }

    /// The text in one piece. The first call on a rope copies its parts together.
    pub(crate) fn shared(&self) -> &Arc<str> {
        match &self.0 {
            Form::Short(text) => text,
            Form::Long(long) => long.whole.get_or_init(|| long.assemble()),
        }
    }

    pub(crate) fn join(&self, next: &Self) -> Self {
        if self.len() + next.len() <= SHORT_BYTES {
            let mut joined = [0; SHORT_BYTES];
            joined[..self.len()].copy_from_slice(self.as_bytes());
            joined[self.len()..][..next.len()].copy_from_slice(next.as_bytes());
            return str::from_utf8(&joined[..self.len() + next.len()]).unwrap_or_default().into();
        }
        // A short addition is merged with the short half beside it. Otherwise each character could cost a node.
        let halves = match (self.halves(), next.halves()) {
            (Some((head, tail)), _) if tail.len() + next.len() <= SHORT_BYTES => (head, tail.join(next)),
            (_, Some((head, tail))) if self.len() + head.len() <= SHORT_BYTES => (self.join(&head), tail),
            _ => (self.clone(), next.clone()),
        };
        Self(Form::Long(Arc::new(Rope {
            whole: OnceLock::new(),
            halves: Shared::new(Some(halves)),
            bytes: self.len() + next.len(),
            chars: (self.char_count() + next.char_count()).into(),
            holds_unknown: (self.holds_unknown() || next.holds_unknown()).into(),
        })))
    }

    fn halves(&self) -> Option<(Text, Text)> {
        if let Form::Long(long) = &self.0 { long.halves.get() } else { None }
    }
}

impl Rope {
    fn assemble(&self) -> Arc<str> {
        let mut whole = String::with_capacity(self.bytes);
        let mut pending = vec![];
        if let Some((first, second)) = self.halves.lock().take() {
            pending.extend([second, first]);
        }
        while let Some(part) = pending.pop() {
            match part.halves() {
                Some((first, second)) => pending.extend([second, first]),
                None => whole.push_str(&part),
            }
        }
        whole.into()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        self.shared()
    }
}

impl<T: Into<Arc<str>>> From<T> for Text {
    fn from(text: T) -> Self {
        let text = text.into();
        if text.len() <= SHORT_BYTES {
            return Self(Form::Short(text));
        }
        Self(Form::Long(Arc::new(Rope {
            bytes: text.len(),
            whole: text.into(),
            halves: Shared::default(),
            chars: OnceLock::new(),
            holds_unknown: OnceLock::new(),
        })))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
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
        fn joined_texts_read_as_joined_strings(
            starts in prop::collection::vec("[aé]{0,200}", 1..4),
            joins in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, bool)>(), 0..12),
        ) {
            let mut all: Vec<(Text, String)> = starts.into_iter().map(|it| (it.as_str().into(), it)).collect();
            for (left, right, read_now) in joins {
                let (left_text, left_string) = left.get(&all);
                let (right_text, right_string) = right.get(&all);
                let text = left_text.join(right_text);
                let string = format!("{left_string}{right_string}");
                prop_assert_eq!((text.len(), text.char_count()), (string.len(), string.chars().count()));
                prop_assert!(!read_now || *text == string);
                all.push((text, string));
            }
            prop_assert!(all.iter().rev().all(|(text, string)| **text == *string));
        }
    }
}
