//! The queue that follows changes, against a fresh one and against the rules of `docs/agents.md`.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use tokio_util::sync::CancellationToken;

use super::{TAG, definition, seeded};
use crate::Environment;
use crate::engine::queue::{News, Queue};
use crate::engine::{AgentOptions, Engine};
use crate::project::Project;
use crate::store::{MemoryStore, TaskStore};
use crate::task::{Lifecycle, Summary, Task};
use crate::tool::ToolOptions;

/// So few that they often wait for each other, for themselves and for one that is gone.
const IDS: &[&str] = &["a", "b", "c", "d", "e"];

/// What the queue looks at in a task.
#[derive(Clone, Debug)]
struct Keys {
    status: &'static str,
    tag: &'static str,
    assignee: &'static str,
    group: &'static str,
    after: Vec<&'static str>,
}

prop_compose! {
    fn keys()(
        status in prop_oneof![
            Just("PLANNED"),
            select(&["IMPLEMENTING", "IMPLEMENTED", "QUALIFIED", "INTEGRATED", "CANCELLED", Summary::UNREADABLE][..]),
        ],
        tag in prop_oneof![3 => Just(""), 1 => select(&[TAG, "ase-agent-w:active", "ase-agent-w:failed"][..])],
        assignee in prop_oneof![7 => Just(""), 1 => select(&["w", "kim"][..])],
        group in select(&["", "a", "b"][..]),
        after in subsequence(IDS, 0..=2),
    ) -> Keys {
        Keys { status, tag, assignee, group, after }
    }
}

fn is_dispatchable(id: &str, tasks: &BTreeMap<&str, Keys>) -> bool {
    let has_passed = |Keys { status, tag, .. }: &Keys| match *status {
        "IMPLEMENTED" => !tag.contains(':'),
        "QUALIFIED" => !tag.ends_with(":active"),
        other => other == "INTEGRATED",
    };
    let own = &tasks[id];
    let mut named = own.after.iter().filter_map(|name| tasks.get(name));
    let mut members = tasks.iter().filter(|(other, keys)| own.group == id && keys.group == id && **other != id);
    (own.status == "PLANNED" && own.tag.is_empty() && own.assignee != "kim")
        && named.all(has_passed)
        && members.all(|(_, member)| member.status == "CANCELLED" || has_passed(member))
}

/// Makes each batch of changes, where `None` deletes a task, and compares the queues after it.
async fn check(batches: Vec<Vec<(&'static str, Option<Keys>)>>) {
    let home = tempfile::tempdir().unwrap();
    let environment = Environment::default().with("HOME", home.path());
    let states = [("state-incoming", "PLANNED"), ("state-activity", "IMPLEMENTING"), ("state-success", "IMPLEMENTED")];
    let store = Arc::new(MemoryStore::new(Lifecycle::Enterprise));
    let (tool, _) = crate::tool::open(ToolOptions::default()).unwrap();
    let project = Project::discover(home.path(), &environment).unwrap();
    let options = AgentOptions::new(definition(&states).unwrap(), store.clone(), tool, &project, environment);
    let new_engine = async || Engine::new(&options, CancellationToken::new(), true).await.unwrap();

    let (engine, mut queue, mut tasks) = (new_engine().await, Queue::default(), BTreeMap::new());
    for batch in batches {
        for (id, keys) in batch {
            let mut task = Task::new(id.parse().unwrap(), "");
            let Some(keys) = keys else {
                store.delete(&task.id).await.unwrap();
                tasks.remove(id);
                continue;
            };
            let values = [keys.status, keys.tag, keys.assignee, keys.group, &keys.after.join(", ")];
            task.header = ["Status", "Tags", "Assignee", "Group", "After"].into_iter().zip(values).collect();
            store.insert(task);
            tasks.insert(id, keys);
        }
        let before: Vec<_> = queue.after(None).map(|task| task.id.clone()).collect();
        let news = queue.refresh(&engine, false).await.unwrap();
        let mut fresh = Queue::default();
        fresh.refresh(&new_engine().await, false).await.unwrap();

        let offered: Vec<_> = queue.after(None).collect();
        assert_eq!(offered, Vec::from_iter(fresh.after(None)));
        let expected: Vec<_> = tasks.keys().copied().filter(|id| is_dispatchable(id, &tasks)).collect();
        assert_eq!(Vec::from_iter(offered.iter().map(|task| task.id.as_str())), expected);
        assert_eq!(news == News::Arrivals, offered.iter().any(|task| !before.contains(&task.id)));
        for id in IDS.iter().map(|id| id.parse().unwrap()).filter(|id| queue.get(id).is_none()) {
            assert_eq!(queue.awaited(&id), fresh.awaited(&id), "what {id} is said to wait for");
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_queue_agrees_with_a_fresh_one_after_any_changes(
        batches in prop::collection::vec(
            prop::collection::vec((select(IDS), prop::option::weighted(0.8, keys())), 1..4),
            1..25,
        ),
    ) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(check(batches));
    }
}
