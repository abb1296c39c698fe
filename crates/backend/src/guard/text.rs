//! Finding dangerous commands in a script's text. This catches accidents, not a script that hides its purpose.

use std::sync::LazyLock;

use regex::Regex;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

/// The first address in `text` at which a cloud hands out its machine's credentials.
pub fn metadata_address(text: &str) -> Option<&str> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?xi-u) \b (?:
                169\.254\.169\.254 | 0xa9fea9fe | a9fe:a9fe | 2852039166  # most clouds, and its other spellings
              | 169\.254\.170\.23? | fd00:ec2:[0:]*:(?:254|23)            # AWS
              | 168\.63\.129\.16                                          # Azure
              | metadata\.google\.internal | metadata\.goog | fd20:ce::254
              | 100\.100\.100\.200 | 192\.0\.0\.192 | metadata\.tencentyun\.com
            ) \b",
        )
    });
    // Compiling the pattern takes longer than a small job's step does, so a cheap search comes first.
    let starts = ["169.254", "a9fe", "2852039166", "fd00:ec2", "168.63", "metadata.", "fd20:ce", "100.100", "192.0.0"];
    let lower = text.to_ascii_lowercase();
    if !starts.iter().any(|start| lower.contains(start)) {
        return None;
    }
    ADDRESS.find(text).map(|found| found.as_str())
}

/// Where a command's name can stand: after an operator or a keyword, and after any assignments and wrappers.
const COMMAND_START: &str = concat!(
    r"(?-u)(?:^|[;&|(){`!])\s*",
    r"(?:(?:if|then|elif|else|while|until|do|time|exec|env|nohup|xargs|timeout \w+|\w+=[!-~]*)\s+)*(?:/[\w/]*/)?",
);

/// A script's lines, with continuation lines joined and comment lines left out.
fn code_lines(script: &str) -> impl Iterator<Item = String> {
    let joined = script.replace("\\\r\n", " ").replace("\\\n", " ");
    let lines: Vec<_> = joined.lines().map(str::trim).filter(|line| !line.starts_with('#')).map(String::from).collect();
    lines.into_iter()
}

pub fn uses_sudo(script: &str) -> bool {
    static SUDO: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"{COMMAND_START}(?:sudo|doas)\s")));
    (script.contains("sudo") || script.contains("doas")) && code_lines(script).any(|line| SUDO.is_match(&line))
}

pub fn deletes_in_home(script: &str) -> bool {
    static DELETION: LazyLock<Regex> = LazyLock::new(|| {
        let home = r#"["']?(?:~|\$HOME\b|\$\{HOME\b|\$\(HOME\)|\$env:HOME\b|/home/|/Users/|/root\b)"#;
        let remove = r"(?:rm|rmdir|unlink|shred|(?i:remove-item))";
        let words = r"(?u:[^;&|#>]*)";
        // The three forms are `rm ~/x`, `find ~ -delete` and `cd ~ && rm x`.
        let named = format!(r"{remove}\s(?:{words}\s)?{home}");
        let found = format!(r"find\s+{home}(?u:.*)\s(?:-delete|-exec\s+rm|xargs\s(?u:.*)rm)\b");
        let entered = format!(r"cd\s+{home}{words}(?:&&|;)\s*{remove}\s");
        pattern(&format!("{COMMAND_START}(?:{named}|{found}|{entered})"))
    });
    // Compiling the pattern takes longer than a small job does, so a cheap search comes first.
    let may_name_home = ["~", "HOME", "/home/", "/Users/", "/root"].iter().any(|word| script.contains(word));
    may_name_home && code_lines(script).any(|line| DELETION.is_match(&line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metadata_address_is_found_only_as_a_whole() {
        assert_eq!(metadata_address("get http://169.254.169.254/latest"), Some("169.254.169.254"));
        assert_eq!(metadata_address("http://Metadata.Google.Internal./v1"), Some("Metadata.Google.Internal"));
        assert_eq!(metadata_address("http://[fd00:ec2::254]/"), Some("fd00:ec2::254"));
        assert_eq!(metadata_address("169.254.170.200 1169.254.169.254 metadata.google.com"), None);
        let others = "0XA9FEA9FE 2852039166 169.254.170.2 168.63.129.16 fd20:ce::254 100.100.100.200 192.0.0.192";
        for address in others.split(' ') {
            assert_eq!(metadata_address(address), Some(address));
        }
    }

    #[test]
    fn sudo_counts_only_as_a_command() {
        for script in ["sudo make", "a && sudo b", "if x; then sudo b; fi", "A=1 /usr/bin/sudo b", "x=$(sudo b)"] {
            assert!(uses_sudo(script), "{script}");
        }
        for script in ["# sudo make", "echo no sudo here", "apt-get install \\\n sudo git", "visudo -c"] {
            assert!(!uses_sudo(script), "{script}");
        }
    }

    #[test]
    fn a_deletion_counts_only_in_the_home() {
        for script in ["rm -rf ~/build", "a; rm -r x \"$HOME/b\"", "find ${HOME}/a -delete", "cd ~ && rm -rf build"] {
            assert!(deletes_in_home(script), "{script}");
        }
        for script in ["rm -rf build; ls ~", "rm a~", "rm -r $HOMEBREW", "# rm -rf ~", "cmake --rm ~/x", "find ~ -ls"] {
            assert!(!deletes_in_home(script), "{script}");
        }
    }
}
