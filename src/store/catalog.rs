//! One process's view of a store: an index that follows changes, and updates that queue and retry.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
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
    saves: AtomicU64,
}

/// The summaries of all tasks. A task that did not change keeps its `Arc`.
pub(crate) struct Index {
    tasks: BTreeMap<TaskId, Arc<Summary>>,
    groups: HashMap<String, BTreeSet<TaskId>>,
    /// What changed since it was last asked for, so that a dispatch does not grow with the store.
    touched: Changed,
    /// False from the moment that changes are taken until they are applied, so a failure or cancellation loses none.
    complete: bool,
}

impl Catalog {
    /// Reads nothing until the index is asked for.
    pub(crate) fn new(store: Arc<dyn TaskStore>) -> Self {
        let index =
            Index { tasks: BTreeMap::new(), groups: HashMap::new(), touched: Changed::Unknown, complete: false };
        let queues = std::array::from_fn(|_| Mutex::new(()));
        Self {
            store,
            watch: OnceCell::new(),
            index: Mutex::new(index),
            queues,
            hasher: RandomState::new(),
            saves: AtomicU64::new(0),
        }
    }

    /// Starts to fill the index in the background. A failure is met again by whoever asks for the index.
    pub(crate) fn reading_ahead(store: Arc<dyn TaskStore>) -> Arc<Self> {
        let catalog = Arc::new(Self::new(store));
        let reader = catalog.clone();
        tokio::spawn(async move { drop(reader.index().await) });
        catalog
    }

    pub(crate) fn store(&self) -> &dyn TaskStore {
        &*self.store
    }

    /// How many saves [`update`](Self::update) has tried.
    pub(crate) fn saves(&self) -> u64 {
        self.saves.load(Ordering::Relaxed)
    }

    /// The index, with every write that finished before this call. Others wait while it is held.
    pub(crate) async fn index(&self) -> Result<MutexGuard<'_, Index>, StoreError> {
        let watch = self.watch.get_or_try_init(|| self.store.watch()).await?;
        let mut index = self.index.lock().await;
        let was_complete = std::mem::take(&mut index.complete);
        match watch.take().await? {
            Changed::Tasks(ids) if was_complete && ids.is_empty() => {}
            Changed::Tasks(ids) if was_complete => {
                let summaries = self.store.summaries(&ids.iter().cloned().collect::<Vec<_>>()).await?;
                ids.iter().for_each(|id| index.touch(id));
                index.merge(ids, summaries);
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
    /// `change` runs again on a fresh copy after a conflict or a passing failure. Its second argument says whether an
    /// earlier attempt may have been saved although it failed.
    pub(crate) async fn update<T>(
        &self,
        id: &TaskId,
        leases: Option<&dyn Leases>,
        mut change: impl FnMut(&mut Task, bool) -> T,
    ) -> Result<Option<T>, StoreError> {
        let _turn = self.queues[self.hasher.hash_one(id) as usize % self.queues.len()].lock().await;
        let (mut failures, mut conflicts) = (0, 0);
        let mut maybe_saved = false;
        loop {
            let mut loaded = false;
            let attempt = |task: &mut Task| {
                loaded = true;
                change(task, maybe_saved)
            };
            let pause = match self.update_once(id, leases, attempt).await {
                Err(StoreError::Conflict(_)) if conflicts < CONFLICTS => {
                    conflicts += 1;
                    rand::random_range(0..conflicts * 2) * (conflicts - 1).min(1)
                }
                Err(StoreError::Unavailable(_)) if failures + 1 < ATTEMPTS => {
                    failures += 1;
                    maybe_saved |= loaded;
                    100 * failures
                }
                result => return result,
            };
            tokio::time::sleep(Duration::from_millis(pause.into())).await;
        }
    }

    async fn update_once<T>(
        &self,
        id: &TaskId,
        leases: Option<&dyn Leases>,
        change: impl FnOnce(&mut Task) -> T,
    ) -> Result<Option<T>, StoreError> {
        let Some(loaded) = self.store.load(id).await? else { return Ok(None) };
        let mut task = loaded.clone();
        let result = change(&mut task);
        if task == loaded {
            return Ok(Some(result));
        }
        self.saves.fetch_add(1, Ordering::Relaxed);
        match leases {
            Some(leases) => leases.save(task, &loaded).await?,
            None => self.store.save(task, Condition::Unchanged(&loaded)).await?,
        }
        Ok(Some(result))
    }
}

impl Index {
    pub(crate) fn get(&self, id: &TaskId) -> Option<&Arc<Summary>> {
        self.tasks.get(id)
    }

    /// All tasks, in natural order.
    pub(crate) fn all(&self) -> impl ExactSizeIterator<Item = &Arc<Summary>> {
        self.tasks.values()
    }

    /// The tasks that were written or removed since the last call.
    pub(crate) fn take_touched(&mut self) -> Changed {
        std::mem::replace(&mut self.touched, Changed::Tasks(HashSet::new()))
    }

    /// The tasks whose `Group` is this one, in natural order.
    pub(crate) fn members(&self, group: &str) -> impl Iterator<Item = &Arc<Summary>> {
        self.groups.get(group).into_iter().flatten().filter_map(|id| self.tasks.get(id))
    }

    fn put(&mut self, summary: Summary) {
        if self.tasks.get(&summary.id).is_some_and(|old| **old == summary) {
            return;
        }
        self.remove(&summary.id);
        self.touch(&summary.id);
        let summary = Arc::new(summary);
        self.enter_group(&summary);
        self.tasks.insert(summary.id.clone(), summary);
    }

    fn enter_group(&mut self, summary: &Summary) {
        if let Some(group) = summary.header.get("Group") {
            self.groups.entry(group.to_owned()).or_default().insert(summary.id.clone());
        }
    }

    fn remove(&mut self, id: &TaskId) {
        let Some(old) = self.tasks.remove(id) else { return };
        self.touch(id);
        if let Some(group) = old.header.get("Group")
            && let Some(members) = self.groups.get_mut(group)
            && members.remove(id)
            && members.is_empty()
        {
            self.groups.remove(group);
        }
    }

    fn replace(&mut self, summaries: Vec<Summary>) {
        if self.tasks.is_empty() && !summaries.is_empty() {
            summaries.iter().for_each(|summary| self.enter_group(summary));
            self.tasks = summaries.into_iter().map(|summary| (summary.id.clone(), Arc::new(summary))).collect();
            self.touched = Changed::Unknown;
        } else {
            self.merge(self.tasks.keys().cloned().collect(), summaries);
        }
    }

    /// Takes in what the store has for the tasks that were `asked` for. Those that it lacks are gone.
    fn merge(&mut self, mut asked: HashSet<TaskId>, summaries: Vec<Summary>) {
        for summary in summaries {
            asked.remove(&summary.id);
            self.put(summary);
        }
        asked.iter().for_each(|id| self.remove(id));
    }

    fn touch(&mut self, id: &TaskId) {
        if let Changed::Tasks(touched) = &mut self.touched {
            touched.insert(id.clone());
        }
    }
}
