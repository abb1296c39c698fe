//! The sandbox, as root and as an ordinary user, made by pipewright and by bubblewrap.

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use pipewright_testkit::{Output, Project, Refusal, json};
use walkdir::WalkDir;

use crate::support::{as_nobody, is_sleeping, pipeline, script, unique_sleep, with_bwrap_behind, with_meeting_place};

/// Runs its arguments with throwaway mounts where the steps aim, and then lists what is in them.
const THROWAWAY: &str = r#"
    mkdir -p "$HOME/mounted" && mount -t tmpfs tmpfs /usr/local || exit 99
    [ -z "$MOUNT_IN_HOME" ] || mount -t tmpfs tmpfs "$HOME/mounted" || exit 99
    "$@"; code=$?
    echo "left: [$(find /usr/local "$HOME/mounted" -mindepth 1)]" >&2; exit $code"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Launcher {
    Builtin,
    Bubblewrap,
    /// It answers as the versions before 0.11 do.
    OldBubblewrap,
}

#[derive(Clone, Copy, Debug)]
struct Setting {
    root: bool,
    launcher: Launcher,
}

const ROOT: Setting = Setting { root: true, launcher: Launcher::Builtin };
const USER: Setting = Setting { root: false, launcher: Launcher::Builtin };
const USER_WITHOUT_OVERLAYS: Setting = Setting { launcher: Launcher::OldBubblewrap, ..USER };
const ALL: [Setting; 6] = [
    ROOT,
    USER,
    Setting { launcher: Launcher::Bubblewrap, ..ROOT },
    Setting { launcher: Launcher::Bubblewrap, ..USER },
    Setting { launcher: Launcher::OldBubblewrap, ..ROOT },
    USER_WITHOUT_OVERLAYS,
];

impl Setting {
    fn prepare(self, project: Project) -> Project {
        println!("{self:?}");
        let too_old = "case $* in *--overlay*) echo 'bwrap: Unknown option --overlay-src' >&2; exit 1; esac";
        match self.launcher {
            Launcher::Builtin => with_bwrap_behind(project, "exit 1"),
            Launcher::Bubblewrap => project.refusing(Refusal::OwnNamespaces),
            Launcher::OldBubblewrap => with_bwrap_behind(project, too_old).refusing(Refusal::OwnNamespaces),
        }
    }

    fn has_overlays(self) -> bool {
        self.launcher != Launcher::OldBubblewrap
    }

    fn run(self, project: &Project, arguments: &[&str]) -> Output {
        fs::create_dir_all(project.home().join("mounted")).unwrap();
        let mut command = project.program("unshare");
        command.args(["--mount", "sh", "-c", THROWAWAY, "sh"]);
        if self.root {
            command.arg(project.binary())
        } else {
            command.args(as_nobody(project))
        };
        command.args(["run", "--json", "--backend", "sandbox"]).args(arguments);
        Output::from(command.output().unwrap()).says("left: []")
    }
}

#[test]
#[ignore]
fn needs_sandbox_a_step_leaves_the_machine_unchanged() {
    let text = "rm -rf ~/build && echo '@@ deleted'
        touch /usr/local/new && echo '@@ installed'
        touch $TRACE && echo '@@ wrote in /tmp'
        echo changed > $PROJECT/kept
        setsid sleep $NAP >/dev/null 2>&1 &
        until grep -qs ^sleep /proc/$!/cmdline; do :; done";
    for setting in ALL {
        let project = setting.prepare(script(text)).file("../home/build/kept", "").file("kept", "kept");
        let nap = unique_sleep(&project);
        let root = project.root();
        let trace = format!("/tmp/pipewright-trace-{nap}");
        let project = project.env("NAP", &nap).env("TRACE", &trace).env("PROJECT", &root);
        let expected = [
            ("deleted", setting.has_overlays()),
            ("installed", setting.has_overlays() && setting.root),
            ("wrote in /tmp", true),
        ];
        let expected: Vec<_> = expected.into_iter().filter_map(|(line, happens)| happens.then_some(line)).collect();
        assert_eq!(setting.run(&project, &[]).code(0).prints(), expected);
        assert!(project.home().join("build/kept").exists() && !fs::exists(trace).unwrap() && !is_sleeping(&nap));
        assert_eq!(fs::read_to_string(root.join("kept")).unwrap(), "kept");
        assert_eq!(fs::read_dir(project.state().join("work")).unwrap().count(), 0);
    }
}

