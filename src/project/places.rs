//! The directories that matter to a command, which are known without reading any configuration.

use std::path::{Path, PathBuf};

use super::{ProjectError, root};
use crate::Environment;

/// The directories of a project and its user.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Places {
    /// The directory that the search began in, with its links resolved.
    pub dir: PathBuf,
    /// The top of the Git working copy. Outside Git, the nearest directory that has `.ase`, else `dir`.
    pub root: PathBuf,
    /// Whether the root is that of a Git working copy.
    pub is_git: bool,
    /// The user's own directories.
    pub user: UserDirs,
}

/// The user's own directories, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserDirs {
    /// Holds `config.yaml` and `agents/`.
    pub config: PathBuf,
    /// Holds the records of running agents.
    pub state: PathBuf,
    /// Holds what can be made again, such as compiled scripts.
    pub cache: PathBuf,
}

impl Places {
    /// Finds them from a directory.
    pub fn find(dir: &Path, environment: &Environment) -> Result<Self, ProjectError> {
        let dir = dir.canonicalize().map_err(|error| ProjectError(format!("cannot use {}: {error}", dir.display())))?;
        let user = UserDirs::of(environment)?;
        let git_root = root::git_top_level(&dir, environment);
        let is_git = git_root.is_some();
        let root = git_root.unwrap_or_else(|| root::marked_ancestor(&dir, environment).to_owned());
        Ok(Self { dir, root, is_git, user })
    }

    /// Whether there is a project at all: a Git working copy, or a directory with `.ase`.
    pub fn has_project(&self) -> bool {
        self.is_git || self.root.join(".ase").is_dir()
    }
}

impl UserDirs {
    /// The directories that the variables and the conventions of the system name.
    pub fn of(environment: &Environment) -> Result<Self, ProjectError> {
        let usual = |variable: &str, default: &str, on_macos: &str| {
            let home = || root::home(environment).ok_or_else(|| ProjectError("the variable HOME is not set".into()));
            Ok::<_, ProjectError>(match environment.get(variable) {
                _ if cfg!(target_os = "macos") => home()?.join("Library").join(on_macos).join("ase"),
                Some(base) => Path::new(base).join("ase"),
                None => home()?.join(default).join("ase"),
            })
        };
        let own = |variable| environment.get(variable).and_then(|dir| std::path::absolute(dir).ok());
        let (config, state) = (own("ASE_CONFIG_DIR"), own("ASE_STATE_DIR").or_else(|| own("ASE_CONFIG_DIR")));
        let cache = own("ASE_CACHE_DIR").or_else(|| Some(own("ASE_CONFIG_DIR")?.join("cache")));
        Ok(Self {
            config: config.map_or_else(|| usual("XDG_CONFIG_HOME", ".config", "Application Support"), Ok)?,
            state: state.map_or_else(|| usual("XDG_STATE_HOME", ".local/state", "Application Support"), Ok)?,
            cache: cache.map_or_else(|| usual("XDG_CACHE_HOME", ".cache", "Caches"), Ok)?,
        })
    }
}
