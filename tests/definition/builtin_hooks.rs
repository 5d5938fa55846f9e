//! The native hooks of the built-in definitions, over a store in memory.

use std::sync::Arc;
use std::time::Duration;

use ase_host::Environment;
use ase_host::definition::Definition;
use ase_host::hooks::{Context, ContextOptions, Hook, HookTask, Readiness, ToolResult};
use ase_host::store::MemoryStore;
use ase_host::task::{Lifecycle, Task};

use super::{block_on, load, project};

/// Tasks are named `t0`, `t1` and so on. Each is given as `Key=value` pairs, of which `plan` is its plan.
async fn given(definition: &Definition, tasks: &[&str]) -> (Context, Vec<HookTask>) {
    let store = MemoryStore::new(Lifecycle::Enterprise);
    for (number, keys) in tasks.iter().enumerate() {
        let mut task = Task::new(format!("t{number}").parse().unwrap(), "A plan.");
        for (key, value) in keys.split(';').filter_map(|pair| pair.split_once('=')) {
            if key == "plan" { task.body = value.to_owned() } else { task.header.set(key, value) }
        }
        store.insert(task);
    }
    let options = ContextOptions {
        agent: definition.agent().clone(),
        params: definition.params().clone(),
        request_kinds: Vec::new(),
        lifecycle: Lifecycle::Enterprise,
        flows: Default::default(),
        dir: "/".into(),
        environment: Environment::default(),
        limit: Duration::from_secs(60),
        dry_run: false,
    };
    let context = Context::new(options, Arc::new(store));
    let tasks = context.tasks().await.unwrap();
    (context, tasks)
}

#[test]
fn estimates_are_made_and_waited_for() {
    let waits = Readiness::Wait("its effort estimation by the agent \"estimator\"".into());
    for (line, task, expected) in [
        ("estimator", "", Readiness::Ready),
        ("estimator", "Effort=huge", Readiness::Ready),
        ("estimator", "Effort=M", Readiness::Skip),
        ("estimator", "Group=t0", Readiness::Skip),
        ("estimator", "plan= \n", Readiness::Skip),
        ("implementer", "Group=other", waits.clone()),
        ("implementer -m draft", "", waits),
        ("implementer", "Effort=XS", Readiness::Ready),
        ("implementer", "Tags=ase-agent-estimator:failed", Readiness::Ready),
        ("implementer --params effort-wait=", "", Readiness::Ready),
    ] {
        let definition = load(project(&[]).path(), line).unwrap();
        let answer = block_on(async {
            let (context, tasks) = given(&definition, &[task]).await;
            definition.hooks().get(Hook::Ready).unwrap().ready(&tasks[0], &context).await
        });
        assert_eq!(answer, Ok(expected), "{line}: {task}");
    }
}

#[test]
fn an_estimate_is_judged_by_the_task_as_it_is_now() {
    let definition = load(project(&[]).path(), "estimator -m request").unwrap();
    for (before, now, is_met) in [("", &["Effort=L"][..], true), ("Effort=L", &[""], false), ("Effort=L", &[], false)] {
        let answer = block_on(async {
            let ((_, old), (context, _)) = (given(&definition, &[before]).await, given(&definition, now).await);
            definition.hooks().get(Hook::Success).unwrap().success(&old[0], &ToolResult::default(), &context).await
        });
        assert_eq!(answer, Ok((!is_met).then(|| "task carries no valid \"Effort\" key".into())), "{now:?}");
    }
}

#[test]
fn a_predecessor_must_be_integrated_unless_the_successor_is_stacked_on_it() {
    let (own, stacked) = ("implementer --tag-name ase-agent-own", "Source=branch:t0");
    for (line, predecessor, successor, passes) in [
        (own, "Status=INTEGRATED", "", true),
        (own, "Status=INTEGRATED;Tags=ase-agent-integrator:active", "", false),
        (own, "Status=QUALIFIED", "", false),
        (own, "Status=QUALIFIED", "Source=branch:other", false),
        (own, "Status=QUALIFIED;Changeset=worktree", "Source=worktree", false),
        (own, "Status=IMPLEMENTING", stacked, false),
        (own, "Status=IMPLEMENTED;Tags=ase-agent-implementer:failed", stacked, true),
        (own, "Status=IMPLEMENTED;Tags=ase-agent-own:failed", stacked, false),
        (own, "Status=DECLINED;Tags=ase-agent-own:failed", stacked, true),
        ("implementer -m draft", "Status=IMPLEMENTED;Tags=ase-agent-implementer:active", stacked, false),
    ] {
        let definition = load(project(&[]).path(), line).unwrap();
        let answers = block_on(async {
            let (context, tasks) =
                given(&definition, &[&format!("Changeset=branch:{{id}};{predecessor}"), successor]).await;
            let pair = (tasks[0].clone(), tasks[1].clone());
            definition.hooks().get(Hook::Passes).unwrap().passes(&[pair], &context).await
        });
        assert_eq!(answers, [Ok(Some(passes))], "{line}: {predecessor} before {successor}");
    }
}
