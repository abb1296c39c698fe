//! Signing in with OpenID Connect: the authorization code flow, with PKCE.
//!
//! The ID token comes straight from the provider over TLS, which the specification accepts in place of its signature.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use pipewright_model::now_millis;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::accounts::{Identity, check_name};
use crate::config::read_secret;
use crate::error::invalid;
use crate::forges::Login;
use crate::http_client::{Method, ask};
use crate::server::Server;
use crate::{Error, Result, Role, random_secret};

pub const CALLBACK_PATH: &str = "/sign-in/oidc/callback";

/// In place of a group's name, it stands for everybody whom the provider knows.
const EVERYBODY: &str = "*";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct OidcConfig {
    issuer: String,
    client_id: String,
    pub client_secret_file: PathBuf,
    #[serde(default = "usual_scopes")]
    scopes: String,
    #[serde(default = "usual_groups_claim")]
    groups_claim: String,
    /// The groups that get each role.
    roles: BTreeMap<String, Vec<String>>,
}

fn usual_scopes() -> String {
    "openid profile email groups".into()
}

fn usual_groups_claim() -> String {
    "groups".into()
}

#[derive(Deserialize)]
struct Provider {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    userinfo_endpoint: Option<String>,
}

/// What the browser holds, encrypted, while it is at the provider.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    nonce: String,
    verifier: String,
    /// The page to go on to.
    pub next: String,
}

fn refused(message: impl Into<String>) -> Error {
    Error::Forbidden(message.into())
}

impl Attempt {
    pub fn new(next: &str) -> Result<Self> {
        // A verifier needs at least 43 characters.
        let verifier = random_secret()? + &random_secret()?;
        Ok(Self { state: random_secret()?, nonce: random_secret()?, verifier, next: next.into() })
    }
}

impl OidcConfig {
    pub fn check(&self) -> Result<()> {
        if !self.issuer.starts_with("https://") {
            return invalid("under [oidc], `issuer` must start with https://");
        }
        self.roles.keys().try_for_each(|word| word.parse::<Role>().map(drop))
    }

    fn provider(&self, server: &Server) -> Result<Provider> {
        let issuer = self.issuer.trim_end_matches('/');
        let document = ask(&server.client, Method::Get, &format!("{issuer}/.well-known/openid-configuration"), "")?;
        let unusable = |cause: String| Error::Remote(format!("the OpenID provider cannot be used: {cause}"));
        let provider: Provider = serde_json::from_value(document).map_err(|error| unusable(error.to_string()))?;
        if provider.issuer.trim_end_matches('/') != issuer {
            return Err(unusable(format!("it calls itself {}", provider.issuer)));
        }
        if !provider.userinfo_endpoint.iter().chain([&provider.token_endpoint]).all(|url| url.starts_with("https://")) {
            return Err(unusable("its endpoints do not use TLS".into()));
        }
        Ok(provider)
    }

