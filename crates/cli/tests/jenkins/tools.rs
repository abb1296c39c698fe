//! Tools whose names hold a version.

use crate::jenkinsfile;

#[test]
fn the_version_in_a_tools_name_is_looked_for_and_the_path_stands_in_for_one_that_is_missing() {
    let project = jenkinsfile("node { echo \"@@ ${tool 'NodeJS 91'}\"; echo \"@@ ${tool 'node-93'}\" }");
    for (folder, version) in [("home/.nvm/versions/node/old", "91.2.0"), ("usual", "92.0.0")] {
        project.write(&format!("../{folder}/bin/node"), format!("#!/bin/sh\necho {version}; echo \"$0\"\n"));
    }
    let scratch = project.scratch().display().to_string();
    let output = project.env("PATH", format!("{scratch}/usual/bin:/usr/bin:/bin")).run(&[]).code(0);
    assert_eq!(output.prints(), [format!("{scratch}/home/.nvm/versions/node/old"), format!("{scratch}/usual")]);
    assert!(output.all().contains("there is no node 93 here"), "{}", output.all());
}
