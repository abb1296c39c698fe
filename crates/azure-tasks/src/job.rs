//! What a task needs from the job that it runs in.

use pipewright_engine::{Cancel, Exit, Lease, Node, Process, Target, WorkerError};

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// The value, with its macros expanded.
    pub value: String,
    pub secret: bool,
}

pub struct Finished {
    pub exit: Exit,
    /// This is known only for a process with `split_stderr`.
    pub wrote_to_stderr: bool,
}

/// The job, as seen from one of its steps.
pub trait Job {
    /// The job's machine. An agentless job has none.
    fn lease(&self) -> Option<&Lease>;

    fn step(&self) -> &Node;

    /// The token that fires when the job is canceled or the step times out.
    fn cancel(&self) -> &Cancel;

    /// Where the step's processes run.
    fn target(&self) -> Target;

    /// Returns a variable's value with its macros expanded, secret or not. The name ignores case.
    fn variable(&self, name: &str) -> Option<String>;

    fn variables(&self) -> Vec<Variable>;

    /// What any part of this step has set with `task.settaskvariable`.
    fn task_variables(&self) -> Vec<Variable>;

    /// Expands macros, as in an input.
    fn expand(&self, text: &str) -> String;

    /// Sets a variable, as `task.setvariable` does. An output is named after the step.
    fn set_variable(&mut self, variable: Variable, output: bool);

    /// Puts a folder in front of the `PATH`, as `task.prependpath` does.
    fn prepend_path(&mut self, folder: &str);

    /// What a process of this step adds to the machine's environment: the step's `env`, the variables and `PATH`.
    fn environment(&self) -> Vec<(String, Option<String>)>;

    /// Runs a process at [`Self::target`] with exactly the `env` that it has. Its output goes to the step's log, and
    /// logging commands in it are carried out.
    fn execute(&mut self, process: Process) -> Result<Finished, WorkerError>;
}
