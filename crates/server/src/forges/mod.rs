//! GitHub, GitLab and Gitea: what they send, and what they are sent.

mod statuses;
mod webhooks;

use std::str::FromStr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use ureq::tls::TlsConfig;

use crate::error::invalid;
use crate::{Error, Result};
pub(crate) use statuses::{LONGEST_WAIT_MILLIS, send_statuses};
pub(crate) use webhooks::Change;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Forge {
    GitHub,
    GitLab,
    /// Forgejo too.
    Gitea,
}

impl FromStr for Forge {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|forge| forge.word() == word);
        known.map_or_else(|| invalid("a forge is github, gitlab or gitea"), Ok)
    }
}

impl Forge {
    pub const ALL: [Self; 3] = [Self::GitHub, Self::GitLab, Self::Gitea];

    pub fn word(self) -> &'static str {
        ["github", "gitlab", "gitea"][self as usize]
    }

    /// Where the API has the repository that is cloned from `url`.
    pub(crate) fn repository_api(self, url: &str) -> Option<String> {
        let (scheme, host, path) = match url.split_once("://") {
            Some((scheme @ ("http" | "https"), rest)) => {
                rest.split_once('/').map(|(host, path)| (scheme, host, path))?
            }
            Some(("ssh", rest)) => {
                rest.split_once('/').and_then(|(host, path)| Some(("https", host.split(':').next()?, path)))?
            }
            Some(_) => return None,
            None => {
                url.split_once(':').filter(|(host, _)| !host.contains('/')).map(|(host, path)| ("https", host, path))?
            }
        };
        let (host, path) = (host.rsplit('@').next()?, path.trim_matches('/').trim_end_matches(".git"));
        Some(match self {
            Self::GitHub if host == "github.com" => format!("https://api.github.com/repos/{path}"),
            Self::GitHub => format!("{scheme}://{host}/api/v3/repos/{path}"),
            Self::GitLab => {
                const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
                format!("{scheme}://{host}/api/v4/projects/{}", utf8_percent_encode(path, ESCAPED))
            }
            Self::Gitea => format!("{scheme}://{host}/api/v1/repos/{path}"),
        })
    }

    pub(crate) fn pull_request_head(self, number: u64) -> String {
        format!("refs/{}/{number}/head", if self == Self::GitLab { "merge-requests" } else { "pull" })
    }
}

/// For git over HTTP. All three take a token as the password, with any name.
pub(crate) fn git_authorization(token: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("x-access-token:{token}")))
}

/// It follows no redirect, which could take a token elsewhere, and leaves each status for its caller to judge.
pub fn http_client() -> ureq::Agent {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of aws-lc's time")]
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let timeout = Some(Duration::from_secs(30));
    let config = ureq::Agent::config_builder().tls_config(tls.build()).http_status_as_error(false).max_redirects(0);
    config.timeout_connect(timeout).timeout_recv_response(timeout).user_agent("pipewright").build().into()
}

#[cfg(test)]
mod tests {
    use super::Forge;

    #[test]
    fn the_api_follows_from_any_form_of_address() {
        for (forge, url, api) in [
            (Forge::GitHub, "git@github.com:o/r.git", Some("https://api.github.com/repos/o/r")),
            (Forge::GitHub, "https://git.test/o/r", Some("https://git.test/api/v3/repos/o/r")),
            (Forge::GitLab, "ssh://git@git.test:2222/a/b/c.git", Some("https://git.test/api/v4/projects/a%2Fb%2Fc")),
            (Forge::Gitea, "http://git.test:3000/o/r.git", Some("http://git.test:3000/api/v1/repos/o/r")),
            (Forge::Gitea, "/srv/git/r.git", None),
        ] {
            assert_eq!(forge.repository_api(url).as_deref(), api);
        }
    }
}
