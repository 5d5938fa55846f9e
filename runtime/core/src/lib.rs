//! What `ase-runtime` and its build script share: the extension list, the module loader and the snapshot.
//!
//! This crate has no stable API. It exists because a build script cannot use the crate that it builds.

mod boot;
pub mod loader;
pub mod seams;
pub mod snapshot;
mod tls;
mod watch;

pub use boot::{Image, boot, prepare_process, start};
pub use {deno_ast, deno_core};
