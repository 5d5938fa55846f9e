//! A store that reads through to another and keeps all writes in memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde::Serialize;

use crate::engine::locked;
use crate::store::{Condition, MemoryStore, StoreError, TaskStore, Watch};
use crate::task::{Lifecycle, Summary, Task, TaskId};

/// How a task would change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TaskDiff {
    /// The task.
    pub id: TaskId,
    /// A unified diff of its file.
    pub diff: String,
}

pub(super) struct Overlay {
    real: Arc<dyn TaskStore>,
    copies: MemoryStore,
    /// The tasks that were written, as they were before. From then on they are read from `copies`.
    originals: Mutex<BTreeMap<TaskId, Option<Task>>>,
}

impl Overlay {
    pub(super) async fn new(real: Arc<dyn TaskStore>) -> Result<Self, StoreError> {
        Ok(Self { copies: MemoryStore::new(real.lifecycle().await?), real, originals: Mutex::default() })
    }

    pub(super) async fn diffs(&self) -> Result<Vec<TaskDiff>, StoreError> {
        let (originals, mut diffs) = (locked(&self.originals).clone(), Vec::new());
        for (id, original) in originals {
            let [before, after] = [original, self.copies.load(&id).await?].map(|task| task.map(|task| task.text()));
            if before != after {
                let (name, diff) = (
                    format!("TASK-{id}.md"),
                    similar::TextDiff::from_lines(before.unwrap_or_default(), after.unwrap_or_default()),
                );
                diffs.push(TaskDiff { id, diff: diff.unified_diff().header(&name, &name).to_string() });
            }
        }
        Ok(diffs)
    }

    async fn copy(&self, id: &TaskId) -> Result<(), StoreError> {
        let original = self.load(id).await?;
        locked(&self.originals)
            .entry(id.clone())
            .or_insert_with(|| original.inspect(|task| self.copies.insert(task.clone())));
        Ok(())
    }

    fn is_copied(&self, id: &TaskId) -> bool {
        locked(&self.originals).contains_key(id)
    }
}

#[async_trait]
impl TaskStore for Overlay {
    fn key(&self) -> String {
        self.real.key()
    }

    async fn lifecycle(&self) -> Result<Lifecycle, StoreError> {
        self.copies.lifecycle().await
    }

    async fn list(&self) -> Result<Vec<Summary>, StoreError> {
        let mut summaries = self.real.list().await?;
        summaries.retain(|summary| !self.is_copied(&summary.id));
        summaries.extend(self.copies.list().await?);
        Ok(summaries)
    }

    async fn load(&self, id: &TaskId) -> Result<Option<Task>, StoreError> {
        if self.is_copied(id) { self.copies.load(id).await } else { self.real.load(id).await }
    }

    async fn save(&self, task: Task, condition: Condition<'_>) -> Result<(), StoreError> {
        self.copy(&task.id).await?;
        self.copies.save(task, condition).await
    }

    async fn delete(&self, id: &TaskId) -> Result<bool, StoreError> {
        self.copy(id).await?;
        self.copies.delete(id).await
    }

    /// Follows only the copies, so that a rehearsal sees the store as it first listed it.
    async fn watch(&self) -> Result<Box<dyn Watch>, StoreError> {
        self.copies.watch().await
    }
}
