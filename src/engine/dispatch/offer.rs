//! One dispatch: going through the dispatchable tasks, and taking those that nothing holds back.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Dispatcher;
use crate::definition::Work;
use crate::engine::AgentError;
use crate::engine::call::failure;
use crate::engine::claim::Lost;
use crate::engine::pauses::hold_recheck;
use crate::engine::queue::{News, has_predecessors};
use crate::hooks::{Hook, Readiness, TagValue};
use crate::store::StoreError;
use crate::task::{Summary, TaskId};
use crate::workdir::Reserved;

/// The tasks in a row that the store must fail on before it is blamed, and not they.
const FAILING_TASKS: usize = 3;

impl Dispatcher {
    pub(super) async fn offer_all(&mut self) -> Result<(), StoreError> {
        let engine = self.engine.clone();
        if let Err(error @ StoreError::Unavailable(_)) = engine.recover_abandoned().await {
            return Err(error);
        }
        self.queue.refresh(&engine, true).await?;
        let now = Instant::now();
        let held_until = self.hold_offs.values().map(|(_, until)| *until).filter(|until| *until > now);
        self.due = held_until.fold(self.due, Instant::min);

        // Without the hook, tasks are taken from the queue one by one, so that a long queue costs nothing.
        let mut ordered =
            if engine.definition.hooks.has(Hook::Order) { Some(self.ordered().await.into_iter()) } else { None };
        let (mut last, mut failed) = (None, Vec::new());
        while self.busy_slots.len() < self.parallel && failed.len() < FAILING_TASKS && !engine.interrupt.is_cancelled()
        {
            let next = match &mut ordered {
                Some(ordered) => ordered.find_map(|task| self.queue.get(&task.id)),
                None => self.queue.after(last.as_ref()).find(|task| self.is_free(&task.id)),
            };
            let Some(task) = next.cloned() else { break };
            match self.take(&task).await {
                Err(AgentError::Store(error @ StoreError::Unavailable(_))) => failed.push((task.id.clone(), error)),
                Err(problem) => self.not_claimed(&task.id, &problem),
                Ok(()) if self.taken.contains(&task.id) => {
                    failed.drain(..).for_each(|(id, error)| self.not_claimed(&id, &error.into()));
                }
                Ok(()) => {}
            }
            last = Some(task.id.clone());
        }
        failed.into_iter().next().map_or(Ok(()), |(_, error)| Err(error))
    }

    fn is_free(&self, id: &TaskId) -> bool {
        !self.taken.contains(id) && self.hold_offs.get(id).is_none_or(|(_, until)| *until <= Instant::now())
    }

    async fn ordered(&mut self) -> Vec<Arc<Summary>> {
        let tasks: Vec<_> = self.queue.after(None).filter(|task| self.is_free(&task.id)).cloned().collect();
        let ordered = self.engine.order(&tasks).await;
        let report = ordered.as_ref().err().map(|error| failure(Hook::Order, error)).unwrap_or_default();
        if !report.is_empty() && report != self.order_failure {
            self.engine.log.warning(&report);
        }
        self.order_failure = report;
        ordered.unwrap_or(tasks)
    }

    fn not_claimed(&mut self, id: &TaskId, problem: &AgentError) {
        self.queue.notice(&self.engine, id, format!("task \"{id}\" not claimed: {problem}"));
    }

    /// Starts a job on the task, unless something stands in the way.
    async fn take(&mut self, task: &Arc<Summary>) -> Result<(), AgentError> {
        let (engine, id) = (self.engine.clone(), &task.id);
        if self.queue.skipped.contains(id) || engine.carries_skipped_attachment(id).await? {
            self.queue.skipped.insert(id.clone());
            return Ok(());
        }
        let saves = engine.catalog.saves();
        let mut readiness = self.readiness(task).await;
        // If only `ready` tells a processed task from a new one, another agent may have processed it meanwhile. What
        // the hook wrote itself is no such sign.
        let leaves_no_tag =
            matches!(&engine.definition.work, Work::Phase(work) if work.tag.success == TagValue::Untagged);
        let is_guarded = leaves_no_tag && engine.definition.hooks.has(Hook::Ready);
        if is_guarded && readiness == Readiness::Ready && engine.catalog.saves() == saves {
            self.catch_up().await?;
            if let Some(now) = self.queue.get(id).filter(|now| *now != task).cloned() {
                readiness = self.readiness(&now).await;
            }
        }
        let reserved = match readiness {
            _ if engine.interrupt.is_cancelled() => return Ok(()),
            Readiness::Ready => self.workspace.reserve(task).await?,
            Readiness::Skip => Reserved::Deferred { reason: String::new(), held: false },
            Readiness::Wait(reason) => Reserved::Deferred { reason, held: false },
        };
        let workdir = match reserved {
            Reserved::Free(workdir) => workdir,
            Reserved::Deferred { reason, held } => {
                if held {
                    self.comes_back = true;
                    self.due_in(hold_recheck(self.last_progress.elapsed()));
                }
                self.queue.wait(&engine, id, reason);
                return Ok(());
            }
        };
        // The hook may have taken long, and a predecessor may have fallen back meanwhile.
        if has_predecessors(task) {
            self.catch_up().await?;
        }
        if self.queue.get(id).is_some() {
            match engine.claim(task).await? {
                Ok(claimed) => self.start(claimed, workdir),
                // Someone else is ahead, and may have taken the next tasks too.
                Err(lost) => {
                    self.catch_up().await?;
                    // The task has changed and is still to be had, as when the first of its requests was refused.
                    if self.queue.get(id).is_some_and(|now| now != task) {
                        self.comes_back = true;
                        self.due_in(self.damping);
                    } else if lost == Lost::ToAnotherRun && self.queue.get(id).is_some() {
                        // An unclaimed task stays so for the whole job of the other run, which is not waited for.
                        self.comes_back |= !matches!(engine.definition.work, Work::Unclaimed(_));
                        self.due_in(hold_recheck(self.last_progress.elapsed()));
                    }
                }
            }
        }
        Ok(())
    }

    async fn readiness(&mut self, task: &Arc<Summary>) -> Readiness {
        self.engine.ready(task).await.unwrap_or_else(|error| {
            if error.details.is_some() {
                let notice = format!("task \"{}\": {}", task.id, failure(Hook::Ready, &error));
                self.queue.notice(&self.engine, &task.id, notice);
            }
            Readiness::Wait(format!("the fixing of its failed hook \"ready\" ({error})"))
        })
    }

    /// Refreshes the queue within a dispatch. What arrives behind its position is left to the next one.
    async fn catch_up(&mut self) -> Result<(), StoreError> {
        if self.queue.refresh(&self.engine, false).await? == News::Arrivals {
            self.comes_back = true;
            self.due_in(Duration::ZERO);
        }
        Ok(())
    }
}
