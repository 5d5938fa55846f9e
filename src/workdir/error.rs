//! What can go wrong with a working directory.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::task::InvalidFlow;

/// Why a working directory could not be opened, prepared or finished.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorkdirError {
    /// The agent cannot start with this option.
    #[error("option \"--{option}\": {problem}")]
    Option {
        /// The option, without its dashes.
        option: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// The task has a flow value that its key does not allow.
    #[error(transparent)]
    Flow(#[from] InvalidFlow),
    /// A Git command failed.
    #[error("\"git {command}\" failed: {reason}")]
    Git {
        /// The subcommand.
        command: &'static str,
        /// How it ended and what it said, without credentials.
        reason: String,
    },
    /// The repository is in a state in which the step is impossible or would put work at risk.
    #[error("{0}")]
    Refused(String),
    /// A file or directory could not be used.
    #[error("cannot use {path:?}: {cause}")]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

pub(super) type Result<T, E = WorkdirError> = std::result::Result<T, E>;

impl WorkdirError {
    pub(super) fn option(option: &'static str, problem: impl fmt::Display) -> Self {
        Self::Option { option, problem: problem.to_string() }
    }
}

/// Adds the path to the error of a file operation.
pub(super) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| WorkdirError::Io { path: path.to_owned(), cause })
    }
}

/// Returns [`WorkdirError::Refused`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::workdir::WorkdirError::Refused(format!($($message)+)))
    };
}
pub(super) use refuse;
