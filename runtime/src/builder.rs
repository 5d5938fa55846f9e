//! The options of a runtime.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::host::{Body, HostFunction, read_arguments};
use crate::{Arguments, Caller, HostError, Level, Runtime, Warning};

/// Collects the limits, functions and modules of a [`Runtime`].
#[must_use]
pub struct Builder(Settings);

type ConsoleSink = Box<dyn Fn(&Caller, Level, &str) + Send + Sync>;
type WarningSink = Box<dyn Fn(&Caller, Warning) + Send + Sync>;

/// What all isolates of one runtime share.
pub(crate) struct Settings {
    pub(crate) timeout: Duration,
    pub(crate) memory_limit: usize,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) functions: Vec<HostFunction>,
    pub(crate) modules: Arc<BTreeMap<String, String>>,
    pub(crate) console: ConsoleSink,
    pub(crate) warnings: WarningSink,
    pub(crate) executor: Option<tokio::runtime::Handle>,
    pub(crate) files: Arc<Mutex<BTreeSet<PathBuf>>>,
}

/// V8 ends the process when its heap cannot even hold the snapshot.
const SMALLEST_MEMORY_LIMIT: usize = 16 << 20;

/// Long enough to mean "never", short enough to add to any clock reading.
pub(crate) const LONGEST_TIMEOUT: Duration = Duration::from_secs(u32::MAX as u64);

impl Builder {
    pub(crate) fn new() -> Self {
        Self(Settings {
            timeout: Duration::from_secs(240),
            memory_limit: 1 << 30,
            cache_dir: None,
            functions: Vec::new(),
            modules: Arc::default(),
            console: Box::new(|_, level, text| match level {
                Level::Info => tracing::info!(target: "script", "{text}"),
                Level::Warning => tracing::warn!(target: "script", "{text}"),
                Level::Error => tracing::error!(target: "script", "{text}"),
            }),
            warnings: Box::new(|_, warning| tracing::warn!(target: "script", "{}", warning.report())),
            executor: None,
            files: Arc::default(),
        })
    }

    /// The time limit of loading a module and of each call, and the longest that code outside any call may hold
    /// the thread. The default is 240 seconds.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.0.timeout = limit.min(LONGEST_TIMEOUT);
        self
    }

    /// The bytes that the heap and all buffers may hold together. The default is 1 GiB, and the least 16 MiB.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.0.memory_limit = bytes.max(SMALLEST_MEMORY_LIMIT);
        self
    }

    /// Keeps the compiled form of modules in this folder, so that later runs load them faster. Off by default.
    ///
    /// The folder is made if need be, is held to 128 MiB, and may be shared by processes or deleted at any time. One
    /// that others can write to is not used.
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.cache_dir = Some(folder.into());
        self
    }

    /// Exports a function from the module `"ase:host"`. It runs on the script's thread, so it should be quick.
    ///
    /// An argument that the script leaves out reads as `null`, which fits an `Option`.
    pub fn function<A, R>(
        self,
        name: &str,
        function: impl Fn(Caller, A) -> Result<R, HostError> + Send + Sync + 'static,
    ) -> Self
    where
        A: Arguments + DeserializeOwned,
        R: Serialize + Send + 'static,
    {
        let subject = name.to_owned();
        let body = Body::Sync(Arc::new(move |caller, arguments| {
            Ok(Box::new(function(caller, read_arguments(&subject, arguments)?)?))
        }));
        self.export(name, A::COUNT, body)
    }

    /// Exports a function that returns a promise from the module `"ase:host"`.
    ///
    /// The future is spawned on the Tokio runtime in which [`build`](Self::build) is called, where no script can
    /// hold it up; without one, on the script's thread. On the former it runs to its end even when the script is
    /// gone, so long work should watch [`Caller::cancellation`].
    pub fn async_function<A, R, F>(self, name: &str, function: impl Fn(Caller, A) -> F + Send + Sync + 'static) -> Self
    where
        A: Arguments + DeserializeOwned,
        R: Serialize + Send + 'static,
        F: Future<Output = Result<R, HostError>> + Send + 'static,
    {
        let shared = Arc::new((name.to_owned(), function));
        let body = Body::Async(Arc::new(move |caller, arguments| {
            let shared = shared.clone();
            Box::pin(async move {
                let (name, function) = &*shared;
                let pending = function(caller, read_arguments(name, arguments)?);
                Ok(Box::new(pending.await?) as _)
            })
        }));
        self.export(name, A::COUNT, body)
    }

    /// Provides an ES module, written in JavaScript, that scripts can `import` or `require` as `specifier`.
    /// It wins over an installed package of that name.
    pub fn module(mut self, specifier: &str, source: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0.modules).insert(specifier.into(), source.into());
        self
    }

    /// Receives what scripts write to `console`, one message at a time. By default it goes to `tracing`.
    pub fn console(mut self, sink: impl Fn(&Caller, Level, &str) + Send + Sync + 'static) -> Self {
        self.0.console = Box::new(sink);
        self
    }

    /// Receives the faults that fail no call. By default they go to `tracing`.
    pub fn warnings(mut self, sink: impl Fn(&Caller, Warning) + Send + Sync + 'static) -> Self {
        self.0.warnings = Box::new(sink);
        self
    }

    /// Makes the runtime. Its isolate starts in the background, so this returns at once.
    pub fn build(mut self) -> Runtime {
        self.0.executor = tokio::runtime::Handle::try_current().ok();
        let mut source = String::from("const functions = globalThis[Symbol.for('ase:host')];");
        for (index, function) in self.0.functions.iter().enumerate() {
            source +=
                &format!("const f{index} = functions[{index}]; export {{ f{index} as {} }};", json!(function.name));
        }
        Runtime::start(self.module("ase:host", source).0)
    }

    fn export(mut self, name: &str, arity: usize, body: Body) -> Self {
        self.0.functions.retain(|function| function.name != name);
        self.0.functions.push(HostFunction { name: name.into(), arity, body });
        self
    }
}
