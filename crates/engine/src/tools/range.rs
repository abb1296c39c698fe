//! Versions, and the ranges of them that pipelines ask for, which are npm's.

use semver::{Op, Version, VersionReq};

use super::ToolError;

pub struct Range {
    pub written: String,
    alternatives: Vec<VersionReq>,
}

/// The first three numbers of text such as `v20.1.0`, `go1.21` or `17.0.2+8`.
pub fn version_in(text: &str) -> Option<Version> {
    let text = text.trim().trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).map_while(|number| number.parse().ok());
    Some(Version::new(numbers.next()?, numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
}

impl Range {
    pub fn parse(written: &str) -> Result<Self, ToolError> {
        let alternatives: Result<Vec<_>, _> =
            written.split("||").map(|part| VersionReq::parse(&in_cargo_syntax(part))).collect();
        Ok(Self {
            written: written.into(),
            alternatives: alternatives.map_err(|_| ToolError::BadRange(written.into()))?,
        })
    }

    pub fn allows(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|alternative| alternative.matches(version))
    }

    /// What to ask a version manager for: the numbers that every allowed version starts with, which may be none.
    pub fn prefix(&self) -> String {
        let comparators = self.alternatives.last().map_or(&[][..], |alternative| &alternative.comparators);
        let Some(first) = comparators.first() else { return String::new() };
        let numbers = match first.op {
            Op::Exact | Op::Wildcard | Op::LessEq => 3,
            Op::Caret => 1,
            Op::Tilde => 2,
            // With an upper bound, the lower one's own series is sure to be inside.
            _ if comparators.len() > 1 => 2,
            _ => 0,
        };
        let parts = [Some(first.major), first.minor, first.patch].into_iter().flatten().take(numbers);
        parts.map(|number| number.to_string()).collect::<Vec<_>>().join(".")
    }
}

/// npm separates comparators by blanks, and takes a bare version for exactly that one.
fn in_cargo_syntax(range: &str) -> String {
    if let Some((low, high)) = range.split_once(" - ") {
        return format!(">={low},<={high}");
    }
    let mut comparators = Vec::new();
    // An operator may stand apart from its version, as in `>= 2.4`.
    let mut operator = String::new();
    for word in range.split_whitespace() {
        let version = word.trim_start_matches(['<', '>', '=', '~', '^']);
        operator += &word[..word.len() - version.len()];
        let numbers = version.trim_start_matches('v').split('.').take_while(|part| !matches!(*part, "x" | "X" | "*"));
        let numbers = numbers.collect::<Vec<_>>().join(".");
        if !numbers.is_empty() {
            let operator = std::mem::take(&mut operator);
            comparators.push(format!("{}{numbers}", if operator.is_empty() { "=" } else { &operator }));
        }
    }
    if comparators.is_empty() { "*".into() } else { comparators.join(",") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_allows_what_npm_would() {
        for (range, inside, outside, prefix) in [
            ("3.10", "3.10.4", "3.11.0", "3.10"),
            ("3.1", "3.1.0", "3.10.0", "3.1"),
            ("20.x", "v20.9.1", "21.0.0", "20"),
            ("v18.17.1", "18.17.1", "18.17.2", "18.17.1"),
            (">= 2.4", "3.3.0", "2.3.9", ""),
            (">=3.8 <3.10", "3.9.1", "3.10.0", "3.8"),
            ("^1.20 || ~2.1", "go1.22", "2.2.0", "2.1"),
        ] {
            let parsed = Range::parse(range).unwrap();
            let allows = |text| parsed.allows(&version_in(text).unwrap());
            assert_eq!((allows(inside), allows(outside), parsed.prefix().as_str()), (true, false, prefix), "{range}");
        }
        assert!(Range::parse("pypy3.9").is_err());
    }
}
