//! The administration of a project on a server.

use std::time::Duration;

use async_trait::async_trait;
use jiff::tz::{Offset, TimeZone};
use reqwest::header::IF_NONE_MATCH;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Map, json};

use super::wire::task_path;
use super::{RemoteStore, check_size};
use crate::net::Answer;
use crate::store::{ManagedStore, Purge, Register, Registered, Registration, StoreError, TaskStore};
use crate::task::{IdRequest, IdScheme, Summary, TaskId};

#[derive(Deserialize)]
struct Project {
    lifecycle: Model,
    idscheme: String,
    #[serde(default)]
    seqmark: u64,
}

#[derive(Deserialize)]
struct Model {
    name: String,
}

#[derive(Deserialize)]
struct NewId {
    scheme: String,
    id: TaskId,
}

#[derive(Deserialize)]
struct Purged {
    purged: Vec<TaskId>,
}

impl RemoteStore {
    /// What is registered, which is the configured settings if nothing was.
    pub(super) async fn registered(&self) -> Result<Registration, StoreError> {
        match self.registration().await? {
            Some(registration) => Ok(registration),
            None => Ok(self.create(&Register::default()).await?.0),
        }
    }

    /// Registers the project unless it is, and says whether it did.
    async fn create(&self, change: &Register) -> Result<(Registration, bool), StoreError> {
        let body = json!({
            "lifecycle": change.lifecycle.unwrap_or(self.settings.lifecycle).name(),
            "idscheme": change.id_scheme.as_ref().unwrap_or(&self.settings.id_scheme).to_string()
        });
        let mut answer = self.send(self.request(Method::PUT, "").header(IF_NONE_MATCH, "*").json(&body)).await?;
        let is_new = answer.status != StatusCode::PRECONDITION_FAILED;
        if !is_new {
            answer = self.send(self.request(Method::GET, "")).await?;
        }
        Ok((self.read_registration(answer)?, is_new))
    }

    fn read_registration(&self, answer: Answer) -> Result<Registration, StoreError> {
        let Project { lifecycle, idscheme, seqmark } = self.read(answer)?;
        Ok(Registration {
            lifecycle: lifecycle.name.parse().map_err(|reason| self.malformed(reason))?,
            id_scheme: idscheme.parse().map_err(|reason| self.malformed(reason))?,
            sequence_mark: seqmark,
        })
    }

    /// For a server whose own purge takes unfinished tasks too. Its time zone is unknown, so each task is taken to
    /// be as young as its time can mean anywhere, and may stay a day longer than it had to.
    async fn purge_finished_one_by_one(&self, age: Duration) -> Result<Vec<TaskId>, StoreError> {
        let lifecycle = self.lifecycle().await?;
        let is_due = |task: &Summary| {
            task.header.state(lifecycle).is_some_and(|state| lifecycle.is_finished(state))
                && task.saved.elapsed().is_ok_and(|own| own.saturating_sub(Duration::from_secs(60)) > age)
        };
        let mut purged = Vec::new();
        for task in self.listing(&[], TimeZone::fixed(Offset::constant(-12))).await? {
            if is_due(&task) && self.delete(&task.id).await? {
                purged.push(task.id);
            }
        }
        Ok(purged)
    }
}

/// The protocol names neither the tasks that a new model converts nor those that follow a rename. A listing before
/// the change finds them.
#[async_trait]
impl ManagedStore for RemoteStore {
    async fn registration(&self) -> Result<Option<Registration>, StoreError> {
        let answer = self.send(self.request(Method::GET, "")).await?;
        (answer.status != StatusCode::NOT_FOUND).then(|| self.read_registration(answer)).transpose()
    }

