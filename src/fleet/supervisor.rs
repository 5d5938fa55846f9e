//! Starts the members of a fleet, restarts those that exit, and stops them all in order.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use futures::future::join_all;
use futures::{Stream, StreamExt};
use tokio::sync::{oneshot, watch};

use super::state::{MemberState, State};
use super::{FLEET, RELAY};
use crate::Environment;
use crate::process::Identity;
use crate::process::daemon::{self, Launch, Launched, StartError};

const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(300);
/// A run of this length shows that a member is well, so its next restart is quick again.
const STABLE_RUN: Duration = Duration::from_secs(600);

/// A process to keep running: `ase agent <kind> start --foreground <options>`.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) kind: String,
    pub(crate) options: Vec<String>,
    pub(crate) environment: Environment,
    /// How long it may take to come up.
    pub(crate) start_limit: Duration,
}

/// The relay of a fleet.
pub(crate) struct Relay {
    pub(crate) member: Member,
    pub(crate) connect: Box<Connect>,
}

/// Points an agent to the relay, which is possible only once that listens.
type Connect = dyn Fn(&mut Member) -> io::Result<()>;

/// Why a fleet did not come up.
#[derive(Debug, thiserror::Error)]
#[error("member {name:?} {reason}")]
pub(crate) struct MemberError {
    name: String,
    reason: String,
}

/// The supervisor of a project. Its state file exists as long as it does.
pub(crate) struct Supervisor {
    file: PathBuf,
    state: RefCell<State>,
    /// The length of the longest name.
    width: usize,
}

/// Counts the requests to a group of members to stop. Each is passed on as a SIGTERM.
type Stop = watch::Sender<u32>;

impl Supervisor {
    /// Records this process as the supervisor of members with these names.
    pub(crate) fn register<'a>(file: &Path, config: &Path, names: impl Iterator<Item = &'a str>) -> io::Result<Self> {
        let (supervisor, config) = (Identity::current(), config.to_owned());
        let state = State { supervisor, config, ready: false, members: Default::default() };
        daemon::write_state(file, &state)?;
        Ok(Self {
            file: file.to_owned(),
            state: state.into(),
            width: names.map(str::len).fold(FLEET.len(), usize::max),
        })
    }

    /// What the log lines of a member, or of the supervisor, begin with.
    pub(crate) fn log_prefix(&self, name: &str) -> String {
        format!("{name:width$} | ", width = self.width)
    }

    /// Runs the fleet until a signal comes or a member fails its first start. `ready` is called once all are up.
    pub(crate) async fn run(
        &self,
        relay: Option<Relay>,
        mut agents: Vec<Member>,
        mut signals: impl Stream<Item = ()> + Unpin,
        ready: impl FnOnce(),
    ) -> Result<(), MemberError> {
        let (stop_agents, stop_relay) = (Stop::new(0), Stop::new(0));
        let (relay_up, relay_report) = oneshot::channel();
        let keep_relay = async {
            if let Some(relay) = &relay {
                self.keep(&relay.member, &stop_relay, relay_up).await;
            }
        };
        let keep_agents = async {
            let kept = async {
                if let Some(relay) = &relay {
                    relay_report.await.unwrap_or(Ok(()))?;
                    let unreachable = |error| relay.member.error(format!("cannot be reached: {error}"));
                    agents.iter_mut().try_for_each(&relay.connect).map_err(unreachable)?;
                }
                self.keep_all(&agents, &stop_agents, ready).await
            };
            let outcome = kept.await;
            stop_relay.send_modify(|count| *count += 1);
            outcome
        };
        let pass_signals = async {
            while signals.next().await.is_some() {
                if *stop_agents.borrow() == 0 {
                    tracing::info!("fleet: stopping");
                } else {
                    stop_relay.send_modify(|count| *count += 1);
                }
                stop_agents.send_modify(|count| *count += 1);
            }
            std::future::pending().await
        };
        tokio::select! {
            ((), outcome) = futures::future::join(keep_relay, keep_agents) => outcome,
            never = pass_signals => never,
        }
    }

    async fn keep_all(&self, agents: &[Member], stop: &Stop, ready: impl FnOnce()) -> Result<(), MemberError> {
        let (ups, reports): (Vec<_>, Vec<_>) = agents.iter().map(|_| oneshot::channel()).unzip();
        let keep = join_all(agents.iter().zip(ups).map(|(agent, up)| self.keep(agent, stop, up)));
        let startup = async {
            let outcome = join_all(reports).await.into_iter().flatten().collect::<Result<(), _>>();
            if *stop.borrow() > 0 {
                return Ok(());
            }
            if outcome.is_ok() {
                self.record(|state| state.ready = true);
                tracing::info!("fleet: all members are up");
                ready();
            } else {
                stop.send_modify(|count| *count += 1);
            }
            outcome
        };
        tokio::join!(keep, startup).1
    }

    /// Keeps one member running until it is told to stop. `up` learns how its first start went.
    async fn keep(&self, member: &Member, stop: &Stop, up: oneshot::Sender<Result<(), MemberError>>) {
        let mut stop = stop.subscribe();
        let mut up = Some(up);
        let mut delay = Duration::ZERO;
        let launch = self.launch(member);
        for restarts in 0.. {
            if *stop.borrow() > 0 {
                return;
            }
            let began = Instant::now();
            let exit = match launch.attach() {
                Ok(process) => {
                    self.record_member(member, Identity::of(process.pid), restarts);
                    match restarts {
                        0 => tracing::info!("fleet: started \"{}\" (pid {})", member.name, process.pid),
                        _ => tracing::info!(
                            "fleet: restarted \"{}\" (pid {}, restart {restarts})",
                            member.name,
                            process.pid
                        ),
                    }
                    watch_over(member, process, &mut stop, &mut up).await
                }
                Err(error) => format!("cannot be run: {error}"),
            };
            self.record_member(member, None, restarts);
            if let Some(up) = up.take() {
                return drop(up.send(Err(member.error(exit))));
            }
            if *stop.borrow() > 0 {
                return;
            }
            delay = next_delay(delay, began.elapsed());
            tracing::warn!("fleet: \"{}\" {exit}; restarting it in {}s", member.name, delay.as_secs());
            let _ = tokio::time::timeout(delay, stop.changed()).await;
        }
    }

    fn launch(&self, member: &Member) -> Launch {
        let command = ["agent", &member.kind, "start", "--foreground"];
        let name = if member.name == member.kind { &[][..] } else { &["--name", &member.name] };
        let title = [&command, name].concat();
        let arguments = title.iter().copied().chain(member.options.iter().map(String::as_str));
        let environment = member.environment.clone().with(daemon::LOG_PREFIX, self.log_prefix(&member.name));
        Launch::new(&title, arguments, environment)
    }

    fn record_member(&self, member: &Member, process: Option<Identity>, restarts: u64) {
        let entry = MemberState::new(&member.kind, process, restarts);
        self.record(|state| drop(state.members.insert(member.name.clone(), entry)));
    }

    /// The members are more important than their record, so they go on if it cannot be written.
    fn record(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.borrow_mut();
        change(&mut state);
        if let Err(error) = daemon::write_state(&self.file, &*state) {
            tracing::warn!("fleet: cannot write {}: {error}", self.file.display());
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.file);
    }
}

