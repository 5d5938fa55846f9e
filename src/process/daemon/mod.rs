//! Long-running copies of this program: launching them with a handshake, their state files, and stopping them.

pub(crate) mod log_file;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::Identity;
use crate::{Environment, yaml};

/// The variable that tells a process that its standard input is a [`Handshake`].
pub(crate) const LAUNCHED: &str = "ASE_LAUNCHED";
/// The variable that names the file which the output of a launched process goes to.
pub(crate) const LOG: &str = "ASE_LAUNCH_LOG";
/// The variable with the text that begins each log line.
pub(crate) const LOG_PREFIX: &str = "ASE_LOG_PREFIX";

/// How long a process usually has to come up.
pub(crate) const START_LIMIT: Duration = Duration::from_secs(30);
/// How long an agent has to put its tasks back and go.
pub(crate) const STOP_LIMIT: Duration = Duration::from_secs(300);

/// How to run another copy of this program.
#[derive(Clone)]
pub(crate) struct Launch {
    title: Vec<String>,
    arguments: String,
    environment: Environment,
}

/// A process that was launched.
pub(crate) struct Launched {
    pub(crate) pid: u32,
    pub(crate) child: Child,
    handshake: tokio::net::UnixStream,
    arguments: String,
}

/// The socket on which a launched process gets its real arguments and says that it is up. Unlike a command line, it is
/// hidden from other users and has no limit of size.
pub(crate) struct Handshake(File);

/// Why a launched process did not come up.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StartError {
    #[error("exited during startup ({0})")]
    Exited(String),
    #[error("failed to start within timeout ({}s)", .0.as_secs())]
    TimedOut(Duration),
}

/// Why a process did not stop.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StopError {
    #[error("cannot signal pid {0}: {1}")]
    Signal(u32, Errno),
    #[error("pid {0} is still running after {seconds}s", seconds = .1.as_secs())]
    TimedOut(u32, Duration),
}

impl Launch {
    /// The process acts on the `arguments`, while its command line shows the `title`.
    pub(crate) fn new(
        title: &[&str],
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        environment: Environment,
    ) -> Self {
        let title = title.iter().map(|&word| word.to_owned()).collect();
        Self { title, arguments: join_arguments(arguments), environment: environment.with(LAUNCHED, "1") }
    }

    /// Starts it in a session of its own, with its output going to the log at `path`, which is open as `file`.
    pub(crate) fn detach(&self, path: &Path, file: File) -> io::Result<Launched> {
        self.spawn(|command| {
            command.env(LOG, path).stdout(file.try_clone()?).stderr(file);
            // SAFETY: `setsid` is allowed between `fork` and `exec`.
            unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
            Ok(())
        })
    }

    /// Starts it with the output of this process but in a group of its own, which a Ctrl-C does not reach.
    pub(crate) fn attach(&self) -> io::Result<Launched> {
        self.spawn(|command| {
            command.process_group(0);
            Ok(())
        })
    }

    fn spawn(&self, configure: impl FnOnce(&mut Command) -> io::Result<()>) -> io::Result<Launched> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let handshake = tokio::net::UnixStream::from_std(ours)?;
        let mut command = Command::new(program()?);
        command.args(&self.title).env_clear().envs(self.environment.iter()).stdin(OwnedFd::from(theirs));
        configure(&mut command)?;
        let child = command.spawn()?;
        Ok(Launched { pid: child.id().unwrap_or_default(), child, handshake, arguments: self.arguments.clone() })
    }
}

impl Launched {
    /// Hands the process its arguments, and waits until it is up. A process that misses the limit is asked to end.
    pub(crate) async fn ready(&mut self, limit: Duration) -> Result<(), StartError> {
        let outcome = async {
            // A failure to write shows as one to read.
            let _ = self.handshake.write_all(self.arguments.as_bytes()).await;
            match self.handshake.read_u8().await {
                Ok(_) => Ok(()),
                Err(_) => Err(StartError::Exited(describe_exit(self.child.wait().await))),
            }
        };
        let outcome = tokio::time::timeout(limit, outcome).await;
        outcome.unwrap_or_else(|_| {
            self.terminate();
            Err(StartError::TimedOut(limit))
        })
    }

