//! Taking the credentials out of each kind of file. A file that has none comes back unchanged.

use std::ops::Range;

use pipewright_config::{has_credential_name, without_logins};
use roxmltree::Node;

/// The parser's own message is left out, since it may quote a password.
#[derive(Debug, thiserror::Error)]
#[error("it is not valid {0}")]
pub struct Malformed(&'static str);

pub type Cleaner = fn(&str) -> Result<String, Malformed>;

/// npm has these settings too, whose names do not show that they are part of a login.
const NPM_LOGIN_SETTINGS: [&str; 5] = ["username", "cert", "certfile", "keyfile", "otp"];

/// Maven's and NuGet's elements that hold nothing but logins.
const XML_LOGIN_ELEMENTS: [&str; 7] =
    ["server", "username", "privateKey", "packageSourceCredentials", "apikeys", "clientCertificates", "httpHeaders"];

/// Keeps the lines that `is_kept` accepts by their name and value. A line that is commented out is judged alike, since
/// old tokens are often left so.
fn filter_lines(lines: impl Iterator<Item = impl AsRef<str>>, is_kept: fn(&str, &str) -> bool) -> String {
    let mut kept = String::new();
    for line in lines {
        let content = line.as_ref().trim_start_matches(['#', ';', '!', ' ', '\t']);
        let (name, value) = content.split_once('=').unwrap_or((content, ""));
        if content.trim().is_empty() || is_kept(name.trim(), value.trim()) {
            kept += &without_logins(line.as_ref());
        }
    }
    kept
}

pub fn npmrc(text: &str) -> Result<String, Malformed> {
    Ok(filter_lines(text.split_inclusive(['\n', '\r']), |name, _| {
        // A setting for one registry is written `//HOST/PATH/:SETTING`.
        let setting = name.rsplit(':').next().unwrap_or(name).trim_end_matches("[]").to_lowercase();
        !has_credential_name(&setting) && !NPM_LOGIN_SETTINGS.contains(&setting.as_str())
    }))
}

/// pip takes a login only as part of an address.
pub fn pip_configuration(text: &str) -> Result<String, Malformed> {
    Ok(without_logins(text))
}

/// Users keep all kinds of secret here under names of their own, so only what is known to be harmless is kept: Gradle's
/// and Java's settings, and addresses.
pub fn gradle_properties(text: &str) -> Result<String, Malformed> {
    let mut logical_lines: Vec<String> = Vec::new();
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    for line in text.split_inclusive(line_end) {
        match logical_lines.last_mut() {
            Some(previous) if previous.trim_end_matches(['\r', '\n']).ends_with('\\') => previous.push_str(line),
            _ => logical_lines.push(line.into()),
        }
    }
    Ok(filter_lines(logical_lines.iter(), |name, value| {
        let is_setting = name.starts_with("org.gradle.") && !name.starts_with("org.gradle.project.");
        let is_proxy = name.starts_with("systemProp.") && name.to_lowercase().contains("proxy");
        let is_address = (value.starts_with("http://") || value.starts_with("https://")) && !value.contains('?');
        let is_login =
            has_credential_name(name) || name.ends_with("User") || (!is_address && has_credential_name(value));
        (is_setting || is_proxy || is_address) && !is_login
    }))
}

/// This serves Maven's `settings.xml` and `NuGet.Config`.
pub fn xml_settings(text: &str) -> Result<String, Malformed> {
    let document = roxmltree::Document::parse(text).map_err(|_| Malformed("XML"))?;
    let logins = document.descendants().filter(|node| is_xml_login(*node));
    let mut kept = String::new();
    let mut position = 0;
    for Range { start, end } in logins.map(|node| node.range()) {
        // A login inside another has gone with it.
        if start >= position {
            kept += &text[position..start];
            position = end;
        }
    }
    kept += &text[position..];
    Ok(without_logins(&kept))
}

fn is_xml_login(node: Node<'_, '_>) -> bool {
    if node.is_comment() {
        return node.text().is_some_and(has_credential_name);
    }
    let name = node.tag_name().name();
    let is_listed = XML_LOGIN_ELEMENTS.iter().any(|login| login.eq_ignore_ascii_case(name));
    is_listed || has_credential_name(name) || is_nuget_login_setting(node)
}

/// NuGet writes a setting as `<add key="http_proxy.user" value="…"/>` in `<config>`. Elsewhere a key is a name that the
/// user chose.
fn is_nuget_login_setting(node: Node<'_, '_>) -> bool {
    let Some(key) = node.attribute("key") else { return false };
    let is_setting = node.parent_element().is_some_and(|parent| parent.has_tag_name("config"));
    let names_a_login = has_credential_name(key) || key.ends_with(".user");
    is_setting && names_a_login
}

pub fn cargo_configuration(text: &str) -> Result<String, Malformed> {
    let original: toml::Table = text.parse().map_err(|_| Malformed("TOML"))?;
    let mut cleaned = original.clone();
    remove_cargo_credentials(&mut cleaned);
    // Writing the table anew also drops the comments.
    let has_commented_token = text.lines().any(|line| line.split_once('#').is_some_and(|(_, it)| it.contains("token")));
    let is_unchanged = cleaned == original && !has_commented_token;
    Ok(without_logins(&if is_unchanged { text.into() } else { cleaned.to_string() }))
}

fn remove_cargo_credentials(table: &mut toml::Table) {
    // The name of a table is a registry's or a source's, unless it is a variable in `[env]`, which then has a `value`.
    table.retain(|name, value| {
        let is_section = value.as_table().is_some_and(|inner| !inner.contains_key("value"));
        is_section || name.contains("credential-provider") || !has_credential_name(name)
    });
    for (_, value) in table.iter_mut() {
        if let Some(inner) = value.as_table_mut() {
            remove_cargo_credentials(inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// In each, `$` stands for a secret.
    const FILES: [(Cleaner, &str); 6] = [
        (npmrc, "registry = https://me:$@host/a\n//host/:_authToken=$\n; _auth = \"$\"\n//host/:_password=$\n"),
        (pip_configuration, "[global]\nindex-url = https://$@host/a\nproxy = me:$@proxy:80\n"),
        (gradle_properties, "mirror=https://host/a\nsigning=\\\n $\nsystemProp.http.proxyPassword=$\nmine $\n"),
        (
            xml_settings,
            "<settings><!-- <password>$</password> -->
               <servers><server><id>a</id><password>$</password></server></servers>
               <mirror><url>https://host/a</url></mirror><gpg.passphrase>$</gpg.passphrase>
             </settings>",
        ),
        (
            xml_settings,
            "<configuration><add key='a' value='https://me:$@host/a'/>
               <packageSourceCredentials><a><add key='x' value='$'/></a></packageSourceCredentials>
               <config><add key='http_proxy.password' value='$'/></config>
             </configuration>",
        ),
        (
            cargo_configuration,
            "[registries.auth]\nindex = 'https://host/a'\ntoken = '$'\n# token = '$'\n[env]\nA_KEY.value = '$'",
        ),
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_secret_goes_and_the_registry_stays(secret in "Zq[A-Za-z0-9_+=]{8,20}", line_end in "\r?\n") {
            for (cleaner, text) in FILES {
                let cleaned = cleaner(&text.replace('$', &secret).replace('\n', &line_end)).unwrap();
                prop_assert!(cleaned.contains("https://host/a") && !cleaned.contains("Zq"), "{}", cleaned);
                prop_assert_eq!(cleaner(&cleaned).unwrap(), cleaned);
            }
        }
    }
}
