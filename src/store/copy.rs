//! Copies a project from one store to another.

use futures::stream::{self, StreamExt, TryStreamExt};

use super::{Condition, ManagedStore, Register, Registration, StoreError, admit};
use crate::task::{Attachment, IdRequest, Lifecycle, Task, TaskId};

/// How many tasks are under way at once, so that a distant store is kept busy.
const CONCURRENCY: usize = 16;

/// Copies the registration, the tasks and their attached files, and returns the number of tasks.
///
/// Nothing is written unless every task can be copied, and no task of the target is ever replaced. In the end each
/// task is read from both stores and compared by its full tag. A copy that was cut short can be run again.
pub async fn copy(from: &dyn ManagedStore, to: &dyn ManagedStore) -> Result<usize, StoreError> {
    let copier = Copier { from, to, lifecycle: from.lifecycle().await? };
    let ids = copier.ids().await?;
    if from.key() == to.key() {
        return Err(StoreError::Invalid(format!("both URLs name the store {}", from.key())));
    } else if ids.is_empty() {
        return Err(StoreError::Invalid(format!("the store {} has no tasks", from.key())));
    }
    each(&ids, |id| copier.check(id)).await?;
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

    async fn check(&self, id: &TaskId) -> Result<(), StoreError> {
        let task = self.original(id).await?;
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
        for position in 0..task.attachments.len() {
            if let Some(name) = task.attached_file(position)
                && let Some(content) = self.from.attached_file(&task, position).await?
            {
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

fn changed(id: &TaskId) -> StoreError {
    StoreError::Invalid(format!("task \"{id}\" differs between the stores; stop all that write to them while you copy"))
}
