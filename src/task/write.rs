//! Writes the text of a task file, and hashes it into entity tags. Other implementations depend on each byte.

use std::collections::HashMap;

use sha1::{Digest, Sha1};

use super::keys::{ATTACHMENT_KEYS, HEADER_KEYS, Keys};
use super::syntax::{INDENT, fence, is_elided, key_line};
use super::{Attachment, Header, Task};

impl Task {
    /// The content of the task's file: its canonical text, and the lines of its old file that are no keys.
    pub fn text(&self) -> String {
        self.write(Parts::All)
    }

    /// Names this version of the task, whatever its usage totals are.
    pub fn entity_tag(&self) -> String {
        format!("{:x}", Sha1::digest(self.write(Parts::CanonicalWithoutUsage)))
    }

    /// Names this version of the task, with its usage totals.
    pub fn full_tag(&self) -> String {
        format!("{:x}", Sha1::new_with_prefix("usage\n").chain_update(self.write(Parts::Canonical)).finalize())
    }

    fn write(&self, parts: Parts) -> String {
        let data: usize = self.attachments.iter().filter_map(Attachment::data).map(str::len).sum();
        let mut text = String::with_capacity(512 + self.body.len() + data + data / 8);
        text.push_str("---\n");
        self.header.write(&mut text, parts);
        text.push_str("---\n\n");
        if !self.body.is_empty() {
            text.extend([self.body.as_str(), if self.body.ends_with('\n') { "\n" } else { "\n\n" }]);
        }
        let included = |attachment: &&Attachment| parts != Parts::CanonicalWithoutUsage || !attachment.is_usage();
        self.attachments.iter().filter(included).for_each(|attachment| attachment.write(&mut text, parts));
        text
    }
}

impl Header {
    /// The key lines, in canonical form and order.
    pub fn text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text, Parts::Canonical);
        text
    }

    fn write(&self, text: &mut String, parts: Parts) {
        let mut stray = stray_lines(&self.keys, parts, |key| self.get(key).is_some(), "");
        text.extend(stray.remove(""));
        for (key, value) in self.keys.ordered(&HEADER_KEYS) {
            if Self::is_list(key) {
                write_key(text, key, &self.list(key).collect::<Vec<_>>().join(", "));
            } else {
                write_key(text, key, value);
            }
            text.extend(stray.remove(key));
        }
    }
}

impl Attachment {
    fn write(&self, text: &mut String, parts: Parts) {
        // Right after `Data`, an indented line would become part of it.
        let mut stray = stray_lines(&self.keys, parts, |key| key != "Data" && self.get(key).is_some(), "Type");
        text.push_str("---\n");
        for (key, value) in self.keys.ordered(&ATTACHMENT_KEYS) {
            if key == "Data" && !value.is_empty() && !is_elided(value) {
                write_key(text, key, if value.ends_with('\n') { "|4+" } else { "|4-" });
                for line in value.split_terminator('\n') {
                    text.extend([if line.is_empty() { "" } else { INDENT }, line, "\n"]);
                }
            } else {
                write_key(text, key, value);
            }
            text.extend(stray.remove(key));
        }
        // A reader drops one empty line at the end of a block.
        if text.ends_with("\n\n") {
            text.push('\n');
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Parts {
    All,
    Canonical,
    CanonicalWithoutUsage,
}

fn write_key(text: &mut String, key: &str, value: &str) {
    let padding = if value.is_empty() { 0 } else { 10_usize.saturating_sub(key.len()).max(1) };
    text.extend([key, ":", &"          "[..padding], value, "\n"]);
}

/// The text to write after each key. Lines whose key cannot be followed go after `fallback`.
fn stray_lines<'a>(
    keys: &'a Keys,
    parts: Parts,
    can_follow: impl Fn(&str) -> bool,
    fallback: &'a str,
) -> HashMap<&'a str, String> {
    let mut lines = HashMap::<_, String>::new();
    for stray in keys.stray_lines().iter().filter(|_| parts == Parts::All) {
        let text = lines.entry(if can_follow(&stray.after) { &stray.after } else { fallback }).or_default();
        for line in stray.text.lines() {
            // Indented, a line can neither open a code fence, nor end the block, nor be taken for a key.
            let is_markup = fence(line).is_some() || line == "---" || key_line(line).is_some();
            text.extend([if is_markup { INDENT } else { "" }, line, "\n"]);
        }
    }
    lines
}
