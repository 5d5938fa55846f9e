//! Definitions written in TypeScript or JavaScript: loading them, their hooks, and their faults.

mod context;
mod endurance;
mod faults;
mod loading;
mod results;

use std::sync::Arc;
use std::time::Duration;

use ase_host::definition::{Definition, LoadOptions, Source};
use ase_host::hooks::{Context, ContextOptions, Hook, HookTask, Hooks};
use ase_host::store::MemoryStore;
use ase_host::task::{Lifecycle, Task};

use crate::support::Sandbox;

const START: &str = "agent x start --foreground --one-shot --tool-command cat";
const OPTIONS: &str = "state: { incoming: 'OPEN', success: 'CLOSED' }, prompt: { text: 'do {id}' }";

/// A project with the open tasks `a` and `b`, and the kind `x` with these statements before it and these hooks.
fn project(preamble: &str, hooks: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.task("a", "Status: OPEN");
    sandbox.task("b", "Status: OPEN");
    sandbox.write(".ase/agents/x.mts", format!("{preamble}\nexport default {{ {OPTIONS}, hooks: {{\n{hooks}\n}} }}\n"));
    sandbox
}

/// The hooks of a [`project`], to be called singly over a store in memory.
struct Embedded {
    definition: Definition,
    context: Context,
    /// The tasks `a` and `b`.
    tasks: Vec<HookTask>,
    sandbox: Sandbox,
}

impl Embedded {
    async fn new(preamble: &str, hooks: &str) -> Self {
        let sandbox = project(preamble, hooks);
        let source = Source::File(sandbox.root.join(".ase/agents/x.mts"));
        let definition = Definition::load(&source, &LoadOptions::default()).await.unwrap();
        let store = MemoryStore::new(Lifecycle::Solo);
        for id in ["a", "b"] {
            let mut task = Task::new(id.parse().unwrap(), format!("# TASK: Work on {id}\n"));
            task.header.set("Tags", "one, two:2");
            task.header.set("Source", format!("branch:{id}"));
            store.insert(task);
        }
        let options = ContextOptions {
            agent: definition.agent().clone(),
            params: [("level".to_owned(), "high".to_owned())].into(),
            request_kinds: Vec::new(),
            lifecycle: Lifecycle::Solo,
            flows: Default::default(),
            dir: sandbox.root.clone(),
            environment: sandbox.environment(),
            limit: Duration::from_secs(60),
            dry_run: false,
        };
        let context = Context::new(options, Arc::new(store));
        Self { tasks: context.tasks().await.unwrap(), definition, context, sandbox }
    }

    fn hook(&self, hook: Hook) -> &dyn Hooks {
        self.definition.hooks().get(hook).unwrap()
    }
}
