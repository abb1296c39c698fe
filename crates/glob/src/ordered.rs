//! An Azure task's patterns: one a line, applied in order, as Azure's task library applies them.

use crate::pattern::MAX_PATTERN_BYTES;
use crate::{Pattern, PatternError, Syntax, braces};

/// The options that a task gives minimatch.
#[derive(Clone, Copy, Debug)]
pub struct MatchOptions {
    /// Whether a wildcard matches a name that starts with a dot.
    pub dot_names: bool,
    /// Whether `{a,b}` stands for two patterns.
    pub braces: bool,
    /// Whether a pattern without a slash matches a file's name at any depth.
    pub base_names: bool,
    /// On Windows the task library ignores case, and takes a backslash for a slash.
    pub on_windows: bool,
}

impl MatchOptions {
    /// What the task library uses for a task that gives no options.
    pub const LIBRARY: Self = Self { dot_names: true, braces: false, base_names: false, on_windows: false };
    /// minimatch's own defaults. They apply as soon as a task gives any options, even empty ones.
    pub const MINIMATCH: Self = Self { dot_names: false, braces: true, base_names: false, on_windows: false };
    pub const BASE_NAMES: Self = Self { base_names: true, ..Self::MINIMATCH };
}

/// The folders that patterns are read against. Their own paths are never patterns, whatever characters they hold.
#[derive(Clone, Copy)]
pub struct Roots<'a> {
    /// Where a relative pattern starts.
    pub default: &'a str,
    /// A folder with which an absolute pattern may start.
    pub literal: &'a str,
}

/// A place that has to be looked at to find what a pattern matches.
#[derive(Debug, PartialEq, Eq)]
pub enum Start<'a> {
    /// The pattern has no wildcard.
    Path(&'a str),
    /// `depth` is `None` for a pattern with `**`.
    Folder { path: &'a str, depth: Option<usize> },
}

#[derive(Clone, Debug)]
pub struct OrderedSet {
    rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
struct Rule {
    /// Whether a path that matches is included in the set, rather than excluded from it.
    includes: bool,
    /// The pattern's names up to the first with a wildcard. A `.` or `..` among them is compared like any other name.
    start: String,
    rest: Rest,
    ignore_case: bool,
}

#[derive(Clone, Debug)]
enum Rest {
    Nothing,
    Path(Pattern),
    BaseName(Pattern),
}

impl OrderedSet {
    /// Reads patterns for relative paths.
    pub fn new(text: &str, options: MatchOptions) -> Result<Self, PatternError> {
        Self::rooted(text, Roots { default: "", literal: "" }, options)
    }

    /// Reads patterns for absolute paths.
    ///
    /// Each leading `!` flips a line's meaning, so `!` excludes and `!!` includes. `#` starts a line of comment.
    pub fn rooted(text: &str, roots: Roots<'_>, options: MatchOptions) -> Result<Self, PatternError> {
        let text = if options.on_windows { &text.replace('\\', "/") } else { text };
        let mut rules = Vec::new();
        for line in text.lines().map(str::trim).filter(|line| !line.starts_with('#')) {
            if line.len() > MAX_PATTERN_BYTES {
                return Err(PatternError::TooLong);
            }
            let written = line.trim_start_matches('!');
            let includes = (line.len() - written.len()).is_multiple_of(2);
            let patterns = if options.braces { braces::expand(written)? } else { vec![written.into()] };
            for pattern in patterns.iter().map(|pattern| pattern.trim()) {
                // No path ends in a slash, so a pattern that does matches nothing.
                if !pattern.is_empty() && !pattern.ends_with('/') {
                    rules.push(Rule::new(includes, pattern, roots, options)?);
                }
            }
        }
        Ok(Self { rules })
    }

    /// The last pattern that matches the path decides. A path that none matches is not in the set.
    pub fn matches(&self, path: &str) -> bool {
        self.rules.iter().rfind(|rule| rule.matches(path)).is_some_and(|rule| rule.includes)
    }

    pub fn starts(&self) -> impl Iterator<Item = Start<'_>> {
        self.rules.iter().filter(|rule| rule.includes).map(|rule| match &rule.rest {
            Rest::Nothing => Start::Path(&rule.start),
            Rest::Path(pattern) => Start::Folder { path: &rule.start, depth: pattern.depth() },
            Rest::BaseName(_) => Start::Folder { path: &rule.start, depth: None },
        })
    }
}

/// Splits `C:` off the start of a pattern for Windows.
fn split_drive(pattern: &str) -> Option<(&str, &str)> {
    matches!(pattern.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'/', ..]).then(|| pattern.split_at(2))
}

