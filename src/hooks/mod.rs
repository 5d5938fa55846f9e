//! Hooks: code that decides what an agent claims, prompts, judges and settles.

pub(crate) mod builtin;
mod context;
pub(crate) mod script;
mod update;
mod values;

use std::sync::Arc;

use async_trait::async_trait;
pub use context::{AgentInfo, Context, ContextOptions, ExecOptions, ExecResult};
pub use script::ScriptLimits;
pub use update::{Attach, TagChanges, Update};
pub use values::{HookTask, Job, Outcome, Readiness, Settlement, TagValue, ToolResult};

use crate::task::TaskId;
use crate::tool::Prompt;

/// The hooks of a definition, written in Rust or backed by a script.
///
/// [`defines`](Self::defines) says which methods count; the others are never called. Definitions merge per hook, so
/// one implementation's `ready` can sit over another's `passes`. Hooks of parallel jobs run concurrently. Only an
/// error in `start` ends the agent: any other counts as that hook's negative answer.
#[async_trait]
#[expect(unused_variables, reason = "the defaults name their arguments for the documentation")]
pub trait Hooks: Send + Sync + 'static {
    /// Whether this hook is implemented.
    fn defines(&self, hook: Hook) -> bool;

    /// Whether each call ends by itself at the context's limit. If not, the engine drops the call's future then.
    fn keeps_time(&self) -> bool {
        false
    }

    /// Makes the hooks usable again, if a fault has left them unusable. It is called before each dispatch, and no task
    /// is claimed while it fails. It must end by itself, and at once if there is nothing to do.
    async fn recover(&self) -> HookResult<()> {
        Ok(())
    }

    /// Sets the agent up.
    async fn start(&self, context: &Context) -> HookResult<()> {
        Ok(())
    }

    /// Puts the dispatchable tasks into the order in which to claim them. Omitted ones are not claimed this time;
    /// unknown and repeated ids are ignored.
    async fn order(&self, tasks: &[HookTask], context: &Context) -> HookResult<Vec<TaskId>> {
        Ok(tasks.iter().map(|task| task.id.clone()).collect())
    }

    /// For each pair of a predecessor and its successor, whether the first has passed the agent's phase. `None` leaves
    /// it to the states. The pairs of a dispatch come at once, and each gets its own answer.
    async fn passes(&self, pairs: &[(HookTask, HookTask)], context: &Context) -> Vec<HookResult<Option<bool>>> {
        vec![Ok(None); pairs.len()]
    }

    /// Whether to claim a dispatchable task now.
    async fn ready(&self, task: &HookTask, context: &Context) -> HookResult<Readiness> {
        Ok(Readiness::Ready)
    }

    /// Prepares the working directory of a job.
    async fn prepare(&self, task: &HookTask, job: &Job, context: &Context) -> HookResult<()> {
        Ok(())
    }

    /// Replaces the configured prompt, or keeps it with `None`.
    async fn prompt(
        &self,
        task: &HookTask,
        prompt: &Prompt,
        job: &Job,
        context: &Context,
    ) -> HookResult<Option<Prompt>> {
        Ok(None)
    }

    /// Replaces the configured model, or keeps it with `None`. Empty stands for the tool's default.
    async fn model(&self, task: &HookTask, model: &str, job: &Job, context: &Context) -> HookResult<Option<String>> {
        Ok(None)
    }

    /// Replaces the verdict found in the output, or keeps it with `None`. Empty stands for no verdict. The engine
    /// trims, upper-cases and checks the word.
    async fn verdict(&self, task: &HookTask, result: &ToolResult, context: &Context) -> HookResult<Option<String>> {
        Ok(None)
    }

    /// A further success criterion: `None` if it is met, else the reason, which may be empty.
    async fn success(&self, task: &HookTask, result: &ToolResult, context: &Context) -> HookResult<Option<String>> {
        Ok(None)
    }

    /// Overrides parts of the configured settling. The engine checks the values.
    async fn settle(&self, task: &HookTask, outcome: &Outcome, context: &Context) -> HookResult<Settlement> {
        Ok(Settlement::default())
    }

    /// Finishes a job in its working directory.
    async fn finish(&self, task: &HookTask, outcome: &Outcome, job: &Job, context: &Context) -> HookResult<()> {
        Ok(())
    }

    /// Tears the agent down.
    async fn stop(&self, context: &Context) -> HookResult<()> {
        Ok(())
    }
}

/// The result of a hook or of a call of its context.
pub type HookResult<T> = Result<T, HookError>;

/// Why a hook, or a call of its context, failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize)]
#[error("{message}")]
pub struct HookError {
    /// One line, fit to be the reason of a failure.
    pub message: String,
    /// For the log: where in a script it happened, with an excerpt and the stack.
    pub details: Option<String>,
}

impl HookError {
    /// An error without details.
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), details: None }
    }
}

macro_rules! hooks {
    ($($hook:ident $name:literal),*) => {
        /// Names one of the methods of [`Hooks`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Hook {
            $(#[doc = concat!("[`Hooks::", $name, "`]")] $hook),*
        }

        impl Hook {
            /// All hooks, in the order in which they run.
            pub const ALL: &[Hook] = &[$(Self::$hook),*];

            /// The key in a definition's `hooks`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$hook => $name),*
                }
            }
        }
    };
}

hooks!(
    Start "start", Order "order", Passes "passes", Ready "ready", Prepare "prepare", Prompt "prompt", Model "model",
    Verdict "verdict", Success "success", Settle "settle", Finish "finish", Stop "stop"
);

/// For each hook, the implementation of the topmost definition that has it.
#[derive(Clone, Default)]
pub struct HookSet([Option<Arc<dyn Hooks>>; Hook::ALL.len()]);

impl HookSet {
    /// Lets the hooks that `hooks` defines replace those of the same name.
    pub fn overlay(&mut self, hooks: &Arc<dyn Hooks>) {
        for hook in Hook::ALL.iter().filter(|hook| hooks.defines(**hook)) {
            self.0[*hook as usize] = Some(hooks.clone());
        }
    }

    /// The implementation to call for a hook.
    pub fn get(&self, hook: Hook) -> Option<&dyn Hooks> {
        self.0[hook as usize].as_deref()
    }

    /// Calls [`Hooks::recover`] of all implementations.
    pub(crate) async fn recover(&self) -> HookResult<()> {
        for hooks in self.0.iter().flatten() {
            hooks.recover().await?;
        }
        Ok(())
    }

    /// Whether any definition has the hook.
    pub fn has(&self, hook: Hook) -> bool {
        self.get(hook).is_some()
    }
}

impl std::fmt::Debug for HookSet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_set().entries(Hook::ALL.iter().filter(|hook| self.has(**hook))).finish()
    }
}
