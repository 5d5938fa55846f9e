//! Follows the changes of a directory: by the system's events where they can be relied on, else by looking.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;

use super::file::Stamp;
#[cfg(target_os = "linux")]
use super::inotify::Events;
use super::{Directory, LocalStore};
use crate::store::{Changed, Inbox, StoreError, Watch, locked};
use crate::task::TaskId;

/// The pause between two looks, unless a look takes so long that it would keep a core busy.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// The pause between two checks that the path still leads to the watched directory.
const PATH_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct DirectoryWatch {
    store: LocalStore,
    source: Mutex<Source>,
    seen: Arc<Seen>,
}

#[derive(Clone)]
enum Source {
    Events(Arc<Events>),
    Looking,
}

#[derive(Default)]
struct Seen {
    inbox: Inbox,
    /// The files at the last look, and whether their stamps were too recent to vouch for them.
    stamps: Mutex<HashMap<TaskId, (Option<Stamp>, bool)>>,
    look_time: Mutex<Duration>,
}

impl DirectoryWatch {
    pub(super) fn start(store: LocalStore) -> Self {
        let watch = Self { store, source: Mutex::new(Source::Looking), seen: Arc::default() };
        *locked(&watch.source) = Events::start(watch.store.dir())
            .map_or_else(|error| watch.without_events(&error), |events| Source::Events(events.into()));
        watch
    }

    fn source(&self) -> Source {
        locked(&self.source).clone()
    }

    fn without_events(&self, error: &io::Error) -> Source {
        if error.kind() != io::ErrorKind::Unsupported {
            let dir = self.store.dir().display();
            self.store.0.warn_once(format!("cannot watch {dir} ({error}), so it is checked periodically instead"));
        }
        Source::Looking
    }

    /// Brings the inbox up to date.
    async fn collect(&self) -> Result<(), StoreError> {
        if let Source::Events(events) = self.source() {
            let Err(error) = events.drain(&self.seen.inbox) else {
                let unwatchable: Vec<_> = locked(&self.store.0.unwatchable).iter().cloned().collect();
                return self.seen.look(&self.store.0, unwatchable.into_iter().map(Ok));
            };
            *locked(&self.source) = self.without_events(&error);
            self.seen.inbox.add(None);
        }
        if matches!(self.source(), Source::Looking) {
            let seen = self.seen.clone();
            self.store.blocking(move |directory| seen.look(directory, directory.ids()?)).await?;
        }
        Ok(())
    }

    /// Waits until it is time to collect.
    async fn pause(&self) {
        let look_interval = LOOK_INTERVAL.max(*locked(&self.seen.look_time) * 50);
        match self.source() {
            Source::Looking => tokio::time::sleep(look_interval).await,
            Source::Events(events) => {
                let has_unwatchable = !locked(&self.store.0.unwatchable).is_empty();
                let interval = if has_unwatchable { look_interval } else { PATH_INTERVAL };
                if let Ok(Err(error)) = tokio::time::timeout(interval, events.readable()).await {
                    *locked(&self.source) = self.without_events(&error);
                }
            }
        }
    }
}

#[async_trait]
impl Watch for DirectoryWatch {
    async fn wait(&self) {
        // A failure is news too: the caller meets it when it takes the changes.
        let follow = async {
            self.pause().await;
            while self.collect().await.is_ok() {
                self.pause().await;
            }
        };
        tokio::select! {
            biased;
            () = self.seen.inbox.arrival() => {}
            () = follow => {}
        }
    }

    async fn take(&self) -> Result<Changed, StoreError> {
        self.collect().await?;
        Ok(self.seen.inbox.drain())
    }
}

impl Seen {
    /// Reports the files that differ from the last look, are new to it or have left it.
    fn look(
        &self,
        directory: &Directory,
        ids: impl Iterator<Item = Result<TaskId, StoreError>>,
    ) -> Result<(), StoreError> {
        let mut stamps = locked(&self.stamps);
        let (began, now) = (Instant::now(), SystemTime::now());
        let mut found = HashMap::with_capacity(stamps.len());
        for id in ids {
            let id = id?;
            let stamp = directory.task_path(&id).metadata().ok().map(|file| Stamp::of(&file));
            let is_recent = stamp.is_some_and(|stamp| stamp.is_recent(now));
            match stamps.get(&id) {
                Some((old, false)) if *old == stamp => {}
                // It may have changed, but to wake the caller for that would have it come back at once.
                Some((old, true)) if *old == stamp && is_recent => self.inbox.add_quietly(Some(&id)),
                _ => self.inbox.add(Some(&id)),
            }
            found.insert(id, (stamp, is_recent));
        }
        stamps.keys().filter(|id| !found.contains_key(id)).for_each(|id| self.inbox.add(Some(id)));
        *stamps = found;
        *locked(&self.look_time) = began.elapsed();
        Ok(())
    }
}

/// Other systems deliver their events with a delay, so those cannot show that nothing has changed.
#[cfg(not(target_os = "linux"))]
enum Events {}

#[cfg(not(target_os = "linux"))]
impl Events {
    fn start(_: &std::path::Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn readable(&self) -> io::Result<()> {
        match *self {}
    }

    fn drain(&self, _: &Inbox) -> io::Result<()> {
        match *self {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn without_events_every_change_is_still_seen() {
        let dir = tempfile::tempdir().unwrap();
        let watch = DirectoryWatch::start(LocalStore::new(dir.path().join("tasks")));
        *locked(&watch.source) = watch.without_events(&io::ErrorKind::OutOfMemory.into());
        let (file, only_a) = (dir.path().join("tasks/TASK-a.md"), Changed::Tasks(["a".parse().unwrap()].into()));
        assert_eq!(watch.take().await.unwrap(), Changed::Tasks([].into()));

        std::fs::create_dir(watch.store.dir()).unwrap();
        std::fs::write(&file, "0").unwrap();
        tokio::time::timeout(Duration::from_secs(90), watch.wait()).await.unwrap();
        // These have one size, and follow each other too closely for their times to differ.
        for content in ["1", "2", "3"] {
            std::fs::write(&file, content).unwrap();
            assert_eq!(watch.take().await.unwrap(), only_a);
        }
        std::fs::remove_dir_all(watch.store.dir()).unwrap();
        assert_eq!(watch.take().await.unwrap(), only_a);
        assert_eq!(watch.take().await.unwrap(), Changed::Tasks([].into()));
    }
}
