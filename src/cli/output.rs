//! Writing to the terminal, or to whatever stands in for it.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use anstyle::{AnsiColor, Style};
use anyhow::{Result, anyhow};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const RED: Style = AnsiColor::Red.on_default();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(super) const GREEN: Style = AnsiColor::Green.on_default();
pub(super) const BLUE: Style = AnsiColor::Blue.on_default();

/// The reader of the standard output has gone, as `head` does. The command then ends quietly and successfully.
#[derive(Debug, thiserror::Error)]
#[error("the standard output is closed")]
pub(super) struct Closed;

/// Writes data to the standard output as it is.
pub(super) fn write(data: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    checked(stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()))
}

/// Writes text and a line end to the standard output. Its styles are dropped unless colour is wanted there.
pub(super) fn line(text: impl Display) -> Result<()> {
    checked(anstream::stdout().write_all(format!("{text}\n").as_bytes()))
}

/// Writes a value as JSON to the standard output.
pub(super) fn json(value: &impl serde::Serialize) -> Result<()> {
    write(serde_json::to_string_pretty(value)? + "\n")
}

/// The standard output, kept for one JSON value while a script runs.
pub(super) struct JsonOutput(File);

impl JsonOutput {
    /// From here on, what a script or its child processes write to the standard output goes to the standard error.
    pub(super) fn reserve() -> Result<Self> {
        let kept = io::stdout().as_fd().try_clone_to_owned()?;
        nix::unistd::dup2_stdout(io::stderr())?;
        Ok(Self(kept.into()))
    }

    pub(super) fn write(mut self, value: &impl serde::Serialize) -> Result<()> {
        checked(self.0.write_all(format!("{}\n", serde_json::to_string_pretty(value)?).as_bytes()))
    }
}

/// Writes an error with its causes to the standard error.
pub(super) fn error(error: &anyhow::Error) {
    let style = RED.bold();
    to_stderr(&format!("ase: {style}ERROR{style:#}: {error:#}"));
}

/// Writes lines to the standard error. Their styles are dropped unless colour is wanted there.
pub(super) fn to_stderr(text: &str) {
    let prefix = super::logging::prefix();
    let lines: String = text.lines().map(|line| format!("{prefix}{line}\n")).collect();
    let _ = anstream::stderr().write_all(lines.as_bytes());
}

/// Whether colour is wanted on a stream: it is a terminal, and `NO_COLOR` is not set.
pub(super) fn has_colour(stream: &impl anstream::stream::RawStream) -> bool {
    anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never
}

fn checked(result: io::Result<()>) -> Result<()> {
    result.map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Closed.into(),
        _ => anyhow!("cannot write to the standard output: {error}"),
    })
}
