//! Steps on files, data, secrets and tools, and those that are only recorded.

use crate::{jenkinsfile, prints};

#[test]
fn data_files_are_read_and_written() {
    let script = r#"
        writeJSON file: 'a.json', json: [n: 1, l: ['x']], pretty: 2
        say readJSON(file: 'a.json')
        writeYaml file: 'a.yml', data: [a: [[b: 'yes', c: 2]], d: [:], e: 'x: y']
        say readYaml(file: 'a.yml').inspect()
        say readYaml(text: 'base: &b {k: on}\nuse: {<<: *b, n: 1.5}').use
        say readProperties(text: 'a = é\nb: ${a}2\n# c', defaults: [z: 0], interpolate: true)
        writeFile file: 'pom.xml', text: '<project><version>2</version><modules><module>m</module></modules></project>'
        def pom = readMavenPom()
        say "${pom.getVersion()} $pom.modules $pom.packaging""#;
    let expected = [
        "[n:1, l:[x]]",
        "['a':[['b':'yes', 'c':2]], 'd':[:], 'e':'x: y']",
        "[k:true, n:1.5]",
        "[z:0, a:é, b:é2]",
        "2 [m] jar",
    ];
    assert_eq!(prints(script), expected);
}

#[test]
fn files_are_packed_found_and_cleaned() {
    let script = "
        sh 'mkdir -p s/d; echo 1 > s/a.txt; echo 2 > s/d/b.log'
        zip zipFile: 'x.zip', dir: 's'
        unzip zipFile: 'x.zip', dir: 'out', glob: '**/*.log'
        say findFiles(glob: 'out/**').collect { \"$it.path $it.length\" }
        cleanWs patterns: [[pattern: '**/*.txt', type: 'EXCLUDE']]
        say findFiles(glob: '**')*.name
        cleanWs()
        say findFiles().size()";
    assert_eq!(prints(script), ["[out/d/b.log 2]", "[a.txt]", "0"]);
}

#[test]
fn an_earlier_builds_artifacts_can_be_copied() {
    let project = jenkinsfile(
        "node {
            copyArtifacts projectName: env.JOB_NAME, selector: lastSuccessful(), optional: true, target: 'old', flatten: true
            sh 'cat old/n || true; mkdir out; echo @@ from $BUILD_NUMBER > out/n'
            step([$class: 'ArtifactArchiver', artifacts: 'out/*'])
        }",
    );
    assert!(project.run(&[]).code(0).prints().is_empty());
    assert_eq!(project.run(&[]).code(0).prints(), ["from 1"]);
}

#[test]
fn a_lock_admits_one_branch_at_a_time() {
    let count = "def n = 0, most = 0\ndef work = { lock('db') { most = Math.max(most, ++n); sh 'true'; n-- } }\nparallel a: work, b: work\nsay most";
    assert_eq!(prints(count), ["1"]);
}

#[test]
fn a_secret_file_lasts_only_for_its_block() {
    let project = jenkinsfile(
        "node {\ndef path\nwithCredentials([file(credentialsId: 'k', variable: 'F')]) { path = F; sh 'echo @@ $(cat $F)' }\necho \"@@ ${fileExists path}\"\n}",
    );
    assert_eq!(project.run(&["-s", "k=very-hidden"]).code(0).never_says("very-hidden").prints(), ["****", "false"]);
}

#[test]
fn notifications_and_pushes_are_only_recorded() {
    let project = jenkinsfile(
        "slackSend channel: '#ci', message: 'hi'\nrecordIssues tools: [anyParser()]\ndocker.image('team/app:1').push('2')",
    );
    project
        .pipewright(&["run"])
        .code(0)
        .stdout_has("channel: #ci, message: hi")
        .stdout_has("image: team/app:2")
        .stdout_has("3 steps only recorded");
    project.pipewright(&["run", "--strict"]).code(1);
}

#[test]
fn settings_supply_the_steps_that_are_not_known() {
    let settings =
        "[steps]\nnotifyTeam = 'record'\nwithVault = 'pass-through'\ndeploy = { script = 'echo @@ $INPUT_TARGET' }";
    let project =
        jenkinsfile("withVault(path: 'x') { deploy target: 'qa'; notifyTeam who: 'all' }").user_settings(settings);
    assert_eq!(project.run(&[]).code(0).stdout_has("who: all").prints(), ["qa"]);
}

#[test]
fn a_skipped_step_does_not_run() {
    let project = jenkinsfile("node { sh label: 'Slow', script: 'exit 1'; echo '@@ on' }");
    assert_eq!(project.run(&["--skip-step", "slow"]).code(0).prints(), ["on"]);
}

