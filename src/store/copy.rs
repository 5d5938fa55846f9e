//! Copies a project from one store to another.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::try_join_all;
use futures::stream::{self, StreamExt, TryStreamExt};

use super::{Condition, ManagedStore, Register, Registration, StoreError, admit};
use crate::task::{Attachment, IdRequest, Lifecycle, Task, TaskId};

/// How many tasks are under way at once, so that a distant store is kept busy.
const CONCURRENCY: usize = 16;

/// Copies the registration, the tasks and their attached files, and returns the number of tasks.
///
/// Nothing is written unless every task can be copied, and no task of the target is ever replaced, nor a file that one
/// attaches. In the end each task is read from both stores and compared by its full tag. A copy that was cut short can
/// be run again.
pub async fn copy(from: &dyn ManagedStore, to: &dyn ManagedStore) -> Result<usize, StoreError> {
    let copier = Copier { from, to, lifecycle: from.lifecycle().await? };
    let ids = copier.ids().await?;
    if from.key() == to.key() {
        return Err(StoreError::Invalid(format!("both URLs name the store {}", from.key())));
    } else if ids.is_empty() {
        return Err(StoreError::Invalid(format!("the store {} has no tasks", from.key())));
    }
    let files = copier.files_of_target().await?;
    each(&ids, |id| copier.check(id, &files)).await?;
    let source = from.registration().await?;
    copier.register(source.as_ref()).await?;
    each(&ids, |id| copier.transfer(id)).await?;
    if let Some(source) = source {
        copier.carry_sequence_mark(&source, &ids).await?;
    }
    each(&copier.ids().await?, |id| copier.verify(id)).await?;
    Ok(ids.len())
}

async fn each<'a, F: Future<Output = Result<(), StoreError>>>(
    ids: &'a [TaskId],
    work: impl FnMut(&'a TaskId) -> F,
) -> Result<(), StoreError> {
    stream::iter(ids).map(work).buffered(CONCURRENCY).try_collect().await
}

type Files = HashMap<String, (Arc<Task>, usize)>;

struct Copier<'a> {
    from: &'a dyn ManagedStore,
    to: &'a dyn ManagedStore,
    lifecycle: Lifecycle,
}

impl Copier<'_> {
    async fn ids(&self) -> Result<Vec<TaskId>, StoreError> {
        let mut ids: Vec<_> = self.from.list().await?.into_iter().map(|task| task.id).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    /// The task of the source, as any store would save it.
    async fn original(&self, id: &TaskId) -> Result<Task, StoreError> {
        let mut task = self.from.load(id).await?.ok_or_else(|| changed(id))?;
        task.normalise(self.lifecycle).map_err(|error| StoreError::Invalid(format!("task \"{id}\": {error}")))?;
        Ok(task)
    }

    /// The names of the files that the target's tasks attach, each with a task and a position at which to read it.
    async fn files_of_target(&self) -> Result<Files, StoreError> {
        let (present, mut files) = (self.to.list().await?, Files::new());
        let readable: Vec<_> = present.into_iter().filter(|task| !task.is_unreadable()).map(|task| task.id).collect();
        for ids in readable.chunks(CONCURRENCY) {
            for task in try_join_all(ids.iter().map(|id| self.to.load(id))).await?.into_iter().flatten().map(Arc::new) {
                files.extend(attached_files(&task).map(|(at, name)| (name.to_owned(), (task.clone(), at))));
            }
        }
        Ok(files)
    }

    async fn check(&self, id: &TaskId, files: &Files) -> Result<(), StoreError> {
        let task = self.original(id).await?;
        for (position, name) in attached_files(&task) {
            if let Some((owner, at)) = files.get(name)
                && let Some(theirs) = self.to.attached_file(owner, *at).await?
                && self.from.attached_file(&task, position).await?.is_some_and(|ours| ours != theirs)
            {
                let (key, owner) = (self.to.key(), &owner.id);
                return Err(StoreError::Invalid(format!(
                    "task \"{id}\" attaches the file {name:?}, but task \"{owner}\" in {key} has another of that name"
                )));
            }
        }
        // A copy that was cut short can have left a task without its usage.
        let is_ours = |found: &Task| {
            found.full_tag() == task.full_tag()
                || (found.entity_tag() == task.entity_tag() && !found.attachments.iter().any(Attachment::is_usage))
        };
        if self.to.load(id).await?.is_some_and(|found| !is_ours(&found)) {
            return Err(StoreError::Invalid(format!(
                "the store {} already has a different task \"{id}\"",
                self.to.key()
            )));
        }
        admit(task, None, Condition::Absent, self.lifecycle).map(drop)
    }

    async fn register(&self, source: Option<&Registration>) -> Result<(), StoreError> {
        let model = self.to.registration().await?.map_or(self.lifecycle, |target| target.lifecycle);
        if model != self.lifecycle && !self.to.list().await?.is_empty() {
            let (key, own) = (self.to.key(), self.lifecycle);
            return Err(StoreError::Invalid(format!("the tasks in {key} follow the \"{model}\" model, not \"{own}\"")));
        }
        let id_scheme = source.map(|source| source.id_scheme.clone());
        self.to.register(Register { lifecycle: Some(self.lifecycle), id_scheme, create_only: false }).await.map(drop)
    }

    async fn transfer(&self, id: &TaskId) -> Result<(), StoreError> {
        let task = self.original(id).await?;
        for (position, name) in attached_files(&task) {
            if let Some(content) = self.from.attached_file(&task, position).await? {
                self.to.put_file(name, content).await?;
            }
        }
        match self.to.save(task.clone(), Condition::Absent).await {
            Ok(()) | Err(StoreError::Conflict(_)) => {}
            Err(error) => return Err(error),
        }
        // Only a save over a known version may write the usage.
        if task.attachments.iter().any(Attachment::is_usage)
            && let Some(found) = self.to.load(id).await?
            && found != task
            && found.entity_tag() == task.entity_tag()
        {
            self.to.save(task, Condition::Unchanged(&found)).await?;
        }
        Ok(())
    }

    /// Keeps the numbers of deleted tasks from being given out again, in the one way that every store offers.
    async fn carry_sequence_mark(&self, source: &Registration, ids: &[TaskId]) -> Result<(), StoreError> {
        let (scheme, mark) = (&source.id_scheme, source.sequence_mark);
        let target_mark = self.to.registration().await?.map_or(0, |target| target.sequence_mark);
        if mark > ids.iter().filter_map(|id| scheme.number(id)).fold(target_mark, u64::max)
            && let Some(previous) = scheme.numbered(mark - 1)
        {
            self.to.new_id(IdRequest { taken: vec![previous], ..IdRequest::default() }).await?;
        }
        Ok(())
    }

    async fn verify(&self, id: &TaskId) -> Result<(), StoreError> {
        let (original, copy) = tokio::try_join!(self.original(id), self.to.load(id))?;
        if copy.is_some_and(|copy| copy.full_tag() == original.full_tag()) { Ok(()) } else { Err(changed(id)) }
    }
}

/// The positions of the attachments that name a file, with those names.
fn attached_files(task: &Task) -> impl Iterator<Item = (usize, &str)> {
    (0..task.attachments.len()).filter_map(|position| Some((position, task.attached_file(position)?)))
}

fn changed(id: &TaskId) -> StoreError {
    StoreError::Invalid(format!("task \"{id}\" differs between the stores; stop all that write to them while you copy"))
}
