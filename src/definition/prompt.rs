//! What the tool is asked to do for a task: the prompt, its follow-ups and the model.

use std::fmt;

use indexmap::IndexMap;

use super::PromptUse;
use super::fault::Problem;
use super::template::{Template, TemplateValues};
use crate::task::{InvalidFlow, Summary};
use crate::tool::Prompt;

/// A prompt before a task's values are filled in.
#[derive(Clone, Debug)]
pub(crate) enum PromptTemplate {
    Skill { skill: String, args: Template },
    Text(Template),
}

/// A further run of the tool in the same job.
#[derive(Clone, Debug)]
pub(crate) struct Followup {
    pub(crate) prompt: PromptTemplate,
    /// Whether it continues the conversation of the run before it.
    pub(crate) resume: bool,
    pub(super) conditions: Vec<Template>,
}

/// The model for each size of task.
#[derive(Clone, Debug, Default)]
pub(crate) struct ModelChoice(IndexMap<&'static str, String>);

const SIZES: [&str; 6] = ["XS", "S", "M", "L", "XL", ANY_SIZE];
const ANY_SIZE: &str = "*";

impl PromptTemplate {
    pub(crate) fn render(&self, values: &TemplateValues<'_>) -> Result<Prompt, InvalidFlow> {
        Ok(match self {
            Self::Skill { skill, args } => Prompt::Skill { skill: skill.clone(), args: args.render(values)? },
            Self::Text(text) => Prompt::Text { text: text.render(values)? },
        })
    }

    /// The name of the skill that it invokes.
    pub(crate) fn skill(&self) -> Option<&str> {
        match self {
            Self::Skill { skill, .. } => Some(skill),
            Self::Text(_) => None,
        }
    }

    /// Whether `{source-dir}` occurs in it, as a value or as a condition.
    pub(crate) fn mentions_source_dir(&self) -> bool {
        self.template().mentions_source_dir()
    }

    pub(super) fn template(&self) -> &Template {
        let (Self::Skill { args: template, .. } | Self::Text(template)) = self;
        template
    }
}

impl Followup {
    /// Whether it runs in this job: no condition is empty or `false`, and its text is not blank.
    pub(crate) fn applies(&self, values: &TemplateValues<'_>) -> Result<bool, InvalidFlow> {
        for condition in &self.conditions {
            if matches!(condition.render(values)?.trim(), "" | "false") {
                return Ok(false);
            }
        }
        match &self.prompt {
            PromptTemplate::Skill { .. } => Ok(true),
            PromptTemplate::Text(text) => Ok(!text.render(values)?.trim().is_empty()),
        }
    }

    pub(super) fn prompt_use(&self) -> PromptUse {
        let conditions = self.conditions.iter().map(|condition| condition.prompt_use().min(PromptUse::Optional));
        conditions.fold(self.prompt.template().prompt_use(), PromptUse::max)
    }
}

impl ModelChoice {
    /// Reads one model for all tasks, or a comma-separated list of `size=model`.
    pub(super) fn parse(text: &str) -> Result<Self, Problem> {
        let mut models = IndexMap::new();
        if !text.contains('=') {
            models.extend((!text.is_empty()).then(|| (ANY_SIZE, text.to_owned())));
            return Ok(Self(models));
        }
        for pair in text.split(',').map(str::trim) {
            let parts = pair.split_once('=').map(|(size, model)| (size.trim_end(), model.trim_start()));
            let Some((size, model)) =
                parts.filter(|(_, model)| !model.is_empty() && !model.contains(char::is_whitespace))
            else {
                return Err(Problem::new(format!("expected <size>=<model>, found {pair:?}")));
            };
            if models.insert(Problem::choose("size", size, SIZES, |size| size)?, model.to_owned()).is_some() {
                return Err(Problem::new(format!("the size {size:?} is given twice")));
            }
        }
        Ok(Self(models))
    }

    /// The model for the task's `Effort`, else that for any size. None leaves the choice to the tool.
    pub(crate) fn for_task(&self, task: &Summary) -> Option<&str> {
        task.header.effort().and_then(|size| self.0.get(size)).or_else(|| self.0.get(ANY_SIZE)).map(String::as_str)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for ModelChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.get(ANY_SIZE) {
            Some(model) if self.0.len() == 1 => formatter.write_str(model),
            _ => {
                let pairs: Vec<_> = self.0.iter().map(|(size, model)| format!("{size}={model}")).collect();
                formatter.write_str(&pairs.join(","))
            }
        }
    }
}
