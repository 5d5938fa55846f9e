//! Leases that expire by the clock of the database, so the clocks of the machines need not agree.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_postgres::Row;
use tokio_util::task::AbortOnDropHandle;

use super::database::Parameters;
use super::rows::{self, column};
use super::tasks::PostgresStore;
use crate::store::{Claim, Condition, Leases, StoreError};
use crate::task::{Task, TaskId};

/// The part of a lease's time that its holder relies on. In the rest it stops its work, before anyone can adopt it.
/// Of the default 30 s, that leaves the 10 s after which a tool that ignores SIGTERM is killed.
const RELIABLE: f32 = 2.0 / 3.0;
/// How often a lease is renewed within its time.
const RENEWALS: u32 = 6;

// In each statement, $1 is the project, $2 the tag and $3 the run. Taking and giving up a lease do not wait for the
// disk: the save of a claim flushes what came before it, and a release that a crash undoes merely expires. Those who
// come too late, as most do, are turned away before they lock a row, which would make them write and wait.
const ACQUIRE: &str = "\
    INSERT INTO ase_leases SELECT $1::text, $2::text, $5::text, $3::text, $6::text, now() + make_interval(secs => $4)
    WHERE NOT EXISTS (SELECT FROM ase_leases WHERE (project, tag, task) = ($1, $2, $5) AND run <> $3)
    ON CONFLICT (project, tag, task) DO UPDATE SET claim = $6, expires = excluded.expires WHERE ase_leases.run = $3
    RETURNING set_config('synchronous_commit', 'off', true)";
const RELEASE: &str = "\
    DELETE FROM ase_leases WHERE (project, tag, run, task) = ($1, $2, $3, $4)
    RETURNING set_config('synchronous_commit', 'off', true)";
const RENEW: &str = "\
    UPDATE ase_leases SET expires = now() + make_interval(secs => $4)
    WHERE (project, tag, run) = ($1, $2, $3) AND task = ANY($5) AND expires > now() RETURNING task";
const ADOPT: &str = "\
    UPDATE ase_leases SET run = $3, expires = now() + make_interval(secs => $4)
    WHERE (project, tag) = ($1, $2) AND task IN (
        SELECT task FROM ase_leases WHERE (project, tag) = ($1, $2) AND (expires <= now() OR run = ANY($5))
        FOR UPDATE SKIP LOCKED
    ) RETURNING task, claim";

/// One run of an agent.
pub(super) struct Holder {
    pub(super) run: String,
    pub(super) tag: String,
}

pub(super) struct PostgresLeases {
    ledger: Arc<Ledger>,
    _renewal: AbortOnDropHandle<()>,
}

struct Ledger {
    store: PostgresStore,
    holder: Holder,
    /// Until when each lease can be relied on. Only these are renewed, so one that was given up in vain expires.
    deadlines: watch::Sender<HashMap<TaskId, Instant>>,
}

impl PostgresLeases {
    pub(super) fn start(store: PostgresStore, holder: Holder) -> Self {
        let ledger = Arc::new(Ledger { store, holder, deadlines: watch::Sender::default() });
        Self { _renewal: AbortOnDropHandle::new(tokio::spawn(ledger.clone().keep_renewing())), ledger }
    }
}

#[async_trait]
impl Leases for PostgresLeases {
    async fn acquire(&self, task: &TaskId, claim: &Claim) -> Result<bool, StoreError> {
        let claim = serde_json::to_string(claim).map_err(|error| StoreError::Invalid(error.to_string()))?;
        let (found, deadline) = self.ledger.extend(ACQUIRE, &[&task.as_str(), &claim]).await?;
        if !found.is_empty() {
            self.ledger.remember(task, deadline);
        }
        Ok(!found.is_empty())
    }

    async fn save(&self, task: Task, loaded: &Task) -> Result<(), StoreError> {
        let Ledger { store, holder, deadlines } = &*self.ledger;
        if !deadlines.borrow().contains_key(&task.id) {
            return Err(StoreError::LeaseLost(task.id));
        }
        let result = store.save_as(Some(holder), task, Condition::Unchanged(loaded)).await;
        if let Err(StoreError::LeaseLost(id)) = &result {
            self.ledger.forget(id);
        }
        result
    }

