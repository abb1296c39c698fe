//! State folders that released versions left, which every later version must open. `histories/make.sh` makes one.

use std::io::{BufRead, BufReader};

use pipewright_testkit::{Output, Project, project};

use crate::{open_history, start};

const HISTORIES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults/histories");

/// Calls `test` for each archive in `folder`, with a project in whose scratch folder it has been unpacked.
fn with_each_archive(folder: &str, test: impl Fn(Project)) {
    let files = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    let archives: Vec<_> = files.filter(|file| file.extension().is_some_and(|it| it == "gz")).collect();
    assert!(!archives.is_empty());
    for archive in archives {
        println!("{}", archive.display());
        let project = project!().file("azure-pipelines.yml", "steps: [bash: echo new]");
        let mut tar = project.program("tar");
        tar.arg("-xzf").arg(archive).arg("-C").arg(project.scratch());
        assert!(tar.status().unwrap().success());
        test(project);
    }
}

#[test]
#[ignore = "needs unshare"]
fn needs_unshare_the_failed_runs_of_an_earlier_version_resume() {
    with_each_archive(&format!("{HISTORIES}/failed"), |project| {
        std::fs::write(project.scratch().join("project/fixed"), "").unwrap();
        for run in ["1", "2"] {
            // A workspace can be resumed only at the path where it was made.
            let script =
                r#"mount --bind "$1" /mnt; cd /mnt/project; PIPEWRIGHT_HOME=/mnt/state "$2" resume "$3" --json"#;
            let mut resume = project.program("unshare");
            resume.args(["--map-root-user", "--mount", "sh", "-ec", script, "sh"]);
            resume.arg(project.scratch()).arg(project.binary()).arg(run);
            assert_eq!(Output::from(resume.output().unwrap()).code(0).prints(), ["built remembered"]);
        }
    });
}

#[test]
fn the_runs_of_an_earlier_version_open_whole() {
    with_each_archive(HISTORIES, |project| {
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
    with_each_archive(HISTORIES, |project| {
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
