//! Where tasks live: the [`TaskStore`] trait, its back ends, and the index that an agent keeps of one.

mod catalog;
mod changes;
mod copy;
mod lease;
mod local;
mod managed;
mod memory;
mod open;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "net")]
pub(crate) mod remote;
mod revision;
mod rules;

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
pub(crate) use catalog::{Catalog, Index};
pub(crate) use changes::{Announcer, Inbox};
pub use copy::copy;
pub use lease::{Claim, Leases};
pub use local::{LocalProjects, LocalStore};
pub(crate) use managed::check_project_id;
pub use managed::{ManagedStore, Projects, Purge, Register, Registered, Registration, Settings};
pub use memory::MemoryStore;
pub use open::{OpenOptions, open};
#[cfg(feature = "postgres")]
pub use postgres::PostgresProjects;
#[cfg(feature = "net")]
pub use remote::RemoteStore;
pub use rules::{Admitted, MAX_TASK_BYTES, admit};

use crate::sync::locked;
use crate::task::{Lifecycle, Summary, Task, TaskId};

/// The tasks of one project.
///
/// Many processes share a store, so nothing read is known to be current. The one guarantee that they build on is
/// that [`save`](Self::save) checks its condition and writes in one atomic, durable step.
#[async_trait]
pub trait TaskStore: Send + Sync + 'static {
    /// Names the store, without secrets. Agents that report the same key recover each other's tasks.
    fn key(&self) -> String;

    /// The project's lifecycle model.
    async fn lifecycle(&self) -> Result<Lifecycle, StoreError>;

    /// All tasks, in any order.
    async fn list(&self) -> Result<Vec<Summary>, StoreError>;

    /// One task, or `None` if there is none of this id.
    async fn load(&self, id: &TaskId) -> Result<Option<Task>, StoreError>;

    /// Stores a task if the condition holds, and fails with [`StoreError::Conflict`] if it does not.
    /// [`admit`] has the rules.
    async fn save(&self, task: Task, condition: Condition<'_>) -> Result<(), StoreError>;

    /// Removes a task, and says whether it existed.
    async fn delete(&self, id: &TaskId) -> Result<bool, StoreError>;

    /// Those of the given tasks that exist, in any order. By default each is loaded.
    async fn summaries(&self, ids: &[TaskId]) -> Result<Vec<Summary>, StoreError> {
        let mut summaries = Vec::new();
        for id in ids {
            summaries.extend(self.load(id).await?.map(|task| task.summary(SystemTime::now())));
        }
        Ok(summaries)
    }

    /// The content of the file that the task's attachment at this position names with `File`, if there is one.
    async fn attached_file(&self, _task: &Task, _position: usize) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(None)
    }

    /// Starts to follow changes, those made through this store too. By default the store is listed every two seconds.
    async fn watch(&self) -> Result<Box<dyn Watch>, StoreError> {
        Ok(Box::new(Polling))
    }

    /// Opens leases for one run of an agent with this tag, if the store can keep them. Without leases, the tasks of
    /// an agent that died are recovered only on its own machine.
    async fn leases(&self, _run: &str, _tag: &str) -> Result<Option<Box<dyn Leases>>, StoreError> {
        Ok(None)
    }
}

/// What must be true of the stored task for a save to happen.
#[derive(Clone, Copy, Debug)]
pub enum Condition<'a> {
    /// Nothing.
    Always,
    /// It does not exist.
    Absent,
    /// It is still this one, as it was loaded, with its usage. So the save may change that too.
    Unchanged(&'a Task),
    /// It has this [entity tag](Task::entity_tag), or this [full tag](Task::full_tag), which covers its usage.
    Tag(&'a str),
}

/// Follows the changes of a store.
#[async_trait]
pub trait Watch: Send + Sync {
    /// Waits until something may have changed since the last `wait` returned, whether or not it was taken meanwhile.
    /// It may return for no reason, and must be safe to cancel. One caller waits at a time.
    async fn wait(&self);

    /// What may have changed since the last call. It covers every write that finished before this call began.
    async fn take(&self) -> Result<Changed, StoreError>;
}

/// The tasks that may have been added, changed or removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Changed {
    /// These, which can be none.
    Tasks(HashSet<TaskId>),
    /// Any.
    Unknown,
}

/// Why a store did not do as it was asked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The condition of a save did not hold.
    #[error("task \"{0}\" was changed by someone else")]
    Conflict(TaskId),
    /// The task to rename does not exist.
    #[error("no task \"{0}\"")]
    Missing(TaskId),
    /// The new id of a task is taken.
    #[error("target id \"{0}\" already exists")]
    Exists(TaskId),
    /// The task or the store breaks a rule, so trying again is of no use.
    #[error("{0}")]
    Invalid(String),
    /// The task exceeds the store's limit of size.
    #[error("{0}")]
    TooLarge(String),
    /// The lease on the task ran out, so it may be someone else's by now.
    #[error("the lease on task \"{0}\" was lost")]
    LeaseLost(TaskId),
    /// The disk, the network or a lock is in the way. A save that fails so may still have happened.
    #[error("{0}")]
    Unavailable(String),
}

impl StoreError {
    /// Whether the same request could succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Conflict(_) | Self::Unavailable(_))
    }
}

/// The watch of a store that announces nothing.
pub(crate) struct Polling;

#[async_trait]
impl Watch for Polling {
    async fn wait(&self) {
        tokio::time::sleep(Duration::from_secs(2)).await;
    }

    async fn take(&self) -> Result<Changed, StoreError> {
        Ok(Changed::Unknown)
    }
}
