//! Leases: claims that a store lets expire, so that other machines can recover the tasks of one that died.

use async_trait::async_trait;

use super::StoreError;
use crate::task::{Task, TaskId};

/// What is needed to undo a claim. It is recorded before the claim is saved.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Claim {
    /// The name that the agent assigns the task to.
    pub name: String,
    /// The agent's tag.
    pub tag: String,
    /// The assignee before the claim, or empty.
    #[serde(default)]
    pub assignee: String,
    /// The status that the task was claimed from. Absent unless a phase agent claimed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
}

/// The leases of one run of an agent. They renew themselves until they are released or this value is dropped.
///
/// Among the runs with one tag, at most one has the lease on a task.
#[async_trait]
pub trait Leases: Send + Sync {
    /// Takes the lease on a task. `false` means that another run has it, even an expired one that awaits adoption.
    /// Asking again for a lease that this run has succeeds.
    async fn acquire(&self, task: &TaskId, claim: &Claim) -> Result<bool, StoreError>;

    /// Saves a task that is still as `loaded`, in the same atomic step as it checks that this run has the lease.
    /// Fails with [`StoreError::LeaseLost`] if it does not.
    async fn save(&self, task: Task, loaded: &Task) -> Result<(), StoreError>;

    /// Gives up the lease on a task, if this run has it.
    async fn release(&self, task: &TaskId) -> Result<(), StoreError>;

    /// Takes over the expired leases of this tag and those of the runs known to be dead, and returns them.
    async fn adopt(&self, dead_runs: &[String]) -> Result<Vec<(TaskId, Claim)>, StoreError>;

    /// Waits until the lease on a task can no longer be relied on, which is before anyone else can adopt it.
    async fn lost(&self, task: &TaskId);
}
