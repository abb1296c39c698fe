//! Nothing is sent unless its connection is configured.

use crate::{pipeline, with_programs};

const SENDERS: &str = "steps:
- {task: AzureCLI@2, inputs: {azureSubscription: cloud, scriptType: bash, scriptLocation: inlineScript, inlineScript: az whoami}}
- {task: AzureKeyVault@2, inputs: {azureSubscription: cloud, KeyVaultName: v, SecretsFilter: pin}}
- {task: Docker@2, inputs: {containerRegistry: images, repository: app, tags: one}}
- {task: Npm@1, inputs: {command: publish, publishEndpoint: feed}}
- {task: GitHubRelease@1, inputs: {gitHubConnection: forge, tagSource: userSpecifiedTag, tag: v1}}
- {task: PipAuthenticate@1, inputs: {artifactFeeds: feed}}
- bash: echo \"@@ $PIP_INDEX_URL\" '$(pin)'
";

const CONNECTIONS: &str = "[azure.connections]
cloud = { subscription = 'dev' }
images = { url = 'http://127.0.0.1:5000', username = 'me', password = 'registry-password' }
feed = { url = 'http://127.0.0.1:4873/', password = 'feed-token' }
forge = { password = 'forge-token' }
";

fn project() -> pipewright_testkit::Project {
    let az = r#"case $1 in
  keyvault) echo '{"value": "vault-value"}' ;;
  *) echo "@@ az $* as $(cat "$AZURE_CONFIG_DIR/profile")"; echo changed > "$AZURE_CONFIG_DIR/other" ;;
esac"#;
    let programs = [
        ("az", az),
        ("docker", "echo \"@@ docker $1 ${@: -1}\" | cut -d/ -f1,2"),
        ("npm", ""),
        ("gh", "echo \"@@ gh $2 $GH_TOKEN\""),
    ];
    with_programs(pipeline(SENDERS), &programs).file("Dockerfile", "").file("../home/.azure/profile", "the-user")
}

#[test]
fn without_connections_the_image_is_built_and_all_else_is_recorded() {
    let output = project().run(&[]).code(0).stderr_has("6 steps only recorded");
    let programs: Vec<_> =
        output.prints().iter().map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(programs, ["docker build", " $(pin)"]);
}

#[test]
fn with_connections_each_task_acts() {
    let project = project().user_settings(CONNECTIONS);
    let output = project.run(&[]).code(0).never_says("only recorded").never_says("vault-value");
    for line in [
        "az account set --subscription dev as the-user",
        "az whoami as the-user",
        "docker login 127.0.0.1:5000",
        "docker push 127.0.0.1:5000/app:one",
        "npm --registry=http://127.0.0.1:4873/ publish",
        "gh create ***",
        "http://build:***@127.0.0.1:4873/ ***",
    ] {
        assert!(output.prints().contains(&line.to_string()), "{line:?} is not in {:#?}", output.prints());
    }
    assert!(!project.home().join(".azure/other").exists());
}

#[test]
fn the_logins_of_npm_and_twine_do_not_stay_in_a_failed_jobs_folder() {
    let yaml = "steps:
- {task: npmAuthenticate@0, inputs: {workingFile: .npmrc, customEndpoint: feed}}
- {task: TwineAuthenticate@1, inputs: {artifactFeed: feed}}
- bash: echo @@ $(cat .npmrc $PYPIRC_PATH | grep -c feed-token); exit 1
";
    let project = pipeline(yaml).file(".npmrc", "fund=false\n").user_settings(CONNECTIONS);
    assert_eq!(project.run(&[]).code(1).prints(), ["2"]);
    let files = walkdir::WalkDir::new(project.state().join("work")).into_iter().map(Result::unwrap);
    let logins = files.filter(|file| file.file_name().to_str().unwrap().ends_with("rc"));
    assert_eq!(Vec::from_iter(logins.map(|file| std::fs::read_to_string(file.path()).unwrap())), ["fund=false\n"]);
}

#[test]
fn a_push_of_no_image_warns() {
    let project = pipeline("steps:\n- {task: Docker@2, inputs: {containerRegistry: images, command: push}}\n");
    with_programs(project, &[("docker", "")])
        .user_settings(CONNECTIONS)
        .run(&[])
        .code(0)
        .stdout_has("nothing was pushed");
}

#[test]
fn every_way_to_push_or_publish_is_recorded_without_a_connection() {
    let recorded = [
        "{task: Docker@2, inputs: {command: build, repository: app, arguments: --push}}",
        "{task: Docker@1, inputs: {command: build, arguments: '--output type=registry'}}",
        "{task: Docker@2, inputs: {command: buildx, arguments: 'build --push=true .'}}",
        "{task: Docker@2, inputs: {command: buildx, arguments: 'build -o=type=image,push=true .'}}",
        "{task: Docker@2, inputs: {command: buildx, arguments: 'build --cache-to team/cache .'}}",
        "{task: DockerCompose@1, inputs: {action: Build services, dockerComposePath: docker, arguments: --push=true}}",
        "{task: Npm@0, inputs: {command: publish}}",
        "{task: Npm@1, inputs: {command: custom, customCommand: --tag next publish}}",
        "{task: NuGetCommand@2, inputs: {command: custom, arguments: Push a.nupkg}}",
    ];
    let local = [
        "{task: Docker@2, inputs: {command: buildx, arguments: 'build --push=false -o type=local,dest=out .'}}",
        "{task: Npm@1, inputs: {command: custom, customCommand: run publish}}",
    ];
    let yaml = format!("steps: [{}, {}]", recorded.join(", "), local.join(", "));
    let project = pipeline(&yaml).file("Dockerfile", "").file("docker-compose.yml", "");
    let project = with_programs(project, &[("docker", ""), ("npm", ""), ("nuget", "")]);
    let output = project.run(&[]).code(0).stderr_has("9 steps only recorded");
    assert_eq!(output.prints(), ["docker buildx build --push=false -o type=local,dest=out .", "npm run publish"]);
}
