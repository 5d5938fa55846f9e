//! `ase agent <kind> status`, `log` and `stop`. They need neither the definition nor the configuration.

use anyhow::{Context as _, Result};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use serde_json::json;

use super::files::{AgentState, ProcessFiles};
use super::kind::json_flag;
use crate::cli::daemon::LogOptions;
use crate::cli::{Context, Reported, output};
use crate::definition::Kinds;
use crate::process::daemon;

/// The action with its options, if it is one of these.
pub(super) fn define(action: &str) -> Option<Command> {
    let command = Command::new(action.to_owned());
    let name = Arg::new("name").long("name").value_name("NAME").help("The agent's name [default: its kind]");
    match action {
        "status" => Some(command.args([name.short('n'), json_flag()])),
        "log" => Some(LogOptions::augment_args(command).arg(name)),
        "stop" => Some(command.arg(name.short('n'))),
        _ => None,
    }
}

pub(super) async fn run(
    context: &Context,
    kinds: &Kinds,
    kind: &str,
    action: &str,
    matches: &ArgMatches,
) -> Result<()> {
    let name = matches.get_one("name").map_or(kind, String::as_str);
    let files = ProcessFiles::new(context.project_root()?, name);
    // An agent stays within reach when its definition file is removed, or a kind of its name appears.
    let is_running =
        Kinds::refuse_kind_name(name).is_none() && files.running_agent().is_some_and(|state| state.kind == kind);
    if !is_running {
        kinds.get(kind).ok_or_else(|| super::unknown_kind(kinds, kind))?;
        kinds.check_name(kind, name)?;
    }
    match action {
        "status" => status(kind, name, &files, matches.get_flag("json")),
        "log" => LogOptions::from_arg_matches(matches)?.show(&format!("agent {name}"), &files.log).await,
        _ => stop(kind, name, &files).await,
    }
}

fn status(kind: &str, name: &str, files: &ProcessFiles, as_json: bool) -> Result<()> {
    let running = files.running_agent();
    let pid = running.as_ref().filter(|state| state.kind == kind).map(|state| state.process.pid);
    if as_json {
        output::json(&json!({ "name": name, "kind": kind, "running": pid.is_some(), "pid": pid }))?;
    } else {
        output::line(format_args!("agent {name}: {}", describe(kind, running.as_ref())))?;
    }
    if pid.is_some() { Ok(()) } else { Err(Reported.into()) }
}

pub(super) async fn stop(kind: &str, name: &str, files: &ProcessFiles) -> Result<()> {
    match files.running_agent() {
        Some(AgentState { kind: running, process }) if running == kind => {
            daemon::stop(process.pid, daemon::STOP_LIMIT)
                .await
                .with_context(|| format!("agent {name}: not stopped"))?;
            tracing::info!("agent {name}: stopped (pid {})", process.pid);
        }
        other => tracing::info!("agent {name}: {}", describe(kind, other.as_ref())),
    }
    files.remove_stale_state().await;
    Ok(())
}

pub(super) fn taken_by(other: &AgentState) -> String {
    format!("name taken by a running {} agent, pid {}", other.kind, other.process.pid)
}

fn describe(kind: &str, running: Option<&AgentState>) -> String {
    match running {
        Some(state) if state.kind == kind => format!("running (pid {})", state.process.pid),
        Some(other) => format!("not running ({})", taken_by(other)),
        None => "not running".to_owned(),
    }
}
