//! Sub-agents for claude: one JSON file for `--agents`, which keeps their names as they are.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::{PLUGIN, Pack, allowed_tools, description, filled, max_turns, memory, model, observer, system_prompt};
use crate::tool::check::Place;
use crate::tool::rule::{self, List};
use crate::tool::{SkillSpec, SubagentDefinition};

const FILE: &str = "agents.json";
/// Observers run only if this variable is set.
const OBSERVER_SWITCH: &str = "CLAUDE_CODE_EXPERIMENTAL_OBSERVER_AGENTS";
/// The tools that claude gives to a sub-agent with a memory, unless they are denied.
const MEMORY_TOOLS: [&str; 3] = ["Read", "Write", "Edit"];
/// The present and the former name of the tool that delegates.
const DELEGATION: [&str; 2] = ["Agent", "Task"];

pub(super) fn add_agents(pack: &mut Pack<'_>) {
    let agents: Map<_, _> =
        pack.agents().map(|(place, agent)| (agent.name.clone(), entry(pack, &place, agent))).collect();
    if !agents.is_empty() {
        pack.files.push((FILE.to_owned(), Value::Object(agents).to_string()));
        pack.args.extend(["--agents".into(), pack.dir.join(FILE).into()]);
    }
}

/// What claude calls a skill of the plugin.
pub(super) fn skill_name(skill: &SkillSpec) -> String {
    format!("{PLUGIN}:{}", skill.name.replace('.', "-"))
}

/// Keeps claude from pasting arguments into a skill's body (`$1`, `$ARGUMENTS`) and from running parts of it.
pub(super) fn escape(body: &str) -> String {
    static ESCAPES: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        [(r"\\*\$([0-9]|ARGUMENTS)", r"\$$$1"), (r"(^|\s)!`", r"$1\!`"), ("```!", "``` !")]
            .map(|(pattern, escaped)| (Regex::new(pattern).expect("the pattern is valid"), escaped))
    });
    ESCAPES.iter().fold(body.to_owned(), |body, (pattern, escaped)| pattern.replace_all(&body, *escaped).into_owned())
}

fn entry(pack: &mut Pack<'_>, place: &Place, agent: &SubagentDefinition) -> Value {
    pack.refuse_allowed_patterns(place, agent);
    let memory = memory_scope(pack, place, agent);
    let mut denied = denied_tools(pack, place, agent);
    let allowed = if denied.shift_remove("*") { Some(Vec::new()) } else { allowed_tools(agent) };
    if let (Some(allowed), Some(_)) = (&allowed, memory) {
        denied.extend(MEMORY_TOOLS.into_iter().filter(|tool| !allowed.contains(tool)));
    }
    let can_save = memory.is_none() || !(denied.contains("Write") && denied.contains("Edit"));

    let observer = observer(pack.options, agent);
    if observer.is_some() && pack.options.environment.get(OBSERVER_SWITCH).is_none() {
        pack.findings.warn(place, "observer", format!("runs unobserved unless {OBSERVER_SWITCH}=1 is set"));
    }
    let mut entry = json!({
        "description": description(agent),
        "prompt": system_prompt(agent, can_save),
        "tools": allowed,
        "disallowedTools": (!denied.is_empty()).then(|| Vec::from_iter(denied)),
        "skills": (!agent.skills.is_empty()).then(|| Vec::from_iter(agent.skills.iter().map(skill_name))),
        "model": model(agent),
        "effort": pack.thinking(place, agent, "low", "max"),
        "maxTurns": max_turns(agent),
        "memory": memory,
        "background": agent.background.filter(|always| *always),
        "isolation": agent.isolation,
        "observer": observer,
        "observerMessage": observer.and(filled(agent.observer_message.as_ref())),
    });
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    entry
}

/// Its own denials, and those of its skills: claude applies a skill's list only when the model calls the skill.
fn denied_tools<'a>(pack: &mut Pack<'_>, place: &Place, agent: &'a SubagentDefinition) -> IndexSet<&'a str> {
    let own = agent.deny_tools.iter().map(|entry| ("denyTools", entry.as_str()));
    let of_skills = agent.skills.iter().flat_map(|skill| rule::effective(&skill.disallowed_tools, List::Deny));
    let mut denied = IndexSet::new();
    for (field, entry) in own.chain(of_skills.map(|entry| ("skills", entry))) {
        let Some((name, pattern)) = rule::split(entry) else { continue };
        if denied.insert(rule::spelled(name)) && pattern.is_some() {
            pack.findings.warn(
                place,
                field,
                format!("loses all of {name}, because claude cannot deny it just {entry:?}"),
            );
        }
    }
    if DELEGATION.iter().any(|name| denied.contains(name)) {
        denied.extend(DELEGATION);
    }
    denied
}

fn memory_scope<'a>(pack: &mut Pack<'_>, place: &Place, agent: &'a SubagentDefinition) -> Option<&'a str> {
    let memory = memory(agent)?;
    let scope =
        memory.get("scope").unwrap_or(memory).as_str().filter(|scope| ["user", "project", "local"].contains(scope));
    if scope.is_none() {
        pack.findings.warn(
            place,
            "memory",
            "has no memory, because claude knows only the scopes user, project and local",
        );
    }
    scope
}
