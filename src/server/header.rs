//! The routes of a task's header.

use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use serde_json::{Map, Value, json};

use super::created_or_ok;
use super::project::Target;
use crate::net::{Problem, json_body};
use crate::store::remote::wire::{BODY_BYTES, Part, Wire, header_value, read_header, read_header_value};
use crate::task::Task;

pub(super) async fn get(target: Target) -> Result<Json<Value>, Problem> {
    Ok(Json(json!(Wire(&target.load().await?.header))))
}

pub(super) async fn put(target: Target, request: Request) -> Result<Json<Value>, Problem> {
    let header = read_header(json_body(request, BODY_BYTES).await?).map_err(Problem::invalid)?;
    let change = |task: &mut Task| {
        task.header = header.clone();
        Ok(())
    };
    let (task, ()) = target.edit(Part::Header, change).await?;
    Ok(Json(json!({ "id": task.id, "status": target.status(&task) })))
}

pub(super) async fn content(target: Target) -> Result<String, Problem> {
    Ok(target.load().await?.header.text())
}

pub(super) async fn get_key(target: Target) -> Result<Json<Value>, Problem> {
    let key = target.key()?;
    let value = header_value(&target.load().await?.header, key).ok_or_else(|| missing_key(key))?;
    Ok(Json(json!({ "value": value })))
}

pub(super) async fn put_key(target: Target, request: Request) -> Result<(StatusCode, Json<Value>), Problem> {
    let key = target.key()?;
    let value = read_header_value(key, value_in(request).await?).map_err(Problem::invalid)?;
    let change = |task: &mut Task| {
        let is_new = task.header.get(key).is_none();
        task.header.set(key, &value);
        Ok(is_new)
    };
    let (task, is_new) = target.edit(Part::Header, change).await?;
    Ok((created_or_ok(is_new), Json(json!({ "key": key, "value": header_value(&task.header, key) }))))
}

pub(super) async fn delete_key(target: Target) -> Result<StatusCode, Problem> {
    let key = removable_key(&target, &["Type", "Id"])?;
    target.edit(Part::Header, |task| task.header.remove(key).ok_or_else(|| missing_key(key))).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The `value` of a request that sets a key.
pub(super) async fn value_in(request: Request) -> Result<Value, Problem> {
    let mut body: Map<String, Value> = json_body(request, BODY_BYTES).await?;
    body.remove("value").ok_or_else(|| Problem::malformed("the body needs \"value\""))
}

/// The key of the path, unless it is one of those that must stay.
pub(super) fn removable_key<'a>(target: &'a Target, required: &[&str]) -> Result<&'a str, Problem> {
    match target.key()? {
        key if required.contains(&key) => Err(Problem::invalid(format!("the key \"{key}\" cannot be deleted"))),
        key => Ok(key),
    }
}

pub(super) fn missing_key(key: &str) -> Problem {
    Problem::not_found(format!("no key \"{key}\""))
}
