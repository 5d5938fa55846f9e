//! What every command is handed.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::daemon::Inherited;
use super::logging::LogLevel;
use crate::Environment;

/// The circumstances of this process.
pub(super) struct Context {
    /// The command line, without the program.
    pub(super) arguments: Vec<OsString>,
    pub(super) environment: Environment,
    /// The current directory.
    pub(super) dir: PathBuf,
    pub(super) log_level: LogLevel,
    pub(super) inherited: Inherited,
}

impl Context {
    pub(super) fn new(arguments: Vec<OsString>, inherited: Inherited) -> Result<Self> {
        let dir = std::env::current_dir().context("cannot find the current directory")?;
        Ok(Self { arguments, environment: Environment::of_process(), dir, log_level: LogLevel::default(), inherited })
    }
}
