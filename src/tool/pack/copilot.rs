//! Sub-agents for copilot: a Markdown file each. It has a list of allowed tools only, so denials are taken out of that.

use indexmap::IndexSet;
use serde_json::json;

use super::{Pack, allowed_tools};
use crate::tool::check::Place;
use crate::tool::{SubagentDefinition, rule};

/// An entry that copilot's `tools` understands.
struct Builtin {
    entry: &'static str,
    /// The names that mean it, in lower case.
    names: &'static [&'static str],
    /// The other tools that come with it.
    brings: &'static [&'static str],
}

const BUILTINS: [Builtin; 11] = [
    Builtin { entry: "Read", names: &["read", "view", "notebookread"], brings: &[] },
    Builtin { entry: "Grep", names: &["grep", "search"], brings: &[] },
    Builtin { entry: "Glob", names: &["glob", "search"], brings: &[] },
    Builtin { entry: "Bash", names: &["bash", "shell", "execute"], brings: &["read_bash", "stop_bash", "list_bash"] },
    Builtin { entry: "Edit", names: &["edit", "multiedit"], brings: &["write", "create", "notebookedit"] },
    // As `Write`, it would bring `edit` along.
    Builtin { entry: "create", names: &["write", "create"], brings: &[] },
    Builtin {
        entry: "Agent",
        names: &["agent", "task", "custom-agent"],
        brings: &["read_agent", "list_agents", "write_agent"],
    },
    Builtin { entry: "Skill", names: &["skill"], brings: &[] },
    Builtin { entry: "WebFetch", names: &["webfetch", "web_fetch", "web"], brings: &[] },
    Builtin { entry: "WebSearch", names: &["websearch", "web_search", "web"], brings: &[] },
    Builtin { entry: "TodoWrite", names: &["todowrite", "todo", "update_todo"], brings: &[] },
];

pub(super) fn add_agent(pack: &mut Pack<'_>, place: &Place, agent: &SubagentDefinition) {
    pack.refuse_allowed_patterns(place, agent);
    pack.judge_claude_fields(place, agent);
    pack.ignore_if(agent.background == Some(true), place, "background");
    let header = json!({
        "tools": tools(pack, place, agent),
        "reasoning-effort": pack.thinking(place, agent, "none", "max"),
    });
    pack.add_agent_file(agent, header);
}

/// `None` if it may use all. Where a denial cannot be expressed exactly, more is taken away, with a warning.
fn tools(pack: &mut Pack<'_>, place: &Place, agent: &SubagentDefinition) -> Option<Vec<String>> {
    let mut lost = Vec::new();
    let mut tools: IndexSet<String> = match allowed_tools(agent) {
        Some(allowed) => allowed.into_iter().flat_map(entries).collect(),
        None if agent.deny_tools.is_empty() => return None,
        None => {
            lost.push("the MCP tools that allowTools does not name".to_owned());
            BUILTINS.iter().map(|builtin| builtin.entry.to_owned()).collect()
        }
    };
    let denials = || agent.deny_tools.iter().filter_map(|entry| rule::split(entry));
    for denied in denials().filter(|(_, pattern)| pattern.is_none()).flat_map(|(name, _)| entries(name)) {
        tools.retain(|tool| !covers(&denied, tool));
    }
    for (name, _) in denials() {
        let (denied, name) = (entries(name), name.to_lowercase());
        let brings_it = |tool: &str| BUILTINS.iter().any(|it| it.entry == tool && it.brings.contains(&name.as_str()));
        lost.extend(tools.extract_if(.., |tool| brings_it(tool) || denied.iter().any(|denied| covers(tool, denied))));
    }
    if !lost.is_empty() {
        let predicate = format!("also loses {}, because copilot has no list of denied tools", lost.join(", "));
        pack.findings.warn(place, "denyTools", predicate);
    }
    Some(Vec::from_iter(tools))
}

/// Copilot's entries for a name. It writes `mcp__server__tool` as `server/tool`.
fn entries(name: &str) -> Vec<String> {
    if let Some(rest) = name.strip_prefix("mcp__") {
        let (server, tool) = rest.split_once("__").unwrap_or((rest, "*"));
        return vec![format!("{server}/{tool}")];
    }
    let builtins = BUILTINS.iter().filter(|builtin| builtin.names.contains(&name.to_lowercase().as_str()));
    let entries: Vec<_> = builtins.map(|builtin| builtin.entry.to_owned()).collect();
    if entries.is_empty() { vec![name.to_owned()] } else { entries }
}

/// Whether all that `part` names is also named by `whole`.
fn covers(whole: &str, part: &str) -> bool {
    match whole.split_once('*') {
        Some(("", "/*")) => part.contains('/'),
        Some((start, _)) => part.starts_with(start),
        None => whole.eq_ignore_ascii_case(part),
    }
}
