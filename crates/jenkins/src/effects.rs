//! The time, random numbers and step results pass through [`Scope::observe`], so that a dry run can stand in for them.

use pipewright_engine::{Cancel, Exit, WorkerError};
use pipewright_groovy::{Result, Value, Vm};
use pipewright_model::now_millis;

use crate::mode::Mode;
use crate::results::abort;
use crate::scope::Scope;

pub enum Effect<'a> {
    Time,
    Random,
    Step {
        /// What a dry run sees.
        stand_in: Value,
        perform: &'a mut dyn FnMut() -> Result,
    },
}

impl Scope {
    pub fn observe(&self, effect: Effect) -> Result {
        match self.build.mode {
            Mode::Run(_) | Mode::Compare(_) => self.observe_for_real(effect),
            Mode::Plan(_) | Mode::Test(..) => Ok(self.stand_in_for(effect)),
        }
    }

    fn observe_for_real(&self, effect: Effect) -> Result {
        match effect {
            Effect::Time => Ok(self.journalled("time", now_millis).into()),
            Effect::Random => Ok(self.next_random().into()),
            Effect::Step { perform, .. } => perform(),
        }
    }

    fn stand_in_for(&self, effect: Effect) -> Value {
        match effect {
            Effect::Time => self.build.started.into(),
            // A fixed seed gives the same plan each time.
            Effect::Random => fastrand::Rng::with_seed(self.build.serial()).i64(..).into(),
            Effect::Step { stand_in, .. } => stand_in,
        }
    }

    /// Lets other branches run during `work`. If it is cut short, the error is the interruption.
    pub fn wait<T, E: ToString>(
        &self,
        vm: &mut Vm,
        work: impl FnOnce(&Cancel) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let cancel = self.interrupts.token()?;
        let result = vm.waiting(|| work(&cancel));
        result.or_else(|error| {
            self.interrupts.token()?;
            Err(abort(error))
        })
    }
}

pub fn exit_code(exit: Exit) -> std::result::Result<i32, WorkerError> {
    match exit {
        Exit::Code(code) => Ok(code),
        Exit::Stopped(_) => Err(WorkerError::Canceled),
    }
}
