use crate::pipeline;

#[test]
fn outputs_reach_later_jobs_and_stages_from_legs_and_slices() {
    let project = pipeline(
        r###"
stages:
- stage: Measure
  jobs:
  - job: Disk
    strategy:
      matrix:
        ssd: {speed: 500}
    steps:
    - {bash: 'echo "##vso[task.setvariable variable=rate;isOutput=true]$(speed)"', name: probe}
  - job: Shard
    strategy: {parallel: 2}
    steps:
    - {bash: 'echo "##vso[task.setvariable variable=n;isOutput=true]$(System.JobPositionInPhase)"', name: probe}
- stage: Report
  condition: eq(dependencies.Measure.outputs['Disk.ssd.probe.rate'], 500)
  jobs:
  - job: Print
    variables:
      last: $[ stageDependencies.Measure.Shard.outputs['job2.probe.n'] ]
    steps:
    - bash: echo "@@ $(last) in $(System.StageName)"
"###,
    );
    let output = project.run(&[]).code(0);
    assert_eq!(output.prints(), ["2 in Report"]);
    let keys = ["Measure.Disk.ssd", "Measure.Shard.Job1", "Measure.Shard.Job2", "Report.Print"];
    assert_eq!(output.jobs(), keys.map(|key| format!("{key} succeeded")));
}

#[test]
fn a_job_for_another_system_is_unavailable_and_so_is_what_needs_it() {
    let project = pipeline(
        "
jobs:
- job: Build
  strategy:
    matrix:
      here: {image: ubuntu-latest}
      there: {image: windows-latest}
  pool: {vmImage: $(image)}
- {job: Bundle, dependsOn: Build}
- {job: Never, dependsOn: Build, condition: 'false'}
",
    );
    let jobs = ["Build.here succeeded", "Build.there unavailable", "Bundle unavailable", "Never skipped"];
    assert_eq!(project.run(&[]).code(3).jobs(), jobs);
    project.run(&["--matrix", "image:ubuntu*"]).code(0);
}

#[test]
fn continue_on_error_lets_dependents_run_and_makes_the_run_partial() {
    let project = pipeline(
        "
jobs:
- {job: Flaky, continueOnError: true, steps: [bash: exit 1]}
- job: After
  dependsOn: Flaky
  variables: {seen: '$[ dependencies.Flaky.result ]'}
  steps: [bash: 'echo @@ $(seen)']
",
    );
    let output = project.run(&[]).code(0);
    assert_eq!((output.result(), output.prints()), ("partial".into(), vec!["SucceededWithIssues".into()]));
}

#[test]
fn a_matrix_that_is_not_json_fails_its_job_by_name() {
    let project = pipeline("variables: {legs: 'a,b'}\nstrategy: {matrix: '$[ variables.legs ]'}\nsteps: [bash: echo]");
    project.pipewright(&["run"]).code(1).stdout_has("the matrix is not a JSON object of legs: `a,b`");
}

#[test]
fn counters_and_the_revision_count_across_runs() {
    let project = pipeline(
        "
name: v$(line)$(Rev:.rr)
variables:
  serial: $[ counter(variables.line, 40) ]
steps:
- bash: echo @@ $(Build.BuildNumber) $(serial)
",
    );
    let printed =
        ["a", "a", "b"].map(|line| project.run(&["--var", &format!("line={line}")]).code(0).prints().concat());
    assert_eq!(printed, ["va.01 40", "va.02 41", "vb.01 40"]);
}

#[test]
fn a_group_supplies_variables_and_secrets_and_a_later_entry_wins() {
    let yaml = "
variables:
- group: Shared
- {name: region, value: north}
steps:
- bash: echo @@ $(region) $(tier) $(phrase) ${PHRASE-hidden}
";
    pipeline(yaml).pipewright(&["plan"]).code(0).stderr_has("missing-group");
    let settings = "[groups.shared]\nvars = { region = 'south', tier = 'gold' }\nsecrets = { phrase = 'open-sesame' }";
    let output = pipeline(yaml).user_settings(settings).run(&[]).code(0).never_says("open-sesame");
    assert_eq!(output.prints(), ["north gold *** hidden"]);
}

#[test]
fn a_secret_output_stays_secret_in_the_next_job() {
    let project = pipeline(
        r###"
jobs:
- job: Mint
  steps:
  - {bash: 'echo "##vso[task.setvariable variable=pin;isOutput=true;isSecret=true]pin-$((7000+7))"', name: mint}
- job: Spend
  dependsOn: Mint
  variables: {pin: "$[ dependencies.Mint.outputs['mint.pin'] ]"}
  steps:
  - bash: echo "@@ $(pin) ${PIN-hidden}"
"###,
    );
    assert_eq!(project.run(&[]).code(0).never_says("pin-7007").prints(), ["*** hidden"]);
}

#[test]
fn variables_that_double_each_other_are_left_unexpanded() {
    let chain: String = (1..45).map(|n| format!("  v{n}: $(v{0})$(v{0})\n", n - 1)).collect();
    let project = pipeline(&format!("variables:\n  v0: x\n{chain}steps:\n- bash: echo '$(v44)'"));
    project.pipewright(&["plan", "--json"]).code(0).stdout_has("echo '$(v43)$(v43)'");
}
