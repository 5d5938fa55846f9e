//! Loads a definition and calls two of its hooks, without running an agent.

use std::sync::Arc;

use anyhow::Context as _;
use ase_host::Environment;
use ase_host::definition::{Definition, LoadOptions, Source};
use ase_host::hooks::{Context, ContextOptions, Hook, Readiness};
use ase_host::store::MemoryStore;
use ase_host::task::{Lifecycle, Task};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/definitions/priority.mts");
    let definition = Definition::load(&Source::File(file.into()), &LoadOptions::default()).await?;

    let store = Arc::new(MemoryStore::new(Lifecycle::Enterprise));
    for (id, priority) in [("paint", "low"), ("leak", "urgent"), ("door", "high")] {
        let mut task = Task::new(id.parse()?, format!("# TASK: Fix the {id}\n"));
        task.header.set("Priority", priority);
        store.insert(task);
    }
    let options =
        ContextOptions { environment: Environment::of_process(), ..definition.context(Lifecycle::Enterprise) };
    let context = Context::new(options, store);
    let tasks = context.tasks().await?;

    let hooks = definition.hooks();
    let order = hooks.get(Hook::Order).context("no hook \"order\"")?.order(&tasks, &context).await?;
    let ready = hooks.get(Hook::Ready).context("no hook \"ready\"")?.ready(&tasks[0], &context).await?;
    let order: Vec<_> = order.iter().map(|id| id.as_str()).collect();
    println!("order: {order:?}, ready: {ready:?}");
    assert_eq!((order, ready), (vec!["leak", "door", "paint"], Readiness::Ready));
    Ok(())
}
