//! The step `compareVersions`, which orders versions as Maven does.

use std::cmp::Ordering;

use pipewright_groovy::{Result, Unknown};

use super::StepCall;
use crate::results::abort;

/// The qualifiers that have a place of their own, from the earliest. The empty one is the release itself.
const QUALIFIERS: [&[&str]; 7] =
    [&["snapshot"], &["alpha", "a"], &["beta", "b"], &["milestone", "m"], &["rc", "cr"], &["", "ga", "final"], &["sp"]];

/// The variants are in ascending order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Qualifier(usize),
    OtherWord(String),
    /// A number above zero, as its count of digits and then the digits, which orders numbers of any size.
    Number(usize, String),
}

impl Part {
    /// Zero is the same as a missing part, so that `1.0` is `1`.
    fn of(text: &str) -> Self {
        let text = text.trim_start_matches('0');
        match QUALIFIERS.iter().position(|names| names.contains(&text)) {
            Some(rank) => Self::Qualifier(rank),
            None if text.starts_with(|c: char| c.is_ascii_digit()) => Self::Number(text.len(), text.into()),
            None => Self::OtherWord(text.into()),
        }
    }
}

/// Splits a version at its dots and dashes, and between digits and letters.
fn parts(version: &str) -> Vec<Part> {
    let characters: Vec<char> = version.trim().to_lowercase().chars().collect();
    let pieces = characters.split(|c| matches!(c, '.' | '-'));
    let runs = pieces.flat_map(|piece| piece.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()));
    runs.map(|run| Part::of(&String::from_iter(run))).collect()
}

pub fn compare(call: &mut StepCall) -> Result {
    if call.vm.is_unknown(&call.value("v1")) || call.vm.is_unknown(&call.value("v2")) {
        return Ok(Unknown.into());
    }
    let mut first = parts(&call.text_or_empty("v1")?);
    let mut second = parts(&call.text_or_empty("v2")?);
    let has_empty = first.is_empty() || second.is_empty();
    if has_empty && call.flag("failIfEmpty", false) {
        return Err(abort("`compareVersions` was given an empty version"));
    }
    if !has_empty {
        let length = first.len().max(second.len());
        first.resize(length, Part::of(""));
        second.resize(length, Part::of(""));
    }
    let order: Ordering = first.cmp(&second);
    Ok((order as i32).into())
}
