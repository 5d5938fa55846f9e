//! Loading: follows the chain of base definitions, stacks the layers and has the result checked.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::builtin::{self, Builtin, BuiltinKind};
use super::check::{self, Identity};
use super::fault::Problem;
use super::file::Reader;
use super::kinds::{ADHOC, EXTENSIONS, extension_rank, is_yaml};
use super::layer::{Given, Layer};
use super::{Definition, DefinitionError, Fault, Kinds, Origin, Overrides, script};
use crate::hooks::script::ScriptHost;
use crate::hooks::{Hooks, ScriptLimits};
use crate::yaml::{self, Node, Position};

/// How many definitions a chain can have.
const MAX_CHAIN: usize = 100;

/// What a definition starts from, which also decides the kind of its agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The kind `adhoc`: the overrides alone, or over a file or `builtin:<kind>[-<mode>]`.
    Adhoc(Option<PathBuf>),
    /// A definition file. Its name, less the extension, is the kind.
    File(PathBuf),
    /// A built-in kind.
    Builtin {
        /// Such as `implementer`.
        kind: String,
        /// Such as `draft`. Unset means the kind's default.
        mode: Option<String>,
    },
}

/// All that goes into a definition beside its [`Source`].
#[derive(Clone, Default)]
pub struct LoadOptions {
    /// The name of the agent. Unset means its kind.
    pub name: Option<String>,
    /// What relative paths in the source and the overrides start from. Empty means the current directory.
    pub dir: PathBuf,
    /// Options that cover those of the source.
    pub overrides: Overrides,
    /// Hooks that replace those of the same name. They form one layer with the overrides.
    pub hooks: Option<Arc<dyn Hooks>>,
    /// The kinds that exist, since an agent must not be named after another kind.
    pub kinds: Kinds,
    /// What the scripts among the files may use.
    pub limits: ScriptLimits,
    /// Where the compiled form of scripts is kept for later runs. Unset means nowhere.
    pub cache_dir: Option<PathBuf>,
}

impl Definition {
    /// Reads and checks a definition. A script is run for that, but none of its hooks. Nothing else starts V8.
    ///
    /// Each call reads the files anew, so it can be repeated when they have changed.
    ///
    /// ```
    /// use ase_host::definition::{Definition, LoadOptions, Overrides, Source};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), ase_host::definition::DefinitionError> {
    /// let overrides = Overrides::default().set("state-incoming", "OPEN").set("prompt-text", "Review {id}");
    /// let options = LoadOptions { name: Some("reviewer".into()), overrides, ..LoadOptions::default() };
    /// let definition = Definition::load(&Source::Adhoc(None), &options).await?;
    /// assert_eq!(definition.agent().tag, "ase-agent-reviewer");
    /// # Ok(())
    /// # }
    /// ```
    pub async fn load(source: &Source, options: &LoadOptions) -> Result<Self, DefinitionError> {
        let given = Origin::COMMAND_LINE;
        let (kind, mode, first) = match source {
            Source::Adhoc(base) => (ADHOC.to_owned(), None, base.clone()),
            Source::File(file) => {
                (file.file_stem().unwrap_or_default().to_string_lossy().into_owned(), None, Some(file.clone()))
            }
            Source::Builtin { kind, mode } => {
                let unknown = || Problem::unknown("kind", kind, builtin::KINDS.iter().map(|kind| kind.name));
                let found = BuiltinKind::named(kind).ok_or_else(|| unknown().at("definition", &given))?;
                let builtin = found.mode(mode.as_deref()).map_err(|problem| problem.at("mode", &given))?;
                (kind.clone(), Some(builtin.mode), Some(builtin.reference().into()))
            }
        };
        let name = options.name.clone().unwrap_or_else(|| kind.clone());
        let faults = options.kinds.check_name(&kind, &name).err().map_or_else(Vec::new, |error| error.0);

        let mut loader = Loader {
            options,
            faults,
            files: Vec::new(),
            scripts: ScriptHost::new(options.limits, options.cache_dir.clone()),
        };
        let (mut layer, top) = match loader.chain(first).await {
            Ok(chain) => chain,
            // Without all its layers, whatever else seems wrong with a definition may not be.
            Err(fault) => return Err(DefinitionError(loader.faults.into_iter().chain([*fault]).collect())),
        };
        let mut overrides = options.overrides.layer(&options.dir, &mut loader.faults);
        if let Some(hooks) = &options.hooks {
            overrides.add_hooks(hooks.clone(), |_| given.clone());
        }
        layer.cover_with(overrides);
        check::definition(layer, Identity { name, kind, mode, top }, &options.dir, loader.files, loader.faults)
    }
}

struct Loader<'a> {
    options: &'a LoadOptions,
    faults: Vec<Fault>,
    files: Vec<PathBuf>,
    scripts: ScriptHost,
}

/// One definition of a chain, read but not yet understood.
struct Document {
    tree: Node,
    origin: Origin,
    /// Its folder.
    dir: PathBuf,
    hooks: Layer,
}

