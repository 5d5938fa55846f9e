//! Turns the sources of Deno's extension crates into the JavaScript that we ship.

use std::path::Path;

use deno_ast::{EmitOptions, ImportsNotUsedAsValues, MediaType, ParseParams, SourceMapOption, TranspileOptions};
use twox_hash::XxHash3_128;

use crate::seams::patches;

/// Patches and transpiles the built-in source `name`. `cache` is a folder that outlives the build script's run.
pub(super) fn prepare(name: &str, source: &str, is_script: bool, cache: &Path) -> String {
    let mut code = patches::apply(name, source);
    if name.starts_with("node:") || name.ends_with(".ts") {
        code = transpile_cached(name, code, cache);
    }
    code = patches::bind_private_namespace(name, code, is_script);
    if !is_script {
        code += &format!("\n;globalThis.__evaluated?.push({name:?});");
    }
    assert!(code.is_ascii(), "{name} is not ASCII");
    code
}

/// An unoptimised transpiler takes most of the build script's time, and few sources change between its runs.
fn transpile_cached(name: &str, code: String, cache: &Path) -> String {
    // This file is part of the key because it holds the transpiler's options.
    let key = [deno_ast::VERSION, include_str!("prepare.rs"), &code].concat();
    let entry = cache.join(format!("{:032x}", XxHash3_128::oneshot(key.as_bytes())));
    std::fs::read_to_string(&entry).unwrap_or_else(|_| {
        let code = transpile(name, code);
        let partial = tempfile::NamedTempFile::new_in(cache).expect("the cache is writable");
        std::fs::write(&partial, &code).expect("the cache is writable");
        partial.persist(entry).expect("the cache is writable");
        code
    })
}

fn transpile(name: &str, code: String) -> String {
    let parsed = deno_ast::parse_module(ParseParams {
        specifier: name.parse().expect("built-in sources are named by URLs"),
        text: code.into(),
        media_type: MediaType::TypeScript,
        capture_tokens: false,
        scope_analysis: false,
        maybe_syntax: None,
    });
    let options = TranspileOptions { imports_not_used_as_values: ImportsNotUsedAsValues::Remove, ..Default::default() };
    let emit = EmitOptions { source_map: SourceMapOption::None, remove_comments: true, ..Default::default() };
    let emitted = parsed.expect("built-in sources parse").transpile(&options, &Default::default(), &emit);
    emitted.expect("built-in sources transpile").into_source().text
}
