//! CommonJS as ES modules see it.

use std::collections::BTreeSet;
use std::path::Path;

use deno_ast::MediaType;
use deno_core::serde_json::json;
use deno_core::url::Url;
use serde::{Deserialize, Serialize};

use super::{ImportError, Loader, source};

/// What the text of a file says about its exports.
#[derive(Serialize, Deserialize)]
pub(super) struct Analysis {
    /// Whether it lacks the syntax of an ES module.
    pub(super) is_script: bool,
    exports: Vec<String>,
    reexports: Vec<String>,
}

impl Loader {
    pub(super) fn analyse(&self, url: &Url, path: &Path, code: &str) -> Result<Analysis, ImportError> {
        self.cached("exports", url, code, || {
            let parsed =
                source::parse(url, code, MediaType::JavaScript).map_err(|error| self.syntax_error(path, error))?;
            let found = parsed.analyze_cjs();
            Ok(Analysis { is_script: parsed.compute_is_script(), exports: found.exports, reexports: found.reexports })
        })
    }

    /// An ES module that `require`s the file and re-exports the names found by static analysis.
    pub(super) fn commonjs_facade(&self, url: &Url, path: &Path, analysis: Analysis) -> String {
        let mut names = BTreeSet::new();
        self.collect_exports(url, analysis, &mut names, &mut BTreeSet::new());
        names.retain(|name| name != "default" && name != "module.exports");
        let path = json!(path.to_string_lossy());
        let mut code = format!(
            "import {{ getBuiltinModule }} from 'node:process';\
             const m = getBuiltinModule('module').createRequire({path})({path});\
             export {{ m as default, m as 'module.exports' }};"
        );
        for (index, name) in names.iter().map(|name| json!(name)).enumerate() {
            code += &format!("const e{index} = m?.[{name}]; export {{ e{index} as {name} }};");
        }
        code
    }

    fn collect_exports(&self, url: &Url, analysis: Analysis, names: &mut BTreeSet<String>, seen: &mut BTreeSet<Url>) {
        names.extend(analysis.exports);
        for target in analysis.reexports {
            if let Some(url) = self.resolver.resolve_require(&target, url)
                && seen.insert(url.clone())
                && let Ok(path) = url.to_file_path()
                && let Ok(code) = self.read_javascript(&url, &path)
                && let Ok(analysis) = self.analyse(&url, &path, &code)
            {
                self.collect_exports(&url, analysis, names, seen);
            }
        }
    }
}
