//! Hands the changes that a back end learns of to each of its watches.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, Weak};

use async_trait::async_trait;
use tokio::sync::Notify;

use super::{Changed, StoreError, Watch, locked};
use crate::task::TaskId;

/// The watches of one store.
#[derive(Default)]
pub(crate) struct Announcer {
    inboxes: Mutex<Vec<Weak<Inbox>>>,
}

/// The changes that one watch has not yet taken.
pub(crate) struct Inbox {
    changed: Mutex<Changed>,
    arrival: Notify,
}

impl Announcer {
    /// A watch that gets what is announced from now on.
    pub(crate) fn subscribe(&self) -> Arc<Inbox> {
        let inbox = Arc::new(Inbox::default());
        locked(&self.inboxes).push(Arc::downgrade(&inbox));
        inbox
    }

    /// Announces a change of one task, or with `None` of any.
    pub(crate) fn announce(&self, id: Option<&TaskId>) {
        locked(&self.inboxes).retain(|inbox| inbox.upgrade().inspect(|inbox| inbox.add(id)).is_some());
    }
}

impl Inbox {
    /// Notes a change of one task, or with `None` of any.
    pub(crate) fn add(&self, id: Option<&TaskId>) {
        self.add_quietly(id);
        self.arrival.notify_one();
    }

    /// Like [`add`](Self::add), but wakes no one.
    pub(crate) fn add_quietly(&self, id: Option<&TaskId>) {
        match (&mut *locked(&self.changed), id) {
            (Changed::Tasks(ids), Some(id)) => drop(ids.insert(id.clone())),
            (changed, _) => *changed = Changed::Unknown,
        }
    }

    /// Waits until something was added since this last returned.
    pub(crate) async fn arrival(&self) {
        self.arrival.notified().await;
    }

    pub(crate) fn drain(&self) -> Changed {
        std::mem::replace(&mut locked(&self.changed), Changed::Tasks(HashSet::new()))
    }
}

impl Default for Inbox {
    fn default() -> Self {
        Self { changed: Mutex::new(Changed::Tasks(HashSet::new())), arrival: Notify::new() }
    }
}

/// For a store whose writes are all announced before they finish.
#[async_trait]
impl Watch for Arc<Inbox> {
    async fn wait(&self) {
        self.arrival().await;
    }

    async fn take(&self) -> Result<Changed, StoreError> {
        Ok(self.drain())
    }
}
