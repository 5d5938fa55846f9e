//! YAML, read into a located tree or through serde. The only module that knows the YAML library.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, Span};

/// The size of the largest file that [`read_text`] and [`parse`] accept.
pub(crate) const MAX_BYTES: usize = 8 << 20;
/// How deeply lists and mappings may be nested.
pub(crate) const MAX_DEPTH: usize = 64;
/// How much all anchors and aliases of a document may copy, counting each value as its text and 64 bytes more.
const MAX_ALIASED_BYTES: usize = 32 << 20;

/// A value and its place in the text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub(crate) position: Position,
    pub(crate) value: Value,
}

/// What a [`Node`] holds.
#[derive(Clone, Debug, Default)]
pub(crate) enum Value {
    /// Nothing, `~` or `null`.
    #[default]
    Null,
    /// The text as it was typed, so `1.10` and `007` stay what they are. A plain one has no quotes, block style or tag.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Node>),
    Map(IndexMap<String, Entry>),
}

/// The value of a key, and where that key is.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: Position,
    pub(crate) node: Node,
}

/// A place in a text. The default, with line 0, is nowhere.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position {
    /// Counted from 1.
    pub(crate) line: usize,
    /// Counted from 1, in characters.
    pub(crate) column: usize,
    /// The bytes of a scalar with its quotes, or those that open a list or mapping.
    pub(crate) bytes: Range<usize>,
}

/// A fault in a YAML file. It reads `file:line:column: message`.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) struct YamlError {
    pub(crate) file: PathBuf,
    pub(crate) position: Position,
    pub(crate) message: String,
}

/// Reads a text file that a person wrote: UTF-8 of at most [`MAX_BYTES`].
pub(crate) fn read_text(file: &Path) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(8 << 10);
    std::fs::File::open(file)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, too_large()));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "the file is not UTF-8 text"))
}

/// Parses the one document in `text`; `file` names it in errors. An empty one is [`Value::Null`].
pub(crate) fn parse(file: &Path, text: &str) -> Result<Node, YamlError> {
    if text.len() > MAX_BYTES {
        return Err(YamlError::new(file, &Position::default(), too_large()));
    }
    let body = text.trim_start_matches('\u{feff}');
    let events = Parser::new_from_str(body);
    let mut reader =
        Reader { file, text, events, skipped: text.len() - body.len(), anchors: HashMap::new(), aliased: 0 };
    let document = reader.node(0)?.unwrap_or_default();
    match reader.node(0)? {
        Some(second) if !second.is_null() => Err(second.error(file, "a second YAML document is not allowed")),
        _ => Ok(document),
    }
}

/// Reads a state file into its type.
pub(crate) fn from_str<T: DeserializeOwned>(file: &Path, text: &str) -> Result<T, YamlError> {
    serde_saphyr::from_str(text).map_err(|error| {
        let (line, column) = error.location().map_or((0, 0), |at| (at.line() as usize, at.column() as usize));
        YamlError::new(file, &Position { line, column, bytes: 0..0 }, error.without_snippet().to_string())
    })
}

/// Writes a value as a YAML document.
pub(crate) fn to_string(value: &impl Serialize) -> io::Result<String> {
    serde_saphyr::to_string(value).map_err(io::Error::other)
}

impl Node {
    /// The text of a scalar.
    pub(crate) fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The meaning of a plain `true` or `false`, in any letter case.
    pub(crate) fn as_bool(&self) -> Option<bool> {
        match &self.value {
            Value::Scalar { text, plain: true } => text.to_ascii_lowercase().parse().ok(),
            _ => None,
        }
    }

