use crate::pipeline;

const PIPELINE: &str = r###"
trigger:
  branches: {include: [main]}
  paths: {exclude: [docs]}
variables: {target: all}
jobs:
- job: Find
  steps:
  - bash: 'echo "##vso[task.setvariable variable=target]some"; make $(target) $(phrase)'
    name: find
  - {bash: x, condition: "eq(variables.target, 'all')"}
  - {bash: x, condition: "eq(variables['Build.Reason'], 'Schedule')"}
- job: Each
  dependsOn: Find
  strategy: {matrix: "$[ dependencies.Find.outputs['find.legs'] ]"}
  steps: [task: Teleport@4.1.0]
- {job: Maybe, dependsOn: Find, condition: "eq(dependencies.Find.outputs['find.go'], 'yes')"}
"###;

#[test]
fn a_plan_tells_what_is_known_from_what_only_a_run_can_tell() {
    let output = pipeline(PIPELINE).pipewright(&["plan", "--json", "--secret", "phrase=open-sesame"]);
    let plan = output.code(0).never_says("open-sesame").json();
    let steps = &plan["jobs"][0]["steps"];
    let jobs = &plan["jobs"];
    assert_eq!([0, 1, 2, 3].map(|at| &steps[at]["would"]), ["run", "run", "depend", "skip"]);
    assert!(steps[1]["inputs"]["script"].as_str().unwrap().ends_with("make all $(phrase)"));
    assert_eq!([&jobs[1]["steps"][1]["uses"], &jobs[1]["steps"][1]["support"]], ["Teleport@4", "missing"]);
    assert_eq!([&jobs[2]["would"], &jobs[2]["depends_on"][0]], ["depend", "Find"]);
    assert_eq!(plan["partial"], true);
}

#[test]
fn a_plan_says_which_filter_decides_a_push() {
    let project = pipeline(PIPELINE);
    for (branch, changed, triggers, line) in
        [("main", "src/a", true, 4), ("main", "docs/a", false, 4), ("wip", "a", false, 3)]
    {
        let plan = project.pipewright(&["plan", "--json", "--branch", branch, "--changed", changed]).code(0).json();
        assert_eq!(plan["trigger"]["triggers"], triggers);
        assert_eq!(plan["trigger"]["location"]["line"], line);
    }
}

#[test]
fn azures_own_variables_can_be_set_for_templates_and_others_cannot() {
    let project = pipeline("steps:\n- bash: echo ${{ variables['Build.DefinitionName'] }}/${{ variables.mine }}/");
    let arguments = ["plan", "--format", "yaml", "--var", "Build.DefinitionName=nightly", "--var", "mine=1"];
    project.pipewright(&arguments).code(0).stdout_has("- bash: echo nightly//");
}

#[test]
fn legs_that_multiply_past_the_limit_are_refused() {
    let job = format!("- job:\n  strategy: {{parallel: 1000}}\n  steps:\n{}", "  - bash: x\n".repeat(300));
    pipeline(&format!("jobs:\n{job}")).pipewright(&["plan"]).code(2).stderr_has("limit of 200000 steps");
}
