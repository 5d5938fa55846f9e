//! Locks between the jobs of all processes of a host. The system releases those of a process that dies.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha1::{Digest, Sha1};

use super::error::{At, Result};

/// A lock that ends when it is dropped.
pub(super) struct Lock {
    file: File,
    path: PathBuf,
}

/// A file name that stands for any text.
pub(super) fn digest(text: &[u8]) -> String {
    format!("{:x}", Sha1::digest(text))
}

impl Lock {
    /// Takes the lock of this name in a directory of locks, unless someone has it.
    pub(super) fn try_take(dir: &Path, name: &[u8]) -> Result<Option<Self>> {
        fs::create_dir_all(dir).at(dir)?;
        let path = dir.join(digest(name));
        loop {
            let file = File::options().create(true).append(true).open(&path).at(&path)?;
            if !try_lock(&file).at(&path)? {
                return Ok(None);
            }
            // The last holder removes the file, and may have done so after it was opened here.
            let inode = file.metadata().at(&path)?.ino();
            if fs::metadata(&path).is_ok_and(|present| present.ino() == inode) {
                return Ok(Some(Self { file, path }));
            }
        }
    }
}

/// Locks an open file, unless someone has.
pub(super) fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        // Closing is not enough while a child that is being spawned shares the descriptor.
        let _ = self.file.unlock();
    }
}