#[test]
#[ignore]
fn needs_sandbox_a_mount_inside_the_home_is_covered_too() {
    for setting in [ROOT, USER] {
        let project =
            script("set -e; touch ~/mounted/new ~/new; rm ~/build/kept; echo more >>~/.profile; cat ~/.netrc; false");
        let project =
            project.file("../home/build/kept", "").file("../home/.profile", "").file("../home/.netrc", "private-word");
        let project = project.env("MOUNT_IN_HOME", "yes");
        setting.run(&project, &[]).code(1).never_says("Read-only").never_says("private-word");
        assert!(project.home().join("build/kept").exists() && !project.home().join("new").exists());
        assert_eq!(fs::read_to_string(project.home().join(".profile")).unwrap(), "");
        project.assert_not_stored("private-word");
    }
}

#[test]
#[ignore]
fn needs_sandbox_parallel_jobs_do_not_see_each_others_writes() {
    let job = |me: &str, other: &str| {
        let text = format!(
            "touch ~/{me} /tmp/pipewright-{me}; echo $PWD > $MEET/{me}.part; mv $MEET/{me}.part $MEET/{me}
            until [ -e $MEET/{other} ]; do sleep .05; done
            for it in ~/{other} /tmp/pipewright-{other} $(cat $MEET/{other}); do [ ! -e $it ] || echo \"@@ saw $it\"; done
            ls /tmp/pipewright-{me} && echo '@@ done' && touch $MEET/{me}.done
            until [ -e $MEET/{other}.done ]; do sleep .05; done"
        );
        json!({ "job": me, "steps": [{ "bash": text }] })
    };
    for setting in ALL {
        let (project, _) =
            with_meeting_place(setting.prepare(pipeline(json!({ "jobs": [job("a", "b"), job("b", "a")] }))));
        assert_eq!(setting.run(&project, &[]).code(0).prints(), ["done"; 2]);
    }
}

#[test]
#[ignore]
fn needs_sandbox_credentials_state_and_sockets_are_hidden() {
    let text =
        "cat ~/.ssh/id ~/.aws/credentials ~/.netrc ~/elsewhere/key ~/own $PIPEWRIGHT_CONFIG ~/.kube/config ~/plain
        [ -e $PIPEWRIGHT_HOME/history.sqlite ] && echo '@@ history'
        [ -S $AGENT ] && ! grep -q \" $HOME overlay\\| / overlay\" /proc/mounts && echo '@@ socket'
        true";
    for setting in ALL {
        let mut project = setting.prepare(script(text));
        for name in [".ssh/id", ".aws/credentials", ".netrc", "elsewhere/key", "own", ".kube/config", "plain"] {
            project = project.file(&format!("../home/{name}"), format!("@@ {name}\n"));
        }
        let agent = project.home().join("agent");
        let moved = project.home().join("elsewhere");
        let _listening = UnixListener::bind(&agent).unwrap();
        let settings = "# hush\n[machines.sandbox]\nhidden = ['~/own']\nreadable = ['~/.kube']";
        let project = project.env("AGENT", agent).env("GNUPGHOME", moved).user_settings(settings);
        assert_eq!(setting.run(&project, &[]).code(0).never_says("hush").prints(), [".kube/config", "plain"]);
    }
}

#[test]
#[ignore]
fn needs_sandbox_a_home_behind_a_link_hides_its_credentials_too() {
    for setting in ALL {
        let project = setting.prepare(script("cat ~/.ssh/id; cat ~/plain"));
        let link = project.scratch().join("link");
        std::os::unix::fs::symlink("home", &link).unwrap();
        let project = project.file("../home/.ssh/id", "@@ key\n").file("../home/plain", "@@ plain\n").env("HOME", link);
        assert_eq!(setting.run(&project, &[]).code(0).prints(), ["plain"]);
    }
}

