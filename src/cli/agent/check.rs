//! `ase agent <kind> check`: all faults of a definition, or all its values.

use anyhow::Result;
use serde_json::{Value, json};

use super::options::{Purpose, StartOptions};
use crate::cli::output::{self, BOLD, DIM, GREEN, JsonOutput};
use crate::cli::{Context, Reported};
use crate::definition::{Definition, DefinitionError, Origin, Resolved};
use crate::engine::AgentError;
use crate::text::shorten;

/// Longer values are cut in the table. The JSON has them whole.
const VALUE_WIDTH: usize = 200;
/// Longer values do not widen their column.
const COLUMN_WIDTH: usize = 48;

/// A command line that was refused is one more fault to report.
pub(super) async fn run(context: &Context, options: Result<StartOptions>, as_json: bool) -> Result<()> {
    let json_output = as_json.then(JsonOutput::reserve).transpose()?;
    match (checked(context, options).await, json_output) {
        (Ok((definition, warnings)), Some(json_output)) => json_output.write(&json!({
            "valid": true,
            "faults": [],
            "warnings": warnings,
            "agent": definition.agent(),
            "values": definition.resolved(),
            "files": definition.files().iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>(),
        })),
        (Ok((definition, warnings)), None) => {
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            output::line(table(definition.resolved()))?;
            output::line(format_args!("\nagent {}: {GREEN}valid{GREEN:#}", definition.agent().name))
        }
        (Err(error), Some(json_output)) => {
            json_output.write(&json!({ "valid": false, "faults": faults(&error), "warnings": [] }))?;
            Err(Reported.into())
        }
        (Err(error), None) => Err(error),
    }
}

/// All that `start` would check, short of finding the tool and calling the hook `start`.
async fn checked(context: &Context, options: Result<StartOptions>) -> Result<(Definition, Vec<String>)> {
    let (agent, warnings) = options?.agent_options(&context.project()?, Purpose::Inspect).await?;
    match agent.check().await {
        Ok(_) => Ok((agent.definition, warnings)),
        Err(AgentError::Lifecycle { fault, .. }) => Err(DefinitionError::from(*fault).into()),
        Err(error) => Err(error.into()),
    }
}

fn faults(error: &anyhow::Error) -> Value {
    match error.downcast_ref::<DefinitionError>() {
        Some(error) => json!(error.faults()),
        None => {
            json!([{ "option": null, "message": format!("{error:#}"), "hint": null, "details": null, "origin": null }])
        }
    }
}

fn table(values: &[Resolved]) -> String {
    let rows: Vec<_> = values.iter().map(|Resolved { key, value, origin }| (key, shown(value), origin)).collect();
    let key_width = rows.iter().map(|(key, ..)| key.len()).max().unwrap_or_default();
    let widths = rows.iter().map(|(_, value, _)| value.chars().count());
    let value_width = widths.filter(|width| *width <= COLUMN_WIDTH).max().unwrap_or_default();
    let line = |(key, value, origin): &(&String, String, &Origin)| {
        let style = if origin.is_default() { DIM } else { BOLD };
        // A long value gets its origin on a line of its own, so that the origins stay in one column.
        let gap = match value.chars().count() {
            width if width <= value_width => " ".repeat(value_width - width),
            _ => format!("\n{}", " ".repeat(key_width + 2 + value_width)),
        };
        format!("{style}{key:key_width$}{style:#}  {value}{gap}  {DIM}{origin}{DIM:#}")
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Text is quoted only if it could be misread.
fn shown(value: &Value) -> String {
    let is_plain = |text: &str| !text.is_empty() && text.trim() == text && !text.contains(char::is_control);
    match value {
        Value::String(text) if is_plain(text) => shorten(text, VALUE_WIDTH),
        Value::Array(items) if !items.is_empty() => items.iter().map(shown).collect::<Vec<_>>().join(", "),
        other => shorten(&other.to_string(), VALUE_WIDTH),
    }
}
