//! The events of a project. A feed runs while the project has subscribers, and turns the store's watch into frames.
//!
//! So the writes of other processes are announced just like those of this server. All that routes add is a hint at
//! which parts of a task they changed.

mod audience;
mod view;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use audience::Audience;
use tokio::sync::{Notify, OwnedMutexGuard};
use tokio_util::task::AbortOnDropHandle;
use view::{Hints, View};

use crate::net::{Admission, Problem, Pump};
use crate::store::remote::wire::{Barrier, Part};
use crate::store::{ManagedStore, Registration, StoreError, Watch};
use crate::sync::locked;
use crate::task::TaskId;

/// A watch reports tasks only, so this is how late another process's change of the registration can be announced.
const REGISTRATION_INTERVAL: Duration = Duration::from_secs(5);

/// The place of a project's feed, whether or not one runs.
#[derive(Default)]
pub(super) struct Feeds {
    current: Mutex<Weak<Feed>>,
    opening: tokio::sync::Mutex<()>,
}

/// A running feed. Its subscribers keep it alive.
pub(super) struct Feed {
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

/// A subscriber's place in a feed, which it leaves on drop.
pub(super) struct Membership {
    feed: Arc<Feed>,
    number: u64,
}

/// Says which parts a write that is under way changes. It is withdrawn unless it is confirmed.
pub(super) struct Hint(Option<(Arc<Shared>, u64)>);

/// Holds frames back during a change of many tasks, so that none shows it half done.
pub(super) struct Pause(Option<(Arc<Shared>, OwnedMutexGuard<View>)>);

struct Shared {
    view: Arc<tokio::sync::Mutex<View>>,
    hints: Mutex<Hints>,
    /// Absent once the feed has ended.
    audience: Mutex<Option<Audience>>,
    wake: Notify,
}

impl Feeds {
    /// The running feed, or a new one.
    pub(super) async fn open(
        &self,
        store: &Arc<dyn ManagedStore>,
        registration: &Registration,
    ) -> Result<Arc<Feed>, StoreError> {
        let _alone = self.opening.lock().await;
        if let Some(feed) = self.running() {
            return Ok(feed);
        }
        let watch = store.watch().await?;
        let view = View::new(store.clone(), registration.clone()).await?;
        let shared = Arc::new(Shared {
            view: Arc::new(view.into()),
            hints: Mutex::default(),
            audience: Mutex::new(Some(Audience::default())),
            wake: Notify::new(),
        });
        let feed =
            Arc::new(Feed { shared: shared.clone(), _task: AbortOnDropHandle::new(tokio::spawn(shared.run(watch))) });
        *locked(&self.current) = Arc::downgrade(&feed);
        Ok(feed)
    }

    fn running(&self) -> Option<Arc<Feed>> {
        locked(&self.current).upgrade().filter(|feed| locked(&feed.shared.audience).is_some())
    }

    /// It is given before the write, because the watch may report that before the write returns.
    pub(super) fn hint(&self, id: &TaskId, parts: &[Part]) -> Hint {
        Hint(self.running().map(|feed| (feed.shared.clone(), locked(&feed.shared.hints).add(id, parts))))
    }

    pub(super) async fn pause(&self) -> Pause {
        let Some(feed) = self.running() else { return Pause(None) };
        Pause(Some((feed.shared.clone(), feed.shared.view.clone().lock_owned().await)))
    }

    /// Closes all subscriptions.
    pub(super) fn close(&self) {
        if let Some(feed) = self.running() {
            locked(&feed.shared.audience).take();
        }
    }
}

impl Feed {
    /// Adds a subscriber of these tasks, or of all.
    pub(super) fn join(
        self: Arc<Self>,
        admission: &Admission,
        filter: Option<HashSet<TaskId>>,
    ) -> Result<(Pump, Membership), Problem> {
        let ended = || StoreError::Unavailable("the events of a project ended as a subscriber joined".to_owned());
        let (pump, number) = locked(&self.shared.audience).as_mut().ok_or_else(ended)?.join(admission, filter)?;
        Ok((pump, Membership { feed: self, number }))
    }
}

impl Membership {
    /// Takes a message from the subscriber. All but a barrier are ignored.
    pub(super) fn hear(&self, message: &str) {
        let shared = &self.feed.shared;
        if let (Ok(Barrier { sync }), Some(audience)) = (serde_json::from_str(message), &mut *locked(&shared.audience))
        {
            audience.raise_barrier(self.number, sync);
            shared.wake.notify_one();
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        if let Some(audience) = &mut *locked(&self.feed.shared.audience) {
            audience.leave(self.number);
        }
    }
}

impl Hint {
    pub(super) fn confirm(mut self) {
        if let Some((shared, ticket)) = self.0.take()
            && locked(&shared.hints).confirm(ticket)
        {
            shared.wake.notify_one();
        }
    }
}

impl Drop for Hint {
    fn drop(&mut self) {
        if let Some((shared, ticket)) = &self.0 {
            locked(&shared.hints).withdraw(*ticket);
        }
    }
}

impl Pause {
    /// Ends the pause after a change of these tasks' headers, and perhaps of the registration.
    pub(super) fn resume(self, rewritten: &[TaskId]) {
        if let Some((shared, _view)) = &self.0 {
            let mut hints = locked(&shared.hints);
            for id in rewritten {
                let ticket = hints.add(id, &[Part::Header]);
                hints.confirm(ticket);
            }
            shared.wake.notify_one();
        }
    }
}

impl Shared {
    /// A failure ends the feed and closes its subscriptions: clients then know that they must list again.
    async fn run(self: Arc<Self>, watch: Box<dyn Watch>) {
        loop {
            tokio::select! {
                () = watch.wait() => {}
                () = self.wake.notified() => {}
                () = tokio::time::sleep(REGISTRATION_INTERVAL) => {}
            }
            // One look at the store, begun after all of them were raised, answers every waiting barrier.
            let Some(barriers) = locked(&self.audience).as_mut().map(Audience::take_barriers) else { return };
            let news = self.view.lock().await.refresh(&*watch, &self.hints).await;
            match (news, &mut *locked(&self.audience)) {
                (Ok(Some(news)), Some(audience)) => audience.tell(news, barriers),
                (news, audience) => {
                    if let Err(error) = news {
                        tracing::error!("store: cannot follow the changes of a project: {error}");
                    }
                    *audience = None;
                    return;
                }
            }
        }
    }
}
