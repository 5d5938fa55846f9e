//! A project on disk: its root, the user's directories, and the configuration that applies there.

mod config;
mod edit;
mod layers;
mod places;
mod prices;
pub(crate) mod root;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use config::{Config, Endpoint, Telemetry};
pub use places::{Places, UserDirs};
pub use prices::Prices;

use crate::Environment;
use crate::files::{Access, write_atomically};
pub use crate::setting::{Scope, Setting};
use crate::store::{self, ManagedStore, OpenOptions, Settings, StoreError, TaskStore};

/// What of `.ase` does not belong in a repository.
const IGNORED: &str =
    ".gitignore\n*.lock\n.ase-draft-*\nagent/\nboard.yaml\nservice.log\nservice.yaml\notel-capture/\nworktree/\n";

/// The project that a directory belongs to. Finding it reads a few files, writes none and starts no program.
#[derive(Clone, Debug)]
pub struct Project {
    places: Places,
    /// The project's `config.yaml`, whether or not it exists.
    config_file: PathBuf,
    config: Config,
    environment: Environment,
}

/// Why a project cannot be used. It names the file, line and key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ProjectError(String);

impl Project {
    /// Finds the project around a directory, and reads its configuration.
    pub fn discover(dir: &Path, environment: &Environment) -> Result<Self, ProjectError> {
        Self::at(Places::find(dir, environment)?, environment)
    }

    pub(crate) fn at(places: Places, environment: &Environment) -> Result<Self, ProjectError> {
        let Places { dir, root, user, .. } = &places;
        let within = dir.ancestors().take_while(|ancestor| ancestor.starts_with(root));
        let mut files = within.map(|ancestor| ancestor.join(".ase/config.yaml"));
        let config_file = files.find(|file| file.exists()).unwrap_or_else(|| root.join(".ase/config.yaml"));

        let mut files = vec![(user.config.join("config.yaml"), Scope::User), (config_file.clone(), Scope::Project)];
        if environment.get("ASE_CONFIG_DIR").is_some() {
            files.push((user.config.join("override.yaml"), Scope::Override));
        }
        let config = Config::read(&layers::Layers::read(files)?, root, environment)?;
        Ok(Self { places, config_file, config, environment: environment.clone() })
    }

    /// The directory that the project was found from.
    pub fn dir(&self) -> &Path {
        &self.places.dir
    }

    /// The top of the Git working copy. Outside Git, the nearest directory that has `.ase`, else the given one.
    pub fn root(&self) -> &Path {
        &self.places.root
    }

    /// Whether the root is that of a Git working copy.
    pub fn is_git(&self) -> bool {
        self.places.is_git
    }

    /// Whether there is a project at all: a Git working copy, or a directory with `.ase`.
    pub fn exists(&self) -> bool {
        self.places.has_project()
    }

    /// `.ase` in the root.
    pub fn ase_dir(&self) -> PathBuf {
        self.places.root.join(".ase")
    }

    /// The user's own directories.
    pub fn user_dirs(&self) -> &UserDirs {
        &self.places.user
    }

    /// The configuration, from all files.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Creates `.ase/.gitignore` if it is missing, so that locks, logs and state stay out of Git.
    pub fn ensure_gitignore(&self) -> io::Result<()> {
        let path = self.ase_dir().join(".gitignore");
        if path.symlink_metadata().is_ok() {
            Ok(())
        } else {
            write_atomically(&path, IGNORED.as_bytes(), Access::Usual)
        }
    }

    /// Opens the configured store for an agent.
    pub async fn open_store(&self) -> Result<Arc<dyn TaskStore>, StoreError> {
        Ok(self.open_managed_store().await?)
    }

    /// Opens the configured store with its administration.
    pub async fn open_managed_store(&self) -> Result<Arc<dyn ManagedStore>, StoreError> {
        store::open(&self.config.store_url, &self.open_options()).await
    }

    /// What [`store::open`] needs to open any URL for this project.
    pub fn open_options(&self) -> OpenOptions {
        let Config { id, lifecycle, id_scheme, .. } = &self.config;
        OpenOptions {
            root: self.places.root.clone(),
            settings: Settings {
                project: id.value.clone(),
                lifecycle: lifecycle.value,
                id_scheme: id_scheme.value.clone(),
            },
            is_project_explicit: id.scope != Scope::Default,
            token: self.config.store.token.clone(),
            trusted_urls: self.config.trusted_urls.clone(),
            config_dir: self.places.user.config.clone(),
            environment: self.environment.clone(),
        }
    }
}

impl From<crate::yaml::YamlError> for ProjectError {
    fn from(error: crate::yaml::YamlError) -> Self {
        Self(error.to_string())
    }
}
