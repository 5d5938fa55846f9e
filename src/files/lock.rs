//! The lock protocol of the npm package `proper-lockfile`, with a quick way to take it and to recover it.
//!
//! Whoever creates the directory `<path>.lock` has the lock, and touches it at least every five seconds. Others may
//! remove it once it is ten seconds old.
//!
//! On a local disk, ours is *marked* by having no write permission. A marked directory is held by whoever has the
//! `flock` on it, which the system releases when its holder dies, so the next process takes it over at once. And a
//! directory costs as much to create and free as a save, so one can be set aside as `<path>.spare.lock` and renamed back.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{AtFlags, CWD, RenameFlags, Timespec, Timestamps, UTIME_NOW, renameat_with, utimensat};

use super::{existing, is_local};
use crate::sync::locked;

/// How long a lock may go untouched.
const STALE: Duration = Duration::from_secs(10);
/// How often a holder touches its lock.
const REFRESH: Duration = Duration::from_secs(3);
/// How long to wait for a lock. It outlasts the lock of a holder that died.
const PATIENCE: Duration = Duration::from_secs(15);
/// The permissions of a marked directory.
const MARKED: u32 = 0o555;

/// A held lock. Dropping it releases it.
pub(crate) struct DirectoryLock {
    held: Arc<Held>,
    /// Dropping it ends the thread that touches the lock.
    _refresher: Option<mpsc::Sender<()>>,
}

/// Where the brief locks of this process have set their directories aside.
static SPARES: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Removes the spares of this process. One that a killed process leaves is empty, and the next lock uses it up.
pub(crate) fn remove_spare_locks() {
    for spare in std::mem::take(&mut *locked(&SPARES)) {
        let _ = fs::remove_dir(spare);
    }
}

impl DirectoryLock {
    /// Blocks until it has `<path>.lock`, which it keeps fresh for as long as it is held.
    ///
    /// Fails with [`ErrorKind::TimedOut`] if someone else keeps it for about 15 seconds.
    pub(crate) fn acquire(path: &Path) -> io::Result<Self> {
        let held = Arc::new(Waiter::new(path).block()?);
        let (sender, receiver) = mpsc::channel();
        let lock = Arc::downgrade(&held);
        std::thread::Builder::new().name("lock".into()).spawn(move || {
            while receiver.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) && refresh(&lock) {}
        })?;
        Ok(Self { held, _refresher: Some(sender) })
    }

    /// Like [`acquire`](Self::acquire), with a task of the Tokio runtime in place of each thread.
    pub(crate) async fn acquire_async(path: &Path) -> io::Result<Self> {
        let mut waiter = Waiter::new(path);
        let held = loop {
            match waiter.attempt()? {
                Some(held) => break Arc::new(held),
                None => tokio::time::sleep(waiter.pause()?).await,
            }
        };
        let lock = Arc::downgrade(&held);
        tokio::spawn(async move {
            while refresh(&lock) {
                tokio::time::sleep(REFRESH).await;
            }
        });
        Ok(Self { held, _refresher: None })
    }

    /// Like [`acquire`](Self::acquire), for a few system calls' time: nothing keeps the lock fresh. Its directory
    /// becomes a spare, until [`remove_spare_locks`].
    pub(crate) fn acquire_briefly(path: &Path) -> io::Result<Self> {
        let mut waiter = Waiter::new(path);
        let mut held = waiter.block()?;
        held.spare = is_marked(&held.directory.metadata()?).then_some(waiter.spare);
        Ok(Self { held: Arc::new(held), _refresher: None })
    }

    /// Fails if the lock was taken away, as happens to a process that was suspended. Call it before each write.
    pub(crate) fn verify(&self) -> io::Result<()> {
        if is_at(&self.held.directory, &self.held.path) {
            return Ok(());
        }
        Err(io::Error::other(format!("the lock {} was taken by another process", self.held.path.display())))
    }
}

/// A device and an inode.
type Place = (u64, u64);

struct Held {
    path: PathBuf,
    /// While it is open, no other directory can get its inode.
    directory: File,
    /// Where the directory goes on release, if it is kept.
    spare: Option<PathBuf>,
}

impl Drop for Held {
    fn drop(&mut self) {
        if is_at(&self.directory, &self.path) {
            match self.spare.take().filter(|spare| rename(&self.path, spare).is_ok()) {
                Some(spare) => drop(locked(&SPARES).insert(spare)),
                None => drop(fs::remove_dir(&self.path)),
            }
        }
        // Closing is not enough while a child that is being spawned shares the descriptor.
        let _ = self.directory.unlock();
    }
}

/// Touches a lock, unless it was released. One that cannot be touched goes stale, which `verify` then reports.
fn refresh(lock: &Weak<Held>) -> bool {
    lock.upgrade().map(|lock| lock.directory.set_modified(SystemTime::now())).is_some()
}

struct Waiter {
    path: PathBuf,
    spare: PathBuf,
    began: Instant,
    pause: Duration,
    /// What was in the way at the last attempt, and since when it has been unchanged.
    obstacle: Option<((Place, SystemTime), Instant)>,
}

