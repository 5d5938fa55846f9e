//! The plain values that hooks take and return.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use crate::task::{Lifecycle, State, Summary};

/// A task as hooks see it. Cheap to clone.
#[derive(Clone, Debug)]
pub struct HookTask {
    /// Its id, title and keys. An unchanged task keeps the same allocation from one call to the next.
    pub summary: Arc<Summary>,
    /// Its status, adapted to the project's model. In a job it can be newer than the keys.
    pub status: State,
}

impl HookTask {
    /// A task of a project with this model.
    pub fn new(summary: Arc<Summary>, lifecycle: Lifecycle) -> Self {
        Self { status: summary.header.adapted_state(lifecycle), summary }
    }
}

impl Deref for HookTask {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}

/// The answer of `ready`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// Claim the task.
    Ready,
    /// Leave it, without a word.
    Skip,
    /// Leave it for now; this is what it waits for.
    Wait(String),
}

/// As a script would give it.
impl Serialize for Readiness {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Wait(reason) => serializer.serialize_str(reason),
            _ => serializer.serialize_bool(*self == Self::Ready),
        }
    }
}

/// Where a job works. What does not apply is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    /// The working directory.
    pub dir: PathBuf,
    /// Further directories granted to the tool.
    pub dirs: Vec<PathBuf>,
    /// The temporary worktree of a `branch:` source.
    pub source_dir: PathBuf,
    /// The name of the worktree that holds the changeset.
    pub changeset_worktree: String,
    /// The prompt of the request.
    pub request: String,
}

/// What came of running the tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ToolResult {
    /// Whether it exited with status 0, in time and without an interrupt.
    pub ok: bool,
    /// The lines of its answer.
    pub output: Arc<[String]>,
    /// The verdict in upper case, or empty.
    pub verdict: String,
}

/// How a job went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Outcome {
    /// Whether all criteria are met.
    pub success: bool,
    /// Why the others are not.
    pub reasons: Vec<String>,
    /// What came of running the tool.
    pub result: ToolResult,
}

/// The answer of `settle`. What it leaves out stays as configured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Settlement {
    /// The state to move the task to, in any letter case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// What becomes of the agent's tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<TagValue>,
    /// A name, `none` or `previous`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignee: Option<String>,
}

/// What becomes of the agent's tag when a task is settled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum TagValue {
    /// It is removed.
    Untagged,
    /// It has no value.
    Plain,
    /// It has this value.
    Value(String),
}

impl TagValue {
    /// Whether the text can follow the colon of an agent's tag. `active` is kept for claims.
    pub(crate) fn is_value(text: &str) -> bool {
        let first = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        text != "active" && crate::text::is_word(text, first, |c| first(c) || "_.-".contains(c))
    }
}
