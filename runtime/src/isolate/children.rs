//! Ends the processes that an isolate started, which also frees a thread that waits for one.

use std::time::{SystemTime, UNIX_EPOCH};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// The kernel's name for a thread, where it lists children by thread.
#[derive(Clone, Copy)]
pub(super) struct ThreadId(Option<u32>);

impl ThreadId {
    pub(super) fn current() -> Self {
        let link = std::fs::read_link("/proc/thread-self").ok();
        Self(link.and_then(|path| path.file_name()?.to_str()?.parse().ok()))
    }

    fn children(self) -> Option<Vec<Pid>> {
        let list = std::fs::read_to_string(format!("/proc/self/task/{}/children", self.0?)).ok()?;
        Some(list.split_whitespace().filter_map(|pid| pid.parse().ok()).collect())
    }
}

/// Kills the children of `thread` and their descendants, except those that left the session to outlive it.
///
/// Only Linux says which thread started a process. Elsewhere, this takes the children in our own process group that
/// were started since `blocked_since`, when the thread began to wait for one.
pub(super) fn end(thread: ThreadId, blocked_since: Option<SystemTime>) {
    let known = thread.children();
    if known.as_ref().map_or(blocked_since.is_none(), Vec::is_empty) {
        return;
    }
    let Ok(mut system) = System::new() else { return };
    system.refresh_processes_specifics(ProcessesToUpdate::All, false, ProcessRefreshKind::nothing().without_tasks());
    let children_of = |parent| system.processes().values().filter(move |process| process.parent() == Some(parent));
    let own = Pid::from_u32(std::process::id());
    let mut doomed = known.unwrap_or_else(|| {
        let since = blocked_since.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let recent = children_of(own).filter(|child| child.start_time() >= since.as_secs());
        recent.map(|child| child.pid()).filter(|child| group_and_session(*child) == group_and_session(own)).collect()
    });
    while let Some(pid) = doomed.pop() {
        if let Some(process) = system.process(pid)
            && group_and_session(pid).1 == group_and_session(own).1
        {
            process.kill();
            doomed.extend(children_of(pid).map(|child| child.pid()));
        }
    }
}

fn group_and_session(pid: Pid) -> (libc::pid_t, libc::pid_t) {
    let pid = pid.as_u32() as libc::pid_t;
    // SAFETY: both calls only read a number, and give -1 for a process that is gone.
    unsafe { (libc::getpgid(pid), libc::getsid(pid)) }
}
