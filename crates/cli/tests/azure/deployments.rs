use crate::pipeline;

#[test]
fn a_failed_hook_skips_the_rest_and_runs_the_failure_hook() {
    let project = pipeline(
        "
jobs:
- deployment: Web
  environment: shop.blue
  strategy:
    runOnce:
      preDeploy:
        pool: server
        steps: [{task: Delay@1, inputs: {delayForMinutes: 0}}]
      deploy:
        steps: [bash: 'echo @@ $(Environment.Name) $(Environment.ResourceName); exit 1']
      routeTraffic:
        steps: [bash: echo @@ route]
      on:
        success: {steps: [bash: echo @@ success]}
        failure: {steps: [bash: echo @@ roll back]}
",
    );
    assert_eq!(project.run(&[]).code(1).prints(), ["shop blue", "roll back"]);
}

#[test]
fn download_none_stops_the_automatic_download() {
    let project = pipeline(
        "
jobs:
- job: Pack
  steps:
  - {publish: azure-pipelines.yml, artifact: plan}
- deployment: Fetching
  dependsOn: Pack
  environment: a
  strategy: {runOnce: {deploy: {steps: [bash: test -d ../plan]}}}
- deployment: Bare
  dependsOn: Pack
  environment: b
  strategy: {runOnce: {deploy: {steps: [download: none, bash: test ! -e ../plan]}}}
",
    );
    assert_eq!(project.run(&[]).code(0).jobs(), ["Bare succeeded", "Fetching succeeded", "Pack succeeded"]);
}

#[test]
fn a_validation_with_nobody_to_ask_holds_back_what_follows() {
    let project = pipeline(
        "
jobs:
- {job: Gate, pool: server, steps: [task: ManualValidation@1]}
- {job: Ship, dependsOn: Gate, steps: [bash: echo @@ shipped]}
",
    );
    project.pipewright(&["run"]).code(1).stdout_has("nobody can be asked").never_says("@@ shipped");
    assert_eq!(project.run(&["--skip-task", "ManualValidation"]).code(0).prints(), ["shipped"]);
}
