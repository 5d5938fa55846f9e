//! Runs a whole agent on a task store, a tool and hooks that are all written here. It never starts V8.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use ase_host::definition::{Definition, LoadOptions, Overrides, Source};
use ase_host::engine::{Agent, AgentOptions};
use ase_host::hooks::{Context, Hook, HookResult, HookTask, Hooks, Readiness};
use ase_host::project::Project;
use ase_host::store::{Condition, StoreError, TaskStore, admit};
use ase_host::task::{Lifecycle, Summary, Task, TaskId};
use ase_host::tool::{Exit, Invocation, Prompt, Tool, ToolEvent};
use ase_host::{CancellationToken, Environment, async_trait};
use tokio::sync::Mutex;

/// Tasks in a map. A database would hold the lock, and do the check and the write, in a transaction.
#[derive(Default)]
struct Shelf(Mutex<HashMap<TaskId, (Task, SystemTime)>>);

#[async_trait]
impl TaskStore for Shelf {
    fn key(&self) -> String {
        "shelf".into()
    }

    async fn lifecycle(&self) -> Result<Lifecycle, StoreError> {
        Ok(Lifecycle::Solo)
    }

    async fn list(&self) -> Result<Vec<Summary>, StoreError> {
        Ok(self.0.lock().await.values().map(|(task, saved)| task.summary(*saved)).collect())
    }

    async fn load(&self, id: &TaskId) -> Result<Option<Task>, StoreError> {
        Ok(self.0.lock().await.get(id).map(|(task, _)| task.clone()))
    }

    async fn save(&self, task: Task, condition: Condition<'_>) -> Result<(), StoreError> {
        let mut tasks = self.0.lock().await;
        let stored = tasks.get(&task.id).map(|(stored, _)| stored);
        let task = admit(task, stored, condition, Lifecycle::Solo)?.task;
        tasks.insert(task.id.clone(), (task, SystemTime::now()));
        Ok(())
    }

    async fn delete(&self, id: &TaskId) -> Result<bool, StoreError> {
        Ok(self.0.lock().await.remove(id).is_some())
    }
}

/// Judges whether its prompt reads the same backwards.
struct Mirror;

#[async_trait]
impl Tool for Mirror {
    fn name(&self) -> &str {
        "mirror"
    }

    async fn run(&self, invocation: &Invocation<'_>, report: &mut (dyn FnMut(ToolEvent) + Send)) -> Exit {
        let Prompt::Text { text } = invocation.prompt else { return Exit::Failed("it has no skills".into()) };
        let verdict = if text.chars().rev().eq(text.chars()) { "YES" } else { "NO" };
        report(ToolEvent::Output(format!("PALINDROME: {verdict}")));
        Exit::Code(0)
    }
}

struct OneWordOnly;

#[async_trait]
impl Hooks for OneWordOnly {
    fn defines(&self, hook: Hook) -> bool {
        hook == Hook::Ready
    }

    async fn ready(&self, task: &HookTask, _: &Context) -> HookResult<Readiness> {
        Ok(if task.title.contains(' ') { Readiness::Wait("a title of one word".into()) } else { Readiness::Ready })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    let store = Arc::new(Shelf::default());
    for (id, title) in [("a", "level"), ("b", "lever"), ("c", "two words")] {
        store.save(Task::new(id.parse()?, format!("# TASK: {title}\n")), Condition::Absent).await?;
    }

    let overrides = Overrides::default()
        .set("state-incoming", "OPEN")
        .set("prompt-text", "{title}")
        .set("verdict-label", "PALINDROME")
        .set("state-verdict", "YES=CLOSED")
        .set("state-verdict", "NO=SHELVED");
    let load = LoadOptions { overrides, hooks: Some(Arc::new(OneWordOnly)), ..LoadOptions::default() };
    let definition = Definition::load(&Source::Adhoc(None), &load).await?;

    // The project gives the agent its working directory, and the user's directory a place for its run records.
    let scratch = tempfile::tempdir()?;
    let environment = Environment::default().with("HOME", scratch.path());
    let project = Project::discover(scratch.path(), &environment)?;
    let mut options = AgentOptions::new(definition, store.clone(), Arc::new(Mirror), &project, environment);
    options.one_shot = true;
    Agent::start(options, CancellationToken::new()).await?.run().await?;

    let mut tasks = store.list().await?;
    tasks.sort_by(|a, b| a.id.cmp(&b.id));
    let states: Vec<_> = tasks.iter().map(|task| task.header.status(Lifecycle::Solo)).collect();
    assert_eq!(states, ["CLOSED", "SHELVED", "OPEN"]);
    Ok(())
}
