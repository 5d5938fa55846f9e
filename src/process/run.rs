//! The one way in which tools, shell commands, Git and `ctx.exec` are run.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::Receiver;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::child::{Child, Pipes};
use super::group;
use crate::Environment;

/// How long output is still read after the exit. A background process may hold the pipes for good.
const DRAIN: Duration = Duration::from_millis(500);
/// What a pipe holds by default, and so what one read can bring.
const CHUNK_BYTES: usize = 64 << 10;
/// The most that a pipe can be made to hold without privileges.
const PIPE_BYTES: usize = 1 << 20;
/// How much of each stream [`Process::output`] keeps.
const OUTPUT_BYTES: usize = 100 << 20;

/// A program to run, in a process group of its own.
pub(crate) struct Process {
    /// The program and its arguments.
    words: Vec<OsString>,
    dir: PathBuf,
    environment: Environment,
    input: Option<Vec<u8>>,
    limit: Duration,
    cancel: CancellationToken,
    grace: Duration,
    ends_leftovers: bool,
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
            words: vec![program.into()],
            dir: dir.to_owned(),
            environment: environment.current(),
            input: None,
            limit: Duration::MAX,
            cancel: CancellationToken::new(),
            grace: group::GRACE,
            ends_leftovers: false,
        }
    }

    /// A command line for the system shell.
    pub(crate) fn shell(command: &str, dir: &Path, environment: &Environment) -> Self {
        Self::new("/bin/sh", dir, environment).args(["-c", command])
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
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

    /// Ends what is left of its group after the exit. Otherwise that stays, as a server that a command starts should.
    pub(crate) fn leaving_nothing(self) -> Self {
        Self { ends_leftovers: true, ..self }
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
        let (mut child, Pipes { stdin, stdout, stderr }) = match self.spawn() {
            Ok(spawned) => spawned,
            Err(reason) => return Exit::Failed(format!("cannot run {:?}: {reason}", self.words[0])),
        };
        let pid = child.pid;
        report(Progress::Started(pid.as_raw().cast_unsigned()));

        let feed = async {
            if let (Some(mut stdin), Some(input)) = (stdin, &self.input) {
                // A program is free to leave its input unread.
                let _ = stdin.write_all(input).await;
            }
            std::future::pending().await
        };
        let mut end = pin!(async {
            let reason = tokio::select! {
                // An exit that has happened counts, even if we get to look only after the deadline.
                biased;
                exit = child.wait() => return exit,
                () = self.cancel.cancelled() => Exit::Cancelled,
                () = sleep(self.limit) => Exit::TimedOut,
                never = feed => never,
            };
            group::end(pid, self.grace).await;
            child.try_wait();
            reason
        });
        let (mut stdout, mut stderr) = (Source::new(stdout), Source::new(stderr));
        let exit = {
            let mut read = pin!(read_both(&mut stdout, &mut stderr, &mut report));
            tokio::select! {
                biased;
                exit = &mut end => {
                    let _ = timeout(DRAIN, read).await;
                    exit
                }
                () = &mut read => end.await,
            }
        };
        stdout.close(|bytes| report(Progress::Stdout(bytes)));
        stderr.close(|bytes| report(Progress::Stderr(bytes)));
        if self.ends_leftovers {
            group::end(pid, self.grace).await;
        }
        exit
    }

    fn spawn(&self) -> Result<(Child, Pipes), String> {
        let program = Path::new(&self.words[0]);
        // For a path, the system's own error says more than a failed search would.
        let path = match program.parent() {
            Some(folder) if folder != Path::new("") => {
                std::path::absolute(self.dir.join(program)).map_err(|error| error.to_string())?
            }
            _ => self.environment.find_program(program, &self.dir).ok_or("no such program in $PATH")?,
        };
        Child::spawn(&path, &self.words, &self.dir, &self.environment, self.input.is_some()).map_err(|error| {
            if self.dir.is_dir() {
                error.to_string()
            } else {
                format!("the working directory {:?} does not exist", self.dir)
            }
        })
    }
}

async fn read_both(stdout: &mut Source, stderr: &mut Source, report: &mut impl FnMut(Progress<'_>)) {
    while stdout.pipe.is_some() || stderr.pipe.is_some() {
        tokio::select! {
            Some(bytes) = stdout.next() => report(Progress::Stdout(bytes)),
            Some(bytes) = stderr.next() => report(Progress::Stderr(bytes)),
            else => {}
        }
        // A flood must not keep timers and other jobs waiting.
        if stdout.buffer.len() + stderr.buffer.len() >= CHUNK_BYTES / 4 {
            tokio::task::yield_now().await;
        }
    }
}

/// An output stream of a child.
struct Source {
    /// `None` after its end.
    pipe: Option<Receiver>,
    buffer: Vec<u8>,
}

impl Source {
    fn new(pipe: Receiver) -> Self {
        Self { pipe: Some(pipe), buffer: Vec::with_capacity(CHUNK_BYTES) }
    }

    async fn next(&mut self) -> Option<&[u8]> {
        self.buffer.clear();
        if self.pipe.as_mut()?.read_buf(&mut self.buffer).await.is_ok_and(|count| count > 0) {
            return Some(&self.buffer);
        }
        self.pipe = None;
        None
    }

    /// Lets go of a pipe that a background process may still hold.
    fn close(mut self, mut report: impl FnMut(&[u8])) {
        let Some(pipe) = &self.pipe else { return };
        // On a loaded machine the time for draining can pass before we get to read. What the child itself wrote is
        // in the pipe by now, and one read takes all of it.
        let mut rest = vec![0; PIPE_BYTES];
        if let Ok(count @ 1..) = nix::unistd::read(pipe, &mut rest) {
            report(&rest[..count]);
        }
        // A closed pipe would kill that process at its next line of output, so the output is discarded at leisure.
        tokio::spawn(async move {
            while self.next().await.is_some() {
                sleep(Duration::from_millis(10)).await;
            }
        });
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

#[cfg(test)]
mod tests;
