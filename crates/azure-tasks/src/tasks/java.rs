//! Maven and Gradle.

use pipewright_engine::Process;

use super::scripts::existing_file;
use super::small_builders::publish_junit;
use super::{results, toolchains};
use crate::Task;
use crate::arguments::split;
use crate::error::{TaskError, TaskResult};
use crate::step::{Step, argv};

const COMMON: &str = "
    options; publishJUnitResults=true; testRunTitle; javaHomeSelection|javaHomeOption=JDKVersion
    jdkVersion|jdkVersionOption=default; jdkUserInputPath|jdkDirectory; jdkArchitecture|jdkArchitectureOption
    codeCoverageTool|codeCoverageToolOption=None; classFilter|codeCoverageClassFilter
    classFilesDirectories|codeCoverageClassFilesDirectories; failIfCoverageEmpty|codeCoverageFailIfEmpty
    sqAnalysisEnabled|sonarQubeRunAnalysis; checkstyleAnalysisEnabled|checkStyleRunAnalysis
    pmdAnalysisEnabled|pmdRunAnalysis; findbugsAnalysisEnabled|findBugsRunAnalysis
    spotBugsAnalysisEnabled|spotBugsRunAnalysis|spotBugsAnalysis";

const MAVEN: &str = "
    mavenPomFile=pom.xml; goals=package; allowBrokenSymbolicLinks|allowBrokenSymlinks
    srcDirectories|codeCoverageSourceDirectories; restoreOriginalPomXml|codeCoverageRestoreOriginalPomXml
    mavenVersionSelection|mavenVersionOption=Default; mavenPath|mavenDirectory; mavenSetM2Home
    mavenOpts|mavenOptions=-Xmx1024m; mavenFeedAuthenticate|mavenAuthenticateFeed; skipEffectivePom|effectivePomSkip
    isJacocoCoverageReportXML; sqMavenPluginVersionChoice; spotBugsMavenPluginVersion|spotBugsVersion; spotBugsGoal
    spotBugsFailWhenBugsFound|failWhenBugsFound|sbFailWhenBugsFound; ConnectedServiceName|azureSubscription";

const GRADLE: &str = "
    wrapperScript|gradleWrapperFile=gradlew; cwd|workingDirectory; tasks=build; testResultsFiles=**/TEST-*.xml
    gradle5xOrHigher|codeCoverageGradle5xOrHigher; gradleOpts|gradleOptions=-Xmx1024m; sqGradlePluginVersionChoice
    sqGradlePluginVersion|sonarQubeGradlePluginVersion; spotBugsGradlePluginVersionChoice; spotbugsGradlePluginVersion";

/// Azure does these by rewriting the project's build files.
const ANALYSES: [&str; 5] =
    ["sonarQubeRunAnalysis", "checkStyleRunAnalysis", "pmdRunAnalysis", "findBugsRunAnalysis", "spotBugsRunAnalysis"];

const MAVEN_SUMMARY: &str = "Runs `mvn` and reads its reports. Coverage and analysis plugins are not injected.";

pub const TASKS: &[Task] = &[
    Task::new("Maven", &[1, 2], maven).described(MAVEN_SUMMARY).taking(&[
        COMMON,
        MAVEN,
        "testResultsFiles=**/TEST-*.xml",
    ]),
    Task::new("Maven", &[3, 4], maven).described(MAVEN_SUMMARY).taking(&[
        COMMON,
        MAVEN,
        "testResultsFiles=**/surefire-reports/TEST-*.xml",
    ]),
    Task::new("Gradle", &[1, 2, 3, 4], gradle)
        .described("Runs the wrapper and reads its reports. Coverage and analysis plugins are not injected.")
        .taking(&[COMMON, GRADLE]),
];

fn maven(step: &mut Step<'_>) -> TaskResult {
    let home =
        step.inputs.is("mavenVersionOption", "Path").then(|| step.required_path("mavenDirectory")).transpose()?;
    let program = home.as_ref().map_or("mvn".into(), |home| format!("{home}/bin/mvn"));
    let (options, goals) = (split(step.inputs.text("options")), split(step.inputs.text("goals")));
    let argv = argv![program, "-f", existing_file(step, "mavenPomFile")?, ..options, ..goals];
    let mut process = step.process(argv, &step.default_folder())?;
    process.set_env("MAVEN_OPTS", step.inputs.text("mavenOptions"));
    if let Some(home) = home.filter(|_| step.inputs.flag("mavenSetM2Home")) {
        process.set_env("M2_HOME", home);
    }
    build(step, process)
}

fn gradle(step: &mut Step<'_>) -> TaskResult {
    let (options, tasks) = (split(step.inputs.text("options")), split(step.inputs.text("tasks")));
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
