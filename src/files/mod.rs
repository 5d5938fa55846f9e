//! Files that several processes share: writing one in a single step, and locking.

mod atomic;
mod lock;

pub(crate) use atomic::{Access, Draft, sync_directory, write_atomically};
pub(crate) use lock::DirectoryLock;

/// Turns "no such file" into `None`.
pub(crate) fn existing<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
