//! `ase agent init`: writes a starter definition, and what an editor needs to complete and check it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context as _, Result, bail};

use crate::cli::{Context, Run, output};
use crate::definition::{Kinds, builtin_reference, builtin_references, json_schema};
use crate::project::Project;
use crate::suggesting::Suggesting;

const TYPES: &str = include_str!("../../../types/index.d.ts");
const NODE_TYPES: &str =
    "// Lets Node's modules pass as untyped until @types/node is installed.\ndeclare module \"node:*\"\n";

#[derive(clap::Args)]
pub(super) struct Init {
    /// The name of the new kind, as in `ase agent <KIND> start`
    kind: String,
    /// Write YAML, which has no hooks, in place of TypeScript
    #[arg(long)]
    yaml: bool,
    /// Extend a built-in definition
    #[arg(long, value_name = "builtin:KIND[-MODE]", hide_possible_values = true)]
    #[arg(value_parser = Suggesting::new(builtin_references(), builtin_reference))]
    from: Option<String>,
}

impl Run for Init {
    async fn run(self, context: &Context) -> Result<()> {
        let kind = &self.kind;
        if let Some(reason) = Kinds::refuse_kind_name(kind) {
            bail!("cannot make that kind: {reason}");
        }
        let project = Project::discover(&context.dir, &context.environment)?;
        match context.kinds().get(kind).map(|kind| &kind.file) {
            Some(Some(file)) => bail!("the kind \"{kind}\" exists already: {}", file.display()),
            Some(None) => {
                bail!("the kind \"{kind}\" exists already; to extend it, take another name and --from builtin:{kind}")
            }
            None => {}
        }

        let starter = match (self.yaml, self.from.is_some()) {
            (false, false) => include_str!("starter/new.mts"),
            (false, true) => include_str!("starter/derived.mts"),
            (true, false) => include_str!("starter/new.yaml"),
            (true, true) => include_str!("starter/derived.yaml"),
        };
        let starter = starter
            .replace("$KIND", kind)
            .replace("$STATE", project.config().lifecycle.value.initial().name())
            .replace("$BASE", self.from.as_deref().unwrap_or_default());

        let dir = Kinds::project_dir(project.root());
        let file = dir.join(kind).with_added_extension(if self.yaml { "yaml" } else { "mts" });
        let written = write_for_editors(&dir, self.yaml).and_then(|()| create(&file, &starter));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        let shown = file.strip_prefix(&context.dir).unwrap_or(&file).display();
        output::line(format_args!("wrote {shown}\nnext: ase agent {kind} check"))
    }
}

/// The files in `.editor` are ours, and are brought up to date. A `tsconfig.json` is the user's once it exists.
fn write_for_editors(dir: &Path, is_yaml: bool) -> io::Result<()> {
    let editor = dir.join(".editor");
    fs::create_dir_all(&editor)?;
    if is_yaml {
        return fs::write(editor.join("agent.schema.json"), format!("{:#}\n", json_schema()));
    }
    fs::write(editor.join("ase.d.ts"), TYPES)?;
    fs::write(editor.join("node.d.ts"), NODE_TYPES)?;
    match create(&dir.join("tsconfig.json"), include_str!("starter/tsconfig.json")) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}

fn create(file: &Path, text: &str) -> io::Result<()> {
    File::create_new(file)?.write_all(text.as_bytes())
}
