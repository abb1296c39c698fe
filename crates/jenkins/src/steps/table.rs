//! The table of known steps and symbols. A new step needs a function and one row in `STEPS`.

use pipewright_groovy::{Result, Value};

use super::{
    StepCall, archives, containers, coordination, copy_artifacts, credentials, data, files, flow, junit, loading,
    parallel, parameters, plugins, pods, publishing, scm, shell, tools,
};
use crate::scope::Scope;
use Answer::*;
use Kind::*;

type Perform = fn(&mut StepCall) -> Result;

#[derive(Clone, Copy)]
pub enum Kind {
    /// The step needs a machine or has effects outside the script, so a dry run only lists it.
    Action(Perform, Answer),
    /// The step controls how its body runs. It is called in a dry run too.
    Block(Perform),
    /// The step has no body. It is called in a dry run too.
    Inline(Perform),
    /// The step would send or publish something, so it is only recorded.
    Recorded,
    /// The step would set something up around its body. It is recorded, and the body runs.
    Setting,
    /// The step changes only how Jenkins shows its body's output, so the body just runs.
    Decoration,
}

/// What an action gives back.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Nothing,
    Something,
    OutputIfAsked,
    Revision,
}

pub struct Step {
    pub name: &'static str,
    /// The names, separated by spaces. The first may be passed unnamed, and `…` at the end allows any others.
    pub parameters: &'static str,
    pub kind: Kind,
}

impl Step {
    /// Whether it is a line of its own in a plan, and not a frame around other steps.
    pub fn is_leaf(&self) -> bool {
        matches!(self.kind, Action(..) | Recorded)
    }

    /// Whether the script gets a value that only a run can know.
    pub fn answers(&self, call: &StepCall) -> bool {
        matches!(self.kind, Action(_, Something))
            || matches!(self.kind, Action(_, OutputIfAsked))
                && (call.flag("returnStdout", false) || call.flag("returnStatus", false))
    }

    pub fn stand_in(&self, scope: &Scope) -> Value {
        if matches!(self.kind, Action(_, Revision)) {
            scm::variables(scope, &scope.build.revision)
        } else {
            Value::Null
        }
    }
}

const fn step(name: &'static str, parameters: &'static str, kind: Kind) -> Step {
    Step { name, parameters, kind }
}

pub const DOCKER_PUSH: &str = "docker.push";
pub const UNKNOWN_STEP: Step = step("", "…", Recorded);
const SHELL: &str = "script returnStdout returnStatus label encoding";

