//! Everything that is shown.

pub mod console;
pub mod escapes;
pub mod feed;
pub mod findings;
pub mod json;
pub mod plan_text;
pub mod style;
pub mod summary;
pub mod terminal;

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
