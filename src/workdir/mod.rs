//! Working directories: where a job works, and the Git steps around it.
//!
//! An agent opens one [`Workspace`], which reserves a [`Workdir`] for each task. Nothing here removes a change that
//! is not committed or a commit that no branch holds, and a clone stays for as long as it has unpublished work.

mod anchor;
mod clone;
mod error;
mod finish;
mod git;
mod job;
mod kind;
mod lock;
mod patch;
mod plan;
mod prepare;
mod repository;
mod reserve;
mod retire;
mod snapshot;
mod tempdir;
mod workspace;
mod worktree;

pub use error::WorkdirError;
pub use job::{Reserved, Workdir};
pub use kind::{Checkout, WorkdirKind, WorkspaceOptions};
pub use snapshot::Snapshot;
pub use workspace::Workspace;
pub(crate) use workspace::check;
