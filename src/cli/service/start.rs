//! `start` and `restart` of both servers.

use std::io::ErrorKind;
use std::num::NonZeroU16;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::instance::{Instance, Standing};
use super::{Hosted, configured_tls, describe};
use crate::cli::{Context, signals};
use crate::net::{self, ListenOptions, Listener, NetError, Settings, TlsFiles, Token};
use crate::process::daemon::START_LIMIT;

/// Where a port is picked if none is given or stored.
const PORTS: RangeInclusive<u16> = 42000..=44000;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Start<T: Hosted> {
    /// The host name or address to listen on [default: as last time, else 127.0.0.1]
    #[arg(short, long, value_name = "HOST")]
    address: Option<String>,
    /// The port to listen on [default: as last time, else a free one from 42000 to 44000]
    #[arg(short, long)]
    port: Option<NonZeroU16>,
    #[arg(short, long, help = format!(
        "The bearer token [default: ${}, else as last time, else a random one]", T::SERVICE.token_variable()
    ))]
    token: Option<String>,
    /// An origin whose pages may call the server, or * for all (repeatable) [default: as last time, else none]
    #[arg(short, long, value_name = "ORIGIN")]
    cors: Vec<String>,
    /// The certificate chain for HTTPS
    #[arg(long, value_name = "PEM", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The private key for HTTPS
    #[arg(long, value_name = "PEM", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    own: T,
    /// Stay in the foreground
    #[arg(short, long)]
    foreground: bool,
}

impl<T: Hosted> Start<T> {
    pub(super) async fn run(&self, context: &Context, instance: &Instance, is_restart: bool) -> Result<()> {
        let (service, stored) = (T::SERVICE, instance.settings()?);
        let mut wanted = self.given_over(stored.clone(), context)?;
        let is_to_replace = is_restart || wanted != stored;
        if self.tls_cert.is_none() {
            wanted.tls = configured_tls(service, context)?.or(wanted.tls);
        }
        let options = listen_options(&wanted);

        // Every fault that can be found is found before a running server is stopped.
        options.check()?;
        if self.port.is_some() && wanted.port != stored.port {
            Listener::bind(&options)?;
        }
        let server = T::open(&mut wanted, &instance.config_dir, context).await?;
        match instance.standing(&stored, &context.environment).await? {
            Standing::Absent(_) => {}
            _ if is_to_replace && !context.is_launched() => instance.stop(&stored).await?,
            Standing::Amiss(fault) => bail!("it is running, but {fault}; use \"restart\""),
            Standing::Running if self.foreground || context.is_launched() => {
                bail!("already running on {}", describe(&stored))
            }
            Standing::Running => {
                tracing::info!("{service}: already running on {}", describe(&stored));
                return Ok(());
            }
        }

        if !self.foreground && !context.is_launched() {
            drop(server);
            context.detach(T::TITLE, &instance.log_file(), START_LIMIT).await?;
            report(instance, wanted.port, &instance.settings()?);
            return Ok(());
        }
        let interrupt = signals::interrupt()?;
        let _lock = instance.occupy().await?;
        allow_many_connections();
        if wanted.port.is_some() {
            await_port(&options).await;
        }
        let listener = bind(&options, self.port.is_some())?;
        let wanted_port = wanted.port.replace(listener.address().port());
        (wanted.address, wanted.token) = (Some(options.address), Some(options.token));
        wanted.pid = Some(std::process::id());
        wanted.write(&instance.config_dir, service)?;
        report(instance, wanted_port, &wanted);
        context.ready();
        let outcome = T::serve(server, listener, interrupt).await;
        tracing::info!("{service}: shut down");
        outcome.context("cannot serve").and(instance.forget(std::process::id()))
    }

    /// The settings with the options of this command line in their place.
    fn given_over(&self, mut settings: Settings, context: &Context) -> Result<Settings> {
        if let Some(address) = &self.address {
            let host = net::canonical_host(address.trim());
            settings.address = Some(host.with_context(|| format!("--address {address:?} is no host name or address"))?);
        }
        settings.port = self.port.map(u16::from).or(settings.port);
        let variable = T::SERVICE.token_variable();
        // The parser would quote a token that it refuses.
        match (&self.token, context.environment.get(variable)) {
            (Some(token), _) => settings.token = Some(token.parse().context("--token")?),
            (None, Some(token)) => settings.token = Some(token.parse().with_context(|| format!("${variable}"))?),
            (None, None) => {}
        }
        if !self.cors.is_empty() {
            settings.cors.clone_from(&self.cors);
        }
        if let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) {
            settings.tls = Some(TlsFiles { certificate: context.dir.join(certificate), key: context.dir.join(key) });
        }
        self.own.apply(&mut settings, context)?;
        Ok(settings)
    }
}

fn listen_options(settings: &Settings) -> ListenOptions {
    ListenOptions {
        address: settings.bound_address().to_owned(),
        port: settings.port.unwrap_or_else(|| rand::random_range(PORTS)),
        token: settings.token.clone().unwrap_or_else(Token::random),
        cors: settings.cors.clone(),
        tls: settings.tls.clone(),
    }
}

/// Gives a server that has just been stopped a moment to let go of its port, since clients' URLs name that port.
async fn await_port(options: &ListenOptions) {
    for _ in 0..40 {
        match Listener::bind(options) {
            Err(NetError::Listen { cause, .. }) if cause.kind() == ErrorKind::AddrInUse => {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
            _ => return,
        }
    }
}

/// Binds the port or, if that is taken and the user did not insist on it, another.
fn bind(options: &ListenOptions, is_port_given: bool) -> Result<Listener, NetError> {
    let mut others = (0..if is_port_given { 0 } else { 100 }).map(|_| rand::random_range(PORTS));
    let mut options = options.clone();
    loop {
        match (Listener::bind(&options), others.next()) {
            (Err(NetError::Listen { cause, .. }), Some(port)) if cause.kind() == ErrorKind::AddrInUse => {
                options.port = port;
            }
            (outcome, _) => return outcome,
        }
    }
}

/// Shells allow 256 or 1024 open files, which is fewer than the subscribers that a server admits.
fn allow_many_connections() {
    // macOS grants no more than this, whatever its hard limit says.
    const WANTED: libc::rlim_t = 10240;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && let Err(error) = setrlimit(Resource::RLIMIT_NOFILE, WANTED.clamp(soft, hard), hard)
    {
        tracing::warn!("cannot allow more than {soft} open files: {error}");
    }
}

fn report(instance: &Instance, wanted_port: Option<u16>, settings: &Settings) {
    let service = instance.service;
    if let Some(port) = wanted_port.filter(|port| Some(*port) != settings.port) {
        tracing::warn!("{service}: another program has port {port}, so URLs that name it must be changed");
    }
    if settings.tls.is_none() && !net::is_loopback(settings.bound_address()) {
        tracing::warn!("{service}: reachable from other machines without TLS, so its token travels in clear");
    }
    tracing::info!(
        "{service}: running on {}; its token is in {}",
        describe(settings),
        instance.settings_file().display()
    );
}
