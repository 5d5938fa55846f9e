//! Finds where a script spells the keys of its object literals.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ase_runtime_core::deno_ast::swc::ast::{ArrayLit, Prop, PropName};
use ase_runtime_core::deno_ast::swc::ecma_visit::{Visit, VisitWith};
use ase_runtime_core::deno_ast::{SourcePos, SourceRangedForSpanned, SourceTextInfo};
use ase_runtime_core::deno_core::url::Url;
use ase_runtime_core::loader::source;

use crate::Location;

/// The keys that the object literals of one script spell out, for complaints about a value that it exported.
pub struct SourceKeys {
    file: PathBuf,
    text: SourceTextInfo,
    keys: HashMap<Vec<String>, SourcePos>,
}

impl SourceKeys {
    /// Parses the file without running it. One that cannot be read or parsed has no keys.
    pub fn read(file: &Path) -> Self {
        let text = source::read(file).unwrap_or_default();
        let mut collector = Collector::default();
        if let Some(url) = std::path::absolute(file).ok().and_then(|file| Url::from_file_path(file).ok())
            && let Ok(parsed) = source::parse(&url, &text, source::media_type(file))
        {
            parsed.program().visit_with(&mut collector);
        }
        Self { file: file.into(), text: SourceTextInfo::from_string(text), keys: collector.keys }
    }

    /// Where the key with this path, such as `["state", "incoming"]` or `["agents", "0", "name"]`, is written.
    ///
    /// A script may build its value from parts, so the literal whose own path is the longest ending of `path` is
    /// taken, and the last of those.
    pub fn locate(&self, path: &[impl AsRef<str>]) -> Option<Location> {
        let path: Vec<String> = path.iter().map(|key| key.as_ref().to_owned()).collect();
        let place = *(0..path.len()).find_map(|skipped| self.keys.get(&path[skipped..]))?;
        let index = self.text.line_index(place);
        let text = self.text.line_text(index);
        let before = text.get(..place - self.text.line_start(index))?;
        let (line, column) = (index as u32 + 1, before.encode_utf16().count() as u32 + 1);
        Some(Location { file: self.file.clone(), line, column, source_line: Some(text.into()) })
    }
}

#[derive(Default)]
struct Collector {
    path: Vec<String>,
    keys: HashMap<Vec<String>, SourcePos>,
}

impl Collector {
    fn descend(&mut self, key: String, node: &(impl VisitWith<Self> + SourceRangedForSpanned)) {
        self.path.push(key);
        self.keys.insert(self.path.clone(), node.start());
        node.visit_children_with(self);
        self.path.pop();
    }
}

impl Visit for Collector {
    fn visit_prop(&mut self, property: &Prop) {
        let spelled = |key: &PropName| match key {
            PropName::Ident(name) => Some(name.sym.to_string()),
            PropName::Str(name) => Some(name.value.to_string_lossy().into_owned()),
            _ => None,
        };
        let name = match property {
            Prop::Shorthand(name) => Some(name.sym.to_string()),
            Prop::KeyValue(property) => spelled(&property.key),
            Prop::Getter(property) => spelled(&property.key),
            Prop::Method(property) => spelled(&property.key),
            _ => None,
        };
        if let Some(name) = name {
            self.descend(name, property);
        }
    }

    /// An array outside any object could be anything, and after a spread the indexes are unknown.
    fn visit_array_lit(&mut self, array: &ArrayLit) {
        if !self.path.is_empty() {
            let items = array.elems.iter().map_while(|item| item.as_ref().filter(|item| item.spread.is_none()));
            items.enumerate().for_each(|(index, item)| self.descend(index.to_string(), &*item.expr));
        }
    }
}
