//! Finishing a job: storing what it produced, judging it, and its last hooks and commands.

use std::time::Duration;

use super::stage::Stage;
use super::{Failure, Job};
use crate::definition::{Criterion, Work, is_verdict};
use crate::engine::call::{failure, reason};
use crate::engine::criteria::{self, Evidence, Judgement};
use crate::engine::settle::{Overrides, Settling};
use crate::hooks::{Context, Hook, HookError, Outcome, ToolResult};
use crate::store::StoreError;
use crate::task::Task;

impl Job<'_> {
    /// `ran` says whether it came as far as the tool. If not, there is nothing to store or judge.
    pub(super) async fn finish(&mut self, ran: bool) {
        let definition = &self.engine.definition;
        if let Err(failure) = self.finish_work(ran).await {
            self.ending.finishing_failed = true;
            self.ending.overrides = Overrides::default();
            self.fail(failure);
        }
        // The stage's time is given anew, or a command that reports a timeout could never run.
        if let Some(command) = definition.finish_command.failure.as_ref().filter(|_| !self.ending.succeeded())
            && let Err(failure) = self.finishing_command(&mut self.stage("finishing"), command).await
        {
            self.log.warning(failure.report);
        }
    }

    async fn finish_work(&mut self, ran: bool) -> Result<(), Failure> {
        let (engine, mut stage, context) = (self.engine, self.stage("finishing"), self.context());
        let mut result =
            ToolResult { ok: self.ending.tool_ok, output: self.output.take_lines(), verdict: String::new() };
        if ran {
            self.attach_output(&result).await;
            self.attach_changeset(&mut stage).await;
            if let Some(workdir) = &mut self.workdir {
                stage.spend(workdir.finish(&self.claimed.task, self.log)).await?;
            }
        }
        if [Hook::Verdict, Hook::Success, Hook::Settle, Hook::Finish]
            .iter()
            .any(|hook| engine.definition.hooks.has(*hook))
            && let Some(current) = self.reload(&mut stage).await?
        {
            self.task.status = current.header.adapted_state(engine.lifecycle);
        }
        if ran {
            result.verdict = self.verdict(&result, &context).await;
            self.ending.verdict.clone_from(&result.verdict);
            self.ending.judgements = self.judge(&mut stage, &result, &context).await?;
        }

        let outcome = Outcome { success: self.ending.succeeded(), reasons: self.ending.reasons(), result };
        self.ending.overrides = self.overrides(&outcome, &context).await;
        if let Some(call) = engine.hook(Hook::Finish, &context).filter(|_| self.effects) {
            match call.run(call.hooks.finish(&self.task, &outcome, &self.place, &call.context)).await {
                Ok(()) => {}
                Err(error) if outcome.success => return Err(Failure::of_hook(Hook::Finish, &error)),
                Err(error) => self.log.warning(failure(Hook::Finish, &error)),
            }
        }
        match engine.definition.finish_command.success.as_ref().filter(|_| outcome.success) {
            Some(command) => self.finishing_command(&mut stage, command).await,
            None => Ok(()),
        }
    }

    async fn finishing_command(&self, stage: &mut Stage, command: &str) -> Result<(), Failure> {
        let current = self.reload(stage).await?;
        let status = current.as_ref().unwrap_or(&self.claimed.task).header.status(self.engine.lifecycle);
        self.shell(stage, command, Some(&status)).await
    }

    /// The task as it is now. A store that is away for a while does not cost the job its result.
    async fn reload(&self, stage: &mut Stage) -> Result<Option<Task>, Failure> {
        let load = async {
            loop {
                match self.engine.catalog.store().load(&self.task.id).await {
                    Err(error) if error.is_transient() && !self.cancel.is_cancelled() => {
                        tokio::time::sleep(Duration::from_millis(500)).await;
                    }
                    loaded => return loaded,
                }
            }
        };
        stage.spend(load).await
    }

    async fn attach_output(&self, result: &ToolResult) {
        let Some(kind) = &self.engine.definition.attach_output else { return };
        let description = format!("output of agent \"{}\"", self.engine.definition.agent.name);
        let data: String = result.output.iter().flat_map(|line| [line, "\n"]).collect();
        self.attach("output", |task| task.replace_attachment("text/plain", kind, &description, data.clone())).await;
    }

    async fn attach_changeset(&mut self, stage: &mut Stage) {
        let definition = &self.engine.definition;
        if definition.attach_changeset.is_none() {
            return;
        }
        let snapshot = async {
            let state = self.reload(stage).await?.and_then(|task| task.header.state(self.engine.lifecycle));
            let unfinished = matches!(&definition.work, Work::Phase(phase) if state != Some(phase.phase));
            match &mut self.workdir {
                Some(workdir) => stage.spend(workdir.snapshot(unfinished || !self.ending.tool_ok)).await,
                None => Ok(None),
            }
        };
        match snapshot.await {
            Ok(Some(snapshot)) => self.attach("change set", |task| snapshot.apply(task)).await,
            Ok(None) => {}
            Err(failure) => self.log.warning(format!("change set not attached: {}", failure.report)),
        }
    }

    async fn attach(&self, what: &str, edit: impl Fn(&mut Task)) {
        let (catalog, leases) = (&self.engine.catalog, self.engine.ledger.leases());
        let attached: Result<_, StoreError> = catalog.update(&self.task.id, leases, |task, _| edit(task)).await;
        if let Err(error) = attached {
            self.log.warning(format!("{what} not attached: {error}"));
        }
    }

    /// The accepted verdict, or empty.
    async fn verdict(&self, result: &ToolResult, context: &Context) -> String {
        if !result.ok || self.ending.tool_reported_failure {
            return String::new();
        }
        let found = self.accepted(self.output.verdict.clone());
        let Some(call) = self.engine.hook(Hook::Verdict, context) else { return found };
        let result = ToolResult { verdict: found, ..result.clone() };
        let answer = call.run(call.hooks.verdict(&self.task, &result, &call.context)).await;
        let error = match answer.map(|word| word.map(|word| word.trim().to_ascii_uppercase())) {
            Ok(None) => return result.verdict,
            Ok(Some(word)) if word.bytes().all(|byte| byte.is_ascii_uppercase()) => return self.accepted(word),
            Ok(Some(word)) => HookError::new(format!("{word:?} is no word of letters")),
            Err(error) => error,
        };
        self.log.warning(failure(Hook::Verdict, &error));
        String::new()
    }

    fn accepted(&self, word: String) -> String {
        let allowed = &self.engine.definition.allowed_verdicts;
        if word.is_empty() || (is_verdict(&word) && (allowed.is_empty() || allowed.contains(&word))) {
            return word;
        }
        self.log.warning(format!("verdict \"{word}\" is not accepted, and counts as none"));
        String::new()
    }

    async fn judge(
        &self,
        stage: &mut Stage,
        result: &ToolResult,
        context: &Context,
    ) -> Result<Vec<Judgement>, Failure> {
        let definition = &self.engine.definition;
        let reads_task =
            |criterion| matches!(criterion, &Criterion::Changed | &Criterion::Attachment | &Criterion::Status);
        let current = if definition.criteria.iter().any(reads_task) { self.reload(stage).await? } else { None };
        let evidence =
            Evidence { result, output: &self.output, claimed: &self.claimed.task, current: current.as_ref() };
        let mut judgements = criteria::judge(definition, self.engine.lifecycle, &evidence);
        if let Some(call) = self.engine.hook(Hook::Success, context) {
            let unmet = match call.run(call.hooks.success(&self.task, result, &call.context)).await {
                Ok(Some(reason)) if reason.is_empty() => Some("hook \"success\" not met".into()),
                Ok(unmet) => unmet,
                Err(error) => {
                    error.details.iter().for_each(|details| self.log.warning(details));
                    Some(reason(Hook::Success, &error))
                }
            };
            judgements.push(Judgement { criterion: "hook", unmet });
        }
        for Judgement { criterion, unmet } in &judgements {
            // Whether the plan changed is decided only by the settling.
            if let Some(reason) = unmet.as_ref().filter(|_| *criterion != Criterion::Changed.name()) {
                self.log.warning(format!("success criterion \"{criterion}\" not met: {reason}"));
            }
        }
        Ok(judgements)
    }

    async fn overrides(&self, outcome: &Outcome, context: &Context) -> Overrides {
        let engine = self.engine;
        let Some(call) = engine.hook(Hook::Settle, context) else { return Overrides::default() };
        let answer = call.run(call.hooks.settle(&self.task, outcome, &call.context)).await;
        let claim = engine.record_of(&self.claimed.before);
        let settling = Settling {
            definition: &engine.definition,
            lifecycle: engine.lifecycle,
            claim: &claim,
            ending: &self.ending,
        };
        answer.and_then(|settlement| settling.check(settlement).map_err(HookError::new)).unwrap_or_else(|error| {
            self.log.warning(failure(Hook::Settle, &error));
            Overrides::default()
        })
    }
}