static STEPS: &[Step] = &[
    step("sh", SHELL, Action(shell::run, OutputIfAsked)),
    step("bat", SHELL, Action(shell::run, OutputIfAsked)),
    step("pwsh", SHELL, Action(shell::run, OutputIfAsked)),
    step("powershell", SHELL, Action(shell::run, OutputIfAsked)),
    step("echo", "message", Action(flow::echo, Nothing)),
    step("isUnix", "", Inline(shell::is_unix)),
    // Flow
    step("node", "label", Block(flow::node)),
    step("stage", "name concurrency", Block(flow::stage)),
    step("parallel", "branches…", Block(parallel::parallel)),
    step("script", "", Decoration),
    step("dir", "path", Block(flow::dir)),
    step("ws", "dir", Block(flow::workspace)),
    step("withEnv", "overrides", Block(flow::with_env)),
    step("timeout", "time unit activity", Block(flow::timeout)),
    step("retry", "count conditions", Block(flow::retry)),
    step("waitUntil", "initialRecurrencePeriod quiet", Block(flow::wait_until)),
    step("catchError", "message buildResult stageResult catchInterruptions", Block(flow::catch_error)),
    step("warnError", "message catchInterruptions", Block(flow::catch_error)),
    step("error", "message", Inline(flow::error)),
    step("unstable", "message", Action(flow::unstable, Nothing)),
    step("sleep", "time unit", Inline(flow::sleep)),
    step("lock", "resource…", Block(coordination::lock)),
    step("milestone", "ordinal label unsafe", Action(coordination::milestone, Nothing)),
    step(
        "input",
        "message id ok cancel parameters submitter submitterParameter",
        Action(coordination::input, Something),
    ),
    step("properties", "properties", Inline(parameters::properties)),
    step(crate::declarative::STEP, "model…", Inline(crate::declarative::run)),
    // Code
    step("load", "path", Inline(loading::load)),
    step("evaluate", "text", Inline(loading::evaluate)),
    step("library", "identifier retriever changelog", Inline(loading::library)),
    step("libraryResource", "resource encoding", Inline(loading::resource)),
    step("readTrusted", "path", Inline(loading::read_trusted)),
    step("checkout", "scm changelog poll", Action(scm::checkout, Revision)),
    step("git", "url branch credentialsId changelog poll", Action(scm::git, Revision)),
    // Files
    step("pwd", "tmp", Inline(files::pwd)),
    step("readFile", "file encoding", Action(files::read, Something)),
    step("writeFile", "file text encoding", Action(files::write, Nothing)),
    step("fileExists", "file", Action(files::exists, Something)),
    step("findFiles", "glob excludes", Action(files::find, Something)),
    step("deleteDir", "", Action(files::delete_folder, Nothing)),
    step("cleanWs", "patterns…", Action(files::clean_workspace, Nothing)),
    step("touch", "file timestamp", Action(files::touch, Nothing)),
    step("zip", "zipFile file dir glob exclude archive overwrite defaultExcludes", Action(archives::pack, Nothing)),
    step("tar", "file dir glob exclude archive overwrite compress defaultExcludes", Action(archives::pack, Nothing)),
    step("unzip", "zipFile file dir glob charset quiet read test", Action(archives::unpack, Nothing)),
    step("untar", "file dir glob quiet test keepPermissions", Action(archives::unpack, Nothing)),
    step("readJSON", "file text returnPojo", Inline(data::read)),
    step("readYaml", "file text codePointLimit maxAliasesForCollections", Inline(data::read)),
    step("readProperties", "file text defaults interpolate charset", Inline(data::read)),
    step("readMavenPom", "file", Inline(data::read)),
    step("writeJSON", "file json pretty returnText", Inline(data::write)),
    step("writeYaml", "file data datas charset overwrite returnText", Inline(data::write)),
    // Results
    step("stash", "name includes excludes allowEmpty useDefaultExcludes", Action(publishing::stash, Nothing)),
    step("unstash", "name", Action(publishing::unstash, Nothing)),
    step(
        "archiveArtifacts",
        "artifacts excludes allowEmptyArchive onlyIfSuccessful fingerprint caseSensitive defaultExcludes followSymlinks",
        Action(publishing::archive, Nothing),
    ),
    step("archive", "includes excludes", Action(publishing::archive, Nothing)),
    step("copyArtifacts", "projectName…", Action(copy_artifacts::copy, Nothing)),
    step("publishHTML", "target…", Action(publishing::html, Nothing)),
    step(
        "junit",
        "testResults allowEmptyResults skipMarkingBuildUnstable skipMarkingStageUnstable skipPublishingChecks skipOldReports checksName healthScaleFactor keepLongStdio keepProperties keepTestNames stdioRetention testDataPublishers",
        Action(junit::junit, Something),
    ),
    // Credentials, tools and containers
    step("withCredentials", "bindings", Block(credentials::with_credentials)),
    step("configFileProvider", "managedFiles", Block(credentials::config_files)),
    step("sshagent", "credentials ignoreMissing", Block(credentials::ssh_agent)),
    step("tool", "name type", Action(tools::tool, Something)),
    step("withMaven", "maven…", Block(tools::with_tool)),
    step("withAnt", "installation jdk", Block(tools::with_tool)),
    step("nodejs", "nodeJSInstallationName configId", Block(tools::with_tool)),
    step("withDockerContainer", "image args toolName", Block(containers::inside)),
    step("withDockerRegistry", "registry url credentialsId toolName", Block(containers::with_registry)),
    step("podTemplate", "label…", Block(pods::template)),
    step("container", "name shell", Block(pods::container)),
    step("step", "delegate", Inline(plugins::step)),
    step("wrap", "delegate", Block(plugins::wrap)),
    step("timestamps", "", Decoration),
    step("ansiColor", "colorMapName", Decoration),
    step("withGradle", "", Decoration),
    step("withChecks", "name…", Setting),
    step("throttle", "categories", Setting),
    step("gitlabCommitStatus", "name…", Setting),
    step("gitlabBuilds", "builds", Setting),
    step("withSonarQubeEnv", "installationName…", Setting),
    step("mail", "subject body to cc bcc from replyTo charset mimeType", Recorded),
    step("build", "job…", Recorded),
    step(DOCKER_PUSH, "image", Recorded),
];

