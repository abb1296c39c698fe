//! `why`

use pipewright_testkit::{Project, project};

fn explained() -> Project {
    let yaml = "\
variables:
  color: red
stages:
- stage: Build
  jobs:
  - job: Paint
    variables:
      color: blue
    steps:
    - bash: echo '##vso[task.setvariable variable=color]green'
    - bash: 'true'
      displayName: Gloss
      condition: and(succeeded(), or(eq(variables.color, 'red'), eq(upper(variables.key), 'X')))
- stage: Ship
  condition: eq(variables['Build.SourceBranchName'], 'release')
  jobs:
  - job: Send
    steps:
    - bash: 'true'
";
    let project = project!().file("azure-pipelines.yml", yaml).commit();
    project.run(&["--var", "color=grey", "-s", "key=hunter2"]).code(0);
    project
}

#[test]
fn a_condition_is_shown_with_the_value_of_every_part() {
    let project = explained();
    let step =
        project.pipewright(&["why", "gloss"]).code(0).stdout_has("Step Build.Paint > Gloss (azure-pipelines.yml:11)");
    step.stdout_has("      succeeded() → true\n")
        .stdout_has("variables.color → 'green'")
        .stdout_has("upper(variables.key) → ***");
    project.assert_not_stored("HUNTER2");
    project
        .pipewright(&["why", "Send"])
        .code(0)
        .stdout_has("In Ship:")
        .stdout_has("variables['Build.SourceBranchName'] → 'main'");
    project.pipewright(&["why", "colour"]).code(2).stderr_has("did you mean `color`");
}

#[test]
fn a_variable_is_shown_with_every_place_that_set_it() {
    let shown = explained().pipewright(&["why", "color", "-j", "Paint"]).code(0).stdout;
    let lines: Vec<_> = shown.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "Variable color in Build.Paint",
        "a flag or pipewright.toml grey",
        "azure-pipelines.yml:2 red",
        "azure-pipelines.yml:8 blue",
        "the step at azure-pipelines.yml:10 green ← wins",
    ];
    assert_eq!(lines, expected);
}
