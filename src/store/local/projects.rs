//! Many projects in one directory, each a local store in a directory named after it.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;

use super::{LocalStore, failed};
use crate::files::existing;
use crate::store::{ManagedStore, Projects, Registration, StoreError, check_project_id};

/// The stores `<dir>/<project>/`.
pub struct LocalProjects {
    dir: PathBuf,
}

impl LocalProjects {
    /// The projects in this directory, which the first registration creates.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }
}

#[async_trait]
impl Projects for LocalProjects {
    async fn list(&self) -> Result<Vec<(String, Registration)>, StoreError> {
        let mut projects = Vec::new();
        for entry in existing(self.dir.read_dir()).map_err(failed("list", &self.dir))?.into_iter().flatten() {
            let entry = entry.map_err(failed("list", &self.dir))?;
            let id = entry.file_name().to_string_lossy().into_owned();
            if check_project_id(&id).is_ok() && entry.path().is_dir() {
                match LocalStore::new(entry.path()).0.project_file() {
                    Ok(file) => projects.extend(file.map(|file| (id, file.registration))),
                    Err(error) => tracing::warn!("project \"{id}\" is left out: {error}"),
                }
            }
        }
        projects.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(projects)
    }

    fn open(&self, project: &str) -> Result<Arc<dyn ManagedStore>, StoreError> {
        check_project_id(project).map_err(StoreError::Invalid)?;
        Ok(Arc::new(LocalStore::new(self.dir.join(project))))
    }
}
