//! What is particular to `ase agent relay`.

use std::path::Path;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::Hosted;
use crate::cli::Context;
use crate::net::{Listener, Service, Settings};

#[derive(clap::Args)]
pub(in crate::cli) struct RelayOptions {}

impl Hosted for RelayOptions {
    const SERVICE: Service = Service::Relay;
    const TITLE: &[&str] = &["agent", "relay", "start"];
    type Server = ();

    fn apply(&self, _: &mut Settings, _: &Context) -> Result<()> {
        Ok(())
    }

    async fn open(_: &mut Settings, _: &Path, _: &Context) -> Result<()> {
        Ok(())
    }

    async fn serve((): (), listener: Listener, stop: CancellationToken) -> std::io::Result<()> {
        crate::relay::serve(listener, stop).await
    }
}
