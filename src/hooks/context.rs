//! The `ctx` of a hook: what it can know and do.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{HookError, HookResult, HookTask, Update};
use crate::Environment;
use crate::log::{Level, Log};
use crate::process::{Exit, Output, Process};
use crate::store::{Catalog, TaskStore};
use crate::task::{Attachment, Flow, FlowDefaults, FlowKey, Lifecycle, Summary, Task, TaskId};

/// What a hook can know and do. Cheap to clone.
#[derive(Clone)]
pub struct Context {
    options: Arc<ContextOptions>,
    catalog: Arc<Catalog>,
    log: Log,
    dir: PathBuf,
    signal: CancellationToken,
    /// That of `exec`.
    environment: Environment,
    /// In a job, the context of the agent.
    outside_job: Option<Arc<Context>>,
}

/// What all contexts of an agent share.
#[derive(Clone, Debug)]
pub struct ContextOptions {
    /// Who the agent is.
    pub agent: AgentInfo,
    /// The values of the declared parameters.
    pub params: IndexMap<String, String>,
    /// The kinds of the agent's own requests, which `update` refuses to attach.
    pub request_kinds: Vec<String>,
    /// The project's model.
    pub lifecycle: Lifecycle,
    /// The project's flow values.
    pub flows: FlowDefaults,
    /// Where `exec` runs outside a job.
    pub dir: PathBuf,
    /// The variables that `exec` passes on.
    pub environment: Environment,
    /// How long a hook, and a command that it runs, may take.
    pub limit: Duration,
    /// Whether nothing is meant to have an effect. The store is a copy then.
    pub dry_run: bool,
}

impl ContextOptions {
    /// The [`limit`](Self::limit) unless it is set.
    pub const DEFAULT_LIMIT: Duration = Duration::from_secs(240);
}

/// Who an agent is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct AgentInfo {
    /// Its name in logs.
    pub name: String,
    /// The built-in kind, the kind of its definition file, or `adhoc`.
    pub kind: String,
    /// The mode of a built-in kind, else the name that it assigns tasks to.
    pub mode: String,
    /// The tag that it marks tasks with.
    pub tag: String,
}

/// How [`Context::exec`] runs a program.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ExecOptions {
    /// The directory, relative to the context's.
    pub cwd: Option<PathBuf>,
    /// Variables to set, or to unset with `None`.
    pub env: IndexMap<String, Option<String>>,
    /// The standard input.
    pub input: Option<String>,
}

/// What came of [`Context::exec`]. Each output has lost one final line break.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ExecResult {
    /// The exit status, or -1 if the program is missing, was killed, timed out or was cancelled.
    pub code: i32,
    /// The standard output.
    pub stdout: String,
    /// The standard error output. If that is empty and `code` is -1, the reason.
    pub stderr: String,
}

impl Context {
    /// A context for calling hooks outside an agent.
    pub fn new(options: ContextOptions, store: Arc<dyn TaskStore>) -> Self {
        let log = Log::new(&options.agent.name, Vec::new());
        Self::of_agent(options, Arc::new(Catalog::new(store)), log, CancellationToken::new())
    }

    pub(crate) fn of_agent(
        options: ContextOptions,
        catalog: Arc<Catalog>,
        log: Log,
        signal: CancellationToken,
    ) -> Self {
        let (dir, environment) = (options.dir.clone(), without_prompts(options.environment.clone()));
        Self { dir, environment, options: Arc::new(options), catalog, log, signal, outside_job: None }
    }

    /// The context of a job's hooks.
    pub(crate) fn for_job(&self, log: Log, dir: PathBuf) -> Self {
        Self { log, dir, outside_job: Some(Arc::new(self.clone())), ..self.clone() }
    }

    /// In a job, the context of the agent.
    pub(super) fn outside_job(&self) -> Option<&Arc<Context>> {
        self.outside_job.as_ref()
    }

    /// In a job, its working directory.
    pub(super) fn job_dir(&self) -> Option<&Path> {
        self.outside_job.as_ref().map(|_| &*self.dir)
    }

    /// The same context under another signal.
    pub fn with_signal(&self, signal: CancellationToken) -> Self {
        Self { signal, ..self.clone() }
    }

