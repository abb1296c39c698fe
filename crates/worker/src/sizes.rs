//! Saying what makes a process too large to start. The system's own message, "Argument list too long", names nothing.

use crate::Process;

/// Linux's limit for one argument, or for one `NAME=VALUE` of the environment.
const MAX_STRING_BYTES: usize = (128 << 10) - 1;

/// What Linux allows for all of them together, with the usual limit on the stack's size.
const MAX_TOTAL_BYTES: usize = 2 << 20;

/// How many of the largest variables and arguments the message names.
const LARGEST_NAMED: usize = 3;

/// Words the error, given the length of each argument, and each variable's name with the length of its value.
pub(crate) fn explain<'a>(
    arguments: impl Iterator<Item = usize>,
    variables: impl Iterator<Item = (&'a str, usize)>,
) -> String {
    let mut parts: Vec<_> = variables.map(|(name, bytes)| (bytes, format!("the variable `{name}`"))).collect();
    parts.extend((1..).zip(arguments).map(|(number, bytes)| (bytes, format!("argument {number}"))));
    parts.sort_by_key(|(bytes, _)| std::cmp::Reverse(*bytes));
    let largest: Vec<_> =
        parts.iter().take(LARGEST_NAMED).map(|(bytes, part)| format!("{part} ({bytes} bytes)")).collect();
    format!(
        "its environment and arguments are too large (Argument list too long). Linux allows 128 KiB for each, and \
         usually 2 MiB for all. The largest are {}; pass such a value in a file",
        largest.join(", ")
    )
}

impl Process {
    /// Why Linux would refuse to start this, for a caller that would not see the system's error itself.
    pub fn size_error(&self) -> Option<String> {
        let arguments = || self.argv.iter().skip(1).map(String::len);
        let variables = || self.env.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_ref()?.len())));
        let strings = || variables().map(|(name, bytes)| name.len() + 1 + bytes).chain(arguments());
        let is_too_large =
            strings().any(|bytes| bytes > MAX_STRING_BYTES) || strings().sum::<usize>() > MAX_TOTAL_BYTES;
        is_too_large.then(|| explain(arguments(), variables()))
    }
}
