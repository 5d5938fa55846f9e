//! `ase agent ps`: the project's live agents, with their tasks and costs if a relay knows them.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;

use super::files::ProcessFiles;
use crate::cli::output::{self, BOLD};
use crate::cli::{Context, Run};
use crate::project::{Project, Setting};

#[derive(clap::Args)]
pub(super) struct Ps {
    /// The relay to ask, as ase[s]://<host>:<port>[/<token>] [default: project.relay.url, else your own if it runs]
    #[arg(long, value_name = "URL")]
    agent_relay: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// A live agent. What only a relay can know is absent for one that reports to none.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    kind: String,
    host: String,
    pid: u32,
    state: Option<&'static str>,
    tasks: Option<Vec<String>>,
    /// The time that its tool has run, and what that has used.
    walltime_sec: Option<u64>,
    cost_token: Option<u64>,
    #[serde(rename = "costUSD")]
    cost_usd: Option<f64>,
}

impl Run for Ps {
    async fn run(self, context: &Context) -> Result<()> {
        let project = context.project()?;
        let url = self.agent_relay.filter(|url| !url.is_empty()).map(|url| Setting::given(url, "--agent-relay"));
        let mut rows = announced(&project, url, context).await?;
        let host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        let known: HashSet<_> = rows.iter().filter(|row| row.host == host).map(|row| row.pid).collect();
        for (name, state) in ProcessFiles::running_agents(project.root()) {
            if !known.contains(&state.process.pid) {
                rows.push(Row { name, kind: state.kind, host: host.clone(), pid: state.process.pid, ..Row::default() });
            }
        }
        rows.sort_by(|a, b| (&a.name, &a.host, a.pid).cmp(&(&b.name, &b.host, b.pid)));
        if self.json { output::json(&rows) } else { print_table(&rows) }
    }
}

#[cfg(feature = "net")]
async fn announced(project: &Project, url: Option<Setting<String>>, context: &Context) -> Result<Vec<Row>> {
    use anyhow::Context as _;

    use crate::net::{Client, Service, Settings};
    use crate::relay::{self, wire};

    let id = &project.config().id.value;
    let presences = match relay::client(project, url)? {
        Some(client) => {
            relay::presences(&client, id).await.with_context(|| format!("cannot ask the relay {}", client.url()))?
        }
        // A fleet gives its agents the user's own relay, which no configuration need name.
        None => {
            let own = Settings::read(&project.user_dirs().config, Service::Relay)?;
            let runs = own.pid.and_then(crate::process::Identity::of).is_some();
            let Some((url, token)) = own.url().zip(own.token).filter(|_| runs) else { return Ok(Vec::new()) };
            let answer = relay::presences(&Client::new(url, token, &context.environment)?, id).await;
            answer.inspect_err(|error| tracing::warn!("cannot ask your own relay: {error}")).unwrap_or_default()
        }
    };
    let row = |wire::Presence { agent, .. }| {
        let total = agent.usage.map(|usage| usage.total);
        Row {
            name: agent.name,
            kind: agent.kind,
            host: agent.host,
            pid: agent.pid,
            state: Some(if agent.state == wire::Activity::Busy { "busy" } else { "waiting" }),
            tasks: Some(agent.tasks),
            walltime_sec: total.map(|total| total.seconds),
            cost_token: total.and_then(|total| total.output_tokens),
            cost_usd: total.and_then(|total| total.dollars),
        }
    };
    Ok(presences.into_iter().map(row).collect())
}

#[cfg(not(feature = "net"))]
async fn announced(project: &Project, url: Option<Setting<String>>, _: &Context) -> Result<Vec<Row>> {
    match url.as_ref().or(project.config().relay.url.as_ref()) {
        Some(url) => anyhow::bail!("{}: {}", url.origin, crate::cli::service::REFUSAL),
        None => Ok(Vec::new()),
    }
}

fn print_table(rows: &[Row]) -> Result<()> {
    let head = ["NAME", "KIND", "HOST", "PID", "STATE", "TIME", "TOKENS", "COST", "TASKS"].map(str::to_owned);
    let lines: Vec<_> = std::iter::once(head).chain(rows.iter().map(Row::cells)).collect();
    let width = |column: usize| lines.iter().map(|cells| console::measure_text_width(&cells[column])).max();
    let widths: Vec<_> = (0..lines[0].len()).filter_map(width).collect();
    lines.iter().enumerate().try_for_each(|(number, cells)| {
        let pad = |(cell, width): (&String, &usize)| {
            console::pad_str(cell, *width, console::Alignment::Left, None).into_owned()
        };
        let text = cells.iter().zip(&widths).map(pad).collect::<Vec<_>>().join("  ");
        let style = if number == 0 { BOLD } else { Default::default() };
        output::line(format_args!("{style}{}{style:#}", text.trim_end()))
    })
}

impl Row {
    /// The texts come from other machines, and must not steer the terminal.
    fn cells(&self) -> [String; 9] {
        let clock = |seconds: u64| format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        [
            Some(self.name.clone()),
            Some(self.kind.clone()),
            Some(self.host.clone()),
            Some(self.pid.to_string()),
            Some(self.state.unwrap_or("running").to_owned()),
            self.walltime_sec.map(clock),
            self.cost_token.map(|tokens| tokens.to_string()),
            self.cost_usd.map(|dollars| format!("${dollars:.2}")),
            self.tasks.as_ref().map(|tasks| tasks.join(",")),
        ]
        .map(|cell| {
            cell.filter(|cell| !cell.is_empty()).map_or("-".to_owned(), |cell| cell.replace(char::is_control, "?"))
        })
    }
}
