//! The tasks of one project in a database.

use std::sync::Arc;

use async_trait::async_trait;
use deadpool_postgres::Transaction;

use super::database::{Database, Failure, Parameters};
use super::leases::{Holder, PostgresLeases};
use super::rows::{self, column};
use super::watch::PostgresWatch;
use crate::store::revision::{Revisable, Revision, Rewrite};
use crate::store::{Condition, Leases, Registration, Settings, StoreError, TaskStore, Watch, admit};
use crate::task::{Lifecycle, Summary, Task, TaskId};

/// How often a save starts over because the row changed between reading and writing it.
const ATTEMPTS: usize = 100;

const LIST: &str = "SELECT id, saved, header, title FROM ase_tasks WHERE project = $1";
const REGISTRATION: &str = "SELECT * FROM ase_projects WHERE id = $1";
const REGISTER: &str = "INSERT INTO ase_projects VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE \
                        SET lifecycle = $2, id_scheme = $3, sequence_mark = $4";
const DELETE: &str = "DELETE FROM ase_tasks WHERE project = $1 AND id = ANY($2)";

#[derive(Clone)]
pub(super) struct PostgresStore {
    pub(super) database: Arc<Database>,
    /// The project, and what the first write registers for it.
    pub(super) settings: Settings,
}

impl PostgresStore {
    /// Decides the save here, and has the database carry it out only if nothing that it rests on has changed.
    pub(super) async fn save_as(
        &self,
        holder: Option<&Holder>,
        task: Task,
        condition: Condition<'_>,
    ) -> Result<(), StoreError> {
        let (project, id_scheme) = (&self.settings.project, self.settings.id_scheme.to_string());
        for _ in 0..ATTEMPTS {
            let (lifecycle, stored) = self.read(&task.id).await?;
            let (stored, version) = stored.unzip();
            let new = admit(task.clone(), stored.as_ref(), condition, lifecycle)?;
            let (header, title) = (new.task.header.text(), new.task.title());
            let (tag, run) = holder.map(|holder| (&holder.tag, &holder.run)).unzip();
            #[rustfmt::skip]
            let parameters: Parameters<'_> = &[
                project, &lifecycle.name(), &id_scheme, &task.id.as_str(), &version,
                &header.as_bytes(), &title.as_bytes(), &new.text.as_bytes(), &tag, &run,
            ];
            let sql = "SELECT ase_save($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) AS outcome";
            match self.database.query(sql, parameters).await?.first().map(|row| column(row, "outcome")).transpose()? {
                Some("saved") => return Ok(()),
                Some("lease lost") => return Err(StoreError::LeaseLost(task.id)),
                _ => {}
            }
        }
        Err(StoreError::Unavailable(format!("cannot save task \"{}\": others keep changing it", task.id)))
    }

    /// The model, and the task with the version of its row.
    async fn read(&self, id: &TaskId) -> Result<(Lifecycle, Option<(Task, i64)>), StoreError> {
        let sql = "SELECT coalesce((SELECT lifecycle FROM ase_projects WHERE id = $1), $3) AS lifecycle, version, content \
                   FROM (SELECT) AS one_row LEFT JOIN ase_tasks ON (project, id) = ($1, $2)";
        let found =
            self.database.query(sql, &[&self.settings.project, &id.as_str(), &self.settings.lifecycle.name()]).await?;
        let row = found.first().ok_or_else(|| rows::malformed("lifecycle", "no row"))?;
        let (lifecycle, version) = (rows::parsed(row, "lifecycle")?, column::<Option<i64>>(row, "version")?);
        Ok((lifecycle, version.map(|version| Ok((rows::task(row, id, lifecycle)?, version))).transpose()?))
    }

    /// Runs a transaction during which no one else writes to the project. It is handed what is registered.
    async fn exclusively<T>(
        &self,
        work: impl AsyncFnOnce(&Transaction<'_>, Option<Registration>) -> Result<T, Failure>,
    ) -> Result<T, StoreError> {
        let mut client = self.database.client().await?;
        let begin = async {
            let transaction = client.transaction().await?;
            transaction.execute("SELECT pg_advisory_xact_lock(ase_lock_key($1))", &[&self.settings.project]).await?;
            let row = transaction.query_opt(REGISTRATION, &[&self.settings.project]).await?;
            Ok((transaction, row.as_ref().map(rows::registration).transpose()?))
        };
        let (transaction, registered) = self.database.attempt(begin).await?;
        // This part grows with the project, so it has no limit of time.
        let result = work(&transaction, registered).await.map_err(|failure| self.database.explain(failure))?;
        self.database.attempt(async { Ok(transaction.commit().await?) }).await?;
        Ok(result)
    }

    fn or_configured(&self, registered: Option<Registration>) -> Registration {
        let Settings { lifecycle, id_scheme, .. } = self.settings.clone();
        registered.unwrap_or(Registration { lifecycle, id_scheme, sequence_mark: 0 })
    }

    async fn write_registration(&self, transaction: &Transaction<'_>, new: &Registration) -> Result<(), Failure> {
        let (id_scheme, mark) = (new.id_scheme.to_string(), new.sequence_mark.cast_signed());
        transaction.execute(REGISTER, &[&self.settings.project, &new.lifecycle.name(), &id_scheme, &mark]).await?;
        Ok(())
    }

    async fn rewrite(
        &self,
        transaction: &Transaction<'_>,
        rewrite: &Rewrite,
        lifecycle: Lifecycle,
    ) -> Result<(), Failure> {
        let take = "DELETE FROM ase_tasks WHERE (project, id) = ($1, $2) RETURNING content";
        let put = "INSERT INTO ase_tasks (project, id, header, title, content) VALUES ($1, $2, $3, $4, $5)";
        let (take, put) = (transaction.prepare_cached(take).await?, transaction.prepare_cached(put).await?);
        let project = &self.settings.project;
        let row = transaction.query_one(&take, &[project, &rewrite.from.as_str()]).await?;
        let task = rewrite.apply(rows::task(&row, &rewrite.from, lifecycle)?);
        let (header, text) = (task.header.text(), task.text());
        let parameters: Parameters<'_> =
            &[project, &task.id.as_str(), &header.as_bytes(), &task.title().as_bytes(), &text.as_bytes()];
        transaction.execute(&put, parameters).await?;
        Ok(())
    }
}

