//! What the system's process table says, read without starting a program.

use nix::unistd::Pid;

pub(super) use system::{boot, entry, members};

/// One process.
pub(super) struct Entry {
    /// It has ended, and only waits for its parent to take note.
    pub(super) zombie: bool,
    pub(super) session: Pid,
    /// When it started, in a unit that no change of the clock affects.
    pub(super) ticks: u64,
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs;
    use std::sync::LazyLock;

    use super::{Entry, Pid};

    /// Tells this boot from all others, since ticks count from it.
    pub(in crate::process) fn boot() -> &'static str {
        static BOOT: LazyLock<String> =
            LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());
        BOOT.trim()
    }

    pub(in crate::process) fn entry(pid: Pid) -> Option<Entry> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The program's name may hold anything, so fields count from its end. The numbers are those of proc(5).
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let field = |number: usize| fields.get(number - 3).copied();
        Some(Entry {
            // A process whose first thread has ended shows as a zombie while the others work on.
            zombie: matches!(field(3)?, "Z" | "X") && matches!(field(20)?, "0" | "1"),
            session: Pid::from_raw(field(6)?.parse().ok()?),
            ticks: field(22)?.parse().ok()?,
        })
    }

    /// The processes of a group, or `None` if the table cannot be read.
    pub(in crate::process) fn members(group: Pid) -> Option<Vec<Entry>> {
        let pids = fs::read_dir("/proc").ok()?.filter_map(|file| file.ok()?.file_name().to_str()?.parse().ok());
        let pids = pids.map(Pid::from_raw).filter(|pid| nix::unistd::getpgid(Some(*pid)) == Ok(group));
        Some(pids.filter_map(entry).collect())
    }

    impl Entry {
        /// The start in seconds since 1970, rounded as `ps` does: the boot and the time since it each on its own.
        pub(in crate::process) fn started(&self) -> Option<i64> {
            // This follows the clock, so it is read anew each time.
            let stat = fs::read_to_string("/proc/stat").ok()?;
            let boot: i64 = stat.lines().find_map(|line| line.strip_prefix("btime "))?.parse().ok()?;
            // SAFETY: The call only returns a number.
            let ticks_per_second = u64::try_from(unsafe { libc::sysconf(libc::_SC_CLK_TCK) }).ok()?;
            Some(boot + self.ticks.checked_div(ticks_per_second)?.cast_signed())
        }
    }
}

#[cfg(target_os = "macos")]
mod system {
    use std::mem::MaybeUninit;

    use super::{Entry, Pid};

    const MICROSECONDS: u64 = 1_000_000;

    /// Empty, because ticks count from 1970 here and are never adjusted.
    pub(in crate::process) fn boot() -> &'static str {
        ""
    }

    pub(in crate::process) fn entry(pid: Pid) -> Option<Entry> {
        let mut info = MaybeUninit::<libc::proc_bsdinfo>::uninit();
        let size = size_of_val(&info) as libc::c_int;
        // SAFETY: The buffer has the stated size, and is read only if all of it was filled. The 1 includes zombies.
        let info = unsafe {
            let filled = libc::proc_pidinfo(pid.as_raw(), libc::PROC_PIDTBSDINFO, 1, info.as_mut_ptr().cast(), size);
            (filled == size).then(|| info.assume_init())?
        };
        Some(Entry {
            zombie: info.pbi_status == libc::SZOMB,
            session: nix::unistd::getsid(Some(pid)).unwrap_or(Pid::from_raw(0)),
            ticks: info.pbi_start_tvsec * MICROSECONDS + info.pbi_start_tvusec,
        })
    }

    /// The processes of a group, or `None` if the table cannot be read.
    pub(in crate::process) fn members(group: Pid) -> Option<Vec<Entry>> {
        let mut pids: [libc::pid_t; 4096] = [0; 4096];
        let size = size_of_val(&pids) as libc::c_int;
        // SAFETY: The buffer has the stated size.
        let count = unsafe { libc::proc_listpgrppids(group.as_raw(), pids.as_mut_ptr().cast(), size) };
        Some(pids.get(..usize::try_from(count).ok()?)?.iter().filter_map(|pid| entry(Pid::from_raw(*pid))).collect())
    }

    impl Entry {
        /// The start in seconds since 1970.
        pub(in crate::process) fn started(&self) -> Option<i64> {
            Some((self.ticks / MICROSECONDS).cast_signed())
        }
    }
}
