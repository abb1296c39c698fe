//! What `auto` falls back to where namespaces are refused. Landlock cannot put one folder in another's place, so the job
//! gets a scratch home by its `HOME`, and may write nowhere in the real one.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use pipewright_sandbox::Confinement;
use pipewright_worker::os;
use pipewright_worker::tree::about;

use super::overlays::temporary_folders;
use super::view::{Access, View};
use super::{layout, registries};
use crate::folders::LocalFolders;
use crate::{MachineError, RunContext};

/// The scratch home has links to these parts of the real one, so that installed tools and git's settings still work.
const LINKED: [&str; 13] = [
    ".gitconfig",
    ".config/git",
    ".docker/cli-plugins",
    ".condarc",
    ".asdf",
    ".tool-versions",
    ".nvm",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".sdkman",
    ".volta",
    ".local/share/mise",
];

/// These would send a tool to write in the real home. Without them it uses the scratch one.
const FOLDER_VARIABLES: [&str; 9] = [
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
    "CARGO_HOME",
    "GOPATH",
    "GRADLE_USER_HOME",
    "PYTHONUSERBASE",
];

/// Makes the job's scratch folders, and points the environment of `command` at them.
pub fn confinement(
    command: &mut Command,
    context: &RunContext,
    folders: &LocalFolders,
) -> Result<Confinement, MachineError> {
    let home = folders.layer.join("home");
    let temporary = folders.layer.join("tmp");
    let is_new = !home.exists();
    for folder in [&home, &temporary] {
        fs::create_dir_all(folder).map_err(about(folder))?;
    }
    for name in FOLDER_VARIABLES {
        command.env_remove(name);
    }
    command.env("HOME", &home).env("TMPDIR", &temporary);

    let mut view = machine_view(context);
    layout::apply_job_rules(&mut view, context, folders, None)?;
    view.set(&home, Access::Writable);
    view.set(&temporary, Access::Writable);
    if is_new {
        furnish_home(&home, &view).map_err(about(&home))?;
    }
    let readable = allowed_paths(&view, Access::shows_the_machine);
    let writable = allowed_paths(&view, |access| matches!(access, Access::Writable | Access::Device));
    Ok(Confinement::Landlock { readable, writable })
}

fn machine_view(context: &RunContext) -> View {
    let mut view = View::default();
    view.set("/", Access::ReadOnly);
    view.set("/dev", Access::Writable);
    // Many scripts name /tmp outright. It is shared, unless it holds something that no job may change.
    let run_paths = &context.run_paths;
    let protected: Vec<PathBuf> =
        dirs::home_dir().into_iter().chain([run_paths.project.clone(), run_paths.home.clone()]).collect();
    for folder in temporary_folders() {
        let holds_protected = protected.iter().any(|path| path.starts_with(&folder));
        let is_protected = protected.iter().any(|path| folder.starts_with(path));
        if !holds_protected && !is_protected {
            view.set(folder, Access::Writable);
        }
    }
    view
}

fn furnish_home(home: &Path, view: &View) -> io::Result<()> {
    let Some(real_home) = dirs::home_dir() else { return Ok(()) };
    let settings_files = registries::IN_HOME.map(|(name, _)| name);
    for name in LINKED.into_iter().chain(settings_files) {
        let Ok(original) = real_home.join(name).canonicalize() else { continue };
        let furnished = home.join(name);
        furnished.parent().map_or(Ok(()), fs::create_dir_all)?;
        // Files are copied, since steps change them, as `git config --global` does.
        match view.at(&original) {
            Access::Replaced => fs::write(furnished, view.replacement(&original))?,
            access if !access.shows_the_machine() => {}
            _ if original.is_dir() => os::make_link(&original, &furnished)?,
            _ => fs::write(furnished, fs::read(original)?)?,
        }
    }
    Ok(())
}

/// Lists paths that between them cover all that `is_allowed`, and nothing else. A rule reaches all that lies beneath its
/// path, so a folder that holds something forbidden is replaced by its entries.
fn allowed_paths(view: &View, is_allowed: fn(Access) -> bool) -> Vec<PathBuf> {
    let (allowed, forbidden): (Vec<_>, Vec<_>) = view.entries().partition(|(_, access)| is_allowed(*access));
    let mut pending: BTreeSet<PathBuf> = allowed.into_iter().map(|(path, _)| path.into()).collect();
    let mut paths = Vec::new();
    while let Some(path) = pending.pop_first() {
        // A rule for a link would apply to where it leads.
        if path.is_symlink() || path.to_str().is_none() || !is_allowed(view.at(&path)) {
            continue;
        }
        let inside: Vec<&Path> = forbidden.iter().filter_map(|(other, _)| other.strip_prefix(&path).ok()).collect();
        if inside.is_empty() {
            paths.push(path);
            continue;
        }
        pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        // A folder such as /home may let the user pass through without listing it.
        pending.extend(inside.iter().filter_map(|rest| rest.iter().next()).map(|name| path.join(name)));
    }
    paths
}
