//! Maven and Gradle.

use pipewright_engine::Process;

use super::scripts::existing_file;
use super::small_builders::publish_junit;
use super::{results, toolchains};
use crate::Task;
use crate::arguments::{argv, split};
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::Step;

const JAVA_BUILD_INPUTS: &[Input] = &[
    Input::new("options"),
    Input::new("publishJUnitResults").default("true"),
    Input::new("testRunTitle"),
    Input::new("javaHomeSelection").aliases(&["javaHomeOption"]).default("JDKVersion"),
    Input::new("jdkVersion").aliases(&["jdkVersionOption"]).default("default"),
    Input::new("jdkUserInputPath").aliases(&["jdkDirectory"]),
    Input::new("jdkArchitecture").aliases(&["jdkArchitectureOption"]),
    Input::new("codeCoverageTool").aliases(&["codeCoverageToolOption"]).default("None"),
    Input::new("classFilter").aliases(&["codeCoverageClassFilter"]),
    Input::new("classFilesDirectories").aliases(&["codeCoverageClassFilesDirectories"]),
    Input::new("failIfCoverageEmpty").aliases(&["codeCoverageFailIfEmpty"]),
    Input::new("sqAnalysisEnabled").aliases(&["sonarQubeRunAnalysis"]),
    Input::new("checkstyleAnalysisEnabled").aliases(&["checkStyleRunAnalysis"]),
    Input::new("pmdAnalysisEnabled").aliases(&["pmdRunAnalysis"]),
    Input::new("findbugsAnalysisEnabled").aliases(&["findBugsRunAnalysis"]),
    Input::new("spotBugsAnalysisEnabled").aliases(&["spotBugsRunAnalysis", "spotBugsAnalysis"]),
];

const MAVEN_INPUTS: &[Input] = &[
    Input::new("mavenPomFile").default("pom.xml"),
    Input::new("goals").default("package"),
    Input::new("allowBrokenSymbolicLinks").aliases(&["allowBrokenSymlinks"]),
    Input::new("srcDirectories").aliases(&["codeCoverageSourceDirectories"]),
    Input::new("restoreOriginalPomXml").aliases(&["codeCoverageRestoreOriginalPomXml"]),
    Input::new("mavenVersionSelection").aliases(&["mavenVersionOption"]).default("Default"),
    Input::new("mavenPath").aliases(&["mavenDirectory"]),
    Input::new("mavenSetM2Home"),
    Input::new("mavenOpts").aliases(&["mavenOptions"]).default("-Xmx1024m"),
    Input::new("mavenFeedAuthenticate").aliases(&["mavenAuthenticateFeed"]),
    Input::new("skipEffectivePom").aliases(&["effectivePomSkip"]),
    Input::new("isJacocoCoverageReportXML"),
    Input::new("sqMavenPluginVersionChoice"),
    Input::new("spotBugsMavenPluginVersion").aliases(&["spotBugsVersion"]),
    Input::new("spotBugsGoal"),
    Input::new("spotBugsFailWhenBugsFound").aliases(&["failWhenBugsFound", "sbFailWhenBugsFound"]),
    Input::new("ConnectedServiceName").aliases(&["azureSubscription"]),
];

const GRADLE_INPUTS: &[Input] = &[
    Input::new("wrapperScript").aliases(&["gradleWrapperFile"]).default("gradlew"),
    Input::new("cwd").aliases(&["workingDirectory"]),
    Input::new("tasks").default("build"),
    Input::new("testResultsFiles").default("**/TEST-*.xml"),
    Input::new("gradle5xOrHigher").aliases(&["codeCoverageGradle5xOrHigher"]),
    Input::new("gradleOpts").aliases(&["gradleOptions"]).default("-Xmx1024m"),
    Input::new("sqGradlePluginVersionChoice"),
    Input::new("sqGradlePluginVersion").aliases(&["sonarQubeGradlePluginVersion"]),
    Input::new("spotBugsGradlePluginVersionChoice"),
    Input::new("spotbugsGradlePluginVersion"),
];

