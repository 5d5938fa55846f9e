//! `--attach-changeset`.

use ase_host::task::Attachment;

use super::*;

/// The description and the diff of the snapshot.
async fn taken(workdir: &Workdir, partial: bool) -> Option<(String, String)> {
    let mut task = task("T1", "");
    workdir.snapshot(partial).await.unwrap()?.apply(&mut task);
    let attachment = &task.attachments[0];
    assert_eq!(attachment.content_type(), r#"text/x-diff; charset=utf-8; kind="changeset""#);
    Some((attachment.get("Desc")?.into(), attachment.data()?.into()))
}

#[tokio::test]
async fn it_runs_from_the_fork_point_to_the_files_and_leaves_the_index_alone() {
    let project = Project::new();
    let fork = project.sh("git rev-parse main; git commit -q --allow-empty -m later");
    let workspace = project.open(WorkdirKind::Changeset).await;
    let workdir = project.prepared(&workspace, &task("T1", "Source=branch:main Changeset=branch:feature")).await;
    let script =
        r"echo ONE > a.txt; printf 'caf\351\r\n' > größe.txt; printf '\0' > x.bin; mkdir .ase; touch .ase/x x.log";
    let status = project.work(&workdir, &format!("{script}; git status --porcelain"));
    let (description, diff) = taken(&workdir, true).await.unwrap();
    assert_eq!(description, format!("base {fork}, partial"));
    for part in ["-one\n+ONE\n", "+two\n", "+++ b/größe.txt\n@@ -0,0 +1 @@\n+caf\u{fffd}\r\n", "b/x.bin differ\n"] {
        assert_has(&diff, part);
    }
    assert_eq!(diff.matches("diff --git").count(), 4);
    assert_eq!(project.work(&workdir, "git status --porcelain"), status);
}

#[tokio::test]
async fn the_users_settings_and_an_inherited_repository_change_nothing() {
    let project = Project::new();
    project.sh(r"printf '1\n\n2\n3\n4\n5\n' > ü.txt; git add .; git commit -qm more; git init -q ../decoy");
    let mut environment = project.environment().with("GIT_DIR", project.base.join("decoy/.git"));
    for (name, value) in [
        ("GIT_INDEX_FILE", "../decoy/index"),
        ("GIT_WORK_TREE", "../decoy"),
        ("GIT_LITERAL_PATHSPECS", "1"),
        ("GIT_EXTERNAL_DIFF", "false"),
        ("GIT_DIFF_OPTS", "-u0"),
        ("GIT_PAGER", "false"),
        ("LC_ALL", "de_DE.UTF-8"),
        ("LANGUAGE", "de"),
    ] {
        environment = environment.with(name, value);
    }
    let settings = "color.ui=always color.diff=always pager.diff=true pager.status=true diff.noprefix=true diff.context=0 \
                    diff.mnemonicPrefix=true diff.external=false diff.renames=false diff.suppressBlankEmpty=true \
                    diff.orderFile=.git/order diff.x.textconv=false core.abbrev=20 core.quotePath=true core.splitIndex=true \
                    status.showUntrackedFiles=no status.branch=true status.showStash=true";
    project.write(".git/order", "ü.txt\n");
    let mut diffs = Vec::new();
    for (environment, settings) in [(project.environment(), ""), (environment, settings)] {
        settings
            .split_whitespace()
            .for_each(|pair| drop(project.sh(&format!("git config {}", pair.replace('=', " ")))));
        project.write(".git/info/attributes", "* diff=x");
        assert_eq!(WorkdirKind::Changeset.environment(environment.clone()).get("GIT_DIR"), None);
        let options = WorkspaceOptions { environment, ..project.options(WorkdirKind::Changeset) };
        let (workspace, task) = (Workspace::open(options).await.unwrap(), task("T1", "Changeset=branch:main"));
        let workdir = project.prepared(&workspace, &task).await;
        project.sh(r"mv a.txt moved.txt; printf '1\n\nx\n3\n4\n5\n' > ü.txt; touch .ase/notes");
        diffs.push(taken(&workdir, false).await.unwrap());
        project.conclude(workdir, &task).await.unwrap();
        assert_eq!(
            project.sh("git ls-tree -z --name-only main; git reset -q --hard HEAD^"),
            ".gitignore\0moved.txt\0ü.txt\0"
        );
    }
    assert_has(&diffs[0].1, "rename to moved.txt");
    assert_eq!(diffs[0], diffs[1]);
    assert_eq!(project.sh("ls ../decoy"), "");
}

#[tokio::test]
async fn it_replaces_the_earlier_one_in_place_or_removes_an_obsolete_one() {
    let project = Project::without_commits();
    let workspace = project.open(WorkdirKind::Changeset).await;
    let mut stored = task("T1", "");
    stored.attachments =
        ["changeset", "draft", "changeset"].map(|kind| Attachment::new("text/x-diff", kind, None, "old")).into();
    stored.attachments[0].set("Created", "2020-01-01 00:00");
    let workdir = project.prepared(&workspace, &stored).await;
    assert_eq!(taken(&workdir, false).await, None);
    project.sh("echo new > new.txt");
    workdir.snapshot(false).await.unwrap().unwrap().apply(&mut stored);
    let [first, second] = &stored.attachments[..] else { panic!("{stored:?}") };
    assert_eq!((first.get("Created"), second.data()), (Some("2020-01-01 00:00"), Some("old")));
    assert_has(first.data().unwrap(), "+new\n");

    assert_eq!(
        taken(&project.prepared(&workspace, &task("T1", "Changeset=attachment:changeset")).await, false).await,
        None
    );
    let draft = project.prepared(&workspace, &task("T1", "Changeset=attachment:draft")).await;
    draft.snapshot(false).await.unwrap().unwrap().apply(&mut stored);
    assert!(matches!(&stored.attachments[..], [only] if only.is("text/x-diff", "draft")));
}

#[tokio::test]
async fn in_parallel_it_is_taken_in_the_worktree_of_the_skill() {
    let project = Project::new();
    let options = WorkspaceOptions { serial: false, ..project.options(WorkdirKind::Changeset) };
    let workdir = project.prepared(&Workspace::open(options).await.unwrap(), &task("T1", "")).await;
    project.sh("touch in-root");
    assert_eq!(taken(&workdir, false).await, None);
    project.sh("git worktree add -q .ase/worktree/T1; seq 1000000 > .ase/worktree/T1/huge.txt");
    let (_, diff) = taken(&workdir, false).await.unwrap();
    assert!(diff.ends_with("+999999\n+1000000\n") && !diff.contains("in-root"));
}

#[tokio::test]
async fn of_a_target_it_is_what_the_integration_changed() {
    for target in ["worktree", "branch:release"] {
        let project = Project::new();
        let base = project.sh("git branch release; git rev-parse main");
        let task = task("T1", &format!("Changeset=branch:feature Target={target}"));
        let workdir = project.prepared(&project.open(WorkdirKind::Target).await, &task).await;
        assert_eq!(taken(&workdir, false).await, None);
        project.work(&workdir, "git commit -q --allow-empty -m nothing");
        assert_eq!(taken(&workdir, false).await, None);
        let merged = project.work(&workdir, "git merge -q --no-edit feature; git rev-parse HEAD");
        assert_eq!(taken(&workdir, true).await, None);
        let (description, diff) = taken(&workdir, false).await.unwrap();
        assert_eq!(description, format!("base {base}, merged {merged}"));
        assert_eq!(diff, project.sh(&format!("git diff {base} feature")) + "\n");
    }
}
