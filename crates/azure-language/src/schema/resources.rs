//! Repositories, containers and the other resources.

use pipewright_source::Diagnostic;

use super::{Reader, field, is_incomplete};
use crate::{Container, Node, RepositoryResource, Resources};

pub(super) const KINDS: &[&str] = &["repositories", "containers", "pipelines", "builds", "packages", "webhooks"];
pub(super) const CHECKOUT_KEYS: &[&str] = &["clean", "fetchDepth", "lfs", "submodules"];
pub(super) const REPOSITORY_KEYS: &[&str] =
    &["repository", "type", "name", "ref", "endpoint", "trigger", "checkoutOptions"];
pub(super) const CONTAINER_KEYS: &[&str] =
    &["image", "endpoint", "env", "options", "ports", "volumes", "mapDockerSocket", "mountReadOnly"];
pub(super) const REGISTRY_KEYS: &[&str] =
    &["container", "type", "trigger", "azureSubscription", "resourceGroup", "registry", "repository", "localImage"];
pub(super) const PIPELINE_KEYS: &[&str] = &["pipeline", "project", "source", "version", "branch", "tags", "trigger"];

impl Reader<'_> {
    pub(super) fn resources(&mut self, root: &Node) -> Resources {
        let mut resources = Resources::default();
        let mut complete = !self.open_ended && !is_incomplete(root);
        if let Some(node) = root.get("resources") {
            complete &= !is_incomplete(node);
            self.within(node, |this| match node.items() {
                Some(items) => items.iter().for_each(|item| this.legacy_resource(item, &mut resources)),
                None => this.resources_by_kind(node, &mut resources),
            });
        }
        self.repositories = complete.then(|| resources.repositories.iter().map(|it| it.alias.clone()).collect());
        resources
    }

    fn legacy_resource(&mut self, item: &Node, resources: &mut Resources) {
        match self.kind(item, "a resource in a list", &["repo", "container"]) {
            Some("repo") => {
                self.keys(item, "`repo`", &[&["repo"], CHECKOUT_KEYS]);
                self.checkout_defaults(item, resources);
            }
            Some(_) => resources.containers.extend(self.container_resource(item)),
            None => {}
        }
    }

    fn checkout_defaults(&mut self, item: &Node, resources: &mut Resources) {
        for (key, value) in self.entries(item).filter(|(key, _)| CHECKOUT_KEYS.contains(&key.key())) {
            resources.checkout_defaults.extend(self.text(key).zip(self.text(value)));
        }
    }

    fn resources_by_kind(&mut self, node: &Node, resources: &mut Resources) {
        self.keys(node, "`resources`", &[KINDS]);
        for item in self.list(field(node, "repositories")) {
            self.keys(item, "a repository", &[REPOSITORY_KEYS, CHECKOUT_KEYS]);
            let Some(alias) = self.alias(item, "repository") else { continue };
            if alias.eq_ignore_ascii_case("self") {
                self.checkout_defaults(item, resources);
                continue;
            }
            let kind = self.choice(item, "type", &["git", "github", "githubenterprise", "bitbucket"]).unwrap_or("git");
            let name = self.text_field(item, "name").map_or_else(|| alias.to_string(), |name| name.to_string());
            let reference = self.text_field(item, "ref").map(|reference| reference.to_string());
            resources.repositories.push(RepositoryResource { alias, kind: kind.into(), name, reference });
        }
        for item in self.list(field(node, "containers")) {
            resources.containers.extend(self.container_resource(item));
        }
        for item in self.list(field(node, "pipelines")) {
            self.keys(item, "a pipeline resource", &[PIPELINE_KEYS]);
            resources.pipelines.extend(self.alias(item, "pipeline"));
        }
    }

    fn alias(&mut self, item: &Node, key: &str) -> Option<crate::Text> {
        if item.entries().is_some() && item.get(key).is_none() && !is_incomplete(item) {
            self.report(Diagnostic::error(format!("this resource needs `{key}: ALIAS`")).at(&item.span));
        }
        self.text_field(item, key)
    }

    fn container_resource(&mut self, item: &Node) -> Option<Container> {
        self.keys(item, "a container", &[CONTAINER_KEYS, REGISTRY_KEYS]);
        let alias = self.alias(item, "container")?.to_string();
        Some(Container { alias, ..self.container(item, field(item, "image").or_else(|| field(item, "repository")))? })
    }

    /// An alias, an image, or a mapping.
    pub(super) fn job_container(&mut self, node: &Node) -> Option<Container> {
        if node.entries().is_none() {
            return self.container(node, Some(node));
        }
        self.keys(node, "a container", &[CONTAINER_KEYS, &["alias"]]);
        self.container(node, field(node, "image").or_else(|| field(node, "alias")))
    }

    fn container(&mut self, node: &Node, image: Option<&Node>) -> Option<Container> {
        if image.is_none() && node.get("image").is_none() && !is_incomplete(node) {
            self.report(Diagnostic::error("a container needs an `image`").at(&node.span));
        }
        Some(Container {
            alias: String::new(),
            options: self.text_field(node, "options"),
            env: self.pairs(field(node, "env")),
            ports: self.texts(field(node, "ports")),
            volumes: self.texts(field(node, "volumes")),
            map_docker_socket: self.flag(node, "mapDockerSocket").unwrap_or(false),
            image: self.dynamic(image?)?,
        })
    }
}
