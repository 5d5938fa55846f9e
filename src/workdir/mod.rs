//! Working directories: where a job works, and the Git steps around it.
//!
//! An agent opens one workspace, which reserves a directory for each task. Nothing here removes a change that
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
pub use kind::{Checkout, WorkdirKind};
pub(crate) use workspace::check;

// The engine drives these. They are no part of the API, and are public only for the tests on real repositories.
#[doc(hidden)]
pub use self::{job::Reserved, job::Workdir, kind::WorkspaceOptions, snapshot::Snapshot, workspace::Workspace};
