//! Getting a `pipewright` that runs on the distant machine.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use pipewright_model::Os;

use crate::dialogue::{Dialogue, quote};
use crate::unique_name;

/// A build that no job has used for so many days is removed when the next one is copied.
const UNUSED_DAYS: u32 = 30;

/// The command that runs it: our own binary if the platform is the same, or else the one on the machine's `PATH`.
/// `system` and `processor` are as `uname` names them.
pub fn command(shell: &mut Dialogue, program: &Path, base: &str, system: &str, processor: &str) -> io::Result<String> {
    let is_like_ours =
        Os::named_by(system) == Some(Os::HERE) && processor.replace("arm64", "aarch64") == std::env::consts::ARCH;
    if is_like_ours && let Some(command) = own_build(shell, program, base)? {
        return Ok(command);
    }
    if shell.succeeds(&probe("pipewright"))? {
        return Ok("pipewright".into());
    }
    Err(io::Error::other(format!("this pipewright does not run on that {system} {processor}; install one there")))
}

fn probe(command: &str) -> String {
    format!("{command} --version </dev/null >/dev/null 2>&1")
}

/// Copies only what no earlier job has.
fn own_build(shell: &mut Dialogue, program: &Path, base: &str) -> io::Result<Option<String>> {
    let file = program.metadata()?;
    let built = file.modified()?.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
    let builds = format!("{base}/bin");
    let folder = format!("{builds}/{}-{built}-{}", env!("CARGO_PKG_VERSION"), file.len());
    let (binary, loader) = (quote(&format!("{folder}/pipewright")), quote(&format!("{folder}/loader")));
    let runs = |shell: &mut Dialogue, command: &str| {
        shell.succeeds(&format!("touch -c {} 2>/dev/null; {}", quote(&folder), probe(command)))
    };
    if runs(shell, &binary)? {
        return Ok(Some(binary));
    }
    // A machine with an older or another libc gets ours, with the loader that belongs to it.
    let with_libraries = format!("{loader} --library-path {} {binary}", quote(&folder));
    if runs(shell, &with_libraries)? {
        return Ok(Some(with_libraries));
    }
    let unused = format!("find {} -mindepth 1 -maxdepth 1 -mtime +{UNUSED_DAYS}", quote(&builds));
    shell.succeeds(&format!("{unused} -exec rm -rf {{}} + 2>/dev/null"))?;
    for (command, files) in [(binary, vec![(program.into(), "pipewright".into())]), (with_libraries, own_libraries())] {
        files.iter().try_for_each(|(file, name)| copy(shell, file, &folder, name))?;
        if runs(shell, &command)? {
            return Ok(Some(command));
        }
    }
    Ok(None)
}

/// The file appears whole or not at all, since other jobs may be starting too.
fn copy(shell: &mut Dialogue, file: &Path, folder: &str, name: &str) -> io::Result<()> {
    let (target, draft) = (quote(&format!("{folder}/{name}")), format!("{folder}/{}", unique_name()));
    // A pod's containers may run as different users. Elsewhere the folder above keeps others out.
    if !shell.succeeds(&format!("mkdir -p -m 777 {}; [ -e {target} ]", quote(folder)))? {
        shell.upload(File::open(file)?, file.metadata()?.len(), &draft)?;
        shell.succeeds(&format!("mv -f {} {target}", quote(&draft)))?;
    }
    Ok(())
}

/// The shared libraries that this process runs on, each with the name under which it is looked for.
fn own_libraries() -> Vec<(PathBuf, String)> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mut paths: Vec<&str> = maps.lines().filter_map(|line| line.find('/').map(|at| &line[at..])).collect();
    paths.dedup();
    let library = |path: &str| {
        let name = path.rsplit('/').next().filter(|name| name.contains(".so"))?;
        Some((path.into(), if name.starts_with("ld-") { "loader" } else { name }.into()))
    };
    paths.into_iter().filter_map(library).collect()
}
