//! An embedded agent on a store that fails in ways which files do not.

use std::sync::Arc;

use ase_host::definition::{Definition, LoadOptions, Overrides, Source};
use ase_host::engine::{Agent, AgentError, AgentOptions};
use ase_host::project::Project;
use ase_host::store::{Condition, MemoryStore, StoreError, TaskStore};
use ase_host::task::{Lifecycle, Summary, Task, TaskId};
use ase_host::tool::{self, ToolChoice, ToolOptions};
use tokio_util::sync::CancellationToken;

use super::NOTING;
use crate::support::Sandbox;

/// Never saves the task `bad`, and loses the answer to every save of the task `lossy`.
struct Faulty(MemoryStore);

#[async_trait::async_trait]
impl TaskStore for Faulty {
    fn key(&self) -> String {
        self.0.key()
    }

    async fn lifecycle(&self) -> Result<Lifecycle, StoreError> {
        self.0.lifecycle().await
    }

    async fn list(&self) -> Result<Vec<Summary>, StoreError> {
        self.0.list().await
    }

    async fn load(&self, id: &TaskId) -> Result<Option<Task>, StoreError> {
        self.0.load(id).await
    }

    async fn save(&self, task: Task, condition: Condition<'_>) -> Result<(), StoreError> {
        let (id, away) = (task.id.clone(), Err(StoreError::Unavailable("no answer".into())));
        if id.as_str() == "bad" {
            return away;
        }
        self.0.save(task, condition).await?;
        if id.as_str() == "lossy" { away } else { Ok(()) }
    }

    async fn delete(&self, id: &TaskId) -> Result<bool, StoreError> {
        self.0.delete(id).await
    }
}

/// Runs a one-shot agent on open tasks of these ids.
async fn drain(sandbox: &Sandbox, ids: &[&str]) -> (Result<(), AgentError>, Arc<Faulty>) {
    let store = Arc::new(Faulty(MemoryStore::new(Lifecycle::Solo)));
    for id in ids {
        sandbox.task(id, "");
        store.0.insert(Task::parse(id.parse().unwrap(), &sandbox.task_text(id), Lifecycle::Solo).unwrap());
    }
    let overrides =
        Overrides::default().set("state-incoming", "OPEN").set("state-success", "CLOSED").set("prompt-text", "{id}");
    let definition = Definition::load(&Source::Adhoc(None), &LoadOptions { overrides, ..Default::default() }).await;
    let (choice, environment) = (ToolChoice::Command(NOTING.into()), sandbox.environment());
    let project = Project::discover(&sandbox.root, &environment).unwrap();
    let (tool, _) = tool::open(ToolOptions { choice, environment: environment.clone(), ..Default::default() }).unwrap();
    let mut options = AgentOptions::new(definition.unwrap(), store.clone(), tool, &project, environment);
    options.one_shot = true;
    (Agent::start(options, CancellationToken::new()).await.unwrap().run().await, store)
}

#[tokio::test]
async fn a_task_that_the_store_always_fails_on_does_not_hold_up_the_others() {
    let sandbox = Sandbox::new();
    let (end, _) = drain(&sandbox, &["bad", "good"]).await;
    assert!(matches!(end, Err(AgentError::Store(StoreError::Unavailable(_)))), "{end:?}");
    assert_eq!(sandbox.lines("ran"), ["good"]);
}

#[tokio::test]
async fn lost_answers_neither_lose_a_claim_nor_repeat_a_settling() {
    let sandbox = Sandbox::new();
    let (end, store) = drain(&sandbox, &["lossy"]).await;
    end.unwrap();
    let text = store.load(&"lossy".parse().unwrap()).await.unwrap().unwrap().text();
    assert_eq!((sandbox.lines("ran").len(), text.matches("task processed successfully").count()), (1, 1), "{text}");
}
