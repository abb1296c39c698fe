//! Recognising credentials that nobody has declared as secrets.

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;

use crate::Text;

/// Whether a variable is taken for a credential, by its name or by a password in an address.
pub fn looks_like_credential(name: &str, value: &str) -> bool {
    let has_password = if is_proxy_variable(name) { proxy_password(value) } else { url_password(value) }.is_some();
    has_password || has_credential_name(name)
}

pub(crate) fn without_credentials(mut values: IndexMap<String, Text>) -> IndexMap<String, Text> {
    values.retain(|name, value| !looks_like_credential(name, value));
    values
}

pub fn has_credential_name(name: &str) -> bool {
    const PARTS: [&str; 8] =
        ["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "CONNECTION_STRING", "CONNECTIONSTRING"];
    const WORDS: [&str; 9] = ["KEY", "PASS", "PAT", "AUTH", "COOKIE", "JWT", "SAS", "WEBHOOK", "ASKPASS"];
    let name = name.to_uppercase();
    // git refuses to start when GIT_CONFIG_COUNT promises a GIT_CONFIG_KEY_n that is gone.
    if name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    PARTS.iter().any(|part| name.contains(part))
        || words.any(|word| WORDS.contains(&word) || word.ends_with("TOKEN"))
        || name.ends_with("_PWD")
}

/// Whether a variable names a proxy, as `https_proxy` and `npm_config_proxy` do.
pub fn is_proxy_variable(name: &str) -> bool {
    name.to_uppercase().ends_with("_PROXY")
}

/// Whether a variable of the caller's environment is kept from steps unless it is named with `--env`.
///
/// Steps cannot reach the network without their proxy, so that is passed on, and its password is masked instead.
pub fn is_withheld_from_steps(name: &str, value: &str) -> bool {
    if is_proxy_variable(name) { has_credential_name(name) } else { looks_like_credential(name, value) }
}

/// Removes `user:password@` or `token@` from each web address in a text, and from a proxy that has no scheme.
pub fn without_logins(text: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '<' | '>');
    text.split_inclusive(is_separator).map(without_login).collect()
}

fn without_login(word: &str) -> String {
    let authority_start = match word.find("://") {
        // The user in an address such as `ssh://git@host` is no secret, and is needed.
        Some(end) if word[..end].ends_with("ssh") => return word.into(),
        Some(end) => end + "://".len(),
        None if proxy_password(word).is_some() => word.strip_prefix("proxy=").map_or(0, |_| "proxy=".len()),
        None => return word.into(),
    };
    let (before, rest) = word.split_at(authority_start);
    let authority = rest.split('/').next().unwrap_or(rest);
    let host_start = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{before}{}", &rest[host_start..])
}

/// Whether a variable tells a package tool where its registry is.
pub fn is_registry_variable(name: &str) -> bool {
    const SUFFIXES: [&str; 6] = ["_INDEX_URL", "_INDEX", "_REGISTRY", "_FIND_LINKS", "_MIRROR", "_REPOURL"];
    let name = name.to_uppercase();
    SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// The password in `scheme://user:password@host`, as it is written.
pub fn url_password(url: &str) -> Option<&str> {
    let (_, rest) = url.split_once("://")?;
    password_before_host(rest)
}

/// As [`url_password`], but curl and most other tools also take a proxy without a scheme.
pub fn proxy_password(proxy: &str) -> Option<&str> {
    password_before_host(proxy.split_once("://").map_or(proxy, |(_, rest)| rest))
}

fn password_before_host(address: &str) -> Option<&str> {
    let authority = address.split('/').next()?;
    let (login, _host) = authority.rsplit_once('@')?;
    let (_user, password) = login.split_once(':')?;
    Some(password)
}

/// A secret that is known before the run starts.
#[derive(Clone, PartialEq, Eq)]
pub struct NamedSecret {
    /// The journal writes this in the secret's place, so it must be the same in every release.
    pub name: String,
    pub value: String,
}

impl NamedSecret {
    /// The password of an address, both as it is written there and with its percent-escapes decoded.
    pub fn in_address(name: &str, password: &str) -> Vec<Self> {
        let mut secrets = vec![Self { name: format!("password in {name}"), value: password.into() }];
        let decoded = percent_decode_str(password).decode_utf8_lossy();
        if decoded != password {
            secrets.push(Self { name: format!("decoded password in {name}"), value: decoded.into() });
        }
        secrets
    }

    /// The password in a variable that names a proxy. Any other variable gives none.
    pub fn in_proxy(name: &str, value: &str) -> Vec<Self> {
        match proxy_password(value) {
            Some(password) if is_proxy_variable(name) => Self::in_address(name, password),
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_by_name_or_by_a_password_in_an_address() {
        for name in ["GITHUB_TOKEN", "AWS_ACCESS_KEY_ID", "PGPASSWORD", "SSH_AUTH_SOCK", "MYSQL_PWD", "npm_authToken"] {
            assert!(looks_like_credential(name, "x"), "{name}");
        }
        for name in ["PATH", "PWD", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "KEYBOARD", "GIT_CONFIG_KEY_0"] {
            assert!(!looks_like_credential(name, "x"), "{name}");
        }
        assert!(looks_like_credential("DATABASE_URL", "postgres://me:pw@db/x"));
        assert!(!looks_like_credential("DATABASE_URL", "postgres://db:5432/a@b"));
    }

    #[test]
    fn a_proxy_with_a_password_is_a_credential_that_steps_still_get() {
        for proxy in ["http://me:p%40ss@proxy:3128/", "me:p%40ss@proxy:3128"] {
            assert!(looks_like_credential("https_proxy", proxy) && !is_withheld_from_steps("https_proxy", proxy));
            let values = NamedSecret::in_proxy("https_proxy", proxy).into_iter().map(|secret| secret.value);
            assert_eq!(Vec::from_iter(values), ["p%40ss", "p@ss"]);
        }
        assert!(!looks_like_credential("https_proxy", "http://proxy:3128"));
    }
}
