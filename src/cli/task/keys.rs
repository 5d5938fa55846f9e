//! The commands that change one aspect of a task: `status`, `assign` and `request`.

use anyhow::{Result, anyhow, ensure};

use super::Tasks;
use crate::cli::{Context, Run, output};
use crate::project::Project;
use crate::task::request::RequestName;
use crate::task::{DEFAULT_ID, State, Task, TaskId};

#[derive(clap::Args)]
pub(super) struct Status {
    /// The task [default: $ASE_TASK_ID, or "default"]; alone, it needs a ":" after it if it is named like a state
    #[arg(value_name = "ID[:]")]
    id: Option<String>,
    /// The new status
    status: Option<String>,
}

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub(super) struct Assign {
    /// Accepted for the sake of existing scripts; it has no effect
    #[arg(short, long = "session", value_name = "ID")]
    _session: Option<String>,
    /// The task [default: $ASE_TASK_ID, or "default"]
    #[arg(value_name = "ID[:]")]
    id: Option<String>,
    /// A name, "me" or "none"
    who: String,
}

#[derive(clap::Args)]
pub(super) struct Request {
    /// The id of the task
    id: TaskId,
    /// The name of the request, such as "edit"
    name: String,
    /// What is asked for
    #[arg(trailing_var_arg = true)]
    prompt: Vec<String>,
}

impl Run for Status {
    async fn run(self, context: &Context) -> Result<()> {
        let tasks = Tasks::open(context).await?;
        let lifecycle = tasks.store.lifecycle().await?;
        let (id, status) = match (self.id, self.status) {
            (Some(word), None) if lifecycle.state(&word).is_some() => (None, Some(word)),
            both => both,
        };
        let id = chosen_id(context, id.as_deref())?;
        let Some(status) = status else {
            return output::write(tasks.load(&id).await?.header.status(lifecycle) + "\n");
        };
        let state: State = lifecycle.expect_state(&status).map_err(|reason| anyhow!("task: {reason}"))?;
        let change = tasks.update(&id, |task, _| {
            let before = task.header.status(lifecycle);
            task.header.set("Status", state.name());
            Ok(before)
        });
        let before = change.await?;
        tracing::info!("task: set status of \"{id}\" from \"{before}\" to \"{state}\"");
        Ok(())
    }
}

impl Run for Assign {
    async fn run(self, context: &Context) -> Result<()> {
        let (tasks, id) = (Tasks::open(context).await?, chosen_id(context, self.id.as_deref())?);
        let user = ["USER", "LOGNAME"].into_iter().find_map(|name| context.environment.get(name)).unwrap_or("unknown");
        let given = self.who.trim();
        ensure!(
            !given.is_empty() && !given.contains(','),
            "task: expected one assignee, \"me\" or \"none\", found {given:?}"
        );
        ensure!(!given.ends_with(':'), "task: the assignee is missing after {given:?}");
        let who = match given {
            "none" => "",
            "me" => user,
            name => name,
        };
        let change = tasks.update(&id, |task, _| {
            let before = task.header.assignee().to_owned();
            task.header.assign(who);
            Ok(before)
        });
        let before = change.await?;
        let [before, after] = [&before, who].map(|name| if name.is_empty() { "none" } else { name });
        tracing::info!("task: assigned \"{id}\" from \"{before}\" to \"{after}\"");

        let users = &tasks.project.config().users;
        let is_known = users.is_empty() || who.is_empty() || who == user || users.iter().any(|known| known == who);
        if !is_known && !is_at_relay(&tasks.project, who).await {
            tracing::warn!(
                "task: \"{who}\" is not among project.users, so only an agent of that name will take the task"
            );
        }
        Ok(())
    }
}

impl Run for Request {
    async fn run(self, context: &Context) -> Result<()> {
        let name = RequestName::parse(&self.name).map_err(|reason| anyhow!("task: {reason}"))?;
        let tasks = Tasks::open(context).await?;
        let (lifecycle, prompt) = (tasks.store.lifecycle().await?, self.prompt.join(" "));
        let mut added = None;
        let add = |task: &mut Task, maybe_saved: bool| {
            // A save whose answer was lost must not make two requests of one.
            if !(maybe_saved && added.as_ref().is_some_and(|added| task.attachments.contains(added))) {
                name.add(task, &prompt, lifecycle)?;
                added = task.attachments.last().cloned();
            }
            Ok(())
        };
        tasks.update(&self.id, add).await?;
        tracing::info!("task: requested \"{}\" of \"{}\"", self.name, self.id);
        Ok(())
    }
}

/// Whether the project's relay knows an agent of this name. It only spares a warning, so a failure counts as no.
#[cfg(feature = "net")]
async fn is_at_relay(project: &Project, name: &str) -> bool {
    let Ok(Some(client)) = crate::relay::client(project, None) else { return false };
    let agents = crate::relay::presences(&client, &project.config().id.value).await;
    agents.is_ok_and(|agents| agents.iter().any(|presence| presence.agent.name == name))
}

#[cfg(not(feature = "net"))]
async fn is_at_relay(_: &Project, _: &str) -> bool {
    false
}

fn chosen_id(context: &Context, given: Option<&str>) -> Result<TaskId> {
    let id = given.map(|id| id.strip_suffix(':').unwrap_or(id)).or(context.environment.get("ASE_TASK_ID"));
    id.unwrap_or(DEFAULT_ID).parse().map_err(|error| anyhow!("task: {error}"))
}
