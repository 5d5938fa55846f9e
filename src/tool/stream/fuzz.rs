//! The fuzz target for what the tools print.

use super::{FAILURE_LENGTH, Stream, clean, parse};
use crate::process::Progress;
use crate::tool::{ToolChoice, ToolEvent};

/// Each tool, and the field that marks the events of its sub-agents.
const TOOLS: [(ToolChoice, Option<&str>); 4] = [
    (ToolChoice::Claude, Some("parent_tool_use_id")),
    (ToolChoice::Codex, None),
    (ToolChoice::Copilot, Some("agentId")),
    (ToolChoice::Command(String::new()), None),
];

/// The input is read as the output of each of the tools.
pub(crate) fn check(input: &[u8]) {
    for (tool, delegation) in &TOOLS {
        let events = read(tool, [input]);
        assert_eq!(read(tool, input.chunks(1 + input.len() % 61)), events, "where the pipe cuts makes no difference");
        events.iter().for_each(check_event);

        let Some(field) = delegation else { continue };
        let is_delegated = |line: &[u8]| line.starts_with(b"{") && parse(line).is_some_and(|it| !it[field].is_null());
        let own = read(tool, input.split_inclusive(|byte| *byte == b'\n').filter(|line| !is_delegated(line)));
        let counts = |event: &&ToolEvent| !matches!(event, ToolEvent::Note(..));
        assert!(own.iter().filter(counts).eq(events.iter().filter(counts)), "a sub-agent's events reach only the log");
    }
}

fn check_event(event: &ToolEvent) {
    let is_plain = |text: &str| !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
    match event {
        ToolEvent::Output(text) => {
            assert!(is_plain(text) && !text.trim().is_empty(), "output is visible text: {text:?}");
            assert!(text.contains('\u{feff}') || clean(text) == *text, "cleaning is idempotent: {text:?}");
        }
        ToolEvent::Note(_, text) => assert!(is_plain(text), "a note has no control characters: {text:?}"),
        ToolEvent::Failure(reason) => {
            let fits = (1..=FAILURE_LENGTH).contains(&reason.chars().count());
            assert!(fits && !reason.contains(char::is_control), "a reason is one short line: {reason:?}");
        }
        ToolEvent::Session(id) => {
            let is_word = id.bytes().all(|byte| byte.is_ascii_graphic()) && !id.is_empty();
            assert!(is_word && !id.starts_with('-'), "a session id is one argument, and no option: {id:?}");
        }
        ToolEvent::Usage(usage) => assert!(usage.cost.is_none_or(f64::is_finite), "a cost is a number"),
        ToolEvent::Spawned(_) => panic!("printed text names a process"),
    }
}

/// All events of a run, with those that its ending makes.
fn read<'a>(tool: &ToolChoice, chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<ToolEvent> {
    let mut events = Vec::new();
    let mut report = |event| events.push(event);
    let mut stream = Stream::new(tool, &mut report);
    chunks.into_iter().for_each(|chunk| stream.follow(&Progress::Stdout(chunk)));
    let ending = stream.finish();
    events.extend(ending.usage.map(ToolEvent::Usage));
    events.extend(ending.failure.map(ToolEvent::Failure));
    events
}
