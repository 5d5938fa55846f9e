//! The store behind a task store server, ours or another implementation's.

mod manage;
mod watch;
pub(crate) mod wire;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use jiff::tz::TimeZone;
use reqwest::header::{CONTENT_TYPE, IF_MATCH, IF_NONE_MATCH};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::{Map, Value};
use wire::{BODY_BYTES, EXTENSIONS, Entry, Listing, Plan, Wire, task_path};

use super::{Condition, ManagedStore, OpenOptions, Settings, StoreError, TaskStore, Watch, check_project_id};
use crate::net::{Answer, Client, Credentials, RequestError, Service};
use crate::setting::Setting;
use crate::task::{Lifecycle, Summary, Task, TaskId};

/// How long the server may be silent. It may have to wait ten seconds for the lock of a process that died.
const PATIENCE: Duration = Duration::from_secs(30);
/// The length of the ids in one query. Proxies commonly take request lines of 8 KiB, and `#` triples.
const QUERY_BYTES: usize = 2 << 10;

/// A project on a server. If the server does not know it yet, its first use registers it.
pub struct RemoteStore {
    client: Client,
    settings: Settings,
    /// Whether the last answer came from a server that knows our additions to the protocol.
    has_extensions: AtomicBool,
    disagreement: Once,
}

type ListedTask = Entry<Map<String, Value>>;

/// Opens a configured `ase://` or `ases://` URL.
pub(super) fn open(url: &Setting<String>, options: &OpenOptions) -> Result<Arc<dyn ManagedStore>, StoreError> {
    let credentials = Credentials {
        service: Service::Store,
        is_project_explicit: options.is_project_explicit,
        token: options.token.as_ref(),
        trusted_urls: &options.trusted_urls,
        config_dir: &options.config_dir,
        environment: &options.environment,
    };
    let client = credentials.client(url).map_err(|error| StoreError::Invalid(error.to_string()))?;
    Ok(Arc::new(RemoteStore::new(client, options.settings.clone())?))
}

impl RemoteStore {
    /// Sends nothing yet. The model and the id scheme of the settings count only if the project is new to the server.
    pub fn new(client: Client, settings: Settings) -> Result<Self, StoreError> {
        check_project_id(&settings.project).map_err(StoreError::Invalid)?;
        Ok(Self { client, settings, has_extensions: false.into(), disagreement: Once::new() })
    }

    fn path(&self, rest: &str) -> String {
        format!("/projects/{}{rest}", self.settings.project)
    }

    fn request(&self, method: Method, rest: &str) -> RequestBuilder {
        self.client.request(method, &self.path(rest)).header(EXTENSIONS.0, EXTENSIONS.1)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Answer, StoreError> {
        let answer = self.client.send(request, PATIENCE).await.map_err(|error| self.failure(error))?;
        self.has_extensions.store(wire::has_extensions(&answer.headers), Ordering::Relaxed);
        Ok(answer)
    }

    /// Sends a request about the project's tasks. A 404 that it returns is not for want of the project.
    async fn ask(&self, request: RequestBuilder) -> Result<Answer, StoreError> {
        let again = request.try_clone();
        let answer = self.send(request).await?;
        // The request is repeated even if the project is there, since another client may just have registered it.
        match again {
            Some(again) if answer.status == StatusCode::NOT_FOUND => {
                self.registered().await?;
                self.send(again).await
            }
            _ => Ok(answer),
        }
    }

    /// Like [`ask`](Self::ask), with `None` for what is not there.
    async fn find(&self, request: RequestBuilder) -> Result<Option<Answer>, StoreError> {
        let answer = Some(self.ask(request).await?).filter(|answer| answer.status != StatusCode::NOT_FOUND);
        answer.map(Answer::success).transpose().map_err(|error| self.failure(error))
    }

    fn read<T: serde::de::DeserializeOwned>(&self, answer: Answer) -> Result<T, StoreError> {
        answer.json().map_err(|error| self.failure(error))
    }

    fn failure(&self, error: RequestError) -> StoreError {
        let server = self.client.url();
        match error {
            RequestError::Refused { status: StatusCode::UNPROCESSABLE_ENTITY, detail } => StoreError::Invalid(detail),
            RequestError::NoAnswer(cause) => {
                StoreError::Unavailable(format!("cannot reach the task store {server}: {cause}"))
            }
            other => {
                let message = format!("task store {server}: {other}");
                match other.status().map(|status| status.as_u16()) {
                    Some(413) => StoreError::TooLarge(message),
                    // An operator can put a token right while a finished job waits to be settled.
                    Some(401 | 403 | 408 | 429 | 500..) => StoreError::Unavailable(message),
                    _ => StoreError::Invalid(message),
                }
            }
        }
    }

    fn malformed(&self, reason: impl ToString) -> StoreError {
        self.failure(RequestError::Malformed(reason.to_string()))
    }

    async fn entries(&self, query: &[(&str, &str)]) -> Result<Vec<ListedTask>, StoreError> {
        let request = self.request(Method::GET, "/tasks").query(&[("fields", "header")]).query(query);
        Ok(self.read::<Listing<_>>(self.ask(request).await?)?.tasks)
    }

    /// A server that gives no exact time is taken to be in `zone`.
    fn summary(&self, entry: ListedTask, zone: &TimeZone) -> Result<Summary, StoreError> {
        let rough = || zone.to_timestamp(jiff::civil::DateTime::strptime(wire::MTIME, &entry.mtime).ok()?).ok();
        let saved =
            entry.saved.and_then(|saved| saved.parse().ok()).or_else(rough).and_then(|time| time.try_into().ok());
        let header = entry.header.ok_or_else(|| self.malformed("a listed task has no header"))?;
        let header = wire::read_header(header).map_err(|reason| self.malformed(reason))?;
        Ok(Summary { id: entry.id, title: entry.title, header, saved: saved.unwrap_or_else(SystemTime::now) })
    }

    async fn listing(&self, query: &[(&str, &str)], zone: TimeZone) -> Result<Vec<Summary>, StoreError> {
        self.entries(query).await?.into_iter().map(|entry| self.summary(entry, &zone)).collect()
    }
}

#[async_trait]
impl TaskStore for RemoteStore {
    /// With the project, or the agents of two projects on one server would recover each other's tasks.
    fn key(&self) -> String {
        format!("{}{}", self.client.url().key(), self.path(""))
    }

