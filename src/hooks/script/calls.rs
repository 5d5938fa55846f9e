//! The [`Hooks`] of one script: each method is one call into `js/hooks.js`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ase_runtime::{Call, Error, Module};
use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Source;
use super::mirror::{Facts, TaskList};
use super::rests::Rests;
use super::scopes::{ScopeId, Scopes};
use crate::hooks::{
    Context, Hook, HookError, HookResult, HookTask, Hooks, Job, Outcome, Readiness, Settlement, TagValue, ToolResult,
};
use crate::task::TaskId;
use crate::text::{collapse, shorten};
use crate::tool::Prompt;

/// The characters of an error's message that go into the reason of a failure. The log gets all.
const REASON_LENGTH: usize = 1000;

pub(super) struct ScriptHooks {
    bridge: Module,
    scopes: Arc<Scopes>,
    source: Arc<Source>,
    defined: Vec<Hook>,
    has_started: AtomicBool,
    rests: Rests,
}

/// What `createContext` takes.
type ScopeArguments = (ScopeId, Facts, Option<String>);

impl ScriptHooks {
    pub(super) fn new(bridge: Module, scopes: Arc<Scopes>, source: Arc<Source>, defined: Vec<Hook>) -> Self {
        Self { bridge, scopes, source, defined, has_started: AtomicBool::new(false), rests: Rests::default() }
    }

    /// Calls a hook with the tasks, then the list `values`, then `ctx`.
    async fn call<R: DeserializeOwned + 'static>(
        &self,
        hook: Hook,
        tasks: &[HookTask],
        values: impl Serialize,
        context: &Context,
    ) -> HookResult<R> {
        // A path that is not UTF-8 must fail here, before the mirror counts the tasks as sent.
        let values = serde_json::to_value(values).map_err(HookError::new)?;
        let first = tasks.first();
        let subject = match hook {
            Hook::Order => Some(&[][..]),
            Hook::Ready => Some(first.as_slice()),
            _ => None,
        };
        if let Some(error) = subject.filter(|_| !self.rests.is_empty()).and_then(|tasks| self.rests.error(hook, tasks))
        {
            return Err(error);
        }
        let repeats = hook == Hook::Start && !self.has_started.load(Ordering::Relaxed);
        let result = self.run(context, |scope| {
            let arguments = (self.source.url.clone(), hook.name(), scope, TaskList(tasks.to_vec()), values);
            let call = self.bridge.call("call", arguments);
            if repeats { call.repeat_on_restart() } else { call }
        });
        result.await.map_err(|error| {
            let failure = self.failure(hook, &error);
            if let Some(tasks) = subject.filter(|_| is_costly(&error)) {
                self.rests.begin(hook, tasks, failure.clone());
            }
            failure
        })
    }

    /// Asks about all pairs in one call. If that hangs or costs the isolate, each pair answers for itself.
    async fn passes_of(&self, pairs: &[(HookTask, HookTask)], context: &Context) -> Vec<HookResult<Option<bool>>> {
        let mut answers = Vec::with_capacity(pairs.len());
        let mut at_once = pairs.len();
        while answers.len() < pairs.len() {
            let asked = &pairs[answers.len()..][..at_once];
            match (self.passes_at_once(asked, context).await, asked) {
                (Ok(more), _) => answers.extend(more),
                (Err(error), [(before, after)]) if is_costly(&error) => {
                    let failure = self.failure(Hook::Passes, &error);
                    self.rests.begin(Hook::Passes, &[before, after], failure.clone());
                    answers.push(Err(failure));
                }
                (Err(error), _) if is_costly(&error) => at_once = 1,
                (Err(error), _) => answers.resize(pairs.len(), Err(self.failure(Hook::Passes, &error))),
            }
        }
        answers
    }

    async fn passes_at_once(
        &self,
        pairs: &[(HookTask, HookTask)],
        context: &Context,
    ) -> Result<Vec<HookResult<Option<bool>>>, Error> {
        let tasks = TaskList(pairs.iter().flat_map(|(before, after)| [before.clone(), after.clone()]).collect());
        let call = |scope| self.bridge.call("passes", (self.source.url.clone(), scope, tasks));
        let answers: Vec<Value> = self.run(context, call).await?;
        let first_message = answers.iter().find(|answer| answer.is_string());
        let first_failure = match first_message {
            Some(_) => {
                self.bridge.call::<()>("rethrow", ()).await.err().map(|error| self.failure(Hook::Passes, &error))
            }
            None => None,
        };
        let results = answers.iter().map(|answer| match (answer, &first_failure) {
            (_, Some(failure)) if Some(answer) == first_message => Err(failure.clone()),
            (Value::String(message), _) => Err(HookError::new(shorten(&collapse(message), REASON_LENGTH))),
            _ => Ok(answer.as_bool()),
        });
        Ok(results.collect())
    }

    async fn run<R: DeserializeOwned + 'static>(
        &self,
        context: &Context,
        call: impl FnOnce(ScopeArguments) -> Call<R>,
    ) -> Result<R, Error> {
        let context = Arc::new(context.clone());
        let (scope, options) = (self.scopes.open(&context), context.options());
        let call =
            call((scope.id, Facts(options.clone()), context.job_dir().and_then(|dir| dir.to_str()).map(Into::into)));
        let result = call.timeout(options.limit).context(context).await;
        if !matches!(result, Err(Error::TimedOut { .. })) {
            scope.complete();
        }
        result
    }

    /// An error without a place of its own, such as a wrong result or a wait that never ends, gets that of the hook.
    fn failure(&self, hook: Hook, error: &Error) -> HookError {
        let (text, report) = (error.to_string(), error.report());
        let whole = text.strip_prefix("Error: ").unwrap_or(&text);
        let message = shorten(&collapse(whole), REASON_LENGTH);
        let mut details = if message == whole { &report[text.len()..] } else { &report }.to_owned();
        if error.location().is_none()
            && let Some(location) = self.source.locate(&["hooks", hook.name()])
        {
            details += &format!("\n{}", location.report());
        }
        HookError {
            message,
            details: Some(details.trim_start_matches('\n').to_owned()).filter(|text| !text.is_empty()),
        }
    }
}

