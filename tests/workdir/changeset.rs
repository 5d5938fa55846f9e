//! `--workdir changeset` in the local working copy.

use super::*;

const BRANCH: &str = "Changeset=branch:work/{id}";

#[tokio::test]
async fn a_branch_is_created_from_the_source_and_gets_all_files_as_they_are() {
    let project = Project::new();
    let workspace = project.open(WorkdirKind::Changeset).await;
    project.sh("git tag feature main; git tag work/7 main; git config commit.cleanup strip");
    let mut task = task("#7", "Source=branch:feature Changeset=branch:work/{id} Kind=#FIX");
    task.body = "# TASK: --amend $(touch x) \"größer\"\n".into();
    let workdir = project.prepared(&workspace, &task).await;
    assert_eq!((workdir.job().dir, &*workdir.job().changeset_worktree), (project.root.clone(), "work-7"));
    project
        .work(&workdir, r"printf 'a\r\nb\r\n' > 'größe 1.txt'; printf '\0\377' > ./-n; rm a.txt; echo x > build.log");
    assert_eq!(project.sh("git status --porcelain"), "");
    project.conclude(workdir, &task).await.unwrap();

    assert_eq!(
        project.sh("git log --format=%s heads/work/7"),
        "#FIX: --amend $(touch x) \"größer\" (#7)\nsecond\nfirst"
    );
    assert_eq!(project.sh("git ls-tree -z --name-only heads/work/7"), "-n\0.gitignore\0b.txt\0größe 1.txt\0");
    assert_eq!(project.sh("git show 'heads/work/7:größe 1.txt' heads/work/7:-n | wc -c"), "8");
    assert_eq!((project.worktree_count(), project.complaints()), (1, String::new()));

    project.job(&workspace, &task, "test -f ./-n").await.unwrap();
    assert_has(project.complaints(), "no changes to commit");
}

#[tokio::test]
async fn a_failing_commit_hook_leaves_the_work_in_the_worktree() {
    let project = Project::new();
    let (workspace, task) = (project.open(WorkdirKind::Changeset).await, task("T1", BRANCH));
    project.hook(".git", "pre-commit", "echo lint says no; exit 1");
    assert_has(project.job(&workspace, &task, "echo work > new.txt").await.unwrap_err(), "lint says no");
    assert_has(
        project.complaints(),
        &format!("preserved in the worktree \"{}/.ase/worktree/work-T1\"", project.root.display()),
    );

    project.sh("rm .git/hooks/pre-commit");
    assert_has(project.refusal(&workspace, &task).await, "has uncommitted changes");
    assert_eq!(project.sh("cd .ase/worktree/work-T1; git status --porcelain"), "A  new.txt");

    project.sh("cd .ase/worktree/work-T1; git commit -qm saved");
    project.job(&workspace, &task, "echo more >> new.txt").await.unwrap();
    assert_eq!(project.read(".ase/worktree/work-T1/new.txt"), "work\nmore\n");
}

#[tokio::test]
async fn changes_in_ase_are_neither_committed_nor_removed() {
    let project = Project::new();
    let workspace = project.open(WorkdirKind::Changeset).await;
    project.job(&workspace, &task("T1", BRANCH), "mkdir .ase; echo mine > .ase/notes; touch new").await.unwrap();
    assert_eq!(project.sh("git diff --name-only main work/T1; git branch -qD work/T1"), "new");
    assert_eq!(project.read(".ase/worktree/.preserved/work-T1/.ase/notes"), "mine\n");

    project.sh("echo .ase >> .git/info/exclude");
    project.job(&workspace, &task("T2", "Changeset=branch:main"), "touch other").await.unwrap();
    assert_eq!(project.sh("git show --format=%s --name-only"), "CRAFTING: Do it (T2)\n\nother");
}

#[tokio::test]
async fn commits_that_the_tool_made_off_the_branch_get_a_rescue_branch() {
    let project = Project::new();
    let workspace = project.open(WorkdirKind::Changeset).await;
    for message in ["one", "two"] {
        let script = format!("git switch -q --detach; git commit -q --allow-empty -m {message}");
        assert_has(
            project.job(&workspace, &task("T1", BRANCH), &script).await.unwrap_err(),
            "has left the changeset branch",
        );
        assert_has(project.complaints(), "preserved on the branch \"ase-agent-rescue/T1");
    }
    assert_eq!(project.sh("git show -s --format=%s ase-agent-rescue/T1 ase-agent-rescue/T1.2"), "one\ntwo");
}

#[tokio::test]
async fn unpushed_commits_of_a_submodule_keep_the_worktree() {
    let project = Project::with_origin();
    project.sh(
        "git config --global protocol.file.allow always; git submodule -q add $PWD/../origin.git sub; git commit -qm sub",
    );
    let workspace = project.open(WorkdirKind::Changeset).await;
    project.job(&workspace, &task("T1", BRANCH), "git submodule -q update --init; touch new").await.unwrap();
    assert_eq!(project.worktree_count(), 1);
    let script = "git submodule -q update --init; git -C sub commit -q --allow-empty -m inner";
    project.job(&workspace, &task("T2", BRANCH), script).await.unwrap();
    assert_eq!(project.sh("git -C .ase/worktree/work-T2/sub show -s --format=%s"), "inner");
}

#[tokio::test]
async fn a_repository_that_the_tool_made_in_a_folder_keeps_the_worktree() {
    let project = Project::new();
    let workspace = project.open(WorkdirKind::Changeset).await;
    let script = "git init -q app; cd app; echo kept > file; git add .; git commit -qm scaffold; git tag v1";
    project.job(&workspace, &task("T1", BRANCH), script).await.unwrap();
    assert_eq!(project.read(".ase/worktree/work-T1/app/file"), "kept\n");
    assert_has(project.complaints(), "work-T1");
}

