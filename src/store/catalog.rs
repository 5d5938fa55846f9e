//! One process's view of a store: an index that follows changes, and updates that queue and retry.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, OnceCell};

use super::{Changed, Condition, Leases, StoreError, TaskStore, Watch};
use crate::task::{Summary, Task, TaskId};

/// How often an update is tried after errors other than a conflict.
const ATTEMPTS: u32 = 5;
/// How many conflicts an update outlasts. Each means that someone else made progress, so they are cheap to retry.
const CONFLICTS: u32 = 50;

/// A store with its index.
pub(crate) struct Catalog {
    store: Arc<dyn TaskStore>,
    watch: OnceCell<Box<dyn Watch>>,
    index: Mutex<Index>,
    /// The updates of a task take turns at the queue that its id hashes to.
    queues: [Mutex<()>; 64],
    hasher: RandomState,
}

/// The summaries of all tasks. A task that did not change keeps its `Arc`.
pub(crate) struct Index {
    tasks: BTreeMap<TaskId, Arc<Summary>>,
    groups: HashMap<String, BTreeSet<TaskId>>,
    is_candidate: Box<dyn Fn(&Summary) -> bool + Send + Sync>,
    candidates: BTreeMap<TaskId, Arc<Summary>>,
    /// False from the moment that changes are taken until they are applied, so a failure or cancellation loses none.
    complete: bool,
}

impl Catalog {
    /// Reads nothing until the index is asked for.
    pub(crate) fn new(store: Arc<dyn TaskStore>) -> Self {
        let index = Index {
            tasks: BTreeMap::new(),
            groups: HashMap::new(),
            is_candidate: Box::new(|_| false),
            candidates: BTreeMap::new(),
            complete: false,
        };
        let queues = std::array::from_fn(|_| Mutex::new(()));
        Self { store, watch: OnceCell::new(), index: Mutex::new(index), queues, hasher: RandomState::new() }
    }

    pub(crate) fn store(&self) -> &dyn TaskStore {
        &*self.store
    }

    /// Has the index keep the tasks that pass a test apart, so that a dispatch does not grow with the store.
    pub(crate) async fn select(&self, is_candidate: impl Fn(&Summary) -> bool + Send + Sync + 'static) {
        let mut index = self.index.lock().await;
        let selected = index.tasks.iter().filter(|(_, task)| is_candidate(task));
        index.candidates = selected.map(|(id, task)| (id.clone(), task.clone())).collect();
        index.is_candidate = Box::new(is_candidate);
    }

    /// The index, with every write that finished before this call. Others wait while it is held.
    pub(crate) async fn index(&self) -> Result<MutexGuard<'_, Index>, StoreError> {
        let watch = self.watch.get_or_try_init(|| self.store.watch()).await?;
        let mut index = self.index.lock().await;
        let was_complete = std::mem::take(&mut index.complete);
        match watch.take().await? {
            Changed::Tasks(ids) if was_complete && ids.is_empty() => {}
            Changed::Tasks(mut ids) if was_complete => {
                for summary in self.store.summaries(&ids.iter().cloned().collect::<Vec<_>>()).await? {
                    ids.remove(&summary.id);
                    index.put(summary);
                }
                ids.iter().for_each(|id| index.remove(id));
            }
            _ => index.replace(self.store.list().await?),
        }
        index.complete = true;
        Ok(index)
    }

    /// Waits until the store may have changed. Never returns before the index was first asked for.
    pub(crate) async fn changed(&self) {
        match self.watch.get() {
            Some(watch) => watch.wait().await,
            None => std::future::pending().await,
        }
    }

    /// Loads a task, lets `change` edit it, and saves it unless it is the same. `None` means that there is no such task.
    ///
    /// `change` runs again on a fresh copy after a conflict or a passing failure.
    pub(crate) async fn update<T>(
        &self,
        id: &TaskId,
        leases: Option<&dyn Leases>,
        mut change: impl FnMut(&mut Task) -> T,
    ) -> Result<Option<T>, StoreError> {
        let _turn = self.queues[self.hasher.hash_one(id) as usize % self.queues.len()].lock().await;
        let (mut failures, mut conflicts) = (0, 0);
        loop {
            let pause = match update_once(self.store(), id, leases, &mut change).await {
                Err(StoreError::Conflict(_)) if conflicts < CONFLICTS => {
                    conflicts += 1;
                    rand::random_range(0..conflicts * 2) * (conflicts - 1).min(1)
                }
                Err(StoreError::Unavailable(_)) if failures + 1 < ATTEMPTS => {
                    failures += 1;
                    100 * failures
                }
                result => return result,
            };
            tokio::time::sleep(Duration::from_millis(pause.into())).await;
        }
    }
}

