//! Which of a hosted image's tools this machine has, and where. No program is started to find out, since that would
//! slow every run.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use pipewright_config::read_text;

use crate::environment::find_program;

/// Folders whose subfolders are JDKs. Like the other lists, they are absolute or below the home.
const JDK_FOLDERS: [&str; 4] = ["/usr/lib/jvm", ".sdkman/candidates/java", ".local/share/mise/installs/java", ".jdks"];
const GO_FOLDERS: [&str; 3] = ["sdk", ".local/share/mise/installs/go", "/usr/local"];
const CONDA_ROOTS: [&str; 5] = ["miniconda3", "miniforge3", "anaconda3", "/opt/conda", "/usr/share/miniconda"];
const ANDROID_ROOTS: [&str; 2] = ["Android/Sdk", "/usr/lib/android-sdk"];

/// Variables that name the folder which is this many levels above a program, once links are followed.
const ABOVE_PROGRAMS: [(&str, &str, usize); 7] = [
    ("CONDA", "conda", 2),
    ("JAVA_HOME", "javac", 2),
    ("GRADLE_HOME", "gradle", 2),
    ("ANT_HOME", "ant", 2),
    ("VCPKG_INSTALLATION_ROOT", "vcpkg", 1),
    ("CHROMEWEBDRIVER", "chromedriver", 1),
    ("GECKOWEBDRIVER", "geckodriver", 1),
];

const BROWSERS: [&str; 3] = ["google-chrome", "chromium", "chromium-browser"];

pub struct InstalledTools {
    /// The image's variables for the tools that are here, except those that the user has set.
    pub variables: Vec<(String, String)>,
    pub python: Option<PathBuf>,
    /// The names under which `python` needs a stand-in.
    pub python_stand_ins: Vec<&'static str>,
    pub npm: Option<PathBuf>,
    pub has_apt: bool,
}

impl InstalledTools {
    pub fn find() -> Self {
        let python = find_program("python3");
        let python_stand_ins = python.as_deref().map(python_stand_ins).unwrap_or_default();
        let has_apt = find_program("apt-get").is_some();
        Self { variables: tool_variables(), python, python_stand_ins, npm: find_program("npm"), has_apt }
    }
}

fn python_stand_ins(python: &Path) -> Vec<&'static str> {
    let Ok(interpreter) = python.canonicalize() else { return Vec::new() };
    // The library of /usr/bin/python3.12 is /usr/lib/python3.12.
    let library = Path::new("/usr/lib").join(interpreter.file_name().unwrap_or_default());
    let has_modules = library.join("ensurepip").exists() && Path::new("/usr/bin/pip3").exists();
    let lacks_modules = interpreter.starts_with("/usr/bin") && !has_modules;
    let needs_stand_in = |name: &&str| find_program(name).is_none() || (lacks_modules && name.starts_with("python"));
    super::PYTHON_PROGRAMS.into_iter().filter(needs_stand_in).collect()
}

fn tool_variables() -> Vec<(String, String)> {
    let mut found: Vec<(String, PathBuf)> = Vec::new();
    for (name, program, levels) in ABOVE_PROGRAMS {
        found.extend(folder_above(program, levels).map(|folder| (name.into(), folder)));
    }
    found.extend(existing(&CONDA_ROOTS).map(|root| ("CONDA".into(), root)));
    found.extend(BROWSERS.into_iter().filter_map(find_program).map(|browser| ("CHROME_BIN".into(), browser)));
    for root in env::var_os("ANDROID_HOME").map(PathBuf::from).into_iter().chain(existing(&ANDROID_ROOTS)) {
        found.extend(["ANDROID_HOME", "ANDROID_SDK_ROOT"].map(|name| (name.into(), root.clone())));
    }
    for jdk in folder_above("javac", 2).into_iter().chain(subfolders(&JDK_FOLDERS)) {
        found.extend(java_major(&jdk).map(|major| (format!("JAVA_HOME_{major}_X64"), jdk)));
    }
    for root in folder_above("go", 2).into_iter().chain(subfolders(&GO_FOLDERS)) {
        found.extend(go_minor(&root).map(|minor| (format!("GOROOT_1_{minor}_X64"), root)));
    }

    // The first find for a name wins.
    let mut variables: Vec<(String, String)> = Vec::new();
    for (name, path) in found {
        let is_set = env::var_os(&name).is_some() || variables.iter().any(|(known, _)| *known == name);
        if !is_set && let Some(path) = path.to_str() {
            variables.push((name, path.into()));
        }
    }
    variables
}

/// A version manager's shim and a snap's launcher say nothing about where the tool is.
fn folder_above(program: &str, levels: usize) -> Option<PathBuf> {
    let real = find_program(program)?.canonicalize().ok()?;
    let is_launcher = real.parent()?.ends_with("shims") || !real.ends_with(program);
    if is_launcher { None } else { real.ancestors().nth(levels).map(Path::to_path_buf) }
}

fn existing(paths: &[&str]) -> impl Iterator<Item = PathBuf> {
    let home = dirs::home_dir().unwrap_or_else(|| "/".into());
    paths.iter().map(move |path| home.join(path)).filter(|path| path.is_dir())
}

fn subfolders(parents: &[&str]) -> Vec<PathBuf> {
    let entries = existing(parents).flat_map(fs::read_dir).flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// A JDK's file `release` has a line like `JAVA_VERSION="17.0.2"`. Java 8 calls itself 1.8.
fn java_major(jdk: &Path) -> Option<u32> {
    if !jdk.join("bin/javac").exists() {
        return None;
    }
    let release = read_text(&jdk.join("release")).ok()?;
    let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
    leading_number(version.strip_prefix("1.").unwrap_or(version))
}

/// Go's file `VERSION` starts like `go1.22.3`.
fn go_minor(root: &Path) -> Option<u32> {
    leading_number(read_text(&root.join("VERSION")).ok()?.strip_prefix("go1.")?)
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Whether a hosted image has a variable of this name for one of its tools.
pub fn is_tool_variable(name: &str) -> bool {
    let is_versioned = name.ends_with("_X64") && (name.starts_with("JAVA_HOME_") || name.starts_with("GOROOT_1_"));
    let is_listed = ABOVE_PROGRAMS.iter().any(|(known, ..)| *known == name);
    is_versioned || is_listed || matches!(name, "CHROME_BIN" | "ANDROID_HOME" | "ANDROID_SDK_ROOT")
}
