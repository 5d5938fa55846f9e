//! Which tasks come before a task, and whether they have passed an agent's phase.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::definition::Phase;
use crate::hooks::HookTask;
use crate::store::Index;
use crate::task::{Lifecycle, State, Summary, TaskId};

/// The direct predecessors of a task.
#[derive(Default)]
pub(super) struct Predecessors {
    /// Those that the hook `passes` or the states decide on.
    pub(super) open: Vec<HookTask>,
    /// Named in `After` and cancelled. They never pass.
    pub(super) cancelled: Vec<HookTask>,
    /// Named in `After` but no task. They count as passed.
    pub(super) unknown: Vec<String>,
}

impl Predecessors {
    pub(super) fn of(task: &Summary, index: &Index, lifecycle: Lifecycle) -> Self {
        let mut found = Self::default();
        let mut seen = HashSet::new();
        let view = |task: &Arc<Summary>| HookTask::new(task.clone(), lifecycle);
        for name in task.header.list("After").filter(|name| seen.insert(*name)) {
            match name.parse().ok().and_then(|id| index.get(&id)).map(view) {
                None => found.unknown.push(name.to_owned()),
                Some(named) if named.status == State::Cancelled => found.cancelled.push(named),
                Some(named) => found.open.push(named),
            }
        }
        if task.is_epic() {
            let members = index.members(task.id.as_str()).map(view);
            found.open.extend(members.filter(|member| {
                member.id != task.id && member.status != State::Cancelled && !seen.contains(member.id.as_str())
            }));
        }
        found
    }
}

/// Whether a predecessor has passed the phase of the agent with this tag, unless a hook says otherwise.
pub(super) fn has_passed(predecessor: &HookTask, phase: &Phase, tag: &str, lifecycle: Lifecycle) -> bool {
    let (header, state) = (&predecessor.header, predecessor.status);
    let (active, beyond) = (header.has_tag_value(tag, "active"), lifecycle.is_at_or_after(state, phase.passed));
    if state == phase.phase {
        !active && !header.has_tag_value(tag, "failed") && (beyond || header.has_tag(tag))
    } else {
        beyond && (!active || lifecycle.is_finished(state))
    }
}

/// Cycles that can be reached from `starts`, each beginning with its least id. `waits` maps a task to those that it
/// waits for. The search keeps its own stack, since chains can be thousands long.
pub(super) fn cycles<'a>(starts: &'a [TaskId], waits: &'a HashMap<TaskId, Vec<TaskId>>) -> Vec<Vec<TaskId>> {
    let mut found = Vec::new();
    // The depth of each task that is on the path, and `None` for one that is done.
    let mut depths: HashMap<&TaskId, Option<usize>> = HashMap::new();
    let mut path: Vec<&TaskId> = Vec::new();
    let mut branches = vec![starts.iter()];
    while let Some(branch) = branches.last_mut() {
        match branch.next().map(|next| (next, depths.get(next))) {
            Some((next, None)) => {
                depths.insert(next, Some(path.len()));
                path.push(next);
                branches.push(waits.get(next).map_or(&[][..], Vec::as_slice).iter());
            }
            // A tangle has as many cycles as edges, and a few say enough.
            Some((_, Some(Some(depth)))) if found.len() < 20 => {
                let mut cycle: Vec<TaskId> = path[*depth..].iter().copied().cloned().collect();
                let least = (0..cycle.len()).min_by_key(|position| &cycle[*position]).unwrap_or_default();
                cycle.rotate_left(least);
                found.push(cycle);
            }
            Some(_) => {}
            None => {
                branches.pop();
                depths.extend(path.pop().map(|done| (done, None)));
            }
        }
    }
    found
}
