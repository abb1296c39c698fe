//! The part of a task that runs when the job ends, and the state that the main part leaves for it.

use indexmap::IndexMap;
use pipewright_engine::Lease;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{TaskError, TaskResult};
use crate::step::Step;

/// The part of a task that runs at the job's end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PostJob {
    /// Whether it also runs in a job that has failed or was canceled.
    pub always: bool,
    pub(crate) uses: String,
    pub(crate) inputs: IndexMap<String, String>,
    /// The serialised form of a [`PostJobAction`].
    pub(crate) state: Value,
}

/// What a task does at the job's end, with the state that it needs for that.
///
/// Journals store the serialised form, and later releases read them to resume a run, so that form must not change.
pub trait PostJobAction: Serialize + DeserializeOwned {
    /// Whether the action also runs in a job that has failed or was canceled.
    const ALWAYS: bool;

    /// Keeps the credentials that the action will remove out of the job's checkpoints.
    fn protect(&self, _lease: &Lease) {}

    fn run(self, step: &mut Step<'_>) -> TaskResult;
}

/// Reads an action back from its stored state, and runs it.
pub fn run_stored<A: PostJobAction>(step: &mut Step<'_>, state: &Value) -> TaskResult {
    let action: A = read_state(state)?;
    action.run(step)
}

/// The parser's own message is left out of the error, because it quotes the state, which may hold a password.
fn read_state<A: PostJobAction>(state: &Value) -> TaskResult<A> {
    A::deserialize(state).map_err(|_| TaskError::UnreadablePostJobState)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::package::PackagePostJob;
    use crate::tasks::authenticate::NpmSignOut;
    use crate::tasks::cache::SaveCache;
    use crate::tasks::secure_files::RemoveSecretFile;

    /// Reads `stored`, and checks that the action is written back in the same form.
    fn round_trip<A: PostJobAction>(stored: Value) -> A {
        let action: A = read_state(&stored).unwrap();
        assert_eq!(serde_json::to_value(&action).unwrap(), stored);
        action
    }

    fn is_refused<A: PostJobAction>(stored: Value) -> bool {
        matches!(read_state::<A>(&stored), Err(TaskError::UnreadablePostJobState))
    }

    #[test]
    fn a_cache_is_stored_as_its_key_and_folder() {
        let action: SaveCache = round_trip(json!(["npm|linux|", "/job/.npm"]));
        assert_eq!(action.key.as_str(), "npm|linux|");
        assert_eq!(action.folder.as_str(), "/job/.npm");
    }

    #[test]
    fn an_npm_sign_in_is_stored_as_its_file_and_added_lines() {
        let action: NpmSignOut = round_trip(json!(["/job/.npmrc", "\nkey=value\n"]));
        assert_eq!(action.file.as_str(), "/job/.npmrc");
        assert_eq!(action.added_lines, "\nkey=value\n");
    }

    #[test]
    fn a_secret_file_is_stored_as_its_path() {
        let action: RemoveSecretFile = round_trip(json!("/job/temp/key.pem"));
        assert_eq!(action.path.as_str(), "/job/temp/key.pem");
    }

    #[test]
    fn a_package_is_stored_as_an_object_with_its_path() {
        let stored = json!({"package": "/tasks/tool.vsix"});
        assert!(PackagePostJob::is_stored_in(&stored));
        assert!(!PackagePostJob::is_stored_in(&json!(["npm|linux|", "/job/.npm"])));
        let action: PackagePostJob = round_trip(stored);
        assert_eq!(action.package.to_str(), Some("/tasks/tool.vsix"));
    }

    #[test]
    fn state_of_another_shape_is_an_error() {
        assert!(is_refused::<SaveCache>(json!(["only a key"])));
        assert!(is_refused::<NpmSignOut>(json!(["/job/.npmrc", 1])));
        assert!(is_refused::<RemoveSecretFile>(Value::Null));
        assert!(is_refused::<PackagePostJob>(json!({})));
    }
}
