//! Changes task files, under the lock that all writers of the directory share.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path};
use std::time::Duration;

use super::read::Content;
use super::{Directory, failed, registration, task_id};
use crate::files::{Access, DirectoryLock, Draft, existing, sync_directory, write_atomically};
use crate::store::open::resolve;
use crate::store::revision::{Revision, Rewrite};
use crate::store::{Condition, StoreError, admit, locked};
use crate::task::{Lifecycle, Task, TaskId};

/// How often a save starts over because the file or the lock changed under it.
const ATTEMPTS: usize = 100;
/// A draft of this age belongs to no living process.
const ABANDONED: Duration = Duration::from_secs(3600);

/// The file that a save has replaced, still open. The system frees a file as it is closed, which on some
/// disks takes as long as a write, and no one needs to wait for that.
pub(super) type Remains = Option<File>;

/// The lock beside the store's path and, if that path is a link, also the one beside the directory itself. Other
/// implementations know only the first, but writers that come by different links meet only at the second.
struct StoreLock(Vec<DirectoryLock>);

impl StoreLock {
    fn acquire(dir: &Path, acquire: fn(&Path) -> io::Result<DirectoryLock>) -> Result<Self, StoreError> {
        let paths = [dir.to_owned()].into_iter().chain(dir.is_symlink().then(|| dir.canonicalize().ok()).flatten());
        paths.map(|path| acquire(&path).map_err(failed("lock", &path))).collect::<Result<_, _>>().map(Self)
    }

    fn verify(&self) -> io::Result<()> {
        self.0.iter().try_for_each(DirectoryLock::verify)
    }
}

impl Directory {
    /// Waits for the disk only outside the lock, so that the saves of different tasks overlap. Under the lock, it
    /// checks that the file is still the one that the save was decided on, and renames.
    pub(super) fn save(&self, task: Task, condition: Condition<'_>) -> Result<Remains, StoreError> {
        let path = self.task_path(&task.id);
        for _ in 0..ATTEMPTS {
            let (lifecycle, before) = (self.lifecycle()?, self.content(&task.id)?);
            let stored = before.as_ref().map(|before| self.parse(&task.id, &before.bytes, lifecycle)).transpose()?;
            let text = admit(task.clone(), stored.as_ref(), condition, lifecycle)?.text;
            let draft = Draft::write(&path, text.as_bytes(), Access::Usual).map_err(failed("write", &path))?;

            let lock = StoreLock::acquire(&self.path, DirectoryLock::acquire_briefly)?;
            let file = self.project_file()?;
            let registration = self.in_force(file.as_ref());
            if registration.lifecycle != lifecycle || self.content(&task.id)? != before || lock.verify().is_err() {
                continue;
            }
            if file.as_ref().is_none_or(|file| file.registration != registration) {
                self.register(file.as_ref(), &registration)?;
                // That waited for the disk, so all is checked again.
                continue;
            }
            let remains = before.and_then(|_| File::open(&path).ok());
            let dir = draft.publish().map_err(failed("write", &path))?;
            drop(lock);
            self.remove_abandoned_drafts();
            return sync_directory(&dir).map(|()| remains).map_err(failed("write", &path));
        }
        Err(StoreError::Unavailable(format!("cannot write {}: others keep changing it", path.display())))
    }

