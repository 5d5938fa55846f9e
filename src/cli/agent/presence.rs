//! An agent's presence at the relay that its command line or its project names.

use anyhow::Result;

use super::options::StartOptions;
use crate::engine::AgentOptions;
use crate::project::Project;
use crate::relay::{self, Announcer};

/// Empty if there is no relay, or before the agent is known.
#[derive(Default)]
pub(super) struct Presence(Option<Announcer>);

impl Presence {
    /// Checks the URL, the token and the project's id, without a connection.
    pub(super) fn check(options: &StartOptions, project: &Project) -> Result<()> {
        Ok(relay::client(project, options.relay_url()).map(drop)?)
    }

    /// Starts to announce the agent, and has the announcer observe it.
    pub(super) async fn begin(
        &mut self,
        options: &StartOptions,
        project: &Project,
        agent: &mut AgentOptions,
    ) -> Result<()> {
        if let Some(client) = relay::client(project, options.relay_url())? {
            let (id, lifecycle) = (&project.config().id.value, agent.store.lifecycle().await?);
            let announcer = self.0.insert(Announcer::start(client, id, &agent.definition, lifecycle, project.dir()));
            agent.observers.push(announcer.observer());
            agent.reload = agent.reload.take().map(|reload| announcer.following(reload));
        }
        Ok(())
    }

    pub(super) async fn end(self) {
        if let Some(announcer) = self.0 {
            announcer.leave().await;
        }
    }
}
