//! Service connections. A task acts through one only where the user has configured it.

use pipewright_config::{Connection, Settings};

use crate::error::{TaskError, TaskResult};
use crate::step::Step;

/// Returns the reason for recording a task that needs all of these connections, unless they are all configured.
pub fn unconfigured<'a>(settings: &Settings, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let mut names = names.into_iter().filter(|name| !name.is_empty()).peekable();
    if names.peek().is_none() {
        return Some("it acts on a service, and names no connection".into());
    }
    let missing = names.find(|name| settings.azure.connection(name).is_none())?;
    Some(format!("the connection `{missing}` is not under [azure.connections]"))
}

/// A connection to a package feed or a registry, which has to have an address.
pub struct Feed {
    pub name: String,
    pub url: String,
    pub connection: Connection,
}

impl Step<'_> {
    pub fn connection(&self, name: &str) -> TaskResult<Connection> {
        let found = self.settings().azure.connection(name).cloned();
        found.ok_or_else(|| TaskError::failed(format!("the connection `{name}` is not under [azure.connections]")))
    }

    pub fn feed(&self, name: &str) -> TaskResult<Feed> {
        let connection = self.connection(name)?;
        let url = connection
            .url
            .clone()
            .ok_or_else(|| TaskError::failed(format!("the connection `{name}` needs a `url`")))?;
        Ok(Feed { name: name.into(), url, connection })
    }
}
