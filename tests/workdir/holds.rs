//! Holds and deferrals. Two workspaces share nothing but files, as two processes do.

use futures::future::join_all;

use super::*;

#[tokio::test]
async fn a_job_keeps_others_out_until_it_is_dropped() {
    use WorkdirKind::{Changeset, ChangesetRead, Source, Target};
    let project = Project::new();
    for (first, second, what) in [
        ((Changeset, ""), (Changeset, ""), "working copy"),
        ((Changeset, "Changeset=branch:main"), (ChangesetRead, ""), "working copy"),
        ((ChangesetRead, ""), (Target, "Changeset=branch:x Target=branch:main"), "working copy"),
        ((Target, "Changeset=branch:x"), (Changeset, ""), "working copy"),
        ((Changeset, "Changeset=branch:x"), (Target, "Changeset=branch:x"), r#"changeset branch "x""#),
        ((Changeset, "Changeset=branch:x"), (Target, "Target=branch:x"), r#"target branch "x""#),
        ((Changeset, "Changeset=branch:a/b"), (Changeset, "Changeset=branch:a-b"), r#"worktree "a-b""#),
        ((Source, "Source=branch:x"), (Source, "Source=branch:y"), r#"worktree "A_1-role""#),
    ] {
        let (workspace, waiting) = (project.open(second.0).await, task("A_1", second.1));
        let holder = reserved(&project.open(first.0).await, &task("A#1", first.1)).await;
        assert_eq!(deferral(&workspace, &waiting).await, (format!("the {what} used by another task"), true));
        drop(holder);
        reserved(&workspace, &waiting).await;
    }
    assert_eq!(project.sh("ls .git/ase/holds"), "");
}

#[tokio::test]
async fn a_dirty_working_copy_defers_only_the_tasks_that_would_write_to_it() {
    let project = Project::new();
    let workspace = project.open(WorkdirKind::Changeset).await;
    project.sh("git config status.showUntrackedFiles no; touch .ase/notes build.log");
    let mut early = reserved(&workspace, &task("T1", "")).await;
    project.sh("touch untracked");
    assert_has(early.prepare(&task("T1", ""), &project.log).await.unwrap_err().to_string(), "has uncommitted changes");
    drop(early);
    for keys in ["", "Changeset=branch:main"] {
        let reason = "the working copy without uncommitted changes (e.g. of an earlier task)";
        assert_eq!(deferral(&workspace, &task("T1", keys)).await, (reason.into(), false));
    }
    reserved(&workspace, &task("T1", "Changeset=branch:feature")).await;
    reserved(&project.open(WorkdirKind::Target).await, &task("T1", "Changeset=branch:main Target=branch:main")).await;
    project.sh("git add untracked; git commit -qm saved");
    reserved(&workspace, &task("T1", "")).await;
}

#[tokio::test]
async fn two_ids_with_one_name_do_not_share_a_worktree() {
    let project = Project::new();
    let options = WorkspaceOptions { serial: false, ..project.options(WorkdirKind::Changeset) };
    let (workspace, first, second) = (Workspace::open(options).await.unwrap(), task("A#1", ""), task("A_1", ""));
    assert_eq!(project.prepared(&workspace, &first).await.job().changeset_worktree, "A_1");
    project.sh("git worktree add -q .ase/worktree/A_1");
    assert_eq!(deferral(&workspace, &second).await, (r#"the worktree "A_1" used by task "A#1""#.into(), false));
    let reader = project.open(WorkdirKind::ChangesetRead).await;
    assert_eq!(project.prepared(&reader, &second).await.job().dir, project.root);
    assert_ne!(project.prepared(&reader, &first).await.job().dir, project.root);
    project.sh("git worktree remove .ase/worktree/A_1");
    reserved(&workspace, &second).await;
}

#[tokio::test]
async fn a_task_that_changed_before_its_claim_needs_the_holds_of_its_new_values() {
    let project = Project::new();
    let workspace = project.open(WorkdirKind::Changeset).await;
    let _holder = reserved(&workspace, &task("T1", "Changeset=branch:x")).await;
    let mut workdir = reserved(&workspace, &task("T2", "Changeset=branch:y")).await;
    let error = workdir.prepare(&task("T2", "Changeset=branch:x"), &project.log).await.unwrap_err();
    assert_has(error.to_string(), r#"need the changeset branch "x""#);
    workdir.prepare(&task("T2", "Changeset=branch:z"), &project.log).await.unwrap();
    assert!(deferral(&workspace, &task("T3", "Changeset=branch:z")).await.1);
}

#[tokio::test]
async fn worktrees_are_added_one_at_a_time() {
    let project = Project::new();
    let busy = project.base.join("busy").display().to_string();
    project.hook(".git", "post-checkout", &format!("mkdir {busy} && sleep 0.05 && rm -r {busy}"));
    let workspaces = [project.open(WorkdirKind::Changeset).await, project.open(WorkdirKind::Changeset).await];
    let tasks: Vec<_> = (0..8).map(|number| task(&format!("T{number}"), "Changeset=branch:work/{id}")).collect();
    let jobs =
        tasks.iter().zip(workspaces.iter().cycle()).map(|(task, workspace)| project.job(workspace, task, "touch new"));
    assert!(join_all(jobs).await.iter().all(Result::is_ok));
    assert_eq!(project.sh("git log --oneline --branches=work --not main | wc -l"), "8");
    assert_eq!((project.worktree_count(), project.complaints()), (1, String::new()));
}
