//! CommonJS as ES modules see it.

use std::collections::BTreeSet;
use std::path::Path;

use deno_ast::{MediaType, ParsedSource};
use deno_core::serde_json::json;
use deno_core::url::Url;
use node_resolver::ResolutionMode;

use super::{Loader, source};

impl Loader {
    /// An ES module that `require`s the file and re-exports the names found by static analysis.
    pub(super) fn commonjs_facade(&self, path: &Path, parsed: &ParsedSource) -> String {
        let mut names = BTreeSet::new();
        self.collect_exports(parsed, &mut names, &mut BTreeSet::new());
        names.retain(|name| name != "default" && name != "module.exports");
        let path = json!(path.to_string_lossy());
        let mut code = format!(
            "import {{ createRequire }} from 'node:module'; const m = createRequire({path})({path});\
             export {{ m as default, m as 'module.exports' }};"
        );
        for (index, name) in names.iter().map(|name| json!(name)).enumerate() {
            code += &format!("const e{index} = m[{name}]; export {{ e{index} as {name} }};");
        }
        code
    }

    fn collect_exports(&self, parsed: &ParsedSource, names: &mut BTreeSet<String>, seen: &mut BTreeSet<Url>) {
        let analysis = parsed.analyze_cjs();
        names.extend(analysis.exports);
        for target in analysis.reexports {
            // The resolver does not probe extensions as `require` does.
            let url = ["", ".js", "/index.js"].iter().find_map(|suffix| {
                self.resolver.resolve(&format!("{target}{suffix}"), parsed.specifier(), ResolutionMode::Require).ok()
            });
            if let Some(url) = url
                && seen.insert(url.clone())
                && let Ok(path) = url.to_file_path()
                && let Ok(code) = self.read_javascript(&url, &path)
                && let Ok(parsed) = source::parse(&url, &code, MediaType::JavaScript)
            {
                self.collect_exports(&parsed, names, seen);
            }
        }
    }
}
