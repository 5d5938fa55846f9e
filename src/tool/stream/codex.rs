//! The events of `codex exec --json`.

use serde_json::Value;

use super::{Reader, brief, count, items};
use crate::tool::{Tokens, Usage};

pub(super) fn read(reader: &mut Reader<'_>, event: &Value) {
    match event["type"].as_str().unwrap_or_default() {
        "thread.started" => {
            reader.session(&event["thread_id"]);
            reader.info(format!("thread {} started", brief(&event["thread_id"])));
        }
        "item.started" => read_start(reader, &event["item"]),
        "item.completed" => read_completion(reader, &event["item"]),
        "error" => reader.warn(format!("error: {}", brief(&event["message"]))),
        "turn.completed" => {
            let [input, output, cache_read, cache_write] =
                ["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"]
                    .map(|kind| count(&event["usage"][kind]));
            reader.info(format!("turn completed (tokens: input {input}, output {output})"));
            // These are the totals of the thread, and its input includes what the cache took or gave.
            let input = input.saturating_sub(cache_read).saturating_sub(cache_write);
            let tokens = Some(Tokens { input, output, cache_read, cache_write });
            reader.ending.usage = Some(Usage { tokens, ..Usage::default() });
            reader.ending.failure = None;
        }
        "turn.failed" => {
            reader.warn(format!("turn failed: {}", brief(&event["error"]["message"])));
            reader.fail(&event["error"]["message"]);
        }
        _ => {}
    }
}

fn read_start(reader: &mut Reader<'_>, item: &Value) {
    let field = |name: &str| brief(&item[name]);
    match item["type"].as_str().unwrap_or_default() {
        "command_execution" => reader.info(format!("command: {}", field("command"))),
        "mcp_tool_call" => reader.info(format!("tool {}/{}: {}", field("server"), field("tool"), field("arguments"))),
        "collab_tool_call" => reader.info(format!("sub-agent call: {}", field("tool"))),
        _ => {}
    }
}

fn read_completion(reader: &mut Reader<'_>, item: &Value) {
    let field = |name: &str| brief(&item[name]);
    let is_fine = item["status"] == "completed";
    match item["type"].as_str().unwrap_or_default() {
        "agent_message" => reader.say(&item["text"]),
        "command_execution" if !is_fine => {
            let code = item["exit_code"].as_i64().map_or("none".to_owned(), |code| code.to_string());
            reader.warn(format!("command {} (exit code {code}): {}", field("status"), field("command")));
        }
        "mcp_tool_call" if !is_fine => {
            reader.warn(format!(
                "tool {}/{} failed: {}",
                field("server"),
                field("tool"),
                brief(&item["error"]["message"])
            ));
        }
        "file_change" => {
            let change = |change: &Value| format!("{} {}", brief(&change["kind"]), brief(&change["path"]));
            let changes: Vec<_> = items(&item["changes"]).iter().map(change).collect();
            reader.note(is_fine, format!("file change {}: {}", field("status"), changes.join(", ")));
        }
        "web_search" => reader.info(format!("web search: {}", field("query"))),
        "error" => reader.warn(format!("error: {}", field("message"))),
        _ => {}
    }
}
