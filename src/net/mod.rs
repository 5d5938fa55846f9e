//! What the task store server and the relay share: URLs, tokens, TLS, the client and the listener.

mod client;
mod credentials;
mod listener;
mod probe;
mod problem;
mod settings;
mod subscriber;
mod tls;
mod token;
mod url;

use std::fmt;

pub use client::Client;
pub(crate) use client::{Answer, RequestError, Socket};
pub(crate) use credentials::Credentials;
pub use listener::{ListenOptions, Listener};
pub(crate) use probe::{Holder, probe};
pub(crate) use problem::{Params, Problem, json_body, query, raw_body};
pub(crate) use settings::Settings;
pub(crate) use subscriber::{Admission, Handshake, Outbox, PING_INTERVAL, Pump};
pub use tls::TlsFiles;
pub use token::{InvalidToken, Token};
pub use url::{InvalidUrl, ServerUrl};
pub(crate) use url::{Transport, authority, canonical_host, is_loopback};

/// The two servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// The task store server.
    Store,
    /// The agent relay.
    Relay,
}

/// Why a client or a server cannot be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NetError {
    /// An option, a setting or a file that it names is wrong.
    #[error("{0}")]
    Setup(String),
    /// The socket cannot be bound.
    #[error("cannot listen on {place}: {cause}")]
    Listen {
        /// The address and port.
        place: String,
        /// What the system said.
        cause: std::io::Error,
    },
}

impl Service {
    /// The variable that can hold its token.
    pub(crate) fn token_variable(self) -> &'static str {
        match self {
            Self::Store => "ASE_TASK_STORE_TOKEN",
            Self::Relay => crate::environment::RELAY_TOKEN,
        }
    }

    /// What it calls itself when it refuses a token.
    fn identity(self) -> &'static str {
        match self {
            Self::Store => "task store",
            Self::Relay => "relay",
        }
    }
}

/// The word that begins its messages and names its files.
impl fmt::Display for Service {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Store => "store",
            Self::Relay => "relay",
        })
    }
}