#[async_trait]
impl TaskStore for PostgresStore {
    fn key(&self) -> String {
        format!("{}#{}", self.database.name, self.settings.project)
    }

    async fn lifecycle(&self) -> Result<Lifecycle, StoreError> {
        Ok(self.or_configured(self.read_registration().await?).lifecycle)
    }

    async fn list(&self) -> Result<Vec<Summary>, StoreError> {
        rows::summaries(&self.database.query(LIST, &[&self.settings.project]).await?)
    }

    async fn load(&self, id: &TaskId) -> Result<Option<Task>, StoreError> {
        Ok(self.read(id).await?.1.map(|(task, _)| task))
    }

    async fn save(&self, task: Task, condition: Condition<'_>) -> Result<(), StoreError> {
        self.save_as(None, task, condition).await
    }

    async fn delete(&self, id: &TaskId) -> Result<bool, StoreError> {
        self.exclusively(async |transaction, registered| {
            let existed = transaction.execute(DELETE, &[&self.settings.project, &[id.as_str()].as_slice()]).await? > 0;
            let mut registration = self.or_configured(registered);
            if existed && registration.reserve(id) {
                self.write_registration(transaction, &registration).await?;
            }
            Ok(existed)
        })
        .await
    }

    async fn summaries(&self, ids: &[TaskId]) -> Result<Vec<Summary>, StoreError> {
        let ids: Vec<_> = ids.iter().map(TaskId::as_str).collect();
        let sql = format!("{LIST} AND id = ANY($2)");
        rows::summaries(&self.database.query(&sql, &[&self.settings.project, &ids]).await?)
    }

    async fn attached_file(&self, task: &Task, position: usize) -> Result<Option<Vec<u8>>, StoreError> {
        let Some(name) = task.attached_file(position) else { return Ok(None) };
        let sql = "SELECT content FROM ase_files WHERE (project, name) = ($1, $2)";
        let found = self.database.query(sql, &[&self.settings.project, &name]).await?;
        found.first().map(|row| column(row, "content")).transpose()
    }

    async fn watch(&self) -> Result<Box<dyn Watch>, StoreError> {
        Ok(Box::new(PostgresWatch::start(self.database.clone(), self.settings.project.clone()).await?))
    }

    async fn leases(&self, run: &str, tag: &str) -> Result<Option<Box<dyn Leases>>, StoreError> {
        Ok(Some(Box::new(PostgresLeases::start(self.clone(), Holder { run: run.into(), tag: tag.into() }))))
    }
}

#[async_trait]
impl Revisable for PostgresStore {
    async fn revise<T: Send + 'static>(
        &self,
        plan: impl Fn(&mut Revision) -> Result<T, StoreError> + Send + Sync + 'static,
    ) -> Result<T, StoreError> {
        self.exclusively(async |transaction, registered| {
            let tasks = rows::summaries(&transaction.query(LIST, &[&self.settings.project]).await?)?;
            let mut revision = Revision::new(registered.clone(), self.or_configured(registered), tasks);
            let result = plan(&mut revision)?;
            for rewrite in &revision.rewrites {
                self.rewrite(transaction, rewrite, revision.registration.lifecycle).await?;
            }
            let removals: Vec<_> = revision.removals.iter().map(TaskId::as_str).collect();
            transaction.execute(DELETE, &[&self.settings.project, &removals]).await?;
            if revision.registered.as_ref() != Some(&revision.registration) {
                self.write_registration(transaction, &revision.registration).await?;
            }
            Ok(result)
        })
        .await
    }

    async fn read_registration(&self) -> Result<Option<Registration>, StoreError> {
        self.database.query(REGISTRATION, &[&self.settings.project]).await?.first().map(rows::registration).transpose()
    }

    async fn remove_registration(&self) -> Result<bool, StoreError> {
        let sql = "DELETE FROM ase_projects WHERE id = $1";
        self.exclusively(async |transaction, _| Ok(transaction.execute(sql, &[&self.settings.project]).await? > 0))
            .await
    }

    async fn write_file(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        let sql = "INSERT INTO ase_files VALUES ($1, $2, $3) ON CONFLICT (project, name) DO UPDATE SET content = $3";
        self.database.query(sql, &[&self.settings.project, &name, &content]).await.map(drop)
    }
}
