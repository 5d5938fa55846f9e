//! The task store server: the stores of many projects over HTTP, and their changes over WebSockets.
//!
//! It keeps nothing that its back end does not. Each change is a conditional save, and each event comes from the
//! back end's own watch, so several servers, and agents too, can work on the same tasks.

mod attachments;
mod feed;
mod header;
mod listing;
mod project;
mod projects;
mod storage;
mod tasks;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::{get, post, put};
pub use storage::Storage;
use storage::Stores;
use tokio_util::sync::CancellationToken;

use crate::net::{Listener, Problem, Service};
use crate::store::StoreError;
use crate::store::remote::wire::EXTENSIONS;

/// A task store server that is yet to listen.
pub struct Server {
    storage: Storage,
    is_relay: bool,
}

impl Server {
    /// A server of these tasks.
    pub fn new(storage: Storage) -> Self {
        Self { storage, is_relay: false }
    }

    /// Whether it also has the routes of the agent relay. By default it has not.
    pub fn with_relay(self, is_relay: bool) -> Self {
        Self { is_relay, ..self }
    }

    /// Serves until `stop` is cancelled.
    pub async fn serve(self, listener: Listener, stop: CancellationToken) -> std::io::Result<()> {
        let mut routes = routes().with_state(Arc::new(Stores::new(self.storage)));
        if self.is_relay {
            routes = routes.merge(crate::relay::routes());
        }
        listener.serve(Service::Store, routes, stop).await
    }
}

fn routes() -> Router<Arc<Stores>> {
    let project = |rest: &str| format!("/projects/{{project}}{rest}");
    let task = |rest: &str| project(&format!("/tasks/{{task}}{rest}"));
    Router::new()
        .route("/projects", get(projects::list))
        .route(&project(""), get(projects::get).put(projects::put).delete(projects::delete))
        .route(&project("/newid"), post(projects::new_id))
        .route(&project("/files"), put(projects::put_file))
        .route(&project("/events"), get(projects::subscribe))
        .route(&project("/tasks"), get(listing::list).delete(listing::purge))
        .route(&task(""), get(tasks::get).put(tasks::put).patch(tasks::patch).delete(tasks::delete))
        .route(&task("/body"), get(tasks::get_body).put(tasks::put_body))
        .route(&task("/header"), get(header::get).put(header::put))
        .route(&task("/header/content"), get(header::content))
        .route(&task("/header/key/{key}"), get(header::get_key).put(header::put_key).delete(header::delete_key))
        .route(&task("/attachment"), get(attachments::list).post(attachments::add))
        .route(&task("/attachment/{index}"), get(attachments::get).put(attachments::put).delete(attachments::delete))
        .route(&task("/attachment/{index}/content"), get(attachments::content))
        .route(
            &task("/attachment/{index}/key/{key}"),
            get(attachments::get_key).put(attachments::put_key).delete(attachments::delete_key),
        )
        .route_layer(axum::middleware::map_response(async |mut response: Response| {
            response.headers_mut().insert(EXTENSIONS.0, HeaderValue::from_static(EXTENSIONS.1));
            response
        }))
}

/// The status of a write that may have made something new.
fn created_or_ok(is_new: bool) -> StatusCode {
    if is_new { StatusCode::CREATED } else { StatusCode::OK }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        let status = match error {
            StoreError::Conflict(_) => StatusCode::PRECONDITION_FAILED,
            StoreError::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            StoreError::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            StoreError::Missing(_) => StatusCode::NOT_FOUND,
            StoreError::Exists(_) => StatusCode::CONFLICT,
            StoreError::Unavailable(_) | StoreError::LeaseLost(_) => {
                tracing::error!("store: {error}");
                return Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the storage failed; see the server's log");
            }
        };
        Self::new(status, error)
    }
}
