//! State folders that released versions left, which every later version must open. `histories/make.sh` makes one.

use std::io::{BufRead, BufReader};

use pipewright_testkit::{Project, project};

use crate::{open_history, start};

fn with_each_history(test: impl Fn(Project)) {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults/histories")).unwrap();
    let archives: Vec<_> = files.map(|it| it.unwrap().path()).filter(|it| it.extension().unwrap() == "gz").collect();
    assert!(!archives.is_empty());
    for archive in archives {
        println!("{}", archive.display());
        let project = project!().file("azure-pipelines.yml", "steps: [bash: echo new]");
        assert!(
            project
                .program("tar")
                .arg("-xzf")
                .arg(archive)
                .arg("-C")
                .arg(project.scratch())
                .status()
                .unwrap()
                .success()
        );
        test(project);
    }
}

#[test]
fn the_runs_of_an_earlier_version_open_whole() {
    with_each_history(|project| {
        let pipewright = |line: &str| project.pipewright(&Vec::from_iter(line.split(' '))).code(0);
        assert_eq!(open_history(|arguments| project.pipewright(arguments)), ["succeeded", "failed"]);

        pipewright("logs 1 --step Compile").stdout_has("built plain");
        pipewright("report 1 -o -").stdout_has("built plain");
        pipewright("why Deploy --run 1").stdout_has("skipped").stdout_has("eq(variables.flavour, 'release')");
        pipewright("why flavour --run 1").stdout_has("azure-pipelines.yml:2");
        pipewright("artifacts 1 -o copied");
        assert_eq!(std::fs::read_to_string(project.root().join("copied/drop/out.txt")).unwrap(), "built plain\n");

        pipewright("runs 2").stdout_has("Jenkinsfile:6");
        pipewright("logs 2 --failed").stdout_has("broken").never_says("built");
        pipewright("report 2 -o -").stdout_has("broken");
        pipewright("why Deploy --run 2").stdout_has("skipped").stdout_has("release");
        pipewright("artifacts 2 --files").stdout_has("out.txt");

        assert_eq!(project.run(&[]).code(0).events("run_finished")[0]["run"], 3);
    });
}

#[test]
fn the_server_of_an_earlier_version_opens_whole() {
    with_each_history(|project| {
        let admin =
            |line: &str| project.pipewright(&Vec::from_iter(["admin"].into_iter().chain(line.split(' ')))).code(0);
        admin("project list").stdout_has("shop");
        admin("secret list shop").stdout_has("KEY");
        admin("token list admin").stdout_has("fixture");
        let token = admin("token add admin later").stdout;

        let project = project.env("PIPEWRIGHT_TOKEN", token.trim()).env("NO_PROXY", "*");
        let mut server = start(&project, &["serve", "--listen", "127.0.0.1:0", "--backend", "host"]);
        let mut said = BufReader::new(server.stdout.take().unwrap()).lines();
        let url = said.next().unwrap().unwrap().replace("Listening on ", "");
        let [runs, logs, artifacts] =
            ["runs", "logs", "artifacts"].map(|it| project.pipewright(&[it, "--server", &url]));
        server.kill().and_then(|()| server.wait()).unwrap();
        runs.code(0).stdout_has("succeeded");
        logs.code(0).stdout_has("built plain");
        artifacts.code(0).stdout_has("drop");
    });
}
