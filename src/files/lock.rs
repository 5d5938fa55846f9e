//! The lock protocol of the npm package `proper-lockfile`, with a proof of ownership added.
//!
//! Whoever creates the directory `<path>.lock` has the lock, and touches it at least every five seconds. Others may
//! remove it once it is ten seconds old. The directory must stay empty, so the proof is a file beside it,
//! `<path>.owner.lock`. That names the directory's inode and time, and is held with `flock`, which the system
//! releases when its holder dies. So whoever gets the `flock` and finds the directory named can remove it at once.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::existing;

/// How long a lock may go untouched.
const STALE: Duration = Duration::from_secs(10);
/// How often a holder touches its lock.
const REFRESH: Duration = Duration::from_secs(3);
/// How long to wait for a lock. It outlasts the lock of a holder that died.
const PATIENCE: Duration = Duration::from_secs(15);

/// A held lock. Dropping it releases it.
pub(crate) struct DirectoryLock {
    held: Arc<Held>,
    /// Dropping it ends the thread that touches the lock.
    _refresher: Option<mpsc::Sender<()>>,
}

impl DirectoryLock {
    /// Blocks until it has `<path>.lock`, which it keeps fresh for as long as it is held.
    ///
    /// Fails with [`ErrorKind::TimedOut`] if someone else keeps it for about 15 seconds.
    pub(crate) fn acquire(path: &Path) -> io::Result<Self> {
        let held = Self::acquire_briefly(path)?.held;
        let (sender, receiver) = mpsc::channel();
        let lock: Weak<Held> = Arc::downgrade(&held);
        std::thread::Builder::new().name("lock".into()).spawn(move || {
            while receiver.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout)
                && let Some(lock) = lock.upgrade()
            {
                // A lock that cannot be touched goes stale and is taken, which `verify` then reports.
                let _ = lock.directory.set_modified(SystemTime::now()).and_then(|()| lock.prove());
            }
        })?;
        Ok(Self { held, _refresher: Some(sender) })
    }

    /// Like [`acquire`](Self::acquire), for a few system calls' time: nothing keeps the lock fresh.
    pub(crate) fn acquire_briefly(path: &Path) -> io::Result<Self> {
        let began = Instant::now();
        let mut waiter = Waiter { path, obstacle: None };
        let mut pause = Duration::from_micros(100);
        loop {
            if let Some(held) = waiter.attempt()? {
                return Ok(Self { held: Arc::new(held), _refresher: None });
            } else if began.elapsed() > PATIENCE {
                let message = format!("another process keeps the lock {}", beside(path, ".lock").display());
                return Err(io::Error::new(ErrorKind::TimedOut, message));
            }
            std::thread::sleep(pause.mul_f32(rand::random_range(0.5..1.5)));
            pause = (pause * 2).min(Duration::from_millis(20));
        }
    }

    /// Keeps the system from freeing the directory, though not from releasing the lock, until the result is dropped.
    pub(crate) fn pin(&self) -> Option<File> {
        self.held.directory.try_clone().ok()
    }

    /// Fails if the lock was taken away, as happens to a process that was suspended. Call it before each write.
    pub(crate) fn verify(&self) -> io::Result<()> {
        if is_at(&self.held.directory, &self.held.path) {
            return Ok(());
        }
        Err(io::Error::other(format!("the lock {} was taken by another process", self.held.path.display())))
    }
}

struct Held {
    path: PathBuf,
    /// While it is open, no other directory can get its inode.
    directory: File,
    proof: Proof,
}

