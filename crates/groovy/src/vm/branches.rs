//! Each branch has a thread for its stack. One runs at a time, and they change places only while one waits.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{Builder, Scope, ScopedJoinHandle};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::{Activation, Runtime, STACK_BYTES, Vm, stack_position};
use crate::ast::At;
use crate::{Host, Limits, Result, Thrown};

const MAX_BRANCHES: usize = 2000;

/// The right to run, handed on in the order in which it was asked for.
#[derive(Default)]
pub(super) struct Baton {
    issued: AtomicUsize,
    line: Mutex<Line>,
    branches: AtomicUsize,
}

#[derive(Default)]
struct Line {
    serving: usize,
    /// One for each ticket, since waking all would cost the square of their number.
    wakers: HashMap<usize, Arc<Condvar>>,
}

impl Baton {
    fn queue(&self) -> usize {
        self.issued.fetch_add(1, Relaxed)
    }

    fn wait(&self, ticket: usize) {
        let mut line = self.line.lock();
        if line.serving != ticket {
            let waker = Arc::clone(line.wakers.entry(ticket).or_default());
            waker.wait_while(&mut line, |line| line.serving != ticket);
        }
    }

    fn pass(&self) {
        let Line { serving, wakers } = &mut *self.line.lock();
        *serving += 1;
        wakers.remove(serving).inspect(|waker| _ = waker.notify_one());
    }
}

/// Passes the baton on even if its holder panics.
struct Holding(Arc<Runtime>);

impl Drop for Holding {
    fn drop(&mut self) {
        self.0.baton.pass();
    }
}

pub type Branch<'a, T> = Box<dyn FnOnce(&mut Vm) -> Result<T> + Send + 'a>;

/// Where a branch starts.
#[derive(Clone)]
struct Origin {
    runtime: Arc<Runtime>,
    host: Arc<dyn Host>,
    calls: Vec<Activation>,
    at: At,
    depth: usize,
}

impl Origin {
    /// The caller must hold the baton, or be alone.
    fn spawn<'s, T: Send + 's>(
        self,
        scope: &'s Scope<'s, '_>,
        work: Branch<'s, T>,
    ) -> Result<ScopedJoinHandle<'s, Result<T>>> {
        let (Self { runtime, host, calls, at, depth }, (send_ticket, ticket)) = (self, std::sync::mpsc::channel());
        let shared = runtime.clone();
        let thread = Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
            runtime.baton.wait(ticket.recv().unwrap_or_default());
            let _holding = Holding(runtime.clone());
            work(&mut Vm {
                runtime,
                host,
                calls,
                at,
                depth,
                stack_base: stack_position(),
                turns: 0,
                work: 0,
                last_poll: Instant::now(),
                guesses: 0.into(),
            })
        });
        let thread = thread.map_err(|error| Thrown::halt(format!("cannot start a thread for a branch: {error}")))?;
        let _ = send_ticket.send(shared.baton.queue());
        Ok(thread)
    }
}

fn join<T>(thread: Result<ScopedJoinHandle<'_, Result<T>>>) -> Result<T> {
    thread?.join().unwrap_or_else(|_| Err(Thrown::halt("the Groovy interpreter failed; this is a bug in pipewright")))
}

impl Vm {
    /// Gives `work` a new interpreter, on a stack that is deep enough for `limits`.
    pub fn start<T: Send>(
        host: Arc<dyn Host>,
        limits: Limits,
        work: impl FnOnce(&mut Vm) -> Result<T> + Send,
    ) -> Result<T> {
        let deadline = Mutex::new(limits.time.map(|time| Instant::now() + time));
        let runtime = Runtime {
            limits,
            deadline,
            baton: Baton::default(),
            classes: Mutex::default(),
            patterns: Default::default(),
        };
        let origin = Origin { runtime: runtime.into(), host, calls: vec![], at: At::default(), depth: 0 };
        std::thread::scope(|scope| join(origin.spawn(scope, Box::new(work))))
    }

    /// Lets other branches run while `wait` does. It must not touch the script's values.
    pub fn waiting<T>(&mut self, wait: impl FnOnce() -> T) -> T {
        struct Rejoin<'a>(&'a Baton);
        impl Drop for Rejoin<'_> {
            fn drop(&mut self) {
                self.0.wait(self.0.queue());
            }
        }
        self.turns = 0;
        self.runtime.baton.pass();
        let rejoin = Rejoin(&self.runtime.baton);
        let done = wait();
        drop(rejoin);
        self.last_poll = Instant::now();
        done
    }

    /// Starts the branches in order, and waits for all.
    pub fn fork<T: Send>(&mut self, branches: Vec<Branch<'_, T>>) -> Result<Vec<Result<T>>> {
        // A branch may be too short to be polled, however many of them a loop starts.
        self.check_deadline()?;
        let (runtime, count) = (self.runtime.clone(), branches.len());
        if runtime.baton.branches.load(Relaxed) + count > MAX_BRANCHES {
            return Err(Thrown::halt(format!("the limit is {MAX_BRANCHES} parallel branches at once")));
        }
        runtime.baton.branches.fetch_add(count, Relaxed);
        let origin = Origin {
            runtime: runtime.clone(),
            host: self.host.clone(),
            calls: self.calls.clone(),
            at: self.at,
            depth: self.depth,
        };
        let results = std::thread::scope(|scope| {
            let threads: Vec<_> = branches.into_iter().map(|work| origin.clone().spawn(scope, work)).collect();
            self.waiting(|| threads.into_iter().map(join).collect())
        });
        runtime.baton.branches.fetch_sub(count, Relaxed);
        Ok(results)
    }
}
