//! Has Linux close a descriptor in the background.
//!
//! The last close of an inotify queue waits over 10 ms for the kernel's readers, and so would every exit of an agent.
//! A descriptor that is in flight on a socket stays open. If that socket is in flight on itself, only the kernel's
//! collector of such cycles can close the two, which it does once the socket is closed here or the process has ended.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixDatagram;

use nix::errno::Errno;

/// Keeps `descriptor` open until some time after the result is closed.
pub(super) fn hold(descriptor: BorrowedFd) -> io::Result<OwnedFd> {
    #[repr(C)]
    struct Rights(libc::cmsghdr, [RawFd; 2]);

    let (sender, keeper) = UnixDatagram::pair()?;
    // SAFETY: all zeroes is a valid value of both types. The message points only at `rights`, which outlives the
    // call and has the layout of one control message.
    let sent = unsafe {
        let mut rights = Rights(std::mem::zeroed(), [descriptor.as_raw_fd(), keeper.as_raw_fd()]);
        (rights.0.cmsg_level, rights.0.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        rights.0.cmsg_len = size_of::<Rights>() as _;
        let mut message: libc::msghdr = std::mem::zeroed();
        (message.msg_control, message.msg_controllen) = ((&raw mut rights).cast(), size_of::<Rights>() as _);
        libc::sendmsg(sender.as_raw_fd(), &raw const message, 0)
    };
    Errno::result(sent)?;
    Ok(keeper.into())
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_descriptor_stays_open_while_it_is_held_and_is_closed_afterwards() {
        let (held, mut peer) = UnixStream::pair().unwrap();
        let keeper = hold(held.as_fd()).unwrap();
        drop(held);
        peer.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
        assert_eq!(peer.read(&mut [0]).unwrap_err().kind(), io::ErrorKind::WouldBlock);
        drop(keeper);
        peer.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        assert_eq!(peer.read(&mut [0]).unwrap(), 0);
    }
}
