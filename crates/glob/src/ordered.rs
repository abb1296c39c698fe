//! An Azure task's patterns: one a line, applied in order.

use crate::{Pattern, PatternError, Syntax};

#[derive(Clone, Debug)]
pub struct OrderedSet {
    rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
struct Rule {
    pattern: Pattern,
    /// Whether a path that matches is included in the set, rather than excluded from it.
    includes: bool,
}

impl OrderedSet {
    /// Returns for each line whether it includes paths, and its pattern.
    ///
    /// Each leading `!` flips the meaning, so `!` excludes and `!!` includes. A line that starts with `#` is a comment.
    pub fn lines(text: &str) -> impl Iterator<Item = (bool, &str)> {
        let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#')).map(|line| {
            let pattern = line.trim_start_matches('!');
            let negations = line.len() - pattern.len();
            (negations.is_multiple_of(2), pattern.trim())
        });
        lines.filter(|(_, pattern)| !pattern.is_empty())
    }

    pub fn new(text: &str, syntax: Syntax) -> Result<Self, PatternError> {
        let mut rules = Vec::new();
        for (includes, pattern) in Self::lines(text) {
            rules.push(Rule { pattern: Pattern::new(pattern, syntax)?, includes });
        }
        Ok(Self { rules })
    }

    /// The last pattern that matches the path decides. A path that none matches is not in the set.
    pub fn matches(&self, path: &str) -> bool {
        self.rules.iter().rfind(|rule| rule.pattern.matches(path)).is_some_and(|rule| rule.includes)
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
