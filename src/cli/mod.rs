//! The command line: the only part that prints, reads the environment of the process and chooses an exit status.

mod agent;
mod context;
mod daemon;
mod generate;
mod hand_on;
mod logging;
mod mount;
mod output;
#[cfg_attr(not(feature = "net"), path = "without_net.rs")]
mod service;
mod signals;
mod task;

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::{Context as _, Result};
use clap::error::ErrorKind;
use clap::{Arg, Command, value_parser};
use context::Context;
use logging::LogLevel;
use mount::{Mount, Run};

use crate::definition::DefinitionError;

/// The commands beside `agent`.
const COMMANDS: &[Mount] = &[
    // One line for each, in the order of the help.
    Mount::of::<task::TaskCommand>("task", "Manage tasks"),
    Mount::of::<generate::Completions>("completions", "Print the completion script for a shell"),
    Mount::of::<generate::ManualPages>("manpages", "Write the manual pages into a folder"),
];

/// Ends a command with the exit status 1 when all has been said.
#[derive(Debug, thiserror::Error)]
#[error("the command failed")]
struct Reported;

/// Runs the program.
///
/// # Safety
///
/// It changes the environment of the process, so no other thread may exist.
pub unsafe fn main() -> ! {
    // SAFETY: the caller promises it.
    let inherited = unsafe { daemon::Inherited::take() };
    match inherited.and_then(run) {
        Ok(()) => exit(0),
        Err(error) => exit(report(&error)),
    }
}

fn run(mut inherited: daemon::Inherited) -> Result<()> {
    let arguments = inherited.arguments.take().unwrap_or_else(|| std::env::args_os().skip(1).collect());
    let mut context = Context::new(arguments, inherited)?;
    let words = command_words(&context.arguments);

    let agents = agent::Commands::needed_for(&context, &words);
    agents.warm_up();
    let matches = match root(&agents).try_get_matches_from(&context.arguments) {
        Ok(matches) => matches,
        Err(error) => {
            if is_foreign(&words, &error) {
                hand_on::to_other_program(&context)?;
            }
            return Err(error.into());
        }
    };
    context.log_level = matches.get_one("log-level").copied().unwrap_or_default();
    logging::install(context.log_level, &context.inherited);

    // An agent mostly waits, and each step of a job that changes threads costs more than the step. Scripts and the
    // disk have threads of their own. Only the store's server has work for several cores.
    let mut builder = match words.iter().map(String::as_str).take(2).eq(["task", "store"]) {
        true => tokio::runtime::Builder::new_multi_thread(),
        false => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().build();
    // Dropping it would wait for blocking threads, and the process is about to end anyway.
    let runtime = std::mem::ManuallyDrop::new(runtime.context("cannot start threads")?);
    runtime.block_on(async {
        match matches.subcommand() {
            Some(("agent", matches)) => agents.run(&context, matches).await,
            _ => Mount::run_chosen(COMMANDS, &context, &matches).await,
        }
    })
}

/// The tree of commands. A branch is built only when the parser enters it.
fn root(agents: &agent::Commands) -> Command {
    let log_level = Arg::new("log-level")
        .short('l')
        .long("log-level")
        .value_name("LEVEL")
        .value_parser(value_parser!(LogLevel))
        .ignore_case(true)
        .global(true)
        .help("The least important messages to show [default: info]");
    Command::new("ase")
        .about("Hands tasks to headless coding agents")
        .version(env!("CARGO_PKG_VERSION"))
        .no_binary_name(true)
        .bin_name("ase")
        .args_override_self(true)
        .max_term_width(120)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .arg(log_level)
        .subcommand(agents.command())
        .subcommands(COMMANDS.iter().map(Mount::command))
        .after_help("Any other command is handed to the next other `ase` on $PATH.")
}

/// The words that name the command: the arguments up to the first option other than the log level.
fn command_words(arguments: &[OsString]) -> Vec<String> {
    let mut arguments = arguments.iter().map(|argument| argument.to_string_lossy());
    let mut words = Vec::new();
    while let Some(argument) = arguments.next() {
        match &*argument {
            "-l" | "--log-level" => drop(arguments.next()),
            joined if joined.starts_with("-l") || joined.starts_with("--log-level=") => {}
            option if option.starts_with('-') => break,
            _ => words.push(argument.into_owned()),
        }
    }
    words
}

/// Whether the parser stumbled over a command that another `ase` may have. An unknown kind of agent is none.
fn is_foreign(words: &[String], error: &clap::Error) -> bool {
    match error.kind() {
        ErrorKind::InvalidSubcommand => words.first().is_none_or(|word| word != "agent"),
        ErrorKind::UnknownArgument => words.is_empty(),
        _ => false,
    }
}

/// Tells the user of an error, and returns the exit status.
fn report(error: &anyhow::Error) -> i32 {
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        let _ = usage.print();
        return usage.use_stderr().into();
    }
    if error.is::<output::Closed>() {
        return 0;
    }
    if let Some(faults) = error.downcast_ref::<DefinitionError>() {
        output::to_stderr(&faults.render(true));
    } else if !error.is::<Reported>() {
        output::error(error);
    }
    1
}

/// Ends the process at once. The system frees threads, isolates and memory faster than their destructors do.
fn exit(status: i32) -> ! {
    let _ = io::stdout().flush();
    crate::files::remove_spare_locks();
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}
