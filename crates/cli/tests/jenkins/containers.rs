//! The `docker` global and Docker agents, on a real engine.

use pipewright_testkit::Project;

use crate::jenkinsfile;

/// An image of this machine's shell, which needs no registry.
fn with_dockerfile(project: Project) -> Project {
    let copy = "mkdir root; for p in sh cat sleep; do f=$(command -v /bin/$p); cp --parents -L $f $(ldd $f | grep -o '/[^ ]*') root; done";
    assert!(project.program("sh").args(["-ec", copy]).status().is_ok_and(|status| status.success()));
    project.file("Dockerfile", "FROM scratch\nCOPY root /\nENV WHERE=inside\n")
}

#[test]
#[ignore = "needs Docker"]
fn needs_docker_steps_enter_a_built_image_beside_a_service() {
    let script = r#"node {
        checkout scm
        def image = docker.build('pipewright-test-jenkins'), id
        image.withRun('', 'sleep 600') { service ->
            id = service.id
            image.inside('-e GIVEN=yes') { sh 'echo "@@ $WHERE $GIVEN $BUILD_NUMBER" > made' }
        }
        sh "cat made; docker inspect $id || echo @@ removed; docker rmi $image.id"
    }"#;
    assert_eq!(with_dockerfile(jenkinsfile(script)).run(&[]).code(0).prints(), ["inside yes 1", "removed"]);
}

#[test]
#[ignore = "needs Docker"]
fn needs_docker_a_dockerfile_agent_has_the_sources() {
    let script = "pipeline { agent { dockerfile true }; stages { stage('s') { steps { sh 'test -f Dockerfile && echo @@ $WHERE' } } } }";
    assert_eq!(with_dockerfile(jenkinsfile(script)).run(&[]).code(0).prints(), ["inside"]);
}

#[test]
fn a_container_can_be_done_without() {
    let script = "pipeline { agent { docker 'absent:1' }; stages { stage('s') { steps { sh 'echo @@ bare' } } } }";
    assert_eq!(jenkinsfile(script).run(&["--container", "absent:1=none"]).code(0).prints(), ["bare"]);
}