#[tokio::test]
async fn the_note_of_a_worktrees_owner_follows_no_link() {
    let project = Project::new();
    project.sh("echo mine > ../outside; mkdir -p .ase/worktree");
    std::os::unix::fs::symlink("../../../outside", project.root.join(".ase/worktree/.A_1.owner")).unwrap();
    let options = WorkspaceOptions { serial: false, ..project.options(WorkdirKind::Changeset) };
    project.prepared(&Workspace::open(options).await.unwrap(), &task("A#1", "")).await;
    assert_eq!([project.read("../outside"), project.read(".ase/worktree/.A_1.owner")], ["mine\n", "A#1"]);
}

#[tokio::test]
async fn places_that_are_not_ours_are_refused() {
    let project = Project::new();
    let workspace = project.open(WorkdirKind::Changeset).await;
    project
        .sh("git worktree add -q ../elsewhere feature; mkdir -p .ase/worktree/taken; echo x > .ase/worktree/taken/x");
    for (keys, reason) in [
        ("Changeset=branch:feature", "outside of .ase/worktree"),
        ("Changeset=branch:taken", "exists, but does not have"),
        ("Changeset=branch:_", "needs a letter or digit"),
        ("Changeset=branch:new Source=branch:missing", r#"source branch "missing" does not exist"#),
        ("Source=branch:missing", r#"source branch "missing" does not exist"#),
    ] {
        assert_has(project.refusal(&workspace, &task("T1", keys)).await, reason);
    }
    assert_eq!(project.read(".ase/worktree/taken/x"), "x\n");

    project.sh("rm -r .ase/worktree");
    std::os::unix::fs::symlink(project.base.join("tmp"), project.root.join(".ase/worktree")).unwrap();
    assert_has(project.refusal(&workspace, &task("T1", BRANCH)).await, "not a symbolic link");
    assert_eq!(project.sh("ls -A ../tmp"), "");
}

#[tokio::test]
async fn a_worktree_that_was_deleted_by_hand_frees_its_branch() {
    let project = Project::new();
    project.sh("git worktree add -q .ase/worktree/feature feature; rm -r .ase/worktree/feature
                git worktree add -q --detach ../unmounted; mv ../unmounted ../away");
    let workspace = project.open(WorkdirKind::Changeset).await;
    project.job(&workspace, &task("T1", "Changeset=branch:feature"), "test -f b.txt").await.unwrap();
    assert_has(project.sh("git worktree list"), "unmounted");
}

#[tokio::test]
async fn the_working_copy_is_switched_to_the_source_without_losing_anything() {
    let project = Project::new();
    let (workspace, task) = (project.open(WorkdirKind::Changeset).await, task("T1", "Source=branch:feature"));
    project.sh("echo b.txt > .git/info/exclude; echo private > b.txt");
    assert_has(project.refusal(&workspace, &task).await, "b.txt");
    assert_eq!(project.read("b.txt"), "private\n");

    project.sh("rm b.txt; git switch -q --detach; git commit -q --allow-empty -m detached");
    project.job(&workspace, &task, "echo work > new.txt").await.unwrap();
    assert_eq!(project.sh("git branch --show-current; git status --porcelain"), "feature\n?? new.txt");
    assert_eq!(project.sh("git show -s --format=%s ase-agent-rescue/T1"), "detached");
}

#[tokio::test]
async fn a_repository_without_commits_takes_a_first_one() {
    let project = Project::without_commits();
    let workspace = project.open(WorkdirKind::Changeset).await;
    assert_has(project.refusal(&workspace, &task("T1", BRANCH)).await, "has no commit to start a worktree from");
    project.job(&workspace, &task("T1", "Changeset=branch:main"), "touch first").await.unwrap();
    assert_eq!(project.sh("git ls-tree --name-only main"), "first");
}

#[tokio::test]
async fn a_linked_worktree_is_a_root_of_its_own_that_shares_the_holds() {
    let project = Project::new();
    project.sh("git worktree add -q ../linked feature");
    let options = WorkspaceOptions { root: project.base.join("linked"), ..project.options(WorkdirKind::Changeset) };
    let (linked, task) = (Workspace::open(options).await.unwrap(), task("T1", BRANCH));
    let workdir = project.prepared(&linked, &task).await;
    project.sh("touch ../linked/.ase/worktree/work-T1/new");
    assert!(deferral(&project.open(WorkdirKind::Changeset).await, &task).await.1);
    project.conclude(workdir, &task).await.unwrap();
    assert_eq!(project.sh("git diff --name-only main work/T1"), "b.txt\nnew");
}

#[tokio::test]
async fn the_worktree_of_a_crashed_job_is_removed_if_clean_and_else_left_to_a_person() {
    let project = Project::new();
    let workspace = project.open(WorkdirKind::Changeset).await;
    drop(project.prepared(&workspace, &task("T1", BRANCH)).await);
    project.job(&workspace, &task("T1", BRANCH), "touch new").await.unwrap();
    assert_eq!((project.worktree_count(), project.complaints()), (1, String::new()));

    project.work(&project.prepared(&workspace, &task("T1", BRANCH)).await, "echo work > new");
    project.open(WorkdirKind::Changeset).await;
    assert_has(project.complaints(), ".ase/worktree/work-T1");
    assert_eq!(project.sh("cd .ase/worktree/work-T1; git branch --show-current; cat new"), "work/T1\nwork");
    project.sh("git worktree remove --force .ase/worktree/work-T1");
}
