//! The project and the task that a request is about, and the one way in which routes change a task.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;

use super::storage::{Opened, Stores};
use crate::net::{Params, Problem};
use crate::store::remote::wire::Part;
use crate::store::{Condition, ManagedStore, Registration, StoreError, admit};
use crate::task::{Lifecycle, Task, TaskId, is_key};

/// How often a write starts over because another process changed the task in between.
const ATTEMPTS: u64 = 50;

/// A registered project.
pub(super) struct Project {
    pub(super) id: String,
    pub(super) registration: Registration,
    pub(super) opened: Arc<Opened>,
    params: HashMap<String, String>,
}

/// A task of a registered project. It need not exist.
pub(super) struct Target {
    pub(super) project: Project,
    pub(super) id: TaskId,
}

impl FromRequestParts<Arc<Stores>> for Project {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, stores: &Arc<Stores>) -> Result<Self, Problem> {
        let Params::<HashMap<_, String>>(mut params) = Params::from_request_parts(parts, stores).await?;
        let id = params.remove("project").unwrap_or_default();
        let (opened, registration) = stores.open(&id).await?;
        let registration = registration.ok_or_else(|| Problem::not_found(format!("no project \"{id}\"")))?;
        Ok(Self { id, registration, opened, params })
    }
}

impl FromRequestParts<Arc<Stores>> for Target {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, stores: &Arc<Stores>) -> Result<Self, Problem> {
        let project = Project::from_request_parts(parts, stores).await?;
        Ok(Self { id: project.param("task").parse().map_err(Problem::invalid)?, project })
    }
}

impl Project {
    pub(super) fn store(&self) -> &dyn ManagedStore {
        &*self.opened.store
    }

    pub(super) fn lifecycle(&self) -> Lifecycle {
        self.registration.lifecycle
    }

    pub(super) fn param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }
}

impl Target {
    /// The key that the path names.
    pub(super) fn key(&self) -> Result<&str, Problem> {
        let key = self.project.param("key");
        is_key(key).then_some(key).ok_or_else(|| Problem::invalid(format!("the key {key:?} must consist of letters")))
    }

    pub(super) fn status(&self, task: &Task) -> String {
        task.header.status(self.project.lifecycle())
    }

    pub(super) fn missing(&self) -> Problem {
        Problem::not_found(format!("no task \"{}\" in project \"{}\"", self.id, self.project.id))
    }

    pub(super) async fn load(&self) -> Result<Task, Problem> {
        self.project.store().load(&self.id).await?.ok_or_else(|| self.missing())
    }

    /// Changes one part of the task, which must exist. Returns the task as it is stored.
    pub(super) async fn edit<T>(
        &self,
        part: Part,
        mut change: impl FnMut(&mut Task) -> Result<T, Problem>,
    ) -> Result<(Task, T), Problem> {
        let decide = |stored: Option<&Task>| {
            let mut task = stored.ok_or_else(|| self.missing())?.clone();
            change(&mut task).map(|result| (task, result))
        };
        self.write(&[part], Condition::Always, decide).await
    }

    /// Saves what `decide` makes of the stored task if the client's condition holds, and returns it as it is stored.
    pub(super) async fn write<T>(
        &self,
        parts: &[Part],
        condition: Condition<'_>,
        mut decide: impl FnMut(Option<&Task>) -> Result<(Task, T), Problem>,
    ) -> Result<(Task, T), Problem> {
        let Opened { store, feeds, queues } = &*self.project.opened;
        let queue = BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.id) as usize % queues.len();
        let _turn = queues[queue].lock().await;
        for attempt in 1..=ATTEMPTS {
            let stored = store.load(&self.id).await?;
            let (task, result) = decide(stored.as_ref())?;
            let task = admit(task, stored.as_ref(), condition, self.project.lifecycle())?.task;
            let hint = feeds.hint(&self.id, parts);
            match store.save(task.clone(), stored.as_ref().map_or(Condition::Absent, Condition::Unchanged)).await {
                Ok(()) => {
                    hint.confirm();
                    return Ok((task, result));
                }
                Err(StoreError::Conflict(_)) => drop(hint),
                Err(error) => return Err(error.into()),
            }
            tokio::time::sleep(Duration::from_millis(rand::random_range(0..attempt * 2))).await;
        }
        Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("others keep changing task \"{}\"", self.id)))
    }
}