impl Rule {
    fn new(includes: bool, pattern: &str, roots: Roots<'_>, options: MatchOptions) -> Result<Self, PatternError> {
        let MatchOptions { dot_names, on_windows: ignore_case, .. } = options;
        let syntax = Syntax { dot_names, ignore_case, ..Syntax::AZURE };
        let default_root = roots.default.trim_end_matches('/');
        if options.base_names && !pattern.contains('/') {
            let rest = Rest::BaseName(Pattern::new(pattern, syntax)?);
            return Ok(Self { includes, start: default_root.into(), rest, ignore_case });
        }
        let on_drive = split_drive(roots.literal).and(split_drive(pattern));
        let (root, relative) = match pattern.strip_prefix(roots.literal) {
            Some(relative) if relative.starts_with('/') => (roots.literal, relative),
            _ if pattern.starts_with('/') => ("", pattern),
            _ => on_drive.unwrap_or((default_root, pattern)),
        };
        let mut rest = Pattern::new(relative, syntax)?;
        let mut names = rest.take_literal_names();
        if ignore_case {
            // They become part of the paths that are found, and so keep the case in which they are written.
            names = Pattern::new(relative, Syntax { ignore_case: false, ..syntax })?.take_literal_names();
        }
        let mut start = root.to_string();
        let is_absolute = pattern.starts_with('/') || !roots.default.is_empty();
        for name in names {
            if is_absolute || !start.is_empty() {
                start.push('/');
            }
            start += &name;
        }
        let rest = if rest.depth() == Some(0) { Rest::Nothing } else { Rest::Path(rest) };
        Ok(Self { includes, start, rest, ignore_case })
    }

    /// What follows the rule's start in `path`, if that begins with it.
    fn after_start<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (start, rest) = path.split_at_checked(self.start.len())?;
        let is_same = start == self.start || (self.ignore_case && start.to_lowercase() == self.start.to_lowercase());
        is_same.then_some(rest)
    }

    fn matches(&self, path: &str) -> bool {
        match &self.rest {
            Rest::Nothing => self.after_start(path) == Some(""),
            Rest::BaseName(pattern) => pattern.matches(path.rsplit('/').next().unwrap_or(path)),
            Rest::Path(pattern) => {
                let Some(rest) = self.after_start(path) else { return false };
                let is_below_start = self.start.is_empty() || rest.starts_with('/');
                is_below_start && pattern.matches(rest)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_line_overrules_an_earlier_one() {
        let set = OrderedSet::new("!a\r\n*\r\n\r\n # c\r\n!b*\r\n!!bb", MatchOptions::LIBRARY).unwrap();
        assert_eq!(["a", "b", "bb"].map(|path| set.matches(path)), [true, false, true]);
    }

    #[test]
    fn a_search_starts_at_the_last_plain_folder() {
        let roots = Roots { default: "/j[1]/s", literal: "/j[1]" };
        let set = OrderedSet::rooted("b (1)/c*/d\n/j[1]/a/**\n./x\\y\n!z", roots, MatchOptions::LIBRARY).unwrap();
        let expected = [
            Start::Folder { path: "/j[1]/s/b (1)", depth: Some(2) },
            Start::Folder { path: "/j[1]/a", depth: None },
            Start::Path("/j[1]/s/./xy"),
        ];
        assert_eq!(Vec::from_iter(set.starts()), expected);
    }
}
