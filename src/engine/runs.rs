//! The files by which the agents of one machine know each other's runs: `<id>.lock` and `<id>.json`.
//!
//! A run of ours keeps a `flock` on its lock directory, so it is known to be dead the moment that it dies, whatever
//! happens to process ids and clocks. Runs of `@rse/ase` have no such lock and are judged by their process.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::process::Identity;
use crate::store::Claim;
use crate::task::TaskId;

/// The age at which an untouched lock counts as left behind.
const STALE: Duration = Duration::from_secs(30);
/// A record of this size is overwritten in place: one write within one page is never cut short by a kill.
const PAGE: usize = 4096;

/// What a run has taken on.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    #[serde(flatten)]
    process: Identity,
    #[serde(default)]
    host: String,
    /// Whether the run holds a `flock` for as long as it lives.
    #[serde(default)]
    flock: bool,
    #[serde(default)]
    pub(super) claims: BTreeMap<TaskId, Claim>,
    /// The process group that each job started last.
    #[serde(default)]
    pub(super) groups: BTreeMap<TaskId, Identity>,
}

/// The folder of the runs that share a tag or kind, and a store.
pub(super) struct Runs {
    pub(super) folder: PathBuf,
    pub(super) host: String,
}

/// The files of a run that this process may write: its own, or a dead one that it has seized.
pub(super) struct Run {
    pub(super) id: String,
    pub(super) record: Record,
    path: PathBuf,
    /// The record's file, once it is one page long.
    page: Option<File>,
    /// The lock directory of a live run, or the record of a seized one.
    flocked: File,
}

impl Runs {
    /// Makes the files of this process's run.
    pub(super) fn begin(&self, id: &str) -> io::Result<Run> {
        let path = self.folder.join(format!("{id}.json"));
        fs::create_dir_all(path.with_extension("lock"))?;
        let flocked = File::open(path.with_extension("lock"))?;
        flocked.lock()?;
        let (claims, groups) = Default::default();
        let record = Record { process: Identity::current(), host: self.host.clone(), flock: true, claims, groups };
        Ok(Run { id: id.to_owned(), record, path, page: None, flocked })
    }

    /// Keeps the other agents from checking and recording a claim, until the result is dropped.
    pub(super) fn exclusively(&self) -> io::Result<File> {
        let folder = File::open(&self.folder)?;
        folder.lock()?;
        Ok(folder)
    }

    /// Whether a live run, other than the one of the id `own`, has recorded a claim on the task.
    pub(super) fn is_held(&self, task: &TaskId, own: &str) -> bool {
        let holds = |path: &PathBuf| {
            read(path).is_some_and(|record| record.claims.contains_key(task) && self.is_alive(path, &record))
        };
        self.records(own).iter().any(holds)
    }

    /// Whether a run has left no record, and no lock that is kept fresh.
    pub(super) fn is_gone(&self, id: &str) -> bool {
        let path = self.folder.join(format!("{}.json", crate::text::safe_name(id)));
        !path.exists() && !is_fresh(&path.with_extension("lock"))
    }

    /// The dead runs that no other agent is recovering.
    pub(super) fn seize_dead(&self, own: &str) -> Vec<Run> {
        let seize = |path: PathBuf| {
            read(&path).filter(|record| !self.is_alive(&path, record))?;
            let flocked = File::open(&path).ok().filter(|file| file.try_lock().is_ok())?;
            // Another agent may have worked on it up to this moment.
            let mut record = read(&path)?;
            if self.is_elsewhere(&record) {
                record.groups.clear();
            }
            Some(Run { id: path.file_stem()?.to_str()?.to_owned(), record, path, page: None, flocked })
        };
        self.records(own).into_iter().filter_map(seize).collect()
    }

    fn records(&self, own: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_record = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "json");
        paths.filter(is_record).filter(|path| path.file_stem().is_some_and(|id| id != own)).collect()
    }

    fn is_alive(&self, path: &Path, record: &Record) -> bool {
        let lock = path.with_extension("lock");
        match File::open(&lock) {
            _ if self.is_elsewhere(record) => is_fresh(&lock),
            Ok(lock) if record.flock => lock.try_lock_shared().is_err(),
            _ => record.process.is_alive(),
        }
    }

    /// A home directory can be shared between machines, whose processes and `flock`s cannot be seen from here.
    fn is_elsewhere(&self, record: &Record) -> bool {
        !record.host.is_empty() && record.host != self.host
    }
}

impl Run {
    /// Writes the record, so that it outlasts this process and, if `durable`, a loss of power.
    pub(super) fn write(&mut self, durable: bool) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(&self.record)?;
        bytes.resize(bytes.len().max(PAGE), b' ');
        if let Some(page) = self.page.as_ref().filter(|_| bytes.len() == PAGE && self.path.exists()) {
            page.write_all_at(&bytes, 0)?;
            return if durable { page.sync_data() } else { Ok(()) };
        }
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&bytes)?;
        draft.as_file().sync_all()?;
        self.page = Some(draft.persist(&self.path)?).filter(|_| bytes.len() == PAGE);
        File::open(folder)?.sync_all()
    }

    /// Keeps the lock fresh, for those who cannot see the `flock`.
    pub(super) fn touch(&self) -> io::Result<()> {
        self.flocked.set_modified(SystemTime::now())
    }

    /// Removes the files. A record that still has claims stays, for recovery.
    pub(super) fn end(self) {
        if self.record.claims.is_empty() {
            // What cannot be removed now is taken for a dead run and removed by the next agent.
            let _ = fs::remove_dir(self.path.with_extension("lock"));
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Reads a record. A read that meets a write in place can see a mixture, and is repeated.
fn read(path: &Path) -> Option<Record> {
    (0..3).find_map(|_| serde_json::from_slice(&fs::read(path).ok()?).ok())
}

fn is_fresh(lock: &Path) -> bool {
    let touched = fs::metadata(lock).and_then(|metadata| metadata.modified());
    touched.is_ok_and(|touched| touched.elapsed().unwrap_or_default() < STALE)
}