    async fn register(&self, change: Register) -> Result<Registered, StoreError> {
        let (before, is_new) = self.create(&change).await?;
        if is_new || change.create_only {
            return Ok(Registered { before: (!is_new).then(|| before.clone()), now: before, converted: Vec::new() });
        }
        let (mut body, mut converted) = (Map::new(), Vec::new());
        if let Some(new) = change.lifecycle.filter(|new| *new != before.lifecycle) {
            let state = |task: &Summary| before.lifecycle.state(task.header.get("Status")?);
            let changes = |task: &Summary| state(task).is_some_and(|old| before.lifecycle.convert(old, new) != old);
            converted = self.list().await?.into_iter().filter(changes).map(|task| task.id).collect();
        }
        body.extend(change.lifecycle.map(|new| ("lifecycle".to_owned(), new.name().into())));
        body.extend(change.id_scheme.map(|new| ("idscheme".to_owned(), new.to_string().into())));
        let now = self.read_registration(self.send(self.request(Method::PUT, "").json(&body)).await?)?;
        Ok(Registered { before: Some(before), now, converted })
    }

    async fn unregister(&self) -> Result<bool, StoreError> {
        match self.send(self.request(Method::DELETE, "")).await? {
            answer if answer.status == StatusCode::NOT_FOUND => Ok(false),
            answer => answer.success().map(|_| true).map_err(|error| self.failure(error)),
        }
    }

    async fn new_id(&self, IdRequest { title, proposal, taken }: IdRequest) -> Result<(IdScheme, TaskId), StoreError> {
        let given = [("title", title), ("proposal", proposal)].into_iter().filter(|(_, text)| !text.is_empty());
        let mut body: Map<_, _> = given.map(|(key, text)| (key.to_owned(), text.into())).collect();
        body.insert("taken".to_owned(), json!(taken));
        let NewId { scheme, id } = self.read(self.ask(self.request(Method::POST, "/newid").json(&body)).await?)?;
        Ok((scheme.parse().map_err(|reason| self.malformed(reason))?, id))
    }

    async fn rename(&self, from: &TaskId, to: &TaskId) -> Result<Vec<TaskId>, StoreError> {
        let tasks = self.list().await?;
        let answer = self.ask(self.request(Method::PATCH, &task_path(from)).json(&json!({ "id": to }))).await?;
        match answer.status {
            StatusCode::NOT_FOUND => return Err(StoreError::Missing(from.clone())),
            StatusCode::CONFLICT => return Err(StoreError::Exists(to.clone())),
            _ => answer.success().map_err(|error| self.failure(error))?,
        };
        let is_epic = tasks.iter().any(|task| task.id == *from && task.is_epic());
        let follows = |task: &Summary| {
            task.header.list("After").any(|item| item == from.as_str())
                || (is_epic && task.header.get("Group") == Some(from.as_str()))
        };
        Ok(tasks
            .into_iter()
            .filter(|task| from != to && task.id != *from && follows(task))
            .map(|task| task.id)
            .collect())
    }

    async fn purge(&self, age: Duration, scope: Purge) -> Result<Vec<TaskId>, StoreError> {
        // A server that does not know `finished-age` misses `age`, and so deletes nothing.
        let name = if scope == Purge::All { "age" } else { "finished-age" };
        let path = format!("/tasks?{name}={}h", age.as_secs().div_ceil(3600));
        let answer = self.ask(self.request(Method::DELETE, &path)).await?;
        let mut purged = match (scope, answer.status) {
            (Purge::Finished, StatusCode::BAD_REQUEST) => self.purge_finished_one_by_one(age).await?,
            _ => self.read::<Purged>(answer)?.purged,
        };
        purged.sort();
        Ok(purged)
    }

    async fn put_file(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        check_size(format!("the attached file {name:?}"), &content)?;
        let request = self.request(Method::PUT, "/files").query(&[("name", name)]).body(content);
        let unsupported = || format!("the server {} cannot take the attached file {name:?}", self.client.url());
        self.find(request).await?.map(drop).ok_or_else(|| StoreError::Invalid(unsupported()))
    }
}
