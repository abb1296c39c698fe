//! Generated npm, pip and C projects. Their packages are local files, so nothing is downloaded.

use std::fs;

use pipewright_testkit::{Output, Project, Value, json};

use crate::noise::Noise;
use crate::project;
use crate::workloads::PIPELINE;

/// A project whose jobs run in the sandbox.
pub struct Generated {
    pub project: Project,
    /// The script of each step.
    pub steps: &'static [&'static str],
    /// A file that only the last step reads, and that may end in any number of empty lines.
    pub last_input: &'static str,
}

const NPM_PACKAGES: usize = 300;
const FILES_IN_NPM_PACKAGE: usize = 100;
const WHEELS: usize = 60;
const MODULES_IN_WHEEL: usize = 50;
const C_FILES: usize = 100;
const FUNCTIONS_IN_C_FILE: usize = 30;

pub const C_BUILD: &str = "mkdir build && cd build && ../configure && make -s -j2";

const CONFIGURE: &str = r##"#!/bin/sh
set -e
sources=$(dirname "$0")/src
for header in stdio.h stdlib.h string.h; do
  echo "#include <$header>" > probe.c
  cc -c probe.c
  echo "#include <$header>" >> config.h
done
objects=$(ls "$sources" | sed 's/c$/o/' | tr '\n' ' ')
printf 'VPATH = %s\nCFLAGS = -g -O2 -I.\nmain: %s\n' "$sources" "$objects" > Makefile
"##;

impl Generated {
    fn new(project: Project, steps: &'static [&'static str], last_input: &'static str) -> Self {
        let project = project.file(PIPELINE, pipeline_of(steps)).env("PIPEWRIGHT_BACKEND", "sandbox").commit();
        Self { project, steps, last_input }
    }

    pub fn append(&self, path: &str, text: &str) {
        let before = fs::read_to_string(self.project.root().join(path)).unwrap();
        self.project.write(path, before + text);
    }
}

pub fn pipeline_of(scripts: &[&str]) -> String {
    let steps: Vec<Value> = scripts.iter().map(|script| json!({ "bash": script })).collect();
    json!({ "steps": steps }).to_string()
}

pub fn run_script(project: &Project, script: &str) {
    Output::from(project.program("bash").args(["-ec", script]).output().unwrap()).code(0);
}

/// Its first step installs 30,000 files.
pub fn npm() -> Generated {
    let project = project();
    let mut noise = Noise::default();
    let mut dependencies = json!({});
    for number in 0..NPM_PACKAGES {
        let name = format!("package{number}");
        let folder = format!("../packages/{name}/package");
        project.write(&format!("{folder}/package.json"), json!({"name": name, "version": "1.0.0"}).to_string());
        for file in 1..FILES_IN_NPM_PACKAGE {
            let functions: String = (0..40).map(|at| format!("exports.f{at} = () => {}n;\n", noise.next())).collect();
            project.write(&format!("{folder}/lib/{file}.js"), functions);
        }
        dependencies[&name] = format!("file:vendor/{name}.tgz").into();
    }
    run_script(
        &project,
        "mkdir vendor; for p in $(ls ../packages); do tar -czf vendor/$p.tgz -C ../packages/$p package; done",
    );
    let manifest = json!({"name": "app", "scripts": {"test": "node --test"}, "dependencies": dependencies});
    let test = format!(
        "for (let p = 0; p < {NPM_PACKAGES}; p++) require('node:assert').ok(require(`package${{p}}/lib/1.js`).f0());\n"
    );
    let project = project.file("package.json", manifest.to_string()).file("test/packages.js", test);
    let steps = &["npm install --offline --no-audit --no-fund", "npm test"];
    Generated::new(project.env("npm_config_update_notifier", "false"), steps, "test/packages.js")
}

/// Its first step makes a virtual environment and installs 3,000 modules.
pub fn pip() -> Generated {
    let project = project();
    let mut noise = Noise::default();
    let mut requirements = String::new();
    for number in 0..WHEELS {
        let name = format!("package{number}");
        let metadata = format!("../packages/{name}/{name}-1.0.dist-info");
        project.write(&format!("{metadata}/METADATA"), format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"));
        project.write(&format!("{metadata}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
        project.write(&format!("{metadata}/RECORD"), "");
        for module in 0..MODULES_IN_WHEEL {
            let functions: String = (0..40).map(|at| format!("def f{at}():\n    return {}\n", noise.next())).collect();
            project.write(&format!("../packages/{name}/{name}/module{module}.py"), functions);
        }
        requirements += &format!("{name}\n");
    }
    run_script(
        &project,
        "mkdir vendor; for p in $(ls ../packages); do python3 -m zipfile -c vendor/$p-1.0-py3-none-any.whl ../packages/$p/*; done",
    );
    let test = format!("for p in range({WHEELS}):\n    assert __import__(f'package{{p}}.module0').module0.f0()\n");
    let project = project.file("requirements.txt", requirements).file("test.py", test);
    let steps = &[
        "python3 -m venv venv && venv/bin/pip install -q --no-index --find-links vendor -r requirements.txt",
        "venv/bin/python test.py",
    ];
    Generated::new(project, steps, "test.py")
}

/// Its first step configures and compiles 100 files.
pub fn c() -> Generated {
    let project = project().file("configure", CONFIGURE).file("input.txt", "some text\n");
    let mut noise = Noise::default();
    for file in 1..C_FILES {
        let function = |number| {
            format!(
                "unsigned long f{file}_{number}(const char *text) {{\n  unsigned long hash = 0;\n  \
                 for (size_t at = 0; at < strlen(text); at++) hash = hash % {}ul * 31 + atoi(text + at);\n  \
                 printf(\"%lu\\n\", hash);\n  return hash;\n}}\n",
                noise.next()
            )
        };
        let functions: String = (0..FUNCTIONS_IN_C_FILE).map(function).collect();
        project.write(&format!("src/part{file}.c"), format!("#include \"config.h\"\n{functions}"));
    }
    let main = "#include \"config.h\"\nint main(void) { return getchar() == EOF; }\n";
    Generated::new(project.file("src/main.c", main), &[C_BUILD, "build/main < input.txt"], "input.txt")
}
