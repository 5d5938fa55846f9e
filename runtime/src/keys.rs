//! Finds where a script spells the keys of its object literals.

use std::path::Path;

use ase_runtime_core::deno_ast::SourceRangedForSpanned;
use ase_runtime_core::deno_ast::swc::ast::{Prop, PropName};
use ase_runtime_core::deno_ast::swc::ecma_visit::{Visit, VisitWith};
use ase_runtime_core::deno_core::url::Url;
use ase_runtime_core::loader::source::{self, Position};

use crate::Location;

/// The keys that the object literals of one script spell out, for complaints about a value that it exported.
pub struct SourceKeys {
    file: std::path::PathBuf,
    keys: Vec<(Vec<String>, Position)>,
}

impl SourceKeys {
    /// Parses the file without running it. One that cannot be read or parsed has no keys.
    pub fn read(file: &Path) -> Self {
        let text = source::read(file).unwrap_or_default();
        let mut collector = Collector { text: &text, path: Vec::new(), keys: Vec::new() };
        if let Some(url) = std::path::absolute(file).ok().and_then(|file| Url::from_file_path(file).ok())
            && let Ok(parsed) = source::parse(&url, &text, source::media_type(file))
        {
            parsed.program().visit_with(&mut collector);
        }
        Self { file: file.into(), keys: collector.keys }
    }

    /// Where the key with this path, such as `["state", "incoming"]`, is written.
    ///
    /// A script may build its value from parts, so the literal whose own path is the longest ending of `path` is
    /// taken, and the last of those.
    pub fn locate(&self, path: &[impl AsRef<str>]) -> Option<Location> {
        let path: Vec<String> = path.iter().map(|key| key.as_ref().to_owned()).collect();
        let (_, position) = self.keys.iter().filter(|(own, _)| path.ends_with(own)).max_by_key(|(own, _)| own.len())?;
        Some(Location::new(self.file.clone(), *position))
    }
}

struct Collector<'a> {
    text: &'a str,
    path: Vec<String>,
    keys: Vec<(Vec<String>, Position)>,
}

impl Visit for Collector<'_> {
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
        let Some(name) = name else { return };
        self.path.push(name);
        self.keys.push((self.path.clone(), Position::of_parsed(self.text, property.start())));
        property.visit_children_with(self);
        self.path.pop();
    }
}
