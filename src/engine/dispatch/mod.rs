//! The agent's loop: offer tasks to free slots, and wait for a reason to do so again.

mod offer;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::call::unusable;
use super::claim::Claimed;
use super::conclude::Conclusion;
use super::job::Job;
use super::pauses::hold_off;
use super::queue::{News, Queue};
use super::settle::{Ending, Settled};
use super::{AgentError, Engine};
use crate::hooks::HookError;
use crate::log::Event;
use crate::task::TaskId;
use crate::workdir::{Workdir, Workspace};

/// How often hooks and working copies are asked again although no task changed.
const RECHECK: Duration = Duration::from_secs(30);
/// The failed dispatches in a row at which a one-shot agent gives up.
const ONE_SHOT_FAILURES: u32 = 3;

/// Why the loop ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    Interrupted,
    Drained,
    Paused,
}

pub(super) struct Dispatcher {
    engine: Arc<Engine>,
    workspace: Arc<Workspace>,
    queue: Queue,
    parallel: usize,
    one_shot: bool,
    busy_slots: BTreeSet<usize>,
    /// The tasks whose job or settling has not been reaped.
    taken: HashSet<TaskId>,
    jobs: JoinSet<Ended>,
    /// Settlings that failed and are tried again. They take no slot.
    settlings: JoinSet<Ended>,
    exiting: CancellationToken,
    /// For each task that failed and was left untagged: how often in a row, and when it may be taken again.
    hold_offs: HashMap<TaskId, (u32, Instant)>,
    /// When to dispatch even if nothing happens.
    due: Instant,
    /// Whether the last dispatch left work that a one-shot agent must come back for, such as a task behind a hold.
    comes_back: bool,
    /// When a job last began or ended.
    last_progress: Instant,
    failures: u32,
    /// The pause after a dispatch whose hooks changed tasks and claimed none, lest they keep each other going.
    damping: Duration,
    order_failure: String,
    /// Why the hooks could not be recovered at the last dispatch.
    hooks_failure: Option<HookError>,
}

struct Ended {
    task: TaskId,
    slot: Option<usize>,
    settled: Result<Option<Settled>, Box<Conclusion>>,
}

impl Dispatcher {
    pub(super) fn new(engine: Arc<Engine>, workspace: Arc<Workspace>, parallel: usize, one_shot: bool) -> Self {
        Self {
            engine,
            workspace,
            queue: Queue::default(),
            parallel,
            one_shot,
            busy_slots: BTreeSet::new(),
            taken: HashSet::new(),
            jobs: JoinSet::new(),
            settlings: JoinSet::new(),
            exiting: CancellationToken::new(),
            hold_offs: HashMap::new(),
            due: Instant::now(),
            comes_back: false,
            last_progress: Instant::now(),
            failures: 0,
            damping: Duration::ZERO,
            order_failure: String::new(),
            hooks_failure: None,
        }
    }

    /// Dispatches until there is a reason to stop, and then waits for the jobs. After `pause` it can be run again.
    pub(super) async fn run(&mut self, pause: impl Future<Output = ()>) -> Result<End, AgentError> {
        let end = self.serve(pause).await;
        while let Some(ended) = self.jobs.join_next().await {
            ended.into_iter().for_each(|ended| self.reap(ended));
        }
        end
    }

    /// Gives the failed settlings their last try, and returns how many tasks stay claimed.
    pub(super) async fn close(self) -> usize {
        self.exiting.cancel();
        self.settlings.join_all().await.iter().filter(|ended| !matches!(ended.settled, Ok(Some(_)))).count()
    }

    async fn serve(&mut self, pause: impl Future<Output = ()>) -> Result<End, AgentError> {
        let engine = self.engine.clone();
        let mut pause = std::pin::pin!(pause);
        let mut model_check = Instant::now() + RECHECK;
        loop {
            let has_room = self.busy_slots.len() < self.parallel;
            tokio::select! {
                biased;
                () = engine.interrupt.cancelled() => return Ok(End::Interrupted),
                () = &mut pause => return Ok(End::Paused),
                Some(Ok(ended)) = self.jobs.join_next() => self.reap(ended),
                Some(Ok(ended)) = self.settlings.join_next() => self.reap(ended),
                () = std::future::ready(()), if has_room && self.due <= Instant::now() => {
                    if self.dispatch().await? {
                        return Ok(End::Drained);
                    }
                }
                () = sleep_until(self.due), if has_room => {}
                // Repairing a failed claim wakes the loop, and must not cut the pause after that failure short.
                () = engine.wake.notified(), if self.failures == 0 => self.due = Instant::now(),
                () = sleep_until(model_check) => {
                    engine.check_lifecycle().await?;
                    model_check = Instant::now() + RECHECK;
                }
                () = engine.catalog.changed(), if has_room => match self.queue.refresh(&engine, false).await {
                    Ok(News::Nothing) => {}
                    Ok(News::Changes) => self.due_in(self.damping),
                    Ok(News::Arrivals) => self.due_in(Duration::ZERO),
                    Err(_) => self.due_in(Duration::from_secs(self.failures.into())),
                },
            }
        }
    }

    fn due_in(&mut self, delay: Duration) {
        self.due = self.due.min(Instant::now() + delay);
    }

