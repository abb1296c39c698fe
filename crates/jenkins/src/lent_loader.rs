//! The interpreter's host must own all that it holds, and a request only lends its loader.

use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use pipewright_source::{LoadError, Loader, Repository, SourceFile};

type Errand = Box<dyn FnOnce(&dyn Loader) + Send>;

/// A loader that passes each question to a thread which holds a borrowed one.
struct Proxy(Mutex<Option<mpsc::Sender<Errand>>>);

impl Proxy {
    fn ask<T: Send + 'static>(
        &self,
        path: &str,
        question: impl FnOnce(&dyn Loader) -> Result<T, LoadError> + Send + 'static,
    ) -> Result<T, LoadError> {
        let (reply, answer) = mpsc::channel();
        self.0.lock().as_ref().map(|errands| errands.send(Box::new(move |loader| _ = reply.send(question(loader)))));
        answer.recv().unwrap_or_else(|_| Err(LoadError::NotFound { path: path.into() }))
    }
}

impl Loader for Proxy {
    fn read(&self, repository: Option<&Repository>, path: &str) -> Result<Arc<SourceFile>, LoadError> {
        let owned = (repository.cloned(), path.to_string());
        self.ask(path, move |loader| loader.read(owned.0.as_ref(), &owned.1))
    }

    fn list(&self, repository: Option<&Repository>, folder: &str) -> Result<Vec<String>, LoadError> {
        let owned = (repository.cloned(), folder.to_string());
        self.ask(folder, move |loader| loader.list(owned.0.as_ref(), &owned.1))
    }
}

/// Gives `work` a loader of its own, which answers as `loader` does until `work` ends.
pub fn lend<T>(loader: &dyn Loader, work: impl FnOnce(Arc<dyn Loader>) -> T) -> T {
    let (sender, errands) = mpsc::channel::<Errand>();
    let proxy = Arc::new(Proxy(Mutex::new(Some(sender))));
    std::thread::scope(|scope| {
        scope.spawn(|| errands.into_iter().for_each(|errand| errand(loader)));
        let result = work(proxy.clone());
        proxy.0.lock().take();
        result
    })
}
