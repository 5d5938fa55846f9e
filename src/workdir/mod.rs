//! Working directories: where a job works, and the Git steps around it.

mod kind;

pub use kind::{Checkout, WorkdirKind};
