//! A job that is cut off at each of its Git commands in turn, by a time limit or by the end of its process.

use super::*;

impl Project {
    /// Has one of the agent's Git commands, counted from 0, run a script first. An empty `../step` ends that.
    pub(super) fn stop_git_at(&self, step: usize, script: &str) {
        let (base, git) = (self.base.display(), which::which("git").unwrap());
        self.write("../step", "");
        let wrapper = format!(
            r#"if [ -n "$GIT_TERMINAL_PROMPT" ] && read left < {base}/step; then
                   echo $((left - 1)) > {base}/step
                   if [ "$left" = 0 ]; then : > {base}/reached; {script}; fi
               fi
               exec {} "$@""#,
            git.display()
        );
        self.program("git", &wrapper);
        self.write("../step", format!("{step}\n"));
    }
}

/// Runs a job that writes `precious` until Git stops. Returns whether the tool ran and whether the job was cut off.
async fn run_until(project: &Project, step: usize, workdir: &mut Workdir, task: &Task, script: &str) -> (bool, bool) {
    project.stop_git_at(step, "exec sleep 600");
    let mut worked = false;
    let job = async {
        workdir.prepare(task, &project.log).await.unwrap();
        project.work(workdir, script);
        worked = true;
        workdir.snapshot(false).await.unwrap();
        workdir.finish(task, &project.log).await.unwrap();
        workdir.clean_up(&project.log).await;
    };
    let cut_off = tokio::select! { () = job => false, () = reached(project) => true };
    project.sh("rm -f ../reached; : > ../step");
    (worked, cut_off)
}

/// Cuts a job off at each step, and checks that its work survives and that another task can be worked on.
async fn at_each_step(kind: WorkdirKind, cloned: bool, crashes: bool) {
    let project = Project::with_origin();
    project.sh("git branch release; git push -q origin release");
    let options = if cloned { project.clone_options(kind) } else { project.options(kind) };
    for step in 0.. {
        let (mark, workspace) = (format!("precious{step}"), Workspace::open(options.clone()).await.unwrap());
        let task = task(&format!("T{step}"), "Source=branch:release Changeset=branch:work/{id}");
        let commit =
            if kind == WorkdirKind::Target { "git add .; git commit -qm merged; echo too > $m.dirty" } else { "" };
        let script = format!("m={mark}; echo $m > $m; {commit}");
        let mut workdir = reserved(&workspace, &task).await;
        let (worked, cut_off) = run_until(&project, step, &mut workdir, &task, &script).await;
        if !crashes {
            workdir.clean_up(&project.log).await;
            workspace.close().await;
        }
        drop((workdir, workspace));

        let is_refused = project.exists("../temp/agent/.preserved");
        if is_refused {
            project.sh(&format!("mv ../temp/agent ../temp/saved{step}"));
        }
        let workspace = Workspace::open(options.clone()).await.unwrap();
        let next = if worked { super::task("next", "Source=branch:release Changeset=branch:next") } else { task };
        project.job(&workspace, &next, r#"test -z "$(git status --porcelain)""#).await.unwrap();
        workspace.close().await;

        let files = project.sh("ls -RA .ase ../temp 2> /dev/null || true");
        let commits = project.sh(
            "for r in .git ../origin.git ../temp/*/clone/.git; do git --git-dir $r log --branches --name-only || true; done",
        );
        let exists = |name: &str| files.lines().chain(commits.lines()).any(|line| line == name);
        assert_eq!(exists(&mark), worked, "step {step}");
        assert_eq!(exists(&format!("{mark}.dirty")), worked && kind == WorkdirKind::Target, "step {step}");
        project.sh("rm -rf ../temp");
        if !cut_off {
            assert!(step > 10);
            break;
        }
    }
}

#[tokio::test]
async fn a_changeset_survives_a_time_limit() {
    at_each_step(WorkdirKind::Changeset, true, false).await;
}

#[tokio::test]
async fn a_changeset_survives_a_crash() {
    at_each_step(WorkdirKind::Changeset, true, true).await;
}

#[tokio::test]
async fn an_integration_survives_a_crash() {
    at_each_step(WorkdirKind::Target, false, true).await;
}

#[tokio::test]
async fn a_push_that_is_cut_off_is_rescued() {
    let project = Project::with_origin();
    project.hook("../origin.git", "pre-receive", "touch ../reached; exec sleep 600");
    let task = task("T1", "Source=branch:main Changeset=branch:work");
    let mut workdir = project.prepared(&project.open_clone(WorkdirKind::Changeset).await, &task).await;
    project.work(&workdir, "touch new");
    tokio::select! {
        finished = workdir.finish(&task, &project.log) => panic!("{finished:?}"),
        () = reached(&project) => {}
    }
    workdir.clean_up(&project.log).await;
    assert_has(project.complaints(), "ase-agent-rescue/T1");
    assert_eq!(project.sh("git -C ../temp/agent/clone show --format= --name-only ase-agent-rescue/T1"), "new");
}

#[tokio::test]
async fn a_command_that_is_cut_off_leaves_no_lock_on_the_index() {
    let project = Project::new();
    project.sh(
        "echo '*.slow filter=slow' > .git/info/attributes; git config filter.slow.clean 'touch ../reached; sleep 600'",
    );
    project.sh("echo x > file.slow");
    let task = task("T1", "");
    let mut workdir = reserved(&project.open(WorkdirKind::ChangesetRead).await, &task).await;
    tokio::select! {
        prepared = workdir.prepare(&task, &project.log) => panic!("{prepared:?}"),
        () = async { reached(&project).await; assert!(project.exists(".git/index.lock")) } => {}
    }
    workdir.clean_up(&project.log).await;
    assert!(!project.exists(".git/index.lock"));
}

pub(super) async fn reached(project: &Project) {
    while !project.exists("../reached") {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
