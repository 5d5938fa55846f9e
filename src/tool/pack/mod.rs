//! The files and options that hand sub-agents and skills to a tool, and what the tool cannot do with them.

mod claude;
mod codex;
mod copilot;
pub(super) mod skill;

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::check::{Findings, Place, inner_path, placed_agents, placed_skills};
use super::rule::{self, List};
use super::{SkillSpec, SubagentDefinition, ToolChoice, ToolOptions};

/// The name of the plugin. Tools show it before the names of its skills and sub-agents.
const PLUGIN: &str = "run";
/// The thinking levels from least to most.
const LEVELS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const DEFAULT_PROMPT: &str = "Carry out the task that you are given, and report the result.";
const NO_MEMORY_NOTICE: &str = "You cannot save memories: nothing that you note outlasts this run.";

/// What a private directory is to hold for one invocation. Making one has no effects.
pub(super) struct Pack<'a> {
    options: &'a ToolOptions,
    dir: &'a Path,
    /// By their paths within the directory.
    files: Vec<(String, String)>,
    /// The options that make the tool load it.
    pub(super) args: Vec<OsString>,
    /// The permission rules that claude needs to use it.
    pub(super) grants: Vec<String>,
    pub(super) findings: Findings,
}

/// A directory that is removed on drop.
pub(super) struct Written(PathBuf);

impl<'a> Pack<'a> {
    /// The sub-agents and skills must have passed [`check`](super::check).
    pub(super) fn new(options: &'a ToolOptions, dir: &'a Path) -> Self {
        let findings = Findings::default();
        let mut pack = Self { options, dir, files: Vec::new(), args: Vec::new(), grants: Vec::new(), findings };
        let mut names = std::collections::HashSet::new();
        for (place, skill) in placed_skills(&options.subagents, &options.skills) {
            if names.insert(&skill.name) {
                pack.add_skill(&place, skill);
            }
        }
        match options.choice {
            ToolChoice::Claude => claude::add_agents(&mut pack),
            ToolChoice::Copilot => {
                pack.agents().for_each(|(place, agent)| copilot::add_agent(&mut pack, &place, agent))
            }
            ToolChoice::Codex => pack.agents().for_each(|(place, agent)| codex::add_agent(&mut pack, &place, agent)),
            ToolChoice::Command(_) => pack.agents().for_each(|(place, agent)| pack.add_plain_agent(&place, agent)),
        }
        if !pack.is_empty() && options.choice != ToolChoice::Codex {
            pack.files.push((".claude-plugin/plugin.json".to_owned(), json!({ "name": PLUGIN }).to_string()));
            pack.args.extend(["--plugin-dir".into(), dir.into()]);
        }
        pack
    }

    pub(super) fn dir(&self) -> &Path {
        self.dir
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Makes the directory, unless it would be empty. One that exists is never used, since it may be anybody's.
    pub(super) fn write(&self) -> io::Result<Option<Written>> {
        if self.is_empty() {
            return Ok(None);
        }
        DirBuilder::new().mode(0o700).create(self.dir)?;
        let written = Written(self.dir.to_owned());
        for (path, content) in &self.files {
            let path = self.dir.join(path);
            fs::create_dir_all(path.parent().unwrap_or(self.dir))?;
            fs::write(path, content)?;
        }
        Ok(Some(written))
    }

    fn agents(&self) -> impl Iterator<Item = (Place, &'a SubagentDefinition)> + use<'a> {
        placed_agents(&self.options.subagents)
    }

    fn add_skill(&mut self, place: &Place, skill: &SkillSpec) {
        let mut header = json!({ "name": skill.name, "description": skill.description });
        let mut body = skill::body(self.options, skill, self.dir);
        let allowed = rule::effective(&skill.allowed_tools, List::Allow);
        let disallowed = rule::effective(&skill.disallowed_tools, List::Deny);
        if self.options.choice == ToolChoice::Claude {
            body = claude::escape(&body);
            if !allowed.is_empty() || !disallowed.is_empty() {
                header["allowed-tools"] = json!(allowed);
                header["disallowed-tools"] = json!(disallowed);
                // Such a skill needs permission itself, and nobody is there to give it.
                self.grants.push(format!("Skill({})", claude::skill_name(skill)));
            }
        } else {
            self.ignore_if(!allowed.is_empty(), place, "allowedTools");
            self.refuse_if(!disallowed.is_empty(), place, "disallowedTools");
        }
        self.files.push((skill::file(skill), markdown(&header, &body)));
        for file in &skill.files {
            let content = skill::with_root(&file.content, skill, self.dir);
            self.files.extend(inner_path(&file.path).map(|path| (format!("{}/{path}", skill::folder(skill)), content)));
        }
    }

    /// For a command, of which nothing is known.
    fn add_plain_agent(&mut self, place: &Place, agent: &SubagentDefinition) {
        self.refuse_tool_limits(place, agent);
        self.judge_claude_fields(place, agent);
        self.ignore_if(agent.background == Some(true), place, "background");
        self.add_agent_file(agent, json!({ "thinking": agent.thinking }));
    }

    /// Writes a sub-agent as plugins hold them, with these further keys.
    fn add_agent_file(&mut self, agent: &SubagentDefinition, mut header: Value) {
        header["name"] = json!(agent.name);
        header["description"] = json!(description(agent));
        header["model"] = json!(model(agent));
        header["skills"] = agent.skills.iter().map(|skill| skill.name.as_str()).collect();
        self.files.push((format!("agents/{}.md", agent.name), markdown(&header, &system_prompt(agent, true))));
    }

    fn refuse_tool_limits(&mut self, place: &Place, agent: &SubagentDefinition) {
        self.refuse_if(allowed_tools(agent).is_some(), place, "allowTools");
        self.refuse_if(!agent.deny_tools.is_empty(), place, "denyTools");
    }

    /// No tool confines a sub-agent to a pattern: `Bash(git:*)` would give it every command.
    fn refuse_allowed_patterns(&mut self, place: &Place, agent: &SubagentDefinition) {
        for (index, entry) in agent.allow_tools.iter().flatten().enumerate() {
            if let Some((name, Some(_))) = rule::split(entry) {
                let tool = self.options.choice.name();
                let predicate = format!("allows {entry:?}, but {tool} cannot limit it to a part of {name}");
                self.findings.fault(place, &format!("allowTools.{index}"), predicate);
            }
        }
    }

    /// The fields that only claude has a counterpart for.
    fn judge_claude_fields(&mut self, place: &Place, agent: &SubagentDefinition) {
        self.refuse_if(max_turns(agent).is_some(), place, "maxTurns");
        self.refuse_if(agent.isolation.is_some(), place, "isolation");
        self.ignore_if(memory(agent).is_some(), place, "memory");
        self.ignore_if(observer(self.options, agent).is_some(), place, "observer");
    }

    /// The sub-agent's thinking level, or the nearest one from `least` to `most`.
    fn thinking(&mut self, place: &Place, agent: &SubagentDefinition, least: &str, most: &str) -> Option<&'static str> {
        let typed = agent.thinking.as_deref()?.trim().to_lowercase();
        let rank = |name: &str| LEVELS.iter().position(|level| *level == name);
        let Some(wanted) = rank(if typed == "off" { "none" } else { &typed }) else {
            let predicate = format!("inherits its thinking level, because {typed:?} is none of {}", LEVELS.join(", "));
            self.findings.warn(place, "thinking", predicate);
            return None;
        };
        let nearest = wanted.clamp(rank(least)?, rank(most)?);
        if nearest != wanted {
            let (tool, level) = (self.options.choice.name(), LEVELS[nearest]);
            self.findings.warn(
                place,
                "thinking",
                format!("thinks at {level:?}, because {tool} has no level {typed:?}"),
            );
        }
        Some(LEVELS[nearest])
    }

    fn refuse_if(&mut self, is_set: bool, place: &Place, field: &str) {
        if is_set {
            let predicate = format!("has {field}, a restriction that {} cannot enforce", self.tool());
            self.findings.fault(place, field, predicate);
        }
    }

    fn ignore_if(&mut self, is_set: bool, place: &Place, field: &str) {
        if is_set {
            self.findings.warn(place, field, format!("has {field}, which has no effect with {}", self.tool()));
        }
    }

    fn tool(&self) -> &'static str {
        match &self.options.choice {
            ToolChoice::Command(_) => "--tool-command",
            named => named.name(),
        }
    }
}

