//! Definitions written in TypeScript or JavaScript, and their hooks. The other half is the folder `js/`.
//!
//! The definition loader makes one [`ScriptHost`] per agent and loads each script file of a chain of base
//! definitions with it. All share one isolate, which starts with the first of them.

mod calls;
mod functions;
mod mirror;
mod rests;
mod scopes;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ase_runtime::{Error, Location, Runtime, SourceKeys};
use serde::Deserialize;
use serde_json::Value;

use self::calls::ScriptHooks;
use self::scopes::Scopes;
use super::{Hook, Hooks};

/// What a script may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScriptLimits {
    /// How long loading a file may take, and how long code outside any hook may hold the script's thread.
    pub time: Duration,
    /// The bytes of the heap and all buffers together.
    pub memory: usize,
}

/// Runs the definition files of one agent.
pub(crate) struct ScriptHost {
    limits: ScriptLimits,
    cache_dir: Option<PathBuf>,
    scopes: Arc<Scopes>,
    runtime: OnceLock<Runtime>,
}

/// What a definition file exports.
pub(crate) struct LoadedScript {
    /// The definition object, less `hooks`.
    pub(crate) options: Value,
    pub(crate) hooks: Arc<dyn Hooks>,
    /// The keys of `hooks`, with those that name no hook.
    pub(crate) hook_names: Vec<String>,
    /// What is wrong with the values that are no data, and with the hooks that are no functions.
    pub(crate) faults: Vec<ScriptError>,
    source: Arc<Source>,
}

/// Why a definition file was refused.
#[derive(Debug)]
pub(crate) struct ScriptError {
    pub(crate) message: String,
    /// The place, which can be in an imported file.
    pub(crate) location: Option<Location>,
    /// The frames of what was thrown, one to a line.
    pub(crate) stack: Option<String>,
}

/// A definition file, with the places of its keys.
struct Source {
    file: PathBuf,
    url: String,
    keys: OnceLock<SourceKeys>,
}

const BRIDGE: &str = "ase:hooks";
const PACKAGE: &str = include_str!("../../../js/package.js");
const MODULES: [(&str, &str); 6] = [
    (BRIDGE, include_str!("../../../js/hooks.js")),
    ("ase:hooks/context", include_str!("../../../js/context.js")),
    ("ase:hooks/results", include_str!("../../../js/results.js")),
    ("ase:hooks/tasks", include_str!("../../../js/tasks.js")),
    ("@rse/ase", PACKAGE),
    ("ase-host-types", PACKAGE),
];

impl Default for ScriptLimits {
    fn default() -> Self {
        Self { time: Duration::from_secs(240), memory: 1 << 30 }
    }
}

impl ScriptHost {
    pub(crate) fn new(limits: ScriptLimits, cache_dir: Option<PathBuf>) -> Self {
        Self { limits, cache_dir, scopes: Arc::default(), runtime: OnceLock::new() }
    }

    /// Runs the file, and its default export if that is a function.
    pub(crate) async fn load(&self, file: &Path) -> Result<LoadedScript, ScriptError> {
        #[derive(Deserialize)]
        struct Fault {
            fault: String,
            key: Vec<String>,
        }

        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Loaded {
            Definition { options: Value, hooks: Vec<String>, faults: Vec<Fault> },
            Refused(Fault),
        }

        let source = Arc::new(Source { file: file.into(), url: ase_runtime::file_url(file)?, keys: OnceLock::new() });
        let refuse = |Fault { fault, key }| ScriptError { message: fault, location: source.locate(&key), stack: None };
        let runtime = self.runtime.get_or_init(|| self.start());
        // The places of the keys are needed next, and this thread has nothing to do while the isolate starts.
        source.keys();
        let bridge = runtime.import(BRIDGE).await?;
        let (options, names, faults): (_, _, Vec<_>) =
            match bridge.call("load", (source.url.clone(),)).repeat_on_restart().await? {
                Loaded::Definition { options, hooks, faults } => {
                    (options, hooks, faults.into_iter().map(refuse).collect())
                }
                Loaded::Refused(fault) => return Err(refuse(fault)),
            };
        if faults.is_empty() {
            bridge.call::<()>("requireHooks", (source.url.clone(), names.clone())).repeat_on_restart().await?;
        }
        let defined = Hook::ALL.iter().copied().filter(|hook| names.iter().any(|name| name == hook.name()));
        let hooks = ScriptHooks::new(bridge, self.scopes.clone(), source.clone(), defined.collect());
        Ok(LoadedScript { options, hooks: Arc::new(hooks), hook_names: names, faults, source })
    }

    /// The files that were loaded or tried, imports included.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        self.runtime.get().map(Runtime::loaded_files).unwrap_or_default()
    }

    fn start(&self) -> Runtime {
        let builder = Runtime::builder().timeout(self.limits.time).memory_limit(self.limits.memory);
        let builder = self.cache_dir.iter().fold(builder, |builder, folder| builder.cache_dir(folder));
        let builder = MODULES.iter().fold(builder, |builder, (name, source)| builder.module(name, *source));
        functions::add(builder, &self.scopes).build()
    }
}

impl LoadedScript {
    /// Where a key such as `["state", "incoming"]` is written, if that can be told.
    pub(crate) fn locate(&self, key: &[impl AsRef<str>]) -> Option<Location> {
        self.source.locate(key)
    }
}

impl Source {
    fn locate(&self, key: &[impl AsRef<str>]) -> Option<Location> {
        self.keys().locate(key)
    }

    fn keys(&self) -> &SourceKeys {
        self.keys.get_or_init(|| SourceKeys::read(&self.file))
    }
}

impl From<Error> for ScriptError {
    fn from(error: Error) -> Self {
        let (message, frames) = match &error {
            Error::Thrown(exception) => (error.to_string(), &exception.stack[..]),
            Error::Value(problem) => (problem.replacen("result.options", "definition", 1), &[][..]),
            Error::Read { .. } | Error::Engine(_) => (error.to_string(), &[][..]),
            _ => (format!("the script {error}"), &[][..]),
        };
        let stack = frames.iter().map(|frame| format!("    at {frame}")).reduce(|all, line| format!("{all}\n{line}"));
        Self { message, location: error.location().cloned(), stack }
    }
}