impl Member {
    /// The relay, with the options of its `start`.
    pub(crate) fn relay(options: Vec<String>, environment: Environment) -> Self {
        Self { name: RELAY.to_owned(), kind: RELAY.to_owned(), options, environment, start_limit: daemon::START_LIMIT }
    }

    fn error(&self, reason: String) -> MemberError {
        MemberError { name: self.name.clone(), reason }
    }
}

/// Passes requests to stop on to a process until it has gone, and returns how it ended. `up` is used if it comes up.
async fn watch_over(
    member: &Member,
    mut process: Launched,
    stop: &mut watch::Receiver<u32>,
    up: &mut Option<oneshot::Sender<Result<(), MemberError>>>,
) -> String {
    let mut failure: Option<StartError> = None;
    tokio::select! {
        started = process.ready(member.start_limit) => match started {
            Ok(()) => drop(up.take().map(|up| up.send(Ok(())))),
            Err(error) => failure = Some(error),
        },
        _ = stop.changed() => process.terminate(),
    }
    loop {
        tokio::select! {
            status = process.child.wait() => {
                return failure.map_or_else(|| format!("exited ({})", daemon::describe_exit(status)), |error| error.to_string());
            }
            _ = stop.changed() => process.terminate(),
        }
    }
}

/// How long a member waits for its restart, given the last such delay and how long it has run since.
fn next_delay(last: Duration, run: Duration) -> Duration {
    if run >= STABLE_RUN { FIRST_DELAY } else { (last * 2).clamp(FIRST_DELAY, LONGEST_DELAY) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_a_limit_and_drop_after_a_long_run() {
        for (last, run, next) in [(0, 0, 1), (1, 5, 2), (128, 599, 256), (256, 0, 300), (300, 0, 300), (300, 600, 1)] {
            assert_eq!(next_delay(Duration::from_secs(last), Duration::from_secs(run)).as_secs(), next);
        }
    }
}
