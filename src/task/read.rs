//! Reads the text of a task file.

use std::time::SystemTime;

use super::keys::{HEADER_KEYS, Keys, MAX_ATTACHMENTS, MAX_KEYS, StrayLines};
use super::syntax::{INDENT, Lines, TASK_TYPE, key_line, title_line, trim};
use super::{Attachment, Header, InvalidTask, Lifecycle, Summary, Task, TaskId, effort, legacy};

impl Task {
    /// Reads a task file. Older forms are converted, `Effort` is bound to the plan, and `id` replaces the file's `Id`.
    pub fn parse(id: TaskId, text: &str, lifecycle: Lifecycle) -> Result<Self, InvalidTask> {
        let text = text.trim_start_matches('\u{feff}');
        if !text.trim_end().contains('\n') && text.trim_end().contains('\r') {
            return Err(InvalidTask("the lines end in CR alone, but must end in LF or CRLF".into()));
        }
        let mut lines = Lines::new(text);
        let mut task = Self::new(id, "");
        match read_header(&mut lines)? {
            Some(header) => {
                task.header = header;
                task.body = read_body(std::iter::from_fn(|| lines.next_in_block()));
                while !lines.rest.is_empty() {
                    if task.attachments.len() == MAX_ATTACHMENTS {
                        return Err(InvalidTask::too_many_attachments());
                    }
                    task.attachments.push(read_attachment(&mut lines)?);
                }
            }
            None => {
                let converted = legacy::convert_heading(text, &mut task.header);
                task.body = read_body(Lines::new(converted.as_deref().unwrap_or(text)));
            }
        }
        complete(&mut task.header, &task.id, lifecycle);
        task.attachments.iter_mut().for_each(legacy::convert_attachment);
        effort::bind(&mut task.header, &task.body);
        Ok(task)
    }

    /// The `Id` that the text of a task file gives itself.
    pub(crate) fn declared_id(text: &str) -> Option<String> {
        let header = read_header(&mut Lines::new(text.trim_start_matches('\u{feff}'))).ok()??;
        header.get("Id").filter(|id| !id.is_empty()).map(str::to_owned)
    }

    /// What the author of the file probably did not mean, one message each.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let blocks = self.attachments.iter().filter_map(|attachment| stray_notice(&attachment.keys));
        let is_near_rule = |line: &str| line != "---" && trim(line) == "---";
        let near_miss = memchr::memmem::find_iter(self.body.as_bytes(), "\nType:")
            .any(|end| self.body[..end].rsplit('\n').next().is_some_and(is_near_rule))
            .then(|| {
                "a line \"---\" has blanks around it, so what follows is part of the plan and no attachment".into()
            });
        self.header.doubts().into_iter().chain(near_miss).chain(blocks).collect()
    }
}

impl Summary {
    /// Reads a summary from the first whole lines of a task file. `None` means that it takes [`Task::parse`].
    pub(crate) fn parse_start(id: &TaskId, start: &str, lifecycle: Lifecycle, saved: SystemTime) -> Option<Self> {
        let mut lines = Lines::new(start.trim_start_matches('\u{feff}'));
        // Whether an estimate still holds depends on the whole plan.
        let mut header = read_header(&mut lines).ok()?.filter(|header| header.get("Effort").is_none())?;
        let title = std::iter::from_fn(|| lines.next_in_block()).find_map(title_line)?.to_owned();
        complete(&mut header, id, lifecycle);
        Some(Self { id: id.clone(), title, header, saved })
    }
}

impl Header {
    /// Reads what [`text`](Self::text) wrote.
    pub(crate) fn from_text(text: &str) -> Self {
        let mut header = Self::default();
        Lines::new(text).filter_map(key_line).for_each(|(key, value)| header.keys.set(key, value.to_owned()));
        header
    }

    /// What the author of the header probably did not mean, one message each.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let miswritten = self.iter().filter_map(|(key, _)| {
            let known = HEADER_KEYS.iter().find(|known| known.eq_ignore_ascii_case(key) && **known != key)?;
            Some(format!("the key \"{key}\" has no effect: keys are case-sensitive, so write \"{known}\""))
        });
        stray_notice(&self.keys).into_iter().chain(miswritten).collect()
    }
}

fn stray_notice(keys: &Keys) -> Option<String> {
    let line = keys.stray_lines().first()?;
    let text = crate::text::shorten(line.text.lines().next()?, 60);
    Some(format!("line {} is not \"Key: value\", so it is kept but has no effect: {text:?}", line.number))
}

