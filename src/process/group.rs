//! Ending a process group: politely first, and by force after a while.

use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::time::{sleep, timeout};

use super::table;

/// The time between SIGTERM and SIGKILL.
pub(super) const GRACE: Duration = Duration::from_secs(10);

/// Sends SIGTERM, waits for all members to go, and sends SIGKILL to those that outstay the grace period.
pub(super) async fn end(group: Pid, grace: Duration) {
    if killpg(group, Signal::SIGTERM).is_err() {
        return;
    }
    // A stopped process, such as one that tried to read the terminal, acts on a signal only once it runs again.
    let _ = killpg(group, Signal::SIGCONT);
    if timeout(grace, emptied(group)).await.is_err() {
        let _ = killpg(group, Signal::SIGKILL);
        let _ = timeout(GRACE, emptied(group)).await;
    }
}

/// No system tells when a group is empty, so this looks ever less often.
async fn emptied(group: Pid) {
    let mut pause = Duration::from_millis(1);
    while is_working(group) {
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

/// Zombies do not count: in a container where nothing collects orphans, they stay for good.
fn is_working(group: Pid) -> bool {
    killpg(group, None).is_ok() && table::members(group).is_none_or(|members| members.iter().any(|entry| !entry.zombie))
}
