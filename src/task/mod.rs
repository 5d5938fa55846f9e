//! The task model and its file format. Nothing here reads or writes a file.

mod attachment;
mod check;
mod effort;
mod filter;
mod flow;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod header;
mod id;
mod keys;
mod legacy;
mod lifecycle;
mod read;
pub(crate) mod request;
mod scheme;
mod syntax;
mod usage;
mod write;

use std::time::SystemTime;

pub use attachment::{Attachment, AttachmentSpec};
pub(crate) use filter::{StateFilter, parse_age};
pub use flow::{Flow, FlowDefaults, FlowKey, InvalidFlow};
pub use header::Header;
pub use id::{InvalidId, TaskId};
pub(crate) use keys::MAX_ATTACHMENTS;
pub use lifecycle::{Lifecycle, State};
pub(crate) use scheme::DEFAULT_ID;
pub use scheme::{IdRequest, IdScheme};
#[cfg(feature = "net")]
pub(crate) use syntax::is_key;
pub use usage::{Booking, Tokens};

/// A whole task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    /// Its identity. A store refuses a task whose header has another `Id`.
    pub id: TaskId,
    /// The front matter.
    pub header: Header,
    /// The plan, as Markdown.
    pub body: String,
    /// The blocks after the plan.
    pub attachments: Vec<Attachment>,
}

/// What a listing knows of a task: all but its plan and attachments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Its identity.
    pub id: TaskId,
    /// The title from the plan, or empty.
    pub title: String,
    /// The front matter.
    pub header: Header,
    /// When the task was last saved.
    pub saved: SystemTime,
}

/// Why a text is no task, or why a file cannot hold a task.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidTask(String);

impl InvalidTask {
    pub(crate) fn too_many_attachments() -> Self {
        Self(format!("a task can have at most {} attachments", MAX_ATTACHMENTS))
    }
}

impl Task {
    /// A task with this plan, no keys and no attachments.
    pub fn new(id: TaskId, body: impl Into<String>) -> Self {
        Self { id, header: Header::default(), body: body.into(), attachments: Vec::new() }
    }

    /// The text after the plan's first `# TASK:`, or empty.
    pub fn title(&self) -> &str {
        self.body.lines().find_map(syntax::title_line).unwrap_or_default()
    }

    /// The name of the file that the attachment at this position stands for.
    pub fn attached_file(&self, position: usize) -> Option<&str> {
        self.attachments.get(position)?.get("File")
    }

    /// The task as a listing shows it.
    pub fn summary(&self, saved: SystemTime) -> Summary {
        Summary { id: self.id.clone(), title: self.title().to_owned(), header: self.header.clone(), saved }
    }
}

impl Summary {
    /// The status of a task whose file cannot be read, or is being written by another program.
    pub const UNREADABLE: &str = "UNREADABLE";

    /// Stands in for such a task. To leave it out would release its successors, as a deleted task does.
    pub(crate) fn unreadable(id: TaskId, guess: Option<Task>) -> Self {
        let group = guess.as_ref().and_then(|task| task.header.get("Group")).map(|group| ("Group", group));
        let header = [("Id", id.as_str()), ("Status", Self::UNREADABLE)].into_iter().chain(group).collect();
        let title = guess.as_ref().map(Task::title).unwrap_or_default().to_owned();
        Self { id, title, header, saved: SystemTime::UNIX_EPOCH }
    }

    /// Whether nothing is known of the task. It must not be dispatched, and has not passed as a predecessor.
    pub fn is_unreadable(&self) -> bool {
        self.header.get("Status") == Some(Self::UNREADABLE)
    }

    /// Whether the task is an explicit epic: its `Group` is its own id, so it follows the other members.
    pub fn is_epic(&self) -> bool {
        self.header.get("Group") == Some(self.id.as_str())
    }
}

/// The present local time, as `Created` and `Modified` hold it.
pub(crate) fn timestamp() -> String {
    crate::clock::now().strftime("%Y-%m-%d %H:%M").to_string()
}
