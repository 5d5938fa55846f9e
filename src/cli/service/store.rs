//! What is particular to `ase task store`: where the tasks are kept.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use tokio_util::sync::CancellationToken;

use super::Hosted;
use crate::cli::Context;
use crate::environment::SERVER_DATABASE;
use crate::net::{Listener, Service, Settings};
use crate::server::{Server, Storage};
use crate::store::{LocalProjects, LocalStore};

#[derive(clap::Args)]
pub(in crate::cli) struct StoreOptions {
    /// Where tasks are kept: ase (files) or postgres [default: as last time, else ase]
    #[arg(short, long)]
    module: Option<String>,
    /// The directory of the files [default: as last time, else tasks in the configuration directory]
    #[arg(short = 'd', long, value_name = "DIR")]
    basedir: Option<PathBuf>,
    /// Serve the directory itself as the one store of every project
    #[arg(short, long, overrides_with = "no_solo")]
    solo: bool,
    /// Serve a subdirectory for each project
    #[arg(long)]
    no_solo: bool,
    /// The postgres:// URL for --module postgres [default: $ASE_TASK_STORE_DATABASE, else as last time]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Be the agent relay too, on the same port and with the same token
    #[arg(long, overrides_with = "without_agent_relay")]
    with_agent_relay: bool,
    /// Be no agent relay
    #[arg(long)]
    without_agent_relay: bool,
}

impl Hosted for StoreOptions {
    const SERVICE: Service = Service::Store;
    const TITLE: &[&str] = &["task", "store", "start"];
    type Server = Server;

    fn apply(&self, settings: &mut Settings, context: &Context) -> Result<()> {
        let switch = |on: bool, off: bool| (on || off).then_some(on);
        settings.module = self.module.clone().or(settings.module.take());
        settings.basedir = self.basedir.as_ref().map(|dir| context.dir.join(dir)).or(settings.basedir.take());
        settings.solo = switch(self.solo, self.no_solo).or(settings.solo);
        settings.relay = switch(self.with_agent_relay, self.without_agent_relay).or(settings.relay);
        // An option that is ignored would leave the tasks somewhere else than the user thinks.
        if settings.module.as_deref() == Some("postgres") {
            if self.basedir.is_some() || self.solo {
                bail!("--basedir and --solo need --module ase");
            }
            let given = self.database.as_deref().or(context.environment.get(SERVER_DATABASE));
            settings.database = given.map(str::to_owned).or(settings.database.take());
        } else if self.database.is_some() {
            bail!("--database needs --module postgres");
        }
        Ok(())
    }

    async fn open(settings: &mut Settings, config_dir: &Path, context: &Context) -> Result<Server> {
        let storage = match settings.module.get_or_insert_with(|| "ase".to_owned()).as_str() {
            "ase" => {
                let dir = settings.basedir.get_or_insert_with(|| config_dir.join("tasks"));
                std::fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
                match settings.solo.get_or_insert_default() {
                    true => Storage::Solo(LocalStore::new(dir)),
                    false => Storage::Projects(Arc::new(LocalProjects::new(&*dir))),
                }
            }
            "postgres" => {
                let missing = || format!("--module postgres needs --database or ${SERVER_DATABASE}");
                database(settings.database.as_deref().with_context(missing)?, context).await?
            }
            tracker @ ("github" | "gitlab" | "gitea") => {
                bail!("--module {tracker}: an issue tracker is not supported as storage; use ase or postgres")
            }
            _ => bail!("--module must be ase or postgres; Node.js modules are not supported as storage"),
        };
        Ok(Server::new(storage).with_relay(*settings.relay.get_or_insert_default()))
    }

    async fn serve(server: Server, listener: Listener, stop: CancellationToken) -> std::io::Result<()> {
        server.serve(listener, stop).await
    }
}

#[cfg(feature = "postgres")]
async fn database(url: &str, context: &Context) -> Result<Storage> {
    Ok(Storage::Projects(Arc::new(crate::store::PostgresProjects::connect(url, &context.environment).await?)))
}

#[cfg(not(feature = "postgres"))]
async fn database(_: &str, _: &Context) -> Result<Storage> {
    bail!("--module postgres: this program was built without the feature \"postgres\"")
}
