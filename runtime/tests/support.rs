//! A folder of scripts, and a record of what they print and are warned about.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ase_runtime::{Builder, Error, Level, Module, Runtime, Warning};

/// A limit that a test means to reach.
pub const SHORT: Duration = Duration::from_millis(300);

pub struct Project {
    folder: tempfile::TempDir,
    pub printed: Arc<Mutex<Vec<(Level, String)>>>,
    pub warnings: Arc<Mutex<Vec<Warning>>>,
}

impl Project {
    /// Writes the files, given as pairs of a relative path and a text.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap(), printed: Arc::default(), warnings: Arc::default() };
        for (name, text) in files {
            std::fs::create_dir_all(project.path(name).parent().unwrap()).unwrap();
            std::fs::write(project.path(name), text).unwrap();
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    /// A builder whose sinks write to this project's records.
    pub fn builder(&self) -> Builder {
        let (printed, warnings) = (self.printed.clone(), self.warnings.clone());
        Runtime::builder()
            .timeout(Duration::from_secs(60))
            .console(move |_, level, text| printed.lock().unwrap().push((level, text.into())))
            .warnings(move |_, warning| warnings.lock().unwrap().push(warning))
    }

    /// Loads a file into a new runtime.
    pub async fn load(&self, name: &str) -> Result<Module, Error> {
        self.builder().build().load(self.path(name)).await
    }

    /// How often a script has printed this text.
    pub fn count_printed(&self, text: &str) -> usize {
        self.printed.lock().unwrap().iter().filter(|(_, line)| line == text).count()
    }
}

/// Loads one TypeScript module, `main.mts`, into a new runtime.
pub async fn script(source: &str) -> (Project, Module) {
    let project = Project::new(&[("main.mts", source)]);
    let module = project.load("main.mts").await.unwrap_or_else(|error| panic!("{}", error.report()));
    (project, module)
}

pub async fn until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "the condition never came true");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// The place of an error, as `name:line:column`.
pub fn place(error: &Error) -> String {
    let location = error.location().unwrap_or_else(|| panic!("{error:?} has no location"));
    format!("{}:{}:{}", location.file.file_name().unwrap().display(), location.line, location.column)
}
