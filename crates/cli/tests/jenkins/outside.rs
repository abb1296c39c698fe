//! Steps that lean on another program, another repository or a person.

use pipewright_testkit::{project, wait_until};

use crate::{jenkinsfile, prints};

#[test]
fn git_clones_another_repository() {
    let other = project!().file("note.txt", "from afar").commit();
    let script = format!("dir('other') {{ git url: '{}', branch: 'main' }}", other.root().display());
    assert_eq!(prints(&format!("{script}\nsay readFile('other/note.txt')")), ["from afar"]);
}

#[test]
fn a_tar_file_is_packed_and_unpacked() {
    let script = "sh 'mkdir -p s/d; printf 1 > s/d/a.txt'
        tar file: 'x.tgz', dir: 's', compress: true
        untar file: 'x.tgz', dir: 'out'
        milestone 1
        say readFile('out/d/a.txt')";
    assert_eq!(prints(script), ["1"]);
}

#[test]
fn a_managed_file_lasts_for_its_block_and_a_page_is_published() {
    let project = jenkinsfile(
        "node {
          configFileProvider([configFile(fileId: 'conf', targetLocation: 'c.xml')]) { sh 'echo @@ $(wc -c < c.xml)' }
          echo \"@@ ${fileExists 'c.xml'}\"
          writeFile file: 'site/index.html', text: 'page'
          publishHTML target: [reportDir: 'site', reportFiles: 'index.html', reportName: 'Site']
        }",
    );
    assert_eq!(project.run(&["--secret", "conf=123456789", "--artifacts", "../out"]).code(0).prints(), ["9", "false"]);
    assert!(project.scratch().join("out/Site/index.html").is_file());
}

#[test]
fn a_script_that_names_the_metadata_address_is_refused_though_it_is_put_together_late() {
    let script = "node { def end = sh(script: 'printf 254', returnStdout: true)\nsh \"echo @@ 169.254.169.$end\" }";
    assert!(jenkinsfile(script).run(&[]).code(1).stdout_has("cloud metadata address").prints().is_empty());
}

#[test]
fn ctrl_c_ends_a_busy_loop_and_lets_finally_run() {
    let project = jenkinsfile(
        "node { try { sh 'touch $HOME/began'; while (true) { sleep time: 1, unit: 'MILLISECONDS' } } finally { sh 'touch $HOME/ended' } }",
    );
    let mut child = project.command(&["run"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the loop", || project.home().join("began").exists());
    assert!(project.program("bash").args(["-c", "kill -INT $0", &child.id().to_string()]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert!(project.home().join("ended").exists());
}

#[test]
#[ignore]
fn needs_pwsh_a_script_gives_its_output_and_its_status() {
    let script = "say pwsh(script: '1 + 1', returnStdout: true).trim()\nsay pwsh(script: 'exit 3', returnStatus: true)";
    assert_eq!(prints(script), ["2", "3"]);
}

#[test]
#[ignore]
fn needs_ssh_an_agent_holds_the_key_for_its_block() {
    let project = jenkinsfile(
        "node { sshagent(['deploy']) { sh 'echo @@ $(ssh-add -l | grep -c ED25519)' }\nsh 'echo @@ ${SSH_AUTH_SOCK:-none}' }",
    );
    let file = project.scratch().join("key");
    assert!(
        project
            .program("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(&file)
            .status()
            .unwrap()
            .success()
    );
    let secret = format!("deploy={}", std::fs::read_to_string(file).unwrap());
    assert_eq!(project.run(&["--secret", &secret]).code(0).prints(), ["1", "none"]);
}
