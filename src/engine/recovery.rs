//! Repairing the tasks of runs that died.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use super::Engine;
use super::runs::Run;
use super::settle::{self, Settled, hand_over};
use crate::definition::{Handover, Phase, Request, Work};
use crate::hooks::{Hook, TagValue};
use crate::process::Identity;
use crate::store::{Claim, StoreError};
use crate::task::request::Stage;
use crate::task::{Task, TaskId};
use crate::workdir::WorkdirKind;

/// How often the runs of this machine are looked at. That costs one small directory listing.
const TICK: Duration = Duration::from_secs(1);
/// The ticks between two looks at the store's leases.
const LEASE_TICKS: u32 = 5;
/// The ticks between two searches for requests whose run recorded no claim, as those of `@rse/ase` do not.
const SEARCH_TICKS: u32 = 30;

/// Who left a claim behind.
#[derive(Clone, Copy)]
enum Left<'a> {
    /// A dead run of this machine, or one that is gone.
    ByRun(&'a str),
    /// This run, or one whose lease it has adopted.
    ToThisRun,
}

enum Repair {
    Done(Settled),
    NotNeeded,
    /// A live run has recorded the task too. That may be an attempt that is about to fail, so the claim is kept.
    Later,
}

impl Engine {
    /// Recovers again and again. It never returns.
    pub(super) async fn keep_recovering(self: Arc<Self>) {
        let mut last_failure = String::new();
        for tick in 1.. {
            tokio::time::sleep(TICK).await;
            if tick % LEASE_TICKS == 0 {
                self.ledger.touch();
            }
            let failure = self.recover(tick).await.err().map(|error| error.to_string());
            if let Some(failure) = failure.filter(|failure| *failure != last_failure) {
                self.log.warning(format!("recovery failed, and is tried again: {failure}"));
                last_failure = failure;
            }
        }
    }

    /// Repairs what can be repaired now. Tick 0 looks everywhere.
    pub(super) async fn recover(&self, tick: u32) -> Result<(), StoreError> {
        let Some(runs) = &self.ledger.runs else { return Ok(()) };
        let mut dead = runs.seize_dead(&self.ledger.run.id);
        // A task is not released while the tool still works on it.
        join_all(dead.iter().flat_map(|run| run.record.groups.values()).map(Identity::end_group)).await;
        let dead_ids: Vec<_> = dead.iter().map(|run| run.id.clone()).collect();

        if let Some(leases) = self.ledger.leases().filter(|_| tick.is_multiple_of(LEASE_TICKS) || !dead.is_empty()) {
            for (id, claim) in leases.adopt(&dead_ids).await? {
                // A job of this run that has lost its lease puts the task back by itself.
                if !self.ledger.has(&id) {
                    self.ledger.abandon(&id, claim);
                }
            }
            // The leases say more than the records, also to the agents of other tags.
            dead.iter_mut().for_each(|run| run.record.claims.clear());
        }
        let mut result = Ok(());
        if tick.is_multiple_of(SEARCH_TICKS) {
            result = self.recover_requests(|run| dead_ids.iter().any(|id| id == run) || runs.is_gone(run)).await;
        }
        for run in dead {
            result = result.and(self.recover_run(run).await);
        }
        result.and(self.recover_abandoned().await)
    }

    pub(super) async fn recover_abandoned(&self) -> Result<(), StoreError> {
        // Of two that repaired one claim, the slower could release the task after it was claimed anew.
        let _turn = self.repairing.lock().await;
        let mut result = Ok(());
        for (id, claim) in self.ledger.abandoned() {
            match self.repair(&id, &claim, Left::ToThisRun).await {
                Ok(true) => self.ledger.leave(&id).await,
                Ok(false) => continue,
                Err(StoreError::LeaseLost(_)) => drop(self.ledger.disown(&id)),
                Err(error) => {
                    result = Err(error);
                    continue;
                }
            }
            self.wake.notify_one();
        }
        result
    }

    async fn recover_run(&self, mut run: Run) -> Result<(), StoreError> {
        let mut result = Ok(());
        let before = (run.record.claims.len(), std::mem::take(&mut run.record.groups).len());
        let is_phase = matches!(self.definition.work, Work::Phase(_));
        for (id, claim) in run.record.claims.clone() {
            // The modes of a built-in kind share a folder, and each can only repair claims of its own sort.
            if is_phase == claim.status.is_some() && (is_phase || claim.tag == self.definition.agent.tag) {
                match self.repair(&id, &claim, Left::ByRun(&run.id)).await {
                    Ok(true) => drop(run.record.claims.remove(&id)),
                    Ok(false) => {}
                    Err(error) => result = Err(error),
                }
            }
        }
        if before != (run.record.claims.len(), 0) {
            self.wake.notify_one();
            if !run.record.claims.is_empty() {
                run.write(false).map_err(|error| StoreError::Unavailable(format!("run {}: {error}", run.id)))?;
            }
        }
        run.end();
        result
    }

