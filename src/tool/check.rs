//! The rules for sub-agents and skills that hold whatever the tool.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::rule::{self, List};
use super::{SkillSpec, SubagentDefinition};

/// The longest name that the tools accept for a sub-agent or skill.
const NAME_LENGTH: usize = 64;
/// The longest file name that common file systems hold, in bytes.
const FILE_NAME_BYTES: usize = 255;
/// The file of a skill's folder that holds the skill itself.
pub(super) const SKILL_FILE: &str = "SKILL.md";

/// Something to say about one field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The keys and list positions that lead to the field, such as `["agents", "0", "name"]`.
    pub path: Vec<String>,
    /// What is the matter with it.
    pub message: String,
}

/// All that a check found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// Each of these refuses the start.
    pub faults: Vec<Finding>,
    /// These have no effect, which their author should know.
    pub warnings: Vec<Finding>,
}

/// Checks the merged `agents` and `skills` of a definition. [`open`](super::open) adds what depends on the tool.
pub fn check(subagents: &[SubagentDefinition], skills: &[SkillSpec]) -> Findings {
    let mut findings = Findings::default();
    let mut names = HashSet::new();
    let by_name: HashMap<_, _> = subagents.iter().map(|agent| (agent.name.as_str(), agent)).collect();
    for (place, agent) in placed_agents(subagents) {
        findings.check_name(&place, &agent.name);
        if !names.insert(agent.name.to_lowercase()) {
            findings.fault(&place, "name", "has the name of an earlier one");
        }
        findings.check_agent(&place, agent, &by_name);
    }
    // All skills share one folder, so a name can be used twice only for the very same skill.
    let mut seen = HashMap::new();
    for (place, skill) in placed_skills(subagents, skills) {
        let list = place.path.rsplit_once('.').map(|(list, _)| list.to_owned());
        match seen.insert(skill.name.to_lowercase(), (list.clone(), skill)) {
            None => findings.check_skill(&place, skill),
            Some((other_list, other)) if other_list != list && other == skill => {}
            Some(_) => findings.fault(&place, "name", "has the name of an earlier one"),
        }
    }
    findings
}

/// Where a sub-agent or skill stands in the definition, and what messages call it.
pub(super) struct Place {
    path: String,
    subject: String,
}

pub(super) fn placed_agents(subagents: &[SubagentDefinition]) -> impl Iterator<Item = (Place, &SubagentDefinition)> {
    subagents.iter().enumerate().map(|(index, agent)| {
        (Place { path: format!("agents.{index}"), subject: format!("sub-agent {:?}", agent.name) }, agent)
    })
}

/// The definition's own skills, and then those of each sub-agent.
pub(super) fn placed_skills<'a>(
    subagents: &'a [SubagentDefinition],
    skills: &'a [SkillSpec],
) -> impl Iterator<Item = (Place, &'a SkillSpec)> {
    let mounted = placed_agents(subagents).map(|(place, agent)| (format!("{}.skills", place.path), &agent.skills[..]));
    std::iter::once(("skills".to_owned(), skills)).chain(mounted).flat_map(|(list, skills)| {
        skills.iter().enumerate().map(move |(index, skill)| {
            (Place { path: format!("{list}.{index}"), subject: format!("skill {:?}", skill.name) }, skill)
        })
    })
}

impl Place {
    fn finding(&self, field: &str, predicate: impl fmt::Display) -> Finding {
        let path = self.path.split('.').chain(field.split('.')).map(str::to_owned).collect();
        Finding { path, message: format!("{} {predicate}", self.subject) }
    }
}

impl Findings {
    pub(super) fn fault(&mut self, place: &Place, field: &str, predicate: impl fmt::Display) {
        self.faults.push(place.finding(field, predicate));
    }

    pub(super) fn warn(&mut self, place: &Place, field: &str, predicate: impl fmt::Display) {
        self.warnings.push(place.finding(field, predicate));
    }

