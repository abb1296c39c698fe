//! Jobs that publish artifacts at the same time, again, or too much.

use pipewright_testkit::{Project, json};

use crate::{contents, pipeline};

/// The content of each file of an artifact of the latest run.
fn published(project: &Project, name: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    project.pipewright(&["artifacts", "-o", folder.path().to_str().unwrap()]).code(0);
    contents(&folder.path().join(name)).into_iter().map(|(_, content)| String::from_utf8(content).unwrap()).collect()
}

fn two_legs_that_meet(publish: &str) -> Project {
    let project = pipeline(&format!(
        "strategy: {{matrix: {{a: {{ME: a, OTHER: b}}, b: {{ME: b, OTHER: a}}}}}}
steps:
- bash: |
    mkdir out; for n in {{1..200}}; do printf $ME > out/$n; done
    touch $MEET/$ME$BUILD_BUILDID; until [ -e $MEET/$OTHER$BUILD_BUILDID ]; do sleep 0.001; done
- {publish}
"
    ));
    let meeting_place = project.scratch();
    project.env("MEET", meeting_place)
}

#[test]
fn of_two_jobs_that_publish_one_pipeline_artifact_at_once_one_wins_whole() {
    let project = two_legs_that_meet("{publish: out, artifact: drop}");
    for _ in 0..4 {
        let jobs = project.run(&[]).code(1).stdout_has("cannot be published twice").jobs();
        let winners: Vec<_> = jobs.iter().filter_map(|job| job.strip_suffix(" succeeded")).collect();
        assert_eq!(winners.len(), 1, "{jobs:?}");
        assert_eq!(published(&project, "drop"), vec![winners[0].rsplit('.').next().unwrap(); 200]);
    }
}

#[test]
fn two_jobs_that_add_to_one_build_artifact_at_once_take_turns() {
    let project = two_legs_that_meet("{task: PublishBuildArtifacts@1, inputs: {PathtoPublish: out}}");
    project.run(&[]).code(0);
    let files = published(&project, "drop");
    assert_eq!(files, vec![files[0].clone(); 200]);
}

#[test]
fn a_job_that_starts_again_replaces_its_own_artifacts_and_no_others() {
    let lose_the_machine_once = "touch $MEET/began; until [ -e $MEET/published ]; do sleep 0.05; done
        if mkdir $MEET/once; then kill -9 $PPID; sleep 600; fi";
    let document = json!({"jobs": [
        {"job": "Steady", "steps": [
            {"bash": "until [ -e $MEET/began ]; do sleep 0.05; done; printf steady > file"},
            {"publish": "file", "artifact": "shared"},
            {"bash": "touch $MEET/published"},
        ]},
        {"job": "Shaky", "steps": [
            {"bash": "printf 'attempt $(System.JobAttempt)' > file"},
            {"publish": "file", "artifact": "own"},
            {"bash": lose_the_machine_once},
            {"publish": "file", "artifact": "shared"},
        ]},
    ]});
    let project = pipeline(&document.to_string()).user_settings("machines.fault-retries = 1");
    let meeting_place = project.scratch();
    let project = project.env("MEET", meeting_place);
    project.run(&[]).code(1).stdout_has("the job `Steady` published it");
    assert_eq!([published(&project, "own"), published(&project, "shared")], [["attempt 2"], ["steady"]]);
}

#[test]
fn a_name_that_was_taken_is_still_taken_when_the_run_is_resumed() {
    let publish = json!({"publish": "azure-pipelines.yml", "artifact": "drop"});
    let by_two_jobs =
        json!({"jobs": [{"job": "a", "steps": [publish]}, {"job": "b", "dependsOn": "a", "steps": [publish]}]});
    for document in [by_two_jobs, json!({"steps": [publish, publish]})] {
        let project = pipeline(&document.to_string());
        for command in ["run", "resume", "resume"] {
            project.pipewright(&[command]).code(1).stdout_has("cannot be published twice");
        }
    }
}

fn refuses_what_is_too_large(backend: &str) {
    let files = "head -c 700K /dev/zero | tee a > b";
    let add = |file| json!({"task": "PublishBuildArtifacts@1", "inputs": {"PathtoPublish": file}});
    let project = pipeline(&json!({"steps": [{"bash": files}, add("a"), add("b")]}).to_string())
        .file("Jenkinsfile", format!("node {{ sh '{files}'; stash 'both' }}"))
        .user_settings("history.artifact-mib = 1");
    let refusal = "larger than the limit of 1 MiB; `history.artifact-mib`";
    project.run(&["azure-pipelines.yml", "--backend", backend]).code(1).stdout_has(refusal);
    assert_eq!(published(&project, "drop").len(), 1);
    project.run(&["Jenkinsfile", "--backend", backend]).code(1).stdout_has(refusal);
}

#[test]
fn an_artifact_or_a_stash_past_the_limit_is_refused() {
    refuses_what_is_too_large("host");
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_an_artifact_or_a_stash_past_the_limit_is_refused() {
    refuses_what_is_too_large("sandbox");
}
