//! A copy of `/etc` that belongs to the user. Its files are edited in place, so empty folders would not do.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::Result;
use super::ownership::{copy_attributes, copy_file, finish_folders};
use crate::error::Context;
use crate::{DPKG_HOOK_LINK, SandboxError, is_public, under};

const MAX_MIB: u64 = 1024;

/// apt reads its settings in the order of their names, so this file has the last word.
const APT_SETTINGS_FILE: &str = "/etc/apt/apt.conf.d/zzz-pipewright";
const APT_SETTINGS: &str = r#"// Only one user exists in the sandbox, so downloads cannot be handed to another.
APT::Sandbox::User "root";

// Downloaded packages serve the project's next run.
Binary::apt::APT::Keep-Downloaded-Packages "true";

// The machine's hooks talk to its services, or rewrite files of root's.
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear DPkg::Pre-Invoke;
#clear DPkg::Pre-Install-Pkgs;
#clear DPkg::Post-Invoke;

// The machine's package lists serve until an update, which could not rewrite them.
APT::Update::Pre-Invoke { "find /var/lib/apt/lists -type f ! -user root -delete"; };
"#;

const DPKG_SETTINGS_FILE: &str = "/etc/dpkg/dpkg.cfg.d/pipewright";

/// Makes the copy as `etc` in `folder`. What not everyone may read is left empty, so that the copy holds no secret.
pub fn copy_configuration(folder: &Path) -> Result {
    let mut bytes = 0;
    let mut copied_folders = Vec::new();
    let mut walk = WalkDir::new("/etc").into_iter();
    while let Some(entry) = walk.next() {
        // An entry may have gone since its folder was listed.
        let Ok(entry) = entry else { continue };
        let Ok(metadata) = fs::symlink_metadata(entry.path()) else { continue };
        if metadata.is_dir() && !is_public(metadata.mode()) {
            walk.skip_current_dir();
        }
        bytes += metadata.len();
        if bytes > MAX_MIB << 20 {
            return Err(SandboxError::ConfigurationTooLarge(MAX_MIB));
        }
        let copy = under(folder, entry.path());
        copy_entry(&entry, &metadata, &copy).context(|| format!("copy {}", entry.path().display()))?;
        if metadata.is_dir() {
            copied_folders.push((copy, metadata));
        }
    }
    add_settings(folder).context(|| "add the sandbox's settings to its /etc")?;
    finish_folders(&copied_folders)
}

fn copy_entry(entry: &DirEntry, metadata: &fs::Metadata, copy: &Path) -> io::Result<()> {
    if metadata.is_dir() {
        fs::create_dir(copy)
    } else if metadata.is_symlink() {
        symlink(fs::read_link(entry.path())?, copy)
    } else if metadata.is_file() && is_public(metadata.mode()) {
        copy_file(entry.path(), metadata, copy)
    } else if metadata.is_file() {
        copy_attributes(&File::create(copy)?, metadata)
    } else {
        Ok(())
    }
}

fn add_settings(folder: &Path) -> io::Result<()> {
    let dpkg_settings = format!("pre-invoke=exec {DPKG_HOOK_LINK}\n");
    for (path, text) in [(APT_SETTINGS_FILE, APT_SETTINGS), (DPKG_SETTINGS_FILE, &dpkg_settings)] {
        let file = under(folder, path);
        if file.parent().is_some_and(Path::is_dir) {
            fs::write(file, text)?;
        }
    }
    // `su` refuses an account that has no entry in this file, of which the user can read nothing.
    let shadow = under(folder, "/etc/shadow");
    if shadow.exists() {
        let accounts = fs::read("/etc/passwd")?;
        let accounts = String::from_utf8_lossy(&accounts);
        let names = accounts.lines().filter_map(|line| line.split_once(':')).map(|(name, _)| name);
        fs::remove_file(&shadow)?;
        fs::write(shadow, names.map(|name| format!("{name}:*:::::::\n")).collect::<String>())?;
    }
    Ok(())
}
