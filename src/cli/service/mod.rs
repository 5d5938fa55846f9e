//! `ase task store` and `ase agent relay`: the same five commands for either server.

mod instance;
mod relay;
mod start;
mod store;

use anyhow::{Context as _, Result};
use instance::{Instance, Standing};
use start::Start;
use tokio_util::sync::CancellationToken;

use super::daemon::LogOptions;
use super::{Context, Reported, Run, output};
use crate::net::{Listener, ServerUrl, Service, Settings, TlsFiles};
use crate::project::{Project, UserDirs};

pub(super) type RelayCommand = ServiceCommand<relay::RelayOptions>;
pub(super) type StoreCommand = ServiceCommand<store::StoreOptions>;

/// What sets one server apart, with the options of `start` that only it has.
pub(super) trait Hosted: clap::Args + 'static {
    const SERVICE: Service;
    /// What a list of processes shows of it.
    const TITLE: &[&str];
    /// What it serves.
    type Server;

    /// Puts the options that were given into the settings.
    fn apply(&self, settings: &mut Settings, context: &Context) -> Result<()>;

    /// Checks its own settings and fills in their defaults.
    async fn open(settings: &mut Settings, config_dir: &std::path::Path, context: &Context) -> Result<Self::Server>;

    async fn serve(server: Self::Server, listener: Listener, stop: CancellationToken) -> std::io::Result<()>;
}

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub(super) struct ServiceCommand<T: Hosted> {
    #[command(subcommand)]
    action: Action<T>,
}

#[derive(clap::Subcommand)]
enum Action<T: Hosted> {
    /// Start it, or start it anew if an option differs
    Start(Start<T>),
    /// Stop it if it runs, and start it
    Restart(Start<T>),
    /// Show whether it runs, and where
    Status,
    /// Show the log of the server in the background
    Log(LogOptions),
    /// Stop it
    Stop,
}

impl<T: Hosted> Run for ServiceCommand<T> {
    async fn run(self, context: &Context) -> Result<()> {
        let instance = Instance { service: T::SERVICE, config_dir: UserDirs::of(&context.environment)?.config };
        let outcome = match &self.action {
            Action::Start(start) => start.run(context, &instance, false).await,
            Action::Restart(start) => start.run(context, &instance, true).await,
            Action::Status => return status(context, &instance).await,
            Action::Log(options) => return options.show(&T::SERVICE.to_string(), &instance.log_file()).await,
            Action::Stop => stop(context, &instance).await,
        };
        outcome.context(T::SERVICE)
    }
}

async fn status(context: &Context, instance: &Instance) -> Result<()> {
    let (service, settings) = (instance.service, instance.settings()?);
    match instance.standing(&settings, &context.environment).await? {
        Standing::Running => return output::line(format!("{service}: running on {}", describe(&settings))),
        Standing::Amiss(fault) => output::line(format!("{service}: running on {}, but {fault}", describe(&settings)))?,
        Standing::Absent(sign) => output::line(format!("{service}: not running ({sign})"))?,
    }
    Err(Reported.into())
}

async fn stop(context: &Context, instance: &Instance) -> Result<()> {
    let settings = instance.settings()?;
    let Standing::Absent(sign) = instance.standing(&settings, &context.environment).await? else {
        return instance.stop(&settings).await;
    };
    tracing::info!("{}: not running ({sign})", instance.service);
    settings.pid.map_or(Ok(()), |pid| instance.forget(pid))
}

/// Where the server listens, and its process.
fn describe(settings: &Settings) -> String {
    let bound = |url| ServerUrl { host: settings.bound_address().to_owned(), ..url }.origin();
    let pid = settings.pid.map_or("unknown".to_owned(), |pid| pid.to_string());
    format!("{} (pid {pid})", settings.url().map_or("an unknown port".to_owned(), bound))
}

/// The TLS files of the configuration, unless its own URL expects plain HTTP from this machine.
fn configured_tls(service: Service, context: &Context) -> Result<Option<TlsFiles>> {
    let project = Project::discover(&context.dir, &context.environment)?;
    let (group, endpoint) = match service {
        Service::Store => ("project.task.store", &project.config().store),
        Service::Relay => ("project.relay", &project.config().relay),
    };
    let url = endpoint.url.as_ref().and_then(|url| url.value.parse::<ServerUrl>().ok());
    match (endpoint.certificate.clone(), endpoint.key.clone()) {
        (None, None) => Ok(None),
        _ if url.is_some_and(|url| !url.is_tls() && url.is_local()) => Ok(None),
        (Some(certificate), Some(key)) => Ok(Some(TlsFiles { certificate, key })),
        _ => anyhow::bail!("{group}.crt and {group}.key must be configured together"),
    }
}
