//! The commands that administer a project's store.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};

use super::{Tasks, missing};
use crate::cli::{Context, Run, output};
use crate::project::{Project, Scope, Setting};
use crate::store::{self, Purge, Register, Registered, check_project_id};
use crate::task::{IdRequest, IdScheme, Lifecycle, TaskId, parse_age};

#[derive(clap::Args)]
pub(super) struct Delete {
    /// The id of the task
    id: TaskId,
}

#[derive(clap::Args)]
pub(super) struct Rename {
    /// The id that the task has
    old: TaskId,
    /// The id that it is to get
    new: TaskId,
}

#[derive(clap::Args)]
pub(super) struct NewId {
    /// The id to use under the scheme "any"
    #[arg(short, long, value_name = "ID")]
    proposal: Option<String>,
    /// Further ids to avoid, separated by commas
    #[arg(short, long, value_name = "IDS", default_value = "", hide_default_value = true)]
    taken: String,
    /// Also print the scheme and the pattern of its ids
    #[arg(short, long)]
    verbose: bool,
    /// The title of the task
    title: Vec<String>,
}

#[derive(clap::Args)]
pub(super) struct PurgeOld {
    /// Delete unfinished tasks too
    #[arg(long)]
    all: bool,
    /// The time since the last save: a number and h, d, m (30 days) or y
    #[arg(default_value = "31d", value_parser = parse_age)]
    age: Duration,
}

#[derive(clap::Args)]
pub(super) struct SwitchLifecycle {
    /// solo, team or enterprise; the status of every task is converted, which can lose detail
    name: Option<Lifecycle>,
}

#[derive(clap::Args)]
pub(super) struct SwitchIdScheme {
    #[arg(help = "slug[:<words>], seq[:<template>] or any")]
    scheme: Option<IdScheme>,
}

#[derive(clap::Args)]
pub(super) struct CopyProject {
    /// The id of the project on a server or in a database [default: project.id]
    #[arg(long, value_name = "ID")]
    project: Option<String>,
    /// The store to read, such as ase:./.ase/task; it is left as it is
    #[arg(value_name = "FROM-URL")]
    from: String,
    /// The store to write
    #[arg(value_name = "TO-URL")]
    to: String,
}

impl Run for Delete {
    async fn run(self, context: &Context) -> Result<()> {
        ensure!(Tasks::open(context).await?.store.delete(&self.id).await?, missing(&self.id));
        tracing::info!("task: deleted \"{}\"", self.id);
        Ok(())
    }
}

impl Run for Rename {
    async fn run(self, context: &Context) -> Result<()> {
        rename(&Tasks::open(context).await?, &self.old, &self.new).await
    }
}

pub(super) async fn rename(tasks: &Tasks, old: &TaskId, new: &TaskId) -> Result<()> {
    let others = tasks.store.rename(old, new).await.map_err(|error| anyhow!("task: {error}"))?;
    tracing::info!("task: renamed \"{old}\" to \"{new}\" (and updated {} that named it)", count(others.len()));
    tasks.warn_unless_conforming(new).await
}

impl Run for NewId {
    async fn run(self, context: &Context) -> Result<()> {
        let taken = self.taken.split(',').map(str::trim).filter(|id| !id.is_empty()).map(str::parse);
        let taken = taken.collect::<Result<_, _>>().map_err(|error| anyhow!("task: --taken: {error}"))?;
        let request = IdRequest { title: self.title.join(" "), proposal: self.proposal.unwrap_or_default(), taken };
        let (scheme, id) = Tasks::open(context).await?.store.new_id(request).await?;
        if self.verbose {
            output::line(format_args!("scheme: {scheme}\nid:     {id}\nmatch:  {}", scheme.pattern()))
        } else {
            output::line(id)
        }
    }
}

impl Run for PurgeOld {
    async fn run(self, context: &Context) -> Result<()> {
        let scope = if self.all { Purge::All } else { Purge::Finished };
        let purged = Tasks::open(context).await?.store.purge(self.age, scope).await?;
        let ids = purged.iter().map(TaskId::as_str).collect::<Vec<_>>().join(", ");
        tracing::info!("task: purged {}{}{ids}", count(purged.len()), if ids.is_empty() { "" } else { ": " });
        Ok(())
    }
}

impl Run for SwitchLifecycle {
    async fn run(self, context: &Context) -> Result<()> {
        let tasks = Tasks::open(context).await?;
        let Some(lifecycle) = self.name else { return output::line(tasks.store.lifecycle().await?) };
        let change = Register { lifecycle: Some(lifecycle), ..Register::default() };
        let configured = &tasks.project.config().lifecycle;
        let converted = switch(&tasks, change, "project.task.lifecycle", configured, &lifecycle).await?.converted;
        tracing::info!("task: the lifecycle model is \"{lifecycle}\" (converted {})", count(converted.len()));
        Ok(())
    }
}

impl Run for SwitchIdScheme {
    async fn run(self, context: &Context) -> Result<()> {
        let tasks = Tasks::open(context).await?;
        let Some(scheme) = self.scheme else { return output::line(tasks.id_scheme().await?) };
        let change = Register { id_scheme: Some(scheme.clone()), ..Register::default() };
        switch(&tasks, change, "project.task.idscheme", &tasks.project.config().id_scheme, &scheme).await?;
        tracing::info!("task: the id scheme is \"{scheme}\"");
        Ok(())
    }
}

/// Changes the registration and, for a local store, the configuration that must agree with it.
async fn switch<T: PartialEq + ToString>(
    tasks: &Tasks,
    change: Register,
    key: &str,
    configured: &Setting<T>,
    value: &T,
) -> Result<Registered> {
    if !tasks.is_local() {
        return Ok(tasks.store.register(change).await?);
    } else if configured.scope == Scope::Override && configured.value != *value {
        bail!("task: {} outranks the project's configuration, so change it there first", configured.origin);
    }
    // The edit comes first because it can be refused, and the tasks are then still as they were.
    let edit = tasks.project.edit_config(key, &value.to_string())?;
    let registered = tasks.store.register(change).await?;
    edit.save()?;
    Ok(registered)
}

impl Run for CopyProject {
    async fn run(self, context: &Context) -> Result<()> {
        let mut options = Project::discover(&context.dir, &context.environment)?.open_options();
        if let Some(project) = self.project {
            check_project_id(&project).map_err(|reason| anyhow!("task: --project: {reason}"))?;
            (options.settings.project, options.is_project_explicit) = (project, true);
        }
        let (from, to) = (Setting::given(self.from, "<from-url>"), Setting::given(self.to, "<to-url>"));
        // The source says what the project is like, even if it is not the configured one.
        if let Some(registered) = store::open(&from, &options).await?.registration().await? {
            (options.settings.lifecycle, options.settings.id_scheme) = (registered.lifecycle, registered.id_scheme);
        }
        let (from, to) = (store::open(&from, &options).await?, store::open(&to, &options).await?);
        let copied = store::copy(&*from, &*to).await.map_err(|error| anyhow!("task: {error}"))?;
        tracing::info!("task: copied {} from {} to {}, and verified their tags", count(copied), from.key(), to.key());
        Ok(())
    }
}

fn count(tasks: usize) -> String {
    format!("{tasks} {}", if tasks == 1 { "task" } else { "tasks" })
}
