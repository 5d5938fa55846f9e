//! The options of `start`, and the one way from them to what the engine takes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use async_trait::async_trait;
use clap::{ArgMatches, Args, Command, FromArgMatches, ValueHint};

use super::presence::Presence;
use super::quantity;
use crate::Environment;
use crate::cli::Context;
use crate::definition::{Definition, DefinitionError, Kind, Kinds, LoadOptions, Overrides, PromptTemplate, Source};
use crate::engine::{AgentOptions, Reload};
use crate::environment::{RELAY_TOKEN, SERVER_DATABASE};
use crate::hooks::ScriptLimits;
use crate::process::daemon;
use crate::project::{Project, Setting};
use crate::store::Catalog;
use crate::suggesting::Suggesting;
use crate::tool::{self, Budget, Tool, ToolChoice, ToolError, ToolOptions};
use crate::workdir::Checkout;

/// How long the start of an agent that clones a repository may take.
const CLONE_LIMIT: Duration = Duration::from_secs(600);

/// All that a command line says about an agent.
#[derive(Clone)]
pub(super) struct StartOptions {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) flags: AgentFlags,
    /// Whether a fleet is going to give it the relay, so that the configured one does not count.
    pub(super) awaits_relay: bool,
    checkout: Checkout,
    source: Source,
    load: LoadOptions,
    environment: Environment,
}

/// Whether the tool will be run, and so must be installed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Run,
    /// As `Run`, and in this process, so the store is read while the definition loads.
    Serve,
    Inspect,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Agent")]
pub(super) struct AgentFlags {
    /// The agent's name in logs, tasks and process files [default: its kind]
    #[arg(short, long)]
    name: Option<String>,
    /// The program that does the work [claude|codex|copilot] [default: $ASE_TOOL, else claude]
    #[arg(short, long, hide_possible_values = true)]
    #[arg(value_parser = Suggesting::new(["claude", "codex", "copilot"], str::parse::<ToolChoice>))]
    tool: Option<ToolChoice>,
    /// In place of --tool: a shell command that reads the prompt on its standard input and prints plain text
    #[arg(long, value_name = "COMMAND", conflicts_with = "tool")]
    tool_command: Option<String>,
    /// How many tasks to work on at once
    #[arg(short, long, value_name = "N", default_value = "1", value_parser = quantity::count, allow_negative_numbers = true)]
    parallel: usize,
    /// How long one run of the tool may take, in s, m or h
    #[arg(short = 'T', long, value_name = "DURATION", default_value = "60m", value_parser = quantity::duration)]
    timeout: Duration,
    /// What one run of the tool may cost in US dollars, or "none" [default: 20 with claude and copilot]
    #[arg(short = 'B', long, value_name = "USD")]
    budget: Option<Budget>,
    /// End when there is nothing more to do
    #[arg(short, long)]
    one_shot: bool,
    /// The relay to report to, as ase[s]://<host>:<port>[/<token>] [default: project.relay.url]
    #[arg(long, value_name = "URL")]
    agent_relay: Option<String>,
    /// Work in this working copy in place of the project's. Needs a task store outside the project
    #[arg(short = 'C', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    cwd: Option<PathBuf>,
    /// How long a hook, loading the definition, and the preparing or finishing of a job may take
    #[arg(long, value_name = "DURATION", default_value = "240s", value_parser = quantity::duration)]
    hook_timeout: Duration,
    /// How much memory the definition's script may use, in M or G
    #[arg(long, value_name = "SIZE", default_value = "1024M", value_parser = quantity::bytes)]
    hook_memory: usize,
}

#[derive(Args)]
#[command(next_help_heading = "Agent")]
struct RepositoryFlags {
    /// Work in a temporary clone of this Git repository. Needs a task store outside the project
    #[arg(short, long, value_name = "URL")]
    repo: Option<String>,
    /// Where that clone goes; %p is the process id and %h a random hash [default: a new temporary directory]
    #[arg(short = 'd', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    tempdir: Option<String>,
}

impl StartOptions {
    /// Adds the options that an agent of this kind has.
    pub(super) fn define(kind: &Kind, command: Command) -> Command {
        let command = AgentFlags::augment_args(command);
        let command = if kind.has_checkout() { RepositoryFlags::augment_args(command) } else { command };
        command.args(kind.arguments())
    }

    /// Reads the options that [`define`](Self::define) added. It checks the name, and reads no file.
    pub(super) fn parse(context: &Context, kinds: &Kinds, kind: &Kind, matches: &ArgMatches) -> Result<Self> {
        let flags = AgentFlags::from_arg_matches(matches)?;
        let name = flags.name.clone().unwrap_or_else(|| kind.name.clone());
        kinds.check_name(&kind.name, &name)?;
        let mut checkout = Checkout { cwd: flags.cwd.as_ref().map(|dir| context.dir.join(dir)), ..Checkout::default() };
        if kind.has_checkout() {
            let RepositoryFlags { repo, tempdir } = RepositoryFlags::from_arg_matches(matches)?;
            checkout.repo =
                repo.filter(|repo| !repo.is_empty()).map(|repo| Checkout::anchored_repo(&context.dir, &repo));
            checkout.tempdir = tempdir
                .filter(|tempdir| !tempdir.is_empty())
                .map(|tempdir| Checkout::anchored_tempdir(&context.dir, &tempdir));
        }
        let load = LoadOptions {
            name: Some(name.clone()),
            dir: context.dir.clone(),
            overrides: Overrides::from_matches(matches),
            kinds: kinds.clone(),
            limits: ScriptLimits { time: flags.hook_timeout, memory: flags.hook_memory },
            cache_dir: crate::project::UserDirs::of(&context.environment).ok().map(|dirs| dirs.cache.join("code")),
            ..LoadOptions::default()
        };
        let source = kind.source(matches);
        // No job has a use for these secrets. The store's token stays, because the skills open the store.
        let environment = context.environment.clone().without(RELAY_TOKEN).without(SERVER_DATABASE);
        Ok(Self { kind: kind.name.clone(), name, flags, awaits_relay: false, checkout, source, load, environment })
    }

