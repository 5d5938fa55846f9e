//! `PROJECT.yaml`: the lifecycle model that the statuses in a directory belong to, and how ids are chosen there.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{Directory, failed};
use crate::files::{Access, existing, write_atomically};
use crate::store::{Registration, StoreError, locked};
use crate::task::Lifecycle;
use crate::yaml::{self, Node, YamlError};

pub(super) const FILE_NAME: &str = "PROJECT.yaml";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ProjectFile {
    /// The project that first wrote to the store. It is never compared.
    id: Option<String>,
    pub(super) registration: Registration,
}

impl Directory {
    /// The model of the store, if the configuration agrees with it.
    pub(super) fn lifecycle(&self) -> Result<Lifecycle, StoreError> {
        let registration = self.in_force(self.project_file()?.as_ref());
        self.disagreement(&registration).map_or(Ok(registration.lifecycle), Err)
    }

    /// What is registered, or will be by the first write. A configured id scheme outranks the registered one.
    pub(super) fn in_force(&self, file: Option<&ProjectFile>) -> Registration {
        let mut registration = file.map(|file| file.registration.clone()).unwrap_or_default();
        if let Some(settings) = &self.settings {
            registration.id_scheme = settings.id_scheme.clone();
            if file.is_none() {
                registration.lifecycle = settings.lifecycle;
            }
        }
        registration
    }

    pub(super) fn disagreement(&self, registration: &Registration) -> Option<StoreError> {
        let (configured, registered) = (self.settings.as_ref()?.lifecycle, registration.lifecycle);
        (configured != registered).then(|| {
            StoreError::Invalid(format!(
                "the tasks in {} follow the \"{registered}\" lifecycle model, but \"{configured}\" is configured; run \
                 \"ase task lifecycle {configured}\" to convert them, or \"ase task lifecycle {registered}\" to keep them",
                self.path.display()
            ))
        })
    }

    pub(super) fn project_file(&self) -> Result<Option<ProjectFile>, StoreError> {
        let path = self.project_path();
        let Some(text) = existing(yaml::read_text(&path)).map_err(failed("read", &path))? else { return Ok(None) };
        let mut known = locked(&self.registration);
        if known.as_ref().is_none_or(|(known_text, _)| *known_text != text) {
            let file = self.parse_project(&path, &text).map_err(|error| StoreError::Invalid(error.to_string()))?;
            *known = Some((text, file));
        }
        Ok(known.as_ref().map(|(_, file)| file.clone()))
    }

    /// Writes the registration if it is news. The caller holds the lock.
    pub(super) fn register(&self, old: Option<&ProjectFile>, new: &Registration) -> Result<(), StoreError> {
        if old.is_some_and(|old| old.registration == *new) {
            return Ok(());
        }
        let configured = self.settings.as_ref().map(|settings| settings.project.as_str()).filter(|id| !id.is_empty());
        let id = old.and_then(|old| old.id.as_deref()).or(configured);
        let mut text = id.map(|id| format!("id: {}\n", serde_json::Value::from(id))).unwrap_or_default();
        text += &format!("lifecycle: \"{}\"\nidscheme: \"{}\"\n", new.lifecycle, new.id_scheme);
        if new.sequence_mark > 0 {
            text += &format!("seqmark: {}\n", new.sequence_mark);
        }
        let path = self.project_path();
        write_atomically(&path, text.as_bytes(), Access::Usual).map_err(failed("write", &path))
    }

    pub(super) fn project_path(&self) -> PathBuf {
        self.path.join(FILE_NAME)
    }

    fn parse_project(&self, path: &Path, text: &str) -> Result<ProjectFile, YamlError> {
        let root = yaml::parse(path, text)?;
        if root.as_map().is_none() && !root.is_null() {
            return Err(root.error(path, format!("expected a mapping, found {}", root.describe())));
        }
        let defaults = self.in_force(None);
        let registration = Registration {
            lifecycle: value(path, &root, "lifecycle")?.unwrap_or(defaults.lifecycle),
            id_scheme: value(path, &root, "idscheme")?.unwrap_or(defaults.id_scheme),
            sequence_mark: value(path, &root, "seqmark")?.unwrap_or_default(),
        };
        Ok(ProjectFile { id: value(path, &root, "id")?, registration })
    }
}

fn value<T: FromStr<Err: std::fmt::Display>>(path: &Path, root: &Node, key: &str) -> Result<Option<T>, YamlError> {
    let Some(node) = root.get(key).filter(|node| !node.is_null()) else { return Ok(None) };
    let text =
        node.as_str().ok_or_else(|| node.error(path, format!("{key}: expected text, found {}", node.describe())))?;
    text.parse().map(Some).map_err(|error| node.error(path, format!("{key}: {error}")))
}
