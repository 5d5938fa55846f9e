//! The events of `copilot --output-format json`.

use std::time::Duration;

use serde_json::Value;

use super::{Reader, brief, either, seconds};
use crate::tool::Usage;

/// The reason for an `abort`, after which the result still has the exit code 0.
const ABORTED: &str = "the run was aborted";

pub(super) fn read(reader: &mut Reader<'_>, event: &Value) {
    reader.is_delegated = !event["agentId"].is_null();
    let is_main = !reader.is_delegated;
    let data = &event["data"];
    let field = |name: &str| brief(&data[name]);
    match event["type"].as_str().unwrap_or_default() {
        "assistant.message" => reader.say(&data["content"]),
        "session.start" if is_main => {
            reader.session(&data["sessionId"]);
            let model = brief(either(&data["selectedModel"], &"default".into()));
            reader.info(format!("session {} started (model: {model})", field("sessionId")));
        }
        "tool.execution_start" => reader.info(format!("tool {}: {}", field("toolName"), field("arguments"))),
        "tool.execution_complete" if data["success"] != true => {
            reader
                .warn(format!("tool failed: {}", brief(either(&data["error"]["message"], &data["result"]["content"]))));
        }
        "subagent.failed" => {
            reader.is_delegated = false;
            reader.warn(format!("sub-agent {} failed: {}", field("agentName"), field("error")));
        }
        "session.warning" => reader.warn(format!("warning: {}", field("message"))),
        "session.error" => {
            reader.warn(format!("error: {}", field("message")));
            if is_main {
                reader.fail(&data["message"]);
            }
        }
        "abort" if is_main => reader.fail(&ABORTED.into()),
        "result" if is_main => read_result(reader, event),
        _ => {}
    }
}

fn read_result(reader: &mut Reader<'_>, event: &Value) {
    reader.session(&event["sessionId"]);
    let (code, usage) = (event["exitCode"].as_i64().unwrap_or_default(), &event["usage"]);
    let (duration, requests) =
        (seconds(&usage["sessionDurationMs"]), usage["premiumRequests"].as_f64().unwrap_or_default());
    reader.note(code == 0, format!("result: exit code {code} (duration: {duration}s, premium requests: {requests})"));

    let model_time = usage["sessionDurationMs"].as_u64().map(Duration::from_millis);
    reader.ending.usage = Some(Usage { model_time, ..Usage::default() });
    if code == 0 {
        reader.ending.failure.take_if(|reason| reason != ABORTED);
    } else {
        reader.ending.failure.get_or_insert_with(|| format!("exit code {code}"));
    }
}
