//! Noticing that the files of a definition changed, and loading it again.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use super::AgentOptions;
use crate::definition::Definition;
use crate::log::Log;
use crate::task::Lifecycle;
use crate::tool::Tool;

/// The few files are polled, which sees every way in which editors save, also through symbolic links.
const POLL: Duration = Duration::from_millis(300);

/// Loads an agent's definition again.
#[async_trait]
pub trait Reload: Send + Sync {
    /// The definition as its files now have it and the tool for it, or what is wrong with it.
    async fn load(&self) -> Result<(Definition, Arc<dyn Tool>), Box<dyn Error + Send + Sync>>;

    /// Learns that the agent now works by a definition that was loaded, which may be long after and need not happen.
    fn taken_up(&self, _definition: &Definition, _lifecycle: Lifecycle) {}
}

/// Waits for an edit that loads, and returns the options with it. Those that do not load are reported.
pub(super) async fn next(options: &AgentOptions, log: &Log) -> AgentOptions {
    let Some(reload) = &options.reload else { return std::future::pending().await };
    let is_own = |file: &&PathBuf| !file.iter().any(|folder| folder == "node_modules");
    let mut files: BTreeSet<_> = options.definition.files.iter().filter(is_own).cloned().collect();
    let mut seen = versions(&files);
    loop {
        tokio::time::sleep(POLL).await;
        let now = versions(&files);
        if now == seen {
            continue;
        }
        match reload.load().await {
            // An edit during the load is not in its result.
            Ok(_) if versions(&files) != now => continue,
            Ok((definition, tool)) => {
                let mut options = options.clone();
                (options.definition, options.tool) = (definition, tool);
                return options;
            }
            Err(error) => {
                log.error(format!("the changed definition does not load, so the last good one stays:\n{error}"))
            }
        }
        // The fault may be in a file that the good definition did not use, or in one that is yet to be written.
        let folders: BTreeSet<_> = files.iter().filter_map(|file| file.parent()).map(PathBuf::from).collect();
        let folders = folders
            .into_iter()
            .filter(|folder| options.definition.files.iter().any(|file| file.parent() == Some(folder)));
        for folder in folders {
            let siblings = std::fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
            files.extend(siblings.filter(|sibling| sibling.is_file()).chain([folder]));
        }
        seen = versions(&files);
        seen.extend(now);
    }
}

fn versions(files: &BTreeSet<PathBuf>) -> BTreeMap<PathBuf, Option<(u64, u64, SystemTime)>> {
    let version = |file: &PathBuf| {
        let metadata = file.metadata().ok()?;
        Some((metadata.ino(), metadata.len(), metadata.modified().ok()?))
    };
    files.iter().map(|file| (file.clone(), version(file))).collect()
}
