//! Flow values: where a task's work starts, where its changes are kept, and where they go.

use std::fmt;

use super::{Summary, TaskId};
use crate::text::safe_name;

/// The three keys that hold a flow value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlowKey {
    /// What the work starts from.
    Source,
    /// Where the changes are kept.
    Changeset,
    /// What the changes are integrated into.
    Target,
}

/// A valid flow value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The files of a working copy.
    Worktree,
    /// A Git branch.
    Branch(String),
    /// A diff attached to the task, by its kind.
    Attachment(String),
}

/// A project's flow values for tasks that lack the key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlowDefaults {
    /// The default of `Source`.
    pub source: String,
    /// The default of `Changeset`.
    pub changeset: String,
    /// The default of `Target`.
    pub target: String,
}

/// A value that its key does not allow.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid {key} value \"{value}\" of task \"{task}\"")]
pub struct InvalidFlow {
    key: FlowKey,
    value: String,
    task: TaskId,
}

impl FlowKey {
    /// All three keys.
    pub const ALL: [Self; 3] = [Self::Source, Self::Changeset, Self::Target];

    /// The name in the header.
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "Source",
            Self::Changeset => "Changeset",
            Self::Target => "Target",
        }
    }
}

impl fmt::Display for FlowKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl Flow {
    /// `worktree`, `branch` or `attachment`.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Worktree => "worktree",
            Self::Branch(_) => "branch",
            Self::Attachment(_) => "attachment",
        }
    }

    /// The name of the branch or attachment, else empty.
    pub fn name(&self) -> &str {
        match self {
            Self::Worktree => "",
            Self::Branch(name) | Self::Attachment(name) => name,
        }
    }
}

impl Default for FlowDefaults {
    fn default() -> Self {
        Self { source: "worktree".into(), changeset: "worktree".into(), target: "source".into() }
    }
}

impl FlowDefaults {
    /// The task's own value or the default, with `{id}` filled in, and not checked.
    pub fn raw(&self, task: &Summary, key: FlowKey) -> String {
        let default = match key {
            FlowKey::Source => &self.source,
            FlowKey::Changeset => &self.changeset,
            FlowKey::Target => &self.target,
        };
        let value = task.header.get(key.name()).map(str::trim).filter(|value| !value.is_empty()).unwrap_or(default);
        value.replace("{id}", &safe_name(task.id.as_str()))
    }

    /// The checked value. A `Target` of `source` reads as the `Source`.
    pub fn resolve(&self, task: &Summary, key: FlowKey) -> Result<Flow, InvalidFlow> {
        let value = self.raw(task, key);
        match (key, value.split_once(':')) {
            (_, None) if value == "worktree" => Ok(Flow::Worktree),
            (FlowKey::Target, None) if value == "source" => self.resolve(task, FlowKey::Source),
            (_, Some(("branch", name))) if is_branch_name(name) => Ok(Flow::Branch(name.into())),
            (FlowKey::Changeset, Some(("attachment", name))) if consists_of(name, "_-") => {
                Ok(Flow::Attachment(name.into()))
            }
            _ => Err(InvalidFlow { key, value, task: task.id.clone() }),
        }
    }
}

fn consists_of(name: &str, punctuation: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_branch_name(name: &str) -> bool {
    consists_of(name, "_./-")
        && !name.starts_with(['-', '.', '/'])
        && !name.ends_with(['/', '.'])
        && !name.ends_with(".lock")
        && !name.contains("..")
        && !name.contains("//")
}
