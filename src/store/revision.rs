//! The administration of a project, decided once for all back ends that hold the tasks themselves.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use super::{ManagedStore, Purge, Register, Registered, Registration, StoreError, TaskStore};
use crate::task::{Header, IdRequest, IdScheme, Lifecycle, Summary, Task, TaskId};

/// A back end that can change many tasks while it keeps other writers out. That makes it a [`ManagedStore`].
#[async_trait]
pub(super) trait Revisable: TaskStore {
    /// Shows the project to `plan` and carries out what it decides, with no other write in between.
    /// The plan can be asked more than once.
    async fn revise<T: Send + 'static>(
        &self,
        plan: impl Fn(&mut Revision) -> Result<T, StoreError> + Send + Sync + 'static,
    ) -> Result<T, StoreError>;

    async fn read_registration(&self) -> Result<Option<Registration>, StoreError>;

    async fn remove_registration(&self) -> Result<bool, StoreError>;

    async fn write_file(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError>;
}

/// A project as it is, and what is to become of it.
pub(super) struct Revision {
    /// What is registered.
    pub(super) registered: Option<Registration>,
    /// Why the statuses cannot be interpreted, unless the plan settles on a model.
    pub(super) disagreement: Option<StoreError>,
    /// What is in force, and is registered afterwards.
    pub(super) registration: Registration,
    /// In natural order.
    tasks: Vec<Summary>,
    pub(super) rewrites: Vec<Rewrite>,
    pub(super) removals: Vec<TaskId>,
}

/// A new header, and perhaps a new id, for a task.
pub(super) struct Rewrite {
    pub(super) from: TaskId,
    pub(super) to: TaskId,
    header: Header,
}

#[async_trait]
impl<S: Revisable> ManagedStore for S {
    async fn registration(&self) -> Result<Option<Registration>, StoreError> {
        self.read_registration().await
    }

    async fn register(&self, change: Register) -> Result<Registered, StoreError> {
        // Every client of a server asks for this as it connects.
        if change.create_only
            && let Some(now) = self.read_registration().await?
        {
            return Ok(Registered { before: Some(now.clone()), now, converted: Vec::new() });
        }
        self.revise(move |revision| revision.register(change.clone())).await
    }

    async fn unregister(&self) -> Result<bool, StoreError> {
        self.remove_registration().await
    }

    async fn new_id(&self, request: IdRequest) -> Result<(IdScheme, TaskId), StoreError> {
        self.revise(move |revision| revision.new_id(&request)).await
    }

    async fn rename(&self, from: &TaskId, to: &TaskId) -> Result<Vec<TaskId>, StoreError> {
        let (from, to) = (from.clone(), to.clone());
        self.revise(move |revision| revision.rename(&from, &to)).await
    }

    async fn purge(&self, age: Duration, scope: Purge) -> Result<Vec<TaskId>, StoreError> {
        self.revise(move |revision| revision.purge(age, scope)).await
    }

    async fn put_file(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        self.write_file(name, content).await
    }
}

impl Registration {
    /// Keeps a `seq` scheme from giving out this id again, and says whether that took a change.
    pub(super) fn reserve(&mut self, id: &TaskId) -> bool {
        let number = self.id_scheme.number(id).filter(|number| *number > self.sequence_mark);
        number.map(|number| self.sequence_mark = number).is_some()
    }
}

impl Rewrite {
    pub(super) fn apply(&self, task: Task) -> Task {
        Task { id: self.to.clone(), header: self.header.clone(), ..task }
    }
}

impl Revision {
    pub(super) fn new(registered: Option<Registration>, registration: Registration, mut tasks: Vec<Summary>) -> Self {
        tasks.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        Self { registered, disagreement: None, registration, tasks, rewrites: Vec::new(), removals: Vec::new() }
    }

