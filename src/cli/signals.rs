//! The four signals that ask a process to end.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, Result};
use futures::{Stream, StreamExt, stream};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

const SIGNALS: [i32; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

/// A token that the first signal cancels. The second ends the process with the status 128 plus its number.
pub(super) fn interrupt() -> Result<CancellationToken> {
    static SIGNALLED: AtomicBool = AtomicBool::new(false);
    let mut signals = each()?;
    for number in SIGNALS {
        // The handler itself exits, because every thread may be stuck, for example on a full pipe.
        // SAFETY: an atomic swap and `_exit` are allowed in a signal handler.
        let registered = unsafe {
            signal_hook_registry::register(number, move || {
                if SIGNALLED.swap(true, Ordering::Relaxed) {
                    libc::_exit(128 + number);
                }
            })
        };
        registered.context("cannot handle signals")?;
    }
    let token = CancellationToken::new();
    let cancel_on_drop = token.clone().drop_guard();
    tokio::spawn(async move {
        signals.next().await;
        drop(cancel_on_drop);
    });
    Ok(token)
}

/// One item for each signal from now on, for a process that has its own use for the later ones.
pub(super) fn each() -> Result<impl Stream<Item = ()> + Send + Unpin> {
    let mut streams = Vec::new();
    for number in SIGNALS {
        let mut signal = signal(SignalKind::from_raw(number)).context("cannot handle signals")?;
        streams.push(stream::poll_fn(move |context| signal.poll_recv(context)));
    }
    Ok(stream::select_all(streams))
}
