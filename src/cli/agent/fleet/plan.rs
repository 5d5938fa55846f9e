//! From a fleet file to the command lines of its members. Each is parsed as the member will, before any is started.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::error::ContextKind;
use clap::{ArgAction, ArgMatches, Command, ValueEnum};

use crate::Environment;
use crate::cli::Context;
use crate::cli::agent::kind;
use crate::cli::agent::options::{Purpose, StartOptions};
use crate::definition::{Definition, DefinitionError, Kinds, closest};
use crate::fleet::{Config, Member, Section, Setting};
use crate::process::daemon;
use crate::project::Project;
use crate::yaml::YamlError;

/// The built-in kind that is serial in all its modes. Two would get in each other's way whatever their tags.
const SINGLE_KIND: &str = "integrator";

/// A relay tells projects apart by an id that is the same on every machine, which the name of a folder is not.
pub(super) const NEEDS_PROJECT_ID: &str = "set project.id in .ase/config.yaml, or remove the \"relay\" section";

/// A fleet that is ready to start.
pub(super) struct Plan {
    pub(super) file: PathBuf,
    pub(super) foreground: bool,
    #[cfg(feature = "net")]
    pub(super) relay: Option<super::relay::RelayPlan>,
    pub(super) agents: Vec<Member>,
}

/// How much of each agent is checked. A later one includes the earlier ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    Options,
    Definitions,
    /// The tool, the store and the lifecycle model.
    Project,
}

/// Checks the sections of one file.
pub(super) struct Planner<'a> {
    context: &'a Context,
    pub(super) config: Config,
    pub(super) project: Project,
    kinds: Kinds,
    pub(super) depth: Depth,
}

impl Plan {
    /// Plans the fleet that the absolute `file` has, or would have, with this text. An error names every faulty agent.
    pub(super) async fn new(context: &Context, file: &Path, text: &str, depth: Depth) -> Result<Self> {
        let (shown, dir) = (file.strip_prefix(&context.dir).unwrap_or(file), file.parent().unwrap_or(file));
        let config = Config::parse(shown, dir, text)?;
        let planner = Planner { context, config, project: context.project()?, kinds: context.kinds(), depth };

        let (mut agents, mut faults, mut exclusive) = (Vec::new(), Vec::new(), HashMap::new());
        for section in &planner.config.agents {
            let (member, definition) = match planner.agent(section).await {
                Ok(agent) => agent,
                Err(error) => {
                    faults.push(format!("{error:#}"));
                    continue;
                }
            };
            agents.push(member);
            if let Some((what, other)) = planner
                .exclusive_rights(section, definition.as_ref())
                .into_iter()
                .find_map(|what| exclusive.insert(what.clone(), &section.name).map(|other| (what, other)))
            {
                let message = format!("a fleet can have only one {what}, and section \"{other}\" is one");
                faults.push(planner.config.error(section, &section.position, message).to_string());
            }
        }
        if !faults.is_empty() {
            bail!(faults.join("\n"));
        }
        #[cfg(not(feature = "net"))]
        if let Some(section) = &planner.config.relay {
            bail!(planner.config.error(section, &section.position, "this build has no relay"));
        }
        Ok(Self {
            file: file.to_owned(),
            foreground: planner.config.foreground,
            #[cfg(feature = "net")]
            relay: planner
                .config
                .relay
                .as_ref()
                .map(|section| super::relay::RelayPlan::new(&planner, section))
                .transpose()?,
            agents,
        })
    }
}

