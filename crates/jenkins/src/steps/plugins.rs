//! `step([$class: …])` and `wrap([$class: …])`, the old ways to call a plugin.

use pipewright_groovy::{Result, Value};

use super::StepCall;
use super::call::class_of;

/// A class, and the step that does the same.
const EQUIVALENTS: [(&str, &str); 9] = [
    ("ArtifactArchiver", "archiveArtifacts"),
    ("JUnitResultArchiver", "junit"),
    ("CopyArtifact", "copyArtifacts"),
    ("WsCleanup", "cleanWs"),
    ("Fingerprinter", "fingerprint"),
    ("JavadocArchiver", "javadoc"),
    ("AnsiColorBuildWrapper", "ansiColor"),
    ("Xvnc", "xvnc"),
    ("TimestamperBuildWrapper", "timestamps"),
];

/// A class whose name ends in one of these only reports or notifies, so its step is recorded.
const REPORTERS: [&str; 6] = ["Mailer", "Publisher", "Notifier", "Setter", "Recorder", "Updater"];

pub fn step(call: &mut StepCall) -> Result {
    let delegate = call.value("delegate");
    let class = class_of(&delegate);
    let named = delegate
        .as_map()
        .map(|map| map.entries())
        .unwrap_or_default()
        .into_iter()
        .filter(|(name, _)| name.as_str() != Some("$class"));
    let args = [Value::map(named)];
    match EQUIVALENTS.iter().find(|(known, _)| *known == class) {
        Some((_, step)) => super::invoke_with(call.vm, step, &args, call.body.clone()),
        None if REPORTERS.iter().any(|end| class.ends_with(end))
            && call.scope.build.settings.step_replacement(&[&class]).is_none() =>
        {
            super::record(&mut StepCall::new(call.vm, &Value::Null, &class, None, &args)?).map(Value::from)
        }
        None => super::invoke_with(call.vm, &class, &args, call.body.clone()),
    }
}

pub fn wrap(call: &mut StepCall) -> Result {
    let delegate = call.value("delegate");
    let revision = &call.scope.build.revision;
    match class_of(&delegate).as_str() {
        "BuildUser" => {
            let user = [
                ("BUILD_USER", &revision.author),
                ("BUILD_USER_ID", &revision.author),
                ("BUILD_USER_EMAIL", &revision.email),
            ];
            call.run_body_in(call.scope.with_variables(user))
        }
        "MaskPasswordsBuildWrapper" => {
            for pair in super::call::member(&delegate, "varPasswordPairs").elements() {
                let password = call.vm.text(&super::call::member(&pair, "password"))?;
                if let Some(run) = call.scope.build.mode.seen_run() {
                    run.add_secret("varPasswordPairs", &password);
                }
            }
            call.run_body()
        }
        _ => step(call),
    }
}
