//! The configuration files of a project, and the value that wins for a key.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{ProjectError, Scope, Setting};
use crate::files::existing;
use crate::yaml::{self, Node, YamlError};

/// The files that exist, weakest first.
pub(super) struct Layers {
    layers: Vec<Layer>,
    /// The keys that were looked up, which are thereby the known ones.
    known: RefCell<BTreeSet<String>>,
}

struct Layer {
    file: PathBuf,
    scope: Scope,
    root: Node,
}

impl Layers {
    pub(super) fn read(files: Vec<(PathBuf, Scope)>) -> Result<Self, ProjectError> {
        let mut layers = Vec::new();
        for (file, scope) in files {
            if let Some(text) = read_file(&file)? {
                layers.push(Layer { root: yaml::parse(&file, &text)?, file, scope });
            }
        }
        Ok(Self { layers, known: RefCell::default() })
    }

    /// The values that the files give a key, strongest first. `parse` is handed the text and the file's directory.
    pub(super) fn all<T>(
        &self,
        key: &str,
        parse: impl Fn(&str, &Path) -> Result<T, String>,
    ) -> Result<Vec<Setting<T>>, ProjectError> {
        self.known.borrow_mut().insert(key.to_owned());
        let mut settings = Vec::new();
        for layer in self.layers.iter().rev() {
            let Some(node) = layer.find(key)? else { continue };
            let origin = node.error(&layer.file, key).to_string();
            let text = node.as_str().ok_or_else(|| format!("expected a single value, found {}", node.describe()));
            let value = text.and_then(|text| parse(text.trim(), layer.file.parent().unwrap_or(&layer.file)));
            let value = value.map_err(|reason| ProjectError(format!("{origin}: {reason}")))?;
            settings.push(Setting { value, scope: layer.scope, origin });
        }
        Ok(settings)
    }

    pub(super) fn get<T>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<Setting<T>>, ProjectError> {
        Ok(self.all(key, |text, _| parse(text))?.into_iter().next())
    }

    /// Refuses a key that is nearly one of those looked up. Other keys belong to other tools that share the files.
    pub(super) fn refuse_misspellings(&self) -> Result<(), ProjectError> {
        let known = self.known.borrow();
        let paths =
            known.iter().flat_map(|key| key.match_indices('.').map(|(end, _)| &key[..end]).chain([key.as_str()]));
        let paths: BTreeSet<_> = paths.collect();
        Ok(self.layers.iter().try_for_each(|layer| layer.check(&layer.root, "", &paths))?)
    }
}

/// The text of a configuration file, if it exists.
pub(super) fn read_file(file: &Path) -> Result<Option<String>, ProjectError> {
    match existing(yaml::read_text(file)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotADirectory => Ok(None),
        text => text.map_err(|error| ProjectError(format!("cannot read {}: {error}", file.display()))),
    }
}

impl Layer {
    /// The value of a dotted key, unless it is absent or empty.
    fn find(&self, key: &str) -> Result<Option<&Node>, YamlError> {
        let mut node = &self.root;
        for name in key.split('.') {
            if node.as_map().is_none() && !node.is_null() {
                // The value is not shown: it may be a token that was put one level too high.
                return Err(node.error(&self.file, format!("expected a mapping with keys such as \"{name}\"")));
            }
            let Some(inner) = node.get(name) else { return Ok(None) };
            node = inner;
        }
        Ok(Some(node).filter(|node| !node.is_null() && node.as_str().is_none_or(|text| !text.trim().is_empty())))
    }

    fn check(&self, node: &Node, prefix: &str, known: &BTreeSet<&str>) -> Result<(), YamlError> {
        for (name, entry) in node.as_map().into_iter().flatten() {
            let path = format!("{prefix}{name}");
            if known.contains(path.as_str()) && !name.contains('.') {
                self.check(&entry.node, &format!("{path}."), known)?;
            } else if let Some(meant) = known.iter().find(|known| is_mistaken_for(known, prefix, name)) {
                let message = format!("unknown key {name:?}; did you mean {meant}, written as nested mappings?");
                return Err(YamlError::new(&self.file, &entry.key, message));
            }
        }
        Ok(())
    }
}

/// Whether `name`, found below `prefix`, is the known key with a slip in its spelling, dots or indentation.
fn is_mistaken_for(known: &str, prefix: &str, name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_misspelt = known.strip_prefix(prefix).is_some_and(|rest| {
        let slips = if rest.len() < 4 { 0 } else { 1 + rest.len() / 8 };
        name.len().abs_diff(rest.len()) <= slips && strsim::osa_distance(&name, rest) <= slips
    });
    let misplaced = ["project.task", "project.task.lifecycle", "project.task.idscheme", "project.task.store"];
    let is_ours = matches!(prefix, "" | "project.") || prefix.starts_with("project.task.");
    is_misspelt || (is_ours && misplaced.contains(&known) && known.rsplit('.').next() == Some(&name))
}
