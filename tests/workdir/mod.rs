//! Working directories on real repositories: through the library, and in `agents` through the binary.

mod agents;
mod changeset;
mod clone;
mod embedded;
mod holds;
mod interruption;
mod manual;
mod read;
mod snapshot;
mod start;
mod target;

use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use ase_host::log::{Event, Level, Log, Observer};
use ase_host::task::{FlowDefaults, Task};
use ase_host::workdir::{Checkout, Reserved, Workdir, WorkdirKind, Workspace, WorkspaceOptions};

use crate::support::Sandbox;

/// A project that is a repository, and the warnings and errors that were logged for it.
struct Project {
    sandbox: Sandbox,
    log: Log,
    complaints: Arc<Complaints>,
}

#[derive(Default)]
struct Complaints(Mutex<String>);

impl Observer for Complaints {
    fn observe(&self, event: Event<'_>) {
        if let Event::Logged { level, message, .. } = event {
            assert!(!message.contains("s3cret"), "{message}");
            if level > Level::Info {
                *self.0.lock().unwrap() += &format!("{level}: {message}\n");
            }
        }
    }
}

impl Project {
    /// With `a.txt` on `main`, and `b.txt` added on `feature`.
    fn new() -> Self {
        let project = Self::without_commits();
        project.sh("echo one > a.txt; echo '*.log' > .gitignore; git add .; git commit -qm first
                    git switch -qc feature; echo two > b.txt; git add .; git commit -qm second; git switch -q main");
        project
    }

    fn without_commits() -> Self {
        let project = Self::without_git();
        project.sh("git init -q");
        project
    }

    fn without_git() -> Self {
        let complaints = Arc::new(Complaints::default());
        Self { sandbox: Sandbox::new(), log: Log::new("test", vec![complaints.clone()]), complaints }
    }

    /// With a bare copy in `../origin.git`.
    fn with_origin() -> Self {
        let project = Self::new();
        project.sh("git clone -q --bare . ../origin.git; git remote add origin ../origin.git");
        project
    }

    fn options(&self, kind: WorkdirKind) -> WorkspaceOptions {
        WorkspaceOptions {
            kind,
            root: self.root.clone(),
            checkout: Checkout::default(),
            store_is_local: false,
            agent_name: "agent".into(),
            role: "role".into(),
            serial: true,
            wants_source_dir: true,
            snapshot_kind: Some("changeset".into()),
            commit: true,
            flows: FlowDefaults::default(),
            environment: self.environment(),
            state_dir: self.home.join("state"),
            limit: Duration::from_secs(240),
            log: self.log.clone(),
        }
    }

    /// With a clone of the origin in `../temp/agent`.
    fn clone_options(&self, kind: WorkdirKind) -> WorkspaceOptions {
        let checkout = Checkout { repo: Some("../origin.git".into()), tempdir: Some("../temp".into()), cwd: None };
        WorkspaceOptions { checkout, ..self.options(kind) }
    }

    async fn open(&self, kind: WorkdirKind) -> Workspace {
        Workspace::open(self.options(kind)).await.unwrap()
    }

    async fn open_clone(&self, kind: WorkdirKind) -> Workspace {
        Workspace::open(self.clone_options(kind)).await.unwrap()
    }

    async fn prepared(&self, workspace: &Workspace, task: &Task) -> Workdir {
        let mut workdir = reserved(workspace, task).await;
        workdir.prepare(task, &self.log).await.unwrap();
        workdir
    }

    /// Why the preparing fails.
    async fn refusal(&self, workspace: &Workspace, task: &Task) -> String {
        let mut workdir = reserved(workspace, task).await;
        let error = workdir.prepare(task, &self.log).await.unwrap_err();
        self.conclude(workdir, task).await.unwrap();
        error.to_string()
    }

    /// Finishes and cleans up.
    async fn conclude(&self, mut workdir: Workdir, task: &Task) -> Result<(), String> {
        let finished = workdir.finish(task, &self.log).await;
        workdir.clean_up(&self.log).await;
        finished.map_err(|error| error.to_string())
    }

    /// A whole job whose tool is a shell script, run in the changeset's worktree or the last directory it was given.
    async fn job(&self, workspace: &Workspace, task: &Task, script: &str) -> Result<(), String> {
        let workdir = self.prepared(workspace, task).await;
        self.work(&workdir, script);
        self.conclude(workdir, task).await
    }

    fn work(&self, workdir: &Workdir, script: &str) -> String {
        let job = workdir.job();
        let dir = match job.dirs.last() {
            Some(dir) => dir.clone(),
            None if job.changeset_worktree.is_empty() => job.dir,
            None => job.dir.join(".ase/worktree").join(job.changeset_worktree),
        };
        self.sh_in(&dir, script)
    }

    fn sh_in(&self, dir: &Path, script: &str) -> String {
        self.sh(&format!("cd '{}'; {script}", dir.display()))
    }

    /// Installs a hook in a Git directory.
    fn hook(&self, git_dir: &str, name: &str, script: &str) {
        self.program("hook", script);
        self.sh(&format!("mkdir -p {git_dir}/hooks; mv ../bin/hook {git_dir}/hooks/{name}"));
    }

    fn worktree_count(&self) -> usize {
        self.sh("git worktree list").lines().count()
    }

    /// The warnings and errors since the last call.
    fn complaints(&self) -> String {
        std::mem::take(&mut self.complaints.0.lock().unwrap())
    }
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// A task with keys such as `"Source=branch:main Kind=FIX"`.
fn task(id: &str, keys: &str) -> Task {
    let mut task = Task::new(id.parse().unwrap(), "# TASK: Do it\n");
    for (key, value) in keys.split_whitespace().filter_map(|pair| pair.split_once('=')) {
        task.header.set(key, value);
    }
    task
}

async fn reserved(workspace: &Workspace, task: &Task) -> Workdir {
    match workspace.reserve(&task.summary(UNIX_EPOCH)).await.unwrap() {
        Reserved::Free(workdir) => workdir,
        Reserved::Deferred { reason, .. } => panic!("{} waits for {reason}", task.id),
    }
}

/// What the task waits for, and whether that is a hold.
async fn deferral(workspace: &Workspace, task: &Task) -> (String, bool) {
    match workspace.reserve(&task.summary(UNIX_EPOCH)).await.unwrap() {
        Reserved::Free(_) => panic!("{} does not wait", task.id),
        Reserved::Deferred { reason, held } => (reason, held),
    }
}

#[track_caller]
fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in:\n{}", text.as_ref());
}
