//! What the commands of agents, the fleet and the servers share: going to the background, and showing the log.

use std::ffi::{OsStr, OsString};
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};

use super::{Context, logging, output};
use crate::process::daemon::{self, Handshake, Launch, log_file};

/// How many lines of its log explain why a process did not start.
const FAILURE_LINES: usize = 20;
/// How many lines come before the new ones when a log is followed.
const FOLLOW_LINES: usize = 10;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

/// What the `ase` that started this process has told it.
pub(super) struct Inherited {
    pub(super) arguments: Option<Vec<OsString>>,
    /// The file that the output goes to.
    pub(super) log: Option<PathBuf>,
    pub(super) log_prefix: Option<String>,
    handshake: Option<Handshake>,
}

/// The options of a `log` command.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct LogOptions {
    /// Keep showing new lines until interrupted
    #[arg(short, long)]
    follow: bool,
    /// Show only the last N lines [default: all, or 10 with --follow]
    #[arg(short = 'n', long, value_name = "N")]
    lines: Option<NonZeroUsize>,
}

impl Inherited {
    /// Takes it out of the environment, so that no tool or script passes it on to another `ase`.
    ///
    /// # Safety
    ///
    /// No other thread may exist.
    pub(super) unsafe fn take() -> Result<Self> {
        // SAFETY: the caller promises it.
        let take = |name| std::env::var_os(name).inspect(|_| unsafe { std::env::remove_var(name) });
        let launch = take(daemon::LAUNCHED).map(|_| Handshake::take()).transpose();
        let (handshake, arguments) = launch.context("the process that launched this one sent no arguments")?.unzip();
        Ok(Self {
            handshake,
            arguments,
            log: take(daemon::LOG).map(PathBuf::from),
            log_prefix: take(daemon::LOG_PREFIX).map(|prefix| prefix.to_string_lossy().into_owned()),
        })
    }
}

impl Context {
    /// Whether this process was launched by [`detach`](Self::detach) or a fleet. It is then to serve, as with
    /// `--foreground`, and to stop nothing even if its command is `restart`.
    pub(super) fn is_launched(&self) -> bool {
        self.inherited.handshake.is_some()
    }

    /// Tells the process that launched this one, if any, that it is up.
    pub(super) fn ready(&self) {
        self.inherited.handshake.iter().for_each(Handshake::complete);
    }

    /// Runs this very command line again in the background, and returns the process id once it is
    /// [`ready`](Self::ready). Lists of processes show only the `title`, so arguments may hold secrets.
    pub(super) async fn detach(&self, title: &[&str], log: &Path, limit: Duration) -> Result<u32> {
        let launch = Launch::new(title, self.arguments.iter().map(OsStr::new), self.environment.clone());
        let file = log_file::open_for_start(log).with_context(|| format!("cannot open {}", log.display()))?;
        let earlier = file.metadata()?.len();
        let mut starting = launch.detach(log, file).context("cannot start a process")?;
        starting.ready(limit).await.map(|()| starting.pid).map_err(|failure| {
            let tail = log_file::last_lines(log, earlier, FAILURE_LINES).unwrap_or_default();
            match String::from_utf8_lossy(&tail).trim_end() {
                "" => anyhow!(failure),
                tail => anyhow!("{failure}; the end of {}:\n{tail}", log.display()),
            }
        })
    }
}

impl LogOptions {
    /// Shows a log. `owner`, such as `relay`, begins the message if there is none.
    pub(super) async fn show(&self, owner: &str, path: &Path) -> Result<()> {
        let unreadable = || format!("cannot read {}", path.display());
        let lines = self.lines.map(usize::from).or(self.follow.then_some(FOLLOW_LINES));
        let (past, mut follower) = match log_file::read(path, lines) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                tracing::info!("{owner}: no log file \"{}\"", path.display());
                return Ok(());
            }
            other => other.with_context(unreadable)?,
        };
        let has_colour = output::has_colour(&io::stdout());
        let print = |lines: Vec<u8>| match has_colour {
            true => String::from_utf8_lossy(&lines).lines().try_for_each(|line| output::line(logging::colour(line))),
            false => output::write(lines),
        };
        print(past)?;
        if self.follow {
            let interrupt = super::signals::interrupt()?;
            while interrupt.run_until_cancelled(tokio::time::sleep(FOLLOW_INTERVAL)).await.is_some() {
                print(follower.new_lines().with_context(unreadable)?)?;
            }
        }
        Ok(())
    }
}
