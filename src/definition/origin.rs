//! Where a value of a definition came from.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::yaml::Position;

/// Where a value came from: a default, the command line, or a place in a file or built-in definition.
#[derive(Clone, Debug, Default)]
pub struct Origin(Place);

#[derive(Clone, Debug, Default)]
enum Place {
    #[default]
    Default,
    CommandLine,
    File(Arc<File>, Position),
}

struct File {
    name: PathBuf,
    text: String,
}

impl Origin {
    pub(super) const COMMAND_LINE: Self = Self(Place::CommandLine);

    /// A file as a whole. `name` is how messages call it.
    pub(super) fn of_file(name: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        let file = File { name: name.into(), text: text.into() };
        let position = Position { bytes: 0..file.text.len(), ..Position::default() };
        Self(Place::File(Arc::new(file), position))
    }

    /// Another place in the same file.
    pub(super) fn at(&self, position: &Position) -> Self {
        match &self.0 {
            Place::File(file, _) => Self(Place::File(file.clone(), position.clone())),
            _ => self.clone(),
        }
    }

    /// The place of a part of the value that was given here, as far as it can be found through quotes and indentation.
    pub(super) fn narrow(&self, value: &str, part: Range<usize>) -> Self {
        let Place::File(file, position) = &self.0 else { return self.clone() };
        let needle = value[part.clone()].lines().next().unwrap_or_default();
        let earlier = value[..part.start].matches(needle).count();
        let written = file.text.get(position.bytes.clone()).unwrap_or_default();
        let Some((offset, _)) = written.match_indices(needle).nth(earlier) else { return self.clone() };
        let start = position.bytes.start + offset;
        let before = file.text[..start].trim_start_matches('\u{feff}');
        let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
        self.at(&Position { line: before.matches('\n').count() + 1, column, bytes: start..start + needle.len() })
    }

    /// Whether nobody gave the value.
    pub fn is_default(&self) -> bool {
        matches!(self.0, Place::Default)
    }

    /// The file, relative to the current directory if it is below it, or `builtin:<kind>-<mode>`.
    pub fn file(&self) -> Option<&Path> {
        match &self.0 {
            Place::File(file, _) => Some(&file.name),
            _ => None,
        }
    }

    /// The line and column in the file, both counted from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        match &self.0 {
            Place::File(_, position) if position.line > 0 => Some((position.line, position.column)),
            _ => None,
        }
    }

    /// The number and text of the line, and the bytes of it to mark.
    pub(super) fn excerpt(&self) -> Option<(usize, &str, Range<usize>)> {
        let Place::File(file, position) = &self.0 else { return None };
        let mut lines = file.text.trim_start_matches('\u{feff}').split('\n');
        let line = lines.nth(position.line.checked_sub(1)?)?.trim_end_matches('\r');
        let start = line.char_indices().nth(position.column.saturating_sub(1)).map_or(line.len(), |(index, _)| index);
        let length = match position.bytes.len() {
            0 => line[start..].find([':', ' ', ',', '(']).unwrap_or(line.len()),
            length => length,
        };
        Some((position.line, line, start..line.floor_char_boundary(start + length)))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.0, self.position()) {
            (Place::Default, _) => formatter.write_str("default"),
            (Place::CommandLine, _) => formatter.write_str("command line"),
            (Place::File(file, _), None) => write!(formatter, "{}", file.name.display()),
            (Place::File(file, _), Some((line, column))) => {
                write!(formatter, "{}:{line}:{column}", file.name.display())
            }
        }
    }
}

/// An object with `source` (`default`, `command-line` or `file`) and, where known, `file`, `line` and `column`.
impl Serialize for Origin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let source = match self.0 {
            Place::Default => "default",
            Place::CommandLine => "command-line",
            Place::File(..) => "file",
        };
        map.serialize_entry("source", source)?;
        if let Some(file) = self.file() {
            map.serialize_entry("file", &file.to_string_lossy())?;
        }
        if let Some((line, column)) = self.position() {
            map.serialize_entry("line", &line)?;
            map.serialize_entry("column", &column)?;
        }
        map.end()
    }
}

impl fmt::Debug for File {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(formatter)
    }
}
