//! Fleets: a file that lists agents, and a supervisor that keeps each of them running as a child process.

mod config;
mod state;
mod supervisor;

pub(crate) use config::{Config, Section, Setting};
pub(crate) use state::State;
pub(crate) use supervisor::{Member, Relay, Supervisor};

/// The name of the supervisor in the log, and of its section and files.
pub(crate) const FLEET: &str = "fleet";
/// The name and kind of the member that is the relay.
pub(crate) const RELAY: &str = "relay";
