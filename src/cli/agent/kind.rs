//! `ase agent <kind>`: the commands that every kind has.

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::options::StartOptions;
use super::preview::{self, TryFlags};
use super::start::{self, ProcessFlags};
use super::{check, control};
use crate::cli::Context;
use crate::definition::{Kind, Kinds};

/// The commands of a kind, and what they do.
pub(super) const ACTIONS: [(&str, &str); 7] = [
    ("start", "Start the agent, in the background unless --foreground is given"),
    ("restart", "Check the options, stop the agent if it runs, and start it with them"),
    ("status", "Say whether the agent runs; the exit status is 1 if not"),
    ("log", "Show the log of an agent that was started in the background"),
    ("stop", "Stop the agent, and wait until it has put its tasks back"),
    ("check", "Check the definition, and show each value with where it comes from"),
    ("try", "Rehearse the job of one task on a copy of the store, with a made-up answer"),
];

/// The command of a kind. Only the actions that `is_needed` accepts get their options.
pub(super) fn command(kind: &Kind, is_needed: impl Fn(&str) -> bool) -> Command {
    let actions = ACTIONS.map(|(action, about)| {
        let command = if is_needed(action) { define(kind, action) } else { Command::new(action) };
        command.about(about)
    });
    Command::new(&kind.name)
        .about(kind.summary())
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(actions)
}

/// One action with its options.
pub(super) fn define(kind: &Kind, action: &'static str) -> Command {
    if let Some(command) = control::define(action) {
        return command;
    }
    let command = Command::new(action);
    match action {
        "start" => {
            let dry_run = flag("dry-run", "Show which tasks would be claimed, and their prompts; change nothing");
            StartOptions::define(
                kind,
                ProcessFlags::augment_args(command).args([dry_run, json_flag().requires("dry-run")]),
            )
        }
        "try" => StartOptions::define(kind, TryFlags::augment_args(command)),
        "check" => StartOptions::define(kind, ProcessFlags::augment_args(command.arg(json_flag()))),
        _ => StartOptions::define(kind, ProcessFlags::augment_args(command)),
    }
}

pub(super) async fn run(context: &Context, kinds: &Kinds, kind: &Kind, matches: &ArgMatches) -> Result<()> {
    let Some((action, matches)) = matches.subcommand() else { bail!("no command was given") };
    if let "status" | "log" | "stop" = action {
        return control::run(context, kinds, &kind.name, action, matches).await;
    }

    if action == "check" {
        return check::run(context, StartOptions::parse(context, kinds, kind, matches), matches.get_flag("json")).await;
    }
    let options = StartOptions::parse(context, kinds, kind, matches)?;
    match action {
        "try" => preview::try_task(context, &options, TryFlags::from_arg_matches(matches)?).await,
        "start" if matches.get_flag("dry-run") => preview::dry_run(context, &options, matches.get_flag("json")).await,
        _ => start::start(context, &options, &ProcessFlags::from_arg_matches(matches)?, action == "restart").await,
    }
}

pub(super) fn json_flag() -> Arg {
    flag("json", "Print the result as JSON")
}

fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}
