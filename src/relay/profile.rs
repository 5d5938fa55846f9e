//! What an agent announces of itself that only a reload of its definition changes.

use std::path::Path;

use indexmap::IndexSet;
use nix::unistd::{User, gethostname, getuid};

use super::wire::{self, Activity, Agent, ID_LENGTH, PromptNeed, States};
use crate::definition::{Definition, Phase, PromptUse, Target, Work};
use crate::task::{Lifecycle, State};

/// The agent of this process, before its first job.
pub(super) fn describe(definition: &Definition, lifecycle: Lifecycle, dir: &Path) -> Agent {
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let (request, states) = match &definition.work {
        Work::Request(request) => (Some(request), None),
        Work::Phase(phase) => (None, Some(phase_states(phase))),
        Work::Unclaimed(unclaimed) => {
            // Its tasks stay in their state, which a board knows by the name in the project's model.
            let input = names(unclaimed.incoming.iter().map(|state| lifecycle.adapt(*state)));
            (None, Some(States { output: input.clone(), input, activity: None, gate: None }))
        }
    };
    Agent {
        kind: definition.agent.kind.clone(),
        name: definition.agent.name.clone(),
        mode: definition.agent.mode.clone(),
        host: gethostname().unwrap_or_default().to_string_lossy().into_owned(),
        pid: std::process::id(),
        cwd: dir.to_string_lossy().into_owned(),
        user: User::from_uid(getuid()).ok().flatten().map(|user| user.name).unwrap_or_default(),
        uid: getuid().as_raw().into(),
        started: wire::now(),
        state: Activity::Waiting,
        tasks: Vec::new(),
        usage: None,
        title: given(&definition.title),
        description: given(&definition.description),
        request: request.map(|request| request.name.as_str().to_owned()),
        prompt: request.and_then(|request| match request.prompt {
            PromptUse::Ignored => Some(PromptNeed::Ignored),
            PromptUse::Optional => Some(PromptNeed::Optional),
            PromptUse::Required => None,
        }),
        states,
    }
}

fn phase_states(phase: &Phase) -> States {
    let targets = [phase.target.success, phase.target.failure].into_iter().flat_map(|target| match target {
        Target::State(state) => vec![state],
        Target::Previous => phase.incoming.clone(),
    });
    States {
        input: names(phase.incoming.iter().copied()),
        output: names(targets.chain(phase.verdict_targets.values().copied())),
        activity: Some(phase.activity.to_string()),
        gate: Some(phase.passed.to_string()),
    }
}

fn names(states: impl Iterator<Item = State>) -> Vec<String> {
    states.collect::<IndexSet<_>>().iter().map(State::to_string).collect()
}

/// The id under which the relay knows an agent.
pub(super) fn agent_id(host: &str, pid: u32, name: &str) -> String {
    let characters: Vec<_> = format!("{host}-{pid}-{name}").chars().collect();
    let runs = characters.chunk_by(|a, b| !wire::is_id_character(*a) && !wire::is_id_character(*b));
    let replaced = runs.map(|run| if wire::is_id_character(run[0]) { run[0] } else { '-' });
    replaced.skip_while(|character| !character.is_ascii_alphanumeric()).take(ID_LENGTH).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_hold_only_what_a_relay_accepts() {
        assert_eq!(agent_id("box.local", 42, "lint"), "box.local-42-lint");
        assert_eq!(agent_id("_Kim’s  Mac", 7, "a"), "Kim-s-Mac-7-a");
        assert_eq!(agent_id("", 7, "a"), "7-a");
        assert_eq!(agent_id(&"h".repeat(200), 7, "a").len(), 128);
    }
}
