//! Ant's file sets, which Jenkins steps take.

use crate::{Pattern, PatternError, Syntax};

/// What Ant leaves out unless told not to: editors' backups, and the files of version control.
const DEFAULT_EXCLUDES: &str = "**/*~,**/#*#,**/.#*,**/%*%,**/._*,**/CVS/**,**/.cvsignore,**/SCCS/**,**/vssver.scc,\
    **/.svn/**,**/.DS_Store,**/.git/**,**/.gitattributes,**/.gitignore,**/.gitmodules,**/.hg/**,**/.hgignore,\
    **/.hgsub,**/.hgsubstate,**/.hgtags,**/.bzr/**,**/.bzrignore";

#[derive(Clone, Debug)]
pub struct AntSet {
    includes: Vec<Pattern>,
    excludes: Vec<Pattern>,
}

impl AntSet {
    /// `includes` and `excludes` are patterns separated by commas. An empty `includes` includes every file.
    pub fn new(
        includes: &str,
        excludes: &str,
        default_excludes: bool,
        ignore_case: bool,
    ) -> Result<Self, PatternError> {
        let syntax = Syntax { ignore_case, ..Syntax::ANT };
        let includes = parse_list(includes, syntax)?;
        let mut excludes = parse_list(excludes, syntax)?;
        if default_excludes {
            excludes.extend(parse_list(DEFAULT_EXCLUDES, syntax)?);
        }
        Ok(Self { includes, excludes })
    }

    /// A set of the paths that fit one pattern, in which a comma or a space is an ordinary character.
    pub fn of_one_pattern(pattern: &str, ignore_case: bool) -> Result<Self, PatternError> {
        let includes = vec![Pattern::new(pattern, Syntax { ignore_case, ..Syntax::ANT })?];
        Ok(Self { includes, excludes: Vec::new() })
    }

    /// `path` is relative to the set's folder.
    pub fn matches(&self, path: &str) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(path));
        (self.includes.is_empty() || any(&self.includes)) && !any(&self.excludes)
    }
}

fn parse_list(list: &str, syntax: Syntax) -> Result<Vec<Pattern>, PatternError> {
    let mut patterns = Vec::new();
    for text in list.split(',').map(str::trim).filter(|text| !text.is_empty()) {
        let mut text = text.replace('\\', "/");
        // A pattern that ends in a slash stands for everything in that folder.
        if text.ends_with('/') {
            text.push_str("**");
        }
        patterns.push(Pattern::new(&text, syntax)?);
    }
    Ok(patterns)
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_less_excludes_less_the_defaults() {
        let set = AntSet::new("out/, *.[ch]", "**/*.tmp", true, false).unwrap();
        let paths = ["out/a/b", "out/a.tmp", "out/.git/HEAD", "a.c", "a.[ch]"];
        assert_eq!(paths.map(|path| set.matches(path)), [true, false, false, false, true]);
    }
}
