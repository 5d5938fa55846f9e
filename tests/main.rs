//! All integration tests, in one binary because each link of V8 is slow. One module per topic.

mod agent_commands;
mod command_line;
mod definition;
mod engine;
mod fleet;
#[cfg(feature = "net")]
mod net;
mod node;
mod scripts;
mod store;
mod support;
mod tool;
mod workdir;
