use crate::pipeline;

const PRODUCER: &str = "steps:
- bash: echo $(Build.BuildId) > made.txt
- {publish: made.txt, artifact: out}
- bash: test \"$FAIL\" != yes
";

const CONSUMER: &str = "steps:
- task: DownloadPipelineArtifact@2
  inputs:
    source: specific
    pipeline: 42
    runVersion: $(version)
    runBranch: refs/heads/stable
    runId: 3
    artifact: out
- bash: echo @@ $(cat ../made.txt)
";

#[test]
fn an_earlier_run_of_another_pipeline_is_found_by_result_branch_or_id() {
    let project = pipeline(CONSUMER).file("build.yml", PRODUCER);
    for arguments in [&["--branch", "stable"][..], &[], &["--var", "fail=yes"]] {
        project.run(&[&["build.yml"], arguments].concat());
    }
    project.run(&["--var", "version=latest"]).code(1).stdout_has("[azure.pipelines]");
    project.write("pipewright.toml", "azure.pipelines.42.file = 'build.yml'");
    for (version, run) in [("latest", "2"), ("latestFromBranch", "1"), ("specific", "3")] {
        assert_eq!(project.run(&["--var", &format!("version={version}")]).code(0).prints(), [run]);
    }
}

#[test]
fn a_pipeline_resource_is_downloaded_under_its_alias() {
    let yaml = "resources: {pipelines: [{pipeline: up, source: Nightly}]}
steps: [download: up, bash: echo @@ $(cat ../up/out/made.txt)]";
    let project =
        pipeline(yaml).file("build.yml", PRODUCER).file("pipewright.toml", "azure.pipelines.up.file = 'build.yml'");
    project.run(&["build.yml"]).code(0);
    assert_eq!(project.run(&[]).code(0).prints(), ["1"]);
}

#[test]
fn a_secure_file_is_there_for_the_job_and_gone_after_it() {
    let yaml = "steps:
- {task: DownloadSecureFile@1, name: key, inputs: {secureFile: signing.key}}
- bash: echo @@ $(wc -c < $(key.secureFilePath)); exit 1
";
    let project = pipeline(yaml).file("../key", "12345");
    project.run(&[]).code(1).stdout_has("[azure.secure-files]");
    let project = project.user_settings("azure.secure-files.'signing.key' = '../key'");
    assert_eq!(project.run(&[]).code(1).prints(), ["5"]);
    let left = pipewright_worker::tree::walk(&project.state(), Default::default()).unwrap();
    assert!(!left.iter().any(|entry| entry.path.ends_with("signing.key")));
}
