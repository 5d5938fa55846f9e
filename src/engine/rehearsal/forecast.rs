//! The dry run: what an agent would do with each task.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{Planned, Refusal, Rehearsal};
use crate::engine::job::Job;
use crate::engine::{AgentError, AgentOptions};
use crate::task::{Summary, TaskId};
use crate::tool::Invocation;
use crate::workdir::Workspace;

/// What an agent would do with one task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Forecast {
    /// The task.
    pub id: TaskId,
    /// Its title.
    pub title: String,
    /// Its status.
    pub status: String,
    /// Whether it would be claimed.
    pub claimed: bool,
    /// If not, why.
    pub refusal: Option<Refusal>,
    /// The main prompt and the follow-ups.
    pub runs: Vec<Planned>,
    /// Why the job would fail before the tool runs, if it would.
    pub failure: Option<String>,
}

/// Says for each task whether the agent would claim it and what it would ask the tool, first for those that it would
/// consider, in their order. Each is judged as if it were the next, so no claim shows in the answer for another.
///
/// The hooks up to `model` run, less `prepare`, and see `dry_run` set. No task changes and no tool is needed.
pub async fn dry_run(mut options: AgentOptions, interrupt: CancellationToken) -> Result<Vec<Forecast>, AgentError> {
    let mut rehearsal = Rehearsal::begin(&mut options, interrupt).await?;
    let forecasts = forecast_all(&mut rehearsal, &options).await;
    rehearsal.engine.stop_hook().await;
    forecasts
}

async fn forecast_all(rehearsal: &mut Rehearsal, options: &AgentOptions) -> Result<Vec<Forecast>, AgentError> {
    let all: Vec<_> = rehearsal.engine.catalog.index().await?.all().cloned().collect();
    let line_up = rehearsal.line_up().await?;
    let mut forecasts = Vec::new();
    for task in &line_up {
        if rehearsal.engine.interrupt.is_cancelled() {
            return Err(AgentError::Interrupted);
        }
        forecasts.push(forecast(rehearsal, options, task).await?);
    }
    let considered: HashSet<_> = line_up.iter().map(|task| &task.id).collect();
    let others = all.iter().filter(|task| !considered.contains(&task.id));
    forecasts.extend(others.map(|task| blank(rehearsal, task, Some(rehearsal.left_out(task)))));
    Ok(forecasts)
}

async fn forecast(rehearsal: &Rehearsal, options: &AgentOptions, task: &Arc<Summary>) -> Result<Forecast, AgentError> {
    let claimed = match rehearsal.claim(task).await? {
        Ok(claimed) => claimed,
        Err(refusal) => return Ok(blank(rehearsal, task, Some(refusal))),
    };
    let (engine, mut forecast) = (&rehearsal.engine, blank(rehearsal, task, None));
    let (log, place) = (engine.log.for_job(1, task.id.clone()), Workspace::preview(&options.workspace(), task));
    match Job::rehearsal(engine, &claimed, &log, place.clone(), false).plan().await {
        Ok(plan) => {
            let planned = plan.prompts.iter().map(|(prompt, resume)| {
                let (model, resume) = (plan.model.as_deref(), resume.then_some("SESSION"));
                let (dir, granted, timeout, cancel) = (&place.dir, &place.dirs, engine.timeout, &engine.interrupt);
                Planned::of(
                    &*engine.tool,
                    &Invocation { task: &task.id, prompt, dir, granted, model, resume, timeout, cancel },
                )
            });
            forecast.runs = planned.collect();
        }
        Err(failure) => forecast.failure = Some(failure.report),
    }
    Ok(forecast)
}

fn blank(rehearsal: &Rehearsal, task: &Summary, refusal: Option<Refusal>) -> Forecast {
    Forecast {
        id: task.id.clone(),
        title: task.title.clone(),
        status: task.header.status(rehearsal.engine.lifecycle),
        claimed: refusal.is_none(),
        refusal,
        runs: Vec::new(),
        failure: None,
    }
}
