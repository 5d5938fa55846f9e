//! The files by which the agents of one machine know each other's runs: `<id>.lock` and `<id>.json`.
//!
//! A run of ours keeps a `flock` on its lock directory, so it is known to be dead the moment that it dies, whatever
//! happens to process ids and clocks. Runs of `@rse/ase` have no such lock and are judged by their process.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::definition::{runs_folder_of_kind, runs_folder_of_tag};
use crate::process::Identity;
use crate::store::Claim;
use crate::task::TaskId;
use crate::task::request::BUILTIN_KINDS;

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
    /// Those of the claims that no job looks after.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) abandoned: BTreeSet<TaskId>,
    /// The process group that each job started last.
    #[serde(default)]
    pub(super) groups: BTreeMap<TaskId, Identity>,
}

/// The folder of the runs that share a tag or kind, and a store.
pub(super) struct Runs {
    pub(super) folder: PathBuf,
    /// The other folders that can have runs of the tag: a built-in agent and one derived from it keep theirs apart.
    related: Vec<PathBuf>,
    tag: String,
    host: String,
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
    /// The runs in `<state_dir>/<name>/<store>`.
    pub(super) fn new(state_dir: &Path, name: &str, store: &str, tag: &str, host: &str) -> Self {
        let names = BUILTIN_KINDS.map(runs_folder_of_kind).into_iter().chain([runs_folder_of_tag(tag)]);
        let folder = |name: &str| state_dir.join(name).join(store);
        let related = names.filter(|other| other != name).map(|other| folder(&other)).collect();
        Self { folder: folder(name), related, tag: tag.to_owned(), host: host.to_owned() }
    }

    /// Makes the files of this process's run.
    pub(super) fn begin(&self, id: &str) -> io::Result<Run> {
        let path = self.folder.join(format!("{id}.json"));
        fs::create_dir_all(path.with_extension("lock"))?;
        let flocked = File::open(path.with_extension("lock"))?;
        flocked.lock()?;
        let (claims, abandoned, groups) = Default::default();
        let (process, host) = (Identity::current(), self.host.clone());
        let record = Record { process, host, flock: true, claims, abandoned, groups };
        Ok(Run { id: id.to_owned(), record, path, page: None, flocked })
    }

    /// Keeps the other agents from checking and recording a claim, until the result is dropped.
    pub(super) fn exclusively(&self) -> io::Result<File> {
        let folder = File::open(&self.folder)?;
        folder.lock()?;
        Ok(folder)
    }

    /// Whether a live run, other than the one of the id `own`, has recorded a claim on the task.
    ///
    /// Runs that have all `abandoned` theirs would wait for each other without end, so the least id goes first.
    pub(super) fn is_held(&self, task: &TaskId, own: &str, abandoned: bool) -> bool {
        let holds = |path: &PathBuf| {
            let Some(record) = read(path).filter(|record| record.claims.contains_key(task)) else { return false };
            let yields = abandoned && record.abandoned.contains(task) && path.file_stem() > Some(own.as_ref());
            !yields && self.is_alive(path, &record)
        };
        self.records(own).iter().any(holds)
    }

    /// Whether a run has left no record, and no lock that is kept fresh.
    pub(super) fn is_gone(&self, id: &str) -> bool {
        let name = format!("{}.json", crate::text::safe_name(id));
        let mut paths = self.related.iter().chain([&self.folder]).map(|folder| folder.join(&name));
        paths.all(|path| !path.exists() && !is_fresh(&path.with_extension("lock")))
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
        let is_record = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "json");
        let list = |folder: &PathBuf| {
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_record)
        };
        let has_tag =
            |path: &PathBuf| read(path).is_some_and(|record| record.claims.values().any(|claim| claim.tag == self.tag));
        let paths = list(&self.folder).chain(self.related.iter().flat_map(list).filter(has_tag));
        paths.filter(|path| path.file_stem().is_some_and(|id| id != own)).collect()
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
