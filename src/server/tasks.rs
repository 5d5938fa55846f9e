//! The routes of a whole task and of its body.

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::created_or_ok;
use super::project::Target;
use crate::net::{Problem, json_body};
use crate::store::remote::wire::{BODY_BYTES, Part, Plan, Wire};
use crate::store::{Condition, StoreError, admit};
use crate::task::{Task, TaskId};

#[derive(Deserialize)]
struct Patch {
    status: Option<String>,
    id: Option<String>,
}

#[derive(Deserialize)]
struct Body {
    body: String,
}

pub(super) async fn get(target: Target) -> Result<Response, Problem> {
    let task = target.load().await?;
    Ok(([(header::ETAG, format!("\"{}\"", task.entity_tag()))], Json(Wire(&task))).into_response())
}

pub(super) async fn put(target: Target, headers: HeaderMap, request: Request) -> Result<Response, Problem> {
    let condition = condition(&headers);
    let plan = json_body::<Plan>(request, BODY_BYTES).await;
    let task = plan.and_then(|plan| plan.into_task(target.id.clone()).map_err(Problem::invalid));
    let decide = |stored: Option<&Task>| match &task {
        Ok(task) => Ok((task.clone(), stored.is_none())),
        Err(fault) if fault.status == StatusCode::PAYLOAD_TOO_LARGE => Err(fault.clone()),
        // A condition that fails outranks a faulty plan.
        Err(fault) => match admit(Task::new(target.id.clone(), ""), stored, condition, target.project.lifecycle()) {
            Err(conflict @ StoreError::Conflict(_)) => Err(conflict.into()),
            _ => Err(fault.clone()),
        },
    };
    let (task, is_new) = target.write(Part::ALL, condition, decide).await?;
    let body = json!({ "id": task.id, "status": target.status(&task), "tag": task.entity_tag() });
    Ok((created_or_ok(is_new), Json(body)).into_response())
}

/// Clients echo an `ETag` as it reached them, which may be weakened or marked as compressed.
fn condition(headers: &HeaderMap) -> Condition<'_> {
    match headers.get(header::IF_MATCH).map(|value| value.to_str().unwrap_or_default()) {
        Some(value) => {
            let tag = value.trim_start_matches("W/").trim_matches('"');
            Condition::Tag(tag.trim_end_matches("-gzip").trim_end_matches("-deflate"))
        }
        None if headers.get(header::IF_NONE_MATCH).is_some_and(|value| value == "*") => Condition::Absent,
        None => Condition::Always,
    }
}

pub(super) async fn patch(mut target: Target, request: Request) -> Result<Json<Value>, Problem> {
    let Patch { status, id } = json_body(request, BODY_BYTES).await?;
    if status.is_none() && id.is_none() {
        return Err(Problem::malformed("the body needs \"status\" or \"id\""));
    }
    let status = status.map(|status| status.trim().to_uppercase());
    let lifecycle = target.project.lifecycle();
    let check = |task: &Task| {
        let from = task.header.status(lifecycle);
        let reaches = status.as_ref().map_or(Ok(()), |status| lifecycle.check_change(&from, status));
        reaches.map(|()| from).map_err(Problem::invalid)
    };
    let mut answer = json!({});
    if let Some(id) = id {
        let new: TaskId = id.parse().map_err(Problem::invalid)?;
        // The status is checked first, so that a refusal leaves the task under its old id.
        answer["status"] = check(&target.load().await?)?.into();
        let pause = target.project.opened.feeds.pause().await;
        let followers = target.project.store().rename(&target.id, &new).await?;
        pause.resume(&followers);
        answer["references"] = followers.len().into();
        target.id = new;
    }
    if let Some(status) = &status {
        let change = |task: &mut Task| check(task).inspect(|_| task.header.set("Status", status));
        answer["from"] = target.edit(Part::Header, change).await?.1.into();
        answer["status"] = status.as_str().into();
    }
    answer["id"] = json!(target.id);
    Ok(Json(answer))
}

pub(super) async fn delete(target: Target) -> Result<StatusCode, Problem> {
    target.project.store().delete(&target.id).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(|| target.missing())
}

pub(super) async fn get_body(target: Target) -> Result<Json<Value>, Problem> {
    Ok(Json(json!({ "body": target.load().await?.body })))
}

pub(super) async fn put_body(target: Target, request: Request) -> Result<StatusCode, Problem> {
    let Body { body } = json_body(request, BODY_BYTES).await?;
    let change = |task: &mut Task| {
        task.body.clone_from(&body);
        Ok(StatusCode::NO_CONTENT)
    };
    Ok(target.edit(Part::Body, change).await?.1)
}
