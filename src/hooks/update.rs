//! The change that `ctx.update` makes: checked as a whole, then applied to a task.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::store::MAX_TASK_BYTES;
use crate::task::{Attachment, AttachmentSpec, Task};

/// The keys that the engine and the store own.
const RESERVED_KEYS: [&str; 6] = ["Status", "Assignee", "Tags", "Modified", "Type", "Id"];

/// The most keys, tags or attachments in one change. Each takes a walk over those of the task.
const MAX_PARTS: usize = 256;

/// A change of a task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Update {
    /// Header keys to set, or to remove with `None`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub keys: IndexMap<String, Option<String>>,
    /// Tags to remove and to add.
    #[serde(skip_serializing_if = "TagChanges::is_empty")]
    pub tags: TagChanges,
    /// Attachments to add.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attach: Vec<Attach>,
}

/// Tags, each `name` or `name:value`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TagChanges {
    /// Each replaces the tags of its name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub add: Vec<String>,
    /// A plain name stands for that tag with any value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<String>,
}

/// An attachment to add.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attach {
    /// The `kind` parameter of its type.
    pub kind: String,
    /// By default `text/plain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime: Option<String>,
    /// One line. By default it names the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desc: Option<String>,
    /// The content.
    pub data: String,
    /// Unless this is `false`, it replaces the attachments of the same kind and MIME type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replace: Option<bool>,
}

impl TagChanges {
    fn is_empty(&self) -> bool {
        self.add.is_empty() && self.remove.is_empty()
    }
}

impl Attach {
    fn mime(&self) -> Option<String> {
        AttachmentSpec::parse_mime(self.mime.as_deref().unwrap_or("text/plain"))
    }
}

impl Update {
    /// Finds the first part that an agent with this tag may not make, or that a task file cannot hold.
    pub(super) fn check(&self, own_tag: &str, own_kinds: &[String]) -> Result<(), String> {
        let tags = self.tags.add.len() + self.tags.remove.len();
        for (count, parts) in [(self.keys.len(), "keys"), (tags, "tags"), (self.attach.len(), "attachments")] {
            if count > MAX_PARTS {
                return Err(format!("a change can have at most {MAX_PARTS} {parts}, but has {count}"));
            }
        }
        // The store would refuse it too, but only after several copies.
        let bytes: usize = self.attach.iter().map(|attach| attach.data.len()).sum();
        if bytes > MAX_TASK_BYTES {
            return Err(format!("the attachments have {bytes} bytes, but the limit is {} MiB", MAX_TASK_BYTES >> 20));
        }
        for (key, value) in &self.keys {
            if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphabetic()) {
                return Err(format!("key {key:?} is invalid: a task file holds only keys of the letters A to Z"));
            }
            if RESERVED_KEYS.iter().any(|reserved| reserved.eq_ignore_ascii_case(key)) {
                return Err(format!("key {key:?} is reserved"));
            }
            // On reading, these two stand for other keys, and the first one has the status translated.
            if key == "Properties" || key == "Branch" {
                return Err(format!("key {key:?} is reserved: it marks a task file of an older format"));
            }
            if value.as_deref().is_some_and(has_line_break) {
                return Err(format!("the value of key {key:?} has a line break"));
            }
        }
        for tag in self.tags.add.iter().chain(&self.tags.remove) {
            let forbidden = |c: char| c.is_whitespace() || c.is_control() || ",:\u{feff}".contains(c);
            if tag.splitn(2, ':').any(|part| part.is_empty() || part.contains(forbidden)) {
                return Err(format!(
                    "tag {tag:?} is invalid: expected \"name\" or \"name:value\", without blanks or commas"
                ));
            }
            if tag.split(':').next() == Some(own_tag) {
                return Err(format!("tag {tag:?} is the agent's own; the hook \"settle\" can set its value"));
            }
        }
        for attach in &self.attach {
            let kind = &attach.kind;
            if !AttachmentSpec::is_kind(kind) {
                return Err(format!("attachment kind {kind:?} is invalid: expected letters, digits and \"_.:-\""));
            }
            let is_usage = Attachment::new(&attach.mime().unwrap_or_default(), kind, None, "").is_usage();
            if kind == Attachment::LOG_KIND || is_usage || own_kinds.contains(kind) {
                return Err(format!("attachment kind {kind:?} is reserved"));
            }
            // On reading, it would turn into a "draft".
            if kind == "preflight" && attach.mime().as_deref() == Some("text/x-diff") {
                return Err(format!("attachment kind {kind:?} is reserved: it marks a diff of an older format"));
            }
            if attach.mime().is_none() {
                return Err(format!("the MIME type of attachment {kind:?} is invalid: expected \"type/subtype\""));
            }
            if attach.desc.as_deref().is_some_and(has_line_break) {
                return Err(format!("the description of attachment {kind:?} has a line break"));
            }
        }
        Ok(())
    }

    /// Applies a checked change. What is already so is left untouched, so that such a change saves nothing.
    pub(super) fn apply(&self, task: &mut Task, agent: &str) {
        for (key, value) in &self.keys {
            match value {
                Some(value) => task.header.set(key, value.trim()),
                None => drop(task.header.remove(key)),
            }
        }
        self.tags.remove.iter().for_each(|tag| task.header.remove_tag(tag));
        self.tags.add.iter().for_each(|tag| task.header.set_tag(tag));
        for attach in &self.attach {
            let (mime, kind) = (attach.mime().unwrap_or_default(), &attach.kind);
            let description = attach.desc.clone().unwrap_or_else(|| format!("attached by agent \"{agent}\""));
            let (description, data) = (description.trim(), attach.data.replace("\r\n", "\n"));
            let old: Vec<_> = task.attachments.iter().filter(|old| old.is(&mime, kind)).collect();
            if attach.replace == Some(false) {
                task.attachments.push(Attachment::new(&mime, kind, Some(description), data));
            } else if !matches!(old[..], [old] if old.data() == Some(&data) && old.get("Desc") == Some(description)) {
                task.replace_attachment(&mime, kind, description, data);
            }
        }
    }
}

/// JavaScript readers of the format also end a line at the two Unicode separators.
fn has_line_break(text: &str) -> bool {
    text.contains(['\n', '\r', '\u{2028}', '\u{2029}'])
}
