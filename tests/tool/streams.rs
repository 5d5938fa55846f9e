//! What is made of the streams that the real CLIs wrote against the mock model.
//!
//! They are from claude 2.1.358, codex 0.177.4 and copilot 1.0.102, with paths replaced and long lists cut.

use std::fmt::Write;
use std::path::Path;

use super::*;

/// Replays all streams of a tool. The scripted program exits 0, so that only the stream tells of a failure.
fn transcript(name: &str) -> String {
    let rig = Rig::new();
    let tool = rig.open(name);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tool/streams");
    let files = folder.read_dir().unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut transcript = String::new();
    for file in std::collections::BTreeSet::from_iter(files.filter(|file| file.starts_with(name))) {
        rig.sandbox.write("../script", format!("cat '{}'", folder.join(&file).display()));
        writeln!(transcript, "\n{file}").unwrap();
        for event in rig.run(&*tool, &text("Review the change.")).1 {
            match event {
                ToolEvent::Note(level, text) => writeln!(transcript, "  {level:?}: {text}"),
                other => writeln!(transcript, "  {other:?}"),
            }
            .unwrap();
        }
    }
    transcript
}

#[test]
fn claude() {
    insta::assert_snapshot!(transcript("claude"));
}

#[test]
fn codex() {
    insta::assert_snapshot!(transcript("codex"));
}

#[test]
fn copilot() {
    insta::assert_snapshot!(transcript("copilot"));
}

#[test]
fn a_resumed_conversation_is_not_booked_twice() {
    let rig = Rig::new();
    let tool = rig.open("codex");
    let mut booked = Vec::new();
    for (total, resume) in [(1000, None), (1500, Some("S")), (1700, Some("S")), (800, None)] {
        let usage = format!(r#"{{"input_tokens":{total},"cached_input_tokens":100}}"#);
        let events =
            format!(r#"'{{"type":"thread.started","thread_id":"S"}}' '{{"type":"turn.completed","usage":{usage}}}'"#);
        rig.sandbox.write("../script", format!("printf '%s\\n' {events}"));
        if let Some(ToolEvent::Usage(usage)) = rig.run_with(&*tool, &text("Go."), |it| it.resume = resume).1.pop() {
            booked.extend(usage.tokens.map(|tokens| (tokens.input, tokens.cache_read)));
        }
    }
    assert_eq!(booked, [(900, 100), (500, 0), (200, 0), (700, 100)]);
}