#[test]
#[ignore]
fn needs_sandbox_root_cannot_undo_the_sandbox() {
    let text = "mount -t tmpfs tmpfs /usr/local && echo '@@ mounted'
        umount $PIPEWRIGHT_HOME/tools && echo '@@ unmounted'
        mknod /tmp/null c 1 3 && echo '@@ made a device'
        find /proc/sys/kernel /proc/sysrq-trigger /sys/kernel /sys/power -type f -writable -printf '@@ %p\\n'
        find /dev -type b -printf '@@ %p\\n'
        setpriv --reuid=65534 --regid=65534 --clear-groups id -u | sed 's/^/@@ /'";
    assert_eq!(ROOT.run(&script(text), &[]).code(0).prints(), ["65534"]);
}

#[test]
#[ignore]
fn needs_sandbox_named_folders_stay_writable_but_never_the_working_tree() {
    for setting in ALL {
        let project =
            setting.prepare(script("echo a > ~/cache/hit; touch $PROJECT/new; cat ~/.ssh/id; [ -c /dev/kmsg ]"));
        let scratch = project.scratch();
        let root = project.root();
        let settings = format!("[machines.sandbox]\nwritable = ['~/cache', {scratch:?}]\ndevices = ['/dev/kmsg']");
        let project = project.user_settings(&settings).env("PROJECT", &root).file("../home/.ssh/id", "hush");
        setting.run(&project, &[]).code(0).never_says("hush");
        assert!(project.home().join("cache/hit").exists() && !root.join("new").exists());
    }
}

#[test]
#[ignore]
fn needs_sandbox_offline_leaves_only_a_loopback_of_its_own() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let text = format!(
        "if : </dev/tcp/127.0.0.1/{port}; then echo '@@ reached'; else echo \"@@ $(grep -c : /proc/net/route)\"; fi"
    );
    for setting in [ROOT, USER] {
        assert_eq!(setting.run(&script(&text), &[]).code(0).prints(), ["reached"]);
        assert_eq!(
            setting.run(&script(&text), &["--offline"]).code(0).stdout_has("Connection refused").prints(),
            ["0"]
        );
    }
}

#[test]
#[ignore]
fn needs_sandbox_a_refusal_comes_with_its_fix() {
    USER.run(&script("touch /usr/local/new"), &[])
        .code(1)
        .says("use sudo if that is in /etc or /usr")
        .says("`writable`");
    let old = USER_WITHOUT_OVERLAYS;
    old.run(&old.prepare(script("touch ~/new")), &[]).code(1).says("has no overlays").says("get overlays");
    let steps = json!([{ "bash": "if false; then sudo true; fi" }]);
    let project = || pipeline(json!({ "pool": { "vmImage": "ubuntu-latest" }, "steps": steps }));
    old.run(&old.prepare(project()), &[]).code(0).stderr_has("-P ubuntu-latest=docker:ubuntu:24.04");
    USER.run(&project(), &[]).code(0).never_says("docker:");
}

#[test]
#[ignore]
fn needs_sandbox_a_failed_job_keeps_its_layer() {
    for setting in [ROOT, USER] {
        let project = script("touch ~/written-in-the-home; false");
        setting.run(&project, &[]).code(1);
        let mut kept = WalkDir::new(project.state().join("work")).into_iter().flatten();
        assert!(kept.any(|entry| entry.file_name() == "written-in-the-home"));
    }
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_a_secret_file_that_a_flag_names_is_hidden() {
    let project = crate::support::script("echo @@ $(wc -c < $FILE)").file("../home/ci.values", "token=private-word");
    let file = project.home().join("ci.values");
    let flags = ["--backend", "sandbox", "--secret-file", file.to_str().unwrap()];
    assert_eq!(project.env("FILE", &file).run(&flags).code(0).prints(), ["0"]);
}
