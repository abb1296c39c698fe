//! From what admins wrote to the settings of one run. A repository's own `pipewright.toml` has no part in it.

use indexmap::IndexMap;
use pipewright_config::{Secret, Settings};
use pipewright_model::Backend;
use toml::{Table, Value};

use crate::error::invalid;
use crate::{Error, Result};

/// These are the server's to decide, or would put secrets in files.
const REFUSED: [&str; 8] =
    ["branch", "reason", "commit", "artifacts", "secrets", "var-files", "env-files", "secret-files"];

pub fn parse(text: &str) -> Result<Table> {
    text.parse().map_err(|error| Error::Invalid(format!("the settings are not TOML: {error}")))
}

pub fn check(table: Table) -> Result<()> {
    resolve(table, &IndexMap::new()).map(drop)
}

/// A group's secret or a connection's password is written `{ secret = "NAME" }`. One that is not set is left out.
pub fn resolve(mut table: Table, secrets: &IndexMap<String, String>) -> Result<Settings> {
    if let Some(key) = REFUSED.iter().find(|key| table.contains_key(**key)) {
        return invalid(format!("`{key}` cannot be set on a server"));
    }
    for group in tables_in(table.get_mut("groups")) {
        if let Some(Value::Table(own)) = group.get_mut("secrets") {
            let keys: Vec<String> = own.keys().cloned().collect();
            for key in &keys {
                fill_in(own, key, secrets)?;
            }
        }
    }
    for connection in tables_in(table.get_mut("azure").and_then(|azure| azure.get_mut("connections"))) {
        fill_in(connection, "password", secrets)?;
    }
    let mut settings: Settings =
        table.try_into().map_err(|error| Error::Invalid(format!("in the settings: {}", error.to_string().trim())))?;
    settings.inputs.secrets = secrets.iter().map(|(name, value)| (name.clone(), Secret::new(value))).collect();
    let machines = &mut settings.site.machines;
    machines.docker_socket.get_or_insert(false);
    machines.use_sandbox_in_place_of(|backend| *backend == Backend::Auto);
    Ok(settings)
}

fn tables_in(value: Option<&mut Value>) -> impl Iterator<Item = &mut Table> {
    value.and_then(Value::as_table_mut).into_iter().flatten().filter_map(|(_, member)| member.as_table_mut())
}

fn fill_in(owner: &mut Table, key: &str, secrets: &IndexMap<String, String>) -> Result<()> {
    let Some(written) = owner.remove(key) else { return Ok(()) };
    let Some(name) = written.get("secret").and_then(Value::as_str) else {
        return invalid(format!("write `{key}` as {{ secret = \"NAME\" }}, and set NAME among the project's secrets"));
    };
    owner.extend(secrets.get(name).map(|value| (key.to_string(), value.as_str().into())));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const GENEROUS: &str = "
        env = { SITE = 'lab', DEPLOY_TOKEN = 'x', https_proxy = 'http://ci:value@proxy' }
        url-rewrites.'https://example.test/' = '/srv/git/'
        groups.keys.secrets.key = { secret = 'a' }
        azure.connections.registry.password = { secret = 'a' }
        machines = { backend = 'host', docker-socket = true, sandbox.writable = ['/cache'], pools.lab.backend = 'ssh:lab' }";

    fn resolved(text: &str) -> Result<Settings> {
        resolve(parse(text)?, &[("a".to_string(), "value".to_string())].into())
    }

    #[test]
    fn jobs_are_confined_unless_an_admin_says_otherwise() {
        let machines = resolved("machines.pools.lab.backend = 'auto'").unwrap().site.machines;
        assert!(!machines.shares_docker_socket());
        assert_eq!(
            (machines.backend, machines.pools["lab"].backend.clone()),
            (Backend::Sandbox, Some(Backend::Sandbox))
        );
    }

    #[test]
    fn a_secret_is_named_and_never_written() {
        let secrets = resolved(GENEROUS).unwrap().named_secrets();
        assert_eq!(secrets.iter().map(|secret| &secret.value).collect::<Vec<_>>(), ["value"; 4]);
        for text in ["secrets.a = 'b'", "groups.g.secrets.a = 'b'", "azure.connections.c.password.env = 'HOME'"] {
            assert!(resolved(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_fork_gets_nothing_that_reaches_beyond_its_sandbox() {
        let fork = resolved(GENEROUS).unwrap().for_fork();
        assert_eq!((fork.named_secrets().len(), fork.site.url_rewrites.len(), fork.inputs.env.len()), (0, 0, 1));
        let machines = fork.site.machines;
        assert!(!machines.shares_docker_socket() && machines.sandbox.writable.is_empty());
        assert_eq!(
            (machines.backend, machines.pools["lab"].backend.clone()),
            (Backend::Sandbox, Some(Backend::Sandbox))
        );
    }
}
