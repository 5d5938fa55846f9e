//! Finding out what holds a port.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};

use super::listener::IDENTITY;
use super::problem::PROBLEM_JSON;
use super::{Client, Service};

const PATIENCE: Duration = Duration::from_secs(2);

/// What answers on a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    /// The service, and it takes the token.
    Running,
    /// The service, but it has another token.
    Rejecting,
    /// Some other program.
    Foreign,
    Nobody,
}

/// Asks for the list of projects twice. The first request has no token, so that another program never sees it.
pub(crate) async fn probe(client: &Client, service: Service) -> Holder {
    let path = match service {
        Service::Store => "/projects",
        Service::Relay => "/agents",
    };
    let Ok(first) = client.send(client.anonymous_request(Method::GET, path), PATIENCE).await else {
        return Holder::Nobody;
    };
    let is_service = first.status == StatusCode::UNAUTHORIZED
        && first.headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(PROBLEM_JSON.as_bytes()))
        && first.headers.get(IDENTITY).is_none_or(|value| value == service.identity());
    if !is_service {
        return Holder::Foreign;
    }
    match client.send(client.request(Method::GET, path), PATIENCE).await {
        Err(_) => Holder::Nobody,
        Ok(second) if second.status == StatusCode::UNAUTHORIZED => Holder::Rejecting,
        // A server whose database is down is still there.
        Ok(second) if second.status.is_server_error() => Holder::Running,
        Ok(second) => match second.json::<serde_json::Value>() {
            Ok(listing) if listing["projects"].is_array() => Holder::Running,
            _ => Holder::Foreign,
        },
    }
}
