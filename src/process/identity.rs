//! Recognising a process later, although its id may have gone to another.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::group;
use super::table::{self, Entry};

/// How `ps -o lstart=` writes a time in the C locale.
const START_FORMAT: &str = "%a %b %e %H:%M:%S %Y";

/// A process, as state files and run records name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) pid: u32,
    /// Its local start time as `ps -o lstart=` prints it, or empty if unknown. @rse/ase compares this.
    #[serde(default)]
    pub(crate) start: String,
    /// `<boot>:<ticks>/<session>`, which no clock, time zone or locale changes. Records of @rse/ase lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    birth: Option<String>,
}

impl Identity {
    /// This process.
    pub(crate) fn current() -> Self {
        let pid = std::process::id();
        Self::of(pid).unwrap_or(Self { pid, start: String::new(), birth: None })
    }

    /// The process that has this id now, if there is one.
    pub(crate) fn of(pid: u32) -> Option<Self> {
        let entry = table::entry(single(pid)?)?;
        let start = local_start(&entry).map(|start| start.strftime(START_FORMAT).to_string()).unwrap_or_default();
        Some(Self { pid, start, birth: Some(format!("{}/{}", moment(&entry), entry.session)) })
    }

    /// Whether it still runs. A zombie does not, nor does one whose id was reused. In doubt, it does.
    pub(crate) fn is_alive(&self) -> bool {
        let Some(pid) = single(self.pid) else { return false };
        match table::entry(pid) {
            Some(entry) => !entry.zombie && self.is(&entry) != Some(false),
            // The table may hide the processes of other users.
            None => kill(pid, None) != Err(Errno::ESRCH),
        }
    }

    /// Ends the process group that it leads or led, and waits for that. In doubt, no signal is sent.
    pub(crate) async fn end_group(&self) {
        let Some(pid) = single(self.pid).filter(|pid| pid.as_raw() > 1) else { return };
        let ours = match table::entry(pid) {
            Some(leader) => self.is(&leader) == Some(true),
            None => table::members(pid).is_some_and(|members| members.iter().any(|member| self.left_behind(member))),
        };
        if ours {
            group::end(pid, group::GRACE).await;
        }
    }

    /// Whether the entry under its id is this process, or `None` if that cannot be told.
    fn is(&self, entry: &Entry) -> Option<bool> {
        match self.birth.as_ref().and_then(|birth| birth.split_once('/')) {
            Some((born, _session)) => Some(born == moment(entry)),
            None => is_same_start(&self.start, local_start(entry)?),
        }
    }

    /// An id is not reused while its group has members. But a later group may have had the id and lost its leader
    /// too, as a daemon's does; that one belongs to another session or boot.
    fn left_behind(&self, member: &Entry) -> bool {
        self.birth.as_ref().is_some_and(|birth| {
            birth.starts_with(&format!("{}:", table::boot())) && birth.ends_with(&format!("/{}", member.session))
        })
    }
}

/// Zero and negative numbers address many processes at once.
fn single(pid: u32) -> Option<Pid> {
    i32::try_from(pid).ok().filter(|pid| *pid > 0).map(Pid::from_raw)
}

fn moment(entry: &Entry) -> String {
    format!("{}:{}", table::boot(), entry.ticks)
}

fn local_start(entry: &Entry) -> Option<DateTime> {
    Some(TimeZone::system().to_datetime(Timestamp::from_second(entry.started()?).ok()?))
}

/// Compares with a time that `ps` printed in an unknown locale and time zone, and before any correction of the clock.
fn is_same_start(recorded: &str, actual: DateTime) -> Option<bool> {
    const ZONE_STEP: i64 = 15 * 60;
    const ZONE_RANGE: i64 = 26 * 60 * 60;
    const CORRECTION: i64 = 5;

    let difference = actual.duration_since(DateTime::strptime(START_FORMAT, recorded).ok()?).as_secs().abs();
    let explicable = difference <= ZONE_RANGE + CORRECTION && (difference + CORRECTION) % ZONE_STEP <= 2 * CORRECTION;
    (difference == 0 || !explicable).then_some(difference == 0)
}
