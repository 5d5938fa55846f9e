//! Turns `tracing` events into log lines. Those of agents go to the standard output, all others to the standard error.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anstyle::Style;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, span};

use super::daemon::Inherited;
use super::output::{BLUE, BOLD, DIM, RED, YELLOW, has_colour};
use crate::process::daemon::log_file;

/// Moves to the start of the line and erases it.
const ERASE_LINE: &str = "\r\x1b[2K";

static PREFIX: OnceLock<String> = OnceLock::new();
static STDOUT_IS_RESERVED: AtomicBool = AtomicBool::new(false);
/// The line that stays below the log on a terminal. Its lock also keeps writers apart.
static STATUS_LINE: Mutex<String> = Mutex::new(String::new());

/// The least important messages to show. The lines of agents are always shown on the standard output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum LogLevel {
    Error,
    #[value(alias = "warn")]
    Warning,
    #[default]
    Info,
    Debug,
}

pub(super) fn install(level: LogLevel, inherited: &Inherited) {
    if let Some(prefix) = &inherited.log_prefix {
        set_prefix(prefix);
    }
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warning => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    let (stdout_colour, stderr_colour) = (has_colour(&io::stdout()), has_colour(&io::stderr()));
    let logger = Logger { level, stdout_colour, stderr_colour, file: inherited.log.clone() };
    let _ = tracing::subscriber::set_global_default(logger);
}

/// Puts this before every line, as the members of a fleet do to tell theirs apart. The first one stays.
pub(super) fn set_prefix(prefix: &str) {
    PREFIX.get_or_init(|| prefix.to_owned());
}

pub(super) fn prefix() -> &'static str {
    PREFIX.get().map_or("", String::as_str)
}

/// Sends the lines of agents to the standard error too, for a command that prints a result.
pub(super) fn reserve_stdout() {
    STDOUT_IS_RESERVED.store(true, Ordering::Relaxed);
}

/// Shows a line below the log on the standard output, which must be a terminal. An empty one removes it.
pub(super) fn set_status_line(line: String) {
    let mut shown = status_line();
    if *shown != line {
        let _ = super::output::write(format!("{ERASE_LINE}{line}"));
        *shown = line;
    }
}

/// Adds colour to the fleet's prefix and the level of a log line. Any other line stays as it is.
pub(super) fn colour(line: &str) -> String {
    let styled = || {
        let (prefix, rest) = line.split_once("ase: [")?;
        let (time, rest) = rest.split_once("]: [")?;
        let (level, message) = rest.split_once("]: ")?;
        let member = match prefix.trim_end_matches([' ', '|']) {
            "" => Style::new(),
            "fleet" => RED.bold(),
            "relay" => RED,
            _ => BLUE,
        };
        let style = match level {
            "ERROR" => RED.bold(),
            "WARNING" => YELLOW.bold(),
            "INFO" => BLUE,
            _ => BOLD,
        };
        Some(format!("{member}{prefix}{member:#}{DIM}ase: [{time}]:{DIM:#} {style}[{level}]{style:#}: {message}"))
    };
    styled().unwrap_or_else(|| line.to_owned())
}

fn status_line() -> MutexGuard<'static, String> {
    STATUS_LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Logger {
    level: Level,
    stdout_colour: bool,
    stderr_colour: bool,
    /// The file that both streams go to in the background.
    file: Option<PathBuf>,
}

impl tracing::Subscriber for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let target = metadata.target();
        metadata.is_event()
            && (target == crate::log::TARGET || target.starts_with("ase_") && *metadata.level() <= self.level)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level.max(Level::INFO).into())
    }

    fn event(&self, event: &Event<'_>) {
        let to_stdout = event.metadata().target() == crate::log::TARGET && !STDOUT_IS_RESERVED.load(Ordering::Relaxed);
        if !to_stdout && *event.metadata().level() > self.level {
            return;
        }
        let mut fields = Fields::default();
        event.record(&mut fields);
        let mut text = fields.lines(*event.metadata().level(), &crate::log::now());
        if if to_stdout { self.stdout_colour } else { self.stderr_colour } {
            text = text.lines().map(|line| colour(line) + "\n").collect();
        }

        // A log that cannot be written is no reason to stop working.
        let status_line = status_line();
        if let Some(file) = &self.file {
            let _ = log_file::keep_bounded(file);
        }
        if !status_line.is_empty() {
            let _ = super::output::write(ERASE_LINE);
        }
        let _ =
            if to_stdout { io::stdout().write_all(text.as_bytes()) } else { io::stderr().write_all(text.as_bytes()) };
        if !status_line.is_empty() {
            let _ = super::output::write(&*status_line);
        }
    }

    // Spans are never enabled.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[derive(Default)]
struct Fields {
    /// The agent, its slot and its task, as far as they are known.
    agent: Option<String>,
    slot: Option<String>,
    task: Option<String>,
    message: String,
    others: String,
}

impl Fields {
    /// Each line of the message with the full prefix. Control characters are escaped, so that text from a task or a
    /// tool can neither steer a terminal nor hide where it came from.
    fn lines(mut self, level: Level, time: &str) -> String {
        let level = if level == Level::WARN { "WARNING" } else { level.as_str() };
        let source = match (&self.agent, &self.slot, &self.task) {
            (Some(agent), Some(slot), Some(task)) => format!("{agent}[{slot}]: {task}: "),
            (Some(agent), ..) => format!("{agent}: "),
            _ => String::new(),
        };
        let head = format!("{}ase: [{time}]: [{level}]: {source}", prefix());
        self.message.push_str(&self.others);
        let is_control = |character: char| character.is_control() && character != '\t';
        let mut text = String::with_capacity(head.len() + self.message.len() + 1);
        for line in self.message.lines().chain(self.message.is_empty().then_some("")) {
            text.push_str(&head);
            let mut written = 0;
            let suspect = if crate::text::may_have_controls(line) { line } else { "" };
            for (position, control) in suspect.match_indices(is_control) {
                let _ = write!(text, "{}{}", &line[written..position], control.escape_debug());
                written = position + control.len();
            }
            text.extend([&line[written..], "\n"]);
        }
        text
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let value = format!("{value:?}");
        match field.name() {
            "message" => self.message = value,
            "agent" => self.agent = Some(value),
            "slot" => self.slot = Some(value),
            "task" => self.task = Some(value),
            name => self.others.extend([" ", name, "=", &value]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_has_the_prefix_and_no_control_character() {
        let (agent, slot, task) = (Some("lint".into()), Some("2".into()), Some("T-1".into()));
        let fields = Fields { agent, slot, task, message: "a\x1b[2J\r\nb\rc\td\n".into(), ..Fields::default() };
        assert_eq!(
            fields.lines(Level::WARN, "now"),
            "ase: [now]: [WARNING]: lint[2]: T-1: a\\u{1b}[2J\nase: [now]: [WARNING]: lint[2]: T-1: b\\rc\td\n"
        );
    }

    #[test]
    fn colour_changes_no_text() {
        let line = "relay | ase: [now]: [ERROR]: a]: [b";
        assert_ne!(colour(line), line);
        assert_eq!(strip_ansi_escapes::strip_str(colour(line)), line);
        assert_eq!(colour("thread panicked"), "thread panicked");
    }
}
