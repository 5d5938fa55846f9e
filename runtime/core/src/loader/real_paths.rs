//! Follows symbolic links with one system call for each file, where `realpath` makes one for each part of its path.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use node_resolver::cache::NodeResolutionCache;
use sys_traits::FileType;

/// Like Node.js, it does not notice when a link that it has followed is changed.
#[derive(Debug, Default)]
pub(super) struct RealPaths(Mutex<HashMap<PathBuf, PathBuf>>);

impl RealPaths {
    pub(super) fn of(&self, path: &Path) -> io::Result<PathBuf> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(real) = known().get(path) {
            return Ok(real.clone());
        }
        let real = match path.parent().zip(path.file_name()) {
            Some((folder, name)) if path.is_absolute() && !path.symlink_metadata()?.is_symlink() => {
                self.of(folder)?.join(name)
            }
            _ => path.canonicalize()?,
        };
        known().insert(path.into(), real.clone());
        Ok(real)
    }
}

impl NodeResolutionCache for RealPaths {
    fn get_canonicalized(&self, path: &Path) -> Option<io::Result<PathBuf>> {
        Some(self.of(path))
    }

    fn set_canonicalized(&self, _: PathBuf, _: &io::Result<PathBuf>) {}

    /// Not kept, because scripts write files and then import them.
    fn get_file_type(&self, _: &Path) -> Option<Option<FileType>> {
        None
    }

    fn set_file_type(&self, _: PathBuf, _: Option<FileType>) {}
}
