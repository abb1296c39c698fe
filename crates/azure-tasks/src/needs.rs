//! What a task asks of its machine, for the checks before a run.

use pipewright_model::{StepNeeds, Support};

use crate::{TaskCall, find};

/// These tasks put no program on the `PATH`. Any other may.
const ADD_NO_PROGRAMS: [&str; 9] =
    ["Cache", "CmdLine", "Copy", "Delete", "Docker", "Download", "Publish", "Archive", "Extract"];

pub fn needs(call: &TaskCall<'_>, support: Support) -> StepNeeds {
    let task = find(call.uses).filter(|_| support == Support::Native && call.replacement.is_none());
    let Some(name) = task.map(|task| task.name) else {
        return StepNeeds { may_add_programs: support != Support::Recorded, ..StepNeeds::default() };
    };
    let has_input = |wanted: &str| call.inputs.keys().any(|name| name.eq_ignore_ascii_case(wanted));
    let shell = name == "CmdLine" || (name == "Bash" && !has_input("filePath"));
    let adds_none = shell || ADD_NO_PROGRAMS.iter().any(|start| name.starts_with(start));
    StepNeeds {
        shell,
        powershell: name == "PowerShell",
        container_engine: matches!(name, "Docker" | "DockerCompose"),
        container: None,
        fix_for_no_terminal: (name == "ManualValidation").then_some("add --skip-task ManualValidation"),
        may_add_programs: !adds_none,
    }
}
