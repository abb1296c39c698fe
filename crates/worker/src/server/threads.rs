//! A thread for each request, taken from those that earlier requests have left: starting one is a tenth of a short step.

use crossbeam_channel::{Receiver, Sender, bounded};

type Task = Box<dyn FnOnce() + Send>;

pub struct Threads {
    /// It holds nothing, so sending succeeds only to a thread that is waiting.
    hand: Sender<Task>,
    tasks: Receiver<Task>,
}

impl Threads {
    pub fn new() -> Self {
        let (hand, tasks) = bounded(0);
        Self { hand, tasks }
    }

    /// If no thread can be had, the task is dropped.
    pub fn run(&self, task: impl FnOnce() + Send + 'static) {
        if let Err(refused) = self.hand.try_send(Box::new(task)) {
            let all = std::iter::once(refused.into_inner()).chain(self.tasks.clone());
            let _ = std::thread::Builder::new().spawn(move || all.for_each(|task| task()));
        }
    }
}
