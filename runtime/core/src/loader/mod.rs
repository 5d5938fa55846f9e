//! Loads modules by Node's rules, for `import` and for `require`.

mod bytecode;
mod cache;
mod commonjs;
mod failure;
mod manifests;
mod nesting;
mod real_paths;
mod resolve;
pub mod source;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use cache::Cache;
use deno_core::url::Url;
use deno_core::{
    FastString, ModuleLoadOptions, ModuleLoadReferrer, ModuleLoadResponse, ModuleLoader, ModuleSource,
    ModuleSourceCode, ModuleType, ResolutionKind, SourceCodeCacheInfo,
};
use deno_error::JsErrorBox;
use deno_permissions::PermissionsContainer;
pub(crate) use failure::ImportError;
pub use failure::LoadFailure;
use node_resolver::errors::PackageJsonLoadError;
pub(crate) use resolve::NodeModules;
use resolve::{Format, Resolver};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::seams::import_errors::is_built_in;

/// The module loader of one isolate.
pub struct Loader {
    pub(crate) resolver: Resolver,
    options: LoaderOptions,
    cache: Option<Cache>,
    /// The modules that have been read, each until deno_core asks for it.
    prepared: RefCell<HashMap<Url, Option<ModuleSource>>>,
    misses: RefCell<Vec<bytecode::Miss>>,
    source_maps: RefCell<HashMap<String, String>>,
    last_failure: RefCell<Option<LoadFailure>>,
}

/// What a [`Loader`] is handed.
#[derive(Default)]
pub struct LoaderOptions {
    /// V8's compiled form of the built-in modules, sorted by specifier.
    pub built_in_bytecode: &'static [(&'static str, &'static [u8])],
    /// The folder that keeps the compiled form of all other modules.
    pub cache_dir: Option<PathBuf>,
    /// The embedder's JavaScript modules, by specifier. They win over installed packages.
    pub provided: Arc<BTreeMap<String, String>>,
    /// Receives the path of every file that the loader reads.
    pub files: Arc<Mutex<BTreeSet<PathBuf>>>,
}

const PROVIDED_SCHEME: &str = "provided";

impl Loader {
    pub fn new(options: LoaderOptions) -> Self {
        Self {
            resolver: Resolver::default(),
            cache: options.cache_dir.as_deref().and_then(Cache::open),
            options,
            prepared: RefCell::default(),
            misses: RefCell::default(),
            source_maps: RefCell::default(),
            last_failure: RefCell::default(),
        }
    }

    /// The specifiers of the embedder's modules, each with its URL.
    pub(crate) fn provided_urls(&self) -> impl Iterator<Item = (&str, String)> {
        self.options.provided.keys().map(|name| (name.as_str(), provided_url(name).into()))
    }

    /// Finds and reads the target of an import. `wanted` is its attribute `type`.
    pub(crate) fn prepare_import(
        &self,
        specifier: &str,
        referrer: &str,
        wanted: Option<&str>,
    ) -> Result<(), ImportError> {
        let checked = self.locate(specifier, referrer).and_then(|url| check_type(&url, wanted).map(|()| url));
        let url = checked.inspect_err(|error| self.remember_import(error, specifier, referrer))?;
        if !is_built_in(url.as_str()) && !self.prepared.borrow().contains_key(&url) {
            let source = self.read_module(&url)?;
            self.prepared.borrow_mut().insert(url, Some(source));
        }
        Ok(())
    }

    fn locate(&self, specifier: &str, referrer: &str) -> Result<Url, ImportError> {
        if self.options.provided.contains_key(specifier) {
            return Ok(provided_url(specifier));
        }
        match Url::parse(specifier) {
            Ok(url) if url.scheme() == PROVIDED_SCHEME || is_built_in(referrer) => Ok(url),
            _ => self.resolver.resolve_import(specifier, referrer),
        }
    }

    fn read_module(&self, url: &Url) -> Result<ModuleSource, ImportError> {
        let kind = module_type(url)?;
        let invalid = |problem| ImportError::new("TypeError", "ERR_INVALID_URL", format!("Module \"{url}\" {problem}"));
        let code = match (url.scheme(), url.to_file_path()) {
            ("file", Ok(path)) if kind == ModuleType::Wasm => {
                let bytes = self.read(&path, |path| std::fs::read(path))?.into_boxed_slice();
                return Ok(ModuleSource::new(kind, ModuleSourceCode::Bytes(bytes.into()), url, None));
            }
            ("file", Ok(path)) if kind == ModuleType::Json => self.read(&path, source::read)?,
            ("file", Ok(path)) => self.read_as_es_module(url, &path)?,
            ("data", _) => {
                let body = data_url::DataUrl::process(url.as_str()).ok().and_then(|data| data.decode_to_vec().ok());
                String::from_utf8_lossy(&body.ok_or_else(|| invalid("is badly encoded"))?.0).into_owned()
            }
            _ => {
                let found = self.options.provided.iter().find(|(name, _)| provided_url(name) == *url);
                found.ok_or_else(|| invalid("cannot be loaded"))?.1.clone()
            }
        };
        let is_worth_caching = kind == ModuleType::JavaScript && url.scheme() != "data" && url.query().is_none();
        let bytecode = is_worth_caching.then(|| self.module_bytecode(url, &code)).flatten();
        Ok(ModuleSource::new(kind, ModuleSourceCode::String(code.into()), url, bytecode))
    }

    fn read_as_es_module(&self, url: &Url, path: &Path) -> Result<String, ImportError> {
        let code = self.read_javascript(url, path)?;
        let declared = self.resolver.declared_format(path)?;
        if declared != Some(Format::Module) {
            let analysis = self.analyse(url, path, &code)?;
            if declared == Some(Format::CommonJs) || analysis.is_script {
                return Ok(self.commonjs_facade(url, path, analysis));
            }
        }
        Ok(code)
    }

