//! Streams that no healthy tool writes. The captured ones are in the integration tests.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::lines::{EVENT_BYTES, KEPT_BYTES};
use super::*;

const CLIS: [ToolChoice; 3] = [ToolChoice::Claude, ToolChoice::Codex, ToolChoice::Copilot];
const COMMAND: ToolChoice = ToolChoice::Command(String::new());

fn read(tool: &ToolChoice, bytes: &[u8], chunk_bytes: usize) -> (Vec<ToolEvent>, Option<String>) {
    let mut events = Vec::new();
    let mut report = |event| events.push(event);
    let mut stream = Stream::new(tool, &mut report);
    bytes.chunks(chunk_bytes).for_each(|chunk| stream.follow(&Progress::Stdout(chunk)));
    let failure = stream.finish().failure;
    (events, failure)
}

fn output(tool: &ToolChoice, bytes: impl AsRef<[u8]>) -> String {
    let text = |event| if let ToolEvent::Output(text) = event { Some(text) } else { None };
    read(tool, bytes.as_ref(), 64 << 10).0.into_iter().filter_map(text).collect::<Vec<_>>().join("\n")
}

fn answer(tool: &ToolChoice, text: &str) -> String {
    let event = match tool {
        ToolChoice::Claude => {
            json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": text }] } })
        }
        ToolChoice::Codex => json!({ "type": "item.completed", "item": { "type": "agent_message", "text": text } }),
        _ => json!({ "type": "assistant.message", "data": { "content": text } }),
    };
    format!("{event}\n")
}

