//! Calling a hook within its limits, and the hooks of a dispatch.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::FutureExt;
use serde::Serialize;
use serde_json::Value;
use tokio::time::sleep;

use super::predecessors::Predecessors;
use super::{Engine, HookCall, locked};
use crate::hooks::{Context, Hook, HookError, HookResult, HookTask, Hooks, Readiness};
use crate::task::Summary;

/// How long a hook may go on after an interrupt.
const GRACE: Duration = Duration::from_secs(3);
/// The same once a hook has outstayed that, so that several stuck ones do not add up.
const SHORT_GRACE: Duration = Duration::from_millis(500);

/// One call of a hook that the definition has.
pub(super) struct Call<'a> {
    engine: &'a Engine,
    hook: Hook,
    pub(super) hooks: &'a dyn Hooks,
    pub(super) context: Context,
}

impl Engine {
    /// Sets up the call of a hook, unless the definition lacks it.
    pub(super) fn hook(&self, hook: Hook, context: &Context) -> Option<Call<'_>> {
        let hooks = self.definition.hooks.get(hook)?;
        let context =
            if hooks.keeps_time() { context.clone() } else { context.with_signal(context.signal().child_token()) };
        Some(Call { engine: self, hook, hooks, context })
    }

    /// The answers of `passes` for the open predecessors of each task in turn. None without that hook.
    pub(super) async fn passes(&self, followers: &[(Predecessors, HookTask)]) -> Vec<HookResult<Option<bool>>> {
        let Some(call) = self.hook(Hook::Passes, &self.context) else { return Vec::new() };
        let pairs =
            followers.iter().flat_map(|(before, task)| before.open.iter().map(|open| (open.clone(), task.clone())));
        let pairs: Vec<_> = pairs.collect();
        if pairs.is_empty() {
            return Vec::new();
        }
        let answers = call.run(call.hooks.passes(&pairs, &call.context).map(Ok)).await;
        answers.unwrap_or_else(|error| vec![Err(error); pairs.len()])
    }

    /// The tasks in the order of the hook `order`, less those that it leaves out.
    pub(super) async fn order(&self, tasks: &[Arc<Summary>]) -> HookResult<Vec<Arc<Summary>>> {
        let Some(call) = self.hook(Hook::Order, &self.context).filter(|_| !tasks.is_empty()) else {
            return Ok(tasks.to_vec());
        };
        let views: Vec<_> = tasks.iter().map(|task| HookTask::new(task.clone(), self.lifecycle)).collect();
        let ids = call.run(call.hooks.order(&views, &call.context)).await?;
        let mut left: HashMap<_, _> = tasks.iter().map(|task| (&task.id, task)).collect();
        Ok(ids.iter().filter_map(|id| left.remove(id)).cloned().collect())
    }

    pub(super) async fn ready(&self, task: &Arc<Summary>) -> HookResult<Readiness> {
        let Some(call) = self.hook(Hook::Ready, &self.context) else { return Ok(Readiness::Ready) };
        call.run(call.hooks.ready(&HookTask::new(task.clone(), self.lifecycle), &call.context)).await
    }
}

impl Call<'_> {
    /// Awaits the hook, but not past its limit or for long after an interrupt. A panic is its failure.
    pub(super) async fn run<T: Serialize>(&self, call: impl Future<Output = HookResult<T>>) -> HookResult<T> {
        let Self { engine, hook, hooks, context } = self;
        let (began, limit) = (Instant::now(), context.options().limit);
        let interrupted = async {
            engine.interrupt.cancelled().await;
            sleep(if engine.hook_is_stuck.load(Ordering::Relaxed) { SHORT_GRACE } else { GRACE }).await;
            engine.hook_is_stuck.store(true, Ordering::Relaxed);
        };
        let result = tokio::select! {
            biased;
            result = AssertUnwindSafe(call).catch_unwind() => result.unwrap_or_else(|_| Err(HookError::new("panicked"))),
            () = interrupted => Err(HookError::new("given up after the interrupt")),
            () = sleep(limit), if !hooks.keeps_time() => {
                context.signal().cancel();
                Err(HookError::new(format!("timed out after {}", super::duration(limit))))
            }
        };
        if let Some(calls) = &engine.hook_calls {
            locked(calls).push(HookCall {
                hook: hook.name(),
                milliseconds: began.elapsed().as_micros() as f64 / 1000.0,
                result: result.as_ref().map(|value| answer(*hook, value)).unwrap_or_default(),
                error: result.as_ref().err().map(|error| error.message.clone()),
            });
        }
        result
    }
}

/// An answer as a script gives it. The engine has that of `success` as the reason why it is unmet, if it is.
fn answer(hook: Hook, value: &impl Serialize) -> Value {
    match (hook, serde_json::to_value(value).unwrap_or_default()) {
        (Hook::Success, Value::Null) => true.into(),
        (Hook::Success, reason) if reason.as_str() == Some("") => false.into(),
        (_, answer) => answer,
    }
}

/// The failure of a hook in one line, as the reason why a job failed.
pub(super) fn reason(hook: Hook, error: &HookError) -> String {
    format!("hook \"{}\" failed: {}", hook.name(), error.message)
}

/// The failure of a hook with all that is known of it, for the log.
pub(super) fn failure(hook: Hook, error: &HookError) -> String {
    [reason(hook, error)].into_iter().chain(error.details.clone()).collect::<Vec<_>>().join("\n")
}

/// Why the hooks cannot be recovered, for the log.
pub(super) fn unusable(error: &HookError) -> String {
    [format!("no task is claimed: {error}")].into_iter().chain(error.details.clone()).collect::<Vec<_>>().join("\n")
}