    /// Offers the tasks once, and says whether a one-shot agent is done.
    async fn dispatch(&mut self) -> Result<bool, AgentError> {
        let engine = self.engine.clone();
        let (saves, was_idle) = (engine.catalog.saves(), self.busy_slots.is_empty());
        (self.due, self.comes_back) = (Instant::now() + RECHECK, false);
        if !self.has_usable_hooks().await? {
            return Ok(false);
        }
        let news = match self.offer_all().await {
            Ok(()) if self.busy_slots.len() < self.parallel => self.queue.refresh(&engine, false).await,
            offered => offered.map(|()| News::Nothing),
        };
        let news = match news {
            Ok(news) => news,
            Err(error) => {
                self.failures += 1;
                if self.one_shot && self.failures >= ONE_SHOT_FAILURES {
                    return Err(error.into());
                }
                let delay = Duration::from_secs(self.failures.into()).min(RECHECK);
                engine
                    .log
                    .warning(format!("checking the task store failed: {error} -- retrying in {}s", delay.as_secs()));
                self.due_in(delay);
                return Ok(false);
            }
        };
        self.failures = 0;
        let is_idle = was_idle && self.busy_slots.is_empty();
        let hooks_wrote = engine.catalog.saves() != saves && self.busy_slots.len() < self.parallel;
        self.damping =
            if hooks_wrote { (self.damping * 2).clamp(Duration::from_millis(50), RECHECK) } else { Duration::ZERO };
        match news {
            News::Nothing => {}
            News::Changes => self.due_in(self.damping),
            News::Arrivals => self.due_in(Duration::ZERO),
        }
        Ok(self.one_shot && is_idle && !self.comes_back && news != News::Arrivals && !engine.interrupt.is_cancelled())
    }

    /// Without them every job would fail, and one fault would spoil the whole queue.
    async fn has_usable_hooks(&mut self) -> Result<bool, AgentError> {
        let engine = &self.engine;
        let Some(result) = engine.interrupt.run_until_cancelled(engine.definition.hooks.recover()).await else {
            return Ok(false);
        };
        match &result {
            Err(error) if self.one_shot => return Err(AgentError::HooksLost(error.clone())),
            Err(error) if self.hooks_failure.as_ref() != Some(error) => engine.log.error(unusable(error)),
            _ => {}
        }
        self.hooks_failure = result.err();
        Ok(self.hooks_failure.is_none())
    }

    fn start(&mut self, claimed: Claimed, workdir: Workdir) {
        let slot = (1..).find(|slot| self.busy_slots.insert(*slot)).unwrap_or_default();
        self.taken.insert(claimed.task.id.clone());
        // The saves of a claim are no sign of hooks that keep each other going.
        (self.last_progress, self.damping) = (Instant::now(), Duration::ZERO);
        self.jobs.spawn(process(self.engine.clone(), claimed, workdir, slot));
    }

    fn reap(&mut self, Ended { task, slot, settled }: Ended) {
        (self.due, self.last_progress) = (Instant::now(), Instant::now());
        if let Some(slot) = slot {
            self.busy_slots.remove(&slot);
        }
        if settled.is_ok() {
            self.taken.remove(&task);
        }
        match settled {
            Ok(Some(Settled { needs_hold_off: true, .. })) => {
                let failures = self.hold_offs.get(&task).map_or(0, |(failures, _)| *failures) + 1;
                let delay = hold_off(failures);
                self.engine.log.info(format!("task \"{task}\" held off from its retry for {}s", delay.as_secs()));
                self.hold_offs.insert(task, (failures, Instant::now() + delay));
            }
            Ok(_) => drop(self.hold_offs.remove(&task)),
            Err(mut conclusion) => {
                let (engine, exiting) = (self.engine.clone(), self.exiting.clone());
                self.settlings.spawn(async move {
                    Ended { task, slot: None, settled: Ok(conclusion.keep_saving(&engine, &exiting).await) }
                });
            }
        }
    }
}

/// Takes a claimed task through its job and settles it.
async fn process(engine: Arc<Engine>, claimed: Claimed, mut workdir: Workdir, slot: usize) -> Ended {
    let task = claimed.task.id.clone();
    let log = engine.log.for_job(slot, task.clone());
    log.announce(Event::JobStarted(&task));
    log.info(&claimed.message);
    // An embedder's tool may panic, and the task must not stay claimed for that.
    let job = AssertUnwindSafe(Job::new(&engine, &claimed, &log, &mut workdir).run()).catch_unwind().await;
    let (ending, spent) = job.unwrap_or_else(|_| {
        log.error("the job panicked");
        (Ending { failure: Some("the job panicked".into()), ..Ending::default() }, Default::default())
    });
    workdir.clean_up(&log).await;

    let mut conclusion = Conclusion::new(claimed, log.clone(), ending, engine.bookkeeper.booking(&task, spent));
    let settled = conclusion.save(&engine).await.map(Some).map_err(|error| {
        log.error(format!("settling the task failed, and is tried again: {error}"));
        Box::new(conclusion)
    });
    drop(workdir);
    log.announce(Event::JobEnded(&task));
    Ended { task, slot: Some(slot), settled }
}