    pub(crate) fn as_list(&self) -> Option<&[Node]> {
        match &self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub(crate) fn as_map(&self) -> Option<&IndexMap<String, Entry>> {
        match &self.value {
            Value::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// The value of a key, if this is a mapping that has it.
    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        Some(&self.as_map()?.get(key)?.node)
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// Words for a message such as "expected a list, found …".
    pub(crate) fn describe(&self) -> String {
        match &self.value {
            Value::Null => "no value".to_owned(),
            Value::Scalar { text, .. } => format!("{:?}", crate::text::shorten(text, 60)),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a mapping".to_owned(),
        }
    }

    /// An error at this node of `file`.
    pub(crate) fn error(&self, file: &Path, message: impl Into<String>) -> YamlError {
        YamlError::new(file, &self.position, message)
    }

    /// What a copy costs, and how deep it is.
    fn measure(&self) -> (usize, usize) {
        let add = |(size, depth): (usize, usize), (key, node): (usize, &Node)| {
            let (inner_size, inner_depth) = node.measure();
            (size + key + inner_size, depth.max(inner_depth + 1))
        };
        match &self.value {
            Value::Null => (64, 0),
            Value::Scalar { text, .. } => (64 + text.len(), 0),
            Value::List(items) => items.iter().map(|item| (0, item)).fold((64, 1), add),
            Value::Map(entries) => entries.iter().map(|(key, entry)| (key.len(), &entry.node)).fold((64, 1), add),
        }
    }
}

impl YamlError {
    pub(crate) fn new(file: &Path, position: &Position, message: impl Into<String>) -> Self {
        Self { file: file.to_owned(), position: position.clone(), message: message.into() }
    }
}

impl fmt::Display for YamlError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.file.display())?;
        if self.position.line > 0 {
            write!(formatter, ":{}:{}", self.position.line, self.position.column)?;
        }
        write!(formatter, ": {}", self.message)
    }
}

fn too_large() -> String {
    format!("the file is larger than {} MiB", MAX_BYTES >> 20)
}

/// The parser says what it met. For the two most common slips, this says what to change.
fn likely_cause(text: &str, line: usize) -> Option<String> {
    // A key with a no-break space is taken for text, which the parser notices only on the next line.
    let mut lines = (1..).zip(text.lines()).take(line).skip(line.saturating_sub(2));
    if let Some((number, _)) = lines.find(|(_, text)| text.contains('\u{a0}')) {
        return Some(format!("line {number} has a no-break space, which is no blank to YAML"));
    }
    let (key, value) = text.lines().nth(line.checked_sub(1)?)?.split_once(": ")?;
    let is_flow = key.contains(['{', '[']) || value.starts_with(['[', '"', '\'']) || value.starts_with("{ ");
    (!is_flow && (value.starts_with('{') || value.contains(": ")))
        .then(|| "text that starts with \"{\" or contains \": \" needs quotes".to_owned())
}

struct Reader<'a> {
    file: &'a Path,
    text: &'a str,
    events: Parser<'a, serde_saphyr::granit_parser::StrInput<'a>>,
    /// The length of the byte order mark.
    skipped: usize,
    anchors: HashMap<usize, Node>,
    aliased: usize,
}

