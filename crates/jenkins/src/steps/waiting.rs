//! What it means on Jenkins that a step waits: native code cannot call it, and the program is saved while it runs.

use pipewright_groovy::{Result, Thrown, Unserializable};

use super::StepCall;
use crate::mode::Mode;

/// The steps that are over by the time they return, and those that are Groovy methods on Jenkins.
const NOT_WAITING: [&str; 12] = [
    "compareVersions",
    "echo",
    "error",
    "evaluate",
    "isUnix",
    "libraryResource",
    "milestone",
    "nodesByLabel",
    "properties",
    "pwd",
    "unstable",
    crate::declarative::STEP,
];

pub fn waits(step: &str) -> bool {
    !NOT_WAITING.contains(&step)
}

/// Throws `NotSerializableException` if Jenkins would save the program during this step, and could not.
pub fn save_program(call: &mut StepCall) -> Result<()> {
    let build = &call.scope.build;
    let starts_at_once = call.name != "node" && (call.body.is_some() || matches!(call.name, "parallel" | "stage"));
    let is_empty_sleep = call.name == "sleep" && call.value("time").as_int() == Some(0);
    // A plan goes through both sides of a condition, so it may hold a value that no run would.
    let is_plan = matches!(build.mode, Mode::Plan(_));
    if starts_at_once || is_empty_sleep || is_plan || !build.state.lock().saves_program {
        return Ok(());
    }
    match call.vm.find_unserializable() {
        Some(value) => Err(Thrown::new("NotSerializableException", explain(&value, call.name))),
        None => Ok(()),
    }
}

fn explain(value: &Unserializable, step: &str) -> String {
    let holder = match &value.variable {
        Some(name) => format!("the variable `{name}` holds this value"),
        None => "a loop or an unfinished expression holds this value".into(),
    };
    let origin = value.made_at.as_ref().map(|span| format!(", made at {},", span.location())).unwrap_or_default();
    let fix = match value.class {
        "groovy.lang.IntRange" => "count with `for (int i = …; …; i++)`, or call `toList()` on the range",
        "groovy.json.JsonSlurper" | "groovy.json.internal.LazyMap" => "use the `readJSON` step in place of JsonSlurper",
        "java.util.LinkedHashMap$Entry" => "go through the map with `each { key, value -> … }`",
        "java.util.ArrayList$Itr" => "a loop over text goes through its characters; call `toList()` if that is meant",
        _ => "take what you need from it and set the variable to null, or use it only inside a @NonCPS method",
    };
    format!(
        "{}\n  Jenkins saves the whole program while `{step}` waits, but {holder}{origin} which cannot be saved.\n  \
         Fix: {fix}. If your controller does not save builds, set `durability = \"performance-optimized\"` under [jenkins].",
        value.class
    )
}
