use crate::common::{self, command, pipeline};

fn image() -> String {
    std::env::var("PIPEWRIGHT_TEST_IMAGE").unwrap_or_else(|_| "testbed/base".into())
}

fn backend() -> String {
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
