//! What a pipeline may put in its pod. Unless the user allows more, nothing in it reaches the node, the cluster's API,
//! or what others keep in the namespace.

use pipewright_config::MachineSettings;
use serde_json::Value;

use super::json::{items, leaves};
use super::manifest::{JOB_CONTAINER, SHARED_VOLUME};
use super::parts::PodParts;

/// Fields that every pipeline may set, even a fork's pull request. Each entry covers all the fields below it.
const BASIC_FIELDS: [&str; 20] = [
    "spec.containers.name",
    "spec.containers.image",
    "spec.containers.imagePullPolicy",
    "spec.containers.command",
    "spec.containers.args",
    "spec.containers.tty",
    "spec.containers.stdin",
    "spec.containers.workingDir",
    "spec.containers.env.name",
    "spec.containers.env.value",
    "spec.containers.ports.name",
    "spec.containers.ports.containerPort",
    "spec.containers.ports.protocol",
    "spec.restartPolicy",
    "apiVersion",
    "kind",
    "metadata.name",
    "metadata.generateName",
    // The settings choose the namespace and the Job's deadline, whatever these say.
    "metadata.namespace",
    "spec.activeDeadlineSeconds",
];

/// Further fields that reach nothing outside the pod. A fork's pull request may not set them.
const HARMLESS_FIELDS: [&str; 32] = [
    "metadata.labels",
    "spec.affinity",
    "spec.nodeSelector",
    "spec.tolerations",
    "spec.hostAliases",
    "spec.hostname",
    "spec.imagePullSecrets",
    "spec.terminationGracePeriodSeconds",
    "spec.securityContext.runAsUser",
    "spec.securityContext.runAsGroup",
    "spec.securityContext.runAsNonRoot",
    "spec.securityContext.fsGroup",
    "spec.securityContext.supplementalGroups",
    "spec.volumes.name",
    "spec.volumes.emptyDir",
    "spec.containers.resources.requests",
    "spec.containers.resources.limits",
    "spec.containers.env.valueFrom.fieldRef",
    "spec.containers.env.valueFrom.resourceFieldRef",
    "spec.containers.securityContext.runAsUser",
    "spec.containers.securityContext.runAsGroup",
    "spec.containers.securityContext.runAsNonRoot",
    "spec.containers.securityContext.readOnlyRootFilesystem",
    "spec.containers.securityContext.capabilities.drop",
    "spec.containers.volumeMounts.name",
    "spec.containers.volumeMounts.mountPath",
    "spec.containers.volumeMounts.subPath",
    "spec.containers.volumeMounts.readOnly",
    "spec.containers.restartPolicy",
    "spec.containers.livenessProbe",
    "spec.containers.readinessProbe",
    "spec.containers.startupProbe",
];

/// Rewrites a path below `initContainers` as one below `containers`, since the same rules hold for both.
fn normalize(path: &str) -> String {
    path.replacen("spec.initContainers", "spec.containers", 1)
}