impl Loader<'_> {
    /// The merged layers of a definition and its bases, and the file of the topmost.
    async fn chain(&mut self, first: Option<PathBuf>) -> Result<(Layer, Origin), Box<Fault>> {
        let mut next = first.map(|reference| (reference, self.options.dir.clone(), Origin::COMMAND_LINE));
        let (mut layers, mut top) = (Vec::new(), None);
        let mut visited: Vec<(PathBuf, String)> = Vec::new();
        while let Some((reference, dir, named_at)) = next.take() {
            let refuse = |problem: Problem| Box::new(problem.at("definition", &named_at));
            if layers.len() == MAX_CHAIN {
                return Err(refuse(format!("more than {MAX_CHAIN} definitions extend each other").into()));
            }
            let document = match reference.to_str().filter(|text| text.starts_with(builtin::PREFIX)) {
                Some(reference) => read_builtin(Builtin::named(reference).map_err(refuse)?)?,
                None => {
                    let file = locate(&dir, &reference);
                    let name = shown(&file, &self.options.dir);
                    let text = read_definition(&file, &name).map_err(refuse)?;
                    let identity = file.canonicalize().unwrap_or_else(|_| file.clone());
                    let is_cycle = visited.iter().any(|(earlier, _)| *earlier == identity);
                    visited.push((identity, name.display().to_string()));
                    if is_cycle {
                        let names: Vec<_> = visited.into_iter().map(|(_, name)| name).collect();
                        return Err(refuse(format!("the definitions form a cycle: {}", names.join(" → ")).into()));
                    }
                    self.read_file(file, name, text).await?
                }
            };
            let (layer, base) = self.layer(document.tree, &document.origin, &document.dir, document.hooks)?;
            next = base.map(|Given { text, origin }| (text.into(), document.dir, origin));
            top.get_or_insert(document.origin.at(&Position::default()));
            layers.push(layer);
        }
        let mut merged = Layer::default();
        layers.into_iter().rev().for_each(|layer| merged.cover_with(layer));
        Ok((merged, top.unwrap_or_default()))
    }

    async fn read_file(&mut self, file: PathBuf, name: PathBuf, text: String) -> Result<Document, Box<Fault>> {
        let dir = file.parent().unwrap_or(&file).to_owned();
        self.files.push(file.clone());
        if is_yaml(&file) {
            return read_yaml(name, &text, dir);
        }
        let origin = Origin::of_file(name, text);
        let mut loaded =
            self.scripts.load(&file).await.map_err(|error| script::fault(error, &origin, &self.options.dir))?;
        let known: HashSet<_> = self.files.iter().cloned().collect();
        self.files.extend(self.scripts.files().into_iter().filter(|file| !known.contains(file)));
        self.faults.extend(loaded.faults.drain(..).map(|error| script::fault(error, &origin, &self.options.dir)));
        self.faults.extend(script::unknown_hooks(&loaded, &origin));
        let mut hooks = Layer::default();
        hooks.add_hooks(loaded.hooks.clone(), |hook| origin.at(&script::position(&loaded, &["hooks", hook.name()])));
        Ok(Document { tree: script::tree(&loaded), origin, dir, hooks })
    }

    fn layer(
        &mut self,
        tree: Node,
        origin: &Origin,
        dir: &Path,
        hooks: Layer,
    ) -> Result<(Layer, Option<Given>), Box<Fault>> {
        let Some(entries) = tree.as_map() else {
            let problem = match tree.is_null() {
                true => Problem::new("the file is empty"),
                false => Problem::new(format!("expected a mapping of options, found {}", tree.describe())),
            };
            return Err(problem.at("definition", &origin.at(&tree.position)).into());
        };
        let (layer, base) = Reader { file: origin, dir, faults: &mut self.faults }.layer(entries);
        Ok((Layer { hooks: hooks.hooks, hook_origins: hooks.hook_origins, ..layer }, base))
    }
}

fn read_builtin(builtin: &Builtin) -> Result<Document, Box<Fault>> {
    let mut document = read_yaml(builtin.reference().into(), builtin.yaml, PathBuf::new())?;
    if let Some(hooks) = builtin.hooks {
        document.hooks.add_hooks(Arc::new(hooks), |_| document.origin.clone());
    }
    Ok(document)
}

fn read_yaml(name: PathBuf, text: &str, dir: PathBuf) -> Result<Document, Box<Fault>> {
    let origin = Origin::of_file(&name, text);
    let tree = yaml::parse(&name, text)
        .map_err(|error| Problem::new(error.message).at("definition", &origin.at(&error.position)))?;
    Ok(Document { tree, origin, dir, hooks: Layer::default() })
}

fn read_definition(file: &Path, name: &Path) -> Result<String, Problem> {
    if extension_rank(file).is_none() {
        let problem = Problem::new(format!("\"{}\" must end in one of: .{}", name.display(), EXTENSIONS.join(", .")));
        let builtin = format!("{}{}", builtin::PREFIX, file.file_name().unwrap_or_default().display());
        return Err(if Builtin::named(&builtin).is_ok() { problem.meant(&builtin) } else { problem });
    }
    read_text(file, name)
}

pub(super) fn read_text(file: &Path, name: &Path) -> Result<String, Problem> {
    yaml::read_text(file).map_err(|error| format!("cannot read \"{}\": {error}", name.display()).into())
}

/// The absolute path that a definition in `dir` means.
pub(super) fn locate(dir: &Path, path: &Path) -> PathBuf {
    let path = dir.join(path);
    std::path::absolute(&path).unwrap_or(path)
}

/// How messages call a file.
pub(super) fn shown(file: &Path, current_dir: &Path) -> PathBuf {
    file.strip_prefix(locate(current_dir, Path::new("."))).unwrap_or(file).to_owned()
}
