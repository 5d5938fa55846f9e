//! What every command is handed.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};

use super::daemon::Inherited;
use super::logging::LogLevel;
use crate::Environment;
use crate::definition::Kinds;
use crate::project::{Places, Project, ProjectError};

/// The circumstances of this process.
pub(super) struct Context {
    /// The command line, without the program.
    pub(super) arguments: Vec<OsString>,
    pub(super) environment: Environment,
    /// The current directory.
    pub(super) dir: PathBuf,
    pub(super) log_level: LogLevel,
    pub(super) inherited: Inherited,
    places: OnceCell<Result<Places, ProjectError>>,
}

impl Context {
    pub(super) fn new(arguments: Vec<OsString>, inherited: Inherited) -> Result<Self> {
        let dir = std::env::current_dir().context("cannot find the current directory")?;
        let (environment, log_level) = (Environment::following_process(), LogLevel::default());
        Ok(Self { arguments, environment, dir, log_level, inherited, places: OnceCell::new() })
    }

    /// The project, which must exist, with its configuration.
    pub(super) fn project(&self) -> Result<Project> {
        self.project_root()?;
        Ok(Project::at(self.places()?.clone(), &self.environment)?)
    }

    /// The root of the project, which must exist. Its configuration may be broken.
    pub(super) fn project_root(&self) -> Result<&Path> {
        let places = self.places()?;
        let dir = self.dir.display();
        ensure!(
            places.has_project(),
            "no project: neither {dir} nor a folder above it is a Git repository or has .ase"
        );
        Ok(&places.root)
    }

    /// The kinds of agent that are known here.
    pub(super) fn kinds(&self) -> Kinds {
        let places = self.places().ok();
        Kinds::discover(places.map(|places| &*places.root), places.map(|places| &*places.user.config))
    }

    fn places(&self) -> Result<&Places, ProjectError> {
        self.places.get_or_init(|| Places::find(&self.dir, &self.environment)).as_ref().map_err(Clone::clone)
    }
}
