//! `sudo` and apt in an ordinary user's sandbox.

use std::fs;
use std::path::Path;

use pipewright_testkit::{Output, Project};

use crate::support::{NOBODY, as_user_after, run_as_user, scripts_on_a_plain_system};

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_only_sudo_writes_in_the_system_and_nothing_lasts() {
    let project = scripts_on_a_plain_system(&[
        "echo @@ $(id -u) $(sudo id -u) $(/usr/bin/sudo -u daemon id -un) $(sudo sudo -u nobody id -u)",
        "for path in /etc/new /usr/bin/new /usr/local/lib/new; do touch $path && echo @@ wrote $path; done; true",
        "sudo mkdir /mnt/own /var/own; sudo chown nobody /mnt/own /var/own; touch /mnt/own/a /var/own/a /usr/local/bin/new",
        "./install.sh; echo @@ $(made-up-tool) $(tail -n 1 /etc/hosts) $(tail -n 1 /usr/bin/zcat) $(ls /made-up /usr/bin/*.old)",
        "export A=1 B=2; echo @@ $(sudo C=3 sh -c 'echo $A $C $HOME') $(sudo -E printenv A) $(sudo --preserve-env=B printenv B)",
    ]);
    let install = "#!/bin/sh -e
        printf '#!/bin/sh\\necho tool' > tool
        sudo install -o daemon -m 755 tool /usr/bin/made-up-tool
        echo hosts | sudo tee -a /etc/hosts
        sudo sh -c 'echo zcat >>/usr/bin/zcat'
        sudo mv /usr/bin/awk /usr/bin/awk.old
        sudo touch /made-up";
    let output = run_as_user(&project.file("install.sh", install)).code(0);
    let identities = format!("{NOBODY} 0 daemon {NOBODY}");
    assert_eq!(output.prints(), [&identities, "tool hosts zcat /made-up /usr/bin/awk.old", "3 /root 1 2"]);
    for path in ["/usr/local/bin/new", "/usr/bin/made-up-tool", "/usr/bin/awk.old", "/made-up", "/mnt/own", "/var/own"]
    {
        assert!(!Path::new(path).exists(), "{path}");
    }
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_sudo_uncovers_nothing_that_is_hidden() {
    let attempts = "set +e
        sudo cat ~/.ssh/id $PIPEWRIGHT_HOME/history.sqlite /etc/shadow- /etc/gshadow
        sudo umount ~/.ssh && echo @@ unmounted
        sudo unshare --user --map-root-user --mount umount ~/.ssh && echo @@ unmounted
        sudo mount -t tmpfs tmpfs /mnt && echo @@ mounted
        sudo touch $PROJECT/new
        echo @@ $(sudo wc -c /etc/gshadow)";
    let project = scripts_on_a_plain_system(&[attempts]).file("../home/.ssh/id", "hush");
    let root = project.root();
    let project = project.env("PROJECT", &root);
    assert_eq!(run_as_user(&project).code(0).never_says("hush").never_says("SQLite").prints(), ["0 /etc/gshadow"]);
    assert!(!root.join("new").exists());
}

/// Builds a repository in the home with a new package that adds a user, and an upgrade of `hostname`, which every Debian
/// and Ubuntu has.
fn with_repository(project: Project) -> Project {
    let build = r#"
        cd ~; mkdir repository
        package() {
            mkdir -p $1/DEBIAN
            printf 'Package: %s\nVersion: 99:1\nArchitecture: all\nMaintainer: test\nDescription: test\n' $1 >$1/DEBIAN/control
            dpkg-deb --root-owner-group --build $1 repository/$1.deb
            { cat $1/DEBIAN/control; echo "Filename: ./$1.deb"; echo "Size: $(stat -c %s repository/$1.deb)"
              echo "SHA256: $(sha256sum <repository/$1.deb | cut -d' ' -f1)"; echo; } >>repository/Packages
        }
        install -D upgraded "hostname$(dpkg -L hostname | grep bin/hostname)"
        package hostname
        package made-up-daemon"#;
    let add_user = "#!/bin/sh -e\nuseradd --system made-up\ninstall -d -o made-up /var/lib/made-up /usr/lib/made-up";
    let project = project
        .file("../home/upgraded", "#!/bin/sh\necho upgraded")
        .file("../home/made-up-daemon/DEBIAN/postinst", add_user);
    Output::from(project.program("sh").args(["-ec", build]).output().unwrap()).code(0);
    project
}

const USE_REPOSITORY: &str = r#"sudo rm -rf /etc/apt/sources.list.d/*
    echo "deb [trusted=yes] file:$HOME/repository ./" | sudo tee /etc/apt/sources.list
    sudo apt-get update"#;

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_apt_installs_and_upgrades_even_with_mounts_inside_the_system() {
    // Docker, snaps and WSL all mount things below these folders.
    let mounts =
        "mount -t tmpfs tmpfs /var/lib/misc; mount -t tmpfs tmpfs /usr/lib/locale; mount --bind /etc/hosts /etc/hosts";
    for setup in ["", mounts] {
        let project = with_repository(scripts_on_a_plain_system(&[
            USE_REPOSITORY,
            "sudo apt-get install made-up-daemon hostname",
            "echo @@ $(hostname) $(id -un made-up) $(ls -d /var/lib/made-up /usr/lib/made-up)",
        ]));
        let status_before = fs::read("/var/lib/dpkg/status").unwrap();
        let output = as_user_after(setup, &project, &["run", "--json"]).code(0);
        assert_eq!(output.prints(), ["upgraded made-up /usr/lib/made-up /var/lib/made-up"]);
        assert!(status_before == fs::read("/var/lib/dpkg/status").unwrap() && !Path::new("/var/lib/made-up").exists());
    }
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_a_resumed_job_has_what_sudo_installed() {
    let scripts = ["sudo dpkg -i ~/repository/hostname.deb; echo @@ installed", "grep -q . fixed; echo @@ $(hostname)"];
    let project = with_repository(scripts_on_a_plain_system(&scripts)).file("fixed", "");
    assert_eq!(run_as_user(&project).code(1).prints(), ["installed"]);
    project.write("fixed", "yes");
    assert_eq!(as_user_after("", &project, &["resume", "--json"]).code(0).prints(), ["upgraded"]);
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_the_preparation_lasts_until_the_machine_changes() {
    const PREPARING: &str = "for the sandbox to be prepared";
    let project = scripts_on_a_plain_system(&["echo @@ $(cat /etc/debian_version)"]).file("../version", "changed");
    run_as_user(&project).code(0).stdout_has(PREPARING);
    let change_etc = "mount --bind ../version /etc/debian_version";
    let output = as_user_after(change_etc, &project, &["run", "--json"]).code(0).never_says(PREPARING);
    assert_eq!(output.prints(), ["changed"]);
    let change_packages = "mount --bind ../version /var/lib/dpkg/status";
    as_user_after(change_packages, &project, &["run", "--json"]).code(0).stdout_has(PREPARING);
    let parts =
        fs::read_dir(project.state().join("skeletons")).unwrap().filter(|part| part.as_ref().unwrap().path().is_dir());
    assert_eq!(parts.count(), 2);
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_private_files_in_etc_can_be_read_but_are_never_copied() {
    let project = scripts_on_a_plain_system(&["echo @@ $(cat /etc/debian_version /etc/opt/key | wc -c)"]);
    let setup = "mount -t tmpfs -o mode=700,uid=65534 tmpfs /etc/opt; echo private-word >/etc/opt/key
        install -m 600 -o nobody /etc/opt/key ../key; mount --bind ../key /etc/debian_version";
    assert_eq!(as_user_after(setup, &project, &["run", "--json"]).code(0).prints(), ["26"]);
    project.assert_not_stored("private-word");
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_the_next_run_has_apts_archives_and_not_what_they_installed() {
    // Unlike `file:`, this method puts the archive in apt's cache.
    let use_repository = USE_REPOSITORY.replace("file:", "copy:");
    let look = "echo @@ $(ls /var/cache/apt/archives | grep -c hostname) $(hostname | grep -c upgraded)";
    for setup in ["", "mount -t tmpfs tmpfs /var/mail"] {
        let project = with_repository(scripts_on_a_plain_system(&[look, &use_repository, "sudo apt install hostname"]));
        for expected in ["0 0", "1 0"] {
            assert_eq!(as_user_after(setup, &project, &["run", "--json"]).code(0).prints(), [expected]);
        }
    }
}
