//! Definitions: one table of options, layers of values over it, and the checked [`Definition`] that results.

mod model;

pub use model::Definition;
pub(crate) use model::*;
