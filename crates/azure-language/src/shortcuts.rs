//! Steps such as `script:` stand for tasks. This rewrites them as Azure does before a template sees them.

use crate::{Node, Value};

/// Azure knows these two tasks only by their ids.
pub(crate) const CHECKOUT_TASK: &str = "6d15af64-176c-496d-b583-fd2ae21d4df4@1";
pub(crate) const DOWNLOAD_TASK: &str = "30f35852-3f7e-4c0c-9a88-e127b4f97211@1";

pub(crate) struct Shortcut {
    pub key: &'static str,
    pub task: &'static str,
    /// The input that takes the key's own value.
    pub input: &'static str,
    /// The inputs that the shortcut always sets, with their values.
    pub fixed: &'static [(&'static str, &'static str)],
    /// The step's other keys that become inputs.
    pub keys: &'static [&'static str],
}

const SCRIPT_KEYS: &[&str] = &["workingDirectory", "failOnStderr"];
const POWERSHELL_KEYS: &[&str] = &["workingDirectory", "failOnStderr", "errorActionPreference", "ignoreLASTEXITCODE"];
const CHECKOUT_KEYS: &[&str] = &[
    "clean",
    "fetchDepth",
    "fetchFilter",
    "fetchTags",
    "lfs",
    "path",
    "persistCredentials",
    "sparseCheckoutDirectories",
    "sparseCheckoutPatterns",
    "submodules",
    "workspaceRepo",
];
const INLINE: (&str, &str) = ("targetType", "inline");

pub(crate) static SHORTCUTS: [Shortcut; 10] = [
    Shortcut { key: "script", task: "CmdLine@2", input: "script", fixed: &[], keys: SCRIPT_KEYS },
    Shortcut { key: "bash", task: "Bash@3", input: "script", fixed: &[INLINE], keys: SCRIPT_KEYS },
    Shortcut { key: "powershell", task: "PowerShell@2", input: "script", fixed: &[INLINE], keys: POWERSHELL_KEYS },
    Shortcut {
        key: "pwsh",
        task: "PowerShell@2",
        input: "script",
        fixed: &[INLINE, ("pwsh", "true")],
        keys: POWERSHELL_KEYS,
    },
    Shortcut { key: "checkout", task: CHECKOUT_TASK, input: "repository", fixed: &[], keys: CHECKOUT_KEYS },
    Shortcut { key: "download", task: DOWNLOAD_TASK, input: "alias", fixed: &[], keys: &["artifact", "patterns"] },
    Shortcut { key: "publish", task: "PublishPipelineArtifact@1", input: "path", fixed: &[], keys: &["artifact"] },
    Shortcut {
        key: "downloadBuild",
        task: "DownloadBuild@0",
        input: "alias",
        fixed: &[],
        keys: &["artifact", "path", "patterns", "inputs"],
    },
    Shortcut { key: "getPackage", task: "DownloadPackage@1", input: "definition", fixed: &[], keys: &["path"] },
    Shortcut { key: "reviewApp", task: "ReviewApp@0", input: "resourceName", fixed: &[], keys: &[] },
];

pub(crate) fn shortcut_of(step: &Node) -> Option<&'static Shortcut> {
    let (first, _) = step.entries()?.first()?;
    SHORTCUTS.iter().find(|shortcut| shortcut.key == first.key())
}

/// Rewrites a shortcut as a `task:` with `inputs:`. Any other step is returned unchanged.
pub(crate) fn as_task(step: &Node) -> Node {
    let Some(shortcut) = shortcut_of(step) else { return step.clone() };
    let Some([(first, value), rest @ ..]) = step.entries() else { return step.clone() };
    let scalar = |text: &str| first.with_value(text.into());
    let mut inputs: Vec<_> = shortcut.fixed.iter().map(|(name, value)| (scalar(name), scalar(value))).collect();
    inputs.push((scalar(shortcut.input), value.clone()));
    let mut entries = vec![(scalar("task"), scalar(shortcut.task))];
    for (key, value) in rest {
        match key.key() {
            name if !shortcut.keys.contains(&name) => entries.push((key.clone(), value.clone())),
            "inputs" => inputs.extend_from_slice(value.entries().unwrap_or_default()),
            "artifact" if shortcut.key == "publish" => {
                inputs.push((key.with_value("artifactName".into()), value.clone()))
            }
            _ => inputs.push((key.clone(), value.clone())),
        }
    }
    entries.push((scalar("inputs"), first.with_value(Value::object(inputs))));
    step.with_value(Value::object(entries))
}
