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

use crate::net::{Client, Credentials, Listener, NetError, RequestError, Service};
use crate::project::{Project, Setting};

/// A client for the relay at `url`, else for the one that the project configures, if any. It connects to nothing yet.
pub fn client(project: &Project, url: Option<Setting<String>>) -> Result<Option<Client>, NetError> {
    let (relay, options) = (&project.config().relay, project.open_options());
    let Some(url) = url.or_else(|| relay.url.clone()) else { return Ok(None) };
    let credentials = Credentials {
        service: Service::Relay,
        is_project_explicit: options.is_project_explicit,
        token: relay.token.as_ref(),
        trusted_urls: &options.trusted_urls,
        config_dir: &options.config_dir,
        environment: &options.environment,
    };
    credentials.client(&url).map(Some)
}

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