impl Waiter {
    fn new(path: &Path) -> Self {
        let (path, spare) = (beside(path, ".lock"), beside(path, ".spare.lock"));
        Self { path, spare, began: Instant::now(), pause: Duration::from_micros(50), obstacle: None }
    }

    fn block(&mut self) -> io::Result<Held> {
        loop {
            match self.attempt()? {
                Some(held) => return Ok(held),
                None => std::thread::sleep(self.pause()?),
            }
        }
    }

    /// How long to wait before the next attempt, unless the patience is used up.
    fn pause(&mut self) -> io::Result<Duration> {
        if self.began.elapsed() > PATIENCE {
            let message = format!("another process keeps the lock {}", self.path.display());
            return Err(io::Error::new(ErrorKind::TimedOut, message));
        }
        self.pause = (self.pause * 2).min(Duration::from_millis(20));
        Ok(self.pause.mul_f32(rand::random_range(0.5..1.5)))
    }

    fn attempt(&mut self) -> io::Result<Option<Held>> {
        // A network file system may keep an `flock` to one machine.
        let is_marking = self.is_on_local_disk()?;
        let is_placed = self.place(is_marking)?;
        let directory = match existing(
            File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(&self.path),
        ) {
            Ok(Some(directory)) => directory,
            // That of another user can only be waited out.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && !is_placed => {
                existing(self.path.symlink_metadata())?.map(|found| self.remove_if_stale(&found, false)).transpose()?;
                return Ok(None);
            }
            missing => return missing.map(|_| None),
        };
        // The `flock` also keeps two of our waiters from each removing what they took for the same stale lock.
        let is_busy = match directory.try_lock() {
            Err(TryLockError::Error(error)) if is_marking => return Err(error),
            tried => matches!(tried, Err(TryLockError::WouldBlock)),
        };
        let found = directory.metadata()?;
        if !is_at(&directory, &self.path) {
            return Ok(None);
        }
        // A marked directory that we placed may have been taken over, and one that we did not may have no holder.
        let is_ours = if is_marking { is_marked(&found) && !is_busy } else { is_placed };
        if !is_ours {
            return self.remove_if_stale(&found, is_busy).map(|()| None);
        }
        let held = Held { path: self.path.clone(), directory, spare: None };
        if !is_placed {
            tracing::debug!("taking over {}: no process holds it", self.path.display());
        }
        // That of another user cannot be kept fresh. Dropping it makes room for our own.
        Ok((!is_marking || held.directory.set_modified(SystemTime::now()).is_ok()).then_some(held))
    }

    fn is_on_local_disk(&self) -> io::Result<bool> {
        let dir = super::parent(&self.path);
        let opened = File::open(dir).or_else(|_| fs::create_dir_all(dir).and_then(|()| File::open(dir)));
        match opened {
            // One that may be written to but not listed.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && dir.is_dir() => Ok(false),
            opened => Ok(is_local(&opened?)),
        }
    }

    /// Puts a directory at the path. `false` means that something is in the way.
    fn place(&self, is_marking: bool) -> io::Result<bool> {
        // It is touched first, or it would arrive stale.
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let touch =
            || utimensat(CWD, &self.spare, &Timestamps { last_access: now, last_modification: now }, AtFlags::empty());
        if is_marking
            && self.spare.symlink_metadata().is_ok_and(|spare| is_marked(&spare))
            && touch().is_ok()
            && rename(&self.spare, &self.path).is_ok()
        {
            return Ok(true);
        }
        match DirBuilder::new().mode(if is_marking { MARKED } else { 0o777 }).create(&self.path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            created => created.map(|()| true),
        }
    }

    /// A lock that a living process of ours has, `is_busy`, stays unchanged for long only if that was suspended.
    fn remove_if_stale(&mut self, found: &Metadata, is_busy: bool) -> io::Result<()> {
        let obstacle = (place(found), found.modified()?);
        let is_old = !is_busy && obstacle.1.elapsed().is_ok_and(|age| age > STALE);
        // Watching a lock also ends one whose time lies ahead because the clock was set back.
        self.obstacle.take_if(|(seen, _)| *seen != obstacle);
        if is_old || self.obstacle.get_or_insert((obstacle, Instant::now())).1.elapsed() > STALE {
            tracing::debug!("removing {}: it is stale", self.path.display());
            existing(fs::remove_dir(&self.path))?;
        }
        Ok(())
    }
}

fn is_marked(found: &Metadata) -> bool {
    found.is_dir() && found.permissions().readonly()
}

fn rename(from: &Path, to: &Path) -> rustix::io::Result<()> {
    renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn place(file: &Metadata) -> Place {
    (file.dev(), file.ino())
}

fn is_at(directory: &File, path: &Path) -> bool {
    directory.metadata().is_ok_and(|own| path.symlink_metadata().is_ok_and(|found| place(&found) == place(&own)))
}
