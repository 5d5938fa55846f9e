//! Loads and lists task files. Writes replace a file in one step, so none of this takes the lock.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use nix::fcntl::AT_FDCWD;

use super::file::{Entry, Stamp, Suspect, TaskFile};
use super::{Directory, failed, task_id};
use crate::files::{Draft, existing};
use crate::store::open::resolve;
use crate::store::{MAX_TASK_BYTES, StoreError, locked};
use crate::task::{Lifecycle, Summary, Task, TaskId};

/// So many files are read sooner than a thread is started.
const FEW: usize = 64;
/// A larger file is not read on the caller's thread.
const LARGE: usize = 256 << 10;
/// What a listing reads of a file at first. The header and the title are nearly always in it.
const START: usize = 8 << 10;
/// How long a load waits for another program to finish writing the file.
const LOAD_PATIENCE: Duration = Duration::from_secs(2);
/// The same for all files of a listing together.
const LIST_PATIENCE: Duration = Duration::from_millis(150);
/// A long listing takes a file that was not written for this long to be finished. All other reads check every file.
const QUIET: Duration = Duration::from_secs(2);

const BUSY: &str = "another program is writing the file";

/// A task file as it was read.
#[derive(PartialEq)]
pub(super) struct Content {
    pub(super) stamp: Stamp,
    pub(super) bytes: Vec<u8>,
}

impl Directory {
    /// The ids in the names of the files, as the directory yields them.
    pub(super) fn ids(&self) -> Result<impl Iterator<Item = Result<TaskId, StoreError>> + Send, StoreError> {
        let failure = failed("list", &self.path);
        let entries = existing(fs::read_dir(&self.path)).map_err(&failure)?;
        locked(&self.drafts).clear();
        Ok(entries.into_iter().flatten().filter_map(move |entry| {
            let name = match entry {
                Ok(entry) => entry.file_name(),
                Err(error) => return Some(Err(failure(error))),
            };
            if name.as_bytes().starts_with(Draft::PREFIX.as_bytes()) {
                locked(&self.drafts).push(self.path.join(&name));
            }
            task_id(&name).map(Ok)
        }))
    }

    /// All ids, if they are few.
    pub(super) fn few_ids(&self) -> Result<Option<Vec<TaskId>>, StoreError> {
        let ids: Vec<_> = self.ids()?.take(FEW + 1).collect::<Result<_, _>>()?;
        Ok(Some(ids).filter(|ids| ids.len() <= FEW))
    }

    pub(super) fn list(&self, lifecycle: Lifecycle) -> Result<Vec<Summary>, StoreError> {
        self.summaries(self.ids()?, lifecycle)
    }