#[test]
fn plain_text_is_cleaned() {
    let cases: [(&[u8], &str); 7] = [
        (b"\x1b[1;31mred\x1b[0m\tand \x1b]8;;http://a\x07link\x1b]8;;\x1b\\\x07", "red\tand link"),
        (b"\xef\xbb\xbfone\r\n\r\ntwo\r\n", "one\n\ntwo"),
        (b"\n \n  indented\n\n\n", "  indented"),
        (b"10%\r20%\n", "10%\n20%"),
        (b"bad \xff byte\0 \xc2\x9b", "bad \u{fffd} byte "),
        (b"\x1b]open\nnext", "next"),
        (br#"{"type":"result"}"#, r#"{"type":"result"}"#),
    ];
    for (printed, expected) in cases {
        assert_eq!(output(&COMMAND, printed), expected);
    }
}

#[test]
fn what_is_no_event_is_output_but_a_broken_event_is_not() {
    let stream = "usage: x\n\n{ braces }\n[1]\n{\"type\":\"new\"}\n{\"type\":\"user\",\"content\":\"VERDICT: APPROVE";
    for tool in &CLIS {
        assert_eq!(output(tool, stream), "usage: x\n{ braces }\n[1]");
    }
}

#[test]
fn half_an_emoji_does_not_lose_the_answer() {
    let stream = answer(&ToolChoice::Codex, "X").replace('X', r"a\ud83d b\ud83d\ude00 \\ud83d");
    assert_eq!(output(&ToolChoice::Codex, stream), "a\u{fffd} b😀 \\ud83d");
}

#[test]
fn a_long_line_keeps_its_start_and_end() {
    for filler in [2 * KEPT_BYTES, 9 * KEPT_BYTES] {
        let line = output(&COMMAND, format!("A{}Z\n", "-".repeat(filler)));
        let (kept, cut) = ("-".repeat(KEPT_BYTES - 1), filler + 2 - 2 * KEPT_BYTES);
        assert!(line == format!("A{kept} … [{cut} bytes cut] … {kept}Z"));
    }
}

#[test]
fn an_oversized_event_is_skipped_and_the_next_is_read() {
    let huge = format!("{{\"text\":\"{}\"}}\n", "x".repeat(EVENT_BYTES + KEPT_BYTES));
    let (events, _) = read(&ToolChoice::Claude, (huge + &*answer(&ToolChoice::Claude, "next")).as_bytes(), 64 << 10);
    assert!(matches!(&events[..], [ToolEvent::Note(Level::Warning, _), ToolEvent::Output(text)] if text == "next"));
}

#[test]
fn the_last_word_on_failure_counts() {
    let failure = |tool, events: Value| {
        read(&tool, items(&events).iter().map(|event| format!("{event}\n")).collect::<String>().as_bytes(), 100).1
    };
    let (good, bad) =
        (json!({ "type": "result" }), json!({ "type": "result", "is_error": true, "errors": ["a", "b"] }));
    assert_eq!(failure(ToolChoice::Claude, json!([bad, good])), None);
    assert_eq!(failure(ToolChoice::Claude, json!([good, bad])).unwrap(), "a; b");
    let error = json!({ "type": "session.error", "data": { "message": "gone" } });
    assert_eq!(failure(ToolChoice::Copilot, json!([error, good])), None);
    assert_eq!(failure(ToolChoice::Copilot, json!([error])).unwrap(), "gone");
    assert_eq!(failure(ToolChoice::Copilot, json!([{ "type": "result", "exitCode": 2 }])).unwrap(), "exit code 2");
    assert_eq!(failure(ToolChoice::Codex, json!([{ "type": "turn.failed" }])).unwrap(), "the tool gave no reason");
}

#[test]
fn events_that_no_captured_stream_has_are_logged() {
    let item = |phase: &str, item: Value| (ToolChoice::Codex, json!({ "type": format!("item.{phase}"), "item": item }));
    let copilot = |kind: &str, data: Value| (ToolChoice::Copilot, json!({ "type": kind, "data": data }));
    let call =
        json!({ "type": "mcp_tool_call", "server": "s", "tool": "t", "arguments": [1], "error": { "message": "no" } });
    let init = json!({ "type": "system", "subtype": "init", "session_id": "S", "permissionMode": "default" });
    for ((tool, event), level, text) in [
        (item("started", call.clone()), Level::Info, "tool s/t: [1]"),
        (item("completed", call), Level::Warning, "tool s/t failed: no"),
        (item("completed", json!({ "type": "web_search", "query": " a\n b" })), Level::Info, "web search: a b"),
        (
            item("completed", json!({ "type": "command_execution", "status": "declined", "command": "x" })),
            Level::Warning,
            "command declined (exit code none): x",
        ),
        (copilot("session.start", json!({ "sessionId": "S" })), Level::Info, "session S started (model: default)"),
        (
            copilot("tool.execution_complete", json!({ "result": { "content": "no" } })),
            Level::Warning,
            "tool failed: no",
        ),
        (
            copilot("subagent.failed", json!({ "agentName": "a", "error": "no" })),
            Level::Warning,
            "sub-agent a failed: no",
        ),
        (copilot("session.warning", json!({ "message": "hm" })), Level::Warning, "warning: hm"),
        (
            (ToolChoice::Claude, init),
            Level::Warning,
            "auto mode is not available with this model: actions that need approval are refused",
        ),
    ] {
        assert_eq!(read(&tool, event.to_string().as_bytes(), 100).0.pop(), Some(ToolEvent::Note(level, text.into())));
    }
}

#[test]
fn a_session_id_that_looks_like_an_option_is_not_reported() {
    let (events, _) = read(&ToolChoice::Codex, br#"{"type":"thread.started","thread_id":"--last"}"#, 100);
    assert!(!events.iter().any(|event| matches!(event, ToolEvent::Session(_))));
}

/// JSON with the keys and words that the readers look for, in any arrangement.
fn event() -> impl Strategy<Value = Value> {
    let words = |words: &'static str| prop::sample::select(Vec::from_iter(words.split(' '))).prop_map(String::from);
    let types = "assistant user system result init text tool_use item.completed item.started turn.completed \
                 turn.failed file_change assistant.message session.error tool.execution_start";
    let keys = "type subtype message content text name input item data usage modelUsage errors is_error changes \
                permission_denials input_tokens cached_input_tokens duration_ms exitCode session_id";
    let leaf = prop_oneof![
        words(types).prop_map(Value::from),
        any::<String>().prop_map(Value::from),
        Just("\x1b[31m\x07\r".into()),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
    ];
    let value = leaf.prop_recursive(3, 24, 6, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((words(keys), inner), 0..6).prop_map(Value::from_iter),
        ]
    });
    (words(types), prop::collection::vec((words(keys), value), 0..8))
        .prop_map(|(kind, fields)| Value::from_iter(fields.into_iter().chain([("type".into(), kind.into())])))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_stream_gives_clean_events_however_it_is_cut(
        lines in prop::collection::vec(
            prop_oneof![event().prop_map(|event| event.to_string().into_bytes()), any::<Vec<u8>>()],
            0..6,
        ),
        chunk_bytes in 1..200_usize,
    ) {
        let bytes = lines.join(&b'\n');
        for tool in CLIS.iter().chain([&COMMAND]) {
            let whole = read(tool, &bytes, usize::MAX);
            prop_assert_eq!(&read(tool, &bytes, chunk_bytes), &whole);
            for event in whole.0 {
                if let ToolEvent::Output(text) | ToolEvent::Note(_, text) = event {
                    prop_assert!(!text.contains(|c: char| c.is_control() && !"\n\t".contains(c)), "{text:?}");
                }
            }
        }
    }

    #[test]
    fn an_answer_arrives_as_it_was_written(text in "[!-~]([ -~\t\n]|ü|😀){0,80}[!-~]") {
        for tool in &CLIS {
            prop_assert_eq!(&output(tool, answer(tool, &format!("{text}\n\n"))), &text);
        }
    }
}
