use crate::pipeline;

const PIPELINE: &str = "
stages:
- stage: Build
  jobs:
  - job: Compile
    steps: [bash: echo @@ compile]
- stage: Test
  jobs:
  - job: Unit
    strategy:
      maxParallel: 1
      matrix:
        debug: {mode: debug}
        release: {mode: release}
    steps:
    - {bash: echo @@ set up, displayName: Set up}
    - {bash: echo @@ unit $(mode), name: unit}
  - job: Lint
    dependsOn: Unit
    steps: [bash: echo @@ lint]
- stage: Ship
  trigger: manual
  dependsOn: []
  jobs:
  - job: Upload
    steps: [bash: echo @@ upload]
";

#[test]
fn a_part_runs_with_what_it_depends_on() {
    let project = pipeline(PIPELINE);
    for (arguments, expected) in [
        (&[][..], "compile,set up,unit debug,set up,unit release,lint"),
        (&["--job", "Unit.rel*"], "compile,set up,unit release"),
        (&["--job", "lint", "--no-deps"], "lint"),
        (&["--job", "Lint", "--matrix", "mode:debug", "--skip-step", "Set up"], "compile,unit debug,lint"),
        (&["--step", "unit"], "compile,unit debug,unit release"),
        (&["--stage", "Ship"], "upload"),
    ] {
        let output = project.run(arguments).code(0);
        assert_eq!(output.prints().join(","), expected, "{arguments:?}");
        assert_eq!(output.jobs().len(), 5);
    }
}

#[test]
fn a_selector_that_matches_nothing_is_an_error_with_a_suggestion() {
    let project = pipeline(PIPELINE);
    for (flag, wrong, right) in [
        ("--job", "Compiel", "Compile"),
        ("--stage", "Tset", "Test"),
        ("--step", "unti", "unit"),
        ("--skip-step", "Setup", "Set up"),
        ("--matrix", "mode:debgu", "mode:debug"),
    ] {
        project.run(&[flag, wrong]).code(2).stderr_has(&format!("did you mean `{right}`?"));
    }
    project.run(&["--stage", "Build", "--job", "Lint"]).code(2).stderr_has("all the selectors together");
}

#[test]
fn a_parameter_is_converted_checked_and_required() {
    let project = pipeline(
        "
parameters:
- {name: targets, type: object}
- {name: size, default: small, values: [small, large]}
steps:
- ${{ each target in parameters.targets }}:
  - bash: echo @@ ${{ target }} ${{ parameters.size }}
",
    );
    assert_eq!(project.run(&["--param", "targets=[a, b]"]).code(0).prints(), ["a small", "b small"]);
    project.run(&[]).code(2).stderr_has("--param targets=");
    project.run(&["--param", "targets=[]", "--param", "size=lage"]).code(2).stderr_has("did you mean `large`?");
    project.run(&["--param", "target=[]"]).code(2).stderr_has("did you mean `targets`?");
    project.pipewright(&["check"]).code(0);
}
