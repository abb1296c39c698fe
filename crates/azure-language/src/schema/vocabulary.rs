//! The keys that may stand at a place in a file, for completion.

use super::{deployment, jobs, resources, root, steps};
use crate::shortcuts::SHORTCUTS;

/// Returns the keys that a mapping may have.
///
/// `path` is the keys around the mapping, outermost first. `first` is the mapping's first key, if it has one yet.
pub fn keys(path: &[&str], first: Option<&str>) -> Vec<&'static str> {
    let lists: &[&[&str]] = match (path, first) {
        ([], _) => &[root::BODIES, root::KEYS, root::JOB_KEYS],
        (["parameters"], _) => &[&["name", "displayName", "type", "default", "values"]],
        ([.., "stages" | "jobs" | "phases" | "steps" | "variables"], Some("template")) | (["extends"], _) => {
            &[&["template", "parameters"]]
        }
        ([.., "stages"], None) => &[&["stage", "template"]],
        ([.., "stages"], _) => &[root::STAGE_KEYS],
        ([.., "jobs"], None) => &[&["job", "deployment", "template"]],
        ([.., "jobs"], Some("deployment")) => &[&["environment"], jobs::COMMON_KEYS, jobs::JOB_KEYS],
        ([.., "jobs"], _) => &[&["steps"], jobs::COMMON_KEYS, jobs::JOB_KEYS],
        ([.., "phases"], None) => &[&["phase", "template"]],
        ([.., "phases"], _) => &[&["phase", "steps", "queue"], jobs::COMMON_KEYS],
        ([.., "queue"], _) => &[jobs::QUEUE_KEYS],
        ([.., "steps"], None) => &[steps::KINDS, &["template"]],
        ([.., "steps"], Some(kind)) => {
            let shortcut = SHORTCUTS.iter().find(|shortcut| shortcut.key == kind);
            &[shortcut.map_or(&["inputs"], |shortcut| shortcut.keys), steps::COMMON_KEYS]
        }
        ([.., "steps", "target"], _) => &[&["container", "commands", "settableVariables"]],
        ([.., "variables"], None | Some("name")) => &[&["name", "value", "readonly", "group", "template"]],
        ([.., "pool"], _) => &[&["name", "vmImage", "demands"]],
        ([.., "workspace"], _) => &[&["clean"]],
        ([.., "container"], _) => &[resources::CONTAINER_KEYS],
        ([.., "strategy"], _) => &[&["matrix", "maxParallel", "parallel"], &deployment::STRATEGIES],
        ([.., "strategy", "runOnce" | "rolling" | "canary"], _) => &[deployment::HOOK_KEYS],
        ([.., "on"], _) => &[&["success", "failure"]],
        ([.., "runOnce" | "rolling" | "canary" | "on", _], _) => &[&["steps", "pool"]],
        (["resources"], _) => &[resources::KINDS],
        (["resources", "repositories"], _) => &[resources::REPOSITORY_KEYS],
        (["resources", "containers"], _) => &[&["container"], resources::CONTAINER_KEYS],
        (["resources", "pipelines"], _) => &[resources::PIPELINE_KEYS],
        (["trigger"], _) => &[&["branches", "paths", "tags", "batch"]],
        (["pr"], _) => &[&["branches", "paths", "drafts", "autoCancel"]],
        (["schedules"], _) => &[&["cron", "displayName", "branches", "always", "batch"]],
        (["trigger" | "pr" | "schedules", _], _) => &[&["include", "exclude"]],
        _ => &[],
    };
    lists.concat()
}