/// These inputs are not supported, because Azure runs the analyses by rewriting the project's build files.
const ANALYSES: [&str; 5] =
    ["sonarQubeRunAnalysis", "checkStyleRunAnalysis", "pmdRunAnalysis", "findBugsRunAnalysis", "spotBugsRunAnalysis"];

const MAVEN_SUMMARY: &str = "Runs `mvn` and reads its reports. Coverage and analysis plugins are not injected.";

pub const TASKS: &[Task] = &[
    Task::new("Maven", &[1, 2], maven).described(MAVEN_SUMMARY).taking(&[
        JAVA_BUILD_INPUTS,
        MAVEN_INPUTS,
        &[Input::new("testResultsFiles").default("**/TEST-*.xml")],
    ]),
    Task::new("Maven", &[3, 4], maven).described(MAVEN_SUMMARY).taking(&[
        JAVA_BUILD_INPUTS,
        MAVEN_INPUTS,
        MAVEN_V3_INPUTS,
    ]),
    Task::new("Gradle", &[1, 2, 3, 4], gradle)
        .described("Runs the wrapper and reads its reports. Coverage and analysis plugins are not injected.")
        .taking(&[JAVA_BUILD_INPUTS, GRADLE_INPUTS]),
];

const MAVEN_V3_INPUTS: &[Input] = &[Input::new("testResultsFiles").default("**/surefire-reports/TEST-*.xml")];

fn maven(step: &mut Step<'_>) -> TaskResult {
    let has_own_path = step.inputs.is("mavenVersionOption", "Path");
    let home = if has_own_path { Some(step.required_path("mavenDirectory")?) } else { None };
    let program = home.as_ref().map_or("mvn".into(), |home| home.join("bin/mvn").to_string());
    let options = split(step.inputs.text("options"));
    let goals = split(step.inputs.text("goals"));
    let argv = argv![program, "-f", existing_file(step, "mavenPomFile")?, ..options, ..goals];
    let mut process = step.process(argv, &step.default_folder())?;
    process.set_env("MAVEN_OPTS", step.inputs.text("mavenOptions"));
    if let Some(home) = home
        && step.inputs.flag("mavenSetM2Home")
    {
        process.set_env("M2_HOME", home);
    }
    build(step, process)
}

fn gradle(step: &mut Step<'_>) -> TaskResult {
    let options = split(step.inputs.text("options"));
    let tasks = split(step.inputs.text("tasks"));
    // Wrappers are often committed without their execute bit, which Azure sets.
    let wrapper = existing_file(step, "gradleWrapperFile")?;
    step.execute(Process::new(["chmod", "+x", &wrapper], "/"))?;
    let mut process = step.process(argv![wrapper, ..options, ..tasks], &step.path("workingDirectory"))?;
    process.set_env("GRADLE_OPTS", step.inputs.text("gradleOptions"));
    build(step, process)
}

fn build(step: &mut Step<'_>, mut process: Process) -> TaskResult {
    if step.inputs.is("javaHomeOption", "Path") {
        process.set_env("JAVA_HOME", step.required_path("jdkDirectory")?);
    } else if !step.inputs.is("jdkVersion", "default") {
        let version = step.inputs.text("jdkVersion").to_string();
        process.set_env("JAVA_HOME", toolchains::java_home(step, &version)?);
    }
    for analysis in ANALYSES.iter().filter(|analysis| step.inputs.flag(analysis)) {
        step.warn(&format!("`{analysis}` is not supported, so that analysis does not run"));
    }
    step.show(&process.argv);
    let built = step.execute(process);
    publish_junit(step)?;
    if built.is_ok() && !step.inputs.is("codeCoverageTool", "None") {
        let reports = step.find_files(&step.default_folder(), "**/@(jacoco|jacocoTestReport|coverage).xml")?;
        if !results::publish_coverage(step, &reports) {
            let text = "the build wrote no coverage report, and pipewright does not inject a coverage plugin";
            if step.inputs.flag("failIfCoverageEmpty") {
                return Err(TaskError::failed(text));
            }
            step.warn(text);
        }
    }
    built
}
