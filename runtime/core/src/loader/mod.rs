//! Loads modules by Node's rules, for `import` and for `require`.

mod commonjs;
mod resolve;
pub mod source;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use deno_ast::MediaType;
use deno_core::url::Url;
use deno_core::{
    FastString, ModuleLoadOptions, ModuleLoadReferrer, ModuleLoadResponse, ModuleLoader, ModuleSource,
    ModuleSourceCode, ModuleType, ResolutionKind, SourceCodeCacheInfo,
};
use deno_error::{JsErrorBox, JsErrorClass};
use deno_permissions::PermissionsContainer;
use node_resolver::ResolutionMode;
use node_resolver::errors::PackageJsonLoadError;
pub(crate) use resolve::NodeModules;
use resolve::{Format, Resolver};
use source::{Position, SyntaxError};

/// The module loader of one isolate.
pub struct Loader {
    pub(crate) resolver: Resolver,
    options: LoaderOptions,
    source_maps: RefCell<HashMap<String, String>>,
    last_failure: RefCell<Option<LoadFailure>>,
    /// Collects V8's code cache of the built-in modules. Only the build script turns it on.
    pub(crate) recorded: RefCell<Option<BTreeMap<String, Vec<u8>>>>,
}

/// What a [`Loader`] is handed.
#[derive(Default)]
pub struct LoaderOptions {
    /// The code cache of the built-in modules.
    pub code_cache: &'static [(&'static str, &'static [u8])],
    /// The embedder's JavaScript modules, by specifier. They win over installed packages.
    pub provided: Arc<BTreeMap<String, String>>,
    /// Receives the path of every file that the loader reads.
    pub files: Arc<Mutex<BTreeSet<PathBuf>>>,
}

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

const PROVIDED_SCHEME: &str = "provided";

impl Loader {
    pub fn new(options: LoaderOptions) -> Self {
        Self {
            resolver: Resolver::new(),
            options,
            source_maps: RefCell::default(),
            last_failure: RefCell::default(),
            recorded: RefCell::default(),
        }
    }

    /// The latest failure that has a place in a file, if `message` is about it.
    pub fn failure_behind(&self, message: &str) -> Option<LoadFailure> {
        self.last_failure.borrow().clone().filter(|failure| message.contains(&failure.message))
    }

    /// The specifiers of the embedder's modules, each with its URL.
    pub(crate) fn provided_urls(&self) -> impl Iterator<Item = (&str, String)> {
        self.options.provided.keys().map(|name| (name.as_str(), provided_url(name).into()))
    }

    fn module_source(&self, url: &Url) -> Result<(ModuleType, String), JsErrorBox> {
        if url.scheme() == PROVIDED_SCHEME
            && let Some((_, code)) = self.options.provided.iter().find(|(name, _)| provided_url(name) == *url)
        {
            return Ok((ModuleType::JavaScript, code.clone()));
        }
        let path = url.to_file_path().map_err(|()| JsErrorBox::generic(format!("Cannot load module {url}")))?;
        let code = self.read_javascript(url, &path)?;
        if source::extension(&path) == "json" {
            return Ok((ModuleType::Json, code));
        }
        let declared = self.resolver.declared_format(&path).map_err(JsErrorBox::from_err)?;
        if declared != Some(Format::Module) {
            let parsed =
                source::parse(url, &code, MediaType::JavaScript).map_err(|error| self.syntax_error(&path, error))?;
            if declared == Some(Format::CommonJs) || parsed.compute_is_script() {
                return Ok((ModuleType::JavaScript, self.commonjs_facade(&path, &parsed)));
            }
        }
        Ok((ModuleType::JavaScript, code))
    }

    fn read_javascript(&self, url: &Url, path: &Path) -> Result<String, JsErrorBox> {
        self.options.files.lock().unwrap_or_else(PoisonError::into_inner).insert(path.into());
        let text = source::read(path)
            .map_err(|error| JsErrorBox::generic(format!("Cannot read {}: {error}", path.display())))?;
        let compiled =
            source::compile(url, text, source::media_type(path)).map_err(|error| self.syntax_error(path, error))?;
        if let Some(map) = compiled.source_map {
            self.source_maps.borrow_mut().insert(url.to_string(), map);
        }
        Ok(compiled.code)
    }

