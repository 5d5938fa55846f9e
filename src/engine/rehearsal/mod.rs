//! Rehearsals: the real hooks and decisions, on a copy of the store, without the tool, commands or Git.

mod forecast;
mod overlay;
mod trial;

use std::sync::Arc;

pub use forecast::{Forecast, dry_run};
pub use overlay::TaskDiff;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
pub use trial::{Answer, Trial, try_task};

use self::overlay::Overlay;
use super::claim::{Attempt, Claimed};
use super::queue::Queue;
use super::{AgentError, AgentOptions, Engine, call, select};
use crate::hooks::{Hook, Readiness};
use crate::task::Summary;
use crate::tool::{Invocation, Prompt, Tool};

/// Why a task would not be claimed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Refusal {
    /// `state`, `tag`, `assignee`, `request`, `predecessor`, `order`, `attachment` or `ready`.
    pub cause: &'static str,
    /// The same in words.
    pub reason: String,
}

/// A run of the tool that a job would make.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Planned {
    /// What the tool would be asked.
    pub prompt: Prompt,
    /// The model, unless the tool would choose.
    pub model: Option<String>,
    /// The command line.
    pub command: String,
}

/// One call of a hook.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HookCall {
    /// Its name.
    pub hook: &'static str,
    /// How long it took.
    pub milliseconds: f64,
    /// Its answer, which is `null` where it keeps what is configured.
    pub result: serde_json::Value,
    /// Why it failed, if it did.
    pub error: Option<String>,
}

impl Planned {
    fn of(tool: &dyn Tool, invocation: &Invocation<'_>) -> Self {
        let (prompt, model) = (invocation.prompt.clone(), invocation.model.map(str::to_owned));
        Self { prompt, model, command: tool.describe(invocation) }
    }
}

/// An engine over a copy of the store, whose hook `start` has run.
struct Rehearsal {
    engine: Engine,
    store: Arc<Overlay>,
    queue: Queue,
}

impl Rehearsal {
    async fn begin(options: &mut AgentOptions, interrupt: CancellationToken) -> Result<Self, AgentError> {
        let store = Arc::new(Overlay::new(options.store.clone()).await?);
        options.store = store.clone();
        let engine = Engine::new(options, interrupt, true).await?;
        engine.start_hook().await?;
        Ok(Self { engine, store, queue: Queue::default() })
    }

    /// The dispatchable tasks, in the order in which they would be offered.
    async fn line_up(&mut self) -> Result<Vec<Arc<Summary>>, AgentError> {
        self.queue.refresh(&self.engine, true).await?;
        let tasks: Vec<_> = self.queue.after(None).cloned().collect();
        let ordered = self.engine.order(&tasks).await;
        Ok(ordered.inspect_err(|error| self.engine.log.warning(call::failure(Hook::Order, error))).unwrap_or(tasks))
    }

    /// Why a task is not in the line-up.
    fn left_out(&self, task: &Summary) -> Refusal {
        let (cause, reason) = match select::obstacle(&self.engine.definition, self.engine.lifecycle, &task.header) {
            Some(obstacle) => (obstacle.cause(), obstacle.to_string()),
            None if self.queue.get(&task.id).is_some() => ("order", "the hook \"order\" leaves it out".into()),
            None => ("predecessor", format!("it waits for {}", self.queue.awaited(&task.id))),
        };
        Refusal { cause, reason }
    }

    /// Why a task of the line-up would be passed over, if it would.
    async fn passed_over(&self, task: &Arc<Summary>) -> Result<Option<Refusal>, AgentError> {
        if self.engine.carries_skipped_attachment(&task.id).await? {
            return Ok(Some(Refusal {
                cause: "attachment",
                reason: "it carries the attachment of \"--attach-skip\"".into(),
            }));
        }
        let reason = match self.engine.ready(task).await {
            Ok(Readiness::Ready) => return Ok(None),
            Ok(Readiness::Skip) => "the hook \"ready\" skips it".into(),
            Ok(Readiness::Wait(awaited)) => format!("it waits for {awaited}"),
            Err(error) => call::failure(Hook::Ready, &error),
        };
        Ok(Some(Refusal { cause: "ready", reason }))
    }

    /// Claims a copy of the task, and saves nothing.
    async fn claim(&self, task: &Arc<Summary>) -> Result<Result<Claimed, Refusal>, AgentError> {
        if let Some(refusal) = self.passed_over(task).await? {
            return Ok(Err(refusal));
        }
        let mut copy =
            self.engine.catalog.store().load(&task.id).await?.ok_or_else(|| AgentError::NoTask(task.id.clone()))?;
        Ok(match self.engine.take(&mut copy, task) {
            Attempt::Won(claimed) => Ok(*claimed),
            Attempt::Refused(why) => {
                Err(Refusal { cause: "request", reason: format!("its request would be refused: {why}") })
            }
            Attempt::Missed(why) => {
                Err(Refusal { cause: "state", reason: why.unwrap_or("it changed meanwhile".into()) })
            }
        })
    }
}
