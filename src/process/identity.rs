//! Recognising a process later, although its id may have gone to another.

use jiff::Timestamp;
use jiff::civil::DateTime;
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
    Some(crate::clock::local(Timestamp::from_second(entry.started()?).ok()?))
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

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, Stdio};

    use jiff::SignedDuration;

    use super::*;

    /// A group that ends by itself when the returned child's input is closed, and a member that is not its leader.
    fn group() -> (Child, Identity, Identity) {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "exec 3<&0; cat <&3 & echo $!; wait"]).process_group(0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let member = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let leader = Identity::of(child.id()).unwrap();
        (child, leader, Identity::of(member.parse().unwrap()).unwrap())
    }

    #[test]
    fn the_start_is_what_ps_prints() {
        let own = Identity::current();
        let ps = Command::new("ps").env("LC_ALL", "C").args(["-o", "lstart=", "-p", &own.pid.to_string()]).output();
        assert_eq!(own.start, String::from_utf8(ps.unwrap().stdout).unwrap().trim());
    }

    #[test]
    fn our_records_do_not_depend_on_the_clock() {
        let own = Identity::current();
        assert!(Identity { start: "Mon Jan  1 00:00:00 2001".into(), ..own.clone() }.is_alive());
        assert!(!Identity { birth: Some(format!("{}:1/1", table::boot())), ..own }.is_alive());
    }

    #[test]
    fn foreign_records_are_dead_only_if_nothing_else_explains_the_time() {
        let own = Identity::current();
        let is_alive = |start: String| Identity { pid: own.pid, start, birth: None }.is_alive();
        let started = DateTime::strptime(START_FORMAT, &own.start).unwrap();
        let shifted = |seconds| (started + SignedDuration::from_secs(seconds)).strftime(START_FORMAT).to_string();
        for (seconds, alive) in
            [(0, true), (-2, true), (19_800, true), (-28_801, true), (-100, false), (-864_000, false)]
        {
            assert_eq!(is_alive(shifted(seconds)), alive, "{seconds}");
        }
        assert!(is_alive(String::new()) && is_alive("Sa 02 Jan 2027 15:14:41".into()));
    }

    #[test]
    fn ids_of_no_single_process_are_dead() {
        for pid in [0, u32::MAX, i32::MAX.cast_unsigned()] {
            assert!(!Identity { pid, start: String::new(), birth: None }.is_alive());
        }
    }

    #[tokio::test]
    async fn a_group_is_ended_and_its_zombie_leader_is_dead() {
        let (mut child, leader, member) = group();
        assert!(leader.is_alive() && member.is_alive());
        leader.end_group().await;
        assert!(Identity::of(leader.pid).is_some() && !leader.is_alive() && !member.is_alive());
        child.wait().unwrap();
    }

    #[tokio::test]
    async fn members_that_outlived_the_leader_are_ended_and_strangers_are_not() {
        let (mut child, leader, member) = group();
        let _input = child.stdin.take();
        let stranger = Identity { birth: Some(format!("{}:1/-1", table::boot())), ..leader.clone() };
        stranger.end_group().await;
        Identity { start: String::new(), birth: None, ..leader.clone() }.end_group().await;
        assert!(leader.is_alive());

        child.kill().unwrap();
        child.wait().unwrap();
        stranger.end_group().await;
        assert!(member.is_alive());
        leader.end_group().await;
        assert!(!member.is_alive());
    }
}
