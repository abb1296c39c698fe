//! The arguments of `podTemplate` and `containerTemplate` as Pod manifests, as the Kubernetes plugin makes them.

use pipewright_groovy::Value;
use serde_json::{Value as Json, json};

use super::call::{class_of, member};

/// The arguments that get no notice. `name` and the last two concern only Jenkins's own bookkeeping and agent.
const OF_A_POD: &str = "label yaml yamlMergeStrategy agentContainer containers volumes envVars annotations \
    imagePullSecrets nodeSelector serviceAccount hostNetwork runAsUser runAsGroup supplementalGroups schedulerName \
    name showRawYaml agentInjection";
const OF_A_CONTAINER: &str = "$class name image command args ttyEnabled alwaysPullImage workingDir envVars ports \
    privileged runAsUser runAsGroup resourceRequestCpu resourceRequestMemory resourceRequestEphemeralStorage \
    resourceLimitCpu resourceLimitMemory resourceLimitEphemeralStorage";

/// Makes one manifest for each template. `say` is told of each argument that has no effect.
pub fn of(templates: &[Value], own_container: &str, say: &dyn Fn(&str)) -> Vec<String> {
    let all = |name| templates.iter().flat_map(move |template| list(template, name));
    let (volumes, mounts): (Vec<_>, Vec<_>) =
        all("volumes").enumerate().filter_map(|(at, it)| volume(at, &it, say)).unzip();
    let shared_env: Vec<_> = all("envVars").map(|it| variable(&it)).collect();
    let manifest = |template: &Value| {
        mention_unused(template, "podTemplate", OF_A_POD, say);
        let described = list(template, "containers").into_iter().map(|it| {
            mention_unused(&it, "containerTemplate", OF_A_CONTAINER, say);
            container(&it, &shared_env, &mounts)
        });
        let own = json!({"name": own_container, "env": shared_env, "volumeMounts": mounts});
        pod(template, [own].into_iter().chain(described).collect(), &volumes).to_string()
    };
    templates.iter().map(manifest).collect()
}

fn mention_unused(arguments: &Value, step: &str, used: &str, say: &dyn Fn(&str)) {
    for (name, _) in arguments.as_map().map(|map| map.entries()).unwrap_or_default() {
        let is_given = |name: &&str| !member(arguments, name).is_null() && member(arguments, name).as_str() != Some("");
        if let Some(name) = name.as_str().filter(is_given).filter(|name| !used.split(' ').any(|it| it == *name)) {
            say(&format!("the `{name}` of `{step}` has no effect; see [machines.kubernetes] in pipewright.toml"));
        }
    }
}

fn text(of: &Value, name: &str) -> Option<String> {
    Some(member(of, name)).filter(|it| !it.is_null())?.scalar_text().map(String::from).filter(|text| !text.is_empty())
}

fn number(of: &Value, name: &str) -> Option<i64> {
    text(of, name)?.trim().parse().ok()
}

fn flag(of: &Value, name: &str) -> Option<bool> {
    text(of, name)?.parse().ok()
}

/// A single item counts as a list of one.
fn list(of: &Value, name: &str) -> Vec<Value> {
    match member(of, name) {
        Value::Null => Vec::new(),
        several if several.is_sequence() => several.elements(),
        one => vec![one],
    }
}

