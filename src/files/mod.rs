//! Files that several processes share: writing one in a single step, and locking.

mod atomic;
mod disk;
mod lock;

use std::path::Path;

pub(crate) use atomic::{Access, Draft, sync_directory, write_atomically};
pub(crate) use disk::is_local;
pub(crate) use lock::{DirectoryLock, remove_spare_locks};

/// Turns "no such file" into `None`.
pub(crate) fn existing<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
