use pipewright_testkit::project;

use crate::client::Client;

const MAIN: &str = "azure-pipelines.yml";
const CALLER: &str = "steps:\n- template: ci/build.yml\n  parameters:\n    target: release\n";
const TEMPLATE: &str = "parameters:
- name: target
- name: verbose
  type: boolean
  default: false
steps:
- bash: make ${{ parameters.target }}
";

fn client() -> Client {
    Client::start(project!().file(MAIN, CALLER).file("ci/build.yml", TEMPLATE).commit())
}

#[test]
fn diagnostics_follow_the_editors_text() {
    let mut client = client();
    client.edit(MAIN, "steps:\n- bash: ls\n  conditon: always()\n");
    assert_eq!(client.diagnostics(MAIN), ["3: `conditon` is not a key of a `bash` step\ndid you mean `condition`?"]);
    client.edit(MAIN, CALLER);
    assert!(client.diagnostics(MAIN).is_empty());
    client.edit("compose.yml", "services: [");
    assert!(client.diagnostics("compose.yml").is_empty());
    client.stop();
}

#[test]
fn a_template_is_checked_as_its_pipeline_sees_it_and_the_pipeline_shows_it_too() {
    let mut client = client();
    client.edit(MAIN, CALLER);
    client
        .edit("ci/build.yml", &TEMPLATE.replace("bash: make ${{ parameters.target }}", "${{ parameters.target }}: x"));
    assert!(client.diagnostics("ci/build.yml")[0].starts_with("7: a step cannot start with `release`"));
    assert!(client.diagnostics(MAIN)[0].starts_with("2: ci/build.yml:7: "));
}

#[test]
fn completion_knows_its_place_in_a_file_that_is_half_typed() {
    let mut client = client();
    for (text, offered, not_offered) in [
        ("jobs:\n- job: A\n  pool: {oops\n  dep§", "dependsOn", "bash"),
        ("steps:\r\n- §", "checkout", "condition"),
        ("steps:\n- checkout: self\n  clean: true\n  §\n- bash: x", "fetchDepth", "clean"),
        ("steps:\n- task: Copy§", "CopyFiles@2", "inputs"),
        ("steps:\n- task: CopyFiles@2\n  inputs:\n    contents: x\n    §", "TargetFolder", "Contents"),
        ("steps:\n- template: ci/build.yml\n  parameters:\n    target: x\n    §", "verbose", "target"),
        ("parameters:\n  os: linux\nsteps:\n- bash: |\n    echo ${{ parameters.§", "os", "steps"),
        ("variables:\n  mode: fast\nsteps:\n- bash: '😀 $(§", "mode", "steps"),
        ("steps:\n- bash: echo $(Build.§", "SourcesDirectory", "Build.SourcesDirectory"),
        ("jobs:\n- job: A\n- job: B\n  dependsOn: §", "A", "B"),
    ] {
        let labels = client.complete(MAIN, text);
        assert!(labels.contains(&offered.into()) && !labels.contains(&not_offered.into()), "{text:?} gave {labels:?}");
    }
}

#[test]
fn definitions_lead_to_templates_parameters_and_variables() {
    let mut client = client();
    assert_eq!(client.define(MAIN, &CALLER.replace("build", "bu§ild")), "build.yml:1");
    assert_eq!(client.define(MAIN, &CALLER.replace("target", "§verbose")), "build.yml:3");
    assert_eq!(client.define("ci/build.yml", &TEMPLATE.replace(".target", ".tar§get")), "build.yml:2");
    client.project.write("vars.yml", "variables:\n  a: 1\n  mode: fast\n");
    assert_eq!(client.define(MAIN, "variables:\n- template: vars.yml\nsteps:\n- bash: $(mo§de)\n"), "vars.yml:3");
}

#[test]
fn a_hover_gives_the_value_that_holds_in_that_job() {
    let mut client = client();
    let yaml = "variables: {base: root, out: $(base)/out}
jobs:
- job: A
  variables: {base: own}
  strategy: {matrix: {old: {v: 1}, new: {v: 2}}}
  steps: [bash: echo $(out) $(v)]
- job: B
  steps: [bash: ls $(out)]
";
    assert_eq!(client.hover(MAIN, &yaml.replace("echo $(", "echo $(§")), "out = own/out\nset at azure-pipelines.yml:1");
    assert!(client.hover(MAIN, &yaml.replace("ls $(", "ls $(§")).starts_with("out = root/out"));
    assert!(client.hover(MAIN, &yaml.replace("$(v)", "$(v§)")).ends_with("1 in old\n2 in new"));
    assert_eq!(client.hover(MAIN, &CALLER.replace("target", "§verbose")), "verbose: boolean, default: false");
}

#[test]
fn no_text_and_no_position_stops_the_server() {
    let mut client = client();
    client.type_out(MAIN, "variables:\r\n- é: $(a.é)\njobs:\n- job: -\n  dependsOn: x\n- template: ci/build.yml@é\n  parameters:\n    : ${{ parameters['");
    client.stop();
}

#[test]
fn a_pipeline_past_the_size_limit_says_that_it_is_not_checked() {
    let mut client = client();
    client.edit(MAIN, &"#".repeat((8 << 20) + 1));
    assert_eq!(client.diagnostics(MAIN), ["1: cannot check this file: it is larger than the limit of 8 MiB"]);
}
