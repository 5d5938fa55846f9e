//! `ase agent`: a command for each kind of agent, and those that concern them all.

mod check;
mod control;
mod files;
mod fleet;
mod init;
mod kind;
mod list;
mod options;
#[cfg_attr(not(feature = "net"), path = "presence_without_net.rs")]
mod presence;
mod preview;
mod ps;
mod quantity;
#[cfg(test)]
mod reference;
mod start;
mod status_line;

use std::ffi::OsString;
use std::fmt::Write;

use anyhow::{Result, anyhow, bail};
use clap::{ArgMatches, Command};

use super::output::BOLD;
use super::{Context, Mount};
use crate::definition::{Kind, KindOrigin, Kinds, closest};

/// The commands that are no kinds.
const COMMANDS: &[Mount] = &[
    // One line for each, in the order of the help.
    Mount::of::<init::Init>("init", "Write a starter definition for a new kind"),
    Mount::of::<list::List>("list", "Show each kind, where it comes from, and whether it runs"),
    Mount::of::<ps::Ps>("ps", "Show the live agents, their tasks and their costs"),
    Mount::of::<super::service::RelayCommand>("relay", "Run the server that agents report to and boards follow"),
    Mount::of::<fleet::Fleet>("fleet", "Keep the agents of a fleet file running"),
];

/// As much of `ase agent` as one command line needs.
pub(super) struct Commands {
    kinds: Kinds,
    need: Need,
}

enum Need {
    /// The command is not about a kind.
    Nothing,
    /// The list of kinds, for the help.
    Overview,
    /// One action of one kind. Without an action, all of them.
    Kind(String, Option<String>),
    /// Every option of every kind.
    Everything,
}

impl Commands {
    /// `words` are the first of the command line.
    pub(super) fn needed_for(context: &Context, words: &[String]) -> Self {
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let is_action = |word: &str| kind::ACTIONS.iter().any(|(action, _)| *action == word);
        let (name, action) = match words[..] {
            ["agent", "help", name, action, ..] | ["help", "agent", name, action, ..] => (name, Some(action)),
            ["agent", "help", name] if is_action(name) => ("help", Some(name)),
            ["agent", "help", name] | ["help", "agent", name] | ["agent", name, "help", ..] => (name, None),
            ["agent"] | ["agent", "help"] | ["help", "agent"] => {
                return Self { kinds: context.kinds(), need: Need::Overview };
            }
            ["agent", name] => (name, None),
            ["agent", name, action, ..] => (name, Some(action)),
            _ => return Self { kinds: Kinds::default(), need: Need::Nothing },
        };
        // A kind may have the name of one of the other commands. It is meant only if an action follows.
        let kinds = context.kinds();
        let is_kind = kinds.get(name).is_some() && (mount(name).is_none() || action.is_some_and(is_action));
        Self {
            kinds,
            need: if is_kind { Need::Kind(name.to_owned(), action.map(str::to_owned)) } else { Need::Nothing },
        }
    }

    pub(super) fn all(kinds: Kinds) -> Self {
        Self { kinds, need: Need::Everything }
    }

    /// Lets V8 get ready while the command line is parsed, if the command is going to run a script.
    pub(super) fn warm_up(&self) {
        if let Need::Kind(name, Some(action)) = &self.need
            && control::define(action).is_none()
            && self.kinds.get(name).is_some_and(Kind::is_script)
        {
            ase_runtime::Runtime::warm_up();
        }
    }

    pub(super) fn command(&self) -> Command {
        let command = Command::new("agent").about("Run and inspect agents");
        let command = command.subcommand_required(true).arg_required_else_help(true);
        let mounts = COMMANDS.iter().map(Mount::command);
        match &self.need {
            Need::Nothing => command.subcommands(mounts).allow_external_subcommands(true),
            Need::Overview => command
                .subcommands(mounts)
                .override_usage("ase agent <KIND> <ACTION> [OPTIONS]\n       ase agent <COMMAND> [OPTIONS]")
                .after_help(self.overview()),
            Need::Kind(name, needed) => {
                let is_needed = |action: &str| needed.as_ref().is_none_or(|needed| needed == action);
                let command = if name == "help" { command.disable_help_subcommand(true) } else { command };
                command.subcommands(self.kinds.get(name).map(|kind| kind::command(kind, is_needed)))
            }
            Need::Everything => {
                let kinds = self.kinds.iter().filter(|kind| mount(&kind.name).is_none() && kind.name != "help");
                command.subcommands(mounts).subcommands(kinds.map(|kind| kind::command(kind, |_| true)))
            }
        }
    }

    pub(super) async fn run(&self, context: &Context, matches: &ArgMatches) -> Result<()> {
        let Some((name, inner)) = matches.subcommand() else { bail!("no command was given") };
        if matches!(self.need, Need::Nothing) && mount(name).is_some() {
            return Mount::run_chosen(COMMANDS, context, matches).await;
        }
        if !context.is_launched() {
            self.kinds.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        }
        if let (Need::Kind(..), Some(kind)) = (&self.need, self.kinds.get(name)) {
            return kind::run(context, &self.kinds, kind, inner).await;
        }
        // An agent may outlive the file of its kind.
        let arguments: Vec<&OsString> = inner.get_many("").into_iter().flatten().collect();
        let action = arguments.first().and_then(|action| action.to_str()).unwrap_or_default();
        let command = control::define(action).ok_or_else(|| unknown_kind(&self.kinds, name))?;
        control::run(context, &self.kinds, name, action, &command.try_get_matches_from(arguments)?).await
    }

    /// The kinds by their origin, and the actions that each has.
    fn overview(&self) -> String {
        let kinds = |origin| {
            let kinds = self.kinds.iter().filter(|kind| kind.origin == origin);
            kinds.map(|kind: &Kind| (kind.name.as_str(), kind.summary())).collect::<Vec<_>>()
        };
        let groups = [
            ("Kinds of this project (.ase/agents)", kinds(KindOrigin::Project)),
            ("Kinds of yours", kinds(KindOrigin::User)),
            ("Built-in kinds", kinds(KindOrigin::Builtin)),
            ("Actions of each kind", kind::ACTIONS.map(|(action, about)| (action, about.to_owned())).into()),
        ];
        let (mut text, heading) = (String::new(), BOLD.underline());
        for (title, rows) in groups.iter().filter(|(_, rows)| !rows.is_empty()) {
            let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
            let _ = writeln!(text, "{heading}{title}:{heading:#}");
            for (name, about) in rows {
                let _ = writeln!(text, "  {BOLD}{name:width$}{BOLD:#}  {about}");
            }
            text.push('\n');
        }
        text + "`ase agent <KIND> start --help` lists the options."
    }
}

fn mount(name: &str) -> Option<&'static Mount> {
    COMMANDS.iter().find(|mount| mount.name == name)
}

fn unknown_kind(kinds: &Kinds, name: &str) -> anyhow::Error {
    let known: Vec<_> = kinds.iter().map(|kind| kind.name.as_str()).collect();
    let hint = match closest(name, known.iter().copied().chain(COMMANDS.iter().map(|mount| mount.name))) {
        _ if kind::ACTIONS.iter().any(|(action, _)| *action == name) => format!("write `ase agent <kind> {name}`"),
        Some(near) => format!("did you mean \"{near}\"?"),
        None => "`ase agent init <kind>` makes a new one".to_owned(),
    };
    anyhow!("unknown kind of agent {name:?} (known: {}); {hint}", known.join(", "))
}
