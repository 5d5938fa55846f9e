//! Opens one task file, unless a program that writes in place is halfway through it.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;

/// What is found under the name of a task file.
pub(super) enum Entry {
    /// Nothing, an empty file, or something that is no file.
    Missing,
    /// A file that another program has open for writing.
    Busy,
    Ready(TaskFile),
}

/// A file that no one is writing. Where the system allows, whoever wants to is held up until this is dropped.
pub(super) struct TaskFile {
    file: File,
    pub(super) stamp: Stamp,
    pub(super) size: usize,
    pub(super) modified: SystemTime,
}

/// Tells versions of a file apart, unless they follow each other within one tick of the file system's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

/// Which files to check for a writer, which takes two more system calls.
#[derive(Clone, Copy)]
pub(super) enum Suspect {
    All,
    ModifiedAfter(SystemTime),
}

impl Entry {
    /// Opens a path within `dir`. Also says whether the file has another name, through which it can change unseen.
    pub(super) fn open(dir: impl AsFd, path: &Path, suspect: Suspect) -> io::Result<(Self, bool)> {
        // Without `O_NONBLOCK`, a named pipe would hold us up for good.
        let open = |flags| openat(&dir, path, flags | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC, Mode::empty());
        let (opened, is_symlink) = match open(OFlag::O_NOFOLLOW) {
            Err(Errno::ELOOP) => (open(OFlag::O_RDONLY), true),
            opened => (opened, false),
        };
        let file = match opened {
            Err(Errno::ENOENT | Errno::ELOOP | Errno::ENXIO | Errno::ENAMETOOLONG) => {
                return Ok((Self::Missing, is_symlink));
            }
            Err(Errno::EAGAIN) => return Ok((Self::Busy, is_symlink)),
            opened => File::from(opened?),
        };
        let mut metadata = file.metadata()?;
        let is_linked = is_symlink || (metadata.is_file() && metadata.nlink() > 1);
        let is_suspect = match suspect {
            Suspect::All => true,
            // A slow program whose output was sent to the file leaves it empty for long.
            Suspect::ModifiedAfter(time) => metadata.len() == 0 || metadata.modified()? > time,
        };
        if is_suspect && metadata.is_file() {
            if !keep_writers_out(&file, &metadata) {
                return Ok((Self::Busy, is_linked));
            }
            metadata = file.metadata()?;
        }
        if !metadata.is_file() || metadata.len() == 0 {
            return Ok((Self::Missing, is_linked));
        }
        let (stamp, size) = (Stamp::of(&metadata), usize::try_from(metadata.len()).unwrap_or(usize::MAX));
        Ok((Self::Ready(TaskFile { file, stamp, size, modified: metadata.modified()? }), is_linked))
    }
}

impl TaskFile {
    /// Reads on until `bytes` has the first `length` bytes of the file, or all of a shorter one.
    pub(super) fn read_up_to(&mut self, length: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
        let missing = length.min(self.size).saturating_sub(bytes.len());
        bytes.reserve(missing);
        (&self.file).take(missing as u64).read_to_end(bytes).map(drop)
    }
}

impl Stamp {
    pub(super) fn of(file: &Metadata) -> Self {
        let (modified, changed) = ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
        Self { inode: file.ino(), size: file.len(), modified, changed }
    }

    /// Whether another write could still leave the stamp as it is. Some file systems count in two seconds.
    pub(super) fn is_recent(&self, now: SystemTime) -> bool {
        let now = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or(Duration::ZERO).as_secs();
        now.abs_diff(self.changed.0.unsigned_abs()) <= 2
    }
}

/// Takes a read lease, which Linux grants only while no one has the file open for writing. `false` if someone has.
#[cfg(target_os = "linux")]
fn keep_writers_out(file: &File, metadata: &Metadata) -> bool {
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: both calls take plain numbers, and the descriptor is open. The first replaces the signal that announces
    // a waiting writer, which would end the process, by one that is ignored.
    let result = unsafe {
        Errno::result(libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG))
            .and_then(|_| Errno::result(libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK)))
    };
    match result {
        Ok(_) => true,
        Err(Errno::EAGAIN) if crate::files::is_local(file) => false,
        // The file is another user's, or on a network file system.
        Err(_) => has_settled(metadata),
    }
}

#[cfg(not(target_os = "linux"))]
fn keep_writers_out(_: &File, metadata: &Metadata) -> bool {
    has_settled(metadata)
}

/// Whether a file was renamed into place after its last write, or has been left alone for a moment since.
fn has_settled(file: &Metadata) -> bool {
    let stamp = Stamp::of(file);
    let age = file.modified().ok().and_then(|modified| modified.elapsed().ok());
    stamp.changed > stamp.modified || age.is_none_or(|age| age > Duration::from_millis(100))
}
