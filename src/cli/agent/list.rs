//! `ase agent list`: each kind, where it comes from, and its agents that run.

use anyhow::Result;
use serde_json::json;

use super::files::ProcessFiles;
use crate::cli::output::{self, BOLD, DIM, GREEN};
use crate::cli::{Context, Run};
use crate::definition::Kind;

#[derive(clap::Args)]
pub(super) struct List {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Run for List {
    async fn run(self, context: &Context) -> Result<()> {
        let kinds = context.kinds();
        kinds.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        let agents = context.project_root().map(ProcessFiles::running_agents).unwrap_or_default();
        let running = |kind: &Kind| -> Vec<_> {
            let own = agents.iter().filter(|(_, state)| state.kind == kind.name);
            own.map(|(name, state)| (name, state.process.pid)).collect()
        };

        if self.json {
            let entry = |kind: &Kind| {
                let mut entry = describe(kind);
                entry["name"] = kind.name.as_str().into();
                entry["modes"] = kind.modes().into();
                entry["shadows"] = kind.shadows.iter().map(describe).collect();
                entry["running"] =
                    running(kind).iter().map(|(name, pid)| json!({ "name": name, "pid": pid })).collect();
                entry
            };
            return output::json(&kinds.iter().map(entry).collect::<Vec<_>>());
        }

        let row = |kind: &Kind| {
            let agents: Vec<_> = running(kind).iter().map(|(name, pid)| format!("{name} (pid {pid})")).collect();
            let agents = if agents.is_empty() { "no".to_owned() } else { agents.join(", ") };
            [kind.name.clone(), kind.origin.to_string(), agents, definition(kind, context)]
        };
        let head = ["KIND", "ORIGIN", "RUNNING", "DEFINITION"].map(str::to_owned);
        let rows: Vec<_> = [head].into_iter().chain(kinds.iter().map(row)).collect();
        let [first, second, third] =
            [0, 1, 2].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
        rows.iter().enumerate().try_for_each(|(number, [name, origin, agents, definition])| {
            let (line, state) = match (number, agents.as_str()) {
                (0, _) => (BOLD, BOLD),
                (_, "no") => (Default::default(), DIM),
                _ => (Default::default(), GREEN),
            };
            let agents = format!("{state}{agents:third$}{state:#}");
            output::line(format_args!("{line}{name:first$}  {origin:second$}  {agents}  {line}{definition}{line:#}"))
        })
    }
}

fn describe(kind: &Kind) -> serde_json::Value {
    json!({ "origin": kind.origin, "file": kind.file.as_ref().map(|file| file.to_string_lossy()) })
}

fn definition(kind: &Kind, context: &Context) -> String {
    let place = |kind: &Kind| {
        Some(kind.file.as_ref().map(|file| file.strip_prefix(&context.dir).unwrap_or(file))?.display().to_string())
    };
    let hidden: Vec<_> =
        kind.shadows.iter().map(|kind| place(kind).unwrap_or_else(|| kind.origin.to_string())).collect();
    let (own, modes) = (place(kind).unwrap_or_else(|| kind.summary()), kind.modes());
    match (hidden.as_slice(), modes.as_slice()) {
        ([_, ..], _) => format!("{own} (shadows {})", hidden.join(" and ")),
        (_, [_, _, ..]) => format!("{own} ({})", modes.join(", ")),
        _ => own,
    }
}
