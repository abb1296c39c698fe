//! An Azure task's patterns: one a line, applied in order.

use crate::{Pattern, PatternError, Syntax};

#[derive(Clone, Debug)]
pub struct OrderedSet(Vec<(bool, Pattern)>);

impl OrderedSet {
    /// Each pattern, and whether it adds. `!` removes, `!!` adds, and `#` starts a comment.
    pub fn lines(text: &str) -> impl Iterator<Item = (bool, &str)> {
        let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#')).map(|line| {
            let pattern = line.trim_start_matches('!');
            ((line.len() - pattern.len()).is_multiple_of(2), pattern.trim())
        });
        lines.filter(|(_, pattern)| !pattern.is_empty())
    }

    pub fn new(text: &str, syntax: Syntax) -> Result<Self, PatternError> {
        let compile = |(adds, pattern)| Ok((adds, Pattern::new(pattern, syntax)?));
        Self::lines(text).map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// The last pattern that fits decides.
    pub fn matches(&self, path: &str) -> bool {
        self.0.iter().rev().find(|(_, pattern)| pattern.matches(path)).is_some_and(|(adds, _)| *adds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_line_overrules_an_earlier_one() {
        let set = OrderedSet::new("!a\r\n*\r\n\r\n # c\r\n!b*\r\n!!bb", Syntax::AZURE).unwrap();
        assert_eq!(["a", "b", "bb"].map(|path| set.matches(path)), [true, false, true]);
    }
}
