//! What can go wrong, as data.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::Location;

/// Why a module did not load or a call did not return.
///
/// `Display` gives one sentence. [`Error::report`] adds the place and an excerpt of the source.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file that was to be loaded cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The path as it was given.
        path: PathBuf,
        /// What the system said.
        cause: Arc<std::io::Error>,
    },
    /// The script threw, rejected, or has a syntax error.
    #[error(transparent)]
    Thrown(Box<Exception>),
    /// The export that was to be called is missing or no function.
    #[error("the module exports no function \"{0}\"")]
    NoSuchFunction(String),
    /// A value cannot cross between Rust and the script, or has another type than the one asked for.
    #[error("{0}")]
    Value(String),
    /// The call reached its time limit.
    #[error("timed out after {limit:?}")]
    TimedOut {
        /// The limit that applied.
        limit: Duration,
        /// Where the script was running, unless it was only waiting.
        location: Option<Location>,
    },
    /// The heap and the buffers together outgrew their limit.
    #[error("ran out of memory (the limit is {} MiB)", limit >> 20)]
    OutOfMemory {
        /// The limit, in bytes.
        limit: usize,
        /// Where the script was running.
        location: Option<Location>,
    },
    /// The script called `process.exit()`.
    #[error("called process.exit({code})")]
    Exited {
        /// The status that it asked for.
        code: i32,
        /// Where the script was running.
        location: Option<Location>,
    },
    /// The script called `process.abort()`.
    #[error("called process.abort()")]
    Aborted {
        /// Where the script was running.
        location: Option<Location>,
    },
    /// The call's cancellation token fired.
    #[error("was cancelled")]
    Cancelled,
    /// The call lost its isolate twice for a fault that was not seen to be its own. This is the second fault.
    #[error("was cut off twice, the second time by other code: {0}")]
    CutOff(Box<Error>),
    /// A call marked with [`Call::repeat_on_restart`](crate::Call::repeat_on_restart) failed on a new isolate.
    #[error("the script could not be restarted: {0}")]
    Restart(Box<Error>),
    /// The isolate could not be started, or its thread panicked.
    #[error("the JavaScript engine failed: {0}")]
    Engine(String),
}

/// What a script threw.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub struct Exception {
    /// The error's class, such as `TypeError`. Absent when the thrown value is no `Error`.
    pub name: Option<String>,
    /// The error's message, followed by those of its causes; or the thrown value as text.
    pub message: String,
    /// The frames in the script's own files and packages, innermost first, as V8 words them.
    pub stack: Vec<String>,
    /// The innermost place outside `node_modules`, or else the innermost in any file.
    pub location: Option<Location>,
}

/// A fault that fails no call.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// A rejection that nothing handled, or a throw in a timer or listener. The script goes on.
    #[error("uncaught {0}")]
    Uncaught(Exception),
    /// The isolate was given up for this fault. The next call gets a new one.
    #[error("the script will be loaded again: {0}")]
    IsolateLost(Error),
}

impl Error {
    /// The place in the script's source that the error is about.
    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::Thrown(exception) => exception.location.as_ref(),
            Self::TimedOut { location, .. }
            | Self::OutOfMemory { location, .. }
            | Self::Exited { location, .. }
            | Self::Aborted { location } => location.as_ref(),
            Self::CutOff(cause) | Self::Restart(cause) => cause.location(),
            _ => None,
        }
    }

    /// The message, the place with an excerpt, and the stack, on several lines.
    pub fn report(&self) -> String {
        let stack = if let Self::Thrown(exception) = self { &exception.stack[..] } else { &[] };
        report(self, self.location(), stack)
    }
}

impl Warning {
    /// The message, the place with an excerpt, and the stack, on several lines.
    pub fn report(&self) -> String {
        match self {
            Self::Uncaught(exception) => report(self, exception.location.as_ref(), &exception.stack),
            Self::IsolateLost(error) => report(self, error.location(), &[]),
        }
    }
}

impl Display for Exception {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.name {
            Some(name) if self.message.is_empty() => formatter.write_str(name),
            Some(name) => write!(formatter, "{name}: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

fn report(message: &dyn Display, location: Option<&Location>, stack: &[String]) -> String {
    let mut lines = vec![message.to_string()];
    lines.extend(location.map(Location::report));
    lines.extend(stack.iter().map(|frame| format!("    at {frame}")));
    lines.join("\n")
}
