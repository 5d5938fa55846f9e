//! `ase agent`: a command for each kind of agent, and those that concern them all.

use anyhow::Result;
use clap::{ArgMatches, Command};

use super::{Context, Mount};

/// The commands that are no kinds.
const COMMANDS: &[Mount] = &[
    // One line for each, in the order of the help.
];

/// As much of `ase agent` as one command line needs.
pub(super) struct Commands;

impl Commands {
    pub(super) fn needed_for(_context: &Context, _words: &[String]) -> Self {
        Self
    }

    pub(super) fn command(&self) -> Command {
        Command::new("agent")
            .about("Run and inspect agents")
            .subcommand_required(true)
            .arg_required_else_help(true)
            .subcommands(COMMANDS.iter().map(Mount::command))
    }

    pub(super) async fn run(&self, context: &Context, matches: &ArgMatches) -> Result<()> {
        Mount::run_chosen(COMMANDS, context, matches).await
    }
}
