//! Confinement with Landlock, which needs no namespace. It can deny access to a file, but cannot put another in its
//! place.

use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, path_beneath_rules,
};

use super::Result;
use crate::SandboxError;

/// An older kernel enforces as much of this version as it knows.
const VERSION: ABI = ABI::V6;

pub fn has_landlock() -> bool {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    required.handle_access(AccessFs::from_all(ABI::V1)).and_then(Ruleset::create).is_ok()
}

pub fn restrict(readable: &[PathBuf], writable: &[PathBuf]) -> Result {
    match apply(readable, writable) {
        Ok(RulesetStatus::NotEnforced) => Err(SandboxError::Landlock("the kernel does not support them".into())),
        Ok(_) => Ok(()),
        Err(error) => Err(SandboxError::Landlock(error.to_string())),
    }
}

fn apply(readable: &[PathBuf], writable: &[PathBuf]) -> std::result::Result<RulesetStatus, RulesetError> {
    let all = AccessFs::from_all(VERSION);
    // A rule reaches all that lies beneath its path, so the folders above a hidden file can have none for reading
    // files. They must still be listed, and so every folder can be.
    let restricted = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::Signal)?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(VERSION)))?
        .add_rules(path_beneath_rules(writable, all & !(AccessFs::MakeBlock | AccessFs::MakeChar)))?
        .restrict_self()?;
    Ok(restricted.ruleset)
}
