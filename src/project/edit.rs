//! Sets one key in the project's configuration file, and leaves the rest of the text, comments too, as it is.

use std::path::{Path, PathBuf};

use super::layers::read_file;
use super::{Project, ProjectError};
use crate::files::{Access, DirectoryLock, write_atomically};
use crate::yaml::{self, Node};

/// A new text of the configuration file, which no one else edits until this is saved or dropped.
pub(crate) struct ConfigEdit {
    file: PathBuf,
    lock: DirectoryLock,
    text: String,
}

impl Project {
    /// Prepares to give a dotted key a value in the project's file.
    pub(crate) fn edit_config(&self, key: &str, value: &str) -> Result<ConfigEdit, ProjectError> {
        let file = self.config_file.canonicalize().unwrap_or_else(|_| self.config_file.clone());
        let lock = DirectoryLock::acquire(&file).map_err(|error| unwritable(&file, &error))?;
        let text = with_value(&file, &read_file(&file)?.unwrap_or_default(), key, value)?;
        Ok(ConfigEdit { file, lock, text })
    }
}

impl ConfigEdit {
    pub(crate) fn save(self) -> Result<(), ProjectError> {
        let written =
            self.lock.verify().and_then(|()| write_atomically(&self.file, self.text.as_bytes(), Access::Usual));
        written.map_err(|error| unwritable(&self.file, &error))
    }
}

fn unwritable(file: &Path, error: &std::io::Error) -> ProjectError {
    ProjectError(format!("cannot write {}: {error}", file.display()))
}

fn with_value(file: &Path, text: &str, key: &str, value: &str) -> Result<String, ProjectError> {
    let path: Vec<_> = key.split('.').collect();
    let is_plain = value.bytes().all(|byte| byte.is_ascii_lowercase());
    let scalar = if is_plain { value.to_owned() } else { serde_json::Value::from(value).to_string() };
    let edited = edit(text, &yaml::parse(file, text)?, &path, &scalar);
    // YAML has more ways to write a mapping than are worth knowing here, so the result is read back.
    let has_value = |edited: &String| {
        let root = yaml::parse(file, edited).unwrap_or_default();
        path.iter().try_fold(&root, |node, name| node.get(name)).and_then(Node::as_str) == Some(value)
    };
    edited.filter(has_value).ok_or_else(|| {
        ProjectError(format!("cannot edit {} as it is laid out; set {key} to {scalar} there by hand", file.display()))
    })
}

fn edit(text: &str, root: &Node, path: &[&str], scalar: &str) -> Option<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let splice = |start: usize, end: usize, new: &str| Some([text.get(..start)?, new, text.get(end..)?].concat());
    let nested = |names: &[&str], indent: usize| {
        let lines = names.iter().enumerate().map(|(depth, name)| format!("{:1$}{name}:", "", indent + 4 * depth));
        format!("{} {scalar}", lines.collect::<Vec<_>>().join(newline))
    };
    let (mut node, mut key, mut missing) = (root, None, path);
    while let Some(entry) = missing.first().and_then(|name| node.as_map()?.get(*name)) {
        (node, key, missing) = (&entry.node, Some(&entry.key), &missing[1..]);
    }
    let bytes = &node.position.bytes;
    match (node.as_map(), key) {
        (Some(_), _) if text.get(bytes.start..)?.starts_with('{') => {
            let entry = missing.iter().rev().fold(scalar.to_owned(), |inner, name| format!("{{ {name}: {inner} }}"));
            splice(bytes.start, bytes.start + 1, &format!("{},", entry.strip_suffix(" }")?))
        }
        (Some(entries), _) => {
            let first = &entries.first()?.1.key;
            let indent = first.column - 1;
            let start = first.bytes.start.checked_sub(indent)?;
            splice(start, start, &(nested(missing, indent) + newline))
        }
        (None, None) => {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
            Some([text, gap, &nested(missing, 0), newline].concat())
        }
        (None, Some(_)) if !node.is_null() => splice(bytes.start, bytes.end, scalar),
        (None, Some(key)) => {
            let start = key.bytes.end + text.get(key.bytes.end..)?.find(':')? + 1;
            let line = text[start..].lines().next().unwrap_or_default();
            let comment = line.find(" #").map_or("", |start| &line[start..]);
            let new = match missing {
                [] => format!(" {scalar}{comment}"),
                _ => [comment, newline, &nested(missing, key.column + 3)].concat(),
            };
            splice(start, start + line.len(), &new)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_key_changes() {
        let cases = [
            ("", "a:\n    b: new\n"),
            ("# note", "# note\na:\n    b: new\n"),
            ("a:\n  b: 'old' # why\nc: 1\n", "a:\n  b: new # why\nc: 1\n"),
            ("\u{feff}c: 1\r\n", "\u{feff}a:\r\n    b: new\r\nc: 1\r\n"),
            ("a:\n  c: 1\n", "a:\n  b: new\n  c: 1\n"),
            ("a: # later\nc: 1\n", "a: # later\n    b: new\nc: 1\n"),
            ("a:\n  b: ~\n", "a:\n  b: new\n"),
            ("a: { c: 1 }\n", "a: { b: new, c: 1 }\n"),
            ("{}", "{ a: { b: new },}"),
        ];
        for (before, after) in cases {
            assert_eq!(with_value(Path::new("c.yaml"), before, "a.b", "new").as_deref(), Ok(after));
        }
        assert_eq!(with_value(Path::new("c.yaml"), "", "a", "seq:#%d").as_deref(), Ok("a: \"seq:#%d\"\n"));
        assert!(with_value(Path::new("c.yaml"), "a: [1]\n", "a.b", "new").unwrap_err().0.contains("by hand"));
    }
}
