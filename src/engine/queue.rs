//! The tasks that an agent could take, kept current by judging only what changed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use super::call::failure;
use super::predecessors::{Predecessors, cycles, has_passed};
use super::{Engine, select};
use crate::definition::{Phase, Work};
use crate::hooks::{Hook, HookTask};
use crate::store::{Changed, Index, StoreError};
use crate::task::{Summary, TaskId};

/// How many ids one message names, and how many predecessors of one task are warned about for the same reason.
const NAMED: usize = 10;

#[derive(Default)]
pub(super) struct Queue {
    /// The tasks that their header and their predecessors let through.
    dispatchable: BTreeMap<TaskId, Arc<Summary>>,
    /// For each of the others that only their predecessors hold back, those predecessors.
    blocked: HashMap<TaskId, Vec<TaskId>>,
    /// For each predecessor, the tasks to judge again when it changes.
    successors: HashMap<TaskId, HashSet<TaskId>>,
    /// The tasks that carry the attachment of `--attach-skip`, until they change.
    pub(super) skipped: HashSet<TaskId>,
    /// What was last said of a task, so that it is said once.
    said: HashMap<TaskId, Said>,
    cycles: HashSet<Vec<TaskId>>,
}

#[derive(Default)]
struct Said {
    awaited: String,
    notices: HashSet<String>,
}

/// What a refresh found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum News {
    Nothing,
    /// Some task changed, which may sway a hook.
    Changes,
    /// A task has become dispatchable.
    Arrivals,
}

