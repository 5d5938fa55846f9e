//! The tool that runs a program: one of the three agent CLIs, or a shell command.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;

use super::launch::{self, Launch};
use super::pack::Pack;
use super::stream::{Ending, Stream};
use super::{Budget, Exit, Finding, Invocation, Tool, ToolChoice, ToolError, ToolEvent, ToolOptions, Usage, check};
use crate::process::Progress;
use crate::text::{collapse, shorten};

/// How much of the prompt [`Tool::describe`] shows.
const DESCRIBED_PROMPT_LENGTH: usize = 200;
/// How many conversations' totals are remembered. A job resumes only the one that it has just had.
const REMEMBERED_SESSIONS: usize = 1024;

/// Checks the options and returns the tool, with a warning for each field that it has no counterpart for.
///
/// The faults of [`check`] are refused here too, but its warnings are not repeated.
pub fn open(options: ToolOptions) -> Result<(Arc<dyn Tool>, Vec<Finding>), ToolError> {
    match (&options.choice, options.budget) {
        (ToolChoice::Command(command), _) if command.trim().is_empty() => return Err(ToolError::EmptyCommand),
        (ToolChoice::Codex, budget) if budget != Budget::Unset => return Err(ToolError::BudgetUnsupported),
        (ToolChoice::Copilot, Budget::Usd(usd)) if usd > 0.0 && launch::credits(usd) < launch::LEAST_CREDITS => {
            return Err(ToolError::BudgetTooLow(usd));
        }
        _ => {}
    }
    let mut findings = check(&options.subagents, &options.skills);
    if findings.faults.is_empty() {
        findings = Pack::new(&options, Path::new("")).findings;
    }
    if !findings.faults.is_empty() {
        return Err(ToolError::Refused(findings.faults));
    }
    let name = options.choice.name();
    let is_looked_up = options.must_exist && !matches!(options.choice, ToolChoice::Command(_));
    if is_looked_up && options.environment.find_program(name, Path::new(".")).is_none() {
        return Err(ToolError::NotFound(name.to_owned()));
    }
    Ok((Arc::new(Program { options, secret: RandomState::new(), totals: Mutex::default() }), findings.warnings))
}

struct Program {
    options: ToolOptions,
    /// Makes the names of temporary directories unpredictable.
    secret: RandomState,
    /// What recent conversations have used, newest first.
    totals: Mutex<VecDeque<(String, Usage)>>,
}

#[async_trait]
impl Tool for Program {
    fn name(&self) -> &str {
        self.options.choice.name()
    }

    fn describe(&self, invocation: &Invocation<'_>) -> String {
        let launch = Launch::new(&self.options, invocation, &Pack::new(&self.options, &self.pack_dir(invocation)));
        let prompt = format!("{:?}", shorten(&collapse(&launch.prompt), DESCRIBED_PROMPT_LENGTH));
        // The line reads as a shell command, so the text of a task must stay text if somebody pastes it into a shell.
        format!("{} <<< {}", launch.command_line(), prompt.replace('$', "\\$").replace('`', "\\`"))
    }

    async fn run(&self, invocation: &Invocation<'_>, report: &mut (dyn FnMut(ToolEvent) + Send)) -> Exit {
        let pack_dir = self.pack_dir(invocation);
        let pack = Pack::new(&self.options, &pack_dir);
        let _written = match pack.write() {
            Ok(written) => written,
            Err(error) => return Exit::Failed(format!("cannot write sub-agents and skills to {pack_dir:?}: {error}")),
        };
        let process = Launch::new(&self.options, invocation, &pack).into_process(invocation.dir);
        let process = process.limit(invocation.timeout).cancelled_by(invocation.cancel).leaving_nothing();
        let mut stream = Stream::new(&self.options.choice, report);
        let exit = process.run(|progress: Progress<'_>| stream.follow(&progress)).await;

        let Ending { session, usage, failure } = stream.finish();
        if let Some(totals) = usage {
            report(ToolEvent::Usage(self.own_share(totals, invocation.resume, session)));
        }
        // What a tool says about being ended by us is no failure of its own.
        if let Some(failure) = failure.filter(|_| !matches!(exit, Exit::Cancelled | Exit::TimedOut)) {
            report(ToolEvent::Failure(failure));
        }
        exit
    }
}

impl Program {
    /// The same for all invocations of a job, so that the paths in a resumed conversation still hold.
    fn pack_dir(&self, invocation: &Invocation<'_>) -> PathBuf {
        let temporary = self.options.environment.get("TMPDIR").filter(|dir| dir.starts_with('/')).unwrap_or("/tmp");
        Path::new(temporary).join(format!("ase-job-{:016x}", self.secret.hash_one(invocation.task)))
    }

    /// After a resume, all three tools report the totals of the whole conversation.
    fn own_share(&self, now: Usage, resumed: Option<&str>, session: Option<String>) -> Usage {
        let mut totals = self.totals.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = resumed.and_then(|resumed| totals.iter().find(|(id, _)| id == resumed));
        let share = earlier.map_or(now, |(_, earlier)| now.since(*earlier));
        if let Some(session) = session {
            totals.push_front((session, now));
            totals.truncate(REMEMBERED_SESSIONS);
        }
        share
    }
}
