//! The names under which a journal's entries stand, each tied to the type of its entries.

use std::borrow::Cow;
use std::fmt::Display;
use std::marker::PhantomData;

/// Entries are stored as `T` serialises. A change to that form needs a new version, and a `T` that still reads the old
/// form. An older release then says that it must be upgraded, and does not misread the entry.
pub struct Topic<T> {
    pub(super) name: Cow<'static, str>,
    pub(super) version: u32,
    entries: PhantomData<fn(T) -> T>,
}

impl<T> Topic<T> {
    /// The first version is 1.
    pub const fn new(name: &'static str, version: u32) -> Self {
        Self { name: Cow::Borrowed(name), version, entries: PhantomData }
    }

    /// A topic of the same kind for one subject, such as a job.
    pub fn about(&self, subject: impl Display) -> Self {
        Self { name: format!("{}:{subject}", self.name).into(), version: self.version, entries: PhantomData }
    }

    /// Whether `name` is that of a topic which [`Self::about`] has made from this one.
    pub(crate) fn covers(&self, name: &str) -> bool {
        self.subject_in(name).is_some()
    }

    /// The subject, if `name` is that of a topic which [`Self::about`] has made from this one.
    pub(super) fn subject_in<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_prefix(&*self.name)?.strip_prefix(':')
    }
}
