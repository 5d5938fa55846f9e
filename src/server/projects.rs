//! The routes of projects as wholes.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::created_or_ok;
use super::listing::ids_in;
use super::project::Project;
use super::storage::Stores;
use crate::net::{Handshake, Params, Problem, json_body, query, raw_body};
use crate::store::remote::wire::BODY_BYTES;
use crate::store::{Register, Registration};
use crate::task::{self, IdRequest};

#[derive(Deserialize)]
struct Change {
    lifecycle: Option<String>,
    idscheme: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IdWish {
    title: String,
    proposal: String,
    taken: Vec<String>,
}

pub(super) async fn list(stores: State<Arc<Stores>>) -> Result<Json<Value>, Problem> {
    let brief =
        |(id, registration): &(String, Registration)| describe(id, registration, registration.lifecycle.name().into());
    Ok(Json(json!({ "projects": stores.list().await?.iter().map(brief).collect::<Value>() })))
}

pub(super) async fn get(project: Project) -> Json<Value> {
    in_full(&project.id, &project.registration)
}

pub(super) async fn put(
    stores: State<Arc<Stores>>,
    Params(id): Params<String>,
    request: Request,
) -> Result<(StatusCode, Json<Value>), Problem> {
    let (opened, _) = stores.open(&id).await?;
    let create_only = request.headers().get(header::IF_NONE_MATCH).is_some_and(|value| value == "*");
    let Change { lifecycle, idscheme } = json_body(request, BODY_BYTES).await?;
    let change = Register {
        lifecycle: lifecycle.as_deref().map(str::parse).transpose().map_err(Problem::invalid)?,
        id_scheme: idscheme.as_deref().map(str::parse).transpose().map_err(Problem::invalid)?,
        create_only,
    };
    let pause = opened.feeds.pause().await;
    let registered = opened.store.register(change).await?;
    pause.resume(&registered.converted);
    if create_only && registered.before.is_some() {
        return Err(Problem::new(StatusCode::PRECONDITION_FAILED, format!("project \"{id}\" already exists")));
    }
    Ok((created_or_ok(registered.before.is_none()), in_full(&id, &registered.now)))
}

pub(super) async fn delete(project: Project) -> Result<StatusCode, Problem> {
    project.store().unregister().await?;
    project.opened.feeds.close();
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn new_id(project: Project, request: Request) -> Result<Json<Value>, Problem> {
    let IdWish { title, proposal, taken } = json_body(request, BODY_BYTES).await?;
    let taken = taken.iter().map(|id| id.parse()).collect::<Result<_, _>>().map_err(Problem::invalid)?;
    let (scheme, id) = project.store().new_id(IdRequest { title, proposal, taken }).await?;
    Ok(Json(json!({ "scheme": scheme.to_string(), "id": id })))
}

pub(super) async fn put_file(project: Project, uri: Uri, request: Request) -> Result<StatusCode, Problem> {
    let name = query(&uri, "name").ok_or_else(|| Problem::malformed("the parameter \"name\" is missing"))?;
    project.store().put_file(&name, raw_body(request, BODY_BYTES).await?).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn subscribe(
    stores: State<Arc<Stores>>,
    project: Project,
    uri: Uri,
    handshake: Handshake,
) -> Result<Response, Problem> {
    let filter = ids_in(&uri, "tasks")?.filter(|ids| !ids.is_empty());
    let feed = project.opened.feeds.open(&project.opened.store, &project.registration).await?;
    let (pump, membership) = feed.join(&stores.admission, filter)?;
    handshake.accept(pump, None, move |message| membership.hear(message))
}

fn describe(id: &str, registration: &Registration, lifecycle: Value) -> Value {
    let Registration { id_scheme, sequence_mark, .. } = registration;
    json!({ "id": id, "lifecycle": lifecycle, "idscheme": id_scheme.to_string(), "seqmark": sequence_mark })
}

fn in_full(id: &str, registration: &Registration) -> Json<Value> {
    let model = registration.lifecycle;
    let names = |states: &[task::State]| states.iter().map(|state| state.name()).collect::<Value>();
    let finished: Vec<_> = model.states().iter().copied().filter(|state| model.is_finished(*state)).collect();
    let transitions = model.states().iter().map(|state| (state.to_string(), names(model.transitions(*state))));
    let lifecycle = json!({
        "name": model.name(), "states": names(model.states()), "initial": model.initial().name(),
        "finished": names(&finished), "transitions": transitions.collect::<Map<_, _>>()
    });
    Json(describe(id, registration, lifecycle))
}