/// Whether the call, by its own fault, used up its time or cost the isolate.
fn is_costly(error: &Error) -> bool {
    matches!(error, Error::TimedOut { .. } | Error::OutOfMemory { .. } | Error::Exited { .. } | Error::Aborted { .. })
}

const NO_VALUES: [(); 0] = [];

fn one(task: &HookTask) -> &[HookTask] {
    std::slice::from_ref(task)
}

#[async_trait]
impl Hooks for ScriptHooks {
    fn defines(&self, hook: Hook) -> bool {
        self.defined.contains(&hook)
    }

    fn keeps_time(&self) -> bool {
        true
    }

    async fn recover(&self) -> HookResult<()> {
        // A call would wait for any hook that holds the thread, so a sound isolate is not asked.
        if self.scopes.take_loss() {
            self.bridge.get::<()>("").await.map_err(|error| self.failure(Hook::Start, &error))?;
        }
        Ok(())
    }

    async fn start(&self, context: &Context) -> HookResult<()> {
        self.call::<()>(Hook::Start, &[], NO_VALUES, context).await?;
        self.has_started.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn order(&self, tasks: &[HookTask], context: &Context) -> HookResult<Vec<TaskId>> {
        let ids: Vec<String> = self.call(Hook::Order, tasks, NO_VALUES, context).await?;
        Ok(ids.iter().filter_map(|id| id.parse().ok()).collect())
    }

    async fn passes(&self, pairs: &[(HookTask, HookTask)], context: &Context) -> Vec<HookResult<Option<bool>>> {
        if self.rests.is_empty() {
            return self.passes_of(pairs, context).await;
        }
        let resting = pairs.iter().map(|(before, after)| self.rests.error(Hook::Passes, &[before, after]));
        let resting: Vec<_> = resting.collect();
        let open = pairs.iter().zip(&resting).filter(|(_, error)| error.is_none()).map(|(pair, _)| pair.clone());
        let mut answers = self.passes_of(&open.collect::<Vec<_>>(), context).await.into_iter();
        resting.into_iter().filter_map(|error| error.map(Err).or_else(|| answers.next())).collect()
    }

    async fn ready(&self, task: &HookTask, context: &Context) -> HookResult<Readiness> {
        Ok(match self.call::<Option<String>>(Hook::Ready, one(task), NO_VALUES, context).await? {
            None => Readiness::Ready,
            Some(reason) if reason.is_empty() => Readiness::Skip,
            Some(reason) => Readiness::Wait(reason),
        })
    }

    async fn prepare(&self, task: &HookTask, job: &Job, context: &Context) -> HookResult<()> {
        self.call(Hook::Prepare, one(task), (job,), context).await
    }

    async fn prompt(
        &self,
        task: &HookTask,
        prompt: &Prompt,
        job: &Job,
        context: &Context,
    ) -> HookResult<Option<Prompt>> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Answer {
            Skill { skill: String, args: String },
            Text { text: String },
        }

        let given = match prompt {
            Prompt::Skill { skill, args } => json!({ "skill": skill, "args": args }),
            Prompt::Text { text } => json!({ "text": text }),
        };
        match self.call(Hook::Prompt, one(task), (given, job), context).await? {
            None => Ok(None),
            Some(Answer::Text { text }) => Ok(Some(Prompt::Text { text })),
            Some(Answer::Skill { skill, args }) if Prompt::is_skill_name(&skill) => {
                Ok(Some(Prompt::Skill { skill, args }))
            }
            Some(Answer::Skill { skill, .. }) => {
                Err(self.failure(Hook::Prompt, &Error::Value(format!("{skill:?} is no name of a skill"))))
            }
        }
    }

    async fn model(&self, task: &HookTask, model: &str, job: &Job, context: &Context) -> HookResult<Option<String>> {
        self.call(Hook::Model, one(task), (model, job), context).await
    }

    async fn verdict(&self, task: &HookTask, result: &ToolResult, context: &Context) -> HookResult<Option<String>> {
        self.call(Hook::Verdict, one(task), (result,), context).await
    }

    async fn success(&self, task: &HookTask, result: &ToolResult, context: &Context) -> HookResult<Option<String>> {
        self.call(Hook::Success, one(task), (result,), context).await
    }

    async fn settle(&self, task: &HookTask, outcome: &Outcome, context: &Context) -> HookResult<Settlement> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Answer {
            state: Option<String>,
            tag: Option<String>,
            untag: bool,
            assignee: Option<String>,
        }

        let Answer { state, tag, untag, assignee } = self.call(Hook::Settle, one(task), (outcome,), context).await?;
        Ok(Settlement { state, tag: if untag { Some(TagValue::Untagged) } else { tag.map(TagValue::Value) }, assignee })
    }

    async fn finish(&self, task: &HookTask, outcome: &Outcome, job: &Job, context: &Context) -> HookResult<()> {
        self.call(Hook::Finish, one(task), (outcome, job), context).await
    }

    async fn stop(&self, context: &Context) -> HookResult<()> {
        self.call(Hook::Stop, &[], NO_VALUES, context).await
    }
}
