//! Container registries: naming images for one, signing in to it and pushing to it.

use pipewright_engine::Process;

use super::connections::unconfigured;
use crate::arguments::argv;
use crate::error::TaskResult;
use crate::paths;
use crate::step::Step;

pub struct Registry {
    name: String,
    /// This is `None` if the connection is not configured.
    pub host: Option<String>,
}

impl Registry {
    /// A registry that adds no host to an image's name.
    pub const NONE: Self = Self { name: String::new(), host: None };

    pub fn named(step: &Step<'_>, name: &str) -> TaskResult<Self> {
        if step.settings().azure.connection(name).is_none() {
            return Ok(Self { name: name.into(), host: None });
        }
        let url = step.feed(name)?.url;
        let without_scheme = url.split_once("://").map_or(url.as_str(), |(_, rest)| rest);
        Ok(Self { name: name.into(), host: Some(without_scheme.trim_end_matches('/').into()) })
    }

    pub fn of_old_task(step: &Step<'_>) -> TaskResult<Self> {
        let by_subscription = step.inputs.is("containerregistrytype", "Azure Container Registry");
        let input = if by_subscription { "azureSubscription" } else { "dockerRegistryEndpoint" };
        Self::named(step, step.inputs.text(input))
    }

    pub fn qualify(&self, image: &str) -> String {
        let image = image.to_lowercase().replace(' ', "");
        match &self.host {
            Some(host) if paths::below(host, &image).is_none() => format!("{host}/{image}"),
            _ => image,
        }
    }

    /// Signs in, keeping the credentials in the job's own folder. Says whether the registry is configured.
    pub fn login(&self, step: &mut Step<'_>) -> TaskResult<bool> {
        let Some(host) = &self.host else { return Ok(false) };
        let Ok(connection) = step.connection(&self.name) else { return Ok(false) };
        if let (Some(user), Some(password)) = (&connection.username, connection.password()) {
            step.set_variable("DOCKER_CONFIG", &format!("{}/docker-config", step.variable("Agent.TempDirectory")));
            let server = host.split('/').next().unwrap_or(host);
            let process = step.process(["docker", "login", "--username", user, "--password-stdin", server], "/")?;
            step.execute(Process { input: Some(password.into()), ..process })?;
        }
        Ok(true)
    }

    pub fn record(&self, step: &mut Step<'_>, what: &str) -> TaskResult {
        let why = unconfigured(step.settings(), [self.name.as_str()]).unwrap_or_default();
        step.record(&format!("{what}, since {why}"))
    }

    pub fn push(&self, step: &mut Step<'_>, images: &[String], arguments: &[String]) -> TaskResult {
        if !self.login(step)? {
            return self.record(step, &format!("pushing {}", images.join(", ")));
        }
        if images.is_empty() {
            step.warn("nothing was pushed, since the step names no image");
        }
        for image in images {
            step.tool(argv!["docker", "push", ..arguments, self.qualify_tagged(image)], "/")?;
        }
        Ok(())
    }

    /// As [`Self::qualify`], but a tag keeps its case.
    pub fn qualify_tagged(&self, image: &str) -> String {
        let (name, tag) = split_tag(image);
        self.qualify(name) + tag
    }
}

/// Splits an image into its name, and its tag with the colon. A colon before a slash belongs to the host's port.
pub fn split_tag(image: &str) -> (&str, &str) {
    match image.rfind(':') {
        Some(colon) if !image[colon..].contains('/') => image.split_at(colon),
        _ => (image, ""),
    }
}
