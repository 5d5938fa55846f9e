//! A folder that keeps what was derived from source files: stripped TypeScript, export lists and V8's bytecode.
//!
//! An entry is named by a hash of all that it was made from, so none is ever stale. It is written in one step and
//! ends with a checksum, so processes can share the folder, and a damaged entry is merely a miss.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use deno_core::url::Url;
use deno_core::{serde_json, v8};
use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash3_64;

/// Past this weight, the oldest entries go until half of it is left.
const WEIGHT_LIMIT: u64 = 128 << 20;
/// What an entry weighs at least, which also bounds their number.
const LEAST_WEIGHT: u64 = 16 << 10;

/// Changes with everything that shapes an entry, apart from its source.
static MAKERS: LazyLock<u64> = LazyLock::new(|| {
    let makers = [deno_ast::VERSION, v8::VERSION_STRING, include_str!("source.rs"), include_str!("commonjs.rs")];
    makers.iter().fold(0, |seed, maker| XxHash3_64::oneshot_with_seed(seed, maker.as_bytes()))
});

pub(super) struct Cache {
    folder: PathBuf,
}

/// The name of an entry.
pub(super) fn key(purpose: &str, url: &Url, sources: &[&[u8]]) -> u64 {
    let parts = [purpose.as_bytes(), url.as_str().as_bytes()];
    parts.iter().chain(sources).fold(*MAKERS, |seed, part| XxHash3_64::oneshot_with_seed(seed, part))
}

impl Cache {
    /// Makes the folder if need be. Entries are code, so a folder that another user could write to is not used.
    pub(super) fn open(folder: &Path) -> Option<Self> {
        let found = fs::metadata(folder)
            .or_else(|_| DirBuilder::new().recursive(true).mode(0o700).create(folder).and_then(|()| folder.metadata()));
        // SAFETY: the call has no preconditions.
        let user = unsafe { libc::geteuid() };
        if !found.is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0) {
            tracing::debug!("the code cache is off: {} is no private folder", folder.display());
            return None;
        }
        // A script may change the current directory.
        Some(Self { folder: std::path::absolute(folder).ok()? })
    }

    pub(super) fn get(&self, key: u64) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.path(key)).ok()?;
        let (data, sum) = bytes.split_last_chunk()?;
        let length = (checksum(key, data) == *sum).then_some(data.len())?;
        bytes.truncate(length);
        Some(bytes)
    }

    pub(super) fn put(&self, key: u64, data: &[u8]) {
        let write = || -> io::Result<()> {
            let mut draft = tempfile::Builder::new().prefix("draft").suffix(SUFFIX).tempfile_in(&self.folder)?;
            draft.write_all(data)?;
            draft.write_all(&checksum(key, data))?;
            Ok(draft.persist(self.path(key)).map(drop)?)
        };
        if let Err(error) = write() {
            tracing::debug!("cannot write to the code cache {}: {error}", self.folder.display());
        }
    }

    /// The kept value, or else what `make` returns, which is then kept.
    pub(super) fn get_or_make<T: Serialize + DeserializeOwned, E>(
        &self,
        key: u64,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if let Some(value) = self.get(key).and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok(value);
        }
        make().inspect(|value| self.put(key, &serde_json::to_vec(value).expect("plain data converts to JSON")))
    }

    /// Holds the folder to its limit. Files that are not ours stay.
    pub(super) fn trim(&self) {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let ours = files.filter(|file| file.file_name().as_encoded_bytes().ends_with(SUFFIX.as_bytes()));
        let mut entries: Vec<_> = ours
            .filter_map(|file| file.metadata().ok().map(|found| (found.mtime(), found.len().max(LEAST_WEIGHT), file)))
            .collect();
        let mut weight: u64 = entries.iter().map(|entry| entry.1).sum();
        if weight > WEIGHT_LIMIT {
            entries.sort_by_key(|entry| entry.0);
            for (_, size, file) in entries {
                if weight > WEIGHT_LIMIT / 2 && fs::remove_file(file.path()).is_ok() {
                    weight -= size;
                }
            }
        }
    }

    fn path(&self, key: u64) -> PathBuf {
        self.folder.join(format!("{key:016x}{SUFFIX}"))
    }
}

const SUFFIX: &str = ".ase-code";

fn checksum(key: u64, data: &[u8]) -> [u8; 8] {
    XxHash3_64::oneshot_with_seed(key, data).to_le_bytes()
}
