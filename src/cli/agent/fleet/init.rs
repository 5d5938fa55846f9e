//! `ase agent fleet init`.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};

use anyhow::{Context as _, Result, bail};

use super::FleetFile;
use super::plan::{Depth, NEEDS_PROJECT_ID, Plan};
use crate::cli::Context;
use crate::cli::agent::options::default_tool;
use crate::project::Scope;
use crate::task::Lifecycle;
use crate::tool::ToolChoice;

#[derive(clap::Args)]
pub(super) struct Init {
    #[command(flatten)]
    file: FleetFile,
    /// The tool of all agents [claude|codex|copilot] [default: $ASE_TOOL, else claude]
    #[arg(short, long)]
    tool: Option<ToolChoice>,
    /// The lifecycle model to choose agents for [solo|team|enterprise] [default: the project's]
    #[arg(long, value_name = "MODEL")]
    lifecycle: Option<Lifecycle>,
    /// Replace an existing file
    #[arg(long)]
    force: bool,
}

impl Init {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let file = self.file.path(context)?;
        let tool = self.tool.map_or_else(|| default_tool(&context.environment), Ok)?;
        let project = context.project()?;
        let lifecycle = self.lifecycle.unwrap_or(project.config().lifecycle.value);
        let agents = match lifecycle {
            Lifecycle::Solo => "",
            Lifecycle::Team => include_str!("starter/team.yaml"),
            Lifecycle::Enterprise => include_str!("starter/enterprise.yaml"),
        };
        let common = include_str!("starter/common.yaml").replace("$TOOL", tool.name());
        let text = [&common, agents, include_str!("starter/samples.yaml")].concat();
        Plan::new(context, &file, &text, Depth::Definitions).await?;

        let write = || {
            fs::create_dir_all(file.with_file_name(""))?;
            let mut options = OpenOptions::new();
            options.write(true).create(true).truncate(true).create_new(!self.force);
            options.open(&file)?.write_all(text.as_bytes())
        };
        match write() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && !self.force => {
                bail!("fleet: {} already exists; --force replaces it", file.display())
            }
            written => written.with_context(|| format!("cannot write {}", file.display()))?,
        }
        tracing::info!(
            "fleet: wrote \"{}\" for the {lifecycle} model; `ase agent fleet start` runs it",
            file.display()
        );
        if project.config().id.scope == Scope::Default {
            tracing::warn!("fleet: before you start it, {NEEDS_PROJECT_ID}");
        }
        Ok(())
    }
}
