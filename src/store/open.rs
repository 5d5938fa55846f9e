//! Opens the store that a URL names.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{LocalStore, ManagedStore, Settings, StoreError};
use crate::Environment;
use crate::setting::Setting;

/// What opening a store needs besides its URL.
#[derive(Clone, Debug)]
pub struct OpenOptions {
    /// What a relative `ase:<path>` starts from.
    pub root: PathBuf,
    /// The project's id, model and id scheme.
    pub settings: Settings,
    /// Whether the id was configured. A store that holds many projects is not opened by a guessed one.
    pub is_project_explicit: bool,
    /// The configured `project.task.store.token`.
    pub token: Option<Setting<String>>,
    /// The URLs in the user's own configuration. Their hosts may be sent the user's secrets.
    pub trusted_urls: Vec<Setting<String>>,
    /// The user's configuration directory.
    pub config_dir: PathBuf,
    /// Where tokens and passwords are looked up.
    pub environment: Environment,
}

/// Opens `ase:<path>`, `ase://…`, `ases://…` or `postgres://…`.
pub async fn open(url: &Setting<String>, options: &OpenOptions) -> Result<Arc<dyn ManagedStore>, StoreError> {
    let (scheme, rest) = url.value.split_once(':').unwrap_or_default();
    match scheme {
        "ase" if !rest.starts_with("//") && !rest.is_empty() => open_local(url, Path::new(rest), options),
        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => super::postgres::open(url, options).await,
        #[cfg(not(feature = "postgres"))]
        "postgres" | "postgresql" => Err(refusal(url, "this program was built without the feature \"postgres\"")),
        #[cfg(feature = "net")]
        "ase" | "ases" if rest.starts_with("//") => super::remote::open(url, options),
        #[cfg(not(feature = "net"))]
        "ase" | "ases" if rest.starts_with("//") => {
            Err(refusal(url, "this program was built without the feature \"net\""))
        }
        _ if matches!(scheme.split('+').next(), Some("github" | "gitlab" | "gitea")) => Err(refusal(
            url,
            "issue trackers are not supported as task stores; run the task store server of @rse/ase in front of the \
             tracker, and use its ase:// URL",
        )),
        _ => Err(refusal(
            url,
            "expected a task store URL: ase:<path>, ase://<host>:<port>, ases://<host>:<port> or postgres://…",
        )),
    }
}

/// An error that says where the URL is from. It does not quote the URL, which can hold a secret.
pub(super) fn refusal(url: &Setting<String>, reason: impl fmt::Display) -> StoreError {
    StoreError::Invalid(format!("{}: {reason}", url.origin))
}

fn open_local(url: &Setting<String>, path: &Path, options: &OpenOptions) -> Result<Arc<dyn ManagedStore>, StoreError> {
    let store = LocalStore::configured(options.root.join(path), options.settings.clone());
    if !url.scope.is_trusted() && !resolve(store.dir()).starts_with(resolve(&options.root)) {
        let reason = format!(
            "the task store {} lies outside the project; only the user's own configuration may name such a one",
            store.dir().display()
        );
        return Err(refusal(url, reason));
    }
    Ok(Arc::new(store))
}

/// Resolves the symbolic links in the part of a path that exists.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let resolved = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned())
}
