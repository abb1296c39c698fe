//! CMake.

use crate::Task;
use crate::arguments::split;
use crate::error::TaskResult;
use crate::step::{Step, argv};

pub const TASKS: &[Task] = &[Task::new("CMake", &[1], cmake)
    .described("Runs `cmake` in a folder that it makes.")
    .taking(&["cwd|workingDirectory=build; cmakeArgs; runInsideShell"])];

fn cmake(step: &mut Step<'_>) -> TaskResult {
    let (folder, arguments) = (step.path("cwd"), step.inputs.text("cmakeArgs"));
    step.worker()?.create_folders(vec![folder.clone()])?;
    let argv = if step.inputs.flag("runInsideShell") {
        argv!["sh", "-c", format!("cmake {arguments}")]
    } else {
        argv!["cmake", ..split(arguments)]
    };
    step.tool(argv, &folder)
}
