//! Where a stage or a branch stands in a build.

use std::fmt;

use crate::jobs::ROOT;

/// The names of the jobs from the outermost to this one. The root job has none.
///
/// It displays as the job's key, with dots between the names. A name may hold dots too, so a key is never taken apart.
#[derive(Clone, Default)]
pub struct JobPath(Vec<String>);

impl JobPath {
    pub fn child(&self, name: &str) -> Self {
        let mut names = self.0.clone();
        names.push(name.into());
        Self(names)
    }
}

impl fmt::Display for JobPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { f.write_str(ROOT) } else { f.write_str(&self.0.join(".")) }
    }
}
