//! The store in a directory: a file per task, shared with other processes and other implementations.

mod file;
#[cfg(target_os = "linux")]
mod inotify;
#[cfg(target_os = "linux")]
mod late_close;
mod projects;
mod read;
mod registration;
mod watch;
mod write;

use std::collections::HashSet;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
pub use projects::LocalProjects;
use tokio::sync::oneshot;

use super::revision::{Revisable, Revision};
use super::{Condition, Registration, Settings, StoreError, TaskStore, Watch, locked};
use crate::task::{Lifecycle, Summary, Task, TaskId};

/// The files `TASK-<id>.md` in a directory. The first write creates it; reading never writes.
#[derive(Clone)]
pub struct LocalStore(Arc<Directory>);

/// The store's work, all of which blocks.
struct Directory {
    path: PathBuf,
    /// What the registration must agree with. Without it, the registration rules.
    settings: Option<Settings>,
    /// The text of `PROJECT.yaml` when it was last read, and its meaning.
    registration: Mutex<Option<(String, registration::ProjectFile)>>,
    /// The tasks that can change with no event in the directory: links, and files that are open for writing.
    unwatchable: Mutex<HashSet<TaskId>>,
    /// The drafts that a listing came across. The next write removes those of processes that were killed.
    drafts: Mutex<Vec<PathBuf>>,
    warnings: Mutex<HashSet<String>>,
}

impl LocalStore {
    /// A store that follows the lifecycle model and id scheme registered in it, by default `solo` and `slug`.
    pub fn new(dir: impl AsRef<Path>) -> Self {
        Self::with(dir.as_ref(), None)
    }

    /// A store of a configured project. It refuses to work while another lifecycle model is registered in it.
    pub fn configured(dir: impl AsRef<Path>, settings: Settings) -> Self {
        Self::with(dir.as_ref(), Some(settings))
    }

    /// The absolute path of the directory.
    pub fn dir(&self) -> &Path {
        &self.0.path
    }

    fn with(dir: &Path, settings: Option<Settings>) -> Self {
        // The path of the lock is derived from this text, so it is put as other implementations put it.
        let mut path = PathBuf::new();
        for component in std::path::absolute(dir).as_deref().unwrap_or(dir).components() {
            match component {
                Component::ParentDir => drop(path.pop()),
                other => path.push(other),
            }
        }
        Self(Arc::new(Directory {
            path,
            settings,
            registration: Mutex::default(),
            unwatchable: Mutex::default(),
            drafts: Mutex::default(),
            warnings: Mutex::default(),
        }))
    }

    /// Does work that waits for the disk or a lock. A few small reads are quicker than this change of threads.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Directory) -> Result<T, StoreError> + Send + Sync + 'static,
    ) -> Result<T, StoreError> {
        let directory = self.0.clone();
        let result = tokio::task::spawn_blocking(move || work(&directory)).await;
        result.map_err(interrupted)?
    }

    /// Like [`blocking`](Self::blocking), but the thread lets go of the remains after it has answered.
    async fn saving(
        &self,
        save: impl FnOnce(&Directory) -> Result<write::Remains, StoreError> + Send + 'static,
    ) -> Result<(), StoreError> {
        let (directory, (reply, answer)) = (self.0.clone(), oneshot::channel());
        tokio::task::spawn_blocking(move || {
            let remains = save(&directory);
            // The caller may end the process next, and the last owner has to remove the spare lock before that.
            drop(directory);
            reply.send(remains.as_ref().map(drop).map_err(Clone::clone))
        });
        answer.await.map_err(interrupted)?
    }
}

#[async_trait]
impl TaskStore for LocalStore {
    fn key(&self) -> String {
        format!("ase:{}", self.0.path.display())
    }

    async fn lifecycle(&self) -> Result<Lifecycle, StoreError> {
        self.0.lifecycle()
    }