    fn syntax_error(&self, file: &Path, SyntaxError { message, position }: SyntaxError) -> JsErrorBox {
        let error = JsErrorBox::new("SyntaxError", message);
        self.remember(&error, file, position.unwrap_or(Position { line: 1, column: 1 }));
        error
    }

    /// deno_core does not say where an import stands, so the first quoted mention of the specifier is taken.
    fn remember_import(&self, error: &JsErrorBox, specifier: &str, referrer: &Url) {
        if let Ok(file) = referrer.to_file_path()
            && let Ok(text) = source::read(&file)
            && let Some(offset) = ['"', '\''].iter().filter_map(|q| text.find(&format!("{q}{specifier}{q}"))).min()
        {
            self.remember(error, &file, Position::of(&text, offset));
        }
    }

    fn remember(&self, error: &JsErrorBox, file: &Path, position: Position) {
        let (name, message) = (error.get_class().into_owned(), error.get_message().into_owned());
        self.last_failure.replace(Some(LoadFailure { name, message, file: file.into(), position }));
    }
}

fn provided_url(name: &str) -> Url {
    let mut url = Url::parse(&format!("{PROVIDED_SCHEME}:/")).expect("the scheme is valid");
    url.set_path(name);
    url
}

impl ModuleLoader for Loader {
    fn resolve(&self, specifier: &str, referrer: &str, _: ResolutionKind) -> Result<Url, JsErrorBox> {
        if self.options.provided.contains_key(specifier) {
            return Ok(provided_url(specifier));
        }
        // Left to load, it would fail and also leave an unhandled rejection behind.
        if specifier == "node:sqlite" {
            return Err(JsErrorBox::generic("node:sqlite is not supported"));
        }
        match Url::parse(referrer) {
            Ok(referrer) if referrer.scheme() == "file" => self
                .resolver
                .resolve(specifier, &referrer, ResolutionMode::Import)
                .inspect_err(|error| self.remember_import(error, specifier, &referrer)),
            _ => deno_core::resolve_import(specifier, referrer).map_err(JsErrorBox::from_err),
        }
    }

    fn load(&self, url: &Url, _: Option<&ModuleLoadReferrer>, _: ModuleLoadOptions) -> ModuleLoadResponse {
        let source = self.module_source(url);
        ModuleLoadResponse::Sync(
            source.map(|(kind, code)| ModuleSource::new(kind, ModuleSourceCode::String(code.into()), url, None)),
        )
    }

    fn get_source_map(&self, url: &str) -> Option<Cow<'_, [u8]>> {
        self.source_maps.borrow().get(url).map(|map| map.as_bytes().to_vec().into())
    }

    /// Asked only for built-in sources, which cannot change after the build: no hash is needed.
    fn get_code_cache(&self, url: &Url, _: &str) -> Option<SourceCodeCacheInfo> {
        let table = self.options.code_cache;
        let found = table.binary_search_by_key(&url.as_str(), |entry| entry.0).ok();
        let data = found.map(|index| Cow::Borrowed(table[index].1));
        (data.is_some() || self.recorded.borrow().is_some()).then_some(SourceCodeCacheInfo { hash: 0, data })
    }

    fn code_cache_ready(&self, url: Url, _: u64, data: &[u8]) -> Pin<Box<dyn Future<Output = ()>>> {
        if let Some(recorded) = &mut *self.recorded.borrow_mut() {
            recorded.insert(url.into(), data.into());
        }
        Box::pin(async {})
    }
}

impl deno_node::NodeRequireLoader for Loader {
    fn ensure_read_permission<'a>(
        &self,
        _: &mut PermissionsContainer,
        path: Cow<'a, Path>,
    ) -> Result<Cow<'a, Path>, JsErrorBox> {
        Ok(path)
    }

    fn load_text_file_lossy(&self, path: &Path) -> Result<FastString, JsErrorBox> {
        let url = Url::from_file_path(path)
            .map_err(|()| JsErrorBox::generic(format!("{} is not an absolute path", path.display())))?;
        self.read_javascript(&url, path).map(FastString::from)
    }

    fn is_maybe_cjs(&self, url: &Url) -> Result<bool, PackageJsonLoadError> {
        let Ok(path) = url.to_file_path() else { return Ok(false) };
        Ok(self.resolver.declared_format(&path)? != Some(Format::Module))
    }

    fn is_maybe_cjs_from_require(&self, url: &Url) -> Result<bool, PackageJsonLoadError> {
        self.is_maybe_cjs(url)
    }
}
