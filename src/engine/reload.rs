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

/// The files of a definition as they were last loaded. It outlives a reload, which waits for the running jobs, so
/// that an edit in that time is not missed.
#[derive(Default)]
pub(super) struct Watcher {
    seen: Versions,
}

type Versions = BTreeMap<PathBuf, Option<(u64, u64, SystemTime)>>;

impl Watcher {
    /// From now on watches the files of these definitions, and no others.
    pub(super) fn follow(&mut self, definitions: &[&Definition]) {
        let files = definitions.iter().flat_map(|definition| &definition.files);
        let mut versions = versions(files.filter(|file| !file.iter().any(|folder| folder == "node_modules")));
        for (file, version) in &mut versions {
            *version = self.seen.remove(file).unwrap_or(*version);
        }
        self.seen = versions;
    }

    /// Waits for an edit that loads, and returns the options with it.
    pub(super) async fn next(&mut self, options: &AgentOptions, log: &Log) -> AgentOptions {
        if options.reload.is_none() {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(POLL).await;
            if let Some(options) = self.edited(options, log).await {
                return options;
            }
        }
    }

    /// The options with the definition loaded again, if it was edited. An edit that does not load is reported.
    pub(super) async fn edited(&mut self, options: &AgentOptions, log: &Log) -> Option<AgentOptions> {
        let now = versions(self.seen.keys());
        let loaded = options.reload.as_ref().filter(|_| now != self.seen)?.load().await;
        // An edit during the load is not in its result.
        if versions(self.seen.keys()) != now {
            return None;
        }
        self.seen = now;
        match loaded {
            Ok((definition, tool)) => {
                // The present definition stays if the new one does not start.
                self.follow(&[&options.definition, &definition]);
                let mut options = options.clone();
                (options.definition, options.tool) = (definition, tool);
                Some(options)
            }
            Err(error) => {
                self.widen(&options.definition);
                log.error(format!("the changed definition does not load, so the last good one stays:\n{error}"));
                None
            }
        }
    }

    /// A fault may be in a file that the good definition did not use, or in one that is yet to be written.
    fn widen(&mut self, good: &Definition) {
        let own = good.files.iter().filter(|file| self.seen.contains_key(*file));
        for folder in own.filter_map(|file| file.parent()).collect::<BTreeSet<_>>() {
            let siblings = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            let files: Vec<_> = siblings.filter(|sibling| sibling.is_file()).chain([folder.to_owned()]).collect();
            for (file, version) in versions(files.iter()) {
                self.seen.entry(file).or_insert(version);
            }
        }
    }
}

fn versions<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Versions {
    let version = |file: &PathBuf| {
        let metadata = file.metadata().ok()?;
        Some((metadata.ino(), metadata.len(), metadata.modified().ok()?))
    };
    files.map(|file| (file.clone(), version(file))).collect()
}
