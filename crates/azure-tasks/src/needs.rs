//! What a task asks of its machine, for the checks before a run.

use pipewright_model::{StepNeeds, Support};

use crate::{TaskCall, find};

/// A task whose name starts with one of these puts no program on the `PATH`. Any other may.
const ADD_NO_PROGRAMS: [&str; 9] =
    ["Cache", "CmdLine", "Copy", "Delete", "Docker", "Download", "Publish", "Archive", "Extract"];

pub fn needs(call: &TaskCall<'_>, support: Support) -> StepNeeds {
    let runs_built_in_task = support == Support::Native && call.replacement.is_none();
    let name = match find(call.uses) {
        Some(task) if runs_built_in_task => task.name,
        _ => return StepNeeds { may_add_programs: support != Support::Recorded, ..StepNeeds::default() },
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
