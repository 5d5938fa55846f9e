//! Shell completions and manual pages, made from the tree of commands.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::{Command, ValueHint};

use super::{Context, Run, agent, output};
use crate::definition::Kinds;

/// Print the script that completes commands, options and this project's kinds in a shell
#[derive(clap::Args)]
pub(super) struct Completions {
    shell: clap_complete::Shell,
}

/// Write a manual page for each command
#[derive(clap::Args)]
pub(super) struct ManualPages {
    /// Where to, such as ~/.local/share/man/man1
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,
}

impl Run for Completions {
    async fn run(self, context: &Context) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut whole_tree(context.kinds()), "ase", &mut script);
        output::write(script)
    }
}

impl Run for ManualPages {
    async fn run(self, _: &Context) -> Result<()> {
        let write = |dir: &Path| {
            fs::create_dir_all(dir)?;
            clap_mangen::generate_to(whole_tree(Kinds::default()), dir)
        };
        write(&self.dir).with_context(|| format!("cannot write to {}", self.dir.display()))?;
        tracing::info!("wrote the manual pages to \"{}\"", self.dir.display());
        Ok(())
    }
}

fn whole_tree(kinds: Kinds) -> Command {
    super::root(&agent::Commands::all(kinds)).no_binary_name(false)
}
