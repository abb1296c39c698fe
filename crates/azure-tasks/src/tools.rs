//! Asking the engine for a version of a tool, on behalf of a task.

use pipewright_engine::tools::kinds::Kind;
use pipewright_engine::tools::{Installed, ToolStep, Wanted};

use crate::error::TaskResult;
use crate::step::Step;

impl Step<'_> {
    /// Finds or installs a version that is within `range`.
    pub fn provide(&self, kind: &Kind, range: &str) -> TaskResult<Installed> {
        Ok(Wanted::new(kind, range)?.provide(&self.as_tool_step()?)?)
    }

    /// Returns what a program prints, if it succeeds. Nothing is logged.
    pub fn probe(&self, argv: Vec<String>) -> Option<String> {
        self.as_tool_step().ok()?.probe(argv)
    }

    fn as_tool_step(&self) -> TaskResult<ToolStep<'_>> {
        Ok(ToolStep {
            lease: self.lease()?,
            target: self.job.target(),
            node: self.job.step(),
            cancel: self.job.cancel(),
            env: self.process(Vec::<String>::new(), "/")?.env,
            scratch: self.temporary("-bin"),
            command_prefix: "##[command]",
        })
    }
}