    /// Loads the definition, opens the store and the tool, and changes nothing. A fault of the definition is a
    /// [`DefinitionError`]. The warnings are for the caller to show.
    pub(super) async fn agent_options(
        &self,
        project: &Project,
        purpose: Purpose,
    ) -> Result<(AgentOptions, Vec<String>)> {
        // A fault of the definition is reported first, and without waiting for a slow store.
        let mut catalog = None;
        let store = async {
            let store = project.open_store().await;
            catalog = store.as_ref().ok().filter(|_| purpose == Purpose::Serve).cloned().map(Catalog::reading_ahead);
            Ok(store)
        };
        let ((definition, tool, warnings), store) = tokio::try_join!(self.load(project, purpose), store)?;

        let choice = self.tool_choice()?;
        let has_budget = !matches!(choice, ToolChoice::Command(_));
        let mut options = AgentOptions::new(definition, store?, tool, project, self.environment.clone());
        options.parallel = self.flags.parallel;
        options.timeout = self.flags.timeout;
        options.hook_timeout = self.flags.hook_timeout;
        options.one_shot = self.flags.one_shot;
        options.budget_label = has_budget.then(|| self.flags.budget.unwrap_or_default().with(&choice).to_string());
        options.catalog = catalog;
        options.checkout = self.checkout.clone();
        Ok((options, warnings))
    }

    /// As [`agent_options`](Self::agent_options), and checked against the project as far as that has no effects.
    pub(super) async fn checked(&self, project: &Project, purpose: Purpose) -> Result<AgentOptions> {
        if !self.awaits_relay {
            Presence::check(self, project)?;
        }
        let (options, _warnings) = self.agent_options(project, purpose).await?;
        options.check().await?;
        Ok(options)
    }

    /// Only the definition, which needs no project.
    pub(super) async fn definition(&self) -> Result<Definition, DefinitionError> {
        Definition::load(&self.source, &self.load).await
    }

    /// The relay that the command line names.
    pub(super) fn relay_url(&self) -> Option<Setting<String>> {
        self.flags.agent_relay.clone().filter(|url| !url.is_empty()).map(|url| Setting::given(url, "--agent-relay"))
    }

    /// How long the agent may take to come up.
    pub(super) fn start_limit(&self) -> Duration {
        if self.checkout.repo.is_some() { CLONE_LIMIT } else { daemon::START_LIMIT }
    }

    async fn load(&self, project: &Project, purpose: Purpose) -> Result<(Definition, Arc<dyn Tool>, Vec<String>)> {
        let choice = self.tool_choice()?;
        let definition = self.definition().await?;
        refuse_unreachable_store(&definition, &project.config().store_url.value)?;
        let opened = tool::open(ToolOptions {
            choice,
            budget: self.flags.budget.unwrap_or_default(),
            subagents: definition.subagents().to_vec(),
            skills: definition.skills().to_vec(),
            environment: definition.workdir().environment(self.environment.clone()),
            must_exist: purpose != Purpose::Inspect,
        });
        let (tool, findings) = match opened {
            Err(ToolError::Refused(findings)) => return Err(DefinitionError(definition.locate(findings)).into()),
            opened => opened?,
        };
        let mut warnings = definition.warnings().to_vec();
        warnings.extend(definition.locate(findings).iter().map(ToString::to_string));
        Ok((definition, tool, warnings))
    }

    fn tool_choice(&self) -> Result<ToolChoice> {
        match (&self.flags.tool_command, &self.flags.tool) {
            (Some(command), _) => Ok(ToolChoice::Command(command.clone())),
            (None, Some(tool)) => Ok(tool.clone()),
            (None, None) => default_tool(&self.environment),
        }
    }
}

/// Loads the definition of a running agent again, with the options that it was started with.
pub(super) struct Reloader(pub(super) StartOptions, pub(super) Project);

#[async_trait]
impl Reload for Reloader {
    async fn load(&self) -> Result<(Definition, Arc<dyn Tool>), Box<dyn std::error::Error + Send + Sync>> {
        let (definition, tool, warnings) =
            self.0.load(&self.1, Purpose::Run).await.map_err(|error| format!("{error:#}"))?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok((definition, tool))
    }
}

/// The tool of an agent that names none.
pub(super) fn default_tool(environment: &Environment) -> Result<ToolChoice> {
    Ok(environment.get("ASE_TOOL").map(str::parse).transpose().context("$ASE_TOOL")?.unwrap_or_default())
}

/// ASE's skills open the task store themselves, and cannot open a database.
fn refuse_unreachable_store(definition: &Definition, store_url: &str) -> Result<()> {
    let prompts = definition.followups.iter().map(|followup| &followup.prompt).chain([&definition.prompt]);
    let mut skills = prompts.filter_map(PromptTemplate::skill);
    match skills.find(|skill| skill.trim_start_matches("ase:").starts_with("ase-")) {
        Some(skill) if store_url.to_ascii_lowercase().starts_with("postgres") => bail!(
            "the skill \"{skill}\" cannot open a PostgreSQL task store: put `ase task store start` in front of the \
             database, and set project.task.store.url to that server"
        ),
        _ => Ok(()),
    }
}
