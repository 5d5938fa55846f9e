//! Definitions: how they are found, merged and checked, and what helps to write them.

mod builtin_hooks;
mod commands;
mod editors;
mod kinds;
mod layers;
mod refusals;
mod scripts;

use std::path::Path;

use ase_host::definition::{Definition, DefinitionError, Kinds, LoadOptions, Overrides};
use serde_json::Value;

/// Loads what `ase agent <line>` would, where the line is a kind and its definition options. `dir` is the project.
fn load(dir: &Path, line: &str) -> Result<Definition, DefinitionError> {
    let words = shlex::split(line).unwrap();
    let kinds = Kinds::discover(Some(dir), None);
    let kind = kinds.get(&words[0]).unwrap();
    let command = clap::Command::new("ase").arg(clap::Arg::new("name").short('n')).args(kind.arguments());
    let matches = command.try_get_matches_from(&words).unwrap();
    let source = kind.source(&matches);
    let (name, overrides) = (matches.get_one("name").cloned(), Overrides::from_matches(&matches));
    block_on(Definition::load(&source, &LoadOptions { name, dir: dir.into(), overrides, kinds, ..Default::default() }))
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// A project with these files in `.ase/agents`.
fn project(files: &[(&str, &str)]) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = dir.path().join(".ase/agents").join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    dir
}

/// One line for each fault, or none if the definition is valid.
fn faults(dir: &Path, line: &str) -> Vec<String> {
    load(dir, line).err().iter().flat_map(DefinitionError::faults).map(ToString::to_string).collect()
}

/// The resolved value of a key, or null.
fn value(definition: &Definition, key: &str) -> Value {
    definition.resolved().iter().find(|resolved| resolved.key == key).map_or(Value::Null, |found| found.value.clone())
}

fn origin(definition: &Definition, key: &str) -> String {
    definition.resolved().iter().find(|resolved| resolved.key == key).unwrap().origin.to_string()
}
