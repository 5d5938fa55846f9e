//! `--workdir target` in the local working copy.

use super::*;

const KEYS: &str = "Changeset=branch:feature Target=branch:release";

#[tokio::test]
async fn the_worktrees_of_the_changeset_and_the_target_are_granted() {
    let project = Project::new();
    project.sh("git branch release; git worktree add -q .ase/worktree/T1; git worktree add -q ../other feature");
    let workspace = project.open(WorkdirKind::Target).await;
    for (id, keys, name, dirs) in [
        ("T1", "", "T1", &["project/.ase/worktree/T1"][..]),
        ("T2", "", "", &[]),
        ("T2", "Changeset=branch:feature Source=branch:main", "", &["other"]),
        ("T2", KEYS, "", &["other", "project/.ase/worktree/.temp/T2-role"]),
        ("T2", "Changeset=attachment:draft Target=branch:feature", "", &["other"]),
    ] {
        let workdir = project.prepared(&workspace, &task(id, keys)).await;
        let (job, dirs) = (workdir.job(), dirs.iter().map(|dir| project.base.join(dir)).collect());
        assert_eq!((job.dir, &*job.changeset_worktree, job.dirs), (project.root.clone(), name, dirs), "{keys}");
        project.conclude(workdir, &task(id, keys)).await.unwrap();
    }
    assert_eq!((project.worktree_count(), project.complaints()), (3, String::new()));
    assert_has(project.refusal(&workspace, &task("T2", "Target=branch:none")).await, r#""none" does not exist"#);
}

#[tokio::test]
async fn a_half_resolved_conflict_is_preserved_and_frees_the_target() {
    for (operation, crashes) in [("merge", false), ("rebase", false), ("merge", true), ("rebase", true)] {
        let project = Project::new();
        let tip = project.sh("git switch -qc release; echo other > b.txt; git add .; git commit -qm other
                              git switch -q main; git rev-parse release");
        let workspace = project.open(WorkdirKind::Target).await;
        let workdir = project.prepared(&workspace, &task("T1", KEYS)).await;
        project.work(&workdir, &format!("git {operation} feature || echo resolved > b.txt"));
        if crashes {
            drop(workdir);
        } else {
            project.conclude(workdir, &task("T1", KEYS)).await.unwrap();
        }
        let next = project.prepared(&workspace, &task("T2", KEYS)).await;
        assert_eq!(
            project.work(&next, "git status --porcelain; git branch --show-current; git rev-parse HEAD"),
            format!("release\n{tip}")
        );
        assert_has(project.complaints(), ".preserved/T1-role");
        assert_eq!(
            project.sh("cd .ase/worktree/.preserved/T1-role; git status --porcelain; cat b.txt"),
            "AA b.txt\nresolved"
        );
    }
}

#[tokio::test]
async fn the_worktree_of_another_job_is_never_granted() {
    let project = Project::new();
    project.sh("git branch release; git branch other; git worktree add -q --detach ../linked");
    let options = WorkspaceOptions { root: project.base.join("linked"), ..project.options(WorkdirKind::Target) };
    let (linked, workspace) = (Workspace::open(options).await.unwrap(), project.open(WorkdirKind::Target).await);
    let other = project.prepared(&linked, &task("T1", "Changeset=attachment:x Target=branch:other")).await;
    project.work(&other, "git switch -q release; touch halfway");
    assert_has(project.refusal(&workspace, &task("T2", KEYS)).await, "belongs to another job");
    drop(other);
    project.job(&workspace, &task("T2", KEYS), "test ! -f halfway").await.unwrap();
    assert!(project.exists(".ase/worktree/.preserved/T1-role/halfway"));
}
