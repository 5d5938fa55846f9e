//! Follows the changes of a project. A notification only says when to ask; what changed is told by comparing snapshots.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, Notify};
use tokio_postgres::{Client, Statement};

use super::database::{Database, Failure};
use super::rows::column;
use crate::store::{Changed, StoreError, Watch};

/// The present snapshot, and the tasks of the transactions that it sees and the one given as `$2` did not. Those are
/// the transactions that had not yet begun or not yet ended then. The latter are looked up one by one, because
/// with `= ANY` a planner that has no statistics yet reads all rows of the project.
const CHANGES: &str = "\
    SELECT pg_current_snapshot()::text AS snapshot, ARRAY(
        SELECT id FROM ase_changes WHERE project = $1
        AND writer >= pg_snapshot_xmax($2::text::pg_snapshot) AND writer < pg_snapshot_xmax(pg_current_snapshot())
        UNION ALL
        SELECT unnest(ARRAY(SELECT id FROM ase_changes WHERE project = $1 AND writer = unfinished))
        FROM pg_snapshot_xip($2::text::pg_snapshot) AS unfinished
    ) AS ids";

pub(super) struct PostgresWatch {
    database: Arc<Database>,
    project: String,
    notified: Arc<Notify>,
    session: Mutex<Option<Session>>,
}

struct Session {
    client: Client,
    changes: Statement,
    /// What the last call saw. A new connection has none: it may lead to a database that was restored or replaced.
    snapshot: Option<String>,
}

impl PostgresWatch {
    pub(super) async fn start(database: Arc<Database>, project: String) -> Result<Self, StoreError> {
        let mut watch = Self { database, project, notified: Arc::default(), session: Mutex::default() };
        let mut session = watch.database.attempt(watch.connect()).await?;
        watch.database.attempt(session.advance(&watch.project)).await?;
        watch.session = Mutex::new(Some(session));
        Ok(watch)
    }

    async fn connect(&self) -> Result<Session, Failure> {
        let client = self.database.listen(self.notified.clone()).await?;
        // The plan is made once, perhaps while the table is still empty.
        client
            .batch_execute("SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan; SET jit = off")
            .await?;
        let listen = client.query_one("SELECT format('LISTEN %I', ase_channel($1))", &[&self.project]).await?;
        client.batch_execute(listen.try_get(0)?).await?;
        Ok(Session { changes: client.prepare(CHANGES).await?, client, snapshot: None })
    }

    /// Replaces a connection that has ended, and then wakes the waiter, since notifications were lost meanwhile.
    async fn revive<'a>(&self, slot: &'a mut Option<Session>) -> Result<&'a mut Session, StoreError> {
        let session = match slot.take().filter(|session| !session.client.is_closed()) {
            Some(session) => session,
            None => self.database.attempt(self.connect()).await.inspect(|_| self.notified.notify_one())?,
        };
        Ok(slot.insert(session))
    }
}

#[async_trait]
impl Watch for PostgresWatch {
    async fn wait(&self) {
        let mut pause = Duration::from_millis(100);
        while self.revive(&mut *self.session.lock().await).await.is_err() {
            // The spread keeps a thousand agents from coming back at the same moment.
            tokio::time::sleep(pause.mul_f32(rand::random_range(0.5..1.5))).await;
            pause = (pause * 2).min(Duration::from_secs(3));
        }
        self.notified.notified().await;
    }

    async fn take(&self) -> Result<Changed, StoreError> {
        let mut slot = self.session.lock().await;
        let changed = self.database.attempt(self.revive(&mut slot).await?.advance(&self.project)).await;
        changed.inspect_err(|_| *slot = None)
    }
}

impl Session {
    async fn advance(&mut self, project: &str) -> Result<Changed, Failure> {
        let row = self.client.query_one(&self.changes, &[&project, &self.snapshot]).await?;
        let ids = column::<Vec<&str>>(&row, "ids")?.into_iter().filter_map(|id| id.parse().ok()).collect();
        Ok(self.snapshot.replace(column(&row, "snapshot")?).map_or(Changed::Unknown, |_| Changed::Tasks(ids)))
    }
}
