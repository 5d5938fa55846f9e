//! `ase agent fleet`.

mod init;
mod plan;
#[cfg(feature = "net")]
mod relay;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use clap::ValueHint;
use serde_json::json;

use self::plan::{Depth, Plan};
use super::files::ProcessFiles;
use crate::cli::daemon::LogOptions;
use crate::cli::{Context, Reported, Run, logging, output, signals};
use crate::fleet::{FLEET, State, Supervisor};
use crate::process::daemon;
use crate::yaml;

/// How much longer than its slowest agent a fleet may take to come up.
const START_MARGIN: Duration = Duration::from_secs(20);

/// Keep the agents of a fleet file running
#[derive(clap::Args)]
pub(super) struct Fleet {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a commented fleet file for the project's lifecycle model
    Init(init::Init),
    /// Check the fleet file and start all its members, in the background unless --foreground is given
    Start(Start),
    /// Check the fleet file, stop the fleet if it runs, and start it
    Restart(Start),
    /// List the members; the exit status is 1 if the fleet does not run
    Status {
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Show the shared log of a fleet that was started in the background
    Log(LogOptions),
    /// Stop all members, and wait until they have put their tasks back
    Stop,
}

#[derive(clap::Args)]
struct Start {
    #[command(flatten)]
    file: FleetFile,
    /// Supervise in this process and log to the terminal
    #[arg(short, long)]
    foreground: bool,
}

#[derive(clap::Args)]
struct FleetFile {
    /// The fleet file [default: .ase/fleet.yaml in the project]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
}

impl Run for Fleet {
    async fn run(self, context: &Context) -> Result<()> {
        let files = ProcessFiles::new(context.project_root()?, FLEET);
        match self.action {
            Action::Init(init) => init.run(context).await,
            Action::Start(start) => start.run(context, &files, false).await,
            Action::Restart(start) => start.run(context, &files, !context.is_launched()).await,
            Action::Status { json } => status(&files, json),
            Action::Log(options) => options.show(FLEET, &files.log).await,
            Action::Stop => stop(&files).await,
        }
    }
}

impl FleetFile {
    fn path(&self, context: &Context) -> Result<PathBuf> {
        Ok(match &self.config {
            Some(file) => context.dir.join(file).components().collect(),
            None => context.project_root()?.join(".ase/fleet.yaml"),
        })
    }
}

impl Start {
    async fn run(self, context: &Context, files: &ProcessFiles, restart: bool) -> Result<()> {
        let file = self.file.path(context)?;
        let hint = if file.exists() { "" } else { " (`ase agent fleet init` writes one)" };
        let text =
            yaml::read_text(&file).with_context(|| format!("cannot read the fleet file {}{hint}", file.display()))?;
        // Its parent has checked the definitions, so a detached supervisor need not run their scripts.
        let depth = if context.is_launched() { Depth::Options } else { Depth::Project };
        let plan = Plan::new(context, &file, &text, depth).await?;

        if restart {
            stop(files).await?;
        }
        let is_in_process = self.foreground || plan.foreground || context.is_launched();
        if let Some(State { supervisor, .. }) = running(files) {
            ensure!(!is_in_process, "fleet: already running (pid {})", supervisor.pid);
            tracing::info!("fleet: already running (pid {})", supervisor.pid);
            return Ok(());
        }
        stop_orphans(files).await?;
        #[cfg(feature = "net")]
        if let Some(relay) = &plan.relay {
            relay.check().await?;
        }
        if is_in_process {
            return supervise(context, files, plan).await;
        }
        let limit = plan.agents.iter().map(|agent| agent.start_limit).max().unwrap_or_default() + START_MARGIN;
        let pid = context.detach(&["agent", FLEET, "start", "--foreground"], &files.log, limit).await.context(FLEET)?;
        tracing::info!("fleet: started (pid {pid}), logging to \"{}\"", files.log.display());
        Ok(())
    }
}

async fn supervise(context: &Context, files: &ProcessFiles, plan: Plan) -> Result<()> {
    #[cfg(feature = "net")]
    let relay = plan.relay.map(relay::RelayPlan::into_member);
    #[cfg(not(feature = "net"))]
    let relay = None;
    let signals = signals::each()?;
    let supervisor = {
        let _lock = files.lock().await?;
        if let Some(state) = running(files) {
            bail!("fleet: already running (pid {})", state.supervisor.pid);
        }
        let names = plan.agents.iter().map(|agent| agent.name.as_str());
        let registered = Supervisor::register(&files.state, &plan.file, names);
        registered.with_context(|| format!("cannot write {}", files.state.display()))?
    };
    logging::set_prefix(&supervisor.log_prefix(FLEET));
    supervisor.run(relay, plan.agents, signals, || context.ready()).await.context(FLEET)?;
    tracing::info!("fleet: terminated");
    Ok(())
}

fn status(files: &ProcessFiles, as_json: bool) -> Result<()> {
    let Some(state) = running(files) else {
        if as_json {
            output::json(&json!({ "running": false }))?
        } else {
            output::line("fleet: not running")?
        }
        return Err(Reported.into());
    };
    let State { supervisor, config, ready, members } = &state;
    if as_json {
        let members = members.iter().map(|(name, member)| {
            let pid = member.process().map(|process| process.pid);
            json!({ "name": name, "kind": member.kind, "running": pid.is_some(), "pid": pid, "restarts": member.restarts })
        });
        let (config, members) = (config.to_string_lossy(), members.collect::<Vec<_>>());
        return output::json(
            &json!({ "running": true, "pid": supervisor.pid, "config": config, "ready": ready, "members": members }),
        );
    }
    let phase = if *ready { "" } else { ", starting up" };
    output::line(format_args!(
        "fleet: running (pid {}, configuration \"{}\"){phase}",
        supervisor.pid,
        config.display()
    ))?;
    members.iter().try_for_each(|(name, member)| {
        let process = member
            .process()
            .map_or("awaiting its restart".to_owned(), |process| format!("running (pid {})", process.pid));
        let restarts =
            if member.restarts > 0 { format!(", restarted {} times", member.restarts) } else { String::new() };
        output::line(format_args!("  {name} ({}): {process}{restarts}", member.kind))
    })
}

async fn stop(files: &ProcessFiles) -> Result<()> {
    match running(files) {
        Some(State { supervisor, .. }) => {
            daemon::stop(supervisor.pid, daemon::STOP_LIMIT).await.context("fleet: not stopped")?;
            tracing::info!("fleet: stopped (pid {})", supervisor.pid);
        }
        None => tracing::info!("fleet: not running"),
    }
    stop_orphans(files).await
}

/// Cleans up after a supervisor that was killed.
async fn stop_orphans(files: &ProcessFiles) -> Result<()> {
    if let Some(state) = daemon::read_state::<State>(&files.state).filter(|state| !state.supervisor.is_alive()) {
        state.stop_orphans().await.context("fleet: an orphaned member did not stop")?;
        files.remove_stale_state().await;
    }
    Ok(())
}

fn running(files: &ProcessFiles) -> Option<State> {
    daemon::read_state::<State>(&files.state).filter(|state| state.supervisor.is_alive())
}
