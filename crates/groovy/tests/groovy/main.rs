//! Scripts run on a host that only collects what they print.

mod differential;
mod generator;
mod growth;
mod language;
mod limits;
mod syntax;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use pipewright_groovy::{Host, Limits, Result, Thrown, Value, Vm, parse};
use pipewright_source::{SourceFile, Span};

#[derive(Default)]
struct Console {
    lines: Mutex<Vec<String>>,
    unsupported: Mutex<Vec<String>>,
    interrupted: bool,
    polls: AtomicUsize,
}

impl Host for Console {
    fn print(&self, _: &mut Vm, text: &str) -> Result<()> {
        self.lines.lock().push(text.into());
        Ok(())
    }

    fn now(&self) -> i64 {
        1_700_000_000_000
    }

    fn random(&self) -> u64 {
        7
    }

    fn report_unsupported(&self, message: &str, _: Option<Span>) {
        self.unsupported.lock().push(message.into());
    }

    fn poll(&self) -> Result<()> {
        self.polls.fetch_add(1, Relaxed);
        if self.interrupted { Err(Thrown::new("InterruptedException", "stop")) } else { Ok(()) }
    }
}

fn run_on(console: &Arc<Console>, limits: Limits, text: &str) -> Result<String> {
    let (module, errors) = parse(&SourceFile::new("test.groovy", text));
    assert!(errors.is_empty(), "{errors:?}\n{text}");
    Vm::start(console.clone(), limits, |vm| {
        let class = vm.load(module, "test")?;
        let script = vm.instantiate(&class, Arc::default())?;
        let value: Value = vm.run_script(&script)?;
        vm.text(&value)
    })
}

/// Runs a script, and returns its value as text.
fn run(text: &str) -> Result<String> {
    run_on(&Arc::default(), Limits::default(), text)
}
