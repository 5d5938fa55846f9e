//! `--repo` and `--tempdir`.

use std::os::unix::fs::PermissionsExt;

use super::*;

const WRITE: &str = "Source=branch:main Changeset=branch:work";
const MERGE: &str = "Source=branch:main Changeset=branch:feature";
const SQUASH: &str = "git merge -q --squash feature; git commit -qm squashed; git branch -qD feature";

impl Project {
    fn origin(&self, command: &str) -> String {
        self.sh(&format!("git -C ../origin.git {command}"))
    }

    fn in_clone(&self, command: &str) -> String {
        self.sh(&format!("git -C ../temp/agent/clone {command}"))
    }
}

#[tokio::test]
async fn a_task_of_branches_is_worked_on_in_the_clone_and_published() {
    let project = Project::with_origin();
    project.sh("git config --global clone.defaultRemoteName other; git config --global push.default nothing");
    let workspace = project.open_clone(WorkdirKind::Changeset).await;
    let temp = project.base.join("temp/agent");
    assert_eq!(temp.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(project.read("../temp/agent/.owner"), format!("{}\n", std::process::id()));
    project.sh("git commit -q --allow-empty -m later; git push -q origin main");

    let workdir = project.prepared(&workspace, &task("#1", WRITE)).await;
    assert_eq!(workdir.job().dir, temp.join("work/#1"));
    project.work(&workdir, "touch new");
    project.conclude(workdir, &task("#1", WRITE)).await.unwrap();
    assert_eq!(project.origin("log --format=%s work"), "CRAFTING: Do it (#1)\nlater\nfirst");
    assert_eq!(project.sh("git branch --list work; ls ../temp/agent/work"), "");

    project.job(&workspace, &task("T2", "Changeset=branch:local"), "touch new").await.unwrap();
    assert_eq!(
        (project.origin("branch --list local"), project.sh("git branch --list local")),
        ("".into(), "local".into())
    );
    workspace.close().await;
    assert_eq!((project.exists("../temp"), project.complaints()), (false, String::new()));
}

#[tokio::test]
async fn a_branch_that_the_origin_rewrote_or_deleted_is_followed() {
    let project = Project::with_origin();
    let (workspace, task) = (project.open_clone(WorkdirKind::Changeset).await, task("T1", WRITE));
    project.job(&workspace, &task, "touch one").await.unwrap();
    project.origin("branch -f work feature");
    project.job(&workspace, &task, "test -f b.txt -a ! -f one; touch two").await.unwrap();
    project.origin("branch -D work");
    project.job(&workspace, &task, "test ! -f b.txt; touch three").await.unwrap();
    project.origin("branch -D work");
    project.job(&workspace, &super::task("T2", MERGE), "touch four").await.unwrap();
    workspace.close().await;
    assert_eq!((project.exists("../temp"), project.complaints()), (false, String::new()));
}

#[tokio::test]
async fn a_rejected_push_is_rescued_and_keeps_the_clone() {
    let project = Project::with_origin();
    let (workspace, task) = (project.open_clone(WorkdirKind::Changeset).await, task("#1", WRITE));
    let workdir = project.prepared(&workspace, &task).await;
    project.work(&workdir, "touch mine");
    project.origin("branch work feature");
    assert_has(project.conclude(workdir, &task).await.unwrap_err(), r#"cannot publish the branch "work""#);
    assert_has(
        project.complaints(),
        r#"ERROR: unpublished commits of the branch "work" are preserved on the branch "ase-agent-rescue/#1""#,
    );

    project.hook("../origin.git", "pre-receive", "echo protected; exit 1");
    assert_has(project.job(&workspace, &task, "test -f b.txt; touch again").await.unwrap_err(), "protected");
    workspace.close().await;
    assert_has(project.complaints(), "temp/agent/.preserved");
    assert_eq!(project.in_clone("show --format= --name-only ase-agent-rescue/#1 ase-agent-rescue/#1.2"), "mine\nagain");
    assert_eq!(project.read("../temp/agent/.preserved").lines().count(), 2);

    drop(workspace);
    let refused = Workspace::open(project.clone_options(WorkdirKind::Changeset)).await.err().unwrap();
    assert_has(refused.to_string(), "has preserved work");
}

#[tokio::test]
async fn nothing_that_a_tool_leaves_in_the_clone_is_deleted() {
    for (script, proof) in [
        ("git commit -q --allow-empty -m kept", "git -C clone show -s --format=%s ase-agent-rescue/T1"),
        ("echo kept > file", "cat work/T1/.ase/worktree/work/file"),
        ("echo kept > ../../../file", "cat work/T1/file"),
        ("git switch -qc side; git commit -q --allow-empty -m kept", "git -C clone show -s --format=%s side"),
        ("echo kept > a.txt; git stash -q", "git -C clone show stash:a.txt"),
        ("git worktree add -q ../side; echo kept > ../side/file", "cat work/T1/.ase/worktree/side/file"),
        ("cd ../../..; git commit -q --allow-empty -m kept", "git -C clone show -s --format=%s ase-agent-rescue/T1"),
    ] {
        let project = Project::with_origin();
        let options = WorkspaceOptions { commit: false, ..project.clone_options(WorkdirKind::Changeset) };
        let workspace = Workspace::open(options).await.unwrap();
        project.job(&workspace, &task("T1", WRITE), script).await.unwrap();
        if proof.starts_with("cat") {
            assert_has(project.refusal(&workspace, &task("T1", WRITE)).await, "is still preserved");
        }
        workspace.close().await;
        assert_has(project.complaints(), "is kept for the work in it");
        assert_eq!(project.sh_in(&project.base.join("temp/agent"), proof), "kept", "{script}");
    }
}

#[tokio::test]
async fn a_commit_that_only_a_tag_holds_keeps_the_clone_unless_the_origin_has_the_tag() {
    let release = "git commit -q --allow-empty -m kept; git tag -am release v2";
    for (script, is_kept) in
        [(release, true), (&format!("{release}; git push -q origin v2"), false), ("git switch -q --detach v1", false)]
    {
        let project = Project::with_origin();
        project.sh("git config --global fetch.pruneTags true");
        project.origin("tag v1 feature");
        project.origin("branch -D feature");
        let workspace = project.open_clone(WorkdirKind::Source).await;
        let workdir = project.prepared(&workspace, &task("T1", WRITE)).await;
        project.sh_in(&workdir.job().dir, script);
        project.conclude(workdir, &task("T1", WRITE)).await.unwrap();
        project.job(&workspace, &task("T2", WRITE), "true").await.unwrap();
        workspace.close().await;
        assert_eq!(project.exists("../temp"), is_kept, "{script}");
        if is_kept {
            assert_eq!(project.in_clone("log -1 --format=%s v2"), "kept");
        }
    }
}

#[tokio::test]
async fn an_integrated_changeset_is_deleted_on_the_origin_only_if_that_loses_nothing() {
    let push_more = "git switch -q feature; git commit -q --allow-empty -m more; git push -q origin feature";
    for (script, meanwhile, stays, warns) in [
        ("git merge -q --no-ff --no-edit feature; git branch -qd feature", "", false, false),
        (SQUASH, "", false, false),
        ("git merge -q feature", "", true, false),
        ("git branch -qD feature", "", true, true),
        ("touch other; git add .; git commit -qm other; git branch -qD feature", "", true, true),
        (SQUASH, push_more, true, true),
    ] {
        let project = Project::with_origin();
        let workspace = project.open_clone(WorkdirKind::Target).await;
        let workdir = project.prepared(&workspace, &task("T1", MERGE)).await;
        let tip = project.work(&workdir, &format!("({script}) > /dev/null; git rev-parse HEAD"));
        project.sh(meanwhile);
        project.conclude(workdir, &task("T1", MERGE)).await.unwrap();
        workspace.close().await;
        assert_eq!(project.origin("rev-parse main"), tip);
        assert_eq!(project.origin("branch --list feature") == "feature", stays, "{script}");
        assert_eq!(project.complaints().contains("stays on the origin"), warns, "{script}");
        assert!(!project.exists("../temp"), "{script}");
    }
}

#[tokio::test]
async fn a_target_that_cannot_be_published_keeps_the_changeset_and_is_not_passed_on() {
    let project = Project::with_origin();
    let (workspace, task) = (project.open_clone(WorkdirKind::Target).await, task("T1", MERGE));
    let workdir = project.prepared(&workspace, &task).await;
    project.work(&workdir, SQUASH);
    project.sh("git commit -q --allow-empty -m faster; git push -q origin main");
    project.conclude(workdir, &task).await.unwrap_err();
    project.job(&workspace, &task, SQUASH).await.unwrap();
    assert_eq!(project.origin("log --format=%s main"), "squashed\nfaster\nfirst");
    assert_eq!(project.in_clone("log --format=%s ase-agent-rescue/T1"), "squashed\nfirst");
}

#[tokio::test]
async fn the_clones_of_one_origin_share_their_holds() {
    let project = Project::with_origin();
    let first = project.open_clone(WorkdirKind::Changeset).await;
    let mut options = project.clone_options(WorkdirKind::Target);
    options.checkout =
        Checkout { repo: Some(format!("{}/origin.git/", project.base.display())), ..Checkout::default() };
    let second = Workspace::open(options).await.unwrap();
    let _holder = reserved(&first, &task("T1", WRITE)).await;
    assert!(deferral(&second, &task("T2", WRITE)).await.1);
    assert!(project.sh("ls ../tmp").starts_with("ase-agent-agent-"));
    second.close().await;
    assert_eq!(project.sh("ls ../tmp"), "");
}

#[tokio::test]
async fn the_origin_needs_no_default_branch_and_the_project_no_git() {
    let project = Project::with_origin();
    project.sh("rm -rf .git; git -C ../origin.git symbolic-ref HEAD refs/heads/master");
    let workspace = project.open_clone(WorkdirKind::Source).await;
    project.job(&workspace, &task("T1", "Source=branch:feature"), "test -f b.txt").await.unwrap();
    assert_has(project.refusal(&workspace, &task("T1", "Source=branch:none")).await, "has no commit");
    assert_has(project.refusal(&workspace, &task("T1", "")).await, "is no Git working copy");
}

#[tokio::test]
async fn only_the_directory_of_a_dead_agent_is_taken_over() {
    let project = Project::with_origin();
    let start = async |tempdir: &str| {
        let mut options = project.clone_options(WorkdirKind::Source);
        options.checkout.tempdir = Some(tempdir.into());
        Workspace::open(options).await.map_err(|error| error.to_string())
    };
    let _running = start("../%%p-%p").await.unwrap();
    std::os::unix::fs::symlink(project.base.join("tmp"), project.base.join("link")).unwrap();
    project.write("../mine/agent/file", "mine");
    project.write("../alive/agent/.owner", format!("{}\n", std::os::unix::process::parent_id()));
    for (tempdir, reason) in [
        (&*format!("../%%p-{}", std::process::id()), "is used by the process"),
        ("../alive", "is used by the process"),
        ("../link", "no symbolic link"),
        ("../link/", "no symbolic link"),
        ("../mine", "is not the temporary directory of an agent"),
    ] {
        let error = start(tempdir).await.err().unwrap();
        assert!(error.starts_with(r#"option "--tempdir": "#) && error.contains(reason), "{error}");
    }
    assert_eq!(project.read("../mine/agent/file"), "mine");

    project.sh("sh -c 'echo $$' > ../alive/agent/.owner; mkdir ../alive/agent/clone; touch ../alive/agent/clone/half");
    start("../alive").await.unwrap().close().await;
    assert_eq!(project.sh("ls ../alive"), "");
}

#[tokio::test]
async fn a_start_deletes_the_clones_of_dead_runs_and_points_at_those_with_work() {
    for tempdir in [None, Some("../temp".to_owned())] {
        let project = Project::with_origin();
        let mut options = project.clone_options(WorkdirKind::Changeset);
        options.checkout.tempdir = tempdir;
        for script in ["echo kept > file", "true"] {
            let workspace = Workspace::open(options.clone()).await.unwrap();
            project.work(&project.prepared(&workspace, &task("T1", WRITE)).await, script);
        }
        Workspace::open(options).await.unwrap().close().await;
        let kept = project.sh("cd ../t*mp/*agent*; pwd");
        assert_has(project.complaints(), &format!("{kept:?} is kept"));
        assert_eq!(project.sh("ls -d ../t*mp/*agent* | wc -l"), "1");
        assert_eq!(project.sh_in(kept.as_ref(), "cd work/T1/.ase/worktree/work; git status --porcelain"), "?? file");
    }
}
