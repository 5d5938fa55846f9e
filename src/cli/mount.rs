//! How a command joins the tree.

use anyhow::{Result, bail};
use clap::{ArgMatches, Command};
use futures::future::LocalBoxFuture;

use super::Context;

/// The parsed arguments of a command, which can carry it out.
pub(super) trait Run: clap::Args + 'static {
    async fn run(self, context: &Context) -> Result<()>;
}

/// A command whose arguments are defined only once it is chosen.
pub(super) struct Mount {
    pub(super) name: &'static str,
    about: &'static str,
    define: fn(Command) -> Command,
    run: for<'a> fn(&'a Context, &'a ArgMatches) -> LocalBoxFuture<'a, Result<()>>,
}

impl Mount {
    pub(super) const fn of<T: Run>(name: &'static str, about: &'static str) -> Self {
        Self {
            name,
            about,
            define: T::augment_args,
            run: |context, matches| Box::pin(async { T::from_arg_matches(matches)?.run(context).await }),
        }
    }

    pub(super) fn command(&self) -> Command {
        Command::new(self.name).about(self.about).defer(self.define)
    }

    /// Runs the one of these commands that the parser found as the subcommand.
    pub(super) async fn run_chosen(mounts: &[Self], context: &Context, matches: &ArgMatches) -> Result<()> {
        for mount in mounts {
            if let Some((name, matches)) = matches.subcommand()
                && name == mount.name
            {
                return (mount.run)(context, matches).await;
            }
        }
        bail!("no command was given")
    }
}
