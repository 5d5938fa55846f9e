//! Turning what a tool prints into events. Each CLI has a module that reads its JSON lines.

mod claude;
mod codex;
mod copilot;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod lines;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use self::lines::{Line, Lines, clean};
use super::{ToolChoice, ToolEvent, Usage};
use crate::log::Level;
use crate::process::Progress;
use crate::text::{is_word, shorten};

/// The length to which a value in a log line is cut.
const BRIEF_LENGTH: usize = 160;
/// The length to which the reason of a failure is cut.
const FAILURE_LENGTH: usize = 2000;
/// The most blank lines in a row that a command's output keeps.
const BLANK_LINES: usize = 100;

/// Follows both output streams of one run.
pub(super) struct Stream<'a> {
    stdout: Lines,
    stderr: Lines,
    reader: Reader<'a>,
}

/// What is known only when a stream has ended, because a later event replaces an earlier one.
#[derive(Default)]
pub(super) struct Ending {
    pub(super) session: Option<String>,
    /// The totals of the conversation.
    pub(super) usage: Option<Usage>,
    pub(super) failure: Option<String>,
}

/// What the module of a CLI reports to.
struct Reader<'a> {
    /// `None` for a command, which prints plain text.
    read_event: Option<fn(&mut Reader<'_>, &Value)>,
    report: &'a mut (dyn FnMut(ToolEvent) + Send),
    ending: Ending,
    /// The blank lines of a command since its last text, or `None` before its first.
    blank_lines: Option<usize>,
    /// Whether the current event is a sub-agent's.
    is_delegated: bool,
}

impl<'a> Stream<'a> {
    pub(super) fn new(tool: &ToolChoice, report: &'a mut (dyn FnMut(ToolEvent) + Send)) -> Self {
        let read_event: Option<fn(&mut Reader<'_>, &Value)> = match tool {
            ToolChoice::Claude => Some(claude::read),
            ToolChoice::Codex => Some(codex::read),
            ToolChoice::Copilot => Some(copilot::read),
            ToolChoice::Command(_) => None,
        };
        let reader = Reader { read_event, report, ending: Ending::default(), blank_lines: None, is_delegated: false };
        Self { stdout: Lines::default(), stderr: Lines::default(), reader }
    }

    pub(super) fn follow(&mut self, progress: &Progress<'_>) {
        match progress {
            Progress::Started(pid) => (self.reader.report)(ToolEvent::Spawned(*pid)),
            Progress::Stdout(bytes) => self.stdout.push(bytes, |line| self.reader.read(line)),
            Progress::Stderr(bytes) => self.stderr.push(bytes, |line| self.reader.read(line)),
        }
    }

    pub(super) fn finish(mut self) -> Ending {
        self.stdout.flush(|line| self.reader.read(line));
        self.stderr.flush(|line| self.reader.read(line));
        self.reader.ending
    }
}

impl Reader<'_> {
    fn read(&mut self, line: Line<'_>) {
        let Some(read_event) = self.read_event.filter(|_| line.bytes.starts_with(b"{")) else {
            return self.read_text(line);
        };
        self.is_delegated = false;
        match (line.cut == 0).then(|| parse(line.bytes)).flatten() {
            Some(event) => read_event(self, &event),
            // A broken event may quote a file or a sub-agent, and so a verdict that is not the agent's.
            None if line.bytes.starts_with(b"{\"") => {
                self.warn(format!(
                    "skipped an event that is incomplete or too large ({} bytes)",
                    line.bytes.len() + line.cut
                ));
            }
            None => self.read_text(line),
        }
    }

    fn read_text(&mut self, line: Line<'_>) {
        let mut text = line.text();
        if text.trim().is_empty() {
            self.blank_lines = self.blank_lines.map(|count| (count + 1).min(BLANK_LINES));
            return;
        }
        // A command's text is its answer, so it keeps its paragraphs as the answers of the CLIs do.
        if self.read_event.is_none()
            && let Some(count @ 1..) = self.blank_lines.replace(0)
        {
            text.insert_str(0, &"\n".repeat(count));
        }
        (self.report)(ToolEvent::Output(text));
    }

    /// Something that the model said. Only the main agent's words are output.
    fn say(&mut self, text: &Value) {
        let text = clean(text.as_str().unwrap_or_default());
        match text.trim_end_matches('\n') {
            text if text.trim().is_empty() => {}
            text if self.is_delegated => self.info(text),
            text => (self.report)(ToolEvent::Output(text.to_owned())),
        }
    }

    fn info(&mut self, text: impl AsRef<str>) {
        self.note(true, text);
    }

    fn warn(&mut self, text: impl AsRef<str>) {
        self.note(false, text);
    }

    fn note(&mut self, is_fine: bool, text: impl AsRef<str>) {
        let level = if is_fine { Level::Info } else { Level::Warning };
        let speaker = if self.is_delegated { "sub-agent: " } else { "" };
        (self.report)(ToolEvent::Note(level, format!("{speaker}{}", text.as_ref())));
    }

    /// The id goes onto a later command line, so it must not look like an option.
    fn session(&mut self, id: &Value) {
        let is_id = |id: &&str| is_word(id, |c| c.is_ascii_alphanumeric(), |c| c.is_ascii_graphic());
        if let Some(id) = id.as_str().filter(is_id).filter(|id| self.ending.session.as_deref() != Some(id)) {
            self.ending.session = Some(id.to_owned());
            (self.report)(ToolEvent::Session(id.to_owned()));
        }
    }

    fn fail(&mut self, reason: &Value) {
        let reason = one_line(reason, FAILURE_LENGTH);
        self.ending.failure = Some(if reason.is_empty() { "the tool gave no reason".to_owned() } else { reason });
    }
}

/// JavaScript programs that cut a text within an emoji write half a surrogate pair, which Rust's strings cannot hold.
fn parse(line: &[u8]) -> Option<Value> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").expect("the pattern is valid")
    });
    serde_json::from_slice(line).ok().or_else(|| {
        let text = String::from_utf8_lossy(line);
        let mend = |escape: &Captures<'_>| escape.get(1).map_or(&escape[0], |_| "\u{fffd}").to_owned();
        serde_json::from_str(&ESCAPE.replace_all(&text, mend)).ok()
    })
}

/// A value for a log line: as JSON unless it is a string, on one line, and short.
fn brief(value: &Value) -> String {
    one_line(value, BRIEF_LENGTH)
}

fn one_line(value: &Value, length: usize) -> String {
    let text = match value {
        Value::Null => Cow::Borrowed(""),
        Value::String(text) => Cow::Borrowed(text.as_str()),
        other => Cow::Owned(other.to_string()),
    };
    // No more is cleaned than can be shown, with a wide margin for blanks and control sequences.
    let start = &text[..text.floor_char_boundary(length * 16)];
    let more = if start.len() < text.len() { "…" } else { "" };
    shorten(&(crate::text::collapse(&clean(start)) + more), length)
}

/// The value, or the other one if it is missing.
fn either<'a>(first: &'a Value, second: &'a Value) -> &'a Value {
    if first.is_null() { second } else { first }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn count(number: &Value) -> u64 {
    number.as_u64().unwrap_or_default()
}

/// Milliseconds as whole seconds.
fn seconds(milliseconds: &Value) -> f64 {
    (milliseconds.as_f64().unwrap_or_default() / 1000.0).round()
}
