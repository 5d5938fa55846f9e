//! `--repo` in an embedded agent, whose tasks are in memory.

use ase_host::definition::{Definition, LoadOptions, Overrides, Source};
use ase_host::engine::{Agent, AgentError, AgentOptions};
use ase_host::store::{MemoryStore, TaskStore};
use ase_host::task::Lifecycle;
use ase_host::tool::{self, ToolChoice, ToolOptions};
use tokio_util::sync::CancellationToken;

use super::interruption::reached;
use super::*;

/// A one-shot agent that commits the file `new` for each open task.
async fn options(project: &Project, store: &Arc<MemoryStore>) -> AgentOptions {
    let overrides = Overrides::default()
        .set("workdir", "changeset")
        .set("state-incoming", "OPEN")
        .set("tag-failure", "ase-agent-adhoc:failed")
        .set("prompt-text", "{changeset-worktree}")
        .flag("finish-commit");
    let definition = Definition::load(&Source::Adhoc(None), &LoadOptions { overrides, ..Default::default() }).await;
    let choice = ToolChoice::Command("touch .ase/worktree/$(cat)/new".into());
    let (tool, _) =
        tool::open(ToolOptions { choice, environment: project.environment(), ..Default::default() }).unwrap();
    let found = ase_host::project::Project::discover(&project.root, &project.environment()).unwrap();
    let mut options = AgentOptions::new(definition.unwrap(), store.clone(), tool, &found, project.environment());
    options.checkout = project.clone_options(WorkdirKind::Changeset).checkout;
    options.observers.push(project.complaints.clone());
    (options.one_shot, options.parallel) = (true, 3);
    options
}

#[tokio::test]
async fn each_task_is_published_or_fails_with_its_commit_rescued() {
    let (project, store) = (Project::with_origin(), Arc::new(MemoryStore::new(Lifecycle::Solo)));
    project.hook("../origin.git", "update", "test $1 != refs/heads/work/T2");
    for id in ["T1", "T2", "T3"] {
        store.insert(task(id, "Source=branch:main Changeset=branch:work/{id}"));
    }
    Agent::start(options(&project, &store).await, CancellationToken::new()).await.unwrap().run().await.unwrap();

    assert_eq!(project.sh("git -C ../origin.git show --format= --name-only work/T1 work/T3"), "new\nnew");
    assert_eq!(project.sh("git -C ../temp/adhoc/clone show --format= --name-only ase-agent-rescue/T2"), "new");
    for (id, failed) in [("T1", false), ("T2", true)] {
        let task = store.load(&id.parse().unwrap()).await.unwrap().unwrap();
        assert_eq!(task.header.has_tag("ase-agent-adhoc:failed"), failed);
        assert_eq!(task.attachments[0].data().unwrap().contains("ase-agent-rescue/T2"), failed);
    }
    assert_has(project.complaints(), "temp/adhoc/.preserved");
}

#[tokio::test]
async fn an_interrupt_of_the_cloning_leaves_no_directory() {
    let (project, store) = (Project::with_origin(), Arc::new(MemoryStore::new(Lifecycle::Solo)));
    let (options, interrupt) = (options(&project, &store).await, CancellationToken::new());
    project.program("git", r#"[ "$1" = clone ] || exit 128; touch ../reached; exec sleep 600"#);
    let (started, ()) = tokio::join!(Agent::start(options, interrupt.clone()), async {
        reached(&project).await;
        interrupt.cancel();
    });
    assert!(matches!(started, Err(AgentError::Interrupted)));
    assert!(!project.exists("../temp"));
}