    pub(super) fn delete(&self, id: &TaskId) -> Result<bool, StoreError> {
        self.lifecycle()?;
        let path = self.task_path(id);
        if !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            return Ok(false);
        }
        let (lock, file) = self.decide(|| self.project_file())?;
        let mut registration = self.in_force(file.as_ref());
        if registration.reserve(id) {
            self.register(file.as_ref(), &registration)?;
        }
        let existed = remove(&lock, &path)?;
        sync_directory(&self.path).map_err(failed("delete", &path))?;
        Ok(existed)
    }

    pub(super) fn revise<T>(&self, plan: impl Fn(&mut Revision) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let (lock, (file, revision, drafts, result)) = self.decide(|| {
            let file = self.project_file()?;
            let registration = self.in_force(file.as_ref());
            let (lifecycle, disagreement) = (registration.lifecycle, self.disagreement(&registration));
            let registered = file.as_ref().map(|file| file.registration.clone());
            let mut revision = Revision::new(registered, registration, self.list(lifecycle)?);
            revision.disagreement = disagreement.clone();
            let result = plan(&mut revision).map_err(|error| disagreement.unwrap_or(error))?;
            revision.disagreement.take().map_or(Ok(()), Err)?;
            // Whatever can fail for want of space or a readable file does so before the first task changes.
            let prepare = |rewrite| self.prepare(rewrite, lifecycle);
            let drafts = revision.rewrites.iter().map(prepare).collect::<Result<Vec<_>, _>>()?;
            Ok((file, revision, drafts, result))
        })?;
        // Numbers are reserved before their tasks go. A new model is registered only after the tasks follow it, so
        // that a switch that was cut short is completed by running it again.
        let is_switch = revision.registration.lifecycle != self.in_force(file.as_ref()).lifecycle;
        if !is_switch {
            self.register(file.as_ref(), &revision.registration)?;
        }
        let mut dirs = BTreeSet::from([self.path.clone()]);
        for (rewrite, draft) in revision.rewrites.iter().zip(drafts) {
            let path = self.task_path(&rewrite.from);
            dirs.insert(lock.verify().and_then(|()| draft.publish()).map_err(failed("write", &path))?);
            // Renaming the file, not writing a second one, keeps a link a link and the task in one place.
            if rewrite.from != rewrite.to {
                fs::rename(&path, self.task_path(&rewrite.to)).map_err(failed("rename", &path))?;
            }
        }
        for id in &revision.removals {
            remove(&lock, &self.task_path(id))?;
        }
        dirs.iter().try_for_each(|dir| existing(sync_directory(dir)).map(drop).map_err(failed("write", dir)))?;
        if is_switch {
            self.register(file.as_ref(), &revision.registration)?;
        }
        Ok(result)
    }

    pub(super) fn unregister(&self) -> Result<bool, StoreError> {
        let path = self.project_path();
        if !path.exists() {
            return Ok(false);
        }
        let existed = remove(&self.decide(|| Ok(()))?.0, &path)?;
        sync_directory(&self.path).map_err(failed("delete", &path))?;
        Ok(existed)
    }

    pub(super) fn attach_file(&self, name: &str, content: &[u8]) -> Result<(), StoreError> {
        let path = self.path.join(name);
        let is_plain =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let is_ours = path.file_name().is_none_or(|name| name == registration::FILE_NAME || task_id(name).is_some());
        if !is_plain || is_ours || !resolve(&path).starts_with(resolve(&self.path)) {
            return Err(StoreError::Invalid(format!("{name:?} cannot be an attached file in {}", self.path.display())));
        }
        write_atomically(&path, content, Access::Usual).map_err(failed("write", &path))
    }

    fn prepare(&self, rewrite: &Rewrite, lifecycle: Lifecycle) -> Result<Draft, StoreError> {
        let (path, target) = (self.task_path(&rewrite.from), self.task_path(&rewrite.to));
        let Content { bytes, stamp } = self.content(&rewrite.from)?.ok_or(StoreError::Missing(rewrite.from.clone()))?;
        // A file system that ignores letter case finds a task under an id that the listing does not have.
        let other = existing(target.metadata()).map_err(failed("write", &target))?;
        if rewrite.from != rewrite.to
            && other.is_some_and(|file| file.len() > 0 && super::file::Stamp::of(&file) != stamp)
        {
            return Err(StoreError::Exists(rewrite.to.clone()));
        }
        let text = rewrite.apply(self.parse(&rewrite.from, &bytes, lifecycle)?).text();
        Draft::write(&path, text.as_bytes(), Access::Usual).map_err(failed("write", &path))
    }

    /// Makes a decision under the lock, and returns both. If the lock was lost meanwhile, the decision is made anew.
    fn decide<T>(&self, decide: impl Fn() -> Result<T, StoreError>) -> Result<(StoreLock, T), StoreError> {
        loop {
            let lock = StoreLock::acquire(&self.path, DirectoryLock::acquire)?;
            let decision = decide()?;
            match lock.verify() {
                Ok(()) => return Ok((lock, decision)),
                Err(error) => tracing::warn!("{error}, so the change starts over"),
            }
        }
    }

    fn remove_abandoned_drafts(&self) {
        for draft in std::mem::take(&mut *locked(&self.drafts)) {
            let modified = draft.symlink_metadata().and_then(|file| file.modified());
            if modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > ABANDONED)) {
                let _ = fs::remove_file(draft);
            }
        }
    }
}

fn remove(lock: &StoreLock, path: &Path) -> Result<bool, StoreError> {
    let removed = lock.verify().and_then(|()| existing(fs::remove_file(path)));
    Ok(removed.map_err(failed("delete", path))?.is_some())
}
