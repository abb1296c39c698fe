//! Running the `post` section of a stage or of the pipeline.

use pipewright_groovy::{Result, Vm};

use super::conditions::post_applies;
use super::execute::Executor;
use super::model::Stage;
use crate::globals;
use crate::results::{self, Status};
use crate::scope::Scope;
use crate::steps;

impl Executor<'_> {
    /// Runs the blocks that apply after `result`. The first error is kept, and later ones are only logged.
    pub fn post(&self, vm: &mut Vm, stage: &Stage, mut result: Result) -> Result {
        let scope = Scope::of(vm)?;
        let is_top = std::ptr::eq(stage, &self.pipeline.top);
        for (condition, block) in &stage.settings.post {
            if let Err(thrown) = &result {
                scope.unwinding(thrown);
            }
            let pending = result.as_ref().err().map_or(Status::Success, Status::after);
            let stage_status = if is_top { Status::Success } else { scope.job.marked() };
            let status = scope.build.status().max(pending).max(stage_status);
            let has_no_result =
                result.as_ref().is_err_and(results::is_unavailable) && !matches!(*condition, "always" | "cleanup");
            if has_no_result || !post_applies(condition, status, || globals::previous_status(&scope.build)) {
                let prediction =
                    scope.build.mode.prediction_for_unused_post(format!("it is in `post {{ {condition} }}`"));
                steps::list_steps_not_run(&scope, &block.calls, &prediction);
                continue;
            }
            let stage_name = is_top.then_some(("STAGE_NAME", "Declarative: Post Actions"));
            let inside = Scope { status_in_post: Some(status), ..scope.with_variables(stage_name) };
            let outcome = inside.enter(vm, |vm| self.eval(vm, block.code));
            match (&result, outcome) {
                (Ok(_), Err(thrown)) => result = Err(thrown),
                (Err(_), Err(thrown)) => {
                    scope.job.line(&format!("Error in `post {{ {condition} }}`: {}", results::report(&thrown)))
                }
                _ => {}
            }
        }
        result
    }
}
