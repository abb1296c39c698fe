//! A declarative pipeline that has passed validation.

use pipewright_groovy::{Native, Result, Value, Vm};
use pipewright_source::Span;

/// The index of a closure in the list that comes with the model.
#[derive(Clone, Copy)]
pub struct Code(pub usize);

/// Something like `timeout(time: 1)` or `docker { image 'x' }`.
pub struct Directive {
    pub name: String,
    /// The closure that returns the list of its arguments.
    pub args: Code,
    pub children: Vec<Directive>,
}

pub struct Steps {
    pub code: Code,
    /// The calls that are written in the block. A plan lists them if the dry run does not enter it.
    pub calls: Vec<(String, Span)>,
}

pub struct Pipeline {
    pub parameters: Vec<Directive>,
    pub triggers: Vec<Directive>,
    pub top: Stage,
}

pub struct Stage {
    pub name: String,
    pub span: Span,
    pub settings: Settings,
    pub body: Body,
}

/// What a pipeline, a stage and a matrix cell may each have.
#[derive(Default)]
pub struct Settings {
    /// This is `None` for `agent none` too.
    pub agent: Option<Directive>,
    /// The closures that each return a credential binding.
    pub credentials: Vec<Code>,
    pub environment: Vec<(String, Code)>,
    pub options: Vec<Directive>,
    pub tools: Vec<Directive>,
    pub input: Vec<Directive>,
    pub when: Vec<Directive>,
    pub when_moment: WhenPosition,
    /// The blocks with their conditions, in the order in which they run.
    pub post: Vec<(&'static str, Steps)>,
    pub fail_fast: bool,
}

/// What a stage's `when` is tested before.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum WhenPosition {
    Options,
    Input,
    Agent,
    #[default]
    Environment,
}

pub enum Body {
    Steps(Steps),
    Stages(Vec<Stage>),
    Parallel(Vec<Stage>),
    /// The axis values of each cell, and what a cell does.
    Matrix(Vec<Vec<(String, String)>>, Box<Stage>),
}

impl Settings {
    pub fn option(&self, name: &str) -> Option<&Directive> {
        self.options.iter().find(|option| option.name == name)
    }
}

impl Native for Pipeline {
    fn class_name(&self) -> &str {
        "pipeline"
    }

    fn call(&self, _: &mut Vm, _: &Value, _: &str, _: &[Value]) -> Result<Option<Value>> {
        Ok(None)
    }
}
