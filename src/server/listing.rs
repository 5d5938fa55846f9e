//! The routes of all tasks of a project.

use std::collections::HashSet;

use axum::Json;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::project::Project;
use crate::net::{Problem, query};
use crate::store::remote::wire::{Entry, Listing, MTIME, Wire, has_extensions};
use crate::store::{Purge, StoreError};
use crate::task::{Attachment, StateFilter, Summary, TaskId, parse_age};

/// How many tasks are loaded at a time to find their usage.
const PARALLEL_LOADS: usize = 8;

pub(super) async fn list(project: Project, uri: Uri, headers: HeaderMap) -> Result<Response, Problem> {
    let [include, exclude, fields] = ["include", "exclude", "fields"].map(|name| query(&uri, name).unwrap_or_default());
    let filter = StateFilter::parse(project.lifecycle(), &include, &exclude).map_err(Problem::invalid)?;
    let fields: Vec<_> = fields.split(',').map(str::trim).collect();
    if let Some(field) = fields.iter().find(|field| !["", "none", "header", "usage"].contains(field)) {
        return Err(Problem::invalid(format!("unknown field {field:?} (expected header, usage or none)")));
    }
    let mut tasks = match ids_in(&uri, "ids")? {
        Some(ids) => project.store().summaries(&Vec::from_iter(ids)).await?,
        None => project.store().list().await?,
    };
    tasks.retain(|task| filter.passes(&task.header));
    tasks.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    let mut usages = if fields.contains(&"usage") { usages(&project, &tasks).await? } else { Vec::new() }.into_iter();

    let (zone, with_header, is_exact) = (TimeZone::system(), fields.contains(&"header"), has_extensions(&headers));
    let entries = tasks.iter().map(|task| {
        let saved = Timestamp::try_from(task.saved).unwrap_or_default();
        let usage = usages.next().flatten();
        Entry {
            id: task.id.clone(),
            status: task.header.status(project.lifecycle()),
            title: task.title.clone(),
            mtime: zone.to_datetime(saved).strftime(MTIME).to_string(),
            saved: is_exact.then(|| saved.to_string()),
            header: with_header.then_some(Wire(&task.header)),
            usage: usage.as_ref().map(totals),
            usage_period: usage.as_ref().map(period),
        }
    });
    Ok(Json(Listing { tasks: entries.collect() }).into_response())
}

pub(super) async fn purge(project: Project, uri: Uri) -> Result<Json<Value>, Problem> {
    let (age, scope) = match query(&uri, "finished-age") {
        Some(age) => (age, Purge::Finished),
        None => (query(&uri, "age").ok_or_else(|| Problem::malformed("the parameter \"age\" is missing"))?, Purge::All),
    };
    let age = parse_age(&age).map_err(Problem::malformed)?;
    let _one_frame = project.opened.feeds.pause().await;
    Ok(Json(json!({ "purged": project.store().purge(age, scope).await? })))
}

/// The comma-separated ids of a query parameter.
pub(super) fn ids_in(uri: &Uri, name: &str) -> Result<Option<HashSet<TaskId>>, Problem> {
    let parse = |ids: String| ids.split(',').map(str::trim).filter(|id| !id.is_empty()).map(str::parse).collect();
    query(uri, name).map(parse).transpose().map_err(Problem::invalid)
}

/// The usage attachment of each task. One that cannot be read has none, and does not spoil the listing.
async fn usages(project: &Project, tasks: &[Summary]) -> Result<Vec<Option<Attachment>>, StoreError> {
    let usage = async |position: usize| match project.store().load(&tasks[position].id).await {
        Ok(task) => Ok(task.and_then(|task| task.attachments.into_iter().find(Attachment::is_usage))),
        Err(StoreError::Invalid(_)) => Ok(None),
        Err(error) => Err(error),
    };
    stream::iter(0..tasks.len()).map(&usage).buffered(PARALLEL_LOADS).try_collect().await
}

fn totals(usage: &Attachment) -> Value {
    let number = |figure: f64| if figure.fract() == 0.0 { json!(figure as u64) } else { json!(figure) };
    usage.usage_totals().into_iter().map(|(name, figure)| (name, number(figure))).collect()
}

fn period(usage: &Attachment) -> Value {
    let time = |key| usage.get(key).unwrap_or_default();
    json!({ "created": time("Created"), "modified": time("Modified") })
}
