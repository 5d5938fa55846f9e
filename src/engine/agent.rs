//! The life of an agent: its start, its run, and its end.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::dispatch::{Dispatcher, End};
use super::reload::Watcher;
use super::{AgentOptions, Engine, call, duration, select};
use crate::definition::Fault;
use crate::hooks::{Hook, HookError};
use crate::store::StoreError;
use crate::task::{Lifecycle, TaskId};
use crate::workdir::{WorkdirError, Workspace};

/// An agent that has started and is ready to [`run`](Self::run).
#[must_use = "an agent takes no task until it is run"]
pub struct Agent {
    options: AgentOptions,
    engine: Arc<Engine>,
    workspace: Arc<Workspace>,
    watcher: Watcher,
}

/// Why an agent did not start, or ended early. A task that fails is no error of the agent.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// The definition does not run under the project's lifecycle model.
    #[error("{fault}")]
    Lifecycle {
        /// The project's model.
        project: Lifecycle,
        /// Where the definition rules it out.
        fault: Box<Fault>,
    },
    /// The project was switched to this model while the agent ran.
    #[error("the project's task lifecycle model changed to \"{0}\"; start the agent again")]
    LifecycleChanged(Lifecycle),
    /// The hook `start` failed.
    #[error("{}", call::failure(Hook::Start, .0))]
    Start(HookError),
    /// The hooks of a one-shot agent were lost to a fault, and could not be [recovered](crate::hooks::Hooks::recover).
    #[error("{}", call::unusable(.0))]
    HooksLost(HookError),
    /// An interrupt came before the agent had started.
    #[error("interrupted")]
    Interrupted,
    /// This many tasks could not be settled. They stay claimed until an agent recovers them.
    #[error("{0} task(s) could not be settled, and stay claimed until the next start")]
    Unsettled(usize),
    /// A task that was asked for does not exist.
    #[error("no task \"{0}\"")]
    NoTask(TaskId),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The working copy or the repository is not fit for the agent.
    #[error(transparent)]
    Workdir(#[from] WorkdirError),
}

impl Agent {
    /// Checks the options against the project, clones the repository if there is one, and calls the hook `start`.
    ///
    /// Cancelling `interrupt`, now or later, ends the agent: tools are stopped and their tasks are put back.
    pub async fn start(mut options: AgentOptions, interrupt: CancellationToken) -> Result<Self, AgentError> {
        let mut watcher = Watcher::default();
        if options.reload.is_some() {
            watcher.follow(&[&options.definition]);
        }
        let open = async {
            let engine = Engine::new(&options, interrupt.clone(), false).await?;
            Ok::<_, AgentError>((engine, Workspace::open(options.workspace()).await?))
        };
        let (engine, workspace) = interrupt.run_until_cancelled(open).await.ok_or(AgentError::Interrupted)??;
        // After a reload every task is judged anew, which takes a new index.
        options.catalog = None;
        if options.parallel > options.slots() {
            engine.log.warning("option \"--parallel\" is ignored, since the agent is serial");
        }
        if let Err(error) = engine.start_hook().await {
            workspace.close().await;
            return Err(error);
        }
        Ok(Self { options, engine: Arc::new(engine), workspace: Arc::new(workspace), watcher })
    }

    /// Recovers what dead runs left behind, and processes tasks until the interrupt or, for a one-shot agent, until
    /// none is left. Then it calls the hook `stop`.
    pub async fn run(mut self) -> Result<(), AgentError> {
        let (log, interrupt) = (self.engine.log.clone(), self.engine.interrupt.clone());
        let mut watcher = std::mem::take(&mut self.watcher);
        loop {
            let mut successor = None;
            let reloaded = async { successor = Some(watcher.next(&self.options, &log).await) };
            let end = self.serve(reloaded).await?;
            let Some(successor) = successor.filter(|_| end == End::Paused && !interrupt.is_cancelled()) else {
                log.info(if end == End::Drained { "no more dispatchable tasks -- terminated" } else { "terminated" });
                return Ok(());
            };
            // The last jobs may have taken long.
            let latest = interrupt.run_until_cancelled(watcher.edited(&self.options, &log)).await.flatten();
            self = match Self::start(latest.unwrap_or(successor), interrupt.clone()).await {
                Ok(agent) => {
                    watcher.follow(&[&agent.options.definition]);
                    if let Some(reload) = &agent.options.reload {
                        reload.taken_up(&agent.options.definition, agent.engine.lifecycle);
                    }
                    log.info("definition reloaded");
                    agent
                }
                Err(AgentError::Interrupted) => return Ok(()),
                Err(error) => {
                    log.error(format!("the changed definition does not start, so the last good one stays: {error}"));
                    Self::start(self.options, interrupt.clone()).await?
                }
            };
        }
    }

    /// Works by the present definition, and winds it up.
    async fn serve(&self, pause: impl Future<Output = ()>) -> Result<End, AgentError> {
        let Self { options, engine, workspace, .. } = self;
        if let Some(Err(error)) = engine.interrupt.run_until_cancelled(engine.recover(0)).await {
            engine.log.warning(format!("recovery failed, and is tried again: {error}"));
        }
        let recovery = AbortOnDropHandle::new(tokio::spawn(engine.clone().keep_recovering()));
        engine.log.info(self.announcement());
        let mut dispatcher = Dispatcher::new(engine.clone(), workspace.clone(), options.slots(), options.one_shot);
        let end = dispatcher.run(pause).await;
        let unsettled = dispatcher.close().await;
        // The task holds the engine. Were it the last to do so, the process could end before a script's children do.
        recovery.abort();
        drop(recovery.await);
        workspace.close().await;
        engine.stop_hook().await;
        engine.ledger.close();
        match end? {
            end if unsettled == 0 || end == End::Paused => Ok(end),
            _ => Err(AgentError::Unsettled(unsettled)),
        }
    }

    fn announcement(&self) -> String {
        let (options, definition) = (&self.options, &self.options.definition);
        let mut settings = vec![format!("tool: {}", options.tool.name())];
        settings.extend((!definition.model.is_empty()).then(|| format!("model: {}", definition.model)));
        settings.push(format!("parallel: {}, timeout: {}", options.slots(), duration(options.timeout)));
        settings.extend(options.budget_label.as_ref().map(|budget| format!("budget: {budget}")));
        settings.extend(options.one_shot.then(|| "one-shot".to_owned()));
        format!("observing {} ({})", select::describe(definition, self.engine.lifecycle), settings.join(", "))
    }
}
