//! The address of a git remote, in the forms that git's manual gives under "GIT URLS".

/// The parts are as they were written: nothing is decoded, and no letter changes its case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GitAddress<'a> {
    /// There is none in the scp-like form, `user@host:path`.
    pub scheme: Option<&'a str>,
    /// The user, with the password if there is one.
    pub login: Option<&'a str>,
    /// The host, with the port if there is one.
    pub host: &'a str,
    /// The path, without the `/` or `:` that follows the host.
    pub path: &'a str,
}

impl<'a> GitAddress<'a> {
    /// A folder on this machine, or a `file://` address, is no remote and gives `None`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (scheme, authority, path) = match text.split_once("://") {
            Some(("file", _)) => return None,
            Some((scheme, rest)) => {
                let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
                (Some(scheme), authority, path)
            }
            None => {
                let (authority, path) = text.split_once(':')?;
                // A slash before the colon makes it a path, and a single letter is a Windows drive.
                if authority.contains('/') || authority.len() < 2 {
                    return None;
                }
                (None, authority, path)
            }
        };
        Some(match authority.rsplit_once('@') {
            Some((login, host)) => Self { scheme, login: Some(login), host, path },
            None => Self { scheme, login: None, host: authority, path },
        })
    }

    pub fn is_http(&self) -> bool {
        matches!(self.scheme, Some("http" | "https"))
    }

    /// The host without its port. An IPv6 address keeps its brackets.
    pub fn host_name(&self) -> &'a str {
        match self.host.rsplit_once(':') {
            Some((name, port)) if !port.contains(']') => name,
            _ => self.host,
        }
    }

    /// The path without the slashes around it and without `.git`, such as `owner/name`.
    pub fn repository(&self) -> &'a str {
        self.path.trim_matches('/').trim_end_matches(".git")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_remote_gives_its_host_and_its_repository() {
        for (text, login, host) in [
            ("https://me:p@ss@git.test:8443/a/b.git/", Some("me:p@ss"), "git.test:8443"),
            ("ssh://git@git.test/a/b", Some("git"), "git.test"),
            ("git.test:a/b.git", None, "git.test"),
        ] {
            let address = GitAddress::parse(text).unwrap();
            assert_eq!((address.login, address.host, address.repository()), (login, host, "a/b"), "{text}");
        }
    }

    #[test]
    fn a_local_repository_is_no_remote() {
        for text in ["/srv/a.git", "./a:b", "file:///srv/a.git", "C:/work/a", "a"] {
            assert_eq!(GitAddress::parse(text), None, "{text}");
        }
    }
}
