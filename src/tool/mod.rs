//! The programs that do the work: a prompt goes in, and events come out.

mod check;
mod launch;
mod options;
mod pack;
mod program;
mod rule;
mod spec;
mod stream;

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

pub use self::check::{Finding, Findings, check};
pub use self::options::{Budget, ToolChoice, ToolError, ToolOptions};
pub use self::program::open;
pub use self::spec::{Isolation, SkillFile, SkillSpec, SubagentDefinition};
#[cfg(any(test, fuzzing))]
pub(crate) use self::stream::fuzz;
use crate::log::Level;
pub use crate::process::Exit;
use crate::task::TaskId;
pub use crate::task::Tokens;

/// Something that can work on a prompt, such as a coding agent's command line.
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// The name in log lines and in the price table.
    fn name(&self) -> &str;

    /// What [`run`](Self::run) would do, for the log and the dry run. It has no effects and needs no installed program.
    fn describe(&self, _invocation: &Invocation<'_>) -> String {
        self.name().to_owned()
    }

    /// Works on one prompt. It must end soon after the invocation's timeout or cancellation, and say so in its result.
    async fn run(&self, invocation: &Invocation<'_>, report: &mut (dyn FnMut(ToolEvent) + Send)) -> Exit;
}

/// What a tool is asked to do.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(untagged)]
pub enum Prompt {
    /// Invoke a skill.
    Skill {
        /// Its name, as `skill` or `plugin:skill`.
        skill: String,
        /// Its arguments, or empty.
        args: String,
    },
    /// Follow this text.
    Text {
        /// Passed on as it is.
        text: String,
    },
}

/// One run of a tool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Invocation<'a> {
    /// The task that it is for.
    pub task: &'a TaskId,
    /// What to do.
    pub prompt: &'a Prompt,
    /// The working directory.
    pub dir: &'a Path,
    /// Further directories that the tool may use.
    pub granted: &'a [PathBuf],
    /// The model, unless the tool is to choose.
    pub model: Option<&'a str>,
    /// The conversation to continue, as an earlier [`ToolEvent::Session`] named it.
    pub resume: Option<&'a str>,
    /// How long it may take.
    pub timeout: Duration,
    /// Cancelled when the agent is interrupted.
    pub cancel: &'a CancellationToken,
}

/// What a tool reports while it runs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ToolEvent {
    /// It runs as the process group of this id, which recovery ends if the agent dies.
    Spawned(u32),
    /// One or more lines of its answer. Criteria, the verdict and hooks see these.
    Output(String),
    /// Something for the log only.
    Note(Level, String),
    /// It says that the run has failed, whatever its exit status. No verdict is taken then.
    Failure(String),
    /// The id of its conversation.
    Session(String),
    /// What the run has used in all. The last report counts.
    Usage(Usage),
}

/// What a run used, as far as the tool says.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Tokens by kind.
    pub tokens: Option<Tokens>,
    /// The cost in US dollars.
    pub cost: Option<f64>,
    /// The time that the model took.
    pub model_time: Option<Duration>,
}

impl<'a> Invocation<'a> {
    /// A fresh run with no further directories, in which the tool chooses the model.
    pub fn new(
        task: &'a TaskId,
        prompt: &'a Prompt,
        dir: &'a Path,
        timeout: Duration,
        cancel: &'a CancellationToken,
    ) -> Self {
        Self { task, prompt, dir, granted: &[], model: None, resume: None, timeout, cancel }
    }
}

impl Usage {
    /// What was added to the earlier totals of the same conversation.
    fn since(self, earlier: Self) -> Self {
        let before = earlier.tokens.unwrap_or_default();
        Self {
            tokens: self.tokens.map(|now| Tokens {
                input: now.input.saturating_sub(before.input),
                output: now.output.saturating_sub(before.output),
                cache_read: now.cache_read.saturating_sub(before.cache_read),
                cache_write: now.cache_write.saturating_sub(before.cache_write),
            }),
            cost: self.cost.map(|now| (now - earlier.cost.unwrap_or_default()).max(0.0)),
            model_time: self.model_time.map(|now| now.saturating_sub(earlier.model_time.unwrap_or_default())),
        }
    }
}

impl Prompt {
    /// Whether the text is `skill` or `plugin:skill`, each of letters, digits, `_`, `.` and `-`.
    pub(crate) fn is_skill_name(name: &str) -> bool {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        name.splitn(2, ':').all(|part| crate::text::is_word(part, allowed, allowed))
    }
}
