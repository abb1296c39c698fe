//! What this machine can run, for `doctor` and for the checks before a run.

use std::path::{Path, PathBuf};

use pipewright_model::ContainerEngine;
use pipewright_worker::Cancel;

use crate::containers::Client;
pub use crate::environment::{find_program, inherited as inherited_environment};
pub use crate::sandbox::apparmor::{
    profile as apparmor_profile, restricts_namespaces as apparmor_restricts_namespaces,
};
pub use crate::sandbox::package_state;
pub use crate::sandbox::{LANDLOCK_LIMITS, Launcher, NoSandbox, has_landlock, is_root, launcher as sandbox};
use crate::{MachineError, locks};

/// The version of an engine that answers. `worker` is the `pipewright` binary.
pub fn engine(engine: ContainerEngine, worker: &Path) -> Result<String, MachineError> {
    let cancel = Cancel::default();
    Client::connect(Some(engine), worker, &cancel)?.run(&["--version"], &cancel)
}

/// The file that exists once the user has agreed to run this project's steps with no sandbox.
pub fn consent_file(state_folder: &Path, project: &Path) -> PathBuf {
    state_folder.join("unsandboxed").join(locks::name_for(&[&project.to_string_lossy()]))
}
