//! The one server of its kind that a user has: finding it, stopping it, and becoming it.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};

use crate::Environment;
use crate::net::{Client, Holder, ServerUrl, Service, Settings, Token, Transport, probe};
use crate::process::daemon;

const STOP_LIMIT: Duration = Duration::from_secs(30);

/// Where the files of a server are.
pub(super) struct Instance {
    pub(super) service: Service,
    pub(super) config_dir: PathBuf,
}

/// What has become of the server that the settings describe.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Running,
    /// It runs, but not as the settings say, for this reason.
    Amiss(&'static str),
    /// It does not run, as this shows.
    Absent(&'static str),
}

/// What the lock file, which each server of ours holds and writes its process id to, says of the stored process id.
#[derive(Clone, Copy, PartialEq)]
enum Holding {
    Alive,
    Dead,
    /// The id is that of another implementation's server, if there is one.
    Unknown,
}

impl Instance {
    pub(super) fn settings(&self) -> Result<Settings> {
        Ok(Settings::read(&self.config_dir, self.service)?)
    }

    pub(super) fn settings_file(&self) -> PathBuf {
        Settings::file(&self.config_dir, self.service)
    }

    pub(super) fn log_file(&self) -> PathBuf {
        self.config_dir.join(format!("{}.log", self.service))
    }

    fn lock_file(&self) -> PathBuf {
        self.config_dir.join(format!("{}.pid.lock", self.service))
    }

    pub(super) async fn standing(&self, settings: &Settings, environment: &Environment) -> Result<Standing> {
        let holding = self.holding(settings);
        let holder = match settings.url() {
            None if holding != Holding::Alive => return Ok(Standing::Absent("it has never been started")),
            None => Holder::Nobody,
            Some(url) => {
                let transport =
                    if url.is_local() { url.transport.min(Transport::UnverifiedTls) } else { url.transport };
                let token = settings.token.clone().unwrap_or_else(Token::random);
                probe(&Client::new(ServerUrl { transport, ..url }, token, environment)?, self.service).await
            }
        };
        Ok(match (holder, holding) {
            (Holder::Nobody | Holder::Foreign, Holding::Alive) => Standing::Amiss("does not answer on the stored port"),
            (Holder::Nobody, _) => Standing::Absent("nothing answers on its port"),
            (Holder::Foreign, _) | (_, Holding::Dead) => Standing::Absent("another program has its port"),
            (Holder::Rejecting, _) => Standing::Amiss("rejects the stored token"),
            (Holder::Running, _) => Standing::Running,
        })
    }

    fn holding(&self, settings: &Settings) -> Holding {
        let Ok(file) = File::open(self.lock_file()) else { return Holding::Unknown };
        let recorded = std::io::read_to_string(&file).ok().and_then(|text| text.trim().parse().ok());
        match file.try_lock_shared() {
            _ if recorded.is_none() || recorded != settings.pid => Holding::Unknown,
            Ok(()) => Holding::Dead,
            Err(TryLockError::WouldBlock) => Holding::Alive,
            Err(TryLockError::Error(_)) => Holding::Unknown,
        }
    }

    /// Stops a server that is known to run. Otherwise its stored process id could be anyone's by now.
    pub(super) async fn stop(&self, settings: &Settings) -> Result<()> {
        let Some(pid) = settings.pid else {
            bail!("it is running, but {} has no process id to stop it by", self.settings_file().display());
        };
        daemon::stop(pid, STOP_LIMIT).await?;
        tracing::info!("{}: stopped (pid {pid})", self.service);
        self.forget(pid)
    }

    /// Makes this process the user's server for as long as the file stays open.
    pub(super) async fn occupy(&self) -> Result<File> {
        let path = self.lock_file();
        let unusable = || format!("cannot lock {}", path.display());
        fs::create_dir_all(&self.config_dir).with_context(unusable)?;
        let mut file = File::options().create(true).append(true).open(&path).with_context(unusable)?;
        // A `status` holds the lock for a moment.
        for _ in 0..20 {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(25)).await,
                Err(TryLockError::Error(error)) => return Err(error).with_context(unusable),
                Ok(()) => {
                    file.set_len(0).and_then(|()| writeln!(file, "{}", std::process::id())).with_context(unusable)?;
                    return Ok(file);
                }
            }
        }
        bail!("already running (pid {})", fs::read_to_string(&path).with_context(unusable)?.trim())
    }

    /// Removes a process id from the settings. All else stays for the next start.
    pub(super) fn forget(&self, pid: u32) -> Result<()> {
        let mut settings = self.settings()?;
        if settings.pid.take() == Some(pid) {
            settings.write(&self.config_dir, self.service)?;
        }
        Ok(())
    }
}