impl Planner<'_> {
    async fn agent(&self, section: &Section) -> Result<(Member, Option<Definition>)> {
        let Some(kind) = self.kinds.get(&section.kind) else {
            let known: Vec<_> = self.kinds.iter().map(|kind| kind.name.as_str()).collect();
            let message = format!("unknown kind {:?} (known: {})", section.kind, known.join(", "));
            bail!(self.config.error(section, &section.kind_position, message));
        };
        let command = kind::define(kind, "start");
        let settings = self.config.settings_of(section, |key| argument(&command, key).is_some());
        let matches = self.parse(section, &settings, command, &[format!("--name={}", section.name)])?;

        let checked = async {
            let mut options = StartOptions::parse(self.context, &self.kinds, kind, &matches)?;
            options.awaits_relay = self.config.relay.is_some();
            let definition = match self.depth {
                Depth::Options => None,
                Depth::Definitions => Some(options.definition().await?),
                Depth::Project => Some(options.checked(&self.project, Purpose::Run).await?.definition),
            };
            Ok((options.start_limit(), definition))
        };
        let (start_limit, definition) = checked.await.map_err(|error| self.locate(section, &settings, &error))?;
        let (name, kind, options) = (section.name.clone(), section.kind.clone(), self.options(&settings));
        Ok((Member { name, kind, options, environment: self.environment(), start_limit }, definition))
    }

    /// What no other agent of the fleet may be.
    fn exclusive_rights(&self, section: &Section, definition: Option<&Definition>) -> Vec<String> {
        let serial = definition.filter(|definition| definition.is_serial());
        let tag = serial.map(|definition| format!("serial agent with the tag \"{}\"", definition.agent().tag));
        let single = self.kinds.get(&section.kind).filter(|kind| kind.name == SINGLE_KIND && kind.file.is_none());
        tag.into_iter().chain(single.map(|kind| format!("agent of the kind \"{}\"", kind.name))).collect()
    }

    /// Parses settings as options of a command, and reports a fault at the line that caused it.
    pub(super) fn parse(
        &self,
        section: &Section,
        settings: &[&Setting],
        command: Command,
        more: &[String],
    ) -> Result<ArgMatches, YamlError> {
        for (index, setting) in settings.iter().enumerate() {
            let key = &setting.key;
            let is_repeated = index > 0 && settings[index - 1].key == *key;
            let message = match (argument(&command, key).map(clap::Arg::get_action), &setting.value) {
                (None, _) => match closest(key, command.get_arguments().filter_map(clap::Arg::get_long)) {
                    Some(known) => format!("unknown option \"{key}\"; did you mean \"{known}\"?"),
                    None => format!("the kind \"{}\" has no option \"{key}\"", section.kind),
                },
                (Some(ArgAction::SetTrue), Some(value)) => {
                    format!("\"{key}\": expected true or false, found {value:?}")
                }
                (Some(ArgAction::Set | ArgAction::Append), None) => {
                    format!("\"{key}\" needs a value, not a plain true")
                }
                (Some(ArgAction::Set), _) if is_repeated => format!("\"{key}\" takes one value, not a list"),
                _ => continue,
            };
            return Err(self.config.error(section, &setting.position, message));
        }
        let arguments = settings.iter().map(|setting| setting.argument()).chain(more.iter().cloned());
        command.no_binary_name(true).try_get_matches_from(arguments).map_err(|error| {
            let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
            let key = flag.trim_start_matches('-').split(' ').next().unwrap_or_default();
            let text = error.to_string();
            self.error_at(section, settings, key, text.lines().next().unwrap_or_default().trim_start_matches("error: "))
        })
    }

    /// The options of a member's `start`. It logs as much as the supervisor does.
    pub(super) fn options(&self, settings: &[&Setting]) -> Vec<String> {
        let level = self.context.log_level.to_possible_value().map(|level| format!("--log-level={}", level.get_name()));
        settings.iter().map(|setting| setting.argument()).chain(level).collect()
    }

    /// The variables of a member. It shares the log, so it helps to keep that bounded.
    pub(super) fn environment(&self) -> Environment {
        let environment = self.context.environment.clone();
        self.context.inherited.log.iter().fold(environment, |environment, log| environment.with(daemon::LOG, log))
    }

    fn locate(&self, section: &Section, settings: &[&Setting], error: &anyhow::Error) -> anyhow::Error {
        let Some(error) = error.downcast_ref::<DefinitionError>() else {
            return self.config.error(section, &section.position, format!("{error:#}")).into();
        };
        let faults =
            error.faults().iter().map(|fault| self.error_at(section, settings, &fault.option, &fault.to_string()));
        anyhow!(faults.map(|fault| fault.to_string()).collect::<Vec<_>>().join("\n"))
    }

    fn error_at(&self, section: &Section, settings: &[&Setting], key: &str, message: &str) -> YamlError {
        let setting = settings.iter().find(|setting| setting.key == key);
        self.config.error(section, setting.map_or(&section.position, |setting| &setting.position), message)
    }
}

fn argument<'a>(command: &'a Command, key: &str) -> Option<&'a clap::Arg> {
    command.get_arguments().find(|argument| argument.get_long() == Some(key))
}