    /// Where the browser is sent to sign in.
    pub fn authorization_url(&self, server: &Server, attempt: &Attempt) -> Result<String> {
        let endpoint = self.provider(server)?.authorization_endpoint;
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", &format!("{}{CALLBACK_PATH}", server.url)),
            ("scope", &self.scopes),
            ("state", &attempt.state),
            ("nonce", &attempt.nonce),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&attempt.verifier))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(format!("{endpoint}{}{}", if endpoint.contains('?') { '&' } else { '?' }, query.finish()))
    }

    /// Trades the provider's code for who the user is, and gives their name here.
    pub fn sign_in(&self, server: &Server, attempt: &Attempt, code: &str) -> Result<String> {
        let provider = self.provider(server)?;
        let redirect_uri = format!("{}{CALLBACK_PATH}", server.url);
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &redirect_uri),
            ("code_verifier", &attempt.verifier),
        ];
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let login =
            Login { user: encoded(&self.client_id), password: encoded(&read_secret(&self.client_secret_file)?) };
        let tokens = ask(&server.client, Method::PostForm(&form), &provider.token_endpoint, &login.header())?;
        let claims = self.checked_claims(&tokens["id_token"], &provider.issuer, &attempt.nonce)?;

        // Some providers keep the name or the groups out of the ID token.
        let mut more = Value::Null;
        if let Some(url) = &provider.userinfo_endpoint
            && (claims[&self.groups_claim].is_null() || claims["preferred_username"].is_null())
        {
            let authorization = format!("Bearer {}", tokens["access_token"].as_str().unwrap_or_default());
            more = ask(&server.client, Method::Get, url, &authorization)?;
            if more["sub"] != claims["sub"] {
                return Err(refused("the provider has answered for another user"));
            }
        }
        let claim = |name: &str| if claims[name].is_null() { &more[name] } else { &claims[name] };
        let subject = format!("{} {}", provider.issuer, claims["sub"]);
        let name = claim("preferred_username").as_str().or(claim("email").as_str()).unwrap_or_default();
        server.admit(&subject, name, self.role_of(claim(&self.groups_claim)))
    }

    fn checked_claims(&self, id_token: &Value, issuer: &str, nonce: &str) -> Result<Value> {
        let decode =
            || serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(id_token.as_str()?.split('.').nth(1)?).ok()?).ok();
        let claims: Value = decode().ok_or_else(|| refused("the provider has sent no ID token"))?;
        let is_for_us = names_in(&claims["aud"]).contains(&self.client_id.as_str())
            && (claims["azp"].is_null() || claims["azp"] == *self.client_id);
        let has_expired = claims["exp"].as_f64().is_none_or(|seconds| seconds * 1000.0 < now_millis() as f64);
        if claims["iss"] != issuer
            || claims["nonce"] != nonce
            || !claims["sub"].is_string()
            || !is_for_us
            || has_expired
        {
            return Err(refused("the provider's ID token has expired, or is not for this sign-in"));
        }
        Ok(claims)
    }

    /// The highest role that any of the groups gets.
    fn role_of(&self, groups: &Value) -> Option<Role> {
        let groups = names_in(groups);
        let is_member = |group: &String| group == EVERYBODY || groups.contains(&group.as_str());
        Role::ALL
            .into_iter()
            .rfind(|role| self.roles.get(role.word()).is_some_and(|mapped| mapped.iter().any(is_member)))
    }
}

/// A claim may be one name or a list of them.
fn names_in(claim: &Value) -> Vec<&str> {
    match claim {
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        other => Vec::from_iter(other.as_str()),
    }
}

impl Server {
    /// A user is known by `subject` and never by name, so that nobody gets an account by choosing its name at the provider.
    fn admit(&self, subject: &str, name: &str, role: Option<Role>) -> Result<String> {
        const BY: &str = "(OpenID Connect)";
        let known: Option<(String, String)> = self
            .database
            .read(|tables| tables.tuples("SELECT name, role FROM users WHERE subject = ?", [subject]))?
            .pop();
        match (known, role) {
            (Some((name, word)), Some(role)) => {
                if word != role.word() {
                    self.set_role(&name, role, BY)?;
                }
                Ok(name)
            }
            (None, Some(role)) => {
                check_name("user", name)?;
                if !self.insert_user(name, Identity::Subject(subject), role, BY)? {
                    let why = format!("another account here is called `{name}`; an admin must remove it first");
                    return Err(refused(why));
                }
                Ok(name.into())
            }
            (known, None) => {
                // Their tokens and their roles in projects go with them.
                if let Some((name, _)) = known {
                    self.remove_user(&name, BY)?;
                }
                Err(refused("none of your groups has a role on this server"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_token_counts_only_for_its_issuer_client_sign_in_and_time() {
        let config: OidcConfig =
            toml::from_str("issuer = 'i'\nclient-id = 'c'\nclient-secret-file = '/s'\nroles = {}").unwrap();
        let is_accepted = |name: &str, value: Value| {
            let mut claims =
                json!({"iss": "i", "aud": ["c", "d"], "sub": "7", "nonce": "n", "exp": now_millis() / 1000 + 60});
            claims[name] = value;
            let token = format!("header.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
            config.checked_claims(&token.into(), "i", "n").is_ok()
        };
        assert!(is_accepted("aud", json!("c")));
        for name in ["iss", "aud", "azp", "nonce", "exp"] {
            assert!(!is_accepted(name, json!("other")), "{name}");
        }
        assert!(!is_accepted("exp", json!(1)) && !is_accepted("sub", Value::Null));
    }
}
