//! `ase task`: reads and changes the tasks of a project, in whatever store they are.

mod keys;
mod list;
mod manage;
mod text;

use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::{Context, Run};
use crate::project::Project;
use crate::store::{Catalog, ManagedStore};
use crate::task::{IdScheme, Task, TaskId};

/// Manage tasks
#[derive(clap::Args)]
pub(super) struct TaskCommand {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the tasks
    List(list::List),
    /// Print a task, or nothing if there is none
    Load(text::Load),
    /// Show a task in $PAGER
    View(text::View),
    /// Save a task from the standard input
    Save(text::Save),
    /// Edit or create a task in $EDITOR
    Edit(text::Edit),
    /// Print or set the status of a task
    Status(keys::Status),
    /// Assign a task to a person or an agent
    Assign(keys::Assign),
    /// Attach a request for an agent to a task
    Request(keys::Request),
    /// Delete a task
    Delete(manage::Delete),
    /// Give a task another id, in the tasks that name it too
    Rename(manage::Rename),
    /// Print an id for a new task
    Newid(manage::NewId),
    /// Delete old finished tasks
    Purge(manage::PurgeOld),
    /// Print or switch the lifecycle model
    Lifecycle(manage::SwitchLifecycle),
    /// Print or switch the id scheme
    Idscheme(manage::SwitchIdScheme),
    /// Copy a project to another store, and verify the copy
    Copy(manage::CopyProject),
    /// Run the server that shares tasks between machines
    Store(super::service::StoreCommand),
}

impl Run for TaskCommand {
    async fn run(self, context: &Context) -> Result<()> {
        match self.action {
            Action::List(command) => command.run(context).await,
            Action::Load(command) => command.run(context).await,
            Action::View(command) => command.run(context).await,
            Action::Save(command) => command.run(context).await,
            Action::Edit(command) => command.run(context).await,
            Action::Status(command) => command.run(context).await,
            Action::Assign(command) => command.run(context).await,
            Action::Request(command) => command.run(context).await,
            Action::Delete(command) => command.run(context).await,
            Action::Rename(command) => command.run(context).await,
            Action::Newid(command) => command.run(context).await,
            Action::Purge(command) => command.run(context).await,
            Action::Lifecycle(command) => command.run(context).await,
            Action::Idscheme(command) => command.run(context).await,
            Action::Copy(command) => command.run(context).await,
            Action::Store(command) => command.run(context).await,
        }
    }
}

/// The project of the current directory, with its store.
struct Tasks {
    project: Project,
    store: Arc<dyn ManagedStore>,
}

impl Tasks {
    async fn open(context: &Context) -> Result<Self> {
        let project = Project::discover(&context.dir, &context.environment)?;
        Ok(Self { store: project.open_managed_store().await?, project })
    }

    async fn load(&self, id: &TaskId) -> Result<Task> {
        self.store.load(id).await?.ok_or_else(|| missing(id))
    }

    /// Changes a task, again after each conflict. A change that fails must leave the task as it was.
    ///
    /// Its second argument says whether an earlier attempt may have been saved although it failed.
    async fn update<T>(&self, id: &TaskId, change: impl FnMut(&mut Task, bool) -> Result<T, String>) -> Result<T> {
        let result = Catalog::new(self.store.clone()).update(id, None, change).await?;
        result.ok_or_else(|| missing(id))?.map_err(|reason| anyhow!("task: {reason}"))
    }

    /// Whether the store is a directory. That follows the configuration, while a shared store has the last word.
    fn is_local(&self) -> bool {
        self.store.key().strip_prefix("ase:").is_some_and(|path| !path.starts_with("//"))
    }

    async fn id_scheme(&self) -> Result<IdScheme> {
        let registered = if self.is_local() { None } else { self.store.registration().await? };
        Ok(registered.map_or_else(|| self.project.config().id_scheme.value.clone(), |registered| registered.id_scheme))
    }

    async fn warn_unless_conforming(&self, id: &TaskId) -> Result<()> {
        let scheme = self.id_scheme().await?;
        if !scheme.conforms(id) {
            tracing::warn!("task: id \"{id}\" does not conform to the id scheme \"{scheme}\"");
        }
        Ok(())
    }
}

fn missing(id: &TaskId) -> anyhow::Error {
    anyhow!("task: no task \"{id}\"")
}