impl Queue {
    /// The dispatchable tasks after this one, or all, in natural order.
    pub(super) fn after(&self, id: Option<&TaskId>) -> impl Iterator<Item = &Arc<Summary>> + use<'_> {
        self.dispatchable.range((id.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)).map(|(_, task)| task)
    }

    pub(super) fn get(&self, id: &TaskId) -> Option<&Arc<Summary>> {
        self.dispatchable.get(id)
    }

    /// What a task was last said to wait for.
    pub(super) fn awaited(&self, id: &TaskId) -> &str {
        self.said.get(id).map_or("", |said| &said.awaited)
    }

    /// Logs what a task waits for, if that is new. Empty stands for nothing.
    pub(super) fn wait(&mut self, engine: &Engine, id: &TaskId, awaited: String) {
        if self.awaited(id) != awaited {
            // A dry run has the reasons in its report.
            if !awaited.is_empty() && !engine.context.options().dry_run {
                engine.log.info(format!("task \"{id}\" waits for {awaited}"));
            }
            self.said.entry(id.clone()).or_default().awaited = awaited;
        }
    }

    /// Warns about a task, once.
    pub(super) fn notice(&mut self, engine: &Engine, id: &TaskId, notice: String) {
        let notices = &mut self.said.entry(id.clone()).or_default().notices;
        if !notices.contains(&notice) {
            engine.log.warning(&notice);
            // Messages that differ each time must not pile up.
            if notices.len() > 1000 {
                notices.clear();
            }
            notices.insert(notice);
        }
    }

    /// Catches up with the store. With `thorough`, the hook `passes` is also asked about tasks that did not change.
    pub(super) async fn refresh(&mut self, engine: &Engine, thorough: bool) -> Result<News, StoreError> {
        let mut index = engine.catalog.index().await?;
        let touched = index.take_touched();
        let mut news =
            if matches!(&touched, Changed::Tasks(ids) if ids.is_empty()) { News::Nothing } else { News::Changes };
        let rejudge = thorough && engine.definition.hooks.has(Hook::Passes);
        let mut followers = Vec::new();
        for task in self.affected(touched, rejudge, &index) {
            if let Some(obstacle) = select::obstacle(&engine.definition, engine.lifecycle, &task.header) {
                match obstacle.awaited() {
                    Some(awaited) => self.wait(engine, &task.id, awaited),
                    None => drop(self.said.remove(&task.id)),
                }
                self.withdraw(&task.id);
            } else if matches!(engine.definition.work, Work::Phase(_)) && has_predecessors(&task) {
                followers
                    .push((Predecessors::of(&task, &index, engine.lifecycle), HookTask::new(task, engine.lifecycle)));
            } else {
                news = news.max(self.admit(task));
            }
        }
        drop(index);
        if let Work::Phase(phase) = &engine.definition.work
            && !followers.is_empty()
        {
            news = news.max(self.judge(engine, phase, followers).await);
        }
        Ok(news)
    }

    /// The tasks whose standing may have changed. Those that are gone are forgotten.
    fn affected(&mut self, touched: Changed, with_successors: bool, index: &Index) -> Vec<Arc<Summary>> {
        let Changed::Tasks(touched) = touched else {
            let known = self.dispatchable.keys().chain(self.said.keys());
            let gone: Vec<_> = known.filter(|id| index.get(id).is_none()).cloned().collect();
            gone.iter().for_each(|id| self.forget(id));
            self.successors.clear();
            self.skipped.clear();
            return index.all().cloned().collect();
        };
        let mut ids = Vec::new();
        for id in touched {
            self.skipped.remove(&id);
            ids.extend(self.successors.remove(&id).into_iter().flatten());
            match index.get(&id) {
                Some(task) => ids.extend(task.header.get("Group").and_then(|epic| epic.parse().ok())),
                None => self.forget(&id),
            }
            ids.push(id);
        }
        if with_successors {
            ids.extend(self.successors.drain().flat_map(|(_, successors)| successors));
        }
        ids.sort();
        ids.dedup();
        ids.iter().filter_map(|id| index.get(id)).cloned().collect()
    }

    /// Admits or blocks tasks by their predecessors.
    async fn judge(&mut self, engine: &Engine, phase: &Phase, followers: Vec<(Predecessors, HookTask)>) -> News {
        let mut answers = engine.passes(&followers).await.into_iter();
        let (mut news, mut newly_blocked) = (News::Nothing, Vec::new());
        for (Predecessors { open, cancelled, unknown }, task) in followers {
            let id = &task.id;
            let known = open.iter().chain(&cancelled).map(|predecessor| predecessor.id.clone());
            for predecessor in known.chain(unknown.iter().filter_map(|name| name.parse().ok())) {
                self.successors.entry(predecessor).or_default().insert(id.clone());
            }
            for name in unknown.iter().take(NAMED) {
                self.notice(engine, id, format!("task \"{id}\" has the unknown predecessor \"{name}\" -- ignored"));
            }
            for predecessor in cancelled.iter().take(NAMED) {
                let name = &predecessor.id;
                self.notice(
                    engine,
                    id,
                    format!("task \"{id}\" has the cancelled predecessor \"{name}\", which never passes"),
                );
            }
            let mut pending = cancelled;
            for predecessor in open {
                let passed = match answers.next().unwrap_or(Ok(None)) {
                    _ if predecessor.is_unreadable() => false,
                    Ok(Some(passed)) => passed,
                    Ok(None) => has_passed(&predecessor, phase, &engine.definition.agent.tag, engine.lifecycle),
                    Err(error) => {
                        self.notice(engine, id, format!("task \"{id}\": {}", failure(Hook::Passes, &error)));
                        false
                    }
                };
                pending.extend((!passed).then_some(predecessor));
            }
            if pending.is_empty() {
                news = news.max(self.admit(task.summary));
                continue;
            }
            let names = pending.iter().map(|predecessor| format!("\"{}\" ({})", predecessor.id, predecessor.status));
            self.wait(engine, id, format!("its predecessors {}", listed(names, ", ")));
            self.dispatchable.remove(id);
            let pending: Vec<_> = pending.iter().map(|predecessor| predecessor.id.clone()).collect();
            if self.blocked.get(id) != Some(&pending) {
                self.blocked.insert(id.clone(), pending);
                newly_blocked.push(id.clone());
            }
        }
        for cycle in cycles(&newly_blocked, &self.blocked) {
            let path = format!("{} → \"{}\"", listed(cycle.iter().map(|id| format!("\"{id}\"")), " → "), cycle[0]);
            if self.cycles.insert(cycle) {
                engine.log.warning(format!("tasks wait for each other in a cycle: {path}"));
            }
        }
        news
    }

    fn admit(&mut self, task: Arc<Summary>) -> News {
        self.blocked.remove(&task.id);
        if self.dispatchable.insert(task.id.clone(), task).is_none() { News::Arrivals } else { News::Nothing }
    }

    fn withdraw(&mut self, id: &TaskId) {
        self.dispatchable.remove(id);
        self.blocked.remove(id);
    }

    fn forget(&mut self, id: &TaskId) {
        self.withdraw(id);
        self.said.remove(id);
    }
}

pub(super) fn has_predecessors(task: &Summary) -> bool {
    task.header.list("After").next().is_some() || task.is_epic()
}

fn listed(names: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let rest = names.len().saturating_sub(NAMED);
    let rest = (rest > 0).then(|| format!("({rest} more)"));
    names.take(NAMED).chain(rest).collect::<Vec<_>>().join(separator)
}