    async fn release(&self, task: &TaskId) -> Result<(), StoreError> {
        self.ledger.forget(task);
        self.ledger.query(RELEASE, &[&task.as_str()]).await.map(drop)
    }

    async fn adopt(&self, dead_runs: &[String]) -> Result<Vec<(TaskId, Claim)>, StoreError> {
        let (found, deadline) = self.ledger.extend(ADOPT, &[&dead_runs]).await?;
        let read = |row: &Row| {
            let claim = serde_json::from_str(column(row, "claim")?).map_err(|error| rows::malformed("claim", error))?;
            Ok((rows::parsed(row, "task")?, claim))
        };
        let adopted: Vec<_> = found.iter().map(read).collect::<Result<_, StoreError>>()?;
        adopted.iter().for_each(|(task, _)| self.ledger.remember(task, deadline));
        Ok(adopted)
    }

    async fn lost(&self, task: &TaskId) {
        let mut deadlines = self.ledger.deadlines.subscribe();
        loop {
            let deadline = deadlines.borrow_and_update().get(task).copied();
            let Some(deadline) = deadline.filter(|deadline| *deadline > Instant::now()) else { break };
            let _ = timeout_at(deadline, deadlines.changed()).await;
        }
        self.ledger.forget(task);
    }
}

impl Ledger {
    async fn keep_renewing(self: Arc<Self>) {
        let interval = self.store.database.lease_time / RENEWALS;
        let (mut deadlines, mut pause) = (self.deadlines.subscribe(), interval);
        while deadlines.wait_for(|held| !held.is_empty()).await.is_ok() {
            sleep(pause).await;
            let is_renewed = matches!(timeout(interval * 2, self.renew()).await, Ok(Ok(())));
            pause = if is_renewed { interval } else { interval / 5 };
        }
    }

    async fn renew(&self) -> Result<(), StoreError> {
        self.deadlines.send_modify(|held| held.retain(|_, deadline| *deadline > Instant::now()));
        let asked = self.deadlines.borrow().clone();
        let tasks: Vec<_> = asked.keys().map(TaskId::as_str).collect();
        if tasks.is_empty() {
            return Ok(());
        }
        let (found, new_deadline) = self.extend(RENEW, &[&tasks]).await?;
        let renewed: Vec<TaskId> = found.iter().map(|row| rows::parsed(row, "task")).collect::<Result<_, _>>()?;
        self.deadlines.send_modify(|held| {
            held.retain(|task, deadline| {
                // A lease that was taken anew meanwhile is not the one that the answer is about.
                if asked.get(task) != Some(deadline) {
                    return true;
                }
                *deadline = new_deadline;
                renewed.contains(task)
            });
        });
        Ok(())
    }

    /// Runs a statement that starts the time of leases, given as $4. Returns until when they can be relied on.
    async fn extend(&self, sql: &str, more: Parameters<'_>) -> Result<(Vec<Row>, Instant), StoreError> {
        let lease_time: Duration = self.store.database.lease_time;
        let (deadline, seconds) = (Instant::now() + lease_time.mul_f32(RELIABLE), lease_time.as_secs_f64());
        let time: Parameters<'_> = &[&seconds];
        Ok((self.query(sql, &[time, more].concat()).await?, deadline))
    }

    async fn query(&self, sql: &str, more: Parameters<'_>) -> Result<Vec<Row>, StoreError> {
        let own: Parameters<'_> = &[&self.store.settings.project, &self.holder.tag, &self.holder.run];
        self.store.database.query(sql, &[own, more].concat()).await
    }

    fn remember(&self, task: &TaskId, deadline: Instant) {
        self.deadlines.send_modify(|held| _ = held.insert(task.clone(), deadline));
    }

    fn forget(&self, task: &TaskId) {
        self.deadlines.send_if_modified(|held| held.remove(task).is_some());
    }
}