    /// Fails the running requests of this machine and user whose run is over.
    async fn recover_requests(&self, is_over: impl Fn(&str) -> bool) -> Result<(), StoreError> {
        let (Work::Request(work), own) = (&self.definition.work, &self.ledger.run) else { return Ok(()) };
        let tag = &self.definition.agent.tag;
        let index = self.catalog.index().await?;
        let active: Vec<_> = index.all().filter(|task| task.header.has_tag_value(tag, "active")).cloned().collect();
        drop(index);
        for summary in active {
            let Some(task) = self.catalog.store().load(&summary.id).await? else { continue };
            let Some(position) = work.name.find(&task, Stage::Running) else { continue };
            let parameter = |name| task.attachments[position].parameter(name).unwrap_or_default();
            let run = parameter("run");
            if parameter("host") == own.host && parameter("owner") == own.owner && run != own.id && is_over(&run) {
                self.repair(&task.id, &self.record_of(&summary), Left::ByRun(&run)).await?;
            }
        }
        Ok(())
    }

    /// Repairs one task, and says whether its claim can be forgotten.
    async fn repair(&self, id: &TaskId, claim: &Claim, left: Left<'_>) -> Result<bool, StoreError> {
        let edit = |task: &mut Task, _| match &self.definition.work {
            Work::Phase(phase) => self.repair_phase(task, phase, claim, left),
            Work::Request(work) => self.repair_request(task, work, left),
            Work::Unclaimed(_) => Repair::NotNeeded,
        };
        let leases = self.ledger.leases().filter(|_| matches!(left, Left::ToThisRun));
        let repair = self.catalog.update(id, leases, edit).await?;
        if let Some(Repair::Done(Settled { level, message, .. })) = &repair {
            self.log.write(*level, &format!("recovered task \"{id}\" of a terminated run: {message}"));
        }
        Ok(!matches!(repair, Some(Repair::Later)))
    }

    fn repair_phase(&self, task: &mut Task, phase: &Phase, claim: &Claim, left: Left<'_>) -> Repair {
        let (header, definition) = (&mut task.header, &self.definition);
        if !header.has_tag_value(&claim.tag, "active") || !["", &claim.name].contains(&header.assignee()) {
            return Repair::NotNeeded;
        }
        if self.ledger.is_held_by_another(&task.id) || (matches!(left, Left::ByRun(_)) && self.ledger.has(&task.id)) {
            return Repair::Later;
        }
        let (state, status) = (header.state(self.lifecycle), header.status(self.lifecycle));
        let has_finishing = definition.finish_commit
            || definition.finish_command.success.is_some()
            || definition.hooks.has(Hook::Finish)
            || definition.workdir == WorkdirKind::Target;
        Repair::Done(if settle::is_held(phase, state) {
            settle::warning(settle::release(header, phase, claim))
        } else if state == Some(phase.phase) && has_finishing {
            settle::leave_for_a_person(header, claim, "its finishing may be incomplete", &status)
        } else {
            let tag = settle::set_tag(header, &claim.tag, &TagValue::Plain);
            hand_over(header, claim, &Handover::Nobody);
            settle::warning(format!("status \"{status}\" kept, {tag}"))
        })
    }

    fn repair_request(&self, task: &mut Task, work: &Request, left: Left<'_>) -> Repair {
        let Some(position) = work.name.find(task, Stage::Running) else { return Repair::NotNeeded };
        let parameter = |name| task.attachments[position].parameter(name).unwrap_or_default();
        let (run, name, assignee) = (parameter("run"), parameter("agent"), parameter("assignee"));
        let is_own = run == self.ledger.run.id;
        let is_left = match left {
            Left::ByRun(dead) => run == dead,
            Left::ToThisRun => is_own || self.ledger.leases().is_some(),
        };
        if !is_left {
            return Repair::NotNeeded;
        }
        hand_over(&mut task.header, &Claim { name, tag: work.name.tag(), assignee, status: None }, &Handover::Previous);
        Repair::Done(settle::warning(if is_own {
            work.name.advance(task, position, Stage::Waiting, &[]);
            "request released (requested again)".into()
        } else {
            work.name.fail(task, position, &format!("{} terminated during processing", self.definition.role));
            "request marked as failed".into()
        }))
    }
}
