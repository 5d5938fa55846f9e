//! The events of `claude -p --output-format stream-json`.

use std::time::Duration;

use serde_json::Value;

use super::{Reader, brief, count, either, items, seconds};
use crate::tool::{Tokens, Usage};

pub(super) fn read(reader: &mut Reader<'_>, event: &Value) {
    reader.is_delegated = !event["parent_tool_use_id"].is_null();
    let blocks = items(&event["message"]["content"]);
    match event["type"].as_str().unwrap_or_default() {
        "assistant" => {
            for block in blocks {
                match block["type"].as_str().unwrap_or_default() {
                    "text" => reader.say(&block["text"]),
                    "tool_use" => reader.info(format!("tool {}: {}", brief(&block["name"]), brief(&block["input"]))),
                    _ => {}
                }
            }
        }
        "user" => {
            for block in blocks.iter().filter(|block| block["type"] == "tool_result" && block["is_error"] == true) {
                reader.warn(format!("tool failed: {}", brief(&block["content"])));
            }
        }
        "system" => read_system(reader, event),
        "result" if !reader.is_delegated => read_result(reader, event),
        _ => {}
    }
}

fn read_system(reader: &mut Reader<'_>, event: &Value) {
    let field = |name: &str| brief(&event[name]);
    match event["subtype"].as_str().unwrap_or_default() {
        // It comes again each time that a sub-agent's end wakes the main agent.
        "init" if !reader.is_delegated && reader.ending.session.as_deref() != event["session_id"].as_str() => {
            reader.session(&event["session_id"]);
            reader.info(format!("session {} started (model: {})", field("session_id"), field("model")));
            // Such a run refuses whatever would need approval, and still ends as a success.
            if event["permissionMode"] == "default" {
                reader.warn("auto mode is not available with this model: actions that need approval are refused");
            }
        }
        "api_retry" => {
            reader.warn(format!("API retry {}/{} (error: {})", field("attempt"), field("max_retries"), field("error")));
        }
        "model_fallback" => reader.warn(format!("model fallback: {}", field("content"))),
        _ => {}
    }
}

fn read_result(reader: &mut Reader<'_>, event: &Value) {
    for denial in items(&event["permission_denials"]) {
        reader.warn(format!(
            "permission denied: tool {}: {}",
            brief(&denial["tool_name"]),
            brief(&denial["tool_input"])
        ));
    }
    let errors: Vec<_> = items(&event["errors"]).iter().filter_map(Value::as_str).collect();
    let reason =
        if errors.is_empty() { either(&event["result"], &event["subtype"]) } else { &errors.join("; ").into() };
    if event["subtype"] == "error_max_budget_usd" {
        reader.warn(format!("budget exhausted: {}", brief(reason)));
    }
    // The subtype is `success` after an API failure too.
    let is_fine = event["is_error"] != true;
    let cost = event["total_cost_usd"].as_f64();
    let (subtype, turns, duration) =
        (brief(&event["subtype"]), count(&event["num_turns"]), seconds(&event["duration_ms"]));
    let usd = cost.unwrap_or_default();
    reader.note(is_fine, format!("result: {subtype} (turns: {turns}, duration: {duration}s, cost: ${usd:.2})"));

    let model_time = event["duration_api_ms"].as_u64().map(Duration::from_millis);
    reader.ending.usage = Some(Usage { tokens: tokens(event), cost, model_time });
    reader.ending.failure = None;
    if !is_fine {
        reader.fail(reason);
    }
}

/// `modelUsage` covers sub-agents and all turns, whereas `usage` is that of the last turn.
fn tokens(event: &Value) -> Option<Tokens> {
    let [input, output, cache_read, cache_write] = match event["modelUsage"].as_object().filter(|all| !all.is_empty()) {
        Some(models) => ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"]
            .map(|kind| models.values().map(|model| count(&model[kind])).fold(0, u64::saturating_add)),
        None => {
            let usage = event.get("usage")?;
            ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
                .map(|kind| count(&usage[kind]))
        }
    };
    Some(Tokens { input, output, cache_read, cache_write })
}
