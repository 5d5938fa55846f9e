//! Brings a task into the form in which it is stored, or says why a file cannot hold it.

use super::keys::{Keys, MAX_KEYS};
use super::read::end_in_one_newline;
use super::syntax::{Lines, TASK_TYPE, has_line_break, is_elided, is_key, trim};
use super::{Attachment, InvalidTask, Lifecycle, Task, effort, legacy};

impl Task {
    /// Checks and normalises the task, so that it equals what is read back from its [`text`](Self::text).
    pub(crate) fn normalise(&mut self, lifecycle: Lifecycle) -> Result<(), InvalidTask> {
        self.normalise_header(lifecycle).map_err(InvalidTask)?;
        normalise_body(&mut self.body).map_err(InvalidTask)?;
        for (position, attachment) in self.attachments.iter_mut().enumerate() {
            normalise_attachment(attachment)
                .map_err(|reason| InvalidTask(format!("attachment {}: {reason}", position + 1)))?;
        }
        effort::bind(&mut self.header, &self.body);
        Ok(())
    }

    /// Gives the blocks that did not come from text the stray lines of the stored ones, which they could not carry.
    pub(crate) fn inherit_stray_lines(&mut self, stored: &Self) {
        if self.header.keys.stray.is_none() {
            self.header.keys.stray.clone_from(&stored.header.keys.stray);
        }
        for old in stored.attachments.iter().filter(|old| !old.keys.stray_lines().is_empty()) {
            if let Some(new) = self.attachments.iter_mut().find(|new| new.keys.stray.is_none() && **new == *old) {
                new.keys.stray.clone_from(&old.keys.stray);
            }
        }
    }

    /// Replaces each `[elided: <n> lines]` by the content of a stored attachment of the same type.
    pub(crate) fn restore_elided(&mut self, stored: Option<&Self>) -> Result<(), InvalidTask> {
        let mut unused: Vec<_> = stored.iter().flat_map(|stored| &stored.attachments).collect();
        for new in self.attachments.iter_mut().filter(|new| new.data().is_some_and(is_elided)) {
            let fits = |old: &&Attachment| old.content_type() == new.content_type() && old.data().is_some();
            let exact = unused.iter().position(|old| fits(old) && old.get("Created") == new.get("Created"));
            let Some(position) = exact.or_else(|| unused.iter().position(fits)) else {
                let reason = format!("no stored attachment of type {:?} has the elided content", new.content_type());
                return Err(InvalidTask(reason));
            };
            new.set("Data", unused.remove(position).data().unwrap_or_default());
        }
        Ok(())
    }

    fn normalise_header(&mut self, lifecycle: Lifecycle) -> Result<(), String> {
        let header = &mut self.header;
        for (key, expected) in [("Type", TASK_TYPE), ("Id", self.id.as_str())] {
            match header.get(key).map(trim) {
                None | Some("") => header.set(key, expected),
                Some(value) if value == expected => {}
                Some(value) => return Err(format!("the key \"{key}\" must be \"{expected}\", but is {value:?}")),
            }
        }
        normalise_keys(&mut header.keys, None)?;
        header.normalise_lists();
        if let Some(status) = header.keys.get_mut("Status") {
            *status = status.to_uppercase();
        }
        legacy::convert_keys(header, lifecycle);
        match header.get("Effort") {
            Some(value) if !value.is_empty() && effort::split(value).is_none() => {
                Err(format!("the key \"Effort\" must be one of XS, S, M, L and XL, but is {value:?}"))
            }
            _ => Ok(()),
        }
    }
}

fn normalise_keys(keys: &mut Keys, multiline_key: Option<&str>) -> Result<(), String> {
    if keys.len() > MAX_KEYS {
        return Err(format!("a header or attachment can have at most {MAX_KEYS} keys"));
    }
    for (key, value) in keys.iter_mut() {
        if !is_key(key) {
            return Err(format!("the key {key:?} must consist of the letters A to Z"));
        } else if Some(key) == multiline_key {
            normalise_line_ends(value);
        } else if has_line_break(value) {
            return Err(format!("the value of the key \"{key}\" has a line break"));
        } else if trim(value).len() < value.len() {
            *value = trim(value).to_owned();
        }
    }
    Ok(())
}

/// Removes every carriage return at the end of a line, since each reading of the file would take one more.
fn normalise_line_ends(text: &mut String) {
    if text.contains('\r') {
        *text = text.split('\n').map(|line| line.trim_end_matches('\r')).collect::<Vec<_>>().join("\n");
    }
}

fn normalise_body(body: &mut String) -> Result<(), String> {
    normalise_line_ends(body);
    end_in_one_newline(body);
    let mut lines = Lines::new(body);
    while lines.next_in_block().is_some() {}
    match lines.open_fence {
        Some((_, _, line)) => Err(format!("the code fence in line {line} of the plan is not closed")),
        None if lines.rest.is_empty() => Ok(()),
        None => Err(format!("\"---\" and \"Type:\" in line {} of the plan would begin an attachment", lines.number)),
    }
}

fn normalise_attachment(attachment: &mut Attachment) -> Result<(), String> {
    normalise_keys(&mut attachment.keys, Some("Data"))?;
    legacy::convert_attachment(attachment);
    match (attachment.content_type(), attachment.data(), attachment.get("File")) {
        ("", ..) => Err("the key \"Type\" is missing".into()),
        (TASK_TYPE, ..) => Err(format!("the key \"Type\" must not be \"{TASK_TYPE}\"")),
        (_, Some(_), Some(_)) | (_, None, None) => Err("it needs exactly one of the keys \"Data\" and \"File\"".into()),
        _ => Ok(()),
    }
}