#[test]
fn input_needs_a_terminal_or_approval() {
    let project = jenkinsfile(
        "def to = input message: 'Go?', parameters: [choice(name: 'TO', choices: ['a', 'b'])]\necho \"@@ $to\"",
    );
    project.run(&[]).code(3).stdout_has("approve-input");
    assert_eq!(project.user_settings("jenkins.approve-input = true").run(&["--param", "TO=b"]).code(0).prints(), ["b"]);
}

#[test]
fn a_tool_comes_from_the_settings_and_a_missing_one_is_named() {
    let project =
        jenkinsfile("node { withMaven(maven: 'M') { sh 'echo @@ $MAVEN_HOME ${PATH%%:*}' }; tool 'absent-kit' }");
    let output = project
        .user_settings("jenkins.tools.M = '/opt/m'")
        .run(&[])
        .code(3)
        .stdout_has("the tool `absent-kit` is not here");
    assert_eq!(output.prints(), ["/opt/m /opt/m/bin"]);
}

#[test]
fn a_branch_copies_no_artifacts_of_another_branch_unless_it_names_it() {
    let project = jenkinsfile(
        "node {
            copyArtifacts projectName: params.JOB ?: env.JOB_NAME, optional: true
            sh 'cat n || true; echo @@ from $BRANCH_NAME > n'
            archiveArtifacts 'n'
        }",
    );
    project.run(&[]).code(0);
    assert!(project.run(&["--branch", "refs/pull/1/merge"]).code(0).prints().is_empty());
    assert_eq!(project.run(&[]).code(0).prints(), ["from main"]);
    assert_eq!(project.run(&["--branch", "topic", "--param", "JOB=project/main"]).code(0).prints(), ["from main"]);
}

#[test]
fn another_pipelines_artifacts_are_found_however_its_path_is_written() {
    let project = jenkinsfile("node { copyArtifacts projectName: 'maker'; sh 'cat n' }")
        .file("ci/make", "node { sh 'echo @@ made > n'; archiveArtifacts 'n' }")
        .user_settings("azure.pipelines.maker = { file = './ci/make', project = '../project' }");
    project.run(&["ci/make"]).code(0);
    assert_eq!(project.run(&[]).code(0).prints(), ["made"]);
}

#[test]
fn files_are_read_and_written_in_the_encoding_that_is_asked_for() {
    let script = "writeFile file: 'a', text: 'café', encoding: 'ISO-8859-1'
        say findFiles(glob: 'a')[0].length
        say readFile(file: 'a', encoding: 'ISO-8859-1')
        try { writeFile file: 'a', text: 'x', encoding: 'UTF-16' } catch (e) { say e.message }
        try { readFile file: 'a', encoding: 'Morse' } catch (e) { say e.message }";
    assert_eq!(
        prints(script),
        ["4", "café", "`writeFile` cannot write this text as UTF-16LE", "the encoding `Morse` is not supported"]
    );
}

#[test]
fn a_tool_is_not_taken_for_one_whose_name_it_only_contains() {
    jenkinsfile("node { tool 'no-such-cargo' }").run(&[]).code(3).stdout_has("put `no-such-cargo` on PATH");
}

#[test]
fn read_trusted_gives_the_repositorys_file_whatever_the_workspace_holds() {
    let script = "echo '@@ ' + readTrusted('ci/a')
        node { writeFile file: 'ci/a', text: 'changed'; echo '@@ ' + readTrusted('ci/a') }
        readTrusted '../home/b'";
    let output = jenkinsfile(script).file("ci/a", "trusted").file("../home/b", "").run(&[]).code(1);
    assert_eq!(output.stdout_has("outside its repository").prints(), ["trusted", "trusted"]);
}

#[test]
fn unzip_leaves_out_nothing_that_its_glob_takes() {
    let script = "writeFile file: 's/.gitignore', text: 'x'
        zip zipFile: 'x.zip', dir: 's', defaultExcludes: false
        say unzip(zipFile: 'x.zip', glob: '**', read: true)";
    assert_eq!(prints(script), ["[.gitignore:x]"]);
}

#[test]
fn a_pom_and_a_test_report_are_read_in_the_encoding_that_they_declare() {
    let latin_1 = |body: &str| -> Vec<u8> {
        format!("<?xml version='1.0' encoding='ISO-8859-1'?>{body}").chars().map(|c| c as u8).collect()
    };
    let project = crate::jenkinsfile(r#"node { checkout scm; echo "@@ ${readMavenPom().name}"; junit 'report.xml' }"#)
        .file("pom.xml", latin_1("<project><name>Café</name></project>"))
        .file("report.xml", latin_1("<testsuite><testcase name='déjà'><failure/></testcase></testsuite>"));
    assert_eq!(project.run(&[]).code(0).stdout_has("déjà").prints(), ["Café"]);
}
