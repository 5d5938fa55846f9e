//! What a save checks and changes. Every back end applies these rules inside its atomic step.

use super::{Condition, StoreError};
use crate::task::{InvalidTask, Lifecycle, MAX_ATTACHMENTS, Task};

/// The size of the largest task, as the text of its file.
pub const MAX_TASK_BYTES: usize = 32 << 20;

/// A task as it is to be stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Admitted {
    /// The task, as a later load must return it.
    pub task: Task,
    /// Its [`text`](Task::text).
    pub text: String,
}

/// Decides a save of `task` over `stored`.
///
/// It checks the condition, checks and normalises the task, binds its `Effort`, keeps the stored usage unless the
/// condition covers that too, and checks the change of status and the size.
pub fn admit(
    mut task: Task,
    stored: Option<&Task>,
    condition: Condition<'_>,
    lifecycle: Lifecycle,
) -> Result<Admitted, StoreError> {
    let covers_usage = match (condition, stored) {
        (Condition::Always, _) | (Condition::Absent, None) => false,
        (Condition::Unchanged(loaded), Some(stored)) if loaded.text() == stored.text() => true,
        (Condition::Tag(tag), Some(stored)) if stored.entity_tag() == tag => false,
        (Condition::Tag(tag), Some(stored)) if stored.full_tag() == tag => true,
        _ => return Err(StoreError::Conflict(task.id)),
    };
    let id = task.id.clone();
    let invalid = |reason: String| StoreError::Invalid(format!("task \"{id}\": {reason}"));
    task.normalise(lifecycle).map_err(|error| invalid(error.to_string()))?;
    if !covers_usage {
        task.keep_usage_of(stored);
    }
    if task.attachments.len() > MAX_ATTACHMENTS {
        return Err(StoreError::TooLarge(format!("task \"{id}\": {}", InvalidTask::too_many_attachments())));
    }
    if let Some(stored) = stored {
        task.inherit_stray_lines(stored);
    }
    let from = stored.map_or(lifecycle.initial().name().into(), |stored| stored.header.status(lifecycle));
    lifecycle.check_change(&from, &task.header.status(lifecycle)).map_err(invalid)?;
    let text = task.text();
    if text.len() > MAX_TASK_BYTES {
        let (size, limit) = (text.len(), MAX_TASK_BYTES >> 20);
        return Err(StoreError::TooLarge(format!("task \"{id}\" has {size} bytes, but the limit is {limit} MiB")));
    }
    Ok(Admitted { task, text })
}
