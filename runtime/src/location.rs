//! Places in source files.

use std::fmt;
use std::path::PathBuf;

use ase_runtime_core::deno_core::url::Url;
use ase_runtime_core::loader::source::{self, Position};

/// A place in a file as the user wrote it, before any types were removed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The absolute path of the file.
    pub file: PathBuf,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted from 1 in UTF-16 units, as Node.js and most editors do.
    pub column: u32,
    /// The text of the line, if the file could be read.
    pub source_line: Option<String>,
}

/// How many characters of a long line an excerpt shows on each side of the column.
const EXCERPT_REACH: usize = 100;

impl Location {
    /// The place and, if the file could be read, its line with a caret below the column.
    pub fn report(&self) -> String {
        self.excerpt().map_or_else(|| format!(" --> {self}"), |excerpt| format!(" --> {self}\n{excerpt}"))
    }

    fn excerpt(&self) -> Option<String> {
        let units: Vec<u16> = self.source_line.as_ref()?.encode_utf16().collect();
        let column = (self.column as usize).saturating_sub(1).min(units.len());
        let start = column.saturating_sub(EXCERPT_REACH);
        let text = String::from_utf16_lossy(&units[start..units.len().min(column + EXCERPT_REACH)]);
        let before = String::from_utf16_lossy(&units[start..column]);
        let indent: String = before.chars().map(|letter| if letter == '\t' { letter } else { ' ' }).collect();
        let number = self.line.to_string();
        Some(format!("{number} | {text}\n{} | {indent}^", " ".repeat(number.len())))
    }

    pub(crate) fn new(file: PathBuf, Position { line, column }: Position) -> Self {
        let text = source::read(&file).unwrap_or_default();
        let source_line = text.lines().nth((line as usize).saturating_sub(1)).map(str::to_owned);
        Self { file, line, column, source_line }
    }

    /// The frame that a user wants to see: the innermost of their own, or else the innermost of a package.
    pub(crate) fn among(frames: impl Iterator<Item = (String, Position)>) -> Option<Self> {
        let files = frames.filter_map(|(url, position)| Some((file_of(&url)?, position)));
        let (file, position) = files.min_by_key(|(file, _)| file.iter().any(|part| part == "node_modules"))?;
        Some(Self::new(file, position))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file.display(), self.line, self.column)
    }
}

fn file_of(name: &str) -> Option<PathBuf> {
    if name.starts_with('/') {
        return Some(name.into());
    }
    Url::parse(name).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}