/// Notifications and report publishers.
const RECORDED: &[&str] = &[
    "addBadge",
    "addErrorBadge",
    "addInfoBadge",
    "addShortText",
    "addWarningBadge",
    "allure",
    "bitbucketStatusNotify",
    "checkstyle",
    "cobertura",
    "createSummary",
    "cucumber",
    "dependencyCheckPublisher",
    "discordSend",
    "discoverGitReferenceBuild",
    "discoverReferenceBuild",
    "emailext",
    "findbugs",
    "fingerprint",
    "gerritReview",
    "githubNotify",
    "googlechatnotification",
    "hipchatSend",
    "hubotSend",
    "influxDbPublisher",
    "ircNotify",
    "jacoco",
    "javadoc",
    "jiraComment",
    "jiraSendBuildInfo",
    "logParser",
    "matrixSendMessage",
    "mattermostSend",
    "mineRepository",
    "mstest",
    "notifyBitbucket",
    "nunit",
    "office365ConnectorSend",
    "perfReport",
    "plot",
    "pmd",
    "publishChecks",
    "publishCoverage",
    "publishIssues",
    "recordCoverage",
    "recordIssues",
    "robot",
    "rocketSend",
    "scanForIssues",
    "setGitHubPullRequestStatus",
    "slackSend",
    "slackUploadFile",
    "sshPublisher",
    "telegramSend",
    "testNG",
    "updateGitlabCommitStatus",
    "warnings",
    "xunit",
    "zulipSend",
];

/// Calls that only describe something to a step.
const SYMBOLS: &[&str] = &[
    "agent",
    "authorizationMatrix",
    "booleanParam",
    "buildDiscarder",
    "choice",
    "choiceParam",
    "configFile",
    "configMapVolume",
    "containerEnvVar",
    "containerLivenessProbe",
    "containerTemplate",
    "copyArtifactPermission",
    "credentials",
    "cron",
    "culprits",
    "developers",
    "disableConcurrentBuilds",
    "disableResume",
    "durabilityHint",
    "dynamicPVC",
    "emptyDirVolume",
    "emptyDirWorkspaceVolume",
    "environment",
    "envVar",
    "githubProjectProperty",
    "githubPush",
    "hostPathVolume",
    "issueCommentTrigger",
    "kubernetesAgent",
    "lastCompleted",
    "lastSuccessful",
    "legacySCM",
    "logRotator",
    "merge",
    "modernSCM",
    "never",
    "nfsVolume",
    "nonresumable",
    "onFailure",
    "override",
    "overrideIndexTriggers",
    "parameters",
    "password",
    "persistentVolumeClaim",
    "pipelineTriggers",
    "podAnnotation",
    "podEnvVar",
    "pollSCM",
    "portMapping",
    "preserveStashes",
    "quietPeriod",
    "rateLimitBuilds",
    "requestor",
    "scmGit",
    "secretEnvVar",
    "secretVolume",
    "specific",
    "stringParam",
    "text",
    "textParam",
    "throttleJobProperty",
    "upstream",
    // Of Maven, and of the report publishers
    "artifactsPublisher",
    "checkStyle",
    "cpd",
    "dependenciesFingerprintPublisher",
    "findbugsPublisher",
    "invokerPublisher",
    "jacocoPublisher",
    "java",
    "javaDoc",
    "junitPublisher",
    "mavenConsole",
    "openTasksPublisher",
    "pipelineGraphPublisher",
    "pmdParser",
    "spotBugs",
    "taskScanner",
];

pub fn find(name: &str) -> Option<&'static Step> {
    STEPS.iter().find(|step| step.name == name).or(RECORDED.contains(&name).then_some(&UNKNOWN_STEP))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    STEPS.iter().map(|step| step.name).chain(RECORDED.iter().copied())
}

pub fn symbol_names() -> impl Iterator<Item = &'static str> {
    SYMBOLS.iter().copied()
}

pub fn is_symbol(name: &str) -> bool {
    SYMBOLS.contains(&name) || credentials::is_binding(name)
}

/// Whether the calls among its arguments are a plugin's descriptions, and not mistakes.
pub fn takes_symbols(name: &str) -> bool {
    let describes =
        ["properties", "checkout", "junit", "withMaven", "podTemplate", "copyArtifacts", "withCredentials", "input"];
    describes.contains(&name) || RECORDED.contains(&name) || SYMBOLS.contains(&name)
}
