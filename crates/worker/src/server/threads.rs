//! A pool with a thread for each request. Idle threads are reused, since starting one costs a tenth of a short step.

use crossbeam_channel::{Receiver, Sender, bounded};

type Task = Box<dyn FnOnce() + Send>;

pub struct ThreadPool {
    /// The channel has no buffer, so sending succeeds only if a thread is idle.
    sender: Sender<Task>,
    tasks: Receiver<Task>,
}

impl ThreadPool {
    pub fn new() -> Self {
        let (sender, tasks) = bounded(0);
        Self { sender, tasks }
    }

    /// Runs `task` on an idle thread, or else on a new one. If no thread can be started, the task is dropped.
    pub fn run(&self, task: impl FnOnce() + Send + 'static) {
        let Err(unsent) = self.sender.try_send(Box::new(task)) else { return };
        let first_task = unsent.into_inner();
        let later_tasks = self.tasks.clone();
        let _ = std::thread::Builder::new().spawn(move || {
            first_task();
            for task in later_tasks {
                task();
            }
        });
    }
}
