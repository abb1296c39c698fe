//! A task of our own, written on Microsoft's task library, runs from its package.

use pipewright_testkit::Output;

use crate::pipeline;

const MANIFEST: &str = r#"{
  "name": "Greet",
  "version": {"Major": 1, "Minor": 0, "Patch": 0},
  "inputs": [
    {"name": "who", "aliases": ["person"], "type": "string"},
    {"name": "loud", "type": "boolean", "defaultValue": true},
    {"name": "file", "type": "filePath", "defaultValue": "$(Build.Reason).txt"},
    {"name": "service", "type": "connectedService:generic"}
  ],
  "prejobexecution": {"Node20_1": {"target": "before.js"}},
  "execution": {"PowerShell3": {"target": "main.ps1"}, "Node20_1": {"target": "main.js"}},
  "postjobexecution": {"Node20_1": {"target": "after.js"}}
}"#;

const SCRIPTS: [(&str, &str); 3] = [
    ("before", "tl.setTaskVariable('note', 'kept'); console.log('@@ before');"),
    (
        "main",
        "const id = tl.getInput('service');
        console.log('@@', tl.getInput('who'), tl.getBoolInput('loud'), tl.getPathInput('file').split('/').slice(-2).join('/'));
        console.log('@@', tl.getEndpointUrl(id), tl.getEndpointAuthorizationParameter(id, 'password').length, tl.getVariable('pin').length);
        tl.setVariable('greeted', 'yes');
        tl.writeFile('r.xml', '<testsuite><testcase/></testsuite>');
        new tl.TestPublisher('JUnit').publish(['r.xml'], 'false', '', '', 'Greetings', 'false');
        tl.setResult(tl.TaskResult.SucceededWithIssues, 'hoarse');",
    ),
    ("after", "console.log('@@ after', tl.getTaskVariable('note'));"),
];

#[test]
#[ignore = "needs npm and its registry"]
fn needs_npm_a_package_runs_all_three_parts_from_a_folder_and_from_a_vsix() {
    let yaml = "steps:
- bash: echo @@ first
- {task: us.extension.Greet@1, inputs: {Person: Ada, service: chat}}
- bash: echo @@ $(greeted)
";
    let mut project =
        pipeline(yaml).file("../extension/greet/task.json", MANIFEST).file("../extension/greet/package.json", "{}");
    for (name, script) in SCRIPTS {
        let script = format!("const tl = require('azure-pipelines-task-lib/task');\n{script}");
        project = project.file(&format!("../extension/greet/{name}.js"), script);
    }
    let build = "cd ../extension/greet && npm install --silent azure-pipelines-task-lib@4 && cd .. && python3 -m zipfile -c ../greet.vsix greet";
    Output::from(
        project.program("sh").args(["-c", build]).env("HOME", std::env::home_dir().unwrap()).output().unwrap(),
    )
    .code(0);

    project = project.user_settings("tasks.Greet.package = '../greet.vsix'");
    project.run(&[]).code(0).says("the connection `chat` is not under");
    for package in ["../extension", "../greet.vsix"] {
        let connection = "{ url = 'http://127.0.0.1:9/', username = 'me', password = 'eleven-long' }";
        project =
            project.user_settings(&format!("tasks.Greet.package = '{package}'\nazure.connections.chat = {connection}"));
        let output = project.run(&["--secret", "pin=123456"]).code(0);
        assert_eq!(
            output.prints(),
            ["before", "first", "Ada true s/Manual.txt", "http://127.0.0.1:9/ 11 6", "yes", "after kept"]
        );
        assert_eq!((output.result(), &output.events("tests")[0]["title"]), ("partial".into(), &"Greetings".into()));
    }
}

#[test]
fn a_package_past_the_limit_is_refused() {
    let project = pipeline("steps: [task: Greet@1]").file("../greet/task.json", MANIFEST);
    std::fs::File::create(project.scratch().join("greet/bulk")).unwrap().set_len(2 << 30).unwrap();
    project
        .user_settings("tasks.Greet.package = '../greet'")
        .run(&[])
        .code(1)
        .stdout_has("larger than the limit of 1 GiB");
}
