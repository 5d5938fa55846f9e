//! Turns what a script exports into the located tree that a YAML file gives.

use std::path::Path;

use ase_runtime::Location;
use serde_json::Value as Json;

use super::fault::Problem;
use super::load::shown;
use super::{Fault, Origin};
use crate::hooks::Hook;
use crate::hooks::script::{LoadedScript, ScriptError};
use crate::yaml::{self, Entry, Node, Position, Value};

/// The options of a script as a tree. A value whose key cannot be found in the source stands where its parent does.
pub(super) fn tree(script: &LoadedScript) -> Node {
    node(script, &script.options, &mut Vec::new(), &Position::default())
}

/// Where the script spells a key, or else nowhere.
pub(super) fn position(script: &LoadedScript, key: &[&str]) -> Position {
    script.locate(key).as_ref().map(position_of).unwrap_or_default()
}

/// A fault for each key of `hooks` that names no hook.
pub(super) fn unknown_hooks(script: &LoadedScript, file: &Origin) -> impl Iterator<Item = Fault> {
    script.hook_names.iter().filter_map(|name| {
        let problem = Problem::choose("hook", name, Hook::ALL, |hook| hook.name()).err()?;
        Some(problem.at("hooks", &file.at(&position(script, &["hooks", name]))))
    })
}

/// The fault of a script that did not load. `file` is the script as a whole.
pub(super) fn fault(error: ScriptError, file: &Origin, current_dir: &Path) -> Fault {
    let origin = error.location.map_or_else(
        || file.clone(),
        |location| {
            let text = yaml::read_text(&location.file).unwrap_or_default();
            Origin::of_file(shown(&location.file, current_dir), text).at(&position_of(&location))
        },
    );
    Fault { details: error.stack, ..Problem::new(error.message).at("definition", &origin) }
}

fn node(script: &LoadedScript, value: &Json, path: &mut Vec<String>, parent: &Position) -> Node {
    let position = script.locate(path).as_ref().map_or_else(|| parent.clone(), position_of);
    let mut child = |key: String, value| {
        path.push(key);
        let child = node(script, value, path, &position);
        path.pop();
        child
    };
    let value = match value {
        Json::Null => Value::Null,
        Json::String(text) => Value::Scalar { text: text.clone(), plain: false },
        Json::Bool(_) | Json::Number(_) => Value::Scalar { text: value.to_string(), plain: true },
        Json::Array(items) => {
            Value::List((0..).zip(items).map(|(index, item)| child(format!("{index}"), item)).collect())
        }
        Json::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| (key.clone(), child(key.clone(), value)));
            Value::Map(entries.map(|(key, node)| (key, Entry { key: node.position.clone(), node })).collect())
        }
    };
    Node { position, value }
}

/// Scripts count columns in UTF-16 units, and definitions in characters.
fn position_of(location: &Location) -> Position {
    let units = location.source_line.as_deref().unwrap_or_default().encode_utf16();
    let before = units.take((location.column as usize).saturating_sub(1));
    Position { line: location.line as usize, column: char::decode_utf16(before).count() + 1, bytes: 0..0 }
}
