//! The lexical rules of a task file, which reading, writing and checking share.

/// The `Type` of a task.
pub(super) const TASK_TYPE: &str = "text/vnd.ase.task";
/// What the lines of an attachment's `Data` begin with.
pub(super) const INDENT: &str = "    ";
pub(super) const BLANKS: [char; 2] = [' ', '\t'];

/// Whitespace as JavaScript knows it, which the entity tags of other implementations depend on.
pub(super) fn is_space(character: char) -> bool {
    character == '\u{feff}' || (character.is_whitespace() && character != '\u{85}')
}

pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

/// JavaScript readers of the format also end a line at the two Unicode separators.
pub(super) fn has_line_break(text: &str) -> bool {
    text.contains(['\n', '\r', '\u{2028}', '\u{2029}'])
}

pub(crate) fn is_key(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// The parts of a line `Key: value`.
pub(super) fn key_line(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    (is_key(key) && !has_line_break(value)).then(|| (key, value.trim_start_matches(BLANKS).trim_end_matches(is_space)))
}

/// What follows `# TASK` on a line that begins so.
pub(super) fn after_task_heading(line: &str) -> Option<&str> {
    line.strip_prefix('#')?.strip_prefix(BLANKS)?.trim_start_matches(BLANKS).strip_prefix("TASK")
}

/// The title on a line `# TASK: title`.
pub(super) fn title_line(line: &str) -> Option<&str> {
    after_task_heading(line)?.strip_prefix(':').map(trim)
}

/// Whether the text is `[elided: <n> lines]`, which stands for the content of a stored attachment.
pub(super) fn is_elided(data: &str) -> bool {
    let count =
        data.strip_prefix("[elided: ").and_then(|rest| rest.strip_suffix(" line]").or(rest.strip_suffix(" lines]")));
    count.is_some_and(|count| !count.is_empty() && count.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The character and length of a Markdown code fence, and whether nothing follows it.
pub(super) fn fence(line: &str) -> Option<(u8, usize, bool)> {
    let indent = line.bytes().take(4).take_while(|byte| *byte == b' ').count();
    let character = *line.as_bytes().get(indent).filter(|byte| indent < 4 && matches!(byte, b'`' | b'~'))?;
    let length = line[indent..].bytes().take_while(|byte| *byte == character).count();
    let rest = line[indent + length..].trim_start_matches(BLANKS);
    (length >= 3 && !has_line_break(rest)).then_some((character, length, rest.is_empty()))
}

/// Walks over the lines of a file, and knows where its blocks end.
#[derive(Clone)]
pub(super) struct Lines<'a> {
    pub(super) rest: &'a str,
    /// The number of the line that was returned last.
    pub(super) number: usize,
    /// The character, length and line number of the code fence that is open.
    pub(super) open_fence: Option<(u8, usize, usize)>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text, number: 0, open_fence: None }
    }

    /// The next line of the body or an attachment. At `None`, `rest` is empty or begins with an attachment's `Type`.
    pub(super) fn next_in_block(&mut self) -> Option<&'a str> {
        let line = self.next()?;
        match (self.open_fence, fence(line)) {
            (None, None) if line == "---" && self.rest.starts_with("Type:") => return None,
            (None, Some((character, length, _))) => self.open_fence = Some((character, length, self.number)),
            (Some(open), Some((character, length, true))) if character == open.0 && length >= open.1 => {
                self.open_fence = None;
            }
            _ => {}
        }
        Some(line)
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        if self.rest.is_empty() {
            return None;
        }
        self.number += 1;
        let Some(end) = memchr::memchr(b'\n', self.rest.as_bytes()) else {
            return Some(std::mem::take(&mut self.rest));
        };
        let line = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        Some(line.strip_suffix('\r').unwrap_or(line))
    }
}
