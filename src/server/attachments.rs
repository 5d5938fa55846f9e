//! The routes of a task's attachments.

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::created_or_ok;
use super::header::{missing_key, removable_key, value_in};
use super::project::Target;
use crate::net::{Problem, json_body, query};
use crate::store::remote::wire::{BODY_BYTES, Part, Wire, read_attachment, read_text, task_path};
use crate::task::{Attachment, Task};

pub(super) async fn list(target: Target, uri: Uri) -> Result<Json<Value>, Problem> {
    let task = target.load().await?;
    let Some(wanted) = query(&uri, "type") else {
        return Ok(Json(task.attachments.iter().map(|attachment| json!(Wire(attachment))).collect()));
    };
    let fits = |attachment: &Attachment| match wanted.contains(';') {
        true => attachment.content_type().eq_ignore_ascii_case(wanted.trim()),
        false => attachment.has_mime(wanted.trim()),
    };
    let found = task.attachments.iter().enumerate().filter(|(_, attachment)| fits(attachment));
    let found = found.map(|(index, attachment)| json!({ "index": index, "attachment": Wire(attachment) }));
    Ok(Json(json!({ "found": found.collect::<Value>() })))
}

pub(super) async fn add(target: Target, uri: Uri, request: Request) -> Result<Response, Problem> {
    let is_append = query(&uri, "append").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let new = attachment_in(request).await?;
    let change = |task: &mut Task| {
        if is_append {
            return Ok(task.append_attachment(new.clone()));
        }
        task.attachments.push(new.clone());
        Ok((task.attachments.len() - 1, true))
    };
    let (_, (index, is_new)) = target.edit(Part::Attachment, change).await?;
    let location = format!("/projects/{}{}/attachment/{index}", target.project.id, task_path(&target.id));
    Ok((created_or_ok(is_new), [(header::LOCATION, location)], Json(json!({ "index": index }))).into_response())
}

pub(super) async fn get(target: Target) -> Result<Response, Problem> {
    let task = target.load().await?;
    Ok(Json(Wire(&task.attachments[index(&target, &task)?])).into_response())
}

pub(super) async fn put(target: Target, request: Request) -> Result<StatusCode, Problem> {
    let new = attachment_in(request).await?;
    edit(&target, |attachment| Ok(std::mem::replace(attachment, new.clone()))).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn delete(target: Target) -> Result<StatusCode, Problem> {
    let change = |task: &mut Task| refuse_usage(&task.attachments.remove(index(&target, task)?));
    target.edit(Part::Attachment, change).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn content(target: Target) -> Result<Response, Problem> {
    let task = target.load().await?;
    let index = index(&target, &task)?;
    let attachment = &task.attachments[index];
    let content = match attachment.data() {
        Some(data) => Some(data.into()),
        None => target.project.store().attached_file(&task, index).await?,
    };
    let content = content.ok_or_else(|| Problem::not_found(format!("the file of attachment {index} is missing")))?;
    let content_type =
        attachment.content_type().parse().unwrap_or(HeaderValue::from_static("application/octet-stream"));
    Ok(([(header::CONTENT_TYPE, content_type)], [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], content).into_response())
}

pub(super) async fn get_key(target: Target) -> Result<Json<Value>, Problem> {
    let (key, task) = (target.key()?, target.load().await?);
    let value = task.attachments[index(&target, &task)?].get(key).ok_or_else(|| missing_key(key))?;
    Ok(Json(json!({ "value": value })))
}

pub(super) async fn put_key(target: Target, request: Request) -> Result<(StatusCode, Json<Value>), Problem> {
    let key = target.key()?;
    let value = read_text(key, value_in(request).await?).map_err(Problem::invalid)?;
    let change = |attachment: &mut Attachment| {
        match key {
            "Data" => attachment.remove("File"),
            "File" => attachment.remove("Data"),
            _ => None,
        };
        let is_new = attachment.get(key).is_none();
        attachment.set(key, &value);
        Ok(is_new)
    };
    let (task, is_new) = edit(&target, change).await?;
    let stored = task.attachments[index(&target, &task)?].get(key);
    Ok((created_or_ok(is_new), Json(json!({ "key": key, "value": stored }))))
}

pub(super) async fn delete_key(target: Target) -> Result<StatusCode, Problem> {
    let key = removable_key(&target, &["Type", "Data", "File"])?;
    edit(&target, |attachment| attachment.remove(key).ok_or_else(|| missing_key(key))).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Changes the attachment that the path names.
async fn edit<T>(
    target: &Target,
    mut change: impl FnMut(&mut Attachment) -> Result<T, Problem>,
) -> Result<(Task, T), Problem> {
    let change = |task: &mut Task| {
        let index = index(target, task)?;
        let attachment = &mut task.attachments[index];
        refuse_usage(attachment)?;
        let result = change(attachment)?;
        refuse_usage(attachment).map(|()| result)
    };
    target.edit(Part::Attachment, change).await
}

/// The position that the path names, which the task has.
fn index(target: &Target, task: &Task) -> Result<usize, Problem> {
    let text = target.project.param("index");
    if !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Problem::invalid(format!("the index {text:?} is no number")));
    }
    let index = text.parse().ok().filter(|index| *index < task.attachments.len());
    index.ok_or_else(|| Problem::not_found(format!("no attachment {text} in task \"{}\"", task.id)))
}

async fn attachment_in(request: Request) -> Result<Attachment, Problem> {
    let attachment = read_attachment(json_body(request, BODY_BYTES).await?).map_err(Problem::invalid)?;
    refuse_usage(&attachment).map(|()| attachment)
}

/// The type is judged as a save would trim it.
fn refuse_usage(attachment: &Attachment) -> Result<(), Problem> {
    let trimmed = attachment.content_type().trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if Attachment::from_iter([("Type", trimmed)]).is_usage() {
        return Err(Problem::invalid("only a save of the whole task with its full tag can change its usage"));
    }
    Ok(())
}
