//! `ase agent <kind> start` and `restart`.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use tokio_util::sync::CancellationToken;

use super::control;
use super::files::{AgentState, ProcessFiles};
use super::options::{Purpose, Reloader, StartOptions};
use super::presence::Presence;
use super::status_line::StatusLine;
use crate::cli::{Context, Reported, signals};
use crate::engine::{Agent, AgentError};
use crate::process::{Identity, daemon};
use crate::project::Project;

#[derive(clap::Args)]
#[command(next_help_heading = "Process")]
pub(super) struct ProcessFlags {
    /// Run in this process and log to the terminal, in place of going to the background
    #[arg(short, long)]
    foreground: bool,
    /// Load the definition again, between jobs, when one of its files changes
    #[arg(long)]
    watch: bool,
}

pub(super) async fn start(
    context: &Context,
    options: &StartOptions,
    flags: &ProcessFlags,
    restart: bool,
) -> Result<()> {
    let project = context.project()?;
    let files = ProcessFiles::new(project.root(), &options.name);
    let is_in_process = flags.foreground || context.is_launched();
    let restart = restart && !context.is_launched();
    if is_in_process && !restart {
        return serve(context, &project, options, flags, &files).await;
    }

    let leave_alone = |pid| tracing::info!("agent {}: already running (pid {pid})", options.name);
    if let Some(pid) = running_pid(options, &files)?.filter(|_| !restart) {
        leave_alone(pid);
        return Ok(());
    }
    options.checked(&project, Purpose::Run).await?;
    if restart {
        control::stop(&options.kind, &options.name, &files).await?;
    }
    if is_in_process {
        return serve(context, &project, options, flags, &files).await;
    }

    let title = ["agent", &options.kind, "start", "--foreground", "--name", &options.name];
    match context.detach(&title, &files.log, options.start_limit()).await {
        Ok(pid) => {
            tracing::info!("agent {}: started (pid {pid}), logging to \"{}\"", options.name, files.log.display())
        }
        // Another `start` may have been quicker.
        Err(error) => {
            leave_alone(running_pid(options, &files)?.ok_or(error).context(format!("agent {}", options.name))?)
        }
    }
    Ok(())
}

/// Runs the agent in this process.
async fn serve(
    context: &Context,
    project: &Project,
    options: &StartOptions,
    flags: &ProcessFlags,
    files: &ProcessFiles,
) -> Result<()> {
    let mut presence = Presence::default();
    let outcome = serve_announced(context, project, options, flags, files, &mut presence).await;
    presence.end().await;
    outcome
}

async fn serve_announced(
    context: &Context,
    project: &Project,
    options: &StartOptions,
    flags: &ProcessFlags,
    files: &ProcessFiles,
    presence: &mut Presence,
) -> Result<()> {
    let signalled = signals::interrupt()?;
    let status_line = StatusLine::on_terminal(&context.environment);
    let agent =
        match set_up(project, options, flags, files, status_line.clone(), presence, &signalled.child_token()).await {
            Err(error) if signalled.is_cancelled() => {
                tracing::info!("agent {}: ended during its start: {error:#}", options.name);
                return Ok(());
            }
            agent => agent?,
        };
    context.ready();
    let outcome = match status_line {
        Some(line) => line.shown_during(&options.name, agent.run()).await,
        None => agent.run().await,
    };
    files.remove_own_state();
    // In a log of days, the reason for the end needs a time like every other line.
    outcome.map_err(|error| {
        tracing::error!("agent {}: {error}", options.name);
        Reported.into()
    })
}

/// Starts the agent and writes its state file, unless another one has the name.
async fn set_up(
    project: &Project,
    options: &StartOptions,
    flags: &ProcessFlags,
    files: &ProcessFiles,
    status_line: Option<Arc<StatusLine>>,
    presence: &mut Presence,
    interrupt: &CancellationToken,
) -> Result<Agent> {
    let name = &options.name;
    let refuse_second = || match running_pid(options, files)? {
        Some(pid) => bail!("agent {name}: already running (pid {pid})"),
        None => Ok(()),
    };
    refuse_second()?;
    let load = interrupt.run_until_cancelled(options.agent_options(project, Purpose::Serve));
    // The process is looked up while a script loads.
    let (loaded, process) = tokio::join!(biased; load, async { Identity::current() });
    let (mut agent, warnings) = loaded.ok_or(AgentError::Interrupted)??;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    agent.observers.extend(status_line.map(|line| line as _));
    agent.reload = flags.watch.then(|| Arc::new(Reloader(options.clone(), project.clone())) as _);

    project.ensure_gitignore().context("cannot write .ase/.gitignore")?;
    let _lock = interrupt.run_until_cancelled(files.lock()).await.ok_or(AgentError::Interrupted)??;
    refuse_second()?;
    interrupt
        .run_until_cancelled(presence.begin(options, project, &mut agent))
        .await
        .ok_or(AgentError::Interrupted)??;
    let agent = Agent::start(agent, interrupt.clone()).await?;
    let state = AgentState { kind: options.kind.clone(), process };
    if let Err(error) = daemon::write_state(&files.state, &state) {
        // An interrupted agent takes no task, but undoes its start.
        interrupt.cancel();
        let _ = agent.run().await;
        return Err(error).with_context(|| format!("cannot write {}", files.state.display()));
    }
    Ok(agent)
}

/// The process of this very agent, if it runs. An agent of another kind under its name is an error.
fn running_pid(options: &StartOptions, files: &ProcessFiles) -> Result<Option<u32>> {
    match files.running_agent() {
        Some(other) if other.kind != options.kind => bail!("agent {}: {}", options.name, control::taken_by(&other)),
        running => Ok(running.map(|state| state.process.pid)),
    }
}
