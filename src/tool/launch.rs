//! The command line, variables and standard input of one invocation.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use indexmap::IndexSet;

use super::pack::{Pack, skill};
use super::rule::{self, List};
use super::{Invocation, Prompt, SkillSpec, ToolChoice, ToolOptions};
use crate::Environment;
use crate::process::Process;

/// The smallest limit that copilot accepts.
pub(super) const LEAST_CREDITS: u64 = 30;

/// All that a program is started with.
pub(super) struct Launch<'a> {
    choice: &'a ToolChoice,
    args: Vec<OsString>,
    environment: Environment,
    /// It goes to the standard input, where it can be of any length and is never taken for an option.
    pub(super) prompt: String,
}

impl<'a> Launch<'a> {
    pub(super) fn new(options: &'a ToolOptions, invocation: &Invocation<'_>, pack: &Pack<'_>) -> Self {
        let choice = &options.choice;
        let inline = match invocation.prompt {
            Prompt::Skill { skill, .. } => options.skills.iter().find(|inline| inline.name == *skill),
            Prompt::Text { .. } => None,
        };
        let environment = options.environment.clone().with("ASE_HEADLESS", "true");
        let prompt = prompt(options, invocation, inline, pack.dir());
        let mut launch = Self { choice, args: Vec::new(), environment, prompt };
        let budget = options.budget.with(choice).usd();
        match choice {
            ToolChoice::Claude => {
                launch.add_common(invocation, pack);
                launch.add_option("--max-budget-usd", budget.map(|usd| usd.to_string()));
                launch.add_option("--resume", invocation.resume);
                launch.add_claude_rules(pack, inline);
                launch.add_words("--permission-mode auto --permission-prompts none");
            }
            ToolChoice::Copilot => {
                launch.add_common(invocation, pack);
                launch.add_option("--max-ai-credits", budget.map(|usd| credits(usd).to_string()));
                launch.args.extend(invocation.resume.map(|session| format!("--resume={session}").into()));
                launch.add_words("--allow-all-tools --no-ask-user --no-color --output-format json");
            }
            ToolChoice::Codex => {
                launch.add_words("exec");
                launch.add_common(invocation, pack);
                // A project needs no Git, but codex refuses to work outside a repository unless told so.
                if !invocation.dir.ancestors().any(is_repository) {
                    launch.add_words("--skip-git-repo-check");
                }
                launch.add_words("--json --approve-for-me --color never");
                launch.add_option("resume", invocation.resume);
                launch.add_words("-");
            }
            ToolChoice::Command(_) => launch.add_variables(invocation, pack, budget),
        }
        launch
    }

    /// As one would type it into a shell.
    pub(super) fn command_line(&self) -> String {
        if let ToolChoice::Command(command) = self.choice {
            return command.clone();
        }
        let quoted = self.args.iter().map(|arg| {
            let arg = arg.to_string_lossy();
            format!(" {}", shlex::try_quote(&arg).unwrap_or_default())
        });
        self.choice.name().to_owned() + quoted.collect::<String>().as_str()
    }

    pub(super) fn into_process(self, dir: &Path) -> Process {
        let process = match self.choice {
            ToolChoice::Command(command) => Process::shell(command, dir, &self.environment),
            named => Process::new(named.name(), dir, &self.environment).args(self.args),
        };
        process.input(self.prompt)
    }

    fn add_words(&mut self, words: &str) {
        self.args.extend(words.split(' ').map(OsString::from));
    }

    fn add_option(&mut self, name: &str, value: Option<impl AsRef<OsStr>>) {
        if let Some(value) = value {
            self.args.extend([name.into(), value.as_ref().to_owned()]);
        }
    }

    fn add_common(&mut self, invocation: &Invocation<'_>, pack: &Pack<'_>) {
        for dir in further_dirs(invocation) {
            self.add_option("--add-dir", Some(dir));
        }
        self.args.extend(pack.args.iter().cloned());
        self.add_option("--model", invocation.model);
    }

    /// The skill of the prompt is active for the whole run, so its rules become those of the run.
    fn add_claude_rules(&mut self, pack: &Pack<'_>, inline: Option<&SkillSpec>) {
        let granted = inline.map(|skill| rule::effective(&skill.allowed_tools, List::Allow)).unwrap_or_default();
        let refused = inline.map(|skill| rule::effective(&skill.disallowed_tools, List::Deny)).unwrap_or_default();
        if !granted.is_empty() || !pack.grants.is_empty() {
            self.add_words("--allowedTools");
            self.args.extend(pack.grants.iter().map(String::as_str).chain(granted).map(OsString::from));
        }
        self.add_words("-p --output-format stream-json --verbose --disallowedTools AskUserQuestion");
        self.args.extend(refused.into_iter().map(OsString::from));
    }

    fn add_variables(&mut self, invocation: &Invocation<'_>, pack: &Pack<'_>, budget: Option<f64>) {
        let dirs = Vec::from_iter(further_dirs(invocation)).join(OsStr::new("\n"));
        let variables: [(_, Option<OsString>); 5] = [
            ("ASE_TASK_ID", Some(invocation.task.to_string().into())),
            ("ASE_MODEL", invocation.model.map(Into::into)),
            ("ASE_BUDGET_USD", budget.map(|usd| usd.to_string().into())),
            ("ASE_ADD_DIRS", (!dirs.is_empty()).then_some(dirs)),
            ("ASE_PLUGIN_DIR", (!pack.is_empty()).then(|| pack.dir().into())),
        ];
        // An agent that is started by another's tool must not pass on the values of that job.
        self.environment = variables.into_iter().fold(self.environment.clone(), |all, (name, value)| match value {
            Some(value) => all.with(name, value),
            None => all.without(name),
        });
    }
}

/// Copilot's credits are cents, rounded up. As a float, 0.55 × 100 is a hair above 55, which must not count.
pub(super) fn credits(usd: f64) -> u64 {
    ((usd * 1e8).round() / 1e6).ceil() as u64
}

/// An empty `.git` does not count: codex's sandbox leaves one in `/tmp` when it is stopped.
fn is_repository(dir: &Path) -> bool {
    dir.join(".git/HEAD").exists() || dir.join(".git").is_file()
}

fn further_dirs<'a>(invocation: &Invocation<'a>) -> IndexSet<&'a OsStr> {
    invocation.granted.iter().filter(|dir| *dir != invocation.dir).map(|dir| dir.as_os_str()).collect()
}

fn prompt(options: &ToolOptions, invocation: &Invocation<'_>, inline: Option<&SkillSpec>, pack_dir: &Path) -> String {
    let mut prompt = match (invocation.prompt, inline) {
        (Prompt::Text { text }, _) => text.clone(),
        // As `/name args`, copilot and codex would leave it to the model to look the skill up, and claude would
        // paste the arguments, which are task text, into the body.
        (Prompt::Skill { args, .. }, Some(inline)) => skill::invocation(options, inline, pack_dir, args),
        (Prompt::Skill { skill, args }, None) => {
            let lead = match options.choice {
                ToolChoice::Claude if skill.starts_with("ase-") && !skill.contains(':') => "/ase:",
                ToolChoice::Codex => "$",
                _ => "/",
            };
            format!("{lead}{skill}{}{args}", if args.is_empty() { "" } else { " " })
        }
    };
    // codex has no option that adds skills.
    if options.choice == ToolChoice::Codex {
        let others = options.skills.iter().filter(|skill| Some(*skill) != inline);
        prompt += &skill::listing(others, pack_dir);
    }
    prompt
}
