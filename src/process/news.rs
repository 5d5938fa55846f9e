//! Learning that a child may have ended.

use std::io;

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;
use tokio::signal::unix::{self, SignalKind};

/// Tells of what happens to a child from now on.
pub(super) enum News {
    /// Concerns this child alone.
    #[cfg(target_os = "linux")]
    Descriptor(tokio::io::unix::AsyncFd<std::os::fd::OwnedFd>),
    /// Wakes every waiter and every Tokio runtime of the process, but needs no recent Linux.
    Signal(unix::Signal),
}

impl News {
    pub(super) fn of(child: Pid) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        // SAFETY: The call takes numbers. What it returns is a new descriptor, which the `AsyncFd` owns from here on.
        unsafe {
            use std::os::fd::{FromRawFd, OwnedFd, RawFd};
            use tokio::io::{Interest, unix::AsyncFd};
            if let descriptor @ 0.. = libc::syscall(libc::SYS_pidfd_open, child.as_raw(), 0) {
                let descriptor = OwnedFd::from_raw_fd(descriptor as RawFd);
                return Ok(Self::Descriptor(AsyncFd::register_with_interest(descriptor, Interest::READABLE)?));
            }
        }
        #[cfg(not(target_os = "linux"))]
        let _ = child;
        // Whoever started us may have blocked the signal.
        SigSet::from(Signal::SIGCHLD).thread_unblock()?;
        unix::signal(SignalKind::child()).map(Self::Signal)
    }

    pub(super) async fn next(&mut self) {
        match self {
            #[cfg(target_os = "linux")]
            Self::Descriptor(descriptor) => match descriptor.readable().await {
                Ok(mut ready) => ready.clear_ready(),
                // The runtime is shutting down, and drops the caller.
                Err(_) => std::future::pending().await,
            },
            Self::Signal(signal) => drop(signal.recv().await),
        }
    }
}
