//! Jenkins's pods, on a cluster.

use crate::common::{image, jenkinsfile};
use crate::kubernetes::backend;

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_a_pod_template_is_the_pod_and_its_containers_share_the_workspace() {
    let project = jenkinsfile(
        &r#"
podTemplate(cloud: 'lab', envVars: [envVar(key: 'ALL', value: 'shared')], volumes: [emptyDirVolume(mountPath: '/scratch')]) {
  podTemplate(containers: [
    containerTemplate(name: 'tools', image: 'dead/image', command: 'cat', ttyEnabled: true, runAsUser: '1000',
                      envVars: [envVar(key: 'WHO', value: 'tools')]),
  ], yaml: '''
    spec:
      containers:
      - {name: web, image: IMAGE, command: [httpd, -f, -p, 8080, -h, /etc]}
  ''') {
    node(POD_LABEL) {
      sh 'echo @@ own $ALL ${WHO-}; echo made > file; touch /scratch/seen'
      container('tools') {
        sh 'echo @@ $POD_CONTAINER $WHO $ALL $(id -u) $(cat file) $(ls /scratch); echo answered > reply'
        container('jnlp') { sh 'echo @@ $(id -u)' }
      }
      sh 'echo @@ $(cat reply) $(wget -qO- http://127.0.0.1:8080/passwd | cut -c-4)'
      try { container('absent') {} } catch (error) { echo "@@ ${error.message}" }
    }
  }
}"#
        .replace("IMAGE", &image()),
    );
    let output = project.run(&["--backend", &backend(), "--container", &format!("tools={}", image())]).code(0);
    let absent = "the pod has no container `absent`; to do without, add --container absent=none";
    assert_eq!(output.prints(), ["own shared", "tools tools shared 1000 made seen", "0", "answered root", absent]);
    output.says("the `cloud` of `podTemplate` has no effect");
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_a_declarative_agent_takes_its_pod_from_a_file_or_a_container_template() {
    let pod = format!(
        "\u{feff}kind: Pod\r\nspec:\r\n  containers:\r\n  - name: build\r\n    image: {}\r\n    env: [{{name: WHO, value: file}}]\r\n",
        image()
    );
    let project = jenkinsfile(
        &r#"pipeline {
  agent none
  stages {
    stage('File') {
      agent { kubernetes { yamlFile 'pod.yml'; defaultContainer 'build' } }
      steps { sh 'echo @@ $POD_CONTAINER $WHO $(ls pod.yml)' }
    }
    stage('Template') {
      agent { kubernetes { containerTemplate { name 'old'; image 'IMAGE'; command 'sleep'; args '99d' } } }
      steps { sh 'echo @@ $POD_CONTAINER; test -e fixed' }
    }
  }
}"#
        .replace("IMAGE", &image()),
    );
    let project = project.file("pod.yml", pod);
    assert_eq!(project.run(&["--backend", &backend()]).code(1).prints(), ["build file pod.yml", "old"]);
    project.write("fixed", "");
    assert_eq!(project.pipewright(&["resume", "--json"]).code(0).prints(), ["old"]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_a_pod_reaches_the_node_only_as_far_as_the_user_allows() {
    let project = jenkinsfile(
        "podTemplate(volumes: [hostPathVolume(hostPath: env.FOLDER, mountPath: '/node')]) {
           node(POD_LABEL) { sh 'echo @@ $(cat /node/word)' }
         }",
    );
    let project = project.file("word", "reached");
    let backend = backend();
    let arguments = ["--backend", &backend, "--var", &format!("FOLDER={}", project.root().display())];
    project.run(&arguments).code(1).says("sets `spec.volumes.hostPath.path`").says("machines.kubernetes.pod-fields");
    let project = project.user_settings("machines.kubernetes.pod-fields = ['spec.volumes.hostPath']");
    assert_eq!(project.run(&arguments).code(0).prints(), ["reached"]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn needs_kubernetes_a_secret_in_a_container_s_command_is_refused() {
    let project = jenkinsfile(
        "withCredentials([string(credentialsId: 'pin', variable: 'PIN')]) {
           podTemplate(containers: [containerTemplate(name: 'db', image: 'db', args: env.PIN)]) { node(POD_LABEL) {} }
         }",
    );
    project.run(&["--backend", &backend(), "-s", "pin=a-secret"]).code(1).says("`args` would show a secret");
}
