//! The hook that dpkg runs before it unpacks packages in an ordinary user's sandbox.
//!
//! dpkg backs up each file that it replaces with a hard link, which cannot be made to a file of root's. So the hook
//! takes ownership of the files of the packages that are about to be replaced.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::WalkDir;

use super::Result;
use super::ownership::take_ownership;
use crate::error::Context;

/// It holds `NAME.list` or `NAME:ARCHITECTURE.list` for each installed package, with the package's paths.
const PACKAGE_INFO: &str = "/var/lib/dpkg/info";

/// Among other lines, it has the paths at which packages keep files in place of those that they list.
const DIVERSIONS: &str = "/var/lib/dpkg/diversions";

pub fn run() -> Result {
    // dpkg tells a hook nothing about the packages, so they are read from its own command line.
    let command_line = format!("/proc/{}/cmdline", std::os::unix::process::parent_id());
    let command_line = fs::read(command_line).context(|| "read dpkg's arguments")?;
    let arguments: Vec<&OsStr> = command_line.split(|byte| *byte == 0).map(OsStr::from_bytes).collect();
    let mut replaced = Vec::new();
    for archive in archives_in(&arguments) {
        replaced.extend(packages_replaced_by(&archive)?);
    }
    if replaced.is_empty() {
        return Ok(());
    }
    if Path::new(DIVERSIONS).exists() {
        take_listed_files(Path::new(DIVERSIONS))?;
    }
    for entry in fs::read_dir(PACKAGE_INFO).context(|| "list the installed packages")?.flatten() {
        let file_name = entry.file_name();
        let Some(package) = file_name.to_str().and_then(|name| name.strip_suffix(".list")) else { continue };
        if replaced.iter().any(|name| name == without_architecture(package)) {
            take_listed_files(&entry.path())?;
        }
    }
    Ok(())
}

/// apt names the archives one by one if they are few, and otherwise passes a folder of links to them.
fn archives_in(arguments: &[&OsStr]) -> Vec<PathBuf> {
    let is_recursive = arguments.iter().any(|argument| *argument == "--recursive" || *argument == "-R");
    let depth = if is_recursive { usize::MAX } else { 0 };
    let entries = arguments.iter().flat_map(|argument| WalkDir::new(argument).max_depth(depth)).flatten();
    let paths = entries.map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "deb")).collect()
}

/// Returns the archive's own package, and those in its `Replaces` field. A damaged archive is left to dpkg to report.
fn packages_replaced_by(archive: &Path) -> Result<Vec<String>> {
    let mut show = Command::new("dpkg-deb");
    show.args(["--show", "--showformat=${Package},${Replaces}", "--"]).arg(archive);
    let output = show.output().context(|| "run dpkg-deb")?;
    // An entry of `Replaces` looks like `name:any (<< 1.2)`.
    let fields = String::from_utf8_lossy(&output.stdout);
    let names = fields.split(',').filter_map(|entry| entry.trim().split([' ', '(']).next());
    Ok(names.filter(|name| !name.is_empty()).map(|name| without_architecture(name).to_string()).collect())
}

fn without_architecture(package: &str) -> &str {
    package.split_once(':').map_or(package, |(name, _)| name)
}

fn take_listed_files(list: &Path) -> Result {
    let paths = fs::read(list).context(|| format!("read {}", list.display()))?;
    for path in paths.split(|byte| *byte == b'\n').filter(|line| line.starts_with(b"/")) {
        // Listed files may be absent, such as documentation in a slim image. If one matters, dpkg will name it.
        let _ = take_ownership(Path::new(OsStr::from_bytes(path)));
    }
    Ok(())
}
