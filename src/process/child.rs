//! Starting a child and waiting for it.
//!
//! The standard library can reset a child's signals only between `fork` and `exec`, and `fork` copies the page
//! tables of V8's heap. `posix_spawn` does both without the copy.

use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::stat::Mode;
use nix::unistd::Pid;
use tokio::net::unix::pipe::{Receiver, Sender};

use super::Exit;
use super::news::News;
use crate::Environment;

/// The leader of a new process group. If it is dropped before it has ended, the group is killed.
pub(super) struct Child {
    pub(super) pid: Pid,
    news: News,
    exit: Option<Exit>,
}

/// Our ends of a child's standard streams.
pub(super) struct Pipes {
    pub(super) stdin: Option<Sender>,
    pub(super) stdout: Receiver,
    pub(super) stderr: Receiver,
}

impl Child {
    /// Starts a program with no signal ignored or blocked. The first of `args` is the name that it sees itself by.
    pub(super) fn spawn(
        path: &Path,
        args: &[OsString],
        dir: &Path,
        environment: &Environment,
        has_input: bool,
    ) -> io::Result<(Self, Pipes)> {
        let args = args.iter().map(|arg| c_string(&[arg])).collect::<io::Result<Vec<_>>>()?;
        let variables = environment.iter().map(|(name, value)| c_string(&[name, OsStr::new("="), value]));
        let variables = variables.collect::<io::Result<Vec<_>>>()?;

        let (stdin, stdout, stderr) = (has_input.then(io::pipe).transpose()?, io::pipe()?, io::pipe()?);
        let mut actions = PosixSpawnFileActions::init()?;
        match &stdin {
            Some((reader, _)) => actions.add_dup2(reader.as_raw_fd(), libc::STDIN_FILENO)?,
            None => actions.add_open(libc::STDIN_FILENO, "/dev/null", OFlag::O_RDONLY, Mode::empty())?,
        }
        actions.add_dup2(stdout.1.as_raw_fd(), libc::STDOUT_FILENO)?;
        actions.add_dup2(stderr.1.as_raw_fd(), libc::STDERR_FILENO)?;
        add_change_of_dir(&mut actions, dir)?;

        keep_exit_statuses()?;
        let attributes = attributes()?;
        let pid = match posix_spawn(path, &actions, &attributes, &args, &variables) {
            // An executable text without `#!` is a shell script, as POSIX says of `execvp`.
            Err(Errno::ENOEXEC) => {
                let args = [&[c"sh".into(), c_string(&[path.as_os_str()])?], &args[1..]].concat();
                posix_spawn("/bin/sh", &actions, &attributes, &args, &variables)?
            }
            spawned => spawned?,
        };
        let child = Self { pid, news: News::of(pid).inspect_err(|_| abandon(pid))?, exit: None };
        let pipes = Pipes {
            stdin: stdin.map(|(_, writer)| Sender::from_owned_fd_unchecked(non_blocking(writer)?)).transpose()?,
            stdout: Receiver::from_owned_fd_unchecked(non_blocking(stdout.0)?)?,
            stderr: Receiver::from_owned_fd_unchecked(non_blocking(stderr.0)?)?,
        };
        Ok((child, pipes))
    }

    /// Waits for its end. This can be cancelled and called again.
    pub(super) async fn wait(&mut self) -> Exit {
        loop {
            if let Some(exit) = self.try_wait() {
                return exit;
            }
            self.news.next().await;
        }
    }

    /// How it ended, if it has.
    pub(super) fn try_wait(&mut self) -> Option<Exit> {
        if self.exit.is_none() {
            self.exit = collect(self.pid, libc::WNOHANG);
        }
        self.exit.clone()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.exit.is_none() {
            abandon(self.pid);
        }
    }
}

fn abandon(pid: Pid) {
    let _ = killpg(pid, Signal::SIGKILL);
    // It would stay a zombie unless someone waited for it.
    let _ = std::thread::Builder::new().spawn(move || while collect(pid, 0).is_none() {});
}

/// Whoever started us may have left `SIGCHLD` ignored, and then the system discards how a child ended.
fn keep_exit_statuses() -> io::Result<()> {
    // SAFETY: All zeroes is a valid `sigaction`, the first call only reads, and the second installs no handler.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        Errno::result(libc::sigaction(libc::SIGCHLD, std::ptr::null(), &raw mut present))?;
        if present.sa_sigaction == libc::SIG_IGN {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
    }
    Ok(())
}

/// `nix` is not used for this, because it loses the status of a child that a real-time signal ended.
fn collect(pid: Pid, options: libc::c_int) -> Option<Exit> {
    let mut status = 0;
    // SAFETY: The pointer is to a local integer.
    match Errno::result(unsafe { libc::waitpid(pid.as_raw(), &raw mut status, options) }) {
        Ok(0) | Err(Errno::EINTR) => None,
        Ok(_) if libc::WIFEXITED(status) => Some(Exit::Code(libc::WEXITSTATUS(status))),
        Ok(_) => Some(Exit::Signal(libc::WTERMSIG(status))),
        Err(error) => Some(Exit::Failed(format!("cannot wait for process {pid}: {error}"))),
    }
}

fn attributes() -> nix::Result<PosixSpawnAttr> {
    let mut attributes = PosixSpawnAttr::init()?;
    attributes.set_pgroup(Pid::from_raw(0))?;
    attributes.set_sigdefault(&SigSet::all())?;
    attributes.set_sigmask(&SigSet::empty())?;
    let signals = PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK;
    attributes.set_flags(PosixSpawnFlags::POSIX_SPAWN_SETPGROUP | signals)?;
    Ok(attributes)
}

fn add_change_of_dir(actions: &mut PosixSpawnFileActions, dir: &Path) -> io::Result<()> {
    let dir = c_string(&[dir.as_os_str()])?;
    // SAFETY: The type is a transparent wrapper of the C one, and the call copies the path.
    match unsafe { libc::posix_spawn_file_actions_addchdir_np(std::ptr::from_mut(actions).cast(), dir.as_ptr()) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

fn non_blocking(end: impl Into<OwnedFd>) -> io::Result<OwnedFd> {
    let end = end.into();
    fcntl(&end, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(end)
}

fn c_string(parts: &[&OsStr]) -> io::Result<CString> {
    let mut bytes = Vec::with_capacity(parts.iter().map(|part| part.len()).sum::<usize>() + 1);
    parts.iter().for_each(|part| bytes.extend_from_slice(part.as_bytes()));
    CString::new(bytes).map_err(|_| io::Error::other("an argument, variable or path holds a NUL character"))
}
