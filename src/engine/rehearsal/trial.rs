//! Trying a definition on one task, with a given text as the tool's answer.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{HookCall, Planned, Refusal, Rehearsal, TaskDiff};
use crate::engine::conclude::Conclusion;
use crate::engine::job::Job;
use crate::engine::{AgentError, AgentOptions, Judgement, locked};
use crate::hooks::Hook;
use crate::store::{Condition, TaskStore};
use crate::task::TaskId;
use crate::tool::{Exit, Invocation, Tool, ToolEvent};
use crate::workdir::Workspace;

/// What stands in for the tool.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// Its output for the main prompt. Follow-ups get none.
    pub output: String,
    /// Its exit status.
    pub exit: i32,
    /// Whether the hooks `prepare` and `finish`, which exist for their effects, are to run.
    pub effects: bool,
}

/// What came of trying a definition on a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Trial {
    /// Whether the task was claimed.
    pub claimed: bool,
    /// If not, why.
    pub refusal: Option<Refusal>,
    /// The calls of hooks, in order.
    pub hooks: Vec<HookCall>,
    /// The hooks of the job that were left out, because [`Answer::effects`] was not set.
    pub skipped: Vec<&'static str>,
    /// What the tool was asked.
    pub runs: Vec<Planned>,
    /// The accepted verdict, or empty.
    pub verdict: String,
    /// The criteria, in order.
    pub criteria: Vec<Judgement>,
    /// What failed in preparing or finishing.
    pub failure: Option<String>,
    /// Whether the job succeeded.
    pub success: bool,
    /// The settling, as the log has it.
    pub settled: String,
    /// The task's status afterwards.
    pub status: String,
    /// Its tags afterwards.
    pub tags: Vec<String>,
    /// Its assignee afterwards, or empty.
    pub assignee: String,
    /// The changes of this and other tasks, less the processing log.
    pub changes: Vec<TaskDiff>,
}

/// Runs the whole job of one task against a copy of the store. It runs no tool, no shell command of the definition and
/// no Git step. Hooks really run, and see `dry_run` set.
pub async fn try_task(
    mut options: AgentOptions,
    id: &TaskId,
    answer: Answer,
    interrupt: CancellationToken,
) -> Result<Trial, AgentError> {
    options.store.load(id).await?.ok_or_else(|| AgentError::NoTask(id.clone()))?;
    let tool = Arc::new(StandIn { real: options.tool.clone(), answer, runs: Mutex::default() });
    options.tool = tool.clone();
    let mut rehearsal = Rehearsal::begin(&mut options, interrupt).await?;
    let trial = run(&mut rehearsal, &options, id, tool.answer.effects).await;
    let Rehearsal { engine, store, .. } = rehearsal;
    engine.stop_hook().await;
    let header = store.load(id).await?.map(|task| task.header).unwrap_or_default();
    let changes = store.diffs().await?;
    Ok(Trial {
        hooks: engine.hook_calls.iter().flat_map(|calls| locked(calls).clone()).collect(),
        runs: locked(&tool.runs).clone(),
        status: header.status(engine.lifecycle),
        tags: header.tags().map(str::to_owned).collect(),
        assignee: header.assignee().to_owned(),
        changes,
        ..trial?
    })
}

async fn run(
    rehearsal: &mut Rehearsal,
    options: &AgentOptions,
    id: &TaskId,
    effects: bool,
) -> Result<Trial, AgentError> {
    let task =
        rehearsal.engine.catalog.index().await?.get(id).cloned().ok_or_else(|| AgentError::NoTask(id.clone()))?;
    let claimed = match rehearsal.line_up().await?.iter().find(|lined_up| lined_up.id == *id) {
        Some(task) => rehearsal.claim(task).await?,
        None => Err(rehearsal.left_out(&task)),
    };
    let claimed = match claimed {
        Ok(claimed) => claimed,
        Err(refusal) => return Ok(Trial { refusal: Some(refusal), ..Trial::default() }),
    };
    rehearsal.store.save(claimed.task.clone(), Condition::Always).await?;

    let engine = &rehearsal.engine;
    let (log, place) = (engine.log.for_job(1, id.clone()), Workspace::preview(&options.workspace(), &task));
    log.info(&claimed.message);
    let (ending, _) = Job::rehearsal(engine, &claimed, &log, place, effects).run().await;
    let settled = Conclusion::new(claimed, log, ending.clone(), None).without_log().save(engine).await?;
    let skipped =
        [Hook::Prepare, Hook::Finish].into_iter().filter(|hook| !effects && engine.definition.hooks.has(*hook));
    Ok(Trial {
        claimed: true,
        skipped: skipped.map(|hook| hook.name()).collect(),
        success: ending.succeeded(),
        verdict: ending.verdict,
        criteria: ending.judgements,
        failure: ending.failure,
        settled: settled.message,
        ..Trial::default()
    })
}

struct StandIn {
    real: Arc<dyn Tool>,
    answer: Answer,
    runs: Mutex<Vec<Planned>>,
}

#[async_trait]
impl Tool for StandIn {
    fn name(&self) -> &str {
        self.real.name()
    }

    fn describe(&self, _: &Invocation<'_>) -> String {
        format!("a stand-in for {}", self.name())
    }

    async fn run(&self, invocation: &Invocation<'_>, report: &mut (dyn FnMut(ToolEvent) + Send)) -> Exit {
        let mut runs = locked(&self.runs);
        if runs.is_empty() && !self.answer.output.is_empty() {
            report(ToolEvent::Output(self.answer.output.clone()));
        }
        runs.push(Planned::of(&*self.real, invocation));
        Exit::Code(self.answer.exit)
    }
}
