//! The checks at the start, `--cwd`, and previews.

use ase_host::task::Attachment;

use super::*;

async fn start_error(options: WorkspaceOptions) -> String {
    Workspace::open(options).await.err().expect("a refusal").to_string()
}

#[tokio::test]
async fn the_project_kind_needs_no_git_and_ignores_flows_and_the_repo() {
    let project = Project::without_git();
    project.sh("rm ../bin/git");
    let options = WorkspaceOptions { store_is_local: true, ..project.clone_options(WorkdirKind::Project) };
    let workdir = project.prepared(&Workspace::open(options).await.unwrap(), &task("T1", "Source=nonsense")).await;
    assert_eq!(workdir.job().dir, project.root);
    assert!(!project.exists("../temp"));
    assert_has(
        start_error(project.options(WorkdirKind::Source)).await,
        r#""--workdir": "source" needs the program "git""#,
    );
}

#[tokio::test]
async fn errors_name_the_option() {
    let project = Project::without_git();
    let error = |repo: Option<&str>, cwd: Option<&str>, store_is_local| {
        let checkout = Checkout { repo: repo.map(Into::into), tempdir: None, cwd: cwd.map(Into::into) };
        start_error(WorkspaceOptions { checkout, store_is_local, ..project.options(WorkdirKind::Target) })
    };
    assert_has(error(None, None, false).await, r#""--workdir": the working directory "target" needs Git"#);
    assert_has(error(None, Some("."), false).await, r#""--cwd": the working directory "target" needs Git"#);
    assert_has(error(None, Some("missing"), false).await, "missing\" is no directory");
    assert_has(error(None, Some("."), true).await, r#""--cwd": needs a task store outside"#);
    assert_has(error(Some("x"), Some("."), false).await, r#""--cwd": not allowed together with "--repo""#);
    assert_has(error(Some("x"), None, true).await, r#""--repo": needs a task store outside"#);
    assert_has(error(Some("--upload-pack=touch made"), None, false).await, r#""--repo": cannot clone"#);
    assert_eq!(project.sh("ls . ../tmp | wc -w"), "2");
}

#[tokio::test]
async fn credentials_in_the_url_are_never_shown() {
    let project = Project::with_origin();
    let url = "https://me:s3cret@example.invalid/";
    project.sh(&format!("git config --global url.{}/.insteadOf {url}", project.base.display()));
    let mut options = project.clone_options(WorkdirKind::Source);
    options.checkout.repo = Some(format!("{url}origin.git"));
    assert!(!format!("{:?}", options.checkout).contains("s3cret"));
    Workspace::open(options.clone()).await.unwrap().close().await;

    project.program("git", "echo \"fatal: $*\" >&2; exit 128");
    let error = start_error(options).await;
    assert_eq!(error.matches("https://example.invalid/origin.git").count(), 2, "{error}");
    assert!(!error.contains("s3cret"));
}

#[tokio::test]
async fn cwd_stands_for_the_top_of_its_working_copy() {
    let project = Project::without_git();
    project.sh("git init -q ../other; mkdir ../other/deep ../plain ../.git");
    for (kind, cwd, top) in [
        (WorkdirKind::Source, "../other/deep", "other"),
        (WorkdirKind::Project, "../other/deep", "other"),
        (WorkdirKind::Project, "../plain", "plain"),
    ] {
        let mut options = project.options(kind);
        options.checkout.cwd = Some(cwd.into());
        let workdir = project.prepared(&Workspace::open(options).await.unwrap(), &task("T1", "")).await;
        assert_eq!(workdir.job().dir, project.base.join(top));
    }
}

#[tokio::test]
async fn a_preview_changes_nothing_and_agrees_with_the_job() {
    let project = Project::with_origin();
    project.sh("git branch release; git push -q origin release");
    let diff = project.sh("git diff main feature");
    for kind in WorkdirKind::ALL {
        for changeset in ["worktree", "branch:work/x", "attachment:draft"] {
            let mut task = task("#7", &format!("Source=branch:feature Changeset={changeset} Target=branch:release"));
            task.attachments.push(Attachment::new("text/x-diff", "draft", None, &diff));
            let mut cloned = project.clone_options(kind);
            cloned.checkout.tempdir = Some(project.base.join("temp").display().to_string());
            for options in [project.options(kind), cloned] {
                let options = WorkspaceOptions { serial: false, commit: false, ..options };
                let preview = Workspace::preview(&options, &task.summary(UNIX_EPOCH));
                assert!(project.worktree_count() == 1 && !project.exists("../temp"));
                let workspace = Workspace::open(options).await.unwrap();
                let workdir = project.prepared(&workspace, &task).await;
                assert_eq!(workdir.job(), preview, "{kind} {changeset}");
                project.conclude(workdir, &task).await.unwrap();
                workspace.close().await;
            }
        }
    }
    assert_eq!(project.complaints(), "");
}

#[tokio::test]
async fn an_invalid_flow_value_fails_the_preparing_of_the_kinds_that_use_it() {
    let project = Project::new();
    let task = task("T1", "Changeset=branch:--force");
    let refusal = project.refusal(&project.open(WorkdirKind::Changeset).await, &task).await;
    assert_eq!(refusal, r#"invalid Changeset value "branch:--force" of task "T1""#);
    project.job(&project.open(WorkdirKind::Source).await, &task, "true").await.unwrap();
}
