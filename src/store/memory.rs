//! A store that lives and ends with its process.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::SystemTime;

use async_trait::async_trait;

use super::revision::{Revisable, Revision};
use super::{Announcer, Condition, Registration, StoreError, TaskStore, Watch, admit, locked};
use crate::task::{Lifecycle, Summary, Task, TaskId};

/// Tasks in memory, under the same rules as in any other store.
pub struct MemoryStore {
    key: String,
    content: Mutex<Content>,
    changes: Announcer,
}

#[derive(Default)]
struct Content {
    is_registered: bool,
    registration: Registration,
    tasks: HashMap<TaskId, (Task, SystemTime)>,
    files: HashMap<String, Vec<u8>>,
}

impl MemoryStore {
    /// An empty store under this model.
    pub fn new(lifecycle: Lifecycle) -> Self {
        let registration = Registration { lifecycle, ..Registration::default() };
        let content = Mutex::new(Content { registration, ..Content::default() });
        Self { key: format!("memory:{}", uuid::Uuid::new_v4()), content, changes: Announcer::default() }
    }

    /// Adds or replaces a task as it is, with its usage and whatever status it has.
    pub fn insert(&self, task: Task) {
        self.put(&mut locked(&self.content), task);
    }

    fn put(&self, content: &mut Content, task: Task) {
        self.changes.announce(Some(&task.id));
        content.is_registered = true;
        content.tasks.insert(task.id.clone(), (task, SystemTime::now()));
    }

    fn remove(&self, content: &mut Content, id: &TaskId) -> Option<Task> {
        let (task, _) = content.tasks.remove(id)?;
        content.registration.reserve(id);
        self.changes.announce(Some(id));
        Some(task)
    }
}

impl Content {
    fn registered(&self) -> Option<Registration> {
        self.is_registered.then(|| self.registration.clone())
    }

    fn summaries(&self) -> Vec<Summary> {
        self.tasks.values().map(|(task, saved)| task.summary(*saved)).collect()
    }
}

#[async_trait]
impl TaskStore for MemoryStore {
    fn key(&self) -> String {
        self.key.clone()
    }

    async fn lifecycle(&self) -> Result<Lifecycle, StoreError> {
        Ok(locked(&self.content).registration.lifecycle)
    }

    async fn list(&self) -> Result<Vec<Summary>, StoreError> {
        Ok(locked(&self.content).summaries())
    }

    async fn load(&self, id: &TaskId) -> Result<Option<Task>, StoreError> {
        Ok(locked(&self.content).tasks.get(id).map(|(task, _)| task.clone()))
    }

    async fn save(&self, task: Task, condition: Condition<'_>) -> Result<(), StoreError> {
        let mut content = locked(&self.content);
        let stored = content.tasks.get(&task.id).map(|(stored, _)| stored);
        let admitted = admit(task, stored, condition, content.registration.lifecycle)?;
        self.put(&mut content, admitted.task);
        Ok(())
    }

    async fn delete(&self, id: &TaskId) -> Result<bool, StoreError> {
        Ok(self.remove(&mut locked(&self.content), id).is_some())
    }

    async fn summaries(&self, ids: &[TaskId]) -> Result<Vec<Summary>, StoreError> {
        let content = locked(&self.content);
        Ok(ids.iter().filter_map(|id| content.tasks.get(id)).map(|(task, saved)| task.summary(*saved)).collect())
    }

    async fn attached_file(&self, task: &Task, position: usize) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(task.attached_file(position).and_then(|name| locked(&self.content).files.get(name).cloned()))
    }

    async fn watch(&self) -> Result<Box<dyn Watch>, StoreError> {
        Ok(Box::new(self.changes.subscribe()))
    }
}

#[async_trait]
impl Revisable for MemoryStore {
    async fn revise<T: Send + 'static>(
        &self,
        plan: impl Fn(&mut Revision) -> Result<T, StoreError> + Send + Sync + 'static,
    ) -> Result<T, StoreError> {
        let mut content = locked(&self.content);
        let mut revision = Revision::new(content.registered(), content.registration.clone(), content.summaries());
        let result = plan(&mut revision)?;
        for rewrite in &revision.rewrites {
            if let Some(task) = self.remove(&mut content, &rewrite.from) {
                self.put(&mut content, rewrite.apply(task));
            }
        }
        revision.removals.iter().for_each(|id| drop(self.remove(&mut content, id)));
        (content.registration, content.is_registered) = (revision.registration, true);
        Ok(result)
    }

    async fn read_registration(&self) -> Result<Option<Registration>, StoreError> {
        Ok(locked(&self.content).registered())
    }

    async fn remove_registration(&self) -> Result<bool, StoreError> {
        Ok(std::mem::take(&mut locked(&self.content).is_registered))
    }

    async fn write_file(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        locked(&self.content).files.insert(name.to_owned(), content);
        Ok(())
    }
}
