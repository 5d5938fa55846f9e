//! The relay's HTTP interface.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, put};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::registry::Registry;
use super::wire::{self, ID_LENGTH};
use crate::net::{Handshake, Params, Problem, json_body};
use crate::store::check_project_id;
use crate::text::is_word;

/// The size of an announcement. Its hundred lines take a third of that at worst.
const BODY_BYTES: usize = 1 << 20;
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

/// The routes of a new, empty relay.
pub(crate) fn routes() -> Router {
    let registry = Arc::new(Mutex::new(Registry::new()));
    let sweeper = AbortOnDropHandle::new(tokio::spawn(sweep(registry.clone())));
    // An agent may be called `events`, so that path takes the methods of both routes.
    let named_events = |Params(project): Params<String>| Params((project, "events".to_owned()));
    let events = get(subscribe)
        .put(move |relay, project, request| announce(relay, named_events(project), request))
        .delete(move |relay, project| remove(relay, named_events(project)));
    Router::new()
        .route("/agents", get(projects))
        .route("/projects/{project}/agents", get(agents))
        .route("/projects/{project}/agents/events", events)
        .route("/projects/{project}/agents/{agent}", put(announce).delete(remove))
        .with_state(Arc::new(Relay { registry, _sweeper: sweeper }))
}

struct Relay {
    registry: Arc<Mutex<Registry>>,
    _sweeper: AbortOnDropHandle<()>,
}

fn lock(registry: &Mutex<Registry>) -> MutexGuard<'_, Registry> {
    registry.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn sweep(registry: Arc<Mutex<Registry>>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        lock(&registry).sweep(Instant::now());
    }
}

async fn projects(relay: State<Arc<Relay>>) -> Json<Value> {
    let registry = lock(&relay.registry);
    let projects: Vec<_> = registry.projects().map(|(id, agents)| json!({ "id": id, "agents": agents })).collect();
    Json(json!({ "projects": projects }))
}

async fn agents(relay: State<Arc<Relay>>, Params(project): Params<String>) -> Result<Json<Value>, Problem> {
    check_project_id(&project).map_err(Problem::invalid)?;
    Ok(Json(json!({ "agents": lock(&relay.registry).agents(&project).collect::<Vec<_>>() })))
}

async fn announce(
    relay: State<Arc<Relay>>,
    Params((project, agent)): Params<(String, String)>,
    request: Request,
) -> Result<StatusCode, Problem> {
    check_ids(&project, &agent)?;
    let announcement = serde_json::from_value(json_body(request, BODY_BYTES).await?)
        .map_err(|error| Problem::invalid(format!("invalid announcement: {error}")))?;
    lock(&relay.registry).announce((&project, &agent), announcement, Instant::now(), wire::now())?;
    Ok(StatusCode::NO_CONTENT)
}

async fn remove(
    relay: State<Arc<Relay>>,
    Params((project, agent)): Params<(String, String)>,
) -> Result<StatusCode, Problem> {
    check_ids(&project, &agent)?;
    lock(&relay.registry).remove(&project, &agent);
    Ok(StatusCode::NO_CONTENT)
}

async fn subscribe(
    relay: State<Arc<Relay>>,
    Params(project): Params<String>,
    handshake: Handshake,
) -> Result<Response, Problem> {
    check_project_id(&project).map_err(Problem::invalid)?;
    let (pump, snapshot) = lock(&relay.registry).subscribe(&project)?;
    handshake.accept(pump, Some(snapshot), |_| {})
}

fn check_ids(project: &str, agent: &str) -> Result<(), Problem> {
    check_project_id(project).map_err(Problem::invalid)?;
    let is_valid = agent.len() <= ID_LENGTH && is_word(agent, |c| c.is_ascii_alphanumeric(), wire::is_id_character);
    let rule = || format!("an agent id must match [A-Za-z0-9][A-Za-z0-9_.-]* and have at most {ID_LENGTH} characters");
    is_valid.then_some(()).ok_or_else(|| Problem::invalid(rule()))
}