    /// The agent, its parameters, the project's model and the like.
    pub fn options(&self) -> &Arc<ContextOptions> {
        &self.options
    }

    /// Cancelled when the agent is interrupted, or the hook's stage has run out of time.
    pub fn signal(&self) -> &CancellationToken {
        &self.signal
    }

    /// Writes to the processing log of the job, or outside a job to the agent's log.
    pub fn log(&self, level: Level, message: &str) {
        self.log.write(level, &format!("hook: {message}"));
    }

    /// A flow value of the task or the project's default, unless it is invalid.
    pub fn flow(&self, task: &Summary, key: FlowKey) -> Option<Flow> {
        self.options.flows.resolve(task, key).ok()
    }

    /// All tasks, in natural order.
    pub async fn tasks(&self) -> HookResult<Vec<HookTask>> {
        let index = self.catalog.index().await.map_err(HookError::new)?;
        Ok(index.all().map(|task| HookTask::new(task.clone(), self.options.lifecycle)).collect())
    }

    /// One task.
    pub async fn task(&self, id: &TaskId) -> HookResult<Option<HookTask>> {
        let index = self.catalog.index().await.map_err(HookError::new)?;
        Ok(index.get(id).map(|task| HookTask::new(task.clone(), self.options.lifecycle)))
    }

    /// The plan of a task.
    pub async fn plan(&self, id: &TaskId) -> HookResult<Option<String>> {
        Ok(self.catalog.store().load(id).await.map_err(HookError::new)?.map(|task| task.body))
    }

    /// The attachments of a task. A missing task has none.
    pub async fn attachments(&self, id: &TaskId) -> HookResult<Vec<Attachment>> {
        let task = self.catalog.store().load(id).await.map_err(HookError::new)?;
        Ok(task.map(|task| task.attachments).unwrap_or_default())
    }

    /// Changes a task in one conditional save. `false` means that there is no such task.
    pub async fn update(&self, id: &TaskId, update: &Update) -> HookResult<bool> {
        let failed = |reason: String| HookError::new(format!("update: {reason}"));
        let agent = &self.options.agent;
        update.check(&agent.tag, &self.options.request_kinds).map_err(failed)?;
        if self.options.dry_run {
            let change = serde_json::to_string(update).unwrap_or_default();
            self.log.info(format!("update of task \"{id}\" (not applied): {}", crate::text::shorten(&change, 2000)));
        }
        let edit = |task: &mut Task, _| {
            let before = task.clone();
            update.apply(task, &agent.name);
            // `Effort: S` is no change once it has its hash. A fault is for the save to report.
            if *task != before {
                let _ = task.normalise(self.options.lifecycle);
            }
        };
        let updated = self.catalog.update(id, None, edit).await;
        Ok(updated.map_err(|error| failed(error.to_string()))?.is_some())
    }

    /// Runs a program without a shell, until it ends, the limit passes or the signal is cancelled.
    pub async fn exec(&self, program: &str, args: &[String], options: ExecOptions) -> ExecResult {
        let mut environment = without_prompts(self.environment.current());
        for (name, value) in options.env {
            environment = match value {
                Some(value) => environment.with(name, value),
                None => environment.without(&name),
            };
        }
        let dir = options.cwd.map_or_else(|| self.dir.clone(), |cwd| self.dir.join(cwd));
        let mut process = Process::new(program, &dir, &environment).args(args);
        if let Some(input) = options.input {
            process = process.input(input);
        }
        let Output { exit, stdout, stderr } =
            process.limit(self.options.limit).cancelled_by(&self.signal).output().await;
        let (stdout, stderr) = (without_final_break(&stdout), without_final_break(&stderr));
        match exit {
            Exit::Code(code) => ExecResult { code, stdout, stderr },
            _ => ExecResult { code: -1, stdout, stderr: if stderr.is_empty() { exit.to_string() } else { stderr } },
        }
    }
}

/// No one is there to answer Git. An environment that says so already is not copied.
fn without_prompts(environment: Environment) -> Environment {
    environment.with("GIT_TERMINAL_PROMPT", "0")
}

fn without_final_break(output: &[u8]) -> String {
    let kept = output.strip_suffix(b"\r\n").or_else(|| output.strip_suffix(b"\n")).unwrap_or(output);
    String::from_utf8_lossy(kept).into_owned()
}
