//! `--workdir source` and `changeset-read`, and what becomes of temporary worktrees.

use ase_host::task::Attachment;

use super::*;

fn with_draft(description: Option<&str>, diff: &str) -> Task {
    let mut task = task("T1", "Changeset=attachment:draft");
    task.attachments.push(Attachment::new("text/x-diff", "draft", None, "an older one"));
    task.attachments.push(Attachment::new("text/x-diff", "Draft", description, diff));
    task
}

#[tokio::test]
async fn a_source_branch_is_checked_out_only_for_a_template_that_asks() {
    let project = Project::new();
    let task = task("A#1", "Source=branch:feature");
    let options = WorkspaceOptions { role: "bot.1@example.com".into(), ..project.options(WorkdirKind::Source) };
    let workdir = project.prepared(&Workspace::open(options.clone()).await.unwrap(), &task).await;
    let (job, dir) = (workdir.job(), project.root.join(".ase/worktree/.temp/A_1-bot-1-example-com"));
    assert_eq!((job.dir, job.dirs, job.source_dir), (project.root.clone(), vec![dir.clone()], dir));
    assert_eq!(project.work(&workdir, "git branch --show-current; cat b.txt; touch build.log"), "two");
    project.conclude(workdir, &task).await.unwrap();

    let workspace = Workspace::open(WorkspaceOptions { wants_source_dir: false, ..options }).await.unwrap();
    assert!(project.prepared(&workspace, &task).await.job().dirs.is_empty());
    assert_eq!((project.worktree_count(), project.complaints()), (1, String::new()));
}

#[tokio::test]
async fn work_in_a_temporary_worktree_is_moved_aside() {
    let project = Project::new();
    let (workspace, task) = (project.open(WorkdirKind::Source).await, task("T1", "Source=branch:feature"));
    project.job(&workspace, &task, "echo staged > a.txt; git add .; echo edited > a.txt").await.unwrap();
    project
        .job(&workspace, &task, "git worktree add -q --detach .ase/worktree/x; touch .ase/worktree/x/new")
        .await
        .unwrap();
    assert_has(project.complaints(), ".ase/worktree/.preserved/T1-role.2");
    assert_eq!(project.sh("cd .ase/worktree/.preserved/T1-role; git show :a.txt; cat a.txt"), "staged\nedited");
    project
        .job(&project.open(WorkdirKind::Changeset).await, &super::task("T2", "Changeset=branch:x"), "touch x")
        .await
        .unwrap();
    assert_eq!(project.sh("cd .ase/worktree/.preserved/T1-role.2/.ase/worktree/x; git status --porcelain"), "?? new");
}

#[tokio::test]
async fn leftovers_are_cleared_without_losing_files() {
    let project = Project::new();
    let (workspace, task) = (project.open(WorkdirKind::Source).await, task("T1", "Source=branch:feature"));
    let place = ".ase/worktree/.temp/T1-role";
    for leftover in [
        "mkdir -p $p",
        "git worktree add -q --detach $p",
        "git worktree add -q --detach $p; rm -r $p",
        "git worktree add -q --detach $p; git -C $p commit -q --allow-empty -m kept; rm -r $p",
        "mkdir $p; echo unknown > $p/file",
        "git worktree add -q --detach $p; rm $p/.git; echo unlinked > $p/file",
    ] {
        project.sh(&format!("p={place}; {leftover}"));
        project.job(&workspace, &task, "test -f b.txt").await.unwrap();
        assert_eq!(project.worktree_count(), 1, "{leftover}");
    }
    assert_eq!(
        project.sh("cat .ase/worktree/.preserved/*/file | sort; git show -s --format=%s ase-agent-rescue/T1"),
        "unknown\nunlinked\nkept"
    );
    assert_eq!(project.complaints().lines().count(), 3);
}

