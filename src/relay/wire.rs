//! The messages between agents, the relay and boards. Times are milliseconds since the Unix epoch.

use serde::{Deserialize, Serialize};

use crate::log::Level;

/// The log lines that an announcement carries, and that the relay keeps of an agent.
pub(super) const LINES: usize = 100;
/// The length of a log line.
pub(super) const LINE_LENGTH: usize = 500;
/// The length of an agent's id.
pub(super) const ID_LENGTH: usize = 128;

/// What an agent says of itself in every announcement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Agent {
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) mode: String,
    pub(crate) host: String,
    pub(crate) pid: u32,
    pub(crate) cwd: String,
    pub(crate) user: String,
    pub(crate) uid: i64,
    pub(crate) started: i64,
    pub(crate) state: Activity,
    pub(crate) tasks: Vec<String>,
    pub(crate) usage: Option<Usages>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) prompt: Option<PromptNeed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) states: Option<States>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Activity {
    Waiting,
    Busy,
}

/// How a request agent does without a prompt.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PromptNeed {
    Optional,
    Ignored,
}

/// The states that an agent takes tasks from and moves them to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct States {
    pub(super) input: Vec<String>,
    pub(super) output: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) activity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) gate: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Usages {
    pub(crate) total: Usage,
    pub(crate) last: Usage,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Usage {
    #[serde(rename = "walltimeSec")]
    pub(crate) seconds: u64,
    #[serde(rename = "costToken")]
    pub(crate) output_tokens: Option<u64>,
    #[serde(rename = "costUSD")]
    pub(crate) dollars: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Line {
    pub(super) time: i64,
    pub(super) level: Level,
    pub(super) task: String,
    pub(super) msg: String,
}

/// From an agent to the relay.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Announcement {
    #[serde(flatten)]
    pub(super) agent: Agent,
    /// Those that were not delivered yet.
    pub(super) lines: Vec<Line>,
}

/// From the relay to a board.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Presence {
    pub(crate) id: String,
    #[serde(flatten)]
    pub(crate) agent: Agent,
    /// When it entered its state.
    pub(crate) since: i64,
    /// When it last announced itself.
    pub(crate) beat: i64,
    pub(crate) recent: Vec<Line>,
}

pub(super) fn is_id_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.-".contains(character)
}

pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