    async fn lifecycle(&self) -> Result<Lifecycle, StoreError> {
        let (registered, configured) = (self.registered().await?.lifecycle, self.settings.lifecycle);
        if registered != configured && configured != Lifecycle::default() {
            self.disagreement.call_once(|| {
                tracing::warn!(
                    "\"{configured}\" is configured, but the project follows the \"{registered}\" lifecycle model on {}",
                    self.client.url()
                );
            });
        }
        Ok(registered)
    }

    async fn list(&self) -> Result<Vec<Summary>, StoreError> {
        self.listing(&[], TimeZone::system()).await
    }

    async fn load(&self, id: &TaskId) -> Result<Option<Task>, StoreError> {
        let Some(answer) = self.find(self.request(Method::GET, &task_path(id))).await? else { return Ok(None) };
        self.read::<Plan>(answer)?.into_task(id.clone()).map(Some).map_err(|reason| self.malformed(reason))
    }

    async fn save(&self, task: Task, condition: Condition<'_>) -> Result<(), StoreError> {
        let body = serde_json::to_vec(&Wire(&task)).map_err(|error| StoreError::Invalid(error.to_string()))?;
        check_size(format!("task \"{}\"", task.id), &body)?;
        let request = self.request(Method::PUT, &task_path(&task.id)).header(CONTENT_TYPE, "application/json");
        let request = match condition {
            Condition::Always => request,
            Condition::Absent => request.header(IF_NONE_MATCH, "*"),
            Condition::Unchanged(loaded) => request.header(IF_MATCH, format!("\"{}\"", loaded.full_tag())),
            Condition::Tag(tag) => request.header(IF_MATCH, format!("{tag:?}")),
        };
        match self.ask(request.body(body)).await? {
            answer if answer.status == StatusCode::PRECONDITION_FAILED => Err(StoreError::Conflict(task.id)),
            answer => answer.success().map(drop).map_err(|error| self.failure(error)),
        }
    }

    async fn delete(&self, id: &TaskId) -> Result<bool, StoreError> {
        Ok(self.find(self.request(Method::DELETE, &task_path(id))).await?.is_some())
    }

    async fn summaries(&self, ids: &[TaskId]) -> Result<Vec<Summary>, StoreError> {
        let names = ids.iter().map(TaskId::as_str).collect::<Vec<_>>().join(",");
        let can_choose = self.has_extensions.load(Ordering::Relaxed) && names.len() <= QUERY_BYTES;
        let query = [("ids", names.as_str())];
        let mut summaries = self.listing(if can_choose { &query } else { &[] }, TimeZone::system()).await?;
        let wanted: HashSet<_> = ids.iter().collect();
        summaries.retain(|summary| wanted.contains(&summary.id));
        Ok(summaries)
    }

    async fn attached_file(&self, task: &Task, position: usize) -> Result<Option<Vec<u8>>, StoreError> {
        if task.attached_file(position).is_none() {
            return Ok(None);
        }
        let path = format!("{}/attachment/{position}/content", task_path(&task.id));
        Ok(self.find(self.request(Method::GET, &path)).await?.map(|answer| answer.body))
    }

    async fn watch(&self) -> Result<Box<dyn Watch>, StoreError> {
        self.registered().await?;
        Ok(Box::new(watch::RemoteWatch::start(self.client.clone(), self.path("/events")).await))
    }
}

/// A server that is sent far too much may close the connection, which would look like a passing failure.
fn check_size(what: impl std::fmt::Display, body: &[u8]) -> Result<(), StoreError> {
    let too_large = || format!("{what} has {} bytes, but the limit is {} MiB", body.len(), BODY_BYTES >> 20);
    (body.len() <= BODY_BYTES).then_some(()).ok_or_else(|| StoreError::TooLarge(too_large()))
}
