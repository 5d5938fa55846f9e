//! Other processes: running them in a group of their own with a deadline, and recognising them later.

mod child;
pub(crate) mod daemon;
mod group;
mod identity;
mod news;
mod run;
mod table;

pub(crate) use identity::Identity;
pub use run::Exit;
pub(crate) use run::{Output, Process, Progress};
