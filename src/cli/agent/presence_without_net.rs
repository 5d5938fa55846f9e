//! Stands in for an agent's presence in a build that cannot reach a relay.

use anyhow::{Result, bail};

use super::options::StartOptions;
use crate::cli::service::REFUSAL;
use crate::engine::AgentOptions;
use crate::project::Project;

#[derive(Default)]
pub(super) struct Presence {}

impl Presence {
    pub(super) fn check(options: &StartOptions, project: &Project) -> Result<()> {
        match options.relay_url().as_ref().or(project.config().relay.url.as_ref()) {
            Some(url) => bail!("{}: {REFUSAL}", url.origin),
            None => Ok(()),
        }
    }

    pub(super) async fn begin(
        &mut self,
        options: &StartOptions,
        project: &Project,
        _: &mut AgentOptions,
    ) -> Result<()> {
        Self::check(options, project)
    }

    pub(super) async fn end(self) {}
}