    /// Reads on all cores, which share out the ids as they come.
    pub(super) fn summaries(
        &self,
        ids: impl Iterator<Item = Result<TaskId, StoreError>> + Send,
        lifecycle: Lifecycle,
    ) -> Result<Vec<Summary>, StoreError> {
        let (ids, deadline) = (Mutex::new(ids.fuse()), Instant::now() + LIST_PATIENCE);
        let next_batch = || locked(&ids).by_ref().take(FEW).collect::<Result<Vec<_>, _>>();
        let first = next_batch()?;
        let suspect = if first.len() < FEW { Suspect::All } else { Suspect::ModifiedAfter(SystemTime::now() - QUIET) };
        let work = |mut batch: Vec<TaskId>| {
            let mut summaries = Vec::new();
            let Some(mut reader) = Reader::new(self, lifecycle, suspect)? else { return Ok(summaries) };
            while !batch.is_empty() {
                for id in &batch {
                    let summary = retry_until(deadline, || reader.summary(id, usize::MAX))?;
                    summaries.extend(summary.unwrap_or_else(|| Some(Summary::unreadable(id.clone(), None))));
                }
                batch = next_batch()?;
            }
            Ok(summaries)
        };
        let cores = if first.len() < FEW { 1 } else { std::thread::available_parallelism().map_or(1, usize::from) };
        std::thread::scope(|scope| {
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, || work(next_batch()?)).ok();
            let helpers: Vec<_> = (1..cores.min(8)).filter_map(spawn).collect();
            let mut summaries = work(first)?;
            for helper in helpers {
                summaries.append(&mut helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(summaries)
        })
    }

    /// `None` means that the files are too many, too large or busy for the caller's thread.
    pub(super) fn summaries_at_once(
        &self,
        ids: &[TaskId],
        lifecycle: Lifecycle,
    ) -> Result<Option<Vec<Summary>>, StoreError> {
        if ids.len() > FEW {
            return Ok(None);
        }
        let mut summaries = Vec::new();
        if let Some(mut reader) = Reader::new(self, lifecycle, Suspect::All)? {
            for id in ids {
                let Some(summary) = reader.summary(id, LARGE)? else { return Ok(None) };
                summaries.extend(summary);
            }
        }
        Ok(Some(summaries))
    }

    pub(super) fn load(&self, id: &TaskId, lifecycle: Lifecycle) -> Result<Option<Task>, StoreError> {
        self.content(id)?.map(|content| self.parse(id, &content.bytes, lifecycle)).transpose()
    }

    /// `None` means that the file is too large or busy for the caller's thread.
    pub(super) fn load_at_once(&self, id: &TaskId, lifecycle: Lifecycle) -> Result<Option<Option<Task>>, StoreError> {
        let parse = |content: Content| self.parse(id, &content.bytes, lifecycle);
        self.try_content(id, LARGE)?.map(|content| content.map(parse).transpose()).transpose()
    }

    /// Reads the file of a task, once no other program is writing it.
    pub(super) fn content(&self, id: &TaskId) -> Result<Option<Content>, StoreError> {
        retry_until(Instant::now() + LOAD_PATIENCE, || self.try_content(id, usize::MAX))?
            .ok_or_else(|| StoreError::Unavailable(format!("{}: {BUSY}", self.task_path(id).display())))
    }

    pub(super) fn parse(&self, id: &TaskId, bytes: &[u8], lifecycle: Lifecycle) -> Result<Task, StoreError> {
        let text = str::from_utf8(bytes).map_err(|error| {
            let line = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
            self.unreadable(id, format_args!("line {line} is not UTF-8 text"))
        })?;
        let task = Task::parse(id.clone(), text, lifecycle).map_err(|error| self.unreadable(id, error))?;
        self.report_doubts(id, task.doubts());
        Ok(task)
    }

    /// The content of a regular file within the directory.
    pub(super) fn attached_file(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let Ok(path) = self.path.join(name).canonicalize() else { return Ok(None) };
        let is_attachable = path.starts_with(resolve(&self.path)) && path.is_file();
        is_attachable.then(|| fs::read(&path).map_err(failed("read", &path))).transpose()
    }

    fn try_content(&self, id: &TaskId, limit: usize) -> Result<Option<Option<Content>>, StoreError> {
        let path = self.task_path(id);
        match Entry::open(AT_FDCWD, &path, Suspect::All).map_err(failed("read", &path))?.0 {
            Entry::Missing => Ok(Some(None)),
            Entry::Ready(mut file) if file.size <= limit => {
                let mut bytes = Vec::new();
                self.read_whole(id, &mut file, &mut bytes)?;
                Ok(Some(Some(Content { stamp: file.stamp, bytes })))
            }
            _ => Ok(None),
        }
    }

    fn read_whole(&self, id: &TaskId, file: &mut TaskFile, bytes: &mut Vec<u8>) -> Result<(), StoreError> {
        if file.size > MAX_TASK_BYTES {
            return Err(self.unreadable(id, format_args!("the file is larger than {} MiB", MAX_TASK_BYTES >> 20)));
        }
        file.read_up_to(file.size, bytes).map_err(|error| failed("read", &self.task_path(id))(error))
    }

    fn unreadable(&self, id: &TaskId, reason: impl std::fmt::Display) -> StoreError {
        StoreError::Invalid(format!("{}: {reason}", self.task_path(id).display()))
    }

    fn report_doubts(&self, id: &TaskId, doubts: Vec<String>) {
        doubts.into_iter().for_each(|doubt| self.warn_once(format!("{}: {doubt}", self.task_path(id).display())));
    }
}

/// Reads the summaries of many files on one thread.
struct Reader<'a> {
    directory: &'a Directory,
    /// Opening a file from here spares the walk along the path.
    handle: File,
    lifecycle: Lifecycle,
    suspect: Suspect,
    bytes: Vec<u8>,
}

