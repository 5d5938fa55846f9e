//! Follows a directory with inotify. The kernel queues an event before the write that causes it returns, so to
//! drain the queue is to learn of every finished write.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify, WatchDescriptor};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::{late_close, task_id};
use crate::files::is_local;
use crate::store::{Inbox, locked};

/// The events of one directory, or of its nearest ancestor while it does not exist.
pub(super) struct Events {
    dir: PathBuf,
    queue: Inotify,
    readiness: AsyncFd<OwnedFd>,
    target: Mutex<Option<Target>>,
    /// Without it, closing the queue only takes longer.
    _keeper: Option<OwnedFd>,
}

struct Target {
    descriptor: WatchDescriptor,
    place: Place,
}

/// A directory by its path, device and inode.
#[derive(PartialEq)]
struct Place(PathBuf, u64, u64);

impl Events {
    pub(super) fn start(dir: &Path) -> io::Result<Self> {
        let queue = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
        let descriptor = queue.as_fd().try_clone_to_owned()?;
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as the `AsyncFd` owns it.
        let readiness = unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE)? };
        let _keeper = late_close::hold(queue.as_fd()).ok();
        let events = Self { dir: dir.to_owned(), queue, readiness, target: Mutex::new(None), _keeper };
        events.drain(&Inbox::default())?;
        Ok(events)
    }

    /// Waits until there may be something to drain.
    pub(super) async fn readable(&self) -> io::Result<()> {
        self.readiness.readable().await?.clear_ready();
        Ok(())
    }

    /// Moves all that has happened into the inbox.
    pub(super) fn drain(&self, inbox: &Inbox) -> io::Result<()> {
        // Held throughout, so that no caller returns while another still has events in its hands.
        let mut target = locked(&self.target);
        loop {
            let events = match self.queue.read_events() {
                Err(Errno::EAGAIN) => break,
                events => events?,
            };
            for event in events {
                if event.mask.contains(Flags::IN_Q_OVERFLOW) {
                    // The end of the watch may be among the lost events.
                    *target = None;
                } else if event.mask.contains(Flags::IN_IGNORED) {
                    target.take_if(|target| target.descriptor == event.wd);
                } else if let Some(id) = event.name.as_deref().and_then(task_id) {
                    inbox.add(Some(&id));
                }
            }
        }
        // No event tells that an ancestor was moved or a link now leads elsewhere, so the path is looked up anew.
        loop {
            let place = Place::nearest(&self.dir)?;
            if target.as_ref().is_some_and(|target| target.place == place) {
                return Ok(());
            }
            if let Some(old) = target.take() {
                let _ = self.queue.rm_watch(old.descriptor);
            }
            match self.follow(&place) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                descriptor => *target = Some(Target { descriptor: descriptor?, place }),
            }
            inbox.add(None);
        }
    }

    fn follow(&self, Place(path, ..): &Place) -> io::Result<WatchDescriptor> {
        if !is_local(&File::open(path)?) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        // A write in place counts once its writer closes the file.
        let own = Flags::IN_CLOSE_WRITE | Flags::IN_ATTRIB | Flags::IN_DELETE | Flags::IN_MOVED_FROM;
        let always = Flags::IN_CREATE | Flags::IN_MOVED_TO | Flags::IN_MOVE_SELF | Flags::IN_ONLYDIR;
        Ok(self.queue.add_watch(path, if *path == self.dir { always | own } else { always })?)
    }
}

impl Place {
    fn nearest(dir: &Path) -> io::Result<Self> {
        let place = |path: &Path| {
            let found = path.metadata().ok().filter(std::fs::Metadata::is_dir)?;
            Some(Self(path.to_owned(), found.dev(), found.ino()))
        };
        dir.ancestors().find_map(place).ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}
