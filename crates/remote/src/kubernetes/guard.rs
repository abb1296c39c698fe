//! What a pipeline may put in its pod. Unless the user allows more, nothing in it reaches the node, the cluster's API,
//! or what others keep in the namespace.

use pipewright_config::MachineSettings;
use serde_json::Value;

use super::json::{items, leaves};
use super::manifest::{OWN_CONTAINER, SHARED_VOLUME};
use super::parts::Parts;

/// Fields that a fork's pull request may set too. Each stands for all that is below it.
const PLAIN: [&str; 20] = [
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

const HARMLESS: [&str; 32] = [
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

/// The rules for `containers` hold for `initContainers` too.
fn general(path: &str) -> String {
    path.replacen("spec.initContainers", "spec.containers", 1)
}

fn is_within(path: &str, field: &str) -> bool {
    path.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// An error completes "the pipeline's pod …".
pub fn check_fields(pod: &Value, settings: &MachineSettings) -> Result<(), String> {
    let is_fork = settings.confinement.as_ref().is_some_and(|it| it.plain_containers);
    let is_allowed = |path: &str, value: &Value| {
        let among = |fields: &[&str]| fields.iter().any(|field| is_within(path, field));
        // The node itself makes a probe's request, to whichever host that names.
        let is_harmless = among(&HARMLESS) && !(path.contains("Probe.") && path.ends_with(".host"));
        let is_granted = settings.kubernetes.pod_fields.iter().any(|field| is_within(path, &general(field)));
        let is_unused = value.is_null() || *value == false;
        let is_stricter = path.ends_with("Profile.type") && *value == "RuntimeDefault";
        let is_empty_section = value.is_object() && PLAIN.iter().chain(&HARMLESS).any(|field| is_within(field, path));
        is_unused || is_stricter || is_empty_section || among(&PLAIN) || !is_fork && (is_harmless || is_granted)
    };
    let mut refused: Vec<_> = leaves(pod).into_iter().map(|(path, value)| (general(&path), value)).collect();
    refused.retain(|(path, value)| !is_allowed(path, value));
    if !refused.is_empty() {
        let mut paths: Vec<_> = refused.into_iter().map(|(path, _)| format!("`{path}`")).collect();
        paths.sort();
        paths.dedup();
        let fix = match is_fork {
            true => "which a fork's pull request may not",
            false => "which may reach outside the pod; to allow a field, list it in `machines.kubernetes.pod-fields`",
        };
        return Err(format!("sets {}, {fix}", paths.join(", ")));
    }
    Ok(())
}

/// By a name alone, the pipeline could take over a container or a volume of the user's template, or of pipewright's.
pub fn check_names(pod: &Parts, site: &Parts) -> Result<(), String> {
    let has_volume = |pod: &Parts, of: &Value| items(&pod.spec["volumes"]).any(|volume| volume["name"] == of["name"]);
    if pod.preparing.iter().chain(&pod.sidecars).any(|container| !container["name"].is_string()) {
        return Err("has a container with no name".into());
    }
    let is_taken =
        |it: &&Value| it["name"] == OWN_CONTAINER || site.containers().any(|other| other["name"] == it["name"]);
    if let Some(taken) = pod.preparing.iter().chain(&pod.sidecars).find(is_taken) {
        return Err(format!("has a container {}, a name that is taken", taken["name"]));
    }
    let is_reserved = |volume: &Value| volume["name"].as_str().is_some_and(|name| name.starts_with(SHARED_VOLUME));
    if let Some(taken) = items(&pod.spec["volumes"]).find(|volume| has_volume(site, volume) || is_reserved(volume)) {
        return Err(format!("has a volume {}, a name that is taken", taken["name"]));
    }
    match pod.containers().flat_map(|it| items(&it["volumeMounts"])).find(|mount| !has_volume(pod, mount)) {
        Some(foreign) => Err(format!("mounts {}, which is not among its volumes", foreign["name"])),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use pipewright_config::Confinement;
    use pipewright_model::PodSpec;
    use serde_json::json;

    use super::*;

    fn verdict(spec: &str, settings: &MachineSettings) -> String {
        let pod = PodSpec { manifests: vec![format!("spec: {spec}")], own_container: "jnlp".into() };
        let mut site = Parts::of_the_site(&settings.kubernetes).unwrap();
        (site.sidecars, site.spec) = (vec![json!({"name": "proxy"})], json!({"volumes": [{"name": "socket"}]}));
        Parts::of_the_pipeline(Some(&pod), &site, settings).err().unwrap_or_default()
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
            let verdict = verdict(spec, &MachineSettings::default());
            assert!(verdict.contains(named), "{spec}: {verdict}");
        }
    }

    #[test]
    fn the_user_may_allow_a_field_but_not_to_a_fork() {
        let spec =
            "{hostNetwork: false, containers: [{name: a, resources: {}}], volumes: [{name: v, hostPath: {path: /}}]}";
        let mut settings = MachineSettings::default();
        settings.kubernetes.pod_fields = vec!["spec.volumes.hostPath".into()];
        assert_eq!(verdict(spec, &settings), "");
        settings.confinement = Some(Confinement { tools: "tools".into(), plain_containers: true });
        assert!(verdict(spec, &settings).contains("a fork's pull request may not"));
        assert_eq!(verdict("{containers: [{name: a, image: b, command: [cat], tty: true}]}", &settings), "");
    }
}
