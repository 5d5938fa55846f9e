#![doc = include_str!("../docs/embedding.md")]
#![warn(missing_docs)]
#![cfg_attr(
    not(all(feature = "net", feature = "postgres")),
    allow(dead_code, unused_imports, reason = "a few helpers of other modules serve only these features")
)]
// `scripts/fuzz` links the library as a program, with libFuzzer's `main`.
#![cfg_attr(fuzzing, no_main)]

#[doc(hidden)]
pub mod cli;
mod clock;
pub mod definition;
pub mod engine;
mod environment;
mod files;
mod fleet;
#[cfg(any(test, fuzzing))]
mod fuzz;
pub mod hooks;
pub mod log;
#[cfg(feature = "net")]
pub mod net;
mod process;
pub mod project;
#[cfg(feature = "net")]
pub mod relay;
#[cfg(feature = "net")]
pub mod server;
mod setting;
pub mod store;
mod suggesting;
mod sync;
pub mod task;
mod text;
#[cfg(any(feature = "net", feature = "postgres"))]
mod tls;
pub mod tool;
pub mod workdir;
mod yaml;

pub use async_trait::async_trait;
pub use environment::Environment;
pub use tokio_util::sync::CancellationToken;
