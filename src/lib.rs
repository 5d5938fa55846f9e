//! An agent engine for headless coding agents.
#![warn(missing_docs)]

#[doc(hidden)]
pub mod cli;
pub mod definition;
mod environment;
pub mod hooks;
pub mod log;
#[cfg(feature = "net")]
pub mod net;
mod process;
#[cfg(feature = "net")]
pub mod relay;
pub mod store;
pub mod task;
mod text;
pub mod tool;
mod yaml;
pub mod workdir;

pub use environment::Environment;
