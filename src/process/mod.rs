//! Other processes: running them in a group of their own with a deadline, and recognising them later.

pub(crate) mod daemon;
mod run;

pub use run::Exit;
pub(crate) use run::{Output, Process, Progress};
