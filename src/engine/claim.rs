//! Taking a task: the edit that claims it, and saving that edit so that a crash can undo it.

use std::sync::Arc;

use super::Engine;
use super::select::{Obstacle, obstacle};
use crate::definition::{PromptUse, Request, Work};
use crate::hooks::Readiness;
use crate::store::{Claim, StoreError};
use crate::task::request::Stage;
use crate::task::{Summary, Task, TaskId};

/// A task that is this agent's to process.
#[derive(Clone)]
pub(super) struct Claimed {
    /// As it was before the claim, which is how templates and hooks see it.
    pub(super) before: Arc<Summary>,
    /// As it was saved by the claim.
    pub(super) task: Task,
    /// The prompt of the request.
    pub(super) request: String,
    /// The first line of the job's log.
    pub(super) message: String,
}

/// Why a claim did not come about.
#[derive(PartialEq, Eq)]
pub(super) enum Lost {
    /// Another run is at the task, and may let go of it without changing it.
    ToAnotherRun,
    ToAChange,
}

pub(super) enum Attempt {
    Won(Box<Claimed>),
    /// The task is no longer as it was judged. The text, if any, is worth a warning.
    Missed(Option<String>),
    /// The request was marked as failed, for this reason.
    Refused(String),
}

impl Engine {
    /// Whether the task has the attachment of `--attach-skip`.
    pub(super) async fn carries_skipped_attachment(&self, id: &TaskId) -> Result<bool, StoreError> {
        Ok(self.definition.attach_skip.is_some()
            && self.catalog.store().load(id).await?.is_some_and(|task| self.is_to_be_skipped(&task)))
    }

    fn is_to_be_skipped(&self, task: &Task) -> bool {
        let spec = self.definition.attach_skip.as_ref();
        spec.is_some_and(|spec| task.attachments.iter().any(|attachment| spec.matches(attachment)))
    }

    /// Claims a task that was judged dispatchable as `judged`.
    pub(super) async fn claim(&self, judged: &Arc<Summary>) -> Result<Result<Claimed, Lost>, StoreError> {
        let id = &judged.id;
        let mut record = self.record_of(judged);
        let exclusive = matches!(self.definition.work, Work::Unclaimed(_));
        if !self.ledger.enter(id, &record, exclusive).await? {
            return Ok(Err(Lost::ToAnotherRun));
        }
        let mut tried: Option<Box<Claimed>> = None;
        let edit = |task: &mut Task, maybe_saved: bool| {
            if let Some(claimed) = tried.clone().filter(|claimed| maybe_saved && self.holds(task, claimed)) {
                return Attempt::Won(claimed);
            }
            let attempt = self.take(task, judged);
            if let Attempt::Won(claimed) = &attempt {
                tried = Some(claimed.clone());
            }
            attempt
        };
        let attempt = match self.catalog.update(id, self.ledger.leases(), edit).await {
            Ok(attempt) => attempt.unwrap_or(Attempt::Missed(None)),
            Err(error @ StoreError::Unavailable(_)) if tried.is_some() => {
                // The claim may have been saved all the same, so recovery looks into it.
                self.ledger.abandon(id, record);
                return Err(error);
            }
            Err(error) => {
                self.ledger.leave(id).await;
                return Err(error);
            }
        };
        match attempt {
            // Another agent may have processed an unclaimed task since `ready` saw it, and left no tag.
            Attempt::Won(claimed)
                if exclusive
                    && !Arc::ptr_eq(&claimed.before, judged)
                    && self.ready(&claimed.before).await != Ok(Readiness::Ready) => {}
            Attempt::Won(claimed) => {
                if std::mem::replace(&mut record, self.record_of(&claimed.before)) != record {
                    self.ledger.amend(id, &record).await;
                }
                return Ok(Ok(*claimed));
            }
            Attempt::Missed(None) => {}
            Attempt::Missed(Some(why)) => self.log.warning(format!("task \"{id}\" skipped: {why}")),
            Attempt::Refused(why) => self.log.warning(format!("request of task \"{id}\" refused: {why}")),
        }
        self.ledger.leave(id).await;
        Ok(Err(Lost::ToAChange))
    }

    pub(super) fn record_of(&self, task: &Summary) -> Claim {
        Claim {
            name: self.definition.assign_name.clone(),
            tag: self.definition.agent.tag.clone(),
            assignee: task.header.assignee().to_owned(),
            status: matches!(self.definition.work, Work::Phase(_)).then(|| task.header.status(self.lifecycle)),
        }
    }

