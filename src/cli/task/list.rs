//! `ase task list`.

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::ser::SerializeMap;

use super::Tasks;
use crate::cli::{Context, Run, output};
use crate::task::{Header, Lifecycle, StateFilter, Summary, TaskId};

#[derive(clap::Args)]
pub(super) struct List {
    /// Also show the status, the time of the last save, the effort and the title, separated by tabs
    #[arg(short, long)]
    verbose: bool,
    /// Print a JSON array, with the header of each task
    #[arg(long)]
    json: bool,
    /// Show only these states, separated by commas; "finished" stands for the finished ones [default: all]
    #[arg(short, long, value_name = "STATES")]
    include: Option<String>,
    /// Leave out these states, or "none" [default: finished, unless --include names states]
    #[arg(short, long, value_name = "STATES")]
    exclude: Option<String>,
}

impl Run for List {
    async fn run(self, context: &Context) -> Result<()> {
        let store = Tasks::open(context).await?.store;
        let lifecycle = store.lifecycle().await?;
        let include = self.include.as_deref().filter(|states| !states.eq_ignore_ascii_case("none")).unwrap_or_default();
        let exclude = self.exclude.as_deref().unwrap_or(if include.is_empty() { "finished" } else { "none" });
        let filter = StateFilter::parse(lifecycle, include, exclude).map_err(|reason| anyhow!("task: {reason}"))?;

        let all = store.list().await?;
        let mut tasks: Vec<_> = all.iter().filter(|task| filter.passes(&task.header)).collect();
        tasks.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        for task in tasks.iter().filter(|task| task.header.state(lifecycle).is_none() && !task.is_unreadable()) {
            let (id, status) = (&task.id, task.header.status(lifecycle));
            tracing::warn!("task: \"{id}\" has the status {status:?}, which the \"{lifecycle}\" model does not know");
        }
        if self.json {
            output::json(&tasks.iter().map(|task| Entry::of(task, lifecycle)).collect::<Vec<_>>())
        } else if self.verbose {
            let zone = TimeZone::system();
            output::write(tasks.iter().map(|task| Entry::of(task, lifecycle).line(&zone)).collect::<String>())
        } else {
            output::write(tasks.iter().flat_map(|task| [task.id.as_str(), "\n"]).collect::<String>())
        }
    }
}

#[derive(serde::Serialize)]
struct Entry<'a> {
    id: &'a TaskId,
    status: String,
    title: &'a str,
    effort: Option<&'a str>,
    #[serde(serialize_with = "time_as_json")]
    saved: Timestamp,
    #[serde(serialize_with = "header_as_json")]
    header: &'a Header,
}

impl<'a> Entry<'a> {
    fn of(task: &'a Summary, lifecycle: Lifecycle) -> Self {
        let Summary { id, title, header, saved } = task;
        let saved = Timestamp::try_from(*saved).unwrap_or_default();
        Self { id, status: header.status(lifecycle), title, effort: header.effort(), saved, header }
    }

    fn line(&self, zone: &TimeZone) -> String {
        // A tab would shift the columns, and other control characters could steer the terminal.
        let [status, title] = [&self.status, self.title].map(|text| text.replace(char::is_control, " "));
        let saved = zone.to_datetime(self.saved).strftime("%Y-%m-%d %H:%M");
        format!("{}\t{status}\t({saved})\t{}\t{title}\n", self.id, self.effort.unwrap_or("-"))
    }
}

fn time_as_json<S: serde::Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.0}"))
}

fn header_as_json<S: serde::Serializer>(header: &&Header, serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(None)?;
    for (key, value) in header.iter() {
        if Header::is_list(key) {
            map.serialize_entry(key, &header.list(key).collect::<Vec<_>>())?;
        } else {
            map.serialize_entry(key, value)?;
        }
    }
    map.end()
}
