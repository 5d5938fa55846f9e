//! Hands V8 the bytecode of an earlier run, and keeps that of this one.

use std::borrow::Cow;
use std::rc::Rc;

use deno_core::url::Url;
use deno_core::{JsRuntime, SourceCodeCacheInfo, v8};
use deno_error::JsErrorBox;
use node_resolver::InNpmPackageChecker;

use super::{Loader, NodeModules, cache};
use crate::seams::bytecode::Source;

/// A longer one is likely a bundle of packages, of which little is used.
const LARGEST_WHOLE_MODULE: usize = 64 << 10;

/// Bytecode begins with the checksums of the V8, the flags and the snapshot that made it.
const HEADER: usize = 32;

/// A source that V8 had to compile.
pub(super) struct Miss {
    url: Url,
    key: u64,
    source: Source,
}

impl Loader {
    /// Writes the bytecode of newly loaded sources to the cache. It includes the functions that have run so far.
    pub fn save_bytecode(&self, scope: &mut v8::PinScope) {
        if let Some(cache) = &self.cache
            && !self.misses.borrow().is_empty()
        {
            self.drain_bytecode(scope, |_, key, data| cache.put(key, &data));
            cache.trim();
        }
    }

    pub(crate) fn drain_bytecode(&self, scope: &mut v8::PinScope, mut keep: impl FnMut(Url, u64, Vec<u8>)) {
        for Miss { url, key, source } in self.misses.take() {
            if let Some(data) = source.bytecode(scope, &url) {
                keep(url, key, data);
            }
        }
    }

    /// Has `require` use the cache.
    pub(crate) fn serve_commonjs_bytecode(self: &Rc<Self>, runtime: &JsRuntime) {
        let (reader, writer) = (self.clone(), self.clone());
        runtime.set_eval_context_code_cache_cbs(self.cache.is_some().then_some((
            Box::new(move |url, units| {
                // SAFETY: the same memory, read as bytes.
                let bytes = unsafe { std::slice::from_raw_parts(units.as_ptr().cast(), size_of_val(units)) };
                let found = reader.find_bytecode("commonjs", url, bytes, || Source::CommonJs(units.into()));
                // An error makes deno_core compile, and spares it bytecode that we have no use for.
                found.ok_or_else(|| JsErrorBox::generic("not cached"))
            }),
            Box::new(move |_, key, data| writer.replace_bytecode(key, data)),
        )));
    }

    pub(super) fn module_bytecode(&self, url: &Url, code: &str) -> Option<SourceCodeCacheInfo> {
        let is_library = code.len() > LARGEST_WHOLE_MODULE || NodeModules.in_npm_package(url);
        let source = if is_library { Source::Module } else { Source::WholeModule };
        self.find_bytecode("module", url, code.as_bytes(), || source(code.into()))
    }

    /// Built-in sources cannot change after the build, so their name is their key.
    pub(super) fn built_in_bytecode(&self, url: &Url, code: &str) -> Option<SourceCodeCacheInfo> {
        let table = self.options.built_in_bytecode;
        let Ok(index) = table.binary_search_by_key(&url.as_str(), |entry| entry.0) else {
            // Only the build script has no table yet.
            if table.is_empty() {
                self.misses.borrow_mut().push(Miss { url: url.clone(), key: 0, source: Source::built_in(code) });
            }
            return None;
        };
        Some(SourceCodeCacheInfo { hash: 0, data: Some(Cow::Borrowed(table[index].1)) })
    }

    /// For an entry that V8 refused, as it does once a script has changed its flags.
    pub(super) fn replace_bytecode(&self, key: u64, data: &[u8]) {
        if let Some(cache) = self.cache.as_ref().filter(|_| key != 0) {
            cache.put(key, data);
        }
    }

    fn find_bytecode(
        &self,
        purpose: &str,
        url: &Url,
        bytes: &[u8],
        source: impl FnOnce() -> Source,
    ) -> Option<SourceCodeCacheInfo> {
        let cache = self.cache.as_ref()?;
        // V8 refuses the bytecode of another snapshot, and what deno_core then offers lacks every inner function.
        let build = self.options.built_in_bytecode.first().map_or(&[][..], |(_, data)| &data[..HEADER.min(data.len())]);
        let key = cache::key(purpose, url, &[build, bytes]);
        let found = cache.get(key);
        if found.is_none() {
            self.misses.borrow_mut().push(Miss { url: url.clone(), key, source: source() });
        }
        found.map(|data| SourceCodeCacheInfo { hash: key, data: Some(data.into()) })
    }
}
