//! The ordered keys of a header or an attachment, and the lines among them that are no keys.

use std::borrow::Cow;

/// The most keys in one block. Looking a key up takes a walk over them.
pub(super) const MAX_KEYS: usize = 256;

/// The most attachments of one task.
pub(crate) const MAX_ATTACHMENTS: usize = 10_000;

/// The keys of a header that the format knows, in canonical order.
#[rustfmt::skip]
pub(super) const HEADER_KEYS: [&str; 15] = [
    "Type", "Id", "Created", "Modified", "Group", "Phase", "After", "Status", "Assignee", "Kind", "Effort", "Tags",
    "Source", "Changeset", "Target",
];

/// The keys of an attachment that the format knows, in canonical order.
pub(super) const ATTACHMENT_KEYS: [&str; 6] = ["Type", "Desc", "Created", "Modified", "Data", "File"];

/// A few keys in order. An index holds one per task, so this is a list and no hash map.
#[derive(Clone, Debug, Default)]
pub(super) struct Keys {
    pairs: Vec<(Cow<'static, str>, String)>,
    /// `None` if the block did not come from text, and so says nothing about such lines.
    pub(super) stray: Option<Vec<StrayLines>>,
}

/// Lines that are not `Key: value`. They mean nothing, but someone wrote them, so they stay in the file.
#[derive(Clone, Debug)]
pub(super) struct StrayLines {
    /// The key that they follow, or empty.
    pub(super) after: String,
    /// The line number of the first one.
    pub(super) number: usize,
    /// Each ends in a line break.
    pub(super) text: String,
}

impl Keys {
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub(super) fn get_mut(&mut self, key: &str) -> Option<&mut String> {
        self.iter_mut().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub(super) fn set(&mut self, key: &str, value: String) {
        match self.get_mut(key) {
            Some(old) => *old = value,
            None => {
                let known = HEADER_KEYS.iter().chain(&ATTACHMENT_KEYS).find(|known| **known == key);
                self.pairs.push((known.map_or_else(|| key.to_owned().into(), |known| (*known).into()), value));
            }
        }
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<String> {
        let position = self.pairs.iter().position(|(name, _)| name == key)?;
        Some(self.pairs.remove(position).1)
    }

    pub(super) fn len(&self) -> usize {
        self.pairs.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(key, value)| (&**key, value.as_str()))
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut String)> {
        self.pairs.iter_mut().map(|(key, value)| (&**key, value))
    }

    /// The known keys in their order, and then the others in theirs.
    pub(super) fn ordered<'a>(&'a self, known: &'a [&'a str]) -> impl Iterator<Item = (&'a str, &'a str)> {
        let first = known.iter().filter_map(|key| Some((*key, self.get(key)?)));
        first.chain(self.iter().filter(|(key, _)| !known.contains(key)))
    }

    pub(super) fn stray_lines(&self) -> &[StrayLines] {
        self.stray.as_deref().unwrap_or_default()
    }
}

/// Neither the order nor the stray lines count.
impl PartialEq for Keys {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl Eq for Keys {}

impl FromIterator<(String, String)> for Keys {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        let mut keys = Self::default();
        for (key, value) in pairs {
            // A block past the limit cannot be saved, so the rest need not be searched for repeats.
            if keys.len() > MAX_KEYS {
                keys.pairs.push((key.into(), value));
            } else {
                keys.set(&key, value);
            }
        }
        keys
    }
}