/// One attempt of [`Catalog::update`].
pub(crate) async fn update_once<T>(
    store: &dyn TaskStore,
    id: &TaskId,
    leases: Option<&dyn Leases>,
    change: impl FnOnce(&mut Task) -> T,
) -> Result<Option<T>, StoreError> {
    let Some(loaded) = store.load(id).await? else { return Ok(None) };
    let mut task = loaded.clone();
    let result = change(&mut task);
    match leases {
        _ if task == loaded => {}
        Some(leases) => leases.save(task, &loaded).await?,
        None => store.save(task, Condition::Unchanged(&loaded)).await?,
    }
    Ok(Some(result))
}

impl Index {
    pub(crate) fn get(&self, id: &TaskId) -> Option<&Arc<Summary>> {
        self.tasks.get(id)
    }

    /// All tasks, in natural order.
    pub(crate) fn all(&self) -> impl ExactSizeIterator<Item = &Arc<Summary>> {
        self.tasks.values()
    }

    /// The tasks that pass the test of [`Catalog::select`], in natural order.
    pub(crate) fn candidates(&self) -> impl ExactSizeIterator<Item = &Arc<Summary>> {
        self.candidates.values()
    }

    /// The tasks whose `Group` is this one, in natural order.
    pub(crate) fn members(&self, group: &str) -> impl Iterator<Item = &Arc<Summary>> {
        self.groups.get(group).into_iter().flatten().filter_map(|id| self.tasks.get(id))
    }

    fn put(&mut self, summary: Summary) {
        if self.tasks.get(&summary.id).is_some_and(|old| looks_alike(old, &summary)) {
            return;
        }
        self.remove(&summary.id);
        let summary = Arc::new(summary);
        self.classify(&summary);
        self.tasks.insert(summary.id.clone(), summary);
    }

    fn classify(&mut self, summary: &Arc<Summary>) {
        if let Some(group) = summary.header.get("Group") {
            self.groups.entry(group.to_owned()).or_default().insert(summary.id.clone());
        }
        if (self.is_candidate)(summary) {
            self.candidates.insert(summary.id.clone(), summary.clone());
        }
    }

    fn remove(&mut self, id: &TaskId) {
        let Some(old) = self.tasks.remove(id) else { return };
        self.candidates.remove(id);
        if let Some(group) = old.header.get("Group")
            && let Some(members) = self.groups.get_mut(group)
            && members.remove(id)
            && members.is_empty()
        {
            self.groups.remove(group);
        }
    }

    fn replace(&mut self, summaries: Vec<Summary>) {
        let old = std::mem::take(&mut self.tasks);
        self.groups.clear();
        self.candidates.clear();
        let entries = summaries.into_iter().map(|new| {
            let kept = old.get(&new.id).filter(|old| looks_alike(old, &new));
            let summary = kept.cloned().unwrap_or_else(|| Arc::new(new));
            self.classify(&summary);
            (summary.id.clone(), summary)
        });
        self.tasks = entries.collect();
    }
}

fn looks_alike(a: &Summary, b: &Summary) -> bool {
    a.title == b.title && a.header == b.header
}
