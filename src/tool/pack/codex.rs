//! Sub-agents for codex: a role in its configuration, with a TOML file each.

use super::{Pack, description, model, skill, system_prompt};
use crate::tool::SubagentDefinition;
use crate::tool::check::Place;

pub(super) fn add_agent(pack: &mut Pack<'_>, place: &Place, agent: &SubagentDefinition) {
    // Its sub-agents always run in the background, so that field needs no word.
    pack.refuse_tool_limits(place, agent);
    pack.judge_claude_fields(place, agent);
    if agent.name.contains('.') {
        pack.findings.fault(place, "name", "has a \".\" in its name, which codex does not allow");
    }
    let skills = agent.skills.iter().map(|skill| format!("\n\n{}", skill::loaded(pack.options, skill, pack.dir)));
    let instructions = system_prompt(agent, true) + skills.collect::<String>().as_str();
    let settings = [
        ("developer_instructions", Some(instructions.as_str())),
        ("model", model(agent)),
        ("model_reasoning_effort", pack.thinking(place, agent, "low", "xhigh")),
    ];
    let line = |key: &str, text: &str| format!("{key}={}", toml::Value::from(text));
    let role = settings.into_iter().filter_map(|(key, text)| Some(line(key, text?) + "\n")).collect();

    let file = format!("agents/{}.toml", agent.name);
    for (key, text) in [("description", description(agent)), ("config_file", &pack.dir.join(&file).to_string_lossy())] {
        pack.args.extend(["-c".into(), line(&format!("agents.{}.{key}", agent.name), text).into()]);
    }
    pack.files.push((file, role));
}