    /// Sends SIGTERM, unless the process is known to have ended.
    pub(crate) fn terminate(&self) {
        if let Some(pid) = self.child.id() {
            let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGTERM);
        }
    }
}

impl Handshake {
    /// Moves it from the standard input out of the reach of child processes, and reads the arguments.
    pub(crate) fn take() -> io::Result<(Self, Vec<OsString>)> {
        let socket = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
        let mut line = String::new();
        BufReader::new(&socket).read_line(&mut line)?;
        Ok((Self(socket), split_arguments(&line).ok_or(io::ErrorKind::UnexpectedEof)?))
    }

    pub(crate) fn complete(&self) {
        // Whoever waited may have given up.
        let _ = (&self.0).write_all(b"\n");
    }
}

/// Sends SIGTERM to a process and waits until it has gone. It is never killed, since it may be putting tasks back.
pub(crate) async fn stop(pid: u32, limit: Duration) -> Result<(), StopError> {
    let Some(process) = Identity::of(pid) else { return Ok(()) };
    match kill(Pid::from_raw(pid.cast_signed()), Signal::SIGTERM) {
        Ok(()) | Err(Errno::ESRCH) => {}
        Err(error) => return Err(StopError::Signal(pid, error)),
    }
    let began = Instant::now();
    while process.is_alive() {
        if began.elapsed() > limit {
            return Err(StopError::TimedOut(pid, limit));
        }
        tokio::time::sleep((began.elapsed() / 4).min(Duration::from_millis(100))).await;
    }
    Ok(())
}

/// Reads a state file. One that is missing or unreadable counts as absent.
pub(crate) fn read_state<T: DeserializeOwned>(path: &Path) -> Option<T> {
    yaml::from_str(path, &yaml::read_text(path).ok()?).ok()
}

/// Replaces a state file in one step, but not durably: no process outlives a power cut. Only its owner can read it.
pub(crate) fn write_state(path: &Path, state: &impl Serialize) -> io::Result<()> {
    let dir = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(dir)?;
    let mut draft = tempfile::Builder::new().suffix(".tmp").tempfile_in(dir)?;
    draft.write_all(yaml::to_string(state)?.as_bytes())?;
    draft.persist(path)?;
    Ok(())
}

/// How a process ended, as `code 1` or `signal SIGKILL`.
pub(crate) fn describe_exit(status: io::Result<ExitStatus>) -> String {
    match status.map(|status| (status.code(), status.signal().and_then(|number| Signal::try_from(number).ok()))) {
        Ok((Some(code), _)) => format!("code {code}"),
        Ok((None, signal)) => format!("signal {}", signal.map_or("unknown", Signal::as_str)),
        Err(error) => error.to_string(),
    }
}

/// One line, in which a space begins each argument.
fn join_arguments(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
    let words = arguments.into_iter().map(|word| format!(" {}", percent_encode(word.as_ref().as_bytes(), ESCAPED)));
    words.collect::<String>() + "\n"
}

/// The arguments, unless the line was cut short.
fn split_arguments(line: &str) -> Option<Vec<OsString>> {
    let words = line.strip_suffix('\n')?.split(' ').skip(1);
    Some(words.map(|word| OsString::from_vec(percent_decode_str(word).collect())).collect())
}

/// The path of this program as it was when first asked. Linux reports another one after an upgrade replaced the file.
fn program() -> io::Result<&'static Path> {
    static PROGRAM: std::sync::OnceLock<std::path::PathBuf> = std::sync::OnceLock::new();
    let present = std::env::current_exe()?;
    Ok(PROGRAM.get_or_init(|| present))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn arguments_survive_the_handshake(words in prop::collection::vec(any::<Vec<u8>>(), 0..5)) {
            let arguments: Vec<_> = words.into_iter().map(OsString::from_vec).collect();
            prop_assert_eq!(split_arguments(&join_arguments(&arguments)), Some(arguments));
        }
    }
}
