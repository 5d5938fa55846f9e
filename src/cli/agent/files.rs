//! The files in `.ase/agent` that say which agents run, and hold their logs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context as _, Result, bail};
use serde::{Deserialize, Serialize};

use crate::files::DirectoryLock;
use crate::process::{Identity, daemon};

/// The files of the agent, or the fleet, of one name.
pub(super) struct ProcessFiles {
    name: String,
    pub(super) state: PathBuf,
    pub(super) log: PathBuf,
}

/// What the state file of an agent holds.
#[derive(Serialize, Deserialize)]
pub(super) struct AgentState {
    pub(super) kind: String,
    #[serde(flatten)]
    pub(super) process: Identity,
}

impl ProcessFiles {
    pub(super) fn new(project_root: &Path, name: &str) -> Self {
        let file = |extension| project_root.join(format!(".ase/agent/{name}.{extension}"));
        Self { name: name.to_owned(), state: file("yaml"), log: file("log") }
    }

    /// The agent of this name, if one runs.
    pub(super) fn running_agent(&self) -> Option<AgentState> {
        daemon::read_state::<AgentState>(&self.state).filter(|state| state.process.is_alive())
    }

    /// All agents that run in a project, in the order of their names.
    pub(super) fn running_agents(project_root: &Path) -> BTreeMap<String, AgentState> {
        let entries = fs::read_dir(project_root.join(".ase/agent")).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".yaml")?.to_owned()));
        names.filter_map(|name| Self::new(project_root, &name).running_agent().map(|state| (name, state))).collect()
    }

    /// Keeps other processes from writing or removing the state file.
    pub(super) async fn lock(&self) -> Result<DirectoryLock> {
        // The wait is for another process's whole start, and an interrupt must be able to cut it short.
        match DirectoryLock::acquire_async(&self.state).await {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                bail!("\"{}\" is already being started concurrently", self.name)
            }
            lock => lock.with_context(|| format!("cannot lock {}", self.state.display())),
        }
    }

    /// Removes the state file of this process. If it was deleted meanwhile, another agent may have written its own.
    pub(super) fn remove_own_state(&self) {
        if daemon::read_state::<Identity>(&self.state).is_some_and(|process| process.pid == std::process::id()) {
            let _ = fs::remove_file(&self.state);
        }
    }

    /// Removes a state file whose process has gone. The lock keeps that of a successor safe.
    pub(super) async fn remove_stale_state(&self) {
        let is_alive = || daemon::read_state::<Identity>(&self.state).is_some_and(|process| process.is_alive());
        if self.state.exists()
            && !is_alive()
            && let Ok(_lock) = self.lock().await
            && !is_alive()
        {
            let _ = fs::remove_file(&self.state);
        }
    }
}
