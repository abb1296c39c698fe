//! Parallel branches. Each has a thread, which gives it a stack of its own.
//! Only one branch runs at a time, and another takes over only while it waits.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{Builder, Scope, ScopedJoinHandle};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::cps::Context;
use super::{Activation, Runtime, STACK_BYTES, Vm, stack_position};
use crate::ast::TextRange;
use crate::{Host, Limits, Result, Thrown};

const MAX_BRANCHES: usize = 2000;

/// The right to run Groovy code. It is a ticket lock, so branches get it in the order in which they asked.
#[derive(Default)]
pub(super) struct InterpreterLock {
    next_ticket: AtomicUsize,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    /// The ticket whose holder may run.
    serving: usize,
    /// Each waiting ticket has its own condition variable, since waking every waiter would take quadratic time.
    wakers: HashMap<usize, Arc<Condvar>>,
}

impl InterpreterLock {
    fn take_ticket(&self) -> usize {
        self.next_ticket.fetch_add(1, Relaxed)
    }

    fn acquire(&self, ticket: usize) {
        let mut queue = self.queue.lock();
        if queue.serving != ticket {
            let waker = Arc::clone(queue.wakers.entry(ticket).or_default());
            waker.wait_while(&mut queue, |queue| queue.serving != ticket);
        }
    }

    fn release(&self) {
        let Queue { serving, wakers } = &mut *self.queue.lock();
        *serving += 1;
        if let Some(waker) = wakers.remove(serving) {
            waker.notify_one();
        }
    }
}

/// Releases the interpreter lock even if its holder panics.
struct ReleaseOnDrop(Arc<Runtime>);

impl Drop for ReleaseOnDrop {
    fn drop(&mut self) {
        self.0.interpreter_lock.release();
    }
}

/// Takes the interpreter lock back even if the wait panics.
struct AcquireOnDrop<'a>(&'a InterpreterLock);

impl Drop for AcquireOnDrop<'_> {
    fn drop(&mut self) {
        self.0.acquire(self.0.take_ticket());
    }
}

/// The work of one parallel branch.
pub type Branch<'a, T> = Box<dyn FnOnce(&mut Vm) -> Result<T> + Send + 'a>;

/// The state that a new branch inherits from the one that starts it.
#[derive(Clone)]
struct ForkPoint {
    runtime: Arc<Runtime>,
    host: Arc<dyn Host>,
    calls: Vec<Activation>,
    at: TextRange,
    depth: usize,
}

impl ForkPoint {
    /// Starts a thread for `work`. The caller must hold the interpreter lock, unless this is the first branch.
    fn spawn<'s, T: Send + 's>(
        self,
        scope: &'s Scope<'s, '_>,
        work: Branch<'s, T>,
    ) -> Result<ScopedJoinHandle<'s, Result<T>>> {
        let Self { runtime, host, calls, at, depth } = self;
        // The ticket is taken here, so that branches start in order, but only once the thread exists.
        // A ticket that nobody used would block every later one.
        let (send_ticket, ticket) = std::sync::mpsc::channel();
        let shared = runtime.clone();
        let thread = Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
            runtime.interpreter_lock.acquire(ticket.recv().unwrap_or_default());
            let _release = ReleaseOnDrop(runtime.clone());
            work(&mut Vm {
                context: if host.uses_cps() { Context::Cps } else { Context::Plain },
                runtime,
                host,
                calls,
                at,
                depth,
                stack_base: stack_position(),
                iterations: 0,
                work: 0,
                last_poll: Instant::now(),
                guesses: 0.into(),
            })
        });
        let thread = thread.map_err(|error| Thrown::halt(format!("cannot start a thread for a branch: {error}")))?;
        let _ = send_ticket.send(shared.interpreter_lock.take_ticket());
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
            interpreter_lock: InterpreterLock::default(),
            running_branches: AtomicUsize::new(0),
            classes: Mutex::default(),
            patterns: Default::default(),
            unserializable: Mutex::default(),
        };
        let fork_point = ForkPoint { runtime: runtime.into(), host, calls: vec![], at: TextRange::default(), depth: 0 };
        std::thread::scope(|scope| join(fork_point.spawn(scope, Box::new(work))))
    }

    /// Lets other branches run while `wait` blocks, so `wait` must not touch the script's values.
    pub fn waiting<T>(&mut self, wait: impl FnOnce() -> T) -> T {
        self.iterations = 0;
        self.runtime.interpreter_lock.release();
        let acquire = AcquireOnDrop(&self.runtime.interpreter_lock);
        let result = wait();
        drop(acquire);
        self.last_poll = Instant::now();
        result
    }

    /// Starts the branches in order, and waits for all of them to end.
    pub fn fork<T: Send>(&mut self, branches: Vec<Branch<'_, T>>) -> Result<Vec<Result<T>>> {
        // A loop can start any number of branches that are each too short to reach a check of the limits.
        self.check_deadline()?;
        let runtime = self.runtime.clone();
        let count = branches.len();
        if runtime.running_branches.load(Relaxed) + count > MAX_BRANCHES {
            return Err(Thrown::halt(format!("the limit is {MAX_BRANCHES} parallel branches at once")));
        }
        runtime.running_branches.fetch_add(count, Relaxed);
        let fork_point = ForkPoint {
            runtime: runtime.clone(),
            host: self.host.clone(),
            calls: self.calls.clone(),
            at: self.at,
            depth: self.depth,
        };
        let results = std::thread::scope(|scope| {
            let threads: Vec<_> = branches.into_iter().map(|work| fork_point.clone().spawn(scope, work)).collect();
            self.waiting(|| threads.into_iter().map(join).collect())
        });
        runtime.running_branches.fetch_sub(count, Relaxed);
        Ok(results)
    }
}
