//! The value that stands for something which a dry run cannot know, such as a command's output.

use std::fmt;

use crate::Value;

/// It is not ASCII, so most texts need no search for it.
const MARKER: &str = "‹unknown›";

/// As a [`Value`] it is a string with a marker in it, and any string that holds the marker is unknown too. It thus
/// stays unknown through interpolation, environment variables and a step's arguments, and a plan can still show the
/// known text around it. Outside a dry run the marker means nothing; [`crate::Vm::is_unknown`] takes that into account.
#[derive(Clone, Copy, Debug)]
pub struct Unknown;

impl Unknown {
    pub fn is_in(text: &str) -> bool {
        text.contains(MARKER)
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MARKER)
    }
}

impl From<Unknown> for Value {
    fn from(_: Unknown) -> Self {
        MARKER.into()
    }
}