    async fn list(&self) -> Result<Vec<Summary>, StoreError> {
        match self.0.few_ids()? {
            Some(ids) => self.summaries(&ids).await,
            None => self.blocking(|directory| directory.list(directory.lifecycle()?)).await,
        }
    }

    async fn load(&self, id: &TaskId) -> Result<Option<Task>, StoreError> {
        let lifecycle = self.0.lifecycle()?;
        if let Some(task) = self.0.load_at_once(id, lifecycle)? {
            return Ok(task);
        }
        let id = id.clone();
        self.blocking(move |directory| directory.load(&id, lifecycle)).await
    }

    async fn save(&self, task: Task, condition: Condition<'_>) -> Result<(), StoreError> {
        match condition {
            Condition::Always => self.saving(|directory| directory.save(task, Condition::Always)).await,
            Condition::Absent => self.saving(|directory| directory.save(task, Condition::Absent)).await,
            Condition::Unchanged(loaded) => {
                let loaded = loaded.clone();
                self.saving(move |directory| directory.save(task, Condition::Unchanged(&loaded))).await
            }
            Condition::Tag(tag) => {
                let tag = tag.to_owned();
                self.saving(move |directory| directory.save(task, Condition::Tag(&tag))).await
            }
        }
    }

    async fn delete(&self, id: &TaskId) -> Result<bool, StoreError> {
        let id = id.clone();
        self.blocking(move |directory| directory.delete(&id)).await
    }

    async fn summaries(&self, ids: &[TaskId]) -> Result<Vec<Summary>, StoreError> {
        let lifecycle = self.0.lifecycle()?;
        if let Some(summaries) = self.0.summaries_at_once(ids, lifecycle)? {
            return Ok(summaries);
        }
        let ids = ids.to_vec();
        self.blocking(move |directory| directory.summaries(ids.into_iter().map(Ok), lifecycle)).await
    }

    async fn attached_file(&self, task: &Task, position: usize) -> Result<Option<Vec<u8>>, StoreError> {
        let Some(name) = task.attached_file(position).map(str::to_owned) else { return Ok(None) };
        self.blocking(move |directory| directory.attached_file(&name)).await
    }

    async fn watch(&self) -> Result<Box<dyn Watch>, StoreError> {
        Ok(Box::new(watch::DirectoryWatch::start(self.clone())))
    }
}

#[async_trait]
impl Revisable for LocalStore {
    async fn revise<T: Send + 'static>(
        &self,
        plan: impl Fn(&mut Revision) -> Result<T, StoreError> + Send + Sync + 'static,
    ) -> Result<T, StoreError> {
        self.blocking(|directory| directory.revise(plan)).await
    }

    async fn read_registration(&self) -> Result<Option<Registration>, StoreError> {
        Ok(self.0.project_file()?.map(|file| file.registration))
    }

    async fn remove_registration(&self) -> Result<bool, StoreError> {
        self.blocking(Directory::unregister).await
    }

    async fn write_file(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        let name = name.to_owned();
        self.blocking(move |directory| directory.attach_file(&name, &content)).await
    }
}

impl Directory {
    fn task_path(&self, id: &TaskId) -> PathBuf {
        self.path.join(format!("TASK-{id}.md"))
    }

    fn warn_once(&self, message: String) {
        if locked(&self.warnings).insert(message.clone()) {
            tracing::warn!("{message}");
        }
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        crate::files::remove_spare_locks();
    }
}

/// The id in the name of a task file.
fn task_id(name: &std::ffi::OsStr) -> Option<TaskId> {
    name.to_str()?.strip_prefix("TASK-")?.strip_suffix(".md")?.parse().ok()
}

fn interrupted(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Unavailable(format!("the task store was interrupted: {cause}"))
}

/// Describes the failure to do something to a file.
fn failed<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> StoreError + 'a {
    move |error| {
        let message = format!("cannot {verb} {}: {error}", path.display());
        match error.kind() {
            io::ErrorKind::InvalidFilename => StoreError::Invalid(message),
            _ => StoreError::Unavailable(message),
        }
    }
}
