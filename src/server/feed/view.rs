//! A project as its subscribers last heard of it, and how it has changed since.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use super::locked;
use crate::store::remote::wire::{Change, Frame, Part};
use crate::store::{Changed, ManagedStore, Registration, StoreError, Watch};
use crate::task::{Summary, TaskId};

pub(super) struct View {
    store: Arc<dyn ManagedStore>,
    registration: Registration,
    tasks: HashMap<TaskId, Summary>,
}

/// What one look at the store found.
pub(super) struct News {
    pub(super) frames: Vec<Frame>,
    /// The tasks that may have been written but look as before. Absent if any task may be such a one.
    pub(super) touched: Option<Vec<TaskId>>,
}

/// The parts that this server's writes change.
#[derive(Default)]
pub(super) struct Hints {
    last_ticket: u64,
    open: BTreeMap<u64, OpenHint>,
}

struct OpenHint {
    id: TaskId,
    parts: Vec<Part>,
    is_confirmed: bool,
}

impl Hints {
    pub(super) fn add(&mut self, id: &TaskId, parts: &[Part]) -> u64 {
        self.last_ticket += 1;
        self.open.insert(self.last_ticket, OpenHint { id: id.clone(), parts: parts.to_vec(), is_confirmed: false });
        self.last_ticket
    }

    /// Says whether the write is yet to be announced.
    pub(super) fn confirm(&mut self, ticket: u64) -> bool {
        self.open.get_mut(&ticket).map(|hint| hint.is_confirmed = true).is_some()
    }

    pub(super) fn withdraw(&mut self, ticket: u64) {
        self.open.remove(&ticket);
    }

    fn confirmed(&self) -> BTreeSet<TaskId> {
        self.open.values().filter(|hint| hint.is_confirmed).map(|hint| hint.id.clone()).collect()
    }

    fn take(&mut self, ids: &BTreeSet<TaskId>) -> HashMap<TaskId, Vec<Part>> {
        let mut parts = HashMap::<_, Vec<_>>::new();
        for (_, hint) in self.open.extract_if(.., |_, hint| ids.contains(&hint.id)) {
            parts.entry(hint.id).or_default().extend(hint.parts);
        }
        parts
    }
}

impl View {
    pub(super) async fn new(store: Arc<dyn ManagedStore>, registration: Registration) -> Result<Self, StoreError> {
        Ok(Self { tasks: by_id(store.list().await?), store, registration })
    }

    /// Catches up with every write that has finished. `None` means that the project is no longer registered.
    pub(super) async fn refresh(
        &mut self,
        watch: &dyn Watch,
        hints: &Mutex<Hints>,
    ) -> Result<Option<News>, StoreError> {
        let written_here = locked(hints).confirmed();
        let changed = watch.take().await?;
        let Some(registration) = self.store.registration().await? else { return Ok(None) };
        let is_complete = changed != Changed::Unknown;
        let (mut candidates, mut found) = match changed {
            Changed::Tasks(ids) if ids.is_empty() && written_here.is_empty() => Default::default(),
            Changed::Tasks(mut ids) => {
                ids.extend(written_here.iter().cloned());
                let ids = Vec::from_iter(ids);
                let found = by_id(self.store.summaries(&ids).await?);
                (ids, found)
            }
            Changed::Unknown => {
                let found = by_id(self.store.list().await?);
                let gone = self.tasks.keys().filter(|id| !found.contains_key(id));
                (gone.chain(found.keys()).cloned().collect(), found)
            }
        };
        let differing = candidates.extract_if(.., |id| self.tasks.get(id) != found.get(id));
        let announced: BTreeSet<_> = differing.chain(written_here).collect();
        let hinted = locked(hints).take(&announced);

        // A rename shows as one frame that adds and deletes, and the updates follow it.
        let mut frames = vec![Frame::default()];
        for id in announced {
            let Some(task) = found.remove(&id) else {
                frames[0].deleted.extend(self.tasks.remove(&id).map(|_| id));
                continue;
            };
            let status = task.header.status(registration.lifecycle);
            let change = Change { status, title: task.title.clone(), parts: Vec::new() };
            if self.tasks.insert(id.clone(), task).is_none() {
                frames[0].added.insert(id, change);
            } else {
                let is_changed = |part: &Part| hinted.get(&id).is_none_or(|parts| parts.contains(part));
                let parts = Part::ALL.iter().copied().filter(is_changed).collect();
                frames.push(Frame { updated: [(id, Change { parts, ..change })].into(), ..Frame::default() });
            }
        }
        let (before, now) = (std::mem::replace(&mut self.registration, registration), &self.registration);
        frames.push(Frame {
            lifecycle: (now.lifecycle != before.lifecycle).then(|| now.lifecycle.to_string()),
            idscheme: (now.id_scheme != before.id_scheme).then(|| now.id_scheme.to_string()),
            ..Frame::default()
        });
        Ok(Some(News { frames, touched: is_complete.then_some(candidates) }))
    }
}

fn by_id(tasks: Vec<Summary>) -> HashMap<TaskId, Summary> {
    tasks.into_iter().map(|task| (task.id.clone(), task)).collect()
}
