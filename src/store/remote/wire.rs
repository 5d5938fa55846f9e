//! The JSON that a task store server and its clients exchange.

use std::collections::BTreeMap;

use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::task::{Attachment, Header, Task, TaskId};

/// The size of a request that our server takes.
pub(crate) const BODY_BYTES: usize = 32 << 20;
/// The header and value by which our server and client say that they know our additions to the protocol.
pub(crate) const EXTENSIONS: (&str, &str) = ("ase-extensions", "1");
/// The format of a time in a listing.
pub(crate) const MTIME: &str = "%Y-%m-%d %H:%M";

/// A task as it is received. The values of its keys are yet to be checked.
#[derive(Deserialize)]
pub(crate) struct Plan {
    header: Map<String, Value>,
    body: String,
    #[serde(default)]
    attachment: Vec<Map<String, Value>>,
}

/// A task or one of its parts, to be sent. Keys keep their order, on which entity tags depend.
pub(crate) struct Wire<'a, T>(pub(crate) &'a T);

/// A task in a listing.
#[derive(Serialize, Deserialize)]
pub(crate) struct Entry<H> {
    pub(crate) id: TaskId,
    pub(crate) status: String,
    pub(crate) title: String,
    /// When it was saved, in the server's time zone and as [`MTIME`] has it.
    pub(crate) mtime: String,
    /// The same moment exactly, for a client that knows the extensions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) saved: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) header: Option<H>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub(crate) usage: Option<Value>,
    #[serde(rename = "usagePeriod", skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub(crate) usage_period: Option<Value>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Listing<H> {
    pub(crate) tasks: Vec<Entry<H>>,
}

/// What a subscriber is told.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Frame {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) added: BTreeMap<TaskId, Change>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) updated: BTreeMap<TaskId, Change>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) deleted: Vec<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) lifecycle: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) idscheme: Option<String>,
    /// Answers the [`Barrier`] of this number and all before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) synced: Option<u64>,
    /// With `synced`: tasks that were written but got no frame, because they look as they did before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) touched: Vec<TaskId>,
    /// With `synced`: there may be more such tasks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) incomplete: bool,
}

/// What a frame says of a task that exists.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Change {
    pub(crate) status: String,
    pub(crate) title: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Part {
    Header,
    Body,
    Attachment,
}

/// Asks for the events of all writes that have finished.
#[derive(Serialize, Deserialize)]
pub(crate) struct Barrier {
    pub(crate) sync: u64,
}

pub(crate) fn has_extensions(headers: &HeaderMap) -> bool {
    headers.get(EXTENSIONS.0).is_some_and(|value| value == EXTENSIONS.1)
}

/// The path of a task below that of its project. Of the characters of an id, only `#` means something in a URL.
pub(crate) fn task_path(id: &TaskId) -> String {
    format!("/tasks/{}", id.as_str().replace('#', "%23"))
}

impl Part {
    pub(crate) const ALL: &[Self] = &[Self::Header, Self::Body, Self::Attachment];
}

impl Frame {
    /// The tasks that it names.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = &TaskId> {
        self.added.keys().chain(self.updated.keys()).chain(&self.deleted).chain(&self.touched)
    }
}

impl Plan {
    pub(crate) fn into_task(self, id: TaskId) -> Result<Task, String> {
        let attachments = self.attachment.into_iter().map(read_attachment).collect::<Result<_, _>>()?;
        Ok(Task { id, header: read_header(self.header)?, body: self.body, attachments })
    }
}

pub(crate) fn read_header(keys: Map<String, Value>) -> Result<Header, String> {
    keys.into_iter().map(|(key, value)| read_header_value(&key, value).map(|value| (key, value))).collect()
}

pub(crate) fn read_attachment(keys: Map<String, Value>) -> Result<Attachment, String> {
    keys.into_iter().map(|(key, value)| read_text(&key, value).map(|value| (key, value))).collect()
}

/// The value of a header key as a [`Header`] holds it.
pub(crate) fn read_header_value(key: &str, value: Value) -> Result<String, String> {
    if !Header::is_list(key) {
        return read_text(key, value);
    }
    match serde_json::from_value::<Vec<String>>(value) {
        Ok(items) if items.iter().any(|item| item.contains(',')) => Err(format!("an item of {key:?} has a comma")),
        Ok(items) => Ok(items.join(", ")),
        Err(_) => Err(format!("the value of the key {key:?} must be an array of strings")),
    }
}

pub(crate) fn read_text(key: &str, value: Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text),
        _ => Err(format!("the value of the key {key:?} must be a string")),
    }
}

/// The value of a header key as it is sent.
pub(crate) fn header_value(header: &Header, key: &str) -> Option<Value> {
    header.get(key).map(|text| if Header::is_list(key) { header.list(key).collect() } else { text.into() })
}

impl Serialize for Wire<'_, Task> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Parts<'a> {
            header: Wire<'a, Header>,
            body: &'a str,
            attachment: Vec<Wire<'a, Attachment>>,
        }
        let Task { header, body, attachments, .. } = self.0;
        Parts { header: Wire(header), body, attachment: attachments.iter().map(Wire).collect() }.serialize(serializer)
    }
}

impl Serialize for Wire<'_, Header> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, _)| (key, header_value(self.0, key))))
    }
}

impl Serialize for Wire<'_, Attachment> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter())
    }
}