    /// A name becomes a file name, a key of codex's configuration and a word in a prompt.
    fn check_name(&mut self, place: &Place, name: &str) {
        let inner = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        if name.len() > NAME_LENGTH || !crate::text::is_word(name, |c| c.is_ascii_alphanumeric(), inner) {
            let rule = "letters, digits, \"_\", \".\" and \"-\" that begins with a letter or digit";
            self.fault(place, "name", format!("needs a name of at most {NAME_LENGTH} {rule}"));
        }
    }

    fn check_agent(&mut self, place: &Place, agent: &SubagentDefinition, all: &HashMap<&str, &SubagentDefinition>) {
        let allowed = agent.allow_tools.as_deref().unwrap_or_default();
        for (field, list, tools) in [("allowTools", List::Allow, allowed), ("denyTools", List::Deny, &agent.deny_tools)]
        {
            self.check_spelling(place, field, list, tools);
            for (index, tool) in tools.iter().enumerate().filter(|(_, tool)| !rule::is_entry(tool)) {
                self.fault(place, &format!("{field}.{index}"), format!("lists {tool:?}, which is not one tool"));
            }
        }
        match agent.observer.as_deref().map(|name| (name, all.get(name))) {
            Some((name, None)) => {
                self.warn(place, "observer", format!("runs unobserved, because there is no sub-agent {name:?}"));
            }
            Some(_) if all.values().any(|other| other.observer.as_ref() == Some(&agent.name)) => {
                self.warn(place, "observer", "runs unobserved, because it is an observer itself");
            }
            _ => {}
        }
    }

    /// A mistyped denial would leave the tool that was meant available.
    fn check_spelling(&mut self, place: &Place, field: &str, list: List, entries: &[String]) {
        let report = if list == List::Deny { Self::fault } else { Self::warn };
        for (index, entry) in entries.iter().enumerate() {
            if let Some(meant) = rule::mistyped(entry) {
                let predicate = format!("lists {entry:?}, which is no built-in tool; did you mean {meant:?}?");
                report(self, place, &format!("{field}.{index}"), predicate);
            }
        }
    }

    fn check_skill(&mut self, place: &Place, skill: &SkillSpec) {
        self.check_name(place, &skill.name);
        let lists = [
            ("allowedTools", List::Allow, &skill.allowed_tools),
            ("disallowedTools", List::Deny, &skill.disallowed_tools),
        ];
        for (field, list, entries) in lists {
            self.check_spelling(place, field, list, entries);
            for (index, entry) in entries.iter().enumerate() {
                if let Some(reason) = rule::why_inert(entry, list) {
                    self.warn(place, &format!("{field}.{index}"), format!("lists {entry:?}, which {reason}"));
                }
            }
        }
        // Letter case is ignored, as the file systems of macOS do.
        let (mut files, mut folders) = (HashSet::from([SKILL_FILE.to_lowercase()]), HashSet::new());
        for (index, file) in skill.files.iter().enumerate() {
            let mut fault = |what: &str| {
                self.fault(place, &format!("files.{index}.path"), format!("has the file {:?}, {what}", file.path));
            };
            let Some(path) = inner_path(&file.path).map(|path| path.to_lowercase()) else {
                fault("which is no path of a file within its folder");
                continue;
            };
            let parents: Vec<_> = path.match_indices('/').map(|(end, _)| path[..end].to_owned()).collect();
            if folders.contains(&path) || parents.iter().any(|parent| files.contains(parent)) || !files.insert(path) {
                fault(&format!("which collides with an earlier one or with {SKILL_FILE}"));
            }
            folders.extend(parents);
        }
    }
}

/// The path without `.` and `..`, if it names a file and never leaves the folder that it starts in.
pub(super) fn inner_path(path: &str) -> Option<String> {
    if path.starts_with('/') || matches!(path.rsplit('/').next()?, "" | "." | "..") {
        return None;
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ if part.len() > FILE_NAME_BYTES || part.contains(|c: char| c.is_control() || c == '\\') => return None,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// As in `agents[0].name: sub-agent "a" has the name of an earlier one`.
impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.path.iter().enumerate() {
            match step.parse::<usize>() {
                Ok(index) => write!(formatter, "[{index}]")?,
                Err(_) => write!(formatter, "{}{step}", if position == 0 { "" } else { "." })?,
            }
        }
        write!(formatter, ": {}", self.message)
    }
}
