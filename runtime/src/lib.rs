//! Loads a TypeScript or JavaScript module as Node.js would and calls its functions, with limits.
//!
//! # The first call
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let file = folder.path().join("greet.ts");
//! std::fs::write(&file, "export const greet = (name: string) => `Hello, ${name}!`")?;
//!
//! let module = ase_runtime::Runtime::new().load(&file).await?;
//! let greeting: String = module.call("greet", ("world",)).await?;
//! assert_eq!(greeting, "Hello, world!");
//! # Ok(())
//! # }
//! ```
//!
//! A [`Runtime`] is one V8 isolate on a thread of its own, and holds any number of [`Module`]s. Both handles are
//! `Send + Sync` and cheap to clone, and calls from many tasks interleave on one event loop. A script has Node's
//! globals, its built-in modules and its `node_modules`. Timers and sockets keep running between calls, and never
//! keep the program alive.
//!
//! # Values
//!
//! Arguments are a tuple of [`serde::Serialize`] values. The result of [`Module::call`], or an export read by
//! [`Module::get`], becomes any type that serde can read from JSON. One that does not fit is an [`Error::Value`]
//! that names the part at fault. Each isolate has a thread of its own, and values for it are serialized there, in the
//! order in which the script gets them.
//!
//! # Your own functions
//!
//! Scripts import what [`Builder::function`] and [`Builder::async_function`] add from the module `"ase:host"`.
//! Each gets the [`Caller`], which carries what [`Call::context`] attached to the running call.
//! [`Builder::module`] provides whole modules, and [`Builder::console`] takes a script's output.
//!
//! # Limits
//!
//! ```
//! use std::time::Duration;
//!
//! use ase_runtime::{Error, Runtime};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Error> {
//! let script = "
//!     import { price } from 'ase:host'
//!     export const total = async (count) => count * await price('tea')
//!     export function spin() { for (;;); }";
//! let runtime = Runtime::builder()
//!     .memory_limit(64 << 20)
//!     .async_function("price", |_, (item,): (String,)| async move { Ok(item.len()) })
//!     .module("shop", script)
//!     .build();
//! let shop = runtime.import("shop").await?;
//!
//! let spun = shop.call::<()>("spin", ()).timeout(Duration::from_millis(100)).await;
//! assert!(matches!(spun, Err(Error::TimedOut { .. })));
//! assert_eq!(shop.call::<u32>("total", (2,)).await?, 6);
//! # Ok(())
//! # }
//! ```
//!
//! A script that loops, blocks, outgrows its memory or calls `process.exit()` costs its isolate. The call whose code
//! was running fails. Other calls are made once more on a new isolate, which loads modules afresh and first repeats
//! the calls marked with [`Call::repeat_on_restart`]. A promise that never settles fails only its own call, and a
//! stray rejection is only a [`Warning`].
//!
//! These limits contain mistakes. They are no sandbox: a script has all the rights of the process.
//!
//! # Errors
//!
//! An [`Error`] keeps its structure. [`Error::location`] is the file, line and column in the user's own source, and
//! [`Error::report`] shows it with an excerpt.

#![warn(missing_docs)]

mod builder;
mod error;
mod host;
mod image;
mod isolate;
mod keys;
mod location;
mod module;
mod runtime;

pub use builder::Builder;
pub use error::{Error, Exception, Warning};
pub use host::{Arguments, Caller, HostError, Level};
pub use keys::SourceKeys;
pub use location::Location;
pub use module::{Call, Module};
pub use runtime::{Runtime, file_url};
pub use tokio_util::sync::CancellationToken;
