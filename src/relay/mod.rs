//! The relay: agents announce what they are doing, and boards follow it. No task or command passes through it.

mod announcer;
mod profile;
mod registry;
mod routes;
pub(crate) mod wire;

use std::time::Duration;

pub use announcer::Announcer;
pub(crate) use routes::routes;
use tokio_util::sync::CancellationToken;

use crate::net::{Client, Listener, RequestError, Service};

/// Runs a relay until `stop` is cancelled.
pub async fn serve(listener: Listener, stop: CancellationToken) -> std::io::Result<()> {
    listener.serve(Service::Relay, routes(), stop).await
}

/// The agents that a relay knows for a project.
pub(crate) async fn presences(client: &Client, project: &str) -> Result<Vec<wire::Presence>, RequestError> {
    #[derive(serde::Deserialize)]
    struct Listing {
        agents: Vec<wire::Presence>,
    }
    let request = client.request(reqwest::Method::GET, &format!("/projects/{project}/agents"));
    Ok(client.send(request, Duration::from_secs(5)).await?.json::<Listing>()?.agents)
}