    fn read_javascript(&self, url: &Url, path: &Path) -> Result<String, ImportError> {
        let text = self.read(path, source::read)?;
        if !source::is_typescript(path) {
            return Ok(text);
        }
        let compiled = self.cached("javascript", url, &text, || {
            source::compile(url, &text, source::media_type(path)).map_err(|error| self.syntax_error(path, error))
        })?;
        if let Some(map) = compiled.source_map {
            self.source_maps.borrow_mut().insert(url.to_string(), map);
        }
        Ok(compiled.code)
    }

    fn read<T>(&self, path: &Path, read: impl FnOnce(&Path) -> std::io::Result<T>) -> Result<T, ImportError> {
        self.options.files.lock().unwrap_or_else(PoisonError::into_inner).insert(path.into());
        read(path).map_err(|error| ImportError::unreadable(path, &error))
    }

    /// What `make` derives from `text`, now or in an earlier run.
    fn cached<T: Serialize + DeserializeOwned>(
        &self,
        purpose: &str,
        url: &Url,
        text: &str,
        make: impl FnOnce() -> Result<T, ImportError>,
    ) -> Result<T, ImportError> {
        match &self.cache {
            Some(cache) => cache.get_or_make(cache::key(purpose, url, &[text.as_bytes()]), make),
            None => make(),
        }
    }
}

fn provided_url(name: &str) -> Url {
    let mut url = Url::parse(&format!("{PROVIDED_SCHEME}:/")).expect("the scheme is valid");
    url.set_path(name);
    url
}

fn check_type(url: &Url, wanted: Option<&str>) -> Result<(), ImportError> {
    let (code, problem) = match (module_type(url)? == ModuleType::Json, wanted) {
        (true, Some("json")) | (false, None) => return Ok(()),
        (true, None) => ("ERR_IMPORT_ATTRIBUTE_MISSING", "needs the import attribute `with { type: \"json\" }`"),
        (false, Some("json")) => ("ERR_IMPORT_ATTRIBUTE_TYPE_INCOMPATIBLE", "is not of type \"json\""),
        (_, Some(_)) => ("ERR_IMPORT_ATTRIBUTE_UNSUPPORTED", "is imported with a type other than \"json\""),
    };
    Err(ImportError::new("TypeError", code, format!("Module \"{url}\" {problem}")))
}

/// What a file's extension or a `data:` URL's media type says that it holds.
fn module_type(url: &Url) -> Result<ModuleType, ImportError> {
    match url.scheme() {
        "file" => match &*source::extension(Path::new(url.path())) {
            "" | "js" | "mjs" | "cjs" | "ts" | "mts" | "cts" => Ok(ModuleType::JavaScript),
            "json" => Ok(ModuleType::Json),
            "wasm" => Ok(ModuleType::Wasm),
            other => {
                let message = format!("Unknown file extension \".{other}\" for {}", url.path());
                Err(ImportError::new("TypeError", "ERR_UNKNOWN_FILE_EXTENSION", message))
            }
        },
        "data" => match data_url::DataUrl::process(url.as_str()).as_ref().map(|data| &*data.mime_type().subtype) {
            Ok("javascript") => Ok(ModuleType::JavaScript),
            Ok("json") => Ok(ModuleType::Json),
            _ => Err(ImportError::new(
                "RangeError",
                "ERR_UNKNOWN_MODULE_FORMAT",
                format!("Unknown module format: {url}"),
            )),
        },
        _ => Ok(ModuleType::JavaScript),
    }
}

impl ModuleLoader for Loader {
    fn resolve(&self, specifier: &str, referrer: &str, _: ResolutionKind) -> Result<Url, JsErrorBox> {
        Ok(self.locate(specifier, referrer)?)
    }

    /// As in Node.js, a path need not exist.
    fn import_meta_resolve(&self, specifier: &str, referrer: &str) -> Result<Url, JsErrorBox> {
        Ok(self
            .locate(specifier, referrer)
            .or_else(|error| deno_core::resolve_import(specifier, referrer).or(Err(error)))?)
    }

    fn load(&self, url: &Url, _: Option<&ModuleLoadReferrer>, _: ModuleLoadOptions) -> ModuleLoadResponse {
        let prepared = self.prepared.borrow_mut().insert(url.clone(), None).flatten();
        ModuleLoadResponse::Sync(prepared.map_or_else(|| self.read_module(url), Ok).map_err(Into::into))
    }

    fn get_source_map(&self, url: &str) -> Option<Cow<'_, [u8]>> {
        self.source_maps.borrow().get(url).map(|map| map.as_bytes().to_vec().into())
    }

    fn get_code_cache(&self, url: &Url, code: &str) -> Option<SourceCodeCacheInfo> {
        self.built_in_bytecode(url, code)
    }

    fn code_cache_ready(&self, _: Url, key: u64, data: &[u8]) -> Pin<Box<dyn Future<Output = ()>>> {
        self.replace_bytecode(key, data);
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
        Ok(self.read_javascript(&url, path)?.into())
    }

    fn is_maybe_cjs(&self, url: &Url) -> Result<bool, PackageJsonLoadError> {
        let Ok(path) = url.to_file_path() else { return Ok(false) };
        Ok(self.resolver.declared_format(&path)? != Some(Format::Module))
    }

    fn is_maybe_cjs_from_require(&self, url: &Url) -> Result<bool, PackageJsonLoadError> {
        self.is_maybe_cjs(url)
    }
}
