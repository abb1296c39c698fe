//! Installing a `pipewright` binary that runs on the remote machine.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use pipewright_model::Os;

use crate::shell::{RemoteShell, quote};
use crate::unique_name;

/// A build that no job has used for this many days is removed when the next one is uploaded.
const UNUSED_DAYS: u32 = 30;

/// A local file, and the name that it gets in the remote folder of its build.
struct BuildFile {
    path: PathBuf,
    name: String,
}

/// Returns the shell command that runs pipewright there: a copy of `program` if the platform is the same, or else the
/// one on that machine's `PATH`. `system` and `processor` are as `uname` names them.
pub fn command(
    shell: &mut RemoteShell,
    program: &Path,
    base: &str,
    system: &str,
    processor: &str,
) -> io::Result<String> {
    let is_same_platform =
        Os::named_by(system) == Some(Os::HERE) && processor.replace("arm64", "aarch64") == std::env::consts::ARCH;
    if is_same_platform && let Some(command) = install_own_build(shell, program, base)? {
        return Ok(command);
    }
    if shell.succeeds(&probe("pipewright"))? {
        return Ok("pipewright".into());
    }
    Err(io::Error::other(format!("this pipewright does not run on that {system} {processor}; install one there")))
}

/// A script that succeeds if `command` starts a working pipewright.
fn probe(command: &str) -> String {
    format!("{command} --version </dev/null >/dev/null 2>&1")
}

/// Uploads `program`, unless an earlier job has. Returns the command that runs it, or `None` if it does not run there.
fn install_own_build(shell: &mut RemoteShell, program: &Path, base: &str) -> io::Result<Option<String>> {
    let file = program.metadata()?;
    let built = file.modified()?.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
    let builds = format!("{base}/bin");
    let folder = format!("{builds}/{}-{built}-{}", env!("CARGO_PKG_VERSION"), file.len());
    let binary = quote(&format!("{folder}/pipewright"));
    let loader = quote(&format!("{folder}/loader"));
    // Touching the folder records that the build is still in use.
    let runs = |shell: &mut RemoteShell, command: &str| {
        shell.succeeds(&format!("touch -c {} 2>/dev/null; {}", quote(&folder), probe(command)))
    };
    if runs(shell, &binary)? {
        return Ok(Some(binary));
    }
    // A machine with an older or a different libc gets this machine's libc, with the loader that belongs to it.
    let with_libraries = format!("{loader} --library-path {} {binary}", quote(&folder));
    if runs(shell, &with_libraries)? {
        return Ok(Some(with_libraries));
    }
    let unused = format!("find {} -mindepth 1 -maxdepth 1 -mtime +{UNUSED_DAYS}", quote(&builds));
    shell.succeeds(&format!("{unused} -exec rm -rf {{}} + 2>/dev/null"))?;
    let libraries = loaded_libraries();

    upload(shell, &BuildFile { path: program.into(), name: "pipewright".into() }, &folder)?;
    if runs(shell, &binary)? {
        return Ok(Some(binary));
    }
    for library in &libraries {
        upload(shell, library, &folder)?;
    }
    if runs(shell, &with_libraries)? {
        return Ok(Some(with_libraries));
    }
    Ok(None)
}

/// Uploads a file that `folder` does not have yet. It appears atomically, since other jobs may be starting too.
fn upload(shell: &mut RemoteShell, BuildFile { path, name }: &BuildFile, folder: &str) -> io::Result<()> {
    let target = quote(&format!("{folder}/{name}"));
    let draft = format!("{folder}/{}", unique_name());
    // The folder is open to all, since a pod's containers may run as different users. On other back ends the folder
    // above it keeps other users out.
    let exists = shell.succeeds(&format!("mkdir -p -m 777 {}; [ -e {target} ]", quote(folder)))?;
    if !exists {
        shell.upload(File::open(path)?, path.metadata()?.len(), &draft)?;
        shell.succeeds(&format!("mv -f {} {target}", quote(&draft)))?;
    }
    Ok(())
}

/// The shared libraries that this process has loaded, including the dynamic loader.
fn loaded_libraries() -> Vec<BuildFile> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mut paths: Vec<&str> = maps.lines().filter_map(|line| line.find('/').map(|at| &line[at..])).collect();
    paths.dedup();
    let library = |path: &str| {
        let name = path.rsplit('/').next().filter(|name| name.contains(".so"))?;
        let name = if name.starts_with("ld-") { "loader" } else { name };
        Some(BuildFile { path: path.into(), name: name.into() })
    };
    paths.into_iter().filter_map(library).collect()
}
