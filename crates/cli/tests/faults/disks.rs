//! A state folder that is full or read-only.

use pipewright_testkit::{Output, Project, project};

use crate::{PIPELINES, assert_no_process_stays, assert_whole_run, both_pipelines, open_history};

/// A project whose state folder has 8 MiB.
struct SmallDisk {
    project: Project,
}

impl SmallDisk {
    fn under(project: Project) -> Self {
        Self { project: project.on_small_disk(8) }
    }

    fn shell(&self, script: &str) {
        self.project.shell(script);
    }

    fn pipewright(&self, arguments: &[&str]) -> Output {
        self.project.pipewright(arguments)
    }

    fn run(&self, file: &str) -> Output {
        let output = self.pipewright(&["run", "--json", file]).never_says("panicked");
        assert_no_process_stays(&self.project);
        output
    }

    fn history(&self) -> Vec<String> {
        open_history(|arguments| self.pipewright(arguments))
    }

    fn leave_free(&self, kibibytes: usize) {
        self.shell(&format!("cd \"$PIPEWRIGHT_HOME\"; {FILL}; truncate --size=-{kibibytes}K filler"));
    }

    fn make_room(&self) {
        self.shell("rm \"$PIPEWRIGHT_HOME/filler\"");
    }
}

const FILL: &str = "cat /dev/zero >> \"$PIPEWRIGHT_HOME/filler\" 2> /dev/null || true";

#[track_caller]
fn assert_names_the_full_disk(output: Output) {
    let said = output.code(1).stderr;
    assert!(said.contains("No space left") || said.contains("disk is full"), "{said}");
}

#[test]
#[ignore = "needs a mount namespace"]
fn wherever_the_disk_fills_the_run_says_so_and_the_next_one_works_needs_unshare() {
    for file in PIPELINES {
        let mut failures = 0;
        for free in [0, 16, 48, 80, 128, 192, 256, 352, 448, 640] {
            println!("{file} with {free} KiB free");
            let disk = SmallDisk::under(both_pipelines());
            disk.leave_free(free);
            match disk.run(file) {
                output if output.code == Some(0) => assert_whole_run(output),
                output => {
                    assert_names_the_full_disk(output);
                    failures += 1;
                }
            }
            disk.make_room();
            assert_whole_run(disk.run(file));
            assert_eq!(disk.history().last().unwrap(), "succeeded");
        }
        assert!(failures > 4, "the disk was seldom full");
    }
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_disk_that_fills_during_a_run_fails_it_and_can_be_read_and_cleaned_while_full_needs_unshare() {
    let during_the_log = format!("- bash: {FILL}; seq 100000; sleep 600");
    let during_an_artifact = "- bash: head -c 5000000 /dev/zero > large\n- publish: large\n  artifact: large".into();
    // The history grows by a batch of events after the step, and nothing else is written.
    let during_the_history = format!("- bash: {FILL}\n{}", "- bash: ls\n  condition: false\n".repeat(100));
    for steps in [during_the_log, during_an_artifact, during_the_history] {
        println!("{steps:.200}");
        let project = project!().file("good.yml", "steps: [bash: echo kept]");
        let disk = SmallDisk::under(project.file("bad.yml", format!("steps:\n- checkout: none\n{steps}")).commit());
        disk.run("good.yml").code(0);
        assert_names_the_full_disk(disk.run("bad.yml"));
        disk.leave_free(0);
        let results = disk.history();
        assert!(results == ["succeeded", "failed"] || results == ["succeeded", "interrupted"], "{results:?}");
        disk.pipewright(&["logs", "1"]).stdout_has("kept");
        // A file that was cut short must not pass for the artifact.
        let listing = disk.pipewright(&["artifacts", "2", "--files"]).code(0).never_says("1 file");
        assert_eq!(listing.stderr_has("Run 2 has no artifacts.").stdout, "");
        disk.pipewright(&["clean"]).code(0);
        disk.make_room();
        disk.run("good.yml").code(0);
    }
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_read_only_state_folder_refuses_runs_by_name_and_can_still_be_read_needs_unshare() {
    let disk = SmallDisk::under(both_pipelines());
    let remount = |mode: &str| disk.shell(&format!("mount -o remount,bind,{mode} \"$PIPEWRIGHT_HOME\""));
    let is_refused =
        |output: Output| output.code(1).stderr_has(disk.project.state().to_str().unwrap()).stderr_has("Read-only");
    remount("ro");
    is_refused(disk.run(PIPELINES[0])).stderr_has("PIPEWRIGHT_HOME");
    disk.pipewright(&["plan", PIPELINES[0]]).code(0);

    remount("rw");
    assert_whole_run(disk.run(PIPELINES[0]));
    remount("ro");
    for file in PIPELINES {
        is_refused(disk.run(file)).stderr_has("PIPEWRIGHT_HOME");
    }
    is_refused(disk.pipewright(&["clean"]));
    assert_eq!(disk.history(), ["succeeded"]);
}