impl Held {
    fn prove(&self) -> io::Result<()> {
        self.proof.record(&self.directory.metadata()?)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if is_at(&self.directory, &self.path) {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

struct Waiter<'a> {
    path: &'a Path,
    /// What was in the way at the last attempt, and since when it has been unchanged.
    obstacle: Option<(String, Instant)>,
}

impl Waiter<'_> {
    fn attempt(&mut self) -> io::Result<Option<Held>> {
        let (lock_path, proof_path) = (beside(self.path, ".lock"), beside(self.path, ".owner.lock"));
        let proof = Proof::seize(&proof_path)?;
        let found = existing(lock_path.symlink_metadata())?;
        let Some(proof) = proof else {
            // A living process of ours is in the way, and only one that was suspended stays so for long.
            let holder = existing(proof_path.metadata())?;
            if self.has_outlasted(format!("{:?}", [&found, &holder].map(|file| file.as_ref().map(identity)))) {
                existing(fs::remove_file(&proof_path))?;
                found.map(|_| existing(fs::remove_dir(&lock_path))).transpose()?;
            }
            return Ok(None);
        };
        if let Some(found) = found {
            let is_stale = found.modified()?.elapsed().is_ok_and(|age| age > STALE);
            // Watching a lock also ends one whose time lies ahead because the clock was set back.
            if proof.names(&found) {
                tracing::debug!("removing {}: its holder has died", lock_path.display());
            } else if is_stale || self.has_outlasted(identity(&found)) {
                tracing::debug!("removing {}: it is stale", lock_path.display());
            } else {
                return Ok(None);
            }
            existing(fs::remove_dir(&lock_path))?;
        }
        match create(&lock_path, &beside(self.path, ".new.lock"), &proof) {
            Ok(directory) => Ok(Some(Held { path: lock_path, directory, proof })),
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn has_outlasted(&mut self, obstacle: String) -> bool {
        self.obstacle.take_if(|(seen, _)| *seen != obstacle);
        self.obstacle.get_or_insert((obstacle, Instant::now())).1.elapsed() > STALE
    }
}

/// Creates the directory under another name first, so that it is never in its place without its proof.
fn create(lock_path: &Path, draft_path: &Path, proof: &Proof) -> io::Result<File> {
    let create_proven = |path| {
        fs::create_dir(path)?;
        let directory = File::open(path)?;
        // The proof only shortens the wait after a crash, and on a full disk the lock is needed to delete tasks.
        let _ = proof.record(&directory.metadata()?);
        io::Result::Ok(directory)
    };
    let result = create_proven(draft_path).and_then(|directory| {
        match renameat_with(CWD, draft_path, CWD, lock_path, RenameFlags::NOREPLACE) {
            // Network file systems lack this way of renaming.
            Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => {
                fs::remove_dir(draft_path).and_then(|()| create_proven(lock_path))
            }
            result => Ok(result.map(|()| directory)?),
        }
    });
    result.inspect_err(|_| drop(fs::remove_dir(draft_path)))
}

/// The file that names the lock directory, held with `flock`. Dropping it removes it.
struct Proof {
    path: PathBuf,
    file: File,
}

impl Proof {
    /// `None` means that a living process has it.
    fn seize(path: &Path) -> io::Result<Option<Self>> {
        let mut options = File::options();
        options.read(true).write(true).create(true).custom_flags(libc::O_NOFOLLOW);
        let file = match options.open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                path.parent().map(fs::create_dir_all).transpose()?;
                options.open(path)?
            }
            // The file of another user can be held and read all the same.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => File::open(path).map_err(|_| error)?,
            result => result?,
        };
        Ok(match file.try_lock() {
            Err(TryLockError::WouldBlock) => None,
            // Where there is no `flock`, nothing tells a dead holder from a living one, so its record must not count.
            Err(TryLockError::Error(_)) => Some(Self { path: path.to_owned(), file: tempfile::tempfile()? }),
            Ok(()) => is_at(&file, path).then(|| Self { path: path.to_owned(), file }),
        })
    }

    fn record(&self, directory: &Metadata) -> io::Result<()> {
        self.file.write_all_at(Self::text(directory).as_bytes(), 0)
    }

    fn names(&self, directory: &Metadata) -> bool {
        let expected = Self::text(directory);
        let mut recorded = vec![0; expected.len()];
        self.file.read_exact_at(&mut recorded, 0).is_ok() && recorded == expected.as_bytes()
    }

    /// It has the host because a network file system may keep an `flock` to one machine.
    fn text(directory: &Metadata) -> String {
        format!("{} {}\n", identity(directory), nix::unistd::gethostname().unwrap_or_default().display())
    }
}

impl Drop for Proof {
    fn drop(&mut self) {
        if is_at(&self.file, &self.path) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn identity(file: &Metadata) -> String {
    format!("{} {}.{:09}", file.ino(), file.mtime(), file.mtime_nsec())
}

fn is_at(file: &File, path: &Path) -> bool {
    let (own, found) = (file.metadata(), path.symlink_metadata());
    own.is_ok_and(|own| found.is_ok_and(|found| (own.dev(), own.ino()) == (found.dev(), found.ino())))
}
