//! The connections to a database, and its schema.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Connect, Manager, ManagerConfig, Object, Pool, PoolError};
use futures::future::BoxFuture;
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::causes;
use super::url::DatabaseUrl;
use crate::store::StoreError;

/// The steps to today's schema. One that was released never changes; a new one goes last.
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];
/// How long the database may take over one request.
const PATIENCE: Duration = Duration::from_secs(60);
/// The statements rely on this isolation, and a client that freezes in a transaction must not keep its locks.
const SESSION: &str = "SET default_transaction_isolation = 'read committed'; \
                       SET idle_in_transaction_session_timeout = '60s'";

/// The values of a statement's placeholders.
pub(super) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub(super) struct Database {
    /// Names it in messages, without secrets.
    pub(super) name: String,
    pub(super) lease_time: Duration,
    config: Config,
    connector: Connector,
    pool: Pool,
}

/// Why a request failed, before the database is named in it.
pub(super) enum Failure {
    Database(tokio_postgres::Error),
    Store(StoreError),
}

impl Database {
    /// Connects, and brings the schema up to date.
    pub(super) async fn open(url: DatabaseUrl, pool_size: usize) -> Result<Arc<Self>, StoreError> {
        let name = url.name();
        let invalid = |reason: String| StoreError::Invalid(format!("{name}: {reason}"));
        let (ssl_mode, verification) = url.tls().map_err(invalid)?;
        let connector = Connector(MakeRustlsConnect::new(crate::tls::client_config(verification).map_err(invalid)?));
        let implies_tls = url.implies_tls();
        let mut config = url.config;
        config.ssl_mode(ssl_mode);
        let manager = Manager::from_connect(config.clone(), connector.clone(), ManagerConfig::default());
        let pool = Pool::builder(manager).max_size(url.pool_size.unwrap_or(pool_size)).build();
        let pool = pool.map_err(|error| invalid(error.to_string()))?;
        let database = Self { name, lease_time: url.lease_time, config, connector, pool };
        match database.migrate().await {
            Err(StoreError::Unavailable(message)) if implies_tls && message.contains("TLS") => {
                Err(StoreError::Unavailable(format!(
                    "{message}; a database on another machine must prove its name, so add \"?sslrootcert=<file>\" \
                     with its authority, or choose another \"sslmode\""
                )))
            }
            result => result.map(|()| Arc::new(database)),
        }
    }

    /// Runs one statement, which is its own transaction.
    pub(super) async fn query(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>, StoreError> {
        let client = self.client().await?;
        let query = async { Ok(client.query(&client.prepare_cached(sql).await?, parameters).await?) };
        let result = self.attempt(query).await;
        // A connection that gave no answer would hold up whoever gets it next.
        if matches!(result, Err(StoreError::Unavailable(_))) {
            drop(Object::take(client));
        }
        result
    }

    /// A connection from the pool, for a transaction.
    pub(super) async fn client(&self) -> Result<Object, StoreError> {
        let failure = |error| match error {
            PoolError::Backend(error) => Failure::Database(error),
            other => Failure::Store(StoreError::Unavailable(format!("{}: {other}", self.name))),
        };
        self.attempt(async { self.pool.get().await.map_err(failure) }).await
    }

    /// A connection of its own, which wakes `listener` at each notification and at its end.
    pub(super) async fn listen(&self, listener: Arc<Notify>) -> Result<Client, Failure> {
        Ok(self.connector.open(&self.config, Some(listener)).await?.0)
    }

    /// Limits the time of a request, and puts its failure into words.
    pub(super) async fn attempt<T>(&self, request: impl Future<Output = Result<T, Failure>>) -> Result<T, StoreError> {
        let result = tokio::time::timeout(PATIENCE, request).await.map_err(|_| {
            StoreError::Unavailable(format!("{}: no answer within {} seconds", self.name, PATIENCE.as_secs()))
        })?;
        result.map_err(|failure| self.explain(failure))
    }

    pub(super) fn explain(&self, failure: Failure) -> StoreError {
        match failure {
            Failure::Store(error) => error,
            Failure::Database(error) => {
                let message = format!("{}: {}", self.name, causes(&error));
                // These classes are bad data and exceeded limits. All else, such as a right, can be mended meanwhile.
                let is_final =
                    error.code().is_some_and(|state| ["22", "54"].iter().any(|class| state.code().starts_with(class)));
                if is_final { StoreError::Invalid(message) } else { StoreError::Unavailable(message) }
            }
        }
    }

    async fn migrate(&self) -> Result<(), StoreError> {
        const VERSION: &str = "SELECT coalesce(max(version), 0) FROM ase_migrations";
        let mut client = self.client().await?;
        let version = self.attempt(async {
            let version = match client.query_typed_one(VERSION, &[]).await {
                Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => 0,
                row => row?.try_get::<_, i32>(0)?,
            };
            if version >= MIGRATIONS.len() as i32 {
                return Ok(version);
            }
            // Many agents may start at once on a new database.
            let transaction = client.transaction().await?;
            let prepare = "SELECT pg_advisory_xact_lock(hashtextextended('ase migrations', 0)); \
                           CREATE TABLE IF NOT EXISTS ase_migrations \
                           (version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())";
            transaction.batch_execute(prepare).await?;
            let version: i32 = transaction.query_typed_one(VERSION, &[]).await?.try_get(0)?;
            for (number, migration) in (1..).zip(MIGRATIONS).filter(|(number, _)| *number > version) {
                transaction.batch_execute(migration).await?;
                transaction.execute("INSERT INTO ase_migrations VALUES ($1)", &[&number]).await?;
            }
            transaction.commit().await?;
            Ok(version)
        });
        match (version.await?, MIGRATIONS.len() as i32) {
            (found, known) if found > known => Err(StoreError::Invalid(format!(
                "{}: the schema has version {found}, but this program knows only up to {known}; update the program",
                self.name
            ))),
            _ => Ok(()),
        }
    }
}

#[derive(Clone)]
struct Connector(MakeRustlsConnect);

type Connected = Result<(Client, JoinHandle<()>), tokio_postgres::Error>;

impl Connector {
    async fn open(&self, config: &Config, listener: Option<Arc<Notify>>) -> Connected {
        let (client, mut connection) = config.connect(self.0.clone()).await?;
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| connection.poll_message(context)).await {
                if let (AsyncMessage::Notification(_), Some(listener)) = (message, &listener) {
                    listener.notify_one();
                }
            }
            // The client must count as closed by the time that the listener looks at it.
            drop(connection);
            listener.inspect(|listener| listener.notify_one());
        });
        client.batch_execute(SESSION).await?;
        Ok((client, driver))
    }
}

impl Connect for Connector {
    fn connect(&self, config: &Config) -> BoxFuture<'_, Connected> {
        let config = config.clone();
        Box::pin(async move { self.open(&config, None).await })
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Database(error)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}
