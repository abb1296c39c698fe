//! Makes an owned loader out of a borrowed one. The interpreter's host must own all that it holds, and a request
//! only lends its loader.

use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use pipewright_source::{LoadError, Loader, Repository, SourceFile};

type Query = Box<dyn FnOnce(&dyn Loader) + Send>;

/// A loader that passes each question to a thread which holds a borrowed one.
struct Proxy(Mutex<Option<mpsc::Sender<Query>>>);

impl Proxy {
    fn ask<T: Send + 'static>(
        &self,
        path: &str,
        question: impl FnOnce(&dyn Loader) -> Result<T, LoadError> + Send + 'static,
    ) -> Result<T, LoadError> {
        let (reply, answer) = mpsc::channel();
        let query: Query = Box::new(move |loader| _ = reply.send(question(loader)));
        // A query that cannot be sent is dropped with its `reply`, which ends the wait below.
        match self.0.lock().as_ref() {
            Some(queries) => _ = queries.send(query),
            None => drop(query),
        }
        answer.recv().unwrap_or_else(|_| Err(LoadError::NotFound { path: path.into() }))
    }
}

impl Loader for Proxy {
    fn read(&self, repository: Option<&Repository>, path: &str) -> Result<Arc<SourceFile>, LoadError> {
        let repository = repository.cloned();
        let owned_path = path.to_string();
        self.ask(path, move |loader| loader.read(repository.as_ref(), &owned_path))
    }

    fn list(&self, repository: Option<&Repository>, folder: &str) -> Result<Vec<String>, LoadError> {
        let repository = repository.cloned();
        let owned_folder = folder.to_string();
        self.ask(folder, move |loader| loader.list(repository.as_ref(), &owned_folder))
    }
}

/// Gives `work` a loader of its own, which answers as `loader` does until `work` ends.
pub fn lend<T>(loader: &dyn Loader, work: impl FnOnce(Arc<dyn Loader>) -> T) -> T {
    let (sender, queries) = mpsc::channel::<Query>();
    let proxy = Arc::new(Proxy(Mutex::new(Some(sender))));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for query in queries {
                query(loader);
            }
        });
        let result = work(proxy.clone());
        // Dropping the sender lets the thread end.
        proxy.0.lock().take();
        result
    })
}
