//! The settings of package tools, which steps get without their credentials.

use crate::support::{script, scripts_on_a_plain_system};

const FILES: [(&str, &str); 6] = [
    (".npmrc", "\u{feff}registry=http://127.0.0.1/npm\r\n//127.0.0.1/:_authToken=hush\r\n"),
    (".config/pip/pip.conf", "[global]\nindex-url = http://me:hush@127.0.0.1/pip\n"),
    (
        ".m2/settings.xml",
        "<settings><url>http://127.0.0.1/maven</url><server><password>hush</password></server></settings>",
    ),
    (".gradle/gradle.properties", "mirror=http://127.0.0.1/gradle\nsigning=hush\n"),
    (".nuget/NuGet/NuGet.Config", "<c><add value='http://127.0.0.1/nuget'/><apikeys><add value='hush'/></apikeys></c>"),
    (".cargo/config.toml", "[registries.own]\nindex = 'http://127.0.0.1/cargo'\ntoken = 'hush'\n"),
];

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_steps_get_each_registry_without_its_credentials() {
    let names = FILES.map(|(name, _)| name).join(" ");
    let show = format!("cd; cat {names}; echo; echo @@ $(grep -ho '127.0.0.1/[a-z]\\+' {names} | cut -d/ -f2)");
    let mut project = scripts_on_a_plain_system(&[&show, "echo 'npm error code E401'; false"]);
    for (name, text) in FILES {
        project = project.file(&format!("../home/{name}"), text);
    }
    let output = project.run(&["--backend", "sandbox"]).code(1).never_says("hush");
    assert_eq!(output.prints(), ["npm pip maven gradle nuget cargo"]);
    output.stdout_has("without the credentials in").stdout_has(".npmrc (to keep them, list it under `readable`");
    project.assert_not_stored("hush");

    let project = project.user_settings("machines.sandbox.readable = ['~/.npmrc']");
    project.run(&["--backend", "sandbox"]).stdout_has("_authToken=hush").never_says("signing=hush");
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_a_file_that_cannot_be_understood_is_empty_and_named() {
    let project = script("cat ~/.m2/settings.xml").file("../home/.m2/settings.xml", "<password>hush");
    project.run(&["--backend", "sandbox"]).code(0).stdout_has("it is not valid XML").never_says("hush");
}

#[test]
fn a_registry_in_a_variable_keeps_its_address_and_loses_its_login() {
    let project = script("echo @@ $PIP_INDEX_URL; echo 'User for 127.0.0.1:'; false");
    let output = project.env("PIP_INDEX_URL", "http://me:hush@127.0.0.1/simple").run(&[]).code(1);
    assert_eq!(output.stdout_has("add --env PIP_INDEX_URL").never_says("hush").prints(), ["http://127.0.0.1/simple"]);
}
