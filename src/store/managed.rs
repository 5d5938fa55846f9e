//! What `ase task` and the server need of a store beyond what an agent does.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::{StoreError, TaskStore};
use crate::task::{IdRequest, IdScheme, Lifecycle, TaskId};

/// A store whose project can be administered. Each method is one step that no other writer comes between.
#[async_trait]
pub trait ManagedStore: TaskStore {
    /// What is registered for the project, or `None` if nothing is yet.
    async fn registration(&self) -> Result<Option<Registration>, StoreError>;

    /// Registers the project or changes its registration. A new lifecycle model converts the status of every task.
    async fn register(&self, change: Register) -> Result<Registered, StoreError>;

    /// Forgets the registration but keeps the tasks, and says whether there was one.
    async fn unregister(&self) -> Result<bool, StoreError>;

    /// Chooses an id for a new task. A `seq` scheme never gives it out again.
    async fn new_id(&self, request: IdRequest) -> Result<(IdScheme, TaskId), StoreError>;

    /// Gives a task another id, and returns the other tasks whose `After` or `Group` followed it.
    /// Fails with [`StoreError::Missing`] or [`StoreError::Exists`].
    async fn rename(&self, from: &TaskId, to: &TaskId) -> Result<Vec<TaskId>, StoreError>;

    /// Deletes the tasks that were last saved more than `age` ago, and returns them in natural order.
    async fn purge(&self, age: Duration, scope: Purge) -> Result<Vec<TaskId>, StoreError>;

    /// Stores the content that attachments name with `File: <name>`.
    async fn put_file(&self, name: &str, _content: Vec<u8>) -> Result<(), StoreError> {
        Err(StoreError::Invalid(format!("the store {} cannot take the attached file {name:?}", self.key())))
    }
}

/// The stores of many projects in one place, as a server offers them.
#[async_trait]
pub trait Projects: Send + Sync + 'static {
    /// The registered projects, sorted by id.
    async fn list(&self) -> Result<Vec<(String, Registration)>, StoreError>;

    /// The store of a project, registered or not, which follows what is registered. This reads and writes nothing.
    fn open(&self, project: &str) -> Result<Arc<dyn ManagedStore>, StoreError>;
}

/// What a store knows of its project.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registration {
    /// The model that the statuses belong to.
    pub lifecycle: Lifecycle,
    /// How new ids are chosen.
    pub id_scheme: IdScheme,
    /// The highest number that a `seq` scheme must not give out again.
    pub sequence_mark: u64,
}

/// What a project's configuration says of its store.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// The id of the project.
    pub project: String,
    /// The model to register if none is.
    pub lifecycle: Lifecycle,
    /// How new ids are chosen.
    pub id_scheme: IdScheme,
}

/// A change of a [`Registration`]. What is `None` stays.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Register {
    /// The new model.
    pub lifecycle: Option<Lifecycle>,
    /// The new scheme.
    pub id_scheme: Option<IdScheme>,
    /// Leaves a project that is registered as it is.
    pub create_only: bool,
}

/// The result of [`ManagedStore::register`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registered {
    /// What was registered before, if anything.
    pub before: Option<Registration>,
    /// What is registered now.
    pub now: Registration,
    /// The tasks whose status was converted.
    pub converted: Vec<TaskId>,
}

/// Which old tasks a purge deletes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purge {
    /// Those in a finished state.
    Finished,
    /// All.
    All,
}

/// Checks the id of a project, which becomes the name of a directory and part of URLs.
pub(crate) fn check_project_id(id: &str) -> Result<(), String> {
    if !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Ok(());
    }
    Err(format!("project id must match [A-Za-z0-9_-]+, but is {id:?}"))
}
