//! What local steps inherit from whoever started the run.

use std::ffi::OsString;

use pipewright_config::looks_like_credential;

/// These would point a step's git at the user's own repository, as when a run starts from a git hook.
const GIT_LOCATIONS: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
];

pub fn inherited() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, value)| {
        let name = name.to_string_lossy();
        // `cd -` and `$OLDPWD` would lead into the user's own folders.
        let of_the_caller = matches!(&*name, "PWD" | "OLDPWD") || GIT_LOCATIONS.contains(&&*name);
        !of_the_caller && !looks_like_credential(&name, &value.to_string_lossy())
    })
}
