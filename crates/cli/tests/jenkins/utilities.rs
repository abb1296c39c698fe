//! The utility steps, and those that watch their body.

use crate::{jenkinsfile, prints};

#[test]
fn csv_and_toml_are_written_and_read_back() {
    let script = "writeCSV file: 'a.csv', records: [['a,b', 1], ['c']]; say readCSV(file: 'a.csv')\n\
        say readCSV(file: 'absent.csv')\n\
        writeTOML file: 'a.toml', toml: [name: 'x', tool: [jobs: 2]]; say readTOML(file: 'a.toml')";
    assert_eq!(prints(script), ["[[a,b, 1], [c]]", "[]", "[name:x, tool:[jobs:2]]"]);
}

#[test]
fn data_files_may_have_a_byte_order_mark_and_crlf() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let script = "node { checkout scm\n\
        echo \"@@ ${readCSV file: 'a.csv'} ${readTOML file: 'a.toml'} ${readProperties file: 'a.properties'}\"\n\
        def manifest = readManifest file: 'a.mf'; echo \"@@ $manifest.main $manifest.entries\" }";
    let project = jenkinsfile(script)
        .file("a.csv", saved("\na,b\n"))
        .file("a.toml", saved("a = 1\n"))
        .file("a.properties", saved("a = 1\n"))
        .file("a.mf", saved("Title: lo\n ng\n\nName: x\nSealed: true\n\n"));
    assert_eq!(project.commit().run(&[]).code(0).prints(), ["[[a, b]] [a:1] [a:1]", "[Title:long] [x:[Sealed:true]]"]);
}

#[test]
fn every_data_file_has_the_same_size_limit() {
    for step in ["readCSV", "readJSON", "readManifest", "readMavenPom", "readProperties", "readTOML", "readYaml"] {
        let script =
            format!("sh 'head -c 9000000 /dev/zero >big'; try {{ {step} file: 'big' }} catch (e) {{ say e.message }}");
        assert!(prints(&script).concat().ends_with("it is larger than the limit of 8 MiB"), "{step}");
    }
}

#[test]
fn a_csv_format_is_refused_by_name() {
    for (step, arguments) in [("readCSV", "text: 'a;b'"), ("writeCSV", "file: 'a', records: []")] {
        let script = format!("try {{ {step} {arguments}, format: [delimiter: ';'] }} catch (e) {{ say e.message }}");
        assert_eq!(prints(&script), [format!("pipewright does not support the `format` of `{step}`")]);
    }
}

#[test]
fn a_manifest_is_read_from_a_jar() {
    let script = "writeFile file: 'in/META-INF/MANIFEST.MF', text: 'Version: 2\\rA: b\\n'; zip zipFile: 'a.jar', dir: 'in'\n\
        say readManifest(file: 'a.jar').main.Version";
    assert_eq!(prints(script), ["2"]);
}

#[test]
fn a_pom_is_written_with_only_its_changes() {
    let script = "writeFile file: 'pom.xml', text: '<project><!-- kept --><version>1</version>\
        <dependencies><dependency><version>3</version></dependency></dependencies></project>'\n\
        def pom = readMavenPom(); pom.version = '2'; pom.name = 'a&b'; pom.dependencies[0].version = '4'\n\
        writeMavenPom model: pom; say readFile('pom.xml')\n\
        pom.dependencies.clear(); try { writeMavenPom model: pom } catch (e) { say e.message }";
    let written = "<project><!-- kept --><version>2</version><dependencies><dependency><version>4</version>\
        </dependency></dependencies><name>a&amp;b</name></project>";
    assert_eq!(prints(script), [written, "pipewright does not support this change to the `dependencies` of a POM"]);
}

#[test]
fn checksums_are_computed_and_verified() {
    let script = "say prependToFile(file: 'a', content: 'bc').length; prependToFile file: 'a', content: 'a'\n\
        say md5('a'); say sha1('absent'); verifySha1 file: 'a', hash: 'A9993E364706816ABA3E25717850C26C9CD0D89D'\n\
        try { verifySha256 file: 'a', hash: '0' } catch (e) { say 'differs' }";
    assert_eq!(prints(script), ["2", "900150983cd24fb0d6963f7d28e17f72", "null", "differs"]);
}

#[test]
fn versions_are_ordered_as_maven_orders_them() {
    let script = "say([['1.10', '1.9'], ['1.0', '1'], ['1.0-rc1', '1.0'], ['', '1'], ['2-SNAPSHOT', '2-beta']]\
        .collect { compareVersions v1: it[0], v2: it[1] })";
    assert_eq!(prints(script), ["[1, 0, -1, -1, -1]"]);
}

#[test]
fn tee_keeps_the_masked_output_of_its_body_even_after_a_failure() {
    let script = "node { withCredentials([string(credentialsId: 'k', variable: 'K')]) {\n\
        try { tee('log') { stage('In') { sh 'set +x; echo $K; exit 1' } } } catch (e) { }\n\
        echo 'after' }\ndef log = readFile('log'); echo \"@@ ${log.contains('****')} ${log.contains('after')}\" }";
    assert_eq!(jenkinsfile(script).run(&["--secret", "k=moonlight"]).code(0).prints(), ["true false"]);
}

#[test]
fn an_activity_timeout_ends_only_a_silent_body() {
    let script = "timeout(time: 2, unit: 'SECONDS', activity: true) { sh 'for i in $(seq 12); do sleep 0.2; done' }\n\
        try { timeout(time: 100, unit: 'MILLISECONDS', activity: true) { sh 'sleep 60' } } catch (e) { say 'silent' }";
    assert_eq!(prints(script), ["silent"]);
}

#[test]
fn realtime_junit_reads_the_reports_after_its_body() {
    let report = "<testsuite><testcase name=\"a\"/></testsuite>";
    let script = format!("say realtimeJUnit('*.xml') {{ writeFile file: 'a.xml', text: '{report}' }}.passCount");
    assert_eq!(prints(&script), ["1"]);
}

#[test]
fn docker_cert_lays_out_its_three_files() {
    let script = "node { withCredentials([dockerCert(credentialsId: 'c', variable: 'D')]) {\n\
        sh 'set +x; cd $D; echo @@ $(grep -c BEGIN key.pem cert.pem ca.pem)' } }";
    let secret = format!("c={}", "-----BEGIN X-----\nabcdefgh\n-----END X-----\n".repeat(4));
    assert_eq!(jenkinsfile(script).run(&["--secret", &secret]).code(0).prints(), ["key.pem:1 cert.pem:1 ca.pem:2"]);
}

#[test]
#[ignore = "needs Xvfb"]
fn needs_xvfb_xvnc_gives_its_body_a_display() {
    assert_eq!(prints("xvnc { sh 'xdpyinfo >/dev/null'; say 'connected' }"), ["connected"]);
}