#[tokio::test]
async fn a_start_clears_the_temporary_worktrees_of_dead_jobs_only() {
    let project = Project::new();
    let workspace = project.open(WorkdirKind::Source).await;
    drop(project.prepared(&workspace, &task("dead", "Source=branch:feature")).await);
    let _live = project.prepared(&workspace, &task("live", "Source=branch:feature")).await;
    project.sh("git worktree add -q --detach .ase/worktree/.temp/foreign");
    project.open(WorkdirKind::Source).await;
    assert_eq!(project.sh("ls .ase/worktree/.temp"), "foreign\nlive-role");
}

#[tokio::test]
async fn a_worktree_changeset_is_staged_where_it_is() {
    let project = Project::new();
    let workspace = project.open(WorkdirKind::ChangesetRead).await;
    project.sh("git worktree add -q .ase/worktree/_1; touch .ase/worktree/_1/inner outer .ase/notes");
    for (id, dir, status) in [("#1", ".ase/worktree/_1", "A  inner"), ("T2", "", "A  outer\n?? .ase/")] {
        let workdir = project.prepared(&workspace, &task(id, "")).await;
        assert_eq!(workdir.job().dir, project.root.join(dir));
        project.conclude(workdir, &task(id, "")).await.unwrap();
        assert_eq!(project.sh_in(&project.root.join(dir), "git status --porcelain"), status);
    }
}

#[tokio::test]
async fn an_attached_diff_is_staged_at_its_base() {
    let project = Project::new();
    project.sh("git config apply.whitespace error");
    let base = project.sh("git rev-parse --short feature");
    let diff = project
        .sh(r"git switch -q --detach feature; printf 'größe \n' > b.txt; printf '\0\1' > ü.bin; git add .
                            git diff --cached --binary; echo .; git switch -qf main");
    let task = with_draft(Some(&format!("base {base}, partial")), diff.trim_end_matches('.'));
    let workspace = project.open(WorkdirKind::ChangesetRead).await;
    let workdir = project.prepared(&workspace, &task).await;
    assert_eq!(workdir.job().dir, project.root.join(".ase/worktree/.temp/T1-draft-role"));
    assert_eq!(project.work(&workdir, "git status --porcelain -z; cat b.txt"), "M  b.txt\0A  ü.bin\0größe");
    project.conclude(workdir, &task).await.unwrap();
    assert_eq!((project.worktree_count(), project.complaints()), (1, String::new()));

    project.job(&workspace, &task, "echo fix >> b.txt; git add .").await.unwrap();
    assert_eq!(project.read(".ase/worktree/.preserved/T1-draft-role/b.txt"), "größe \nfix\n");
}

#[tokio::test]
async fn a_diff_applies_to_crlf_files_although_tasks_drop_the_cr() {
    let project = Project::new();
    let diff = project.sh(r"printf 'x\r\n\r\ny\r\nend' > dos.txt; git add .; git commit -qm dos
                            printf 'x\r\n\r\nz\r\nend' > dos.txt; echo more >> a.txt; echo new > new.txt; git add .
                            git diff --cached; git reset -q --hard");
    let task = with_draft(None, &diff.replace("\r\n", "\n"));
    let workdir = project.prepared(&project.open(WorkdirKind::ChangesetRead).await, &task).await;
    assert_eq!(project.work(&workdir, "cat a.txt new.txt dos.txt"), "one\nmore\nnew\nx\r\n\r\nz\r\nend");
}

#[tokio::test]
async fn a_diff_that_is_of_no_use_fails_and_leaves_nothing() {
    let project = Project::new();
    let workspace = project.open(WorkdirKind::ChangesetRead).await;
    for (task, reason) in [
        (task("T1", "Changeset=attachment:draft"), "has no text/x-diff attachment"),
        (with_draft(None, " \n"), "has no inline data"),
        (with_draft(Some("base abcdef12"), "x"), "base commit abcdef12 of"),
        (with_draft(None, "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-other\n+new\n"), "does not apply"),
        (with_draft(None, "--- /dev/null\n+++ b/../escaped\n@@ -0,0 +1 @@\n+new\n"), "does not apply"),
    ] {
        assert_has(project.refusal(&workspace, &task).await, reason);
    }
    assert_eq!((project.sh("ls .ase/worktree/.temp"), project.complaints()), Default::default());
}