    /// Edits a freshly loaded task so that it is claimed, if it still can be.
    pub(super) fn take(&self, task: &mut Task, judged: &Arc<Summary>) -> Attempt {
        let (definition, tag) = (&self.definition, &self.definition.agent.tag);
        let status = task.header.status(self.lifecycle);
        match obstacle(definition, self.lifecycle, &task.header) {
            // The attachment may be all that another agent has left, since the task was judged.
            None if self.is_to_be_skipped(task) => return Attempt::Missed(None),
            None => {}
            Some(Obstacle::Status) if !task.header.has_tag(tag) => {
                return Attempt::Missed(Some(format!("its status changed meanwhile to \"{status}\"")));
            }
            Some(_) => return Attempt::Missed(None),
        }
        let unchanged = task.header == judged.header && task.title() == judged.title;
        let before = if unchanged { judged.clone() } else { Arc::new(task.summary(judged.saved)) };
        let (mut request, who) = (String::new(), &definition.assign_name);
        let message = match &definition.work {
            Work::Phase(_) if ["After", "Group"].iter().any(|key| task.header.get(key) != judged.header.get(key)) => {
                return Attempt::Missed(None);
            }
            Work::Phase(phase) => {
                task.header.set("Status", phase.activity.name());
                task.header.set_tag(&format!("{tag}:active"));
                task.header.assign(who);
                format!("claimed task (status \"{status}\" → \"{}\")", phase.activity)
            }
            Work::Unclaimed(_) => format!("picked task unclaimed (status \"{status}\")"),
            Work::Request(work) => {
                request = match self.take_request(task, work) {
                    Ok(prompt) => prompt,
                    Err(attempt) => return attempt,
                };
                let instead = match before.header.assignee() {
                    previous if previous.is_empty() || previous == who => String::new(),
                    previous => format!(" instead of \"{previous}\""),
                };
                format!("claimed {} request (status \"{status}\", assigned to \"{who}\"{instead})", work.name.as_str())
            }
        };
        // What the save itself tidies must not pass for the tool's work. A fault is for the save to report.
        let mut saved = task.clone();
        if !matches!(definition.work, Work::Unclaimed(_)) {
            let _ = saved.normalise(self.lifecycle);
        }
        Attempt::Won(Box::new(Claimed { before, task: saved, request, message }))
    }

    /// Turns the oldest waiting request into a running one, and returns its prompt.
    fn take_request(&self, task: &mut Task, work: &Request) -> Result<String, Attempt> {
        let (None, Some(position)) = (work.name.find(task, Stage::Running), work.name.find(task, Stage::Waiting))
        else {
            return Err(Attempt::Missed(None));
        };
        let prompt = task.attachments[position].data().unwrap_or_default().trim().to_owned();
        let refusal = match task.header.state(self.lifecycle).filter(|state| self.lifecycle.is_finished(*state)) {
            Some(state) => Some(format!("task is finished, status \"{state}\"")),
            None => (prompt.is_empty() && work.prompt == PromptUse::Required).then(|| "empty prompt".to_owned()),
        };
        if let Some(refusal) = refusal {
            work.name.fail(task, position, &refusal);
            return Err(Attempt::Refused(refusal));
        }
        let (who, previous, run) = (&self.definition.assign_name, task.header.assignee().to_owned(), &self.ledger.run);
        let pid = std::process::id().to_string();
        let parameters = [
            ("agent", &**who),
            ("assignee", &previous),
            ("host", &run.host),
            ("owner", &run.owner),
            ("pid", &pid),
            ("run", &run.id),
        ];
        work.name.advance(task, position, Stage::Running, &parameters);
        task.header.assign(who);
        Ok(prompt)
    }

    /// Whether a task shows the claim of an earlier attempt, whose answer was lost.
    fn holds(&self, task: &Task, tried: &Claimed) -> bool {
        match &self.definition.work {
            Work::Request(work) => super::settle::running_request(task, work, &self.ledger.run.id).is_some(),
            _ => {
                ["Status", "Assignee"].iter().all(|key| task.header.get(key) == tried.task.header.get(key))
                    && task.header.has_tag_value(&self.definition.agent.tag, "active")
                    && !self.ledger.is_held_by_another(&task.id)
            }
        }
    }
}
