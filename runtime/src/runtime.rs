//! The handle that outlives isolates: it starts one, and another when that is lost.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use ase_runtime_core::deno_core::parking_lot::Mutex;
use ase_runtime_core::deno_core::url::Url;
use serde_json::Value;

use crate::builder::Settings;
use crate::isolate::{Isolate, Outcome, Request};
use crate::{Builder, Error, Module};

/// One JavaScript world, on a thread of its own, whose timers and sockets keep running between calls.
///
/// Clones share it, and it ends when the last clone and the last of its [`Module`]s are dropped. Its futures work
/// on any executor.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

struct Shared {
    settings: Arc<Settings>,
    isolate: Mutex<Arc<Isolate>>,
    /// The calls that a new isolate makes before all others.
    setup: Mutex<Vec<Arc<Request>>>,
}

impl Runtime {
    /// A runtime with the default limits and no host functions.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Starts to describe a runtime.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// Begins what V8 does once in a process, in the background. A program that knows early that it will run a script
    /// gains up to a millisecond from this.
    ///
    /// That includes making `aws_lc_rs` the default provider of `rustls`, so install any other one first.
    pub fn warm_up() {
        // Without the thread, the first isolate does the work.
        let _ = std::thread::Builder::new().spawn(ase_runtime_core::prepare_process);
    }

    /// Loads and evaluates a TypeScript or JavaScript file, as `import()` does in Node.js: once per runtime.
    pub async fn load(&self, file: impl AsRef<Path>) -> Result<Module, Error> {
        self.import(&file_url(file.as_ref())?).await
    }

    /// Loads a module that is no file: one from [`Builder::module`], or a built-in such as `node:path`.
    pub async fn import(&self, specifier: &str) -> Result<Module, Error> {
        let module = Module::new(self.clone(), specifier);
        module.get::<()>("").await?;
        Ok(module)
    }

    /// Every source file that scripts have loaded so far, or tried to, in order of their paths.
    pub fn loaded_files(&self) -> Vec<PathBuf> {
        let files = self.0.settings.files.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        files.iter().cloned().collect()
    }

    pub(crate) fn start(settings: Settings) -> Self {
        let settings = Arc::new(settings);
        let isolate = Mutex::new(Isolate::start(settings.clone(), &[], None));
        Self(Arc::new(Shared { settings, isolate, setup: Mutex::default() }))
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// Makes the call, and once more if other code cost it its isolate.
    pub(crate) async fn perform(&self, request: &Arc<Request>) -> Result<Value, Error> {
        let mut outcome = self.isolate().perform(request).await;
        // A set-up that has just failed is left to the next call.
        if matches!(&outcome, Outcome::CutOff(cause) if !matches!(cause, Error::Restart(_))) {
            outcome = self.isolate().perform(request).await;
        }
        match outcome {
            Outcome::Finished(result) => result,
            Outcome::CutOff(cause @ (Error::Restart(_) | Error::Engine(_))) => Err(cause),
            Outcome::CutOff(cause) => Err(Error::CutOff(Box::new(cause))),
        }
    }

    pub(crate) fn add_setup(&self, request: Arc<Request>) {
        self.0.setup.lock().push(request);
    }

    /// A lost isolate is replaced only when it is needed, or a script that ends itself would restart for ever.
    fn isolate(&self) -> Arc<Isolate> {
        let mut isolate = self.0.isolate.lock();
        if isolate.is_over() {
            *isolate = Isolate::start(self.0.settings.clone(), &self.0.setup.lock(), Some(&isolate));
        }
        isolate.clone()
    }
}

impl Default for Runtime {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Runtime").finish_non_exhaustive()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.isolate.get_mut().close();
    }
}

/// The URL under which a script can `import()` the module that [`Runtime::load`] loads from this file.
pub fn file_url(file: &Path) -> Result<String, Error> {
    let url = file.canonicalize().and_then(|path| match Url::from_file_path(&path) {
        Ok(url) if !path.is_dir() => Ok(url.into()),
        _ => Err(io::ErrorKind::IsADirectory.into()),
    });
    url.map_err(|cause| Error::Read { path: file.into(), cause: Arc::new(cause) })
}