/// Whether the dotted `path` is `field` or lies below it.
fn is_within(path: &str, field: &str) -> bool {
    path.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Refuses a pod that sets a field which is not allowed. The error completes the sentence "the pipeline's pod …".
pub fn check_fields(pod: &Value, settings: &MachineSettings) -> Result<(), String> {
    let is_fork = settings.confinement.as_ref().is_some_and(|it| it.plain_containers);
    let mut refused = Vec::new();
    for (path, value) in leaves(pod) {
        let path = normalize(&path);
        let is_allowed = is_always_allowed(&path, value) || (!is_fork && is_allowed_if_trusted(&path, settings));
        if !is_allowed {
            refused.push(format!("`{path}`"));
        }
    }
    if refused.is_empty() {
        return Ok(());
    }
    refused.sort();
    refused.dedup();
    let fix = if is_fork {
        "which a fork's pull request may not"
    } else {
        "which may reach outside the pod; to allow a field, list it in `machines.kubernetes.pod-fields`"
    };
    Err(format!("sets {}, {fix}", refused.join(", ")))
}

/// Whether even a fork's pull request may give the field at `path` this value.
fn is_always_allowed(path: &str, value: &Value) -> bool {
    let is_unused = value.is_null() || *value == false;
    let is_stricter = path.ends_with("Profile.type") && *value == "RuntimeDefault";
    let is_empty_section =
        value.is_object() && BASIC_FIELDS.iter().chain(&HARMLESS_FIELDS).any(|field| is_within(field, path));
    is_unused || is_stricter || is_empty_section || is_within_any(path, &BASIC_FIELDS)
}

/// Whether a pipeline that is not from a fork may set the field at `path`.
fn is_allowed_if_trusted(path: &str, settings: &MachineSettings) -> bool {
    // The node itself makes a probe's request, to whichever host the probe names.
    let is_probe_host = path.contains("Probe.") && path.ends_with(".host");
    let is_harmless = is_within_any(path, &HARMLESS_FIELDS) && !is_probe_host;
    let is_granted = settings.kubernetes.pod_fields.iter().any(|field| is_within(path, &normalize(field)));
    is_harmless || is_granted
}

fn is_within_any(path: &str, fields: &[&str]) -> bool {
    fields.iter().any(|field| is_within(path, field))
}

/// Refuses names with which the pipeline could take over a container or a volume of the user's template, or of
/// pipewright's own. The error completes the sentence "the pipeline's pod …".
pub fn check_names(pod: &PodParts, template: &PodParts) -> Result<(), String> {
    let extra_containers = || pod.init_containers.iter().chain(&pod.sidecars);
    if extra_containers().any(|container| !container["name"].is_string()) {
        return Err("has a container with no name".into());
    }
    for container in extra_containers() {
        let name = &container["name"];
        if *name == JOB_CONTAINER || template.containers().any(|other| other["name"] == *name) {
            return Err(format!("has a container {name}, a name that is taken"));
        }
    }
    for volume in items(&pod.spec["volumes"]) {
        let name = &volume["name"];
        let is_reserved = name.as_str().is_some_and(|name| name.starts_with(SHARED_VOLUME));
        if has_volume(template, name) || is_reserved {
            return Err(format!("has a volume {name}, a name that is taken"));
        }
    }
    for mount in pod.containers().flat_map(|container| items(&container["volumeMounts"])) {
        let name = &mount["name"];
        if !has_volume(pod, name) {
            return Err(format!("mounts {name}, which is not among its volumes"));
        }
    }
    Ok(())
}

fn has_volume(pod: &PodParts, name: &Value) -> bool {
    items(&pod.spec["volumes"]).any(|volume| volume["name"] == *name)
}

#[cfg(test)]
mod tests {
    use pipewright_config::Confinement;
    use pipewright_model::PodSpec;
    use serde_json::json;

    use super::*;

    fn refusal(spec: &str, settings: &MachineSettings) -> String {
        let pod = PodSpec { manifests: vec![format!("spec: {spec}")], own_container: "jnlp".into() };
        let mut template = PodParts::from_template(&settings.kubernetes).unwrap();
        template.sidecars = vec![json!({"name": "proxy"})];
        template.spec = json!({"volumes": [{"name": "socket"}]});
        PodParts::from_pipeline(Some(&pod), &template, settings).err().unwrap_or_default()
    }

    #[test]
    fn what_reaches_outside_the_pod_is_refused_by_name() {
        for (spec, named) in [
            ("{containers: [{securityContext: {privileged: true}}]}", "securityContext.privileged"),
            ("{initContainers: [{securityContext: {capabilities: {add: [SYS_ADMIN]}}}]}", "capabilities.add"),
            ("{volumes: [{name: a, hostPath: {path: /}}]}", "spec.volumes.hostPath.path"),
            ("{volumes: [{name: a, secret: {}}]}", "spec.volumes.secret"),
            ("{hostPID: true, hostNetwork: true}", "`spec.hostNetwork`, `spec.hostPID`"),
            ("{serviceAccountName: admin}", "serviceAccountName"),
            ("{automountServiceAccountToken: true}", "automountServiceAccountToken"),
            ("{containers: [{env: [{name: A, valueFrom: {secretKeyRef: {name: s}}}]}]}", "secretKeyRef"),
            ("{containers: [{ports: [{containerPort: 80, hostPort: 80}]}]}", "hostPort"),
            ("{containers: [{livenessProbe: {httpGet: {host: other}}}]}", "httpGet.host"),
            ("{containers: [{name: proxy}]}", "container \"proxy\""),
            ("{containers: [{name: a, volumeMounts: [{name: socket, mountPath: /s}]}]}", "mounts \"socket\""),
            ("{containers: [{name: jnlp, volumeMounts: [{name: socket}]}]}", "mounts \"socket\""),
            ("{containers: [{image: a}]}", "no name"),
            ("[]", "not a Pod's manifest"),
            ("{volumes: [{name: socket}]}", "volume \"socket\""),
        ] {
            let refusal = refusal(spec, &MachineSettings::default());
            assert!(refusal.contains(named), "{spec}: {refusal}");
        }
    }

    #[test]
    fn the_user_may_allow_a_field_but_not_to_a_fork() {
        let spec =
            "{hostNetwork: false, containers: [{name: a, resources: {}}], volumes: [{name: v, hostPath: {path: /}}]}";
        let mut settings = MachineSettings::default();
        settings.kubernetes.pod_fields = vec!["spec.volumes.hostPath".into()];
        assert_eq!(refusal(spec, &settings), "");
        settings.confinement = Some(Confinement { plain_containers: true, ..Default::default() });
        assert!(refusal(spec, &settings).contains("a fork's pull request may not"));
        assert_eq!(refusal("{containers: [{name: a, image: b, command: [cat], tty: true}]}", &settings), "");
    }
}
