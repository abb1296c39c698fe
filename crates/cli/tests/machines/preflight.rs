//! The check of a pipeline against this machine. These pipelines are only planned, unless they are harmless.

use pipewright_testkit::{Output, Project, Value, json, project};

use crate::support::{pipeline, with_meeting_place, with_only};

fn on_a_bare_machine(project: Project) -> Project {
    with_only(project, &["git", "bash", "sh"])
}

fn plan_of(steps: Value) -> Output {
    let project = pipeline(json!({"pool": {"vmImage": "ubuntu-22.04"}, "steps": steps}));
    on_a_bare_machine(project).pipewright(&["plan"]).code(0)
}

#[test]
fn run_plan_init_and_doctor_give_the_same_warnings() {
    let azure = json!({"jobs": [
        {"job": "a", "container": "image:1", "steps": [{"bash": "in-the-image"}]},
        {"job": "b", "steps": [{"pwsh": "Get-Date"}]},
        {"job": "c", "steps": [{"script": "made-up --all"}]},
        {"job": "d", "pool": "server", "steps": [{"task": "ManualValidation@0"}]},
    ]});
    let jenkins =
        "node { sh 'made-up'; pwsh 'Get-Date'; docker.image('image').inside { sh 'in-the-image' }; input 'Go?' }";
    let project = on_a_bare_machine(pipeline(azure).file("Jenkinsfile", jenkins));
    for (file, fix) in
        [("azure-pipelines.yml", "--skip-task ManualValidation"), ("Jenkinsfile", "`approve-input = true`")]
    {
        for command in [&["run"][..], &["plan"], &["init", "--stdout"], &["doctor"]] {
            let output = project.pipewright(&[command, &[file]].concat()).stderr_has(fix);
            let output =
                output.stderr_has("--container '*=none'").stderr_has("needs `pwsh`").stderr_has("needs `made-up`");
            output.never_says("needs `in-the-image`").never_says("lacks nothing");
        }
    }
    project.pipewright(&["init", "--stdout", "Jenkinsfile"]).stdout_has(r#"# "*" = "none""#);
    let project = project.user_settings("jenkins.approve-input = true");
    let fixes = ["plan", "Jenkinsfile", "--container", "*=none"];
    project.pipewright(&fixes).code(0).never_says("missing-engine").never_says("missing-terminal");
}

#[test]
fn a_program_that_a_job_may_install_or_can_do_without_is_not_missed() {
    for steps in [
        json!([{"bash": "./setup.sh"}, {"bash": "made-up"}]),
        json!([{"bash": "echo '##vso[task.prependpath]tools'"}, {"bash": "made-up"}]),
        json!([{"task": "UseNode@1"}, {"bash": "made-up"}]),
        json!([{"bash": "export PATH=$PATH:tools; made-up"}]),
        json!([{"bash": "if command -v made-up; then made-up; fi; other || true"}]),
        json!([{"bash": "made-up", "condition": "eq(variables['Agent.OS'], 'Darwin')"}]),
    ] {
        plan_of(steps).never_says("missing-program");
    }
    let project = on_a_bare_machine(
        project!().file("Jenkinsfile", "node { stage('a') { sh './setup.sh' }\nstage('b') { sh 'made-up' } }"),
    );
    project.commit().pipewright(&["plan"]).code(0).never_says("missing-program");
}

#[test]
fn without_apt_the_advice_is_a_whole_flag_with_the_jobs_release() {
    let steps = json!([{"bash": "./setup.sh; sudo -E apt-get install -y jq"}]);
    plan_of(steps).stderr_has("needs `apt-get`").stderr_has("-P ubuntu-22.04=docker:ubuntu:22.04");
}

#[test]
fn a_script_that_publishes_is_warned_of() {
    for script in [
        "python -m twine upload dist/*",
        "if true; then npm --tag next publish; fi",
        "docker image push app",
        "bash <(curl -s https://codecov.io/bash)",
        "npx codecov",
        "./mvnw -B deploy",
    ] {
        plan_of(json!([{"bash": script, "displayName": "Ship it"}]))
            .stderr_has("publishes with")
            .stderr_has("--skip-step 'Ship it'");
    }
    for script in
        ["npm run publish", "npm publish --dry-run", "echo docker push", "docker run app push", "pip install codecov"]
    {
        plan_of(json!([{"bash": script}])).never_says("publishes with");
    }
}

#[test]
fn a_demand_for_another_system_is_not_met_here_even_with_settings_for_every_pool() {
    let job = |name: &str, demand: &str| {
        let pool = json!({"name": "Lab", "demands": demand});
        json!({"job": name, "pool": pool, "steps": [{"bash": "true"}]})
    };
    let jobs = [
        job("a", "ImageOverride -equals 1es-windows-2022"),
        job("b", "VisualStudio"),
        job("c", "ImageOverride -equals ubuntu"),
    ];
    let project = pipeline(json!({"jobs": jobs})).user_settings("machines.pools.'*'.keep-workspaces = true");
    let mut results = project.run(&[]).code(3).jobs();
    results.sort();
    assert_eq!(results, ["a unavailable", "b unavailable", "c succeeded"]);
}

#[test]
fn settings_for_every_pool_cover_the_jobs_that_name_none() {
    let count = "echo x >>../runs; echo @@ $(wc -l <../runs)";
    let jenkins = format!("pipeline {{ agent any; stages {{ stage('a') {{ steps {{ sh '{count}' }} }} }} }}");
    let project = pipeline(json!({"steps": [{"bash": count}]})).file("Jenkinsfile", jenkins);
    let project = project.user_settings("machines.pools.'*'.keep-workspaces = true");
    for file in ["azure-pipelines.yml", "Jenkinsfile"] {
        assert_eq!([(); 2].map(|()| project.run(&[file]).code(0).prints()), [["1"], ["2"]]);
    }
}

#[test]
fn a_port_that_is_taken_beside_another_job_names_the_flag() {
    let wait_for = |name: &str| format!("until [ -e $MEET/{name} ]; do sleep .05; done");
    let fail = "echo 'bind: Address already in use'; exit 1";
    let release_a = json!({"bash": "touch $MEET/b", "condition": "always()"});
    let jobs = json!([
        {"job": "a", "steps": [{"bash": format!("touch $MEET/a; {}", wait_for("b"))}]},
        {"job": "b", "steps": [{"bash": wait_for("a")}, {"bash": fail}, release_a]},
    ]);
    let (project, _) = with_meeting_place(pipeline(json!({"jobs": jobs})));
    project.run(&[]).code(1).stdout_has("add --parallel 1");
    pipeline(json!({"steps": [{"bash": fail}]})).run(&[]).code(1).never_says("--parallel");
}
