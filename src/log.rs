//! What an agent reports: log lines, and the events that observers such as the relay follow.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use crate::task::TaskId;

/// The `tracing` target of an agent's lines. They have the field `agent`, and within a job `slot` and `task`.
pub const TARGET: &str = "ase_host::agent";

/// About the size of the processing log in a task. The oldest lines go first.
pub(crate) const PROCESSING_LOG_BYTES: usize = 256 << 10;
/// The lines of one message that the processing log keeps.
const MESSAGE_LINES: usize = 20;
/// The length of one line in the processing log.
const LINE_LENGTH: usize = 4000;
const CUT_NOTICE: &str = " earlier lines were cut]";

/// How much a line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The course of things.
    Info,
    /// Something that a person may want to look at.
    Warning,
    /// Something that a person must look at.
    Error,
}

/// Something that happened in an agent.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A message was logged.
    Logged {
        /// How much it matters.
        level: Level,
        /// The task of the job that it belongs to.
        task: Option<&'a TaskId>,
        /// One or more lines, without a prefix.
        message: &'a str,
    },
    /// The job of a task began.
    JobStarted(&'a TaskId),
    /// The job of a task ended.
    JobEnded(&'a TaskId),
    /// A run of the tool ended.
    ToolUsed {
        /// How long it ran.
        wall_time: std::time::Duration,
        /// The tokens that it generated, if it says.
        output_tokens: Option<u64>,
        /// Its cost in US dollars, if it says.
        cost: Option<f64>,
    },
}

/// Follows an agent. It is called on the agent's threads, so it must not block.
pub trait Observer: Send + Sync {
    /// Takes note of an event.
    fn observe(&self, event: Event<'_>);
}

/// The log of an agent or of one of its jobs. Cheap to clone.
#[derive(Clone)]
pub struct Log {
    agent: Arc<str>,
    observers: Arc<[Arc<dyn Observer>]>,
    job: Option<Arc<JobLog>>,
}

struct JobLog {
    slot: usize,
    task: TaskId,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    lines: VecDeque<String>,
    bytes: usize,
    dropped: usize,
}

impl Log {
    /// The log of the agent of this name.
    pub fn new(agent: &str, observers: Vec<Arc<dyn Observer>>) -> Self {
        Self { agent: agent.into(), observers: observers.into(), job: None }
    }

    /// The log of a job, which also keeps its lines for the processing log of the task.
    pub(crate) fn for_job(&self, slot: usize, task: TaskId) -> Self {
        Self { job: Some(Arc::new(JobLog { slot, task, kept: Mutex::default() })), ..self.clone() }
    }

    /// Logs at [`Level::Info`].
    pub fn info(&self, message: impl AsRef<str>) {
        self.write(Level::Info, message.as_ref());
    }

    /// Logs at [`Level::Warning`].
    pub fn warning(&self, message: impl AsRef<str>) {
        self.write(Level::Warning, message.as_ref());
    }

    /// Logs at [`Level::Error`].
    pub fn error(&self, message: impl AsRef<str>) {
        self.write(Level::Error, message.as_ref());
    }

    /// Logs a message of one or more lines.
    pub fn write(&self, level: Level, message: &str) {
        let (agent, job) = (&*self.agent, self.job.as_deref());
        let (slot, task) = (job.map(|job| job.slot), job.map(|job| job.task.as_str()));
        match level {
            Level::Info => tracing::info!(target: TARGET, agent, slot, task, "{message}"),
            Level::Warning => tracing::warn!(target: TARGET, agent, slot, task, "{message}"),
            Level::Error => tracing::error!(target: TARGET, agent, slot, task, "{message}"),
        }
        self.announce(Event::Logged { level, task: job.map(|job| &job.task), message });
        if let Some(job) = job {
            let lines = self.render(level, message);
            let mut kept = job.kept.lock().unwrap_or_else(PoisonError::into_inner);
            kept.bytes += lines.len();
            kept.lines.push_back(lines);
            while kept.bytes > PROCESSING_LOG_BYTES
                && let Some(oldest) = kept.lines.pop_front()
            {
                kept.bytes -= oldest.len();
                kept.dropped += oldest.lines().count();
            }
        }
    }

    pub(crate) fn announce(&self, event: Event<'_>) {
        self.observers.iter().for_each(|observer| observer.observe(event));
    }

    /// A message as the processing log holds it, without logging it.
    pub(crate) fn render(&self, level: Level, message: &str) -> String {
        let Some(job) = &self.job else { return String::new() };
        let prefix = format!("ase: [{}]: [{level}]: {}[{}]: {}: ", now(), self.agent, job.slot, job.task);
        let mut lines = message.lines();
        let mut text = String::new();
        for line in lines.by_ref().take(MESSAGE_LINES) {
            text.extend([&prefix, &*crate::text::shorten(line, LINE_LENGTH), "\n"]);
        }
        match lines.count() {
            0 => text,
            rest => format!("{text}{prefix}({rest} more lines)\n"),
        }
    }

    /// The lines of the job so far.
    pub(crate) fn processing_log(&self) -> String {
        let Some(job) = &self.job else { return String::new() };
        let kept = job.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let mut text = if kept.dropped > 0 { cut_notice(kept.dropped) } else { String::new() };
        text.extend(kept.lines.iter().map(String::as_str));
        text
    }
}

/// The line that stands for the oldest ones of a processing log.
pub(crate) fn cut_notice(lines: usize) -> String {
    format!("[{lines}{CUT_NOTICE}\n")
}

/// How many lines a part of a processing log stands for, with those that were cut from it.
pub(crate) fn count_lines(log: &str) -> usize {
    let cut = |line: &str| line.strip_prefix('[')?.strip_suffix(CUT_NOTICE)?.parse().ok();
    log.lines().map(|line| cut(line).unwrap_or(1)).fold(0, usize::saturating_add)
}

/// The present local time, as log lines show it.
pub fn now() -> String {
    crate::clock::now().strftime("%Y-%m-%d %H:%M:%S%.3f").to_string()
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Info => "INFO",
            Self::Warning => "WARNING",
            Self::Error => "ERROR",
        })
    }
}
