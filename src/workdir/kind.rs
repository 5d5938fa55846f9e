//! The options that choose a working directory.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::git::hide_credentials;
use crate::Environment;
use crate::log::Log;
use crate::task::FlowDefaults;

/// The value of `--workdir`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WorkdirKind {
    /// The project's root as it is. Git is not used.
    #[default]
    Project,
    /// The task's source, to read.
    Source,
    /// The task's changeset, to write.
    Changeset,
    /// The task's changeset, to read.
    ChangesetRead,
    /// The task's target, to integrate the changeset into.
    Target,
}

/// Where an agent finds the project's files, if not in the project's own working copy. Relative paths start at
/// the project's root.
#[derive(Clone, Default)]
pub struct Checkout {
    /// `--repo`: a repository to clone, for the tasks that live in branches.
    pub repo: Option<String>,
    /// `--tempdir`: the directory for that clone. `%p` is the process id, `%h` a hash of the process, `%%` a `%`.
    pub tempdir: Option<String>,
    /// `--cwd`: the directory that jobs work in.
    pub cwd: Option<PathBuf>,
}

/// What a [`Workspace`](super::Workspace) needs to know of its agent.
#[derive(Clone)]
pub struct WorkspaceOptions {
    /// The kind of working directory.
    pub kind: WorkdirKind,
    /// The project's root.
    pub root: PathBuf,
    /// Where else the files are found.
    pub checkout: Checkout,
    /// Whether the task store lies in the project's working copy.
    pub store_is_local: bool,
    /// Names the temporary directory.
    pub agent_name: String,
    /// Ends the names of temporary worktrees.
    pub role: String,
    /// Whether the agent runs one job at a time.
    pub serial: bool,
    /// Whether the prompt template mentions `source-dir`.
    pub wants_source_dir: bool,
    /// `--attach-changeset`.
    pub snapshot_kind: Option<String>,
    /// `--finish-commit`.
    pub commit: bool,
    /// The flow values of tasks that have none.
    pub flows: FlowDefaults,
    /// The environment of Git.
    pub environment: Environment,
    /// The user's state directory, where the clones of one repository share their holds.
    pub state_dir: PathBuf,
    /// The time limit of one Git command.
    pub limit: Duration,
    /// The agent's log.
    pub log: Log,
}

impl WorkdirKind {
    /// The environment for the tool and the commands of a job. Unless the kind is `project`, it lacks variables such
    /// as `GIT_DIR`, with which their Git would miss the job's worktree.
    pub fn environment(self, inherited: Environment) -> Environment {
        if self == Self::Project { inherited } else { super::git::without_redirections(inherited) }
    }

    /// All kinds.
    pub const ALL: [Self; 5] = [Self::Project, Self::Source, Self::Changeset, Self::ChangesetRead, Self::Target];

    /// The name that `--workdir` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Project => "project",
            Self::Source => "source",
            Self::Changeset => "changeset",
            Self::ChangesetRead => "changeset-read",
            Self::Target => "target",
        }
    }

    /// The kind of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

impl fmt::Display for WorkdirKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// Leaves out the credentials that the URL of a repository may hold.
impl fmt::Debug for Checkout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Checkout")
            .field("repo", &self.repo.as_deref().map(hide_credentials))
            .field("tempdir", &self.tempdir)
            .field("cwd", &self.cwd)
            .finish()
    }
}
