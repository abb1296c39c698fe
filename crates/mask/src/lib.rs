//! Masking secrets in texts and in streams of bytes.
//!
//! Whatever stores or shows a run's text asks for a [`Masked`], which only a [`Masker`] makes. A text can therefore not
//! reach such a place, or be shortened for it, before it has been masked.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod forms;
mod masked;
mod masker;
mod matcher;
mod prefilter;
mod stream;

pub use masked::Masked;
pub use masker::{MAX_SECRETS_BYTES, MIN_SECRET_CHARACTERS, Masker, is_short};
pub use stream::MaskedStream;
