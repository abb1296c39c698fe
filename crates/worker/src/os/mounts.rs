//! Linux's tables of mounts and sockets. Elsewhere they are empty.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub at: PathBuf,
    /// The type of file system, such as `ext4`.
    pub kind: String,
    pub read_only: bool,
}

fn table(path: &str) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// In the order in which they were mounted.
pub fn mounts() -> Vec<Mount> {
    let parse = |line: &str| {
        let mut fields = line.split(' ').skip(1);
        let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
        let at = escapes.iter().fold(fields.next()?.to_string(), |text, (from, to)| text.replace(from, to));
        let kind = fields.next()?.into();
        Some(Mount { at: at.into(), kind, read_only: fields.next()?.split(',').any(|option| option == "ro") })
    };
    table("/proc/self/mounts").lines().filter_map(parse).collect()
}

pub fn has_mount_beneath(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|path| mounts().iter().any(|mount| mount.at != path && mount.at.starts_with(&path)))
}

/// The paths that sockets are bound to, each once.
pub fn bound_sockets() -> Vec<PathBuf> {
    let path = |line: &str| {
        let (before, rest) = line.split_once(" /")?;
        (!before.contains('@')).then(|| Path::new("/").join(rest))
    };
    let mut paths: Vec<_> = table("/proc/net/unix").lines().filter_map(path).collect();
    paths.sort();
    paths.dedup();
    paths
}