/// Reads up to the body. `None` means that the file has no header.
fn read_header(lines: &mut Lines<'_>) -> Result<Option<Header>, InvalidTask> {
    let mut filled = lines.clone().filter(|line| !trim(line).is_empty());
    if filled.next().map(trim) != Some("---") {
        return Ok(None);
    }
    // A file that only nearly begins as it should has a header if a key follows; else it is Markdown with a rule.
    let begins_with_key = filled.next().and_then(|line| key_line(trim(line))).is_some();
    if !begins_with_key && lines.clone().next() != Some("---") {
        return Ok(None);
    }
    lines.find(|line| !trim(line).is_empty());
    let mut block = Block::new();
    while let Some(line) = lines.next() {
        if line.strip_prefix("---").is_some_and(|rest| trim(rest).is_empty()) {
            let mut header = Header { keys: block.keys };
            header.normalise_lists();
            return Ok(Some(header));
        }
        block.read(line, lines.number)?;
    }
    // Read as a plan without a header, a file that was cut short would pass for a new task.
    if begins_with_key { Err(InvalidTask("the header has no closing line \"---\"".into())) } else { Ok(None) }
}

fn complete(header: &mut Header, id: &TaskId, lifecycle: Lifecycle) {
    legacy::convert_keys(header, lifecycle);
    if header.get("Type").is_none() {
        header.set("Type", TASK_TYPE);
    }
    if header.get("Id") != Some(id.as_str()) {
        header.set("Id", id.as_str());
    }
    header.keys.stray.get_or_insert_default();
}

fn read_body<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let mut lines = lines.peekable();
    lines.next_if_eq(&"");
    let mut body = String::new();
    lines.for_each(|line| body.extend([line, "\n"]));
    end_in_one_newline(&mut body);
    body
}

pub(super) fn end_in_one_newline(body: &mut String) {
    body.truncate(body.trim_end_matches('\n').len());
    if !body.is_empty() {
        body.push('\n');
    }
}

fn read_attachment(lines: &mut Lines<'_>) -> Result<Attachment, InvalidTask> {
    let mut block = Block::new();
    // The lines of a `Data` block so far, and whether they lose their final line breaks.
    let mut data: Option<(String, bool)> = None;
    let mut ends_in_empty_line = false;
    while let Some(line) = lines.next_in_block() {
        ends_in_empty_line = line.is_empty();
        if let Some((content, _)) = &mut data
            && let Some(line) = line.strip_prefix(INDENT).or(line.is_empty().then_some(""))
        {
            content.extend([line, "\n"]);
            continue;
        }
        block.finish_data(data.take());
        if let Some(("Data", value)) = block.read(line, lines.number)?
            && value.starts_with('|')
        {
            data = Some((String::new(), value.ends_with('-')));
        }
    }
    if ends_in_empty_line && let Some((content, _)) = &mut data {
        content.pop();
    }
    block.finish_data(data);
    Ok(Attachment { keys: block.keys })
}

/// A header or an attachment while it is read.
struct Block<'a> {
    keys: Keys,
    last_key: &'a str,
    /// Where the stray lines after that key are kept, once one has come.
    stray_position: Option<usize>,
}

impl<'a> Block<'a> {
    fn new() -> Self {
        let mut keys = Keys::default();
        keys.stray = Some(Vec::new());
        Self { keys, last_key: "", stray_position: None }
    }

    /// Takes a line, and returns it if it is a key.
    fn read(&mut self, line: &'a str, number: usize) -> Result<Option<(&'a str, &'a str)>, InvalidTask> {
        let pair = key_line(line);
        if let Some((key, value)) = pair {
            self.keys.set(key, value.to_owned());
            (self.last_key, self.stray_position) = (key, None);
        } else if !trim(line).is_empty() {
            let stray = self.keys.stray.get_or_insert_default();
            let known = self.stray_position.or_else(|| stray.iter().rposition(|lines| lines.after == self.last_key));
            let position = known.unwrap_or_else(|| {
                stray.push(StrayLines { after: self.last_key.to_owned(), number, text: String::new() });
                stray.len() - 1
            });
            self.stray_position = Some(position);
            stray[position].text.extend([line.trim_end_matches('\r'), "\n"]);
        }
        if self.keys.len() > MAX_KEYS {
            return Err(InvalidTask(format!("line {number}: a header or attachment can have at most {MAX_KEYS} keys")));
        }
        Ok(pair)
    }

    fn finish_data(&mut self, data: Option<(String, bool)>) {
        let Some((mut content, is_stripped)) = data else { return };
        if is_stripped {
            content.truncate(content.trim_end_matches('\n').len());
        } else if content.is_empty() {
            content.push('\n');
        }
        self.keys.set("Data", content);
    }
}
