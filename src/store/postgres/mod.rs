//! The store in a PostgreSQL database, which many machines share.

mod database;
mod leases;
mod rows;
mod tasks;
mod url;
mod watch;

use std::sync::Arc;

use async_trait::async_trait;
use database::Database;
use tasks::PostgresStore;
use url::DatabaseUrl;

use super::open::refusal;
use super::{ManagedStore, OpenOptions, Projects, Registration, Settings, StoreError, TaskStore, check_project_id};
use crate::Environment;
use crate::setting::Setting;

/// Connections are what a database runs out of first, and the statements of an agent are short.
const AGENT_POOL_SIZE: usize = 2;
const SERVER_POOL_SIZE: usize = 16;
const PASSWORD_VARIABLE: &str = "PGPASSWORD";

/// The projects in a database, which share a pool of connections.
pub struct PostgresProjects(Arc<Database>);

impl PostgresProjects {
    /// Connects to `postgres://…` and brings the schema up to date. The password can also be in `$PGPASSWORD`.
    pub async fn connect(url: &str, environment: &Environment) -> Result<Self, StoreError> {
        let mut url =
            DatabaseUrl::parse(url).map_err(|reason| StoreError::Invalid(format!("database URL: {reason}")))?;
        add_password(&mut url, environment);
        Ok(Self(Database::open(url, SERVER_POOL_SIZE).await?))
    }
}

#[async_trait]
impl Projects for PostgresProjects {
    async fn list(&self) -> Result<Vec<(String, Registration)>, StoreError> {
        let found = self.0.query("SELECT * FROM ase_projects ORDER BY id COLLATE \"C\"", &[]).await?;
        found.iter().map(|row| Ok((rows::column(row, "id")?, rows::registration(row)?))).collect()
    }

    fn open(&self, project: &str) -> Result<Arc<dyn ManagedStore>, StoreError> {
        check_project_id(project).map_err(StoreError::Invalid)?;
        let settings = Settings { project: project.to_owned(), ..Settings::default() };
        Ok(Arc::new(PostgresStore { database: self.0.clone(), settings }))
    }
}

/// Opens the store of one project.
pub(super) async fn open(given: &Setting<String>, options: &OpenOptions) -> Result<Arc<dyn ManagedStore>, StoreError> {
    let mut url = DatabaseUrl::parse(&given.value).map_err(|reason| refusal(given, reason))?;
    if !options.is_project_explicit {
        return Err(refusal(given, "a database holds many projects, so project.id must be set in .ase/config.yaml"));
    }
    if !given.scope.is_trusted() && url.config.get_password().is_some() {
        tracing::warn!(
            "{}: the project's file may get committed, so keep the password in ${PASSWORD_VARIABLE}",
            given.origin
        );
    }
    if add_password(&mut url, &options.environment) && !given.scope.is_trusted() && !is_trusted(&url, options) {
        let hosts = url.hosts().join(",");
        let reason = format!(
            "the project's configuration would send ${PASSWORD_VARIABLE} to {hosts:?}; if you trust that host, set \
             PGHOST to it (and PGSSLMODE and PGSSLROOTCERT as in the URL), or put the URL in your own configuration"
        );
        return Err(refusal(given, reason));
    }
    let store =
        PostgresStore { database: Database::open(url, AGENT_POOL_SIZE).await?, settings: options.settings.clone() };
    let configured = options.settings.lifecycle;
    if configured != Settings::default().lifecycle
        && let registered = store.lifecycle().await?
        && registered != configured
    {
        tracing::warn!(
            "{} follows the \"{registered}\" lifecycle model, not the configured \"{configured}\"",
            store.key()
        );
    }
    Ok(Arc::new(store))
}

/// Says whether it took the password from the environment.
fn add_password(url: &mut DatabaseUrl, environment: &Environment) -> bool {
    let password = environment.get(PASSWORD_VARIABLE).filter(|_| url.config.get_password().is_none());
    password.map(|password| url.config.password(password)).is_some()
}

/// Whether the user, and not only the project, has named the hosts and any lesser check of who answers there.
fn is_trusted(url: &DatabaseUrl, options: &OpenOptions) -> bool {
    let own: Vec<_> = options.trusted_urls.iter().filter_map(|own| DatabaseUrl::parse(&own.value).ok()).collect();
    let variable = |name| options.environment.get(name);
    let hosts = variable("PGHOST").into_iter().flat_map(|hosts| hosts.split(',')).map(str::to_ascii_lowercase);
    let named: Vec<_> = own.iter().flat_map(DatabaseUrl::hosts).chain(hosts).collect();
    let is_tls_agreed = url.weakened_tls().is_none_or(|tls| {
        tls == (variable("PGSSLMODE"), variable("PGSSLROOTCERT"))
            || own.iter().any(|own| own.hosts() == url.hosts() && own.weakened_tls() == Some(tls))
    });
    url.is_local() || (is_tls_agreed && url.hosts().iter().all(|host| named.contains(host)))
}

/// An error with its causes, which is where the driver keeps what matters.
fn causes(error: &tokio_postgres::Error) -> String {
    if let Some(error) = error.as_db_error() {
        return error.message().to_owned();
    }
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
