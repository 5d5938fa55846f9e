//! `start --dry-run` and `try`: what an agent would do.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::ValueHint;

use super::options::{Purpose, StartOptions};
use crate::cli::output::{self, BLUE, BOLD, DIM, GREEN, JsonOutput, RED, YELLOW};
use crate::cli::{Context, logging, signals};
use crate::engine::{self, AgentOptions, Answer, Forecast, Planned, Refusal, Trial};
use crate::task::TaskId;
use crate::text::{collapse, shorten};
use crate::tool::Prompt;

/// How many ids a line of tasks that are left alone for one reason names.
const NAMED: usize = 8;

#[derive(clap::Args)]
#[command(next_help_heading = "Trial")]
pub(super) struct TryFlags {
    /// The task to try the definition on
    #[arg(help_heading = None)]
    task: TaskId,
    /// The text to take as the tool's answer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    output: Option<String>,
    /// A file with that text
    #[arg(long, value_name = "FILE", conflicts_with = "output", value_hint = ValueHint::FilePath)]
    output_file: Option<PathBuf>,
    /// The tool's exit status
    #[arg(long, value_name = "CODE", default_value = "0")]
    exit: u8,
    /// Also run the hooks "prepare" and "finish"
    #[arg(long)]
    effects: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn dry_run(context: &Context, options: &StartOptions, json: bool) -> Result<()> {
    let json_output = json.then(JsonOutput::reserve).transpose()?;
    let forecasts = engine::dry_run(load(context, options).await?, signals::interrupt()?).await?;
    match json_output {
        Some(json_output) => json_output.write(&forecasts),
        None => output::line(show_forecasts(&forecasts)?),
    }
}

pub(super) async fn try_task(context: &Context, options: &StartOptions, flags: TryFlags) -> Result<()> {
    let output = match &flags.output_file {
        Some(file) => std::fs::read_to_string(context.dir.join(file))
            .with_context(|| format!("option \"--output-file\": cannot read \"{}\"", file.display()))?,
        None => flags.output.unwrap_or_default(),
    };
    let output = output.trim_start_matches('\u{feff}').to_owned();
    let answer = Answer { output, exit: flags.exit.into(), effects: flags.effects };
    let json_output = flags.json.then(JsonOutput::reserve).transpose()?;
    let trial = engine::try_task(load(context, options).await?, &flags.task, answer, signals::interrupt()?).await?;
    match json_output {
        Some(json_output) => json_output.write(&trial),
        None => output::line(show_trial(&trial)?.trim_end()),
    }
}

async fn load(context: &Context, options: &StartOptions) -> Result<AgentOptions> {
    logging::reserve_stdout();
    let (agent, warnings) = options.agent_options(&context.project()?, Purpose::Inspect).await?;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(agent)
}

fn show_forecasts(forecasts: &[Forecast]) -> Result<String> {
    let mut text = String::new();
    let mut left_alone = indexmap::IndexMap::<String, Vec<&str>>::new();
    for Forecast { id, title, status, refusal, runs, failure, .. } in forecasts {
        match refusal {
            Some(refusal) => left_alone.entry(reason(refusal, status)).or_default().push(id.as_str()),
            None => {
                let heading = format!("{GREEN}claim{GREEN:#}  {BOLD}{id}{BOLD:#}  {}", printable(title));
                writeln!(text, "{}", heading.trim_end())?;
                runs.iter().try_for_each(|run| show_run(&mut text, run))?;
                failure.iter().try_for_each(|failure| field(&mut text, "fails", failure))?;
            }
        }
    }
    for (reason, ids) in &left_alone {
        let more = ids.len().checked_sub(NAMED + 1).map(|more| format!(" and {} more", more + 1)).unwrap_or_default();
        let named = ids[..ids.len().min(NAMED)].join(", ");
        writeln!(text, "{YELLOW}leave{YELLOW:#}  {BOLD}{named}{BOLD:#}{more}: {}", printable(reason))?;
    }
    let claimed = forecasts.iter().filter(|forecast| forecast.claimed).count();
    write!(text, "{DIM}{claimed} of {} tasks would be claimed. Nothing was changed.{DIM:#}", forecasts.len())?;
    Ok(text)
}

fn reason(refusal: &Refusal, status: &str) -> String {
    if refusal.cause == "state" { format!("{} ({status})", refusal.reason) } else { refusal.reason.clone() }
}

fn show_trial(trial: &Trial) -> Result<String> {
    let mut text = String::new();
    section(&mut text, "Hooks", !trial.hooks.is_empty() || !trial.skipped.is_empty())?;
    for call in &trial.hooks {
        let answer = match (&call.error, &call.result) {
            (Some(error), _) => format!("{RED}failed: {}{RED:#}", printable(error)),
            (None, _) if ["start", "prepare", "finish", "stop"].contains(&call.hook) => format!("{DIM}done{DIM:#}"),
            (None, result) if result.is_null() || *result == serde_json::json!({}) => format!("{DIM}no change{DIM:#}"),
            (None, result) => shorten(&collapse(&result.to_string()), 100),
        };
        writeln!(text, "  {:<8}{DIM}{:>8.1} ms{DIM:#}  {answer}", call.hook, call.milliseconds)?;
    }
    for hook in &trial.skipped {
        writeln!(text, "  {hook:<21}{YELLOW}not run without --effects{YELLOW:#}")?;
    }
    section(&mut text, "Tool", !trial.runs.is_empty())?;
    trial.runs.iter().try_for_each(|run| show_run(&mut text, run))?;
    section(&mut text, "Criteria", !trial.criteria.is_empty())?;
    for judgement in &trial.criteria {
        match &judgement.unmet {
            None => writeln!(text, "  {GREEN}met{GREEN:#}      {}", judgement.criterion)?,
            Some(reason) => writeln!(text, "  {RED}unmet{RED:#}    {}: {}", judgement.criterion, printable(reason))?,
        }
    }
    section(&mut text, "Result", true)?;
    trial
        .refusal
        .iter()
        .try_for_each(|refusal| field(&mut text, "claim", &format!("none: {}", reason(refusal, &trial.status))))?;
    field(&mut text, "failure", trial.failure.as_deref().unwrap_or_default())?;
    field(&mut text, "verdict", &trial.verdict)?;
    field(&mut text, "settled", &trial.settled)?;
    section(&mut text, "Changes (not saved)", !trial.changes.is_empty())?;
    for line in trial.changes.iter().flat_map(|change| change.diff.lines()) {
        let style = match line.as_bytes().first() {
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            Some(b'@') => BLUE,
            _ => DIM,
        };
        writeln!(text, "  {style}{}{style:#}", printable(line))?;
    }
    Ok(text)
}

fn section(text: &mut String, title: &str, is_shown: bool) -> std::fmt::Result {
    let gap = if text.is_empty() { "" } else { "\n" };
    if is_shown { writeln!(text, "{gap}{BOLD}{title}{BOLD:#}") } else { Ok(()) }
}

fn show_run(text: &mut String, run: &Planned) -> std::fmt::Result {
    match &run.prompt {
        Prompt::Skill { skill, args } => field(text, "skill", &format!("{skill} {args}"))?,
        Prompt::Text { text: prompt } => field(text, "prompt", prompt)?,
    }
    field(text, "command", &run.command)
}

/// A labelled value of any number of lines. An empty one is left out.
fn field(text: &mut String, label: &str, value: &str) -> std::fmt::Result {
    let labels = [label].into_iter().chain(std::iter::repeat(""));
    labels
        .zip(value.lines())
        .try_for_each(|(label, line)| writeln!(text, "  {DIM}{label:<9}{DIM:#}{}", printable(line)))
}

/// The text of a task must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}