    fn register(&mut self, change: Register) -> Result<Registered, StoreError> {
        let before = self.registered.clone();
        if let Some(before) = before.clone().filter(|_| change.create_only) {
            (self.registration, self.disagreement) = (before, None);
        } else {
            if let Some(lifecycle) = change.lifecycle {
                self.switch(lifecycle)?;
            }
            if let Some(id_scheme) = change.id_scheme {
                self.registration.id_scheme = id_scheme;
            }
        }
        let converted = self.rewrites.iter().map(|rewrite| rewrite.to.clone()).collect();
        Ok(Registered { before, now: self.registration.clone(), converted })
    }

    fn switch(&mut self, new: Lifecycle) -> Result<(), StoreError> {
        let old = std::mem::replace(&mut self.registration.lifecycle, new);
        self.disagreement = None;
        if old == new {
            return Ok(());
        }
        self.require_readable("its status cannot be converted")?;
        for task in &self.tasks {
            if let Some(state) = task.header.get("Status").and_then(|status| old.state(status))
                && old.convert(state, new) != state
            {
                let mut header = task.header.clone();
                header.set("Status", old.convert(state, new).name());
                self.rewrites.push(Rewrite { from: task.id.clone(), to: task.id.clone(), header });
            }
        }
        Ok(())
    }

    fn new_id(&mut self, request: &IdRequest) -> Result<(IdScheme, TaskId), StoreError> {
        let (scheme, stored) = (self.registration.id_scheme.clone(), self.tasks.iter().map(|task| &task.id));
        let id = scheme.next(request, stored, self.registration.sequence_mark).map_err(StoreError::Invalid)?;
        self.registration.reserve(&id);
        Ok((scheme, id))
    }

    fn rename(&mut self, from: &TaskId, to: &TaskId) -> Result<Vec<TaskId>, StoreError> {
        let find = |id: &TaskId| self.tasks.iter().find(|task| task.id == *id);
        let is_epic = find(from).ok_or_else(|| StoreError::Missing(from.clone()))?.is_epic();
        if from == to {
            return Ok(Vec::new());
        } else if find(to).is_some() {
            return Err(StoreError::Exists(to.clone()));
        }
        let (old, new) = (from.as_str(), to.as_str());
        for task in &self.tasks {
            let follows = task.header.list("After").any(|item| item == old);
            let is_member = is_epic && task.header.get("Group") == Some(old);
            if !(follows || is_member || task.id == *from) {
                continue;
            }
            let (mut header, id) = (task.header.clone(), if task.id == *from { to } else { &task.id });
            header.set("Id", id.as_str());
            if follows {
                let items = task.header.list("After").map(|item| if item == old { new } else { item });
                header.set("After", items.collect::<Vec<_>>().join(", "));
            }
            if is_member {
                header.set("Group", new);
            }
            self.rewrites.push(Rewrite { from: task.id.clone(), to: id.clone(), header });
        }
        // The renamed task goes first, so that no task ever names a predecessor that is not there.
        self.rewrites.sort_by_key(|rewrite| rewrite.from != *from);
        self.registration.reserve(from);
        Ok(self.rewrites[1..].iter().map(|rewrite| rewrite.to.clone()).collect())
    }

    fn purge(&mut self, age: Duration, scope: Purge) -> Result<Vec<TaskId>, StoreError> {
        let (now, lifecycle) = (SystemTime::now(), self.registration.lifecycle);
        for task in self.tasks.iter().filter(|task| !task.is_unreadable()) {
            let is_finished = task.header.state(lifecycle).is_some_and(|state| lifecycle.is_finished(state));
            if (is_finished || scope == Purge::All) && now.duration_since(task.saved).is_ok_and(|own| own > age) {
                self.registration.reserve(&task.id);
                self.removals.push(task.id.clone());
            }
        }
        Ok(self.removals.clone())
    }

    fn require_readable(&self, consequence: &str) -> Result<(), StoreError> {
        match self.tasks.iter().find(|task| task.is_unreadable()) {
            Some(task) => Err(StoreError::Invalid(format!("task \"{}\" is unreadable, so {consequence}", task.id))),
            None => Ok(()),
        }
    }
}
