//! The Rust behind `ctx` and `console`. Each function takes the user's arguments first, so that an error counts
//! them as the user does, and the number of the call last.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use ase_runtime::{Builder, Caller, Error, HostError, Warning};
use serde::Deserialize;
use serde_json::{Value, json};

use super::mirror::TaskList;
use super::scopes::{ScopeId, Scopes};
use crate::hooks::{Context, ExecOptions, ExecResult, Update};
use crate::log::Level;
use crate::task::{FlowKey, Header, Summary, TaskId};

type Answer<T> = Result<T, HostError>;

/// Adds the functions that `js/context.js` imports, and the sinks.
pub(super) fn add(mut builder: Builder, scopes: &Arc<Scopes>) -> Builder {
    macro_rules! add {
        ($method:ident: $($name:literal $function:ident),*) => {$(
            let shared = scopes.clone();
            builder = builder.$method($name, move |caller, arguments| $function(shared.clone(), caller, arguments));
        )*};
    }
    add!(function: "flow" flow, "log" log, "isAborted" is_aborted);
    add!(async_function: "attachments" attachments, "plan" plan, "task" task, "tasks" tasks, "update" update);
    add!(async_function: "exec" exec, "aborted" aborted);

    let (for_console, for_warnings) = (scopes.clone(), scopes.clone());
    builder
        .console(move |caller, level, text| {
            let level = match level {
                ase_runtime::Level::Info => Level::Info,
                ase_runtime::Level::Warning => Level::Warning,
                ase_runtime::Level::Error => Level::Error,
            };
            write(&for_console, caller, level, text);
        })
        .warnings(move |caller, warning| warn(&for_warnings, caller, &warning))
}

fn warn(scopes: &Scopes, caller: &Caller, warning: &Warning) {
    if let Warning::IsolateLost(_) = warning {
        scopes.note_loss();
    }
    match (warning, caller.context::<Context>()) {
        // The call that asked for the restart fails with this error.
        (Warning::IsolateLost(Error::Restart(_)), _) => {}
        // The failure of the guilty hook tells the details.
        (Warning::IsolateLost(_), Some(context)) => context.log(Level::Warning, "the script will be loaded again"),
        // Without a hook having been called, it is loading that failed, and its error says so.
        (Warning::IsolateLost(_), None) if scopes.agent().is_none() => {}
        _ => write(scopes, caller, Level::Warning, &warning.report()),
    }
}

/// Writes to the log of the running hook, or else of the agent. While a file is loading, there is no agent yet.
fn write(scopes: &Scopes, caller: &Caller, level: Level, text: &str) {
    let agent = scopes.agent();
    match (caller.context::<Context>().or(agent.as_deref()), level) {
        (Some(context), _) => context.log(level, text),
        (None, Level::Info) => tracing::info!("hook: {text}"),
        (None, Level::Warning) => tracing::warn!("hook: {text}"),
        (None, Level::Error) => tracing::error!("hook: {text}"),
    }
}

/// What `flow` needs of a task.
#[derive(Deserialize)]
struct FlowTask {
    id: TaskId,
    keys: HashMap<String, String>,
}

fn flow(scopes: Arc<Scopes>, _: Caller, (task, key, scope): (FlowTask, String, ScopeId)) -> Answer<Option<Value>> {
    let known = FlowKey::ALL.into_iter().find(|known| known.name() == key);
    let key = known.ok_or_else(|| format!("flow: unknown key {key:?} (expected Source, Changeset or Target)"))?;
    let mut header = Header::default();
    task.keys.into_iter().for_each(|(name, value)| header.set(name, value));
    let task = Summary { id: task.id, title: String::new(), header, saved: SystemTime::UNIX_EPOCH };
    let flow = scopes.context(scope)?.flow(&task, key);
    Ok(flow.map(|flow| json!({ "type": flow.type_name(), "name": flow.name() })))
}

fn log(scopes: Arc<Scopes>, _: Caller, (level, message, scope): (String, String, ScopeId)) -> Answer<()> {
    let level = match &*level.to_ascii_lowercase() {
        "error" => Level::Error,
        "warning" | "warn" => Level::Warning,
        _ => Level::Info,
    };
    scopes.context(scope)?.log(level, &message);
    Ok(())
}

fn is_aborted(scopes: Arc<Scopes>, _: Caller, (scope,): (ScopeId,)) -> Answer<bool> {
    Ok(scopes.is_aborted(scope))
}

/// Follows the signal of a call or, without a number, that of the agent.
async fn aborted(scopes: Arc<Scopes>, caller: Caller, (scope,): (Option<ScopeId>,)) -> Answer<bool> {
    if let Some(scope) = scope {
        return Ok(scopes.aborted(scope).await);
    }
    let Some(interrupt) = scopes.agent().map(|agent| agent.signal().clone()) else { return Ok(false) };
    Ok(caller.isolate_end().run_until_cancelled(interrupt.cancelled()).await.is_some())
}

async fn attachments(scopes: Arc<Scopes>, _: Caller, (id, scope): (TaskId, ScopeId)) -> Answer<Vec<Value>> {
    let attachments = scopes.context(scope)?.attachments(&id).await?;
    let views = attachments.iter().map(|attachment| {
        let mut view = json!({ "type": attachment.content_type(), "desc": attachment.get("Desc").unwrap_or_default() });
        if let Some(data) = attachment.data() {
            view["data"] = data.into();
        }
        view
    });
    Ok(views.collect())
}

async fn plan(scopes: Arc<Scopes>, _: Caller, (id, scope): (TaskId, ScopeId)) -> Answer<Option<String>> {
    Ok(scopes.context(scope)?.plan(&id).await?)
}

/// What is no id, such as a key that the task lacks, names no task.
async fn task(scopes: Arc<Scopes>, _: Caller, (id, scope): (Option<String>, ScopeId)) -> Answer<TaskList> {
    let context = scopes.context(scope)?;
    let Some(id) = id.and_then(|id| id.parse().ok()) else { return Ok(TaskList(Vec::new())) };
    Ok(TaskList(context.task(&id).await?.into_iter().collect()))
}

async fn tasks(scopes: Arc<Scopes>, _: Caller, (scope,): (ScopeId,)) -> Answer<TaskList> {
    Ok(TaskList(scopes.context(scope)?.tasks().await?))
}

async fn update(scopes: Arc<Scopes>, _: Caller, (id, update, scope): (TaskId, Update, ScopeId)) -> Answer<bool> {
    Ok(scopes.context(scope)?.update(&id, &update).await?)
}

type ExecArguments = (String, Option<Vec<String>>, Option<ExecOptions>, Option<PathBuf>, ScopeId);

async fn exec(scopes: Arc<Scopes>, caller: Caller, arguments: ExecArguments) -> Answer<ExecResult> {
    let (program, args, options, job_dir, scope) = arguments;
    let mut options = options.unwrap_or_default();
    if let Some(dir) = job_dir {
        options.cwd = Some(dir.join(options.cwd.unwrap_or_default()));
    }
    let (context, args) = (scopes.context(scope)?, args.unwrap_or_default());
    let context = context.with_signal(context.signal().child_token());
    // The program is ended in good order rather than dropped, so the run is awaited after the cancellation too.
    let mut run = std::pin::pin!(context.exec(&program, &args, options));
    if let Some(result) = caller.cancellation().run_until_cancelled(&mut run).await {
        return Ok(result);
    }
    context.signal().cancel();
    Ok(run.await)
}
