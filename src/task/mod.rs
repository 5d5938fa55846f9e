//! The task model and its file format. Nothing here reads or writes a file.

mod attachment;
mod flow;
mod header;
mod id;
mod lifecycle;
pub(crate) mod request;

use std::time::SystemTime;

pub use attachment::{Attachment, AttachmentSpec};
pub use flow::{Flow, FlowDefaults, FlowKey, InvalidFlow};
pub use header::Header;
pub use id::{InvalidId, TaskId};
pub use lifecycle::{Lifecycle, State};

/// A whole task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    /// Its identity. It outranks the `Id` key of the header.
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

impl Task {
    /// A task with this plan, no keys and no attachments.
    pub fn new(id: TaskId, body: impl Into<String>) -> Self {
        Self { id, header: Header::default(), body: body.into(), attachments: Vec::new() }
    }

    /// The text after the plan's first `# TASK:`, or empty.
    pub fn title(&self) -> &str {
        let titles = self.body.lines().filter_map(|line| {
            line.strip_prefix('#')?.strip_prefix([' ', '\t'])?.trim_start_matches([' ', '\t']).strip_prefix("TASK:")
        });
        titles.map(str::trim).next().unwrap_or_default()
    }

    /// The task as a listing shows it.
    pub fn summary(&self, saved: SystemTime) -> Summary {
        Summary { id: self.id.clone(), title: self.title().to_owned(), header: self.header.clone(), saved }
    }
}

impl Summary {
    /// Whether the task is an explicit epic: its `Group` is its own id, so it follows the other members.
    pub fn is_epic(&self) -> bool {
        self.header.get("Group") == Some(self.id.as_str())
    }
}

/// The present local time, as `Created` and `Modified` hold it.
pub(crate) fn timestamp() -> String {
    jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M").to_string()
}