impl<'a> Reader<'a> {
    fn new(directory: &'a Directory, lifecycle: Lifecycle, suspect: Suspect) -> Result<Option<Self>, StoreError> {
        let handle = existing(File::open(&directory.path)).map_err(failed("list", &directory.path))?;
        Ok(handle.map(|handle| Self { directory, handle, lifecycle, suspect, bytes: Vec::new() }))
    }

    /// `None` means that the file is busy, or that more than `limit` bytes of it are needed.
    fn summary(&mut self, id: &TaskId, limit: usize) -> Result<Option<Option<Summary>>, StoreError> {
        let directory = self.directory;
        let failure = |error: io::Error| failed("read", &directory.task_path(id))(error);
        self.bytes.clear();
        let name = ["TASK-", id.as_str(), ".md"].concat();
        let (entry, is_linked) = match Entry::open(&self.handle, Path::new(&name), self.suspect) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Ok(Some(Some(self.stand_in(id, &failure(error)))));
            }
            opened => opened.map_err(failure)?,
        };
        if is_linked || matches!(entry, Entry::Busy) {
            locked(&directory.unwatchable).insert(id.clone());
        } else {
            locked(&directory.unwatchable).remove(id);
        }
        let mut file = match entry {
            Entry::Missing => return Ok(Some(None)),
            Entry::Busy => return Ok(None),
            Entry::Ready(file) => file,
        };
        file.read_up_to(START, &mut self.bytes).map_err(failure)?;
        if let Some(summary) = self.summary_of_start(id, &file) {
            directory.report_doubts(id, summary.header.doubts());
            return Ok(Some(Some(summary)));
        } else if file.size > limit {
            return Ok(None);
        }
        let read = directory.read_whole(id, &mut file, &mut self.bytes);
        match read.and_then(|()| directory.parse(id, &self.bytes, self.lifecycle)) {
            Ok(task) => Ok(Some(Some(task.summary(file.modified)))),
            Err(error @ StoreError::Invalid(_)) => Ok(Some(Some(self.stand_in(id, &error)))),
            Err(error) => Err(error),
        }
    }

    fn summary_of_start(&self, id: &TaskId, file: &TaskFile) -> Option<Summary> {
        let is_whole = self.bytes.len() == file.size;
        let end = if is_whole { file.size } else { memchr::memrchr(b'\n', &self.bytes)? + 1 };
        let start = str::from_utf8(&self.bytes[..end]).ok().filter(|_| file.size <= MAX_TASK_BYTES)?;
        Summary::parse_start(id, start, self.lifecycle, file.modified)
    }

    fn stand_in(&self, id: &TaskId, error: &StoreError) -> Summary {
        self.directory.warn_once(format!("{error}; the task is left alone until that is mended"));
        let start = String::from_utf8_lossy(&self.bytes[..self.bytes.len().min(START)]);
        Summary::unreadable(id.clone(), Task::parse(id.clone(), &start, self.lifecycle).ok())
    }
}

fn retry_until<T>(
    deadline: Instant,
    mut attempt: impl FnMut() -> Result<Option<T>, StoreError>,
) -> Result<Option<T>, StoreError> {
    let mut pause = Duration::from_micros(250);
    loop {
        match attempt()? {
            None if Instant::now() < deadline => std::thread::sleep(pause),
            result => return Ok(result),
        }
        pause = (pause * 2).min(Duration::from_millis(25));
    }
}
