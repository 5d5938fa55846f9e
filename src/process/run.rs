//! The one way in which tools, shell commands, Git and `ctx.exec` are run.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Environment;

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(10);
/// How long output is still read after the exit. A background process may hold the pipes for good.
const DRAIN: Duration = Duration::from_millis(500);
/// How much of each stream [`Process::output`] keeps.
const OUTPUT_BYTES: usize = 100 << 20;

/// A program to run, in a process group of its own.
pub(crate) struct Process {
    program: OsString,
    args: Vec<OsString>,
    dir: PathBuf,
    environment: Environment,
    input: Option<Vec<u8>>,
    limit: Duration,
    cancel: CancellationToken,
}

/// What a running process does.
pub(crate) enum Progress<'a> {
    /// It has this id, which is also that of its group.
    Started(u32),
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
}

/// How a process ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// By itself, with this status.
    Code(i32),
    /// By this signal from someone else.
    Signal(i32),
    /// It was ended because it ran too long.
    TimedOut,
    /// It was ended on request.
    Cancelled,
    /// It could not be run, for this reason.
    Failed(String),
}

/// All that a process wrote.
pub(crate) struct Output {
    pub(crate) exit: Exit,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
}

impl Process {
    /// A program, looked up in the environment's `PATH`. It gets no input and has no limit.
    pub(crate) fn new(program: impl Into<OsString>, dir: &Path, environment: &Environment) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            dir: dir.to_owned(),
            environment: environment.clone(),
            input: None,
            limit: Duration::MAX,
            cancel: CancellationToken::new(),
        }
    }

    /// A command line for the system shell.
    pub(crate) fn shell(command: &str, dir: &Path, environment: &Environment) -> Self {
        Self::new("/bin/sh", dir, environment).args(["-c", command])
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Writes this to the standard input, and then closes it.
    pub(crate) fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    pub(crate) fn limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    pub(crate) fn cancelled_by(self, cancel: &CancellationToken) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    /// Runs the process and collects its output. One that writes more than 100 MiB to a stream is ended and fails.
    pub(crate) async fn output(mut self) -> Output {
        let (mut stdout, mut stderr, mut flooded) = (Vec::new(), Vec::new(), false);
        let cancel = self.cancel.child_token();
        self.cancel = cancel.clone();
        let collect = |progress: Progress<'_>| {
            let (kept, bytes) = match progress {
                Progress::Started(_) => return,
                Progress::Stdout(bytes) => (&mut stdout, bytes),
                Progress::Stderr(bytes) => (&mut stderr, bytes),
            };
            if flooded || kept.len() + bytes.len() > OUTPUT_BYTES {
                flooded = true;
                cancel.cancel();
            } else {
                kept.extend_from_slice(bytes);
            }
        };
        let exit = self.run(collect).await;
        let exit = if flooded { Exit::Failed(format!("more than {} MiB of output", OUTPUT_BYTES >> 20)) } else { exit };
        Output { exit, stdout, stderr }
    }

    /// Runs the process and reports its output as it comes. Dropping the future kills the group.
    pub(crate) async fn run(self, mut report: impl FnMut(Progress<'_>)) -> Exit {
        if self.cancel.is_cancelled() {
            return Exit::Cancelled;
        }
        let mut child = match self.spawn() {
            Ok(child) => child,
            Err(error) => return Exit::Failed(format!("cannot run {:?}: {error}", self.program)),
        };
        let pid = child.id().unwrap_or_default();
        let mut group = Group(Some(Pid::from_raw(pid.cast_signed())));
        report(Progress::Started(pid));

        let (stdin, mut stdout, mut stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            if let (Some(mut stdin), Some(input)) = (stdin, &self.input) {
                // A program is free to leave its input unread.
                let _ = stdin.write_all(input).await;
            }
            std::future::pending::<()>().await;
        };
        let mut read = std::pin::pin!(async {
            let (mut out, mut err) = (Vec::with_capacity(64 << 10), Vec::with_capacity(8 << 10));
            while stdout.is_some() || stderr.is_some() {
                tokio::select! {
                    true = next(&mut stdout, &mut out) => report(Progress::Stdout(&out)),
                    true = next(&mut stderr, &mut err) => report(Progress::Stderr(&err)),
                    else => {}
                }
            }
        });
        let mut end = std::pin::pin!(async {
            let exit = tokio::select! {
                status = child.wait() => match status {
                    Ok(status) => status.code().map_or(Exit::Signal(status.signal().unwrap_or_default()), Exit::Code),
                    Err(error) => Exit::Failed(error.to_string()),
                },
                () = sleep(self.limit) => Exit::TimedOut,
                () = self.cancel.cancelled() => Exit::Cancelled,
                () = feed => unreachable!("feeding never ends"),
            };
            if matches!(exit, Exit::TimedOut | Exit::Cancelled) {
                group.terminate(&mut child).await;
            }
            // What a command leaves running on purpose, such as a server for the tool, stays.
            group.0 = None;
            exit
        });
        tokio::select! {
            () = &mut read => end.await,
            exit = &mut end => {
                let _ = timeout(DRAIN, read).await;
                exit
            }
        }
    }

    fn spawn(&self) -> io::Result<Child> {
        // With a path, the standard library can use `posix_spawn`, which does not copy the page tables as `fork` does.
        let path = self.environment.find_program(&self.program, &self.dir);
        Command::new(path.ok_or_else(|| io::Error::other("no such program"))?)
            .arg0(&self.program)
            .args(&self.args)
            .current_dir(&self.dir)
            .env_clear()
            .envs(self.environment.iter())
            .stdin(if self.input.is_some() { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
    }
}

/// Reads the next bytes of a stream into the buffer. At its end the stream is dropped and the result is `false`.
async fn next(stream: &mut Option<impl AsyncRead + Unpin>, buffer: &mut Vec<u8>) -> bool {
    let Some(open) = stream else { return false };
    buffer.clear();
    let more = open.read_buf(buffer).await.is_ok_and(|count| count > 0);
    if !more {
        *stream = None;
    }
    more
}

/// A process group that is killed on drop, unless it was let go.
struct Group(Option<Pid>);

impl Group {
    /// Sends SIGTERM, waits for all members to go, and sends SIGKILL to those that outstay the grace period.
    async fn terminate(&self, leader: &mut Child) {
        self.signal(Some(Signal::SIGTERM));
        let gone = async {
            let _ = leader.wait().await;
            while self.signal(None) {
                sleep(Duration::from_millis(10)).await;
            }
        };
        if timeout(GRACE, gone).await.is_err() {
            self.signal(Some(Signal::SIGKILL));
            let _ = timeout(GRACE, leader.wait()).await;
        }
    }

    fn signal(&self, signal: Option<Signal>) -> bool {
        self.0.is_some_and(|group| killpg(group, signal).is_ok())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Some(Signal::SIGKILL));
    }
}

impl Exit {
    /// Whether the process ended by itself with status 0.
    pub fn is_success(&self) -> bool {
        *self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exit code {code}"),
            Self::Signal(signal) => write!(formatter, "killed by signal {signal}"),
            Self::TimedOut => formatter.write_str("timed out"),
            Self::Cancelled => formatter.write_str("cancelled"),
            Self::Failed(reason) => formatter.write_str(reason),
        }
    }
}
