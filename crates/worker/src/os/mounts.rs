//! Linux's tables of mounts and sockets. On other systems they are empty.

use std::fs;
use std::path::{Path, PathBuf};

/// How the kernel escapes characters in a mount point. The backslash comes last, so that nothing is unescaped twice.
const ESCAPES: [(&str, &str); 4] = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    /// The mount point.
    pub at: PathBuf,
    /// The type of file system, such as `ext4`.
    pub kind: String,
    pub read_only: bool,
}

fn read_table(path: &str) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// All mounts, in the order in which they were mounted.
pub fn mounts() -> Vec<Mount> {
    read_table("/proc/self/mounts").lines().filter_map(parse_mount).collect()
}

/// Parses a line of the form `DEVICE MOUNT_POINT TYPE OPTIONS …`.
fn parse_mount(line: &str) -> Option<Mount> {
    let mut fields = line.split(' ').skip(1);
    let mut at = fields.next()?.to_string();
    for (escaped, character) in ESCAPES {
        at = at.replace(escaped, character);
    }
    let kind = fields.next()?.into();
    let read_only = fields.next()?.split(',').any(|option| option == "ro");
    Some(Mount { at: at.into(), kind, read_only })
}

pub fn has_mount_beneath(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|path| mounts().iter().any(|mount| mount.at != path && mount.at.starts_with(&path)))
}

/// The paths that sockets are bound to, each once.
pub fn bound_sockets() -> Vec<PathBuf> {
    let path = |line: &str| {
        let (before, rest) = line.split_once(" /")?;
        // The name of an abstract socket starts with `@`, and is not a path.
        (!before.contains('@')).then(|| Path::new("/").join(rest))
    };
    let mut paths: Vec<_> = read_table("/proc/net/unix").lines().filter_map(path).collect();
    paths.sort();
    paths.dedup();
    paths
}
