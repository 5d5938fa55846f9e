//! The options that choose a working directory.

use std::fmt;
use std::path::PathBuf;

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

/// Where an agent finds the project's files, if not in the project's own working copy.
#[derive(Clone, Debug, Default)]
pub struct Checkout {
    /// `--repo`: a repository to clone, for the tasks that live in branches.
    pub repo: Option<String>,
    /// `--tempdir`: the directory for that clone. `%h` stands for eight random hexadecimal digits.
    pub tempdir: Option<String>,
    /// `--cwd`: the directory that jobs work in.
    pub cwd: Option<PathBuf>,
}

impl WorkdirKind {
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