impl Reader<'_> {
    /// The next value, or none at the end of the list, mapping or text that it would be in.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, YamlError> {
        loop {
            let (event, span) = match self.events.next() {
                None => return Ok(None),
                Some(Ok(next)) => next,
                Some(Err(error)) => {
                    let position = self.position(Span::empty(*error.marker()));
                    // The parser looks far ahead among brackets, and so meets its own, higher limit first.
                    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
                        self.check_depth(usize::MAX, &position)?;
                    }
                    let cause = likely_cause(self.text, position.line).map(|cause| format!(" ({cause})"));
                    return Err(YamlError::new(self.file, &position, error.info() + &*cause.unwrap_or_default()));
                }
            };
            let position = self.position(span);
            let (value, anchor) = match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    let plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                    let null = plain && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                    (if null { Value::Null } else { Value::Scalar { text: value.into_owned(), plain } }, anchor_id)
                }
                Event::SequenceStart { anchor_id, .. } => (self.list(depth + 1, &position)?, anchor_id),
                Event::MappingStart { anchor_id, .. } => (self.map(depth + 1, &position)?, anchor_id),
                Event::Alias { anchor_id, .. } => (self.copy(anchor_id, depth, &position)?, 0),
                _ => continue,
            };
            let node = Node { position, value };
            if anchor != 0 {
                self.charge(node.measure().0, &node.position)?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
    }

    fn list(&mut self, depth: usize, position: &Position) -> Result<Value, YamlError> {
        self.check_depth(depth, position)?;
        std::iter::from_fn(|| self.node(depth).transpose()).collect::<Result<_, _>>().map(Value::List)
    }

    fn map(&mut self, depth: usize, position: &Position) -> Result<Value, YamlError> {
        self.check_depth(depth, position)?;
        let mut entries = IndexMap::<String, Entry>::new();
        while let Some(key) = self.node(depth)? {
            let Some(name) = key.as_str() else {
                return Err(key.error(self.file, format!("a key must be text, found {}", key.describe())));
            };
            if let Some(first) = entries.get(name) {
                let message = format!("the key {name:?} is given twice (first in line {})", first.key.line);
                return Err(key.error(self.file, message));
            }
            let node = self.node(depth)?.unwrap_or_default();
            entries.insert(name.to_owned(), Entry { key: key.position, node });
        }
        Ok(Value::Map(entries))
    }

    fn copy(&mut self, anchor: usize, depth: usize, position: &Position) -> Result<Value, YamlError> {
        let Some((size, height)) = self.anchors.get(&anchor).map(Node::measure) else {
            return Err(YamlError::new(self.file, position, "an alias cannot be part of the value that it names"));
        };
        self.check_depth(depth + height, position)?;
        self.charge(size, position)?;
        Ok(self.anchors[&anchor].value.clone())
    }

    fn charge(&mut self, size: usize, position: &Position) -> Result<(), YamlError> {
        self.aliased += size;
        if self.aliased <= MAX_ALIASED_BYTES {
            return Ok(());
        }
        Err(YamlError::new(self.file, position, format!("aliases expand to more than {} MiB", MAX_ALIASED_BYTES >> 20)))
    }

    fn check_depth(&self, depth: usize, position: &Position) -> Result<(), YamlError> {
        if depth <= MAX_DEPTH {
            return Ok(());
        }
        Err(YamlError::new(self.file, position, format!("values are nested more than {MAX_DEPTH} levels deep")))
    }

    fn position(&self, span: Span) -> Position {
        let offset = |marker: Marker| marker.byte_offset().unwrap_or_default() + self.skipped;
        Position { line: span.start.line(), column: span.start.col() + 1, bytes: offset(span.start)..offset(span.end) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        parse(Path::new("a.yaml"), text).unwrap_err().to_string()
    }

    #[test]
    fn scalars_stay_as_typed_and_know_their_place() {
        let text = "\u{feff}# é\r\nversion: 1.10\r\nids: &ids [007, 'true', True]\r\ncopy: *ids\r\nnone:\r\ntext: |\r\n  a\r\n  b\r\n";
        let root = parse(Path::new("a.yaml"), text).unwrap();
        let version = root.get("version").unwrap();
        assert_eq!((version.as_str(), version.position.line, version.position.column), (Some("1.10"), 2, 10));
        assert_eq!(&text[version.position.bytes.clone()], "1.10");
        let items = root.get("copy").unwrap().as_list().unwrap();
        assert_eq!((items[0].as_str(), items[1].as_bool(), items[2].as_bool()), (Some("007"), None, Some(true)));
        assert!(root.get("none").unwrap().is_null());
        assert_eq!(root.get("text").unwrap().as_str(), Some("a\nb\n"));
        assert!(parse(Path::new("a.yaml"), "# nothing\n").unwrap().is_null());
    }

    #[test]
    fn faults_name_their_place() {
        assert_eq!(refusal("a: 1\nb: 2\na: 3"), "a.yaml:3:1: the key \"a\" is given twice (first in line 1)");
        assert_eq!(refusal("a: 1\n---\nb: 2"), "a.yaml:3:1: a second YAML document is not allowed");
        assert_eq!(refusal("a: {{id}: b}"), "a.yaml:1:5: a key must be text, found a mapping");
        assert!(refusal("a: 1\n b: 2").starts_with("a.yaml:2:"));
        for text in ["a: {id} is next", "a: Look at {id}: it is next"] {
            assert!(refusal(text).ends_with("needs quotes)"), "{}", refusal(text));
        }
        assert!(refusal("a:\u{a0}1\nb: 2").contains("line 1 has a no-break space"));
        assert!(refusal("a: &a [*a]").starts_with("a.yaml:1:8: "));
    }

    #[test]
    fn size_nesting_and_aliases_are_limited() {
        assert_eq!(refusal(&"#".repeat(MAX_BYTES + 1)), "a.yaml: the file is larger than 8 MiB");
        assert!(refusal(&format!("{}x", "- ".repeat(100))).contains("more than 64 levels"));
        assert!(refusal(&"[".repeat(1000)).contains("more than 64 levels"));
        let levels = (1..20).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
        assert!(refusal(&format!("a0: &a0 x\n{}", levels.collect::<String>())).contains("aliases expand"));
    }

    #[test]
    fn state_files_round_trip() {
        let state = IndexMap::from([("pid".to_owned(), "007".to_owned()), ("text".to_owned(), "a: b\n#".to_owned())]);
        let read: IndexMap<String, String> = from_str(Path::new("s.yaml"), &to_string(&state).unwrap()).unwrap();
        assert_eq!(read, state);
        assert_eq!(from_str::<Vec<u8>>(Path::new("s.yaml"), "- 1\n- x").unwrap_err().position.line, 2);
    }
}
