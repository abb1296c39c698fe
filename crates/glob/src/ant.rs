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
    /// Patterns are separated by commas. No includes means everything.
    pub fn new(
        includes: &str,
        excludes: &str,
        default_excludes: bool,
        ignore_case: bool,
    ) -> Result<Self, PatternError> {
        let compile = |list: &str| -> Result<Vec<Pattern>, PatternError> {
            let patterns = list.split(',').map(|pattern| pattern.trim().replace('\\', "/")).filter(|it| !it.is_empty());
            let whole_folder = |pattern: String| if pattern.ends_with('/') { pattern + "**" } else { pattern };
            patterns.map(|it| Pattern::new(&whole_folder(it), Syntax { ignore_case, ..Syntax::ANT })).collect()
        };
        let defaults = if default_excludes { DEFAULT_EXCLUDES } else { "" };
        Ok(Self { includes: compile(includes)?, excludes: compile(&format!("{excludes},{defaults}"))? })
    }

    /// `path` is relative to the set's folder.
    pub fn matches(&self, path: &str) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(path));
        (self.includes.is_empty() || any(&self.includes)) && !any(&self.excludes)
    }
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
