//! Why a module cannot be loaded, in Node's terms, and where in the user's files.

use std::path::{Path, PathBuf};

use deno_core::url::Url;
use deno_error::JsErrorBox;
use node_resolver::errors::{NodeJsErrorCode, NodeResolveError, PackageJsonLoadError};

use super::Loader;
use super::source::{self, Position, SyntaxError};

/// The details of a failed load, which the exception that a script sees has lost.
#[derive(Clone)]
pub struct LoadFailure {
    /// The class of the error, such as `SyntaxError`.
    pub name: String,
    /// The message, as the exception has it.
    pub message: String,
    pub file: PathBuf,
    pub position: Position,
}

/// The error that Node.js throws for the same mistake.
pub(crate) struct ImportError {
    pub(crate) name: &'static str,
    pub(crate) code: Option<&'static str>,
    pub(crate) message: String,
}

impl ImportError {
    pub(crate) fn new(name: &'static str, code: &'static str, message: String) -> Self {
        Self { name, code: Some(code), message }
    }

    pub(super) fn unreadable(path: &Path, error: &std::io::Error) -> Self {
        let code = (error.kind() == std::io::ErrorKind::NotFound).then_some("ERR_MODULE_NOT_FOUND");
        Self { name: "Error", code, message: format!("Cannot read {}: {error}", path.display()) }
    }

    fn of_resolver(code: NodeJsErrorCode, message: &str) -> Self {
        use NodeJsErrorCode::*;
        let name = match code {
            ERR_INVALID_MODULE_SPECIFIER | ERR_PACKAGE_IMPORT_NOT_DEFINED | ERR_INVALID_FILE_URL_PATH => "TypeError",
            _ => "Error",
        };
        Self::new(name, code.as_str(), message.replace(&format!("[{code}] "), ""))
    }
}

impl From<NodeResolveError> for ImportError {
    fn from(error: NodeResolveError) -> Self {
        Self::of_resolver(error.maybe_code().unwrap_or(NodeJsErrorCode::ERR_MODULE_NOT_FOUND), &error.to_string())
    }
}

impl From<PackageJsonLoadError> for ImportError {
    fn from(error: PackageJsonLoadError) -> Self {
        Self::of_resolver(NodeJsErrorCode::ERR_INVALID_PACKAGE_CONFIG, &error.to_string())
    }
}

impl From<ImportError> for JsErrorBox {
    fn from(error: ImportError) -> Self {
        Self::new(error.name, error.message)
    }
}

impl Loader {
    /// The latest failure that has a place in a file, if `message` is about it.
    pub fn failure_behind(&self, message: &str) -> Option<LoadFailure> {
        self.last_failure.borrow().clone().filter(|failure| message.contains(&failure.message))
    }

    pub(super) fn syntax_error(&self, file: &Path, SyntaxError { message, position }: SyntaxError) -> ImportError {
        let code = source::is_typescript(file).then_some("ERR_INVALID_TYPESCRIPT_SYNTAX");
        let error = ImportError { name: "SyntaxError", code, message };
        self.remember(&error, file, position.unwrap_or(Position { line: 1, column: 1 }));
        error
    }

    /// V8 knows an import's place only in the compiled text, so the first quoted mention of the specifier is taken.
    pub(super) fn remember_import(&self, error: &ImportError, specifier: &str, referrer: &str) {
        if let Some(file) = Url::parse(referrer).ok().and_then(|url| url.to_file_path().ok())
            && let Ok(text) = source::read(&file)
            && let Some(offset) = ['"', '\''].iter().filter_map(|q| text.find(&format!("{q}{specifier}{q}"))).min()
        {
            self.remember(error, &file, Position::of(&text, offset));
        }
    }

    fn remember(&self, error: &ImportError, file: &Path, position: Position) {
        let (name, message) = (error.name.into(), error.message.clone());
        self.last_failure.replace(Some(LoadFailure { name, message, file: file.into(), position }));
    }
}
