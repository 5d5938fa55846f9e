//! Attachments, and the parameters of their types.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::keys::Keys;
use super::{Task, timestamp};
use crate::text::is_word;

/// A block after the plan: ordered keys, among them `Type` and either `Data` or `File`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attachment {
    pub(super) keys: Keys,
}

/// Selects attachments by their kind and, if given, their MIME type. Written `kind` or `mime;kind`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttachmentSpec {
    /// The MIME type, in lower case.
    pub mime: Option<String>,
    /// The `kind` parameter of the type.
    pub kind: String,
}

impl Attachment {
    /// The kind of the processing log, which all agents share.
    pub const LOG_KIND: &str = "agent";

    /// An attachment with inline data, created now.
    pub fn new(mime: &str, kind: &str, description: Option<&str>, data: impl Into<String>) -> Self {
        let mut attachment = Self::default();
        attachment.set_type(mime, &[("kind", kind)]);
        if let Some(description) = description {
            attachment.set("Desc", description);
        }
        let now = timestamp();
        attachment.set("Created", &now);
        attachment.set("Modified", now);
        attachment.set("Data", data);
        attachment
    }

    /// The value of a key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.keys.get(key)
    }

    /// Sets a key, which keeps its place if it exists.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.keys.set(&key.into(), value.into());
    }

    /// Removes a key and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.keys.remove(key)
    }

    /// All keys and values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.keys.iter()
    }

    /// The whole `Type`, with its parameters.
    pub fn content_type(&self) -> &str {
        self.get("Type").unwrap_or_default()
    }

    /// The inline content. An attachment that names a `File` has none.
    pub fn data(&self) -> Option<&str> {
        self.get("Data")
    }

    /// Whether the type, less its parameters and in any letter case, is `mime`.
    pub fn has_mime(&self, mime: &str) -> bool {
        self.content_type().split(';').next().is_some_and(|own| own.trim().eq_ignore_ascii_case(mime))
    }

    /// The first parameter of the type that has this name, in any letter case.
    pub fn parameter(&self, name: &str) -> Option<String> {
        static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#";[ \t]*([^=; \t]+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|([^; \t]*))"#).expect("a valid pattern")
        });
        let found = PARAMETER.captures_iter(self.content_type()).find(|found| found[1].eq_ignore_ascii_case(name))?;
        let Some(quoted) = found.get(2) else { return Some(found[3].to_owned()) };
        let mut characters = quoted.as_str().chars();
        let unescape = || characters.next().and_then(|c| if c == '\\' { characters.next() } else { Some(c) });
        Some(std::iter::from_fn(unescape).collect())
    }

    /// Whether the attachment has this MIME type and kind.
    pub fn is(&self, mime: &str, kind: &str) -> bool {
        self.has_mime(mime) && self.parameter("kind").as_deref() == Some(kind)
    }

    /// Sets the type. Text gets its charset, and the parameters are quoted.
    pub fn set_type(&mut self, mime: &str, parameters: &[(&str, &str)]) {
        let mut content_type = mime.to_owned();
        if mime.starts_with("text/") {
            content_type += "; charset=utf-8";
        }
        for (name, value) in parameters {
            let value = value.replace('\\', r"\\").replace('"', "\\\"").replace(char::is_control, " ");
            content_type += &format!("; {name}=\"{value}\"");
        }
        self.set("Type", content_type);
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Attachment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self { keys: pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect() }
    }
}

impl Task {
    /// Extends the data of the last attachment of exactly this type, which takes over the other keys but `Created`.
    /// If there is none, it is added. Returns the position, and whether it was added.
    pub fn append_attachment(&mut self, new: Attachment) -> (usize, bool) {
        let fits = |old: &Attachment| old.content_type() == new.content_type() && old.data().and(new.data()).is_some();
        let Some(position) = self.attachments.iter().rposition(fits) else {
            self.attachments.push(new);
            return (self.attachments.len() - 1, true);
        };
        let old = &mut self.attachments[position].keys;
        for (key, value) in new.iter() {
            match (key, old.get_mut(key)) {
                ("Data", Some(data)) => data.push_str(value),
                ("Created", Some(_)) => {}
                _ => old.set(key, value.to_owned()),
            }
        }
        (position, false)
    }

    /// Adds an attachment as the last one, in place of those of its MIME type and kind.
    pub(crate) fn replace_attachment(&mut self, mime: &str, kind: &str, description: &str, data: String) {
        self.attachments.retain(|old| !old.is(mime, kind));
        self.attachments.push(Attachment::new(mime, kind, Some(description), data));
    }
}

impl AttachmentSpec {
    /// Whether the attachment is one of those selected.
    pub fn matches(&self, attachment: &Attachment) -> bool {
        self.mime.as_ref().is_none_or(|mime| attachment.has_mime(mime))
            && attachment.parameter("kind").as_ref() == Some(&self.kind)
    }

    /// Whether the text can be the kind of an attachment.
    pub(crate) fn is_kind(text: &str) -> bool {
        is_word(text, |c| c.is_ascii_alphanumeric(), |c| c.is_ascii_alphanumeric() || "_.:-".contains(c))
    }

    /// The text as a MIME type in lower case, if it is `type/subtype`.
    pub(crate) fn parse_mime(text: &str) -> Option<String> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || ".+-".contains(c);
        let (main, sub) = text.trim().split_once('/')?;
        [main, sub].iter().all(|part| is_word(part, allowed, allowed)).then(|| text.trim().to_ascii_lowercase())
    }
}

impl fmt::Display for AttachmentSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.mime {
            Some(mime) => write!(formatter, "{mime};{}", self.kind),
            None => formatter.write_str(&self.kind),
        }
    }
}
