//! How long a registry's credentials stay in a job's folder.

use crate::{pipeline, with_programs};

const REGISTRY: &str =
    "azure.connections.images = { url = 'http://127.0.0.1:5000', username = 'me', password = 'registry-password' }";

const DOCKER: &str = r#"[ "$1" != login ] || { mkdir -p "$DOCKER_CONFIG"; cat > "$DOCKER_CONFIG/config.json"; }"#;

#[test]
fn only_a_login_step_signs_in_for_later_steps_and_no_login_outlasts_the_job() {
    for (command, expected) in [("login", "signed in"), ("push", "signed out")] {
        let yaml = format!(
            "steps:
- {{task: Docker@2, inputs: {{containerRegistry: images, repository: app, command: {command}}}}}
- bash: test -s $DOCKER_CONFIG/config.json && echo @@ signed in || echo @@ signed out; exit 1
- bash: ls
  condition: always()
"
        );
        let project = with_programs(pipeline(&yaml), &[("docker", DOCKER)]).user_settings(REGISTRY);
        assert_eq!(project.run(&[]).code(1).prints(), [expected]);
        let kept: Vec<_> =
            walkdir::WalkDir::new(project.state().join("work")).into_iter().map(Result::unwrap).collect();
        assert!(kept.iter().any(|entry| entry.file_name() == "_temp"));
        assert!(kept.iter().all(|entry| entry.file_name() != "config.json"), "{command}");
    }
}