fn pod(template: &Value, containers: Vec<Json>, volumes: &[Json]) -> Json {
    let parts =
        |name| text(template, name).map(|all| all.split(',').map(|it| it.trim().to_string()).collect::<Vec<_>>());
    let selector = parts("nodeSelector").unwrap_or_default();
    let selector: Json = selector.iter().filter_map(|pair| pair.split_once('=')).collect();
    let groups =
        parts("supplementalGroups").map(|all| all.iter().filter_map(|it| it.parse::<i64>().ok()).collect::<Json>());
    let annotations = list(template, "annotations");
    let annotations =
        annotations.iter().filter_map(|it| Some((text(it, "key")?, text(it, "value").unwrap_or_default())));
    let pull_secrets = list(template, "imagePullSecrets");
    let pull_secrets =
        pull_secrets.iter().map(|it| json!({"name": it.as_str().map(String::from).or(text(it, "name"))}));
    json!({
        "metadata": {"annotations": Some(annotations.collect::<Json>()).filter(|all| *all != json!({}))},
        "spec": {
            "containers": containers,
            "volumes": volumes,
            "nodeSelector": selector,
            "imagePullSecrets": pull_secrets.collect::<Json>(),
            "serviceAccountName": text(template, "serviceAccount"),
            "schedulerName": text(template, "schedulerName"),
            "hostNetwork": flag(template, "hostNetwork"),
            "securityContext": {
                "runAsUser": number(template, "runAsUser"),
                "runAsGroup": number(template, "runAsGroup"),
                "supplementalGroups": groups,
            },
        },
    })
}

fn container(template: &Value, shared_env: &[Json], mounts: &[Json]) -> Json {
    let words = |name| text(template, name).map(|line| shlex::split(&line).unwrap_or_else(|| vec![line]));
    let amounts = |kind: &str| {
        let amount = |of: &str| text(template, &format!("resource{kind}{of}"));
        json!({"cpu": amount("Cpu"), "memory": amount("Memory"), "ephemeral-storage": amount("EphemeralStorage")})
    };
    let port = |it: &Value| json!({"name": text(it, "name"), "containerPort": number(it, "containerPort"), "hostPort": number(it, "hostPort")});
    json!({
        "name": text(template, "name"),
        "image": text(template, "image"),
        "imagePullPolicy": (flag(template, "alwaysPullImage") == Some(true)).then_some("Always"),
        "command": words("command"),
        "args": words("args"),
        "tty": flag(template, "ttyEnabled"),
        "workingDir": text(template, "workingDir"),
        "env": shared_env.iter().cloned().chain(list(template, "envVars").iter().map(variable)).collect::<Json>(),
        "ports": list(template, "ports").iter().map(port).collect::<Json>(),
        "volumeMounts": mounts,
        "resources": {"requests": amounts("Request"), "limits": amounts("Limit")},
        "securityContext": {
            "privileged": flag(template, "privileged"),
            "runAsUser": number(template, "runAsUser"),
            "runAsGroup": number(template, "runAsGroup"),
        },
    })
}

fn variable(described: &Value) -> Json {
    let from_secret = text(described, "secretName").map(|secret| {
        json!({"secretKeyRef": {"name": secret, "key": text(described, "secretKey"), "optional": flag(described, "optional")}})
    });
    json!({"name": text(described, "key"), "value": text(described, "value"), "valueFrom": from_secret})
}

/// The volume, and where containers mount it.
fn volume(position: usize, described: &Value, say: &dyn Fn(&str)) -> Option<(Json, Json)> {
    let name = format!("volume-{position}");
    let get = |name| text(described, name);
    let read_only = flag(described, "readOnly");
    let optional = flag(described, "optional");
    let (kind, source) = match class_of(described).as_str() {
        "emptyDirVolume" => {
            ("emptyDir", json!({"medium": (flag(described, "memory") == Some(true)).then_some("Memory")}))
        }
        "hostPathVolume" => ("hostPath", json!({"path": get("hostPath")})),
        "secretVolume" => (
            "secret",
            json!({"secretName": get("secretName"), "defaultMode": number(described, "defaultMode"), "optional": optional}),
        ),
        "configMapVolume" => ("configMap", json!({"name": get("configMapName"), "optional": optional})),
        "persistentVolumeClaim" => ("persistentVolumeClaim", json!({"claimName": get("claimName")})),
        "nfsVolume" => ("nfs", json!({"server": get("serverAddress"), "path": get("serverPath")})),
        other => {
            say(&format!("a `{other}` is not supported, and so is not mounted"));
            return None;
        }
    };
    let mount = json!({"name": name, "mountPath": get("mountPath"), "subPath": get("subPath"), "readOnly": read_only});
    Some((json!({"name": name, kind: source}), mount))
}
