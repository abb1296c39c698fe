//! What a pipeline language offers to the command line, the editor and the server.

use pipewright_config::Request;
use pipewright_model::{Plan, RunResult};
use pipewright_source::Diagnostics;

use crate::Run;

/// Only [`Pipeline::run`] may start a process or read anything but through the request's loader.
pub trait Dialect: Sync {
    /// What stands in a secret's place in logs.
    fn stars(&self) -> &'static str;

    /// Every mistake in the file, which may be a pipeline, a lone template or a library's source.
    fn check(&self, request: Request<'_>) -> Diagnostics;

    fn editor(&self) -> Option<&dyn crate::Editor> {
        None
    }

    /// Reads a whole pipeline. There is none if any of the diagnostics is an error.
    fn prepare<'a>(&self, request: Request<'a>) -> (Option<Box<dyn Pipeline + 'a>>, Diagnostics);
}

pub trait Pipeline {
    /// With `changed`, the paths that a push or pull request touches, the trigger's path filters count too.
    fn plan(&self, changed: Option<&[String]>) -> Plan;

    /// Goes through the pipeline with made-up results, for a test.
    fn rehearse(&self, _: &dyn pipewright_model::Scenario) -> Option<pipewright_model::Rehearsal> {
        None
    }

    /// The pipeline with every template expanded, for a language that has templates.
    fn expanded(&self) -> Option<String>;

    /// Reports every chosen and unchosen job as a node of `run`. The caller finishes the run.
    fn run(&self, run: &Run) -> RunResult;
}
