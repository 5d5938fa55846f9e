//! Preparing a job: its working directory, its commands and hooks, and what the tool is to be asked.

use super::stage::Stage;
use super::{Failure, Job};
use crate::definition::TemplateValues;
use crate::hooks::{self, Hook, HookError};
use crate::task::InvalidFlow;
use crate::tool::Prompt;

/// What the tool is to do.
pub(in crate::engine) struct Plan {
    /// The main prompt and then the follow-ups, each with whether it continues the conversation before it.
    pub(in crate::engine) prompts: Vec<(Prompt, bool)>,
    pub(in crate::engine) model: Option<String>,
}

impl Job<'_> {
    pub(super) async fn enter_workdir(&mut self, stage: &mut Stage) -> Result<(), Failure> {
        if let Some(workdir) = &mut self.workdir {
            stage.spend(workdir.prepare(&self.claimed.task, self.log)).await?;
            self.place = hooks::Job { request: self.claimed.request.clone(), ..workdir.job() };
        }
        Ok(())
    }

    /// Prepares a rehearsal, and stops before the tool.
    pub(in crate::engine) async fn plan(&self) -> Result<Plan, Failure> {
        self.prepare(&mut self.stage("preparing")).await
    }

    pub(super) async fn prepare(&self, stage: &mut Stage) -> Result<Plan, Failure> {
        let Self { engine, task, place, .. } = self;
        let go_on =
            || if self.cancel.is_cancelled() { Err("preparing aborted by interrupt".to_owned()) } else { Ok(()) };
        let mut prompts = self.render().map_err(|error| Failure::of_step("preparing", error))?;
        for command in &engine.definition.prepare_commands {
            go_on()?;
            self.shell(stage, command, None).await?;
        }
        go_on()?;
        let context = self.context();
        if let Some(call) = engine.hook(Hook::Prepare, &context).filter(|_| self.effects) {
            let prepared = call.run(call.hooks.prepare(task, place, &call.context)).await;
            prepared.map_err(|error| Failure::of_hook(Hook::Prepare, &error))?;
            go_on()?;
        }
        if let Some(call) = engine.hook(Hook::Prompt, &context) {
            let answer = call.run(call.hooks.prompt(task, &prompts[0].0, place, &call.context)).await;
            let answer = answer.and_then(|prompt| prompt.map(checked).transpose());
            if let Some(prompt) = answer.map_err(|error| Failure::of_hook(Hook::Prompt, &error))? {
                prompts[0].0 = prompt;
            }
        }
        let mut model = engine.definition.model.for_task(task).unwrap_or_default().to_owned();
        if let Some(call) = engine.hook(Hook::Model, &context) {
            let answer = call.run(call.hooks.model(task, &model, place, &call.context)).await;
            if let Some(chosen) = answer.map_err(|error| Failure::of_hook(Hook::Model, &error))? {
                chosen.trim().clone_into(&mut model);
            }
        }
        go_on()?;
        Ok(Plan { prompts, model: Some(model).filter(|model| !model.is_empty()) })
    }

    fn render(&self) -> Result<Vec<(Prompt, bool)>, InvalidFlow> {
        let (definition, flows) = (&self.engine.definition, &self.engine.context.options().flows);
        let values = TemplateValues { task: &self.task, flows, params: &definition.params, job: &self.place };
        let mut prompts = vec![(definition.prompt.render(&values)?, false)];
        for (position, followup) in definition.followups.iter().enumerate() {
            let prompt = followup.applies(&values)?.then(|| followup.prompt.render(&values)).transpose()?;
            match prompt.filter(|prompt| !is_blank(prompt)) {
                Some(prompt) => prompts.push((prompt, followup.resume)),
                None => self.log.info(format!("follow-up {} of {} skipped", position + 1, definition.followups.len())),
            }
        }
        Ok(prompts)
    }
}

fn checked(prompt: Prompt) -> Result<Prompt, HookError> {
    match &prompt {
        Prompt::Skill { skill, .. } if !Prompt::is_skill_name(skill) => {
            Err(HookError::new(format!("{skill:?} is no skill name")))
        }
        _ if is_blank(&prompt) => Err(HookError::new("the prompt is blank")),
        _ => Ok(prompt),
    }
}

fn is_blank(prompt: &Prompt) -> bool {
    matches!(prompt, Prompt::Text { text } if text.trim().is_empty())
}
