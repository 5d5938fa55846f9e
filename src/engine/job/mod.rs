//! One job: prepare, run the tool, finish. Phase, unclaimed and request agents share it.

mod finish;
mod invoke;
mod prepare;
mod stage;

use tokio_util::sync::CancellationToken;

use self::stage::Stage;
use super::Engine;
use super::claim::Claimed;
use super::output::Output;
use super::settle::Ending;
use super::usage::Spent;
use crate::hooks::{self, Context, HookTask};
use crate::log::Log;
use crate::workdir::Workdir;

pub(super) struct Job<'a> {
    engine: &'a Engine,
    claimed: &'a Claimed,
    log: &'a Log,
    /// Absent in a rehearsal, which takes no Git step and runs no shell command.
    workdir: Option<&'a mut Workdir>,
    /// Whether the hooks `prepare` and `finish` run.
    effects: bool,
    /// Cancelled by an interrupt, and by the loss of the lease.
    cancel: CancellationToken,
    place: hooks::Job,
    /// The task as the hooks see it.
    task: HookTask,
    output: Output<'a>,
    ending: Ending,
    spent: Spent,
}

impl<'a> Job<'a> {
    pub(super) fn new(engine: &'a Engine, claimed: &'a Claimed, log: &'a Log, workdir: &'a mut Workdir) -> Self {
        Self { workdir: Some(workdir), ..Self::rehearsal(engine, claimed, log, hooks::Job::default(), true) }
    }

    /// A job that takes `place` for its working directory, as it is.
    pub(super) fn rehearsal(
        engine: &'a Engine,
        claimed: &'a Claimed,
        log: &'a Log,
        place: hooks::Job,
        effects: bool,
    ) -> Self {
        let definition = &engine.definition;
        Self {
            engine,
            claimed,
            log,
            workdir: None,
            effects,
            cancel: engine.interrupt.child_token(),
            place: hooks::Job { request: claimed.request.clone(), ..place },
            task: HookTask::new(claimed.before.clone(), engine.lifecycle),
            output: Output::new(definition.verdict_label.as_deref(), &definition.matches),
            ending: Ending::default(),
            spent: Spent::default(),
        }
    }

    /// Does all but the cleaning up and the settling.
    pub(super) async fn run(mut self) -> (Ending, Spent) {
        let (engine, log, id, cancel) = (self.engine, self.log, &self.claimed.task.id, self.cancel.clone());
        let watch_lease = async {
            engine.ledger.lost(id).await;
            log.error("the lease on the task cannot be renewed -- aborting");
            cancel.cancel();
            std::future::pending().await
        };
        tokio::select! {
            () = self.work() => {}
            () = watch_lease => {}
        }
        (Ending { interrupted: cancel.is_cancelled(), ..self.ending }, self.spent)
    }

    async fn work(&mut self) {
        let mut stage = self.stage("preparing");
        if let Err(failure) = self.enter_workdir(&mut stage).await {
            return self.fail(failure);
        }
        let ran = match self.prepare(&mut stage).await {
            Ok(plan) => {
                self.invoke(&plan).await;
                true
            }
            Err(failure) => {
                self.fail(failure);
                false
            }
        };
        // Without the lease the task may be someone else's, so nothing is committed or published for it.
        if self.cancel.is_cancelled() && !self.engine.interrupt.is_cancelled() {
            return self.fail("not finished, for want of the lease".to_owned().into());
        }
        self.finish(ran).await;
    }

    fn stage(&self, name: &'static str) -> Stage {
        Stage::new(name, self.engine.context.options().limit)
    }

    fn context(&self) -> Context {
        self.engine.context.for_job(self.log.clone(), self.place.dir.clone()).with_signal(self.cancel.clone())
    }

    /// Logs a failure. The first one is the job's reason.
    fn fail(&mut self, failure: Failure) {
        self.log.warning(&failure.report);
        self.ending.failure.get_or_insert(failure.reason);
    }
}

/// Why a step of preparing or finishing failed.
pub(super) struct Failure {
    /// One line.
    reason: String,
    /// All that is known, for the log.
    pub(super) report: String,
}

impl Failure {
    fn of_hook(hook: hooks::Hook, error: &hooks::HookError) -> Self {
        Self { reason: super::call::reason(hook, error), report: super::call::failure(hook, error) }
    }

    fn of_step(stage: &str, error: impl std::fmt::Display) -> Self {
        let report = format!("{stage} failed: {error}");
        Self { reason: crate::text::shorten(&crate::text::collapse(&report), 300), report }
    }
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self { report: reason.clone(), reason }
    }
}