impl Drop for Written {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir_all(&self.0) {
            tracing::warn!("cannot remove {:?}: {error}", self.0);
        }
    }
}

/// A Markdown file with front matter, less the keys that have no value. JSON is YAML, and keeps each on one line.
fn markdown(header: &Value, body: &str) -> String {
    let keys = header.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    // claude ends the front matter at three dashes even within a string.
    let lines: String = keys.map(|(key, value)| format!("{key}: {value}\n").replace("--", "-\\u002d")).collect();
    format!("---\n{lines}---\n{body}\n")
}

fn filled(text: Option<&String>) -> Option<&str> {
    text.map(String::as_str).filter(|text| !text.trim().is_empty())
}

fn description(agent: &SubagentDefinition) -> &str {
    filled(agent.when_to_use_lean.as_ref()).or(filled(agent.when_to_use.as_ref())).unwrap_or(&agent.name)
}

fn model(agent: &SubagentDefinition) -> Option<&str> {
    filled(agent.model.as_ref()).map(str::trim).filter(|model| *model != "inherit")
}

/// `can_save` is what its tools suggest about saving memories. What the definition declares outranks it.
fn system_prompt(agent: &SubagentDefinition, can_save: bool) -> String {
    let prompt = filled(agent.system_prompt.as_ref()).unwrap_or(DEFAULT_PROMPT);
    let can_save = agent.memory_persistence_capable.unwrap_or(can_save);
    if can_save { prompt.to_owned() } else { format!("{prompt}\n\n{NO_MEMORY_NOTICE}") }
}

/// `None` if all are allowed.
fn allowed_tools(agent: &SubagentDefinition) -> Option<Vec<&str>> {
    let tools: Vec<_> = agent.allow_tools.as_ref()?.iter().map(|tool| rule::spelled(tool.trim())).collect();
    (!tools.contains(&"*")).then_some(tools)
}

/// A fraction is dropped, since the field is there to tighten. The cast saturates.
fn max_turns(agent: &SubagentDefinition) -> Option<u32> {
    agent.max_turns.filter(|turns| turns.is_finite() && *turns > 0.0).map(|turns| (turns as u32).max(1))
}

fn memory(agent: &SubagentDefinition) -> Option<&Value> {
    agent.memory.as_ref().filter(|memory| **memory != false && **memory != "false")
}

/// The observer, unless it is unknown or the sub-agent observes another. [`check`](super::check) warns of both.
fn observer<'a>(options: &ToolOptions, agent: &'a SubagentDefinition) -> Option<&'a str> {
    let name = agent.observer.as_deref()?;
    let is_observer = options.subagents.iter().any(|other| other.observer.as_ref() == Some(&agent.name));
    (!is_observer && options.subagents.iter().any(|other| other.name == name)).then_some(name)
}
