//! The commands that handle a whole task as text: `load`, `view`, `save` and `edit`.

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, anyhow, bail, ensure};

use super::Tasks;
use crate::cli::{Context, Run, output};
use crate::store::{Condition, MAX_TASK_BYTES, StoreError};
use crate::task::{Task, TaskId};

#[derive(clap::Args)]
pub(super) struct Load {
    /// The id of the task
    id: TaskId,
}

#[derive(clap::Args)]
pub(super) struct View {
    /// The id of the task
    id: TaskId,
}

#[derive(clap::Args)]
pub(super) struct Save {
    /// Fail if the task exists
    #[arg(short, long)]
    create: bool,
    /// The id of the task, whatever the text says
    id: TaskId,
}

#[derive(clap::Args)]
pub(super) struct Edit {
    /// The id of the task; to change its "Id:" line renames it
    id: TaskId,
}

impl Run for Load {
    async fn run(self, context: &Context) -> Result<()> {
        let task = Tasks::open(context).await?.store.load(&self.id).await?;
        output::write(task.as_ref().map(Task::text).unwrap_or_default())
    }
}

impl Run for View {
    async fn run(self, context: &Context) -> Result<()> {
        let text = Tasks::open(context).await?.load(&self.id).await?.text();
        if !io::stdout().is_terminal() {
            return output::write(text);
        }
        let pager = context.environment.get("PAGER").unwrap_or("more");
        let mut child = shell(context, pager).stdin(Stdio::piped()).spawn().context("task: cannot start the pager")?;
        // The reader may quit before the end.
        let _ = child.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
        let status = child.wait()?;
        ensure!(status.success(), "task: the pager {pager:?} failed ({status})");
        Ok(())
    }
}

impl Run for Save {
    async fn run(self, context: &Context) -> Result<()> {
        let (tasks, id) = (Tasks::open(context).await?, &self.id);
        let text = read_text(io::stdin().lock()).context("task: cannot read the standard input")?;
        let stored = tasks.store.load(id).await?;
        let task = parse(&tasks, id, &text, stored.as_ref()).await?;
        match tasks.store.save(task, if self.create { Condition::Absent } else { Condition::Always }).await {
            Err(StoreError::Conflict(_)) if self.create => bail!("task: task \"{id}\" already exists"),
            result => result?,
        }
        tracing::info!("task: saved \"{id}\"");
        if stored.is_none() {
            tasks.warn_unless_conforming(id).await?;
        }
        Ok(())
    }
}

impl Run for Edit {
    async fn run(self, context: &Context) -> Result<()> {
        let (tasks, id) = (Tasks::open(context).await?, &self.id);
        let stored = tasks.store.load(id).await?;
        let before = match &stored {
            Some(stored) => stored.text(),
            None => Task::parse(id.clone(), "#   TASK: \n", tasks.store.lifecycle().await?)?.text(),
        };
        let folder =
            tempfile::Builder::new().prefix("ase-").tempdir().context("task: cannot create a temporary copy")?;
        let file = folder.path().join(format!("TASK-{id}.md"));
        std::fs::write(&file, &before).context("task: cannot create a temporary copy")?;

        let result = edit(context, &tasks, id, stored.as_ref(), &file, &before).await;
        if result.is_err() && std::fs::read(&file).is_ok_and(|after| after != before.as_bytes()) {
            let _ = folder.keep();
            return result.map_err(|error| anyhow!("{error:#}\nyour text is kept in {}", file.display()));
        }
        result
    }
}

async fn edit(
    context: &Context,
    tasks: &Tasks,
    id: &TaskId,
    stored: Option<&Task>,
    file: &Path,
    before: &str,
) -> Result<()> {
    let editor = ["EDITOR", "VISUAL"].into_iter().find_map(|name| context.environment.get(name)).unwrap_or("vi");
    let status =
        shell(context, &format!("{editor} \"$1\"")).arg(file).status().context("task: cannot start the editor")?;
    ensure!(status.success(), "task: the editor {editor:?} failed ({status})");
    let text = read_text(std::fs::File::open(file)?).context("task: cannot read the edited text")?;
    if text == before {
        tracing::info!("task: left \"{id}\" unchanged");
        return Ok(());
    }

    let new_id: TaskId = Task::declared_id(&text).map_or(Ok(id.clone()), |id| id.parse())?;
    if new_id != *id && tasks.store.load(&new_id).await?.is_some() {
        bail!("task: {}", StoreError::Exists(new_id));
    }
    // With the entity tag, usage that was booked meanwhile is no conflict.
    let tag = stored.map(Task::entity_tag);
    let task = parse(tasks, id, &text, stored).await?;
    tasks.store.save(task, tag.as_deref().map_or(Condition::Absent, Condition::Tag)).await?;
    tracing::info!("task: saved \"{id}\"");
    if new_id != *id {
        super::manage::rename(tasks, id, &new_id).await?;
    }
    Ok(())
}

async fn parse(tasks: &Tasks, id: &TaskId, text: &str, stored: Option<&Task>) -> Result<Task> {
    let named = || format!("task \"{id}\"");
    let mut task = Task::parse(id.clone(), text, tasks.store.lifecycle().await?).with_context(named)?;
    task.restore_elided(stored).with_context(named)?;
    task.doubts().iter().for_each(|doubt| tracing::warn!("task \"{id}\": {doubt}"));
    Ok(task)
}

fn read_text(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(MAX_TASK_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_TASK_BYTES, "it is larger than {} MiB", MAX_TASK_BYTES >> 20);
    // A pipe whose first command failed must not wipe a task.
    ensure!(!bytes.trim_ascii().is_empty(), "it is empty");
    String::from_utf8(bytes).map_err(|_| anyhow!("it is not UTF-8 text"))
}

/// A command line of the user's, which stays in the foreground of the terminal. Further arguments are `$1` and on.
fn shell(context: &Context, script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "sh"]).env_clear().envs(context.environment.iter());
    command
}
