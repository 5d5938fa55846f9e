//! Remembers each `package.json`, and each folder that has none. `require` looks for one at every call.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use deno_package_json::{PackageJsonCache, PackageJsonCacheResult, PackageJsonRc};

#[derive(Debug, Default)]
pub(super) struct Manifests(Mutex<HashMap<PathBuf, Option<PackageJsonRc>>>);

impl PackageJsonCache for Manifests {
    fn get(&self, path: &Path) -> PackageJsonCacheResult {
        let found = self.0.lock().unwrap_or_else(PoisonError::into_inner).get(path).cloned();
        found.map_or(PackageJsonCacheResult::NotCached, PackageJsonCacheResult::Hit)
    }

    /// A folder that is absent itself may be a package that the script is about to install.
    fn set(&self, path: PathBuf, manifest: Option<PackageJsonRc>) {
        if manifest.is_some() || path.parent().is_some_and(Path::is_dir) {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(path, manifest);
        }
    }
}
