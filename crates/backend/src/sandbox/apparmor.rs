//! AppArmor, which on Ubuntu 24.04 and later refuses user namespaces to every program that has no profile.

use std::fs;
use std::path::Path;

const RESTRICTION: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/// These characters make a pattern or a variable of a path, or end it.
const SPECIAL: &str = r#"\"*?[]{}^@,"#;

pub fn restricts_namespaces() -> bool {
    fs::read_to_string(RESTRICTION).is_ok_and(|setting| setting.trim() == "1")
}

/// The profile that allows namespaces to the binary at `program`.
pub fn profile(program: &Path) -> String {
    let mut escaped = String::new();
    for character in program.to_string_lossy().chars() {
        if SPECIAL.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    include_str!("pipewright.apparmor").replace("/usr/local/bin/pipewright", &escaped)
}
