use std::io::{BufRead, BufReader};
use std::process::Stdio;

use pipewright_testkit::{json, wait_until};

use crate::common::{self, command, image, pipeline};

pub fn backend() -> String {
    format!("kubernetes:{}", image())
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_an_artifact_from_here_is_tested_there() {
    common::builds_here_and_tests_there(&backend());
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_nothing_is_left_whatever_is_killed() {
    common::leaves_nothing_whatever_is_killed(&backend(), "kubectl", |folder| {
        !command("kubectl", &["get", "jobs,pods", "--output=name"]).contains(folder.rsplit('/').next().unwrap())
    });
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_a_sidecar_from_the_template_is_there_and_no_token_is() {
    let template = format!(
        "spec:\n  containers:\n  - {{name: web, image: {}, command: [httpd, -f, -p, '8080', -h, /etc]}}\n  terminationGracePeriodSeconds: 1",
        image()
    );
    let yaml = "steps:
- checkout: none
- bash: |
    for try in 1 2 3 4 5; do wget -qO- http://127.0.0.1:8080/os-release >/dev/null && echo @@ served && break; sleep 1; done
    test ! -e /var/run/secrets/kubernetes.io
";
    let project =
        pipeline(yaml).file("pod.yml", template).user_settings("machines.kubernetes.pod-template = 'pod.yml'");
    assert_eq!(project.run(&["--backend", &backend()]).code(0).prints(), ["served"]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_the_cluster_says_why_a_pod_does_not_start() {
    let project = pipeline("steps: [bash: 'true']");
    project.run(&["--backend", "kubernetes:127.0.0.1:1/absent"]).code(1).says("the pod cannot start").says("Pull");
    let project = project.user_settings("machines.kubernetes = { node-selector.gpu = 'none', start-seconds = 5 }");
    project.run(&["--backend", &backend()]).code(1).says("Unschedulable").says("node affinity/selector");
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_tasks_and_steps_move_their_files() {
    common::tasks_move_their_files(&backend());
    common::jenkins_steps_move_their_files(&backend());
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_a_pending_pod_goes_when_its_controller_is_killed() {
    let project = pipeline("steps: [bash: 'true']").user_settings("machines.kubernetes.node-selector.rack = 'absent'");
    let mut run = project.command(&["run", "--json", "--backend", &backend()]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("for its pod: Unschedulable")));
    run.kill().and_then(|()| run.wait()).unwrap();
    wait_until("it has gone", || !command("kubectl", &["get", "jobs,pods", "--output=json"]).contains("\"rack\""));
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_no_spec_has_a_secret() {
    let container = json!({"image": image(), "env": {"PIN": "$(pin)"}});
    let containers = format!("container: {container}\nservices: {{db: {container}}}");
    common::shows_no_secret(&backend(), &containers, || command("kubectl", &["get", "jobs,pods", "--output=json"]));
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_a_job_s_container_is_the_pod_and_its_service_a_sidecar() {
    let project = pipeline(
        &json!({
            "container": {"image": image(), "env": {"WORD": "given"}},
            "services": {"db": {"image": image(), "ports": ["5432"]}},
            "steps": [
                {"checkout": "none"},
                {"bash": "echo @@ $WORD $(agent.services.db.ports.5432) $(grep -w db /etc/hosts)"},
            ],
        })
        .to_string(),
    );
    assert_eq!(project.run(&["--backend", "kubernetes:unused"]).code(0).prints(), ["given 5432 127.0.0.1 db"]);
}

/// An init container hides all of the image but a static busybox, under the names of its tools.
#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_an_image_needs_no_git_no_bash_and_no_libc() {
    let tools = "cp /usr/bin/busybox /bare; for name in $(busybox --list); do ln -s busybox /bare/$name; done; :";
    let mount = |volume: &str, path: &str| json!({"name": volume, "mountPath": path});
    let hidden = [mount("bare", "/usr/bin"), mount("none", "/usr/lib"), mount("none", "/usr/lib64")];
    let template = json!({"spec": {
        "volumes": [{"name": "bare", "emptyDir": {}}, {"name": "none", "emptyDir": {}}],
        "initContainers": [
            {"name": "strip", "image": image(), "command": ["sh", "-c", tools], "volumeMounts": [mount("bare", "/bare")]},
        ],
        "containers": [{"name": "job", "volumeMounts": hidden}],
    }});
    let project = common::jenkinsfile(
        "node { checkout scm; sh 'echo @@ $(which git bash) $(cat word); touch built'; sh 'sh check.sh' }",
    );
    let project = project.file("word", "edited").file("check.sh", "exit 1").file("../pod.json", template.to_string());
    let project = project.user_settings("machines.kubernetes.pod-template = '../pod.json'");
    assert_eq!(project.run(&["--backend", &backend()]).code(1).prints(), ["edited"]);
    project.write("check.sh", "test -e built -a ! -e word && echo @@ mended");
    std::fs::remove_file(project.root().join("word")).unwrap();
    assert_eq!(project.pipewright(&["resume", "--json"]).code(0).prints(), ["mended"]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_the_shipped_role_is_enough() {
    let namespace = format!("least-{}", std::process::id());
    let kubectl = |line: &str| command("kubectl", &[vec!["-n", &namespace], line.split(' ').collect()].concat());
    kubectl(&format!("create namespace {namespace}"));
    kubectl("create serviceaccount ci");
    let mut config: pipewright_testkit::Value =
        kubectl("config view --minify --flatten --output=json").parse().unwrap();
    config["users"][0]["user"] = json!({"token": kubectl("create token ci").trim()});
    let settings = format!("machines.kubernetes.namespace = '{namespace}'");
    let project = common::jenkinsfile(&format!(
        "withCredentials([string(credentialsId: 'pin', variable: 'PIN')]) {{
           podTemplate(containers: [containerTemplate(name: 'db', image: '{}', envVars: [envVar(key: 'P', value: env.PIN)])]) {{
             node(POD_LABEL) {{ container('db') {{ sh 'echo @@ ${{#P}}' }} }}
         }} }}",
        image()
    ));
    let project = project.file("../kubeconfig", config.to_string()).user_settings(&settings);
    let kubeconfig = project.scratch().join("kubeconfig");
    let project = project.env("KUBECONFIG", kubeconfig);
    let run = || project.run(&["--backend", &backend(), "-s", "pin=nine-long"]);
    run().code(1).says("forbidden");

    let role = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/kubernetes-rbac.yaml");
    command("kubectl", &["-n", &namespace, "create", "--filename", role]);
    kubectl(&format!("create rolebinding ci --role=pipewright --serviceaccount={namespace}:ci"));
    assert_eq!(run().code(0).prints(), ["9"]);
    wait_until("all has gone", || kubectl("get jobs,pods,secrets --output=name").is_empty());
    kubectl(&format!("delete namespace {namespace} --wait=false"));
}

/// With the real `kubectl` and no kubeconfig, but with the files and the variables that the kubelet gives a pod.
#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_a_pods_service_account_is_enough() {
    let project = pipeline("steps: [bash: echo @@ ran]");
    command(
        "kubectl",
        &["apply", "--filename", concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/kubernetes-rbac.yaml")],
    );
    project.shell(
        "set -e; mkdir ../account; cd ../account
        kubectl create serviceaccount in-pod
        kubectl create rolebinding in-pod --role=pipewright --serviceaccount=default:in-pod
        kubectl create token in-pod > token
        printf default > namespace
        kubectl config view --minify --flatten --output='jsonpath={.clusters[0].cluster.certificate-authority-data}' |
          base64 -d > ca.crt",
    );
    let server = command("kubectl", &["config", "view", "--minify", "--output=jsonpath={.clusters[0].cluster.server}"]);
    let (host, port) = server.trim().trim_start_matches("https://").rsplit_once(':').unwrap();

    let mut in_pod = project.program("bwrap");
    in_pod.env_remove("KUBECONFIG").env("KUBERNETES_SERVICE_HOST", host).env("KUBERNETES_SERVICE_PORT", port);
    in_pod.args(["--dev-bind", "/", "/", "--tmpfs", "/run", "--ro-bind"]).arg(project.scratch().join("account"));
    in_pod.arg("/run/secrets/kubernetes.io/serviceaccount").arg(project.binary());
    let output = in_pod.args(["run", "--json", "--backend", &backend()]).output().unwrap();
    assert_eq!(pipewright_testkit::Output::from(output).code(0).prints(), ["ran"]);
}
