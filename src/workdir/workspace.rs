//! The repositories of one agent, checked at its start.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::clone::TemporaryClone;
use super::error::{Result, WorkdirError, refuse};
use super::git::{Git, without_redirections};
use super::job::{Reserved, Site, Workdir};
use super::plan::{Layout, Plan, worktrees_dir};
use super::repository::Repository;
use super::tempdir::Tempdir;
use super::{WorkdirKind, WorkspaceOptions};
use crate::hooks::Job;
use crate::project::root::git_top_level;
use crate::task::Summary;

/// Where the jobs of an agent work: the local working copy and, with `--repo`, a clone. Cheap to clone.
#[derive(Clone)]
pub struct Workspace {
    options: Arc<WorkspaceOptions>,
    root: Arc<Path>,
    local: Option<Arc<Repository>>,
    clone: Option<Arc<TemporaryClone>>,
}

impl Workspace {
    /// Checks the options, clears what crashed jobs have left, and clones `--repo`.
    pub async fn open(options: WorkspaceOptions) -> Result<Self> {
        check(&options)?;
        let (root, options) = (local_root(&options), Arc::new(options));
        let mut workspace = Self { root: root.as_path().into(), local: None, clone: None, options: options.clone() };
        if options.kind == WorkdirKind::Project {
            return Ok(workspace);
        }
        let git = Git::anywhere(&root, &options.environment, options.limit);
        match Repository::find(&git).await {
            Ok(local) => {
                workspace.root = local.git.dir.as_path().into();
                if let Err(error) = sweep(&local, &options).await {
                    options.log.warning(format!("cannot look for leftover worktrees: {error}"));
                }
                workspace.local = Some(Arc::new(local));
            }
            Err(_) if options.checkout.repo.is_some() => {}
            Err(error) => {
                let option = if options.checkout.cwd.is_some() { "cwd" } else { "workdir" };
                let problem = format!("the working directory \"{}\" needs Git in {root:?}: {error}", options.kind);
                return Err(WorkdirError::option(option, problem));
            }
        }
        if let Some(url) = &options.checkout.repo {
            workspace.clone = Some(Arc::new(TemporaryClone::create(url, &git, &options).await?));
        }
        Ok(workspace)
    }

    /// The places that a job would get if none of its branches were checked out. Nothing is run or changed.
    pub fn preview(options: &WorkspaceOptions, task: &Summary) -> Job {
        let plan = Plan::of(options, task).unwrap_or(Plan::Project);
        let root = match options.checkout.repo {
            Some(_) if plan.fits_clone() => TemporaryClone::task_root(&Tempdir::place(options), task.id.as_str()),
            _ => local_root(options),
        };
        Layout::new(root, &task.id, &options.role).preview(&plan, options.serial)
    }

    /// Takes the holds that a task needs, just before its claim.
    pub async fn reserve(&self, task: &Summary) -> Result<Reserved> {
        Workdir::reserve(self, task).await
    }

    /// Deletes the clone, unless it has work that exists nowhere else. Call it after the last job.
    pub async fn close(&self) {
        if let Some(clone) = &self.clone {
            clone.close(&self.options.log).await;
        }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// The task's place in the clone or the local working copy, or none if the kind does not use Git.
    pub(super) fn site(&self, task: &Summary) -> Result<Option<Box<Site>>> {
        let plan = Plan::of(&self.options, task)?;
        let clone = self.clone.as_ref().filter(|_| plan.fits_clone());
        let (repository, root) = match (clone, &self.local) {
            _ if plan == Plan::Project => return Ok(None),
            (Some(clone), _) => (&clone.repository, TemporaryClone::task_root(clone.path(), task.id.as_str())),
            (None, Some(local)) => (&**local, self.root.to_path_buf()),
            (None, None) => {
                refuse!("the task has the flow value \"worktree\", but {:?} is no Git working copy", self.root)
            }
        };
        let layout = Layout::new(root, &task.id, &self.options.role);
        Ok(Some(Box::new(Site::new(self.options.clone(), repository, clone.cloned(), plan, layout))))
    }
}

/// Refuses options that do not go together. Nothing is run or changed.
pub(crate) fn check(options: &WorkspaceOptions) -> Result<()> {
    const LOCAL_STORE: &str = "needs a task store outside of the working copy, not a local \"ase:<path>\" one";
    let fail = |option, problem: &str| Err(WorkdirError::option(option, problem));
    let (checkout, uses_git) = (&options.checkout, options.kind != WorkdirKind::Project);
    let cwd = checkout.cwd.as_ref().map(|cwd| options.root.join(cwd));
    match (cwd, checkout.repo.as_deref().filter(|_| uses_git)) {
        (Some(cwd), _) if !cwd.is_dir() => fail("cwd", &format!("{cwd:?} is no directory")),
        (Some(_), Some(_)) => fail("cwd", "not allowed together with \"--repo\""),
        (Some(_), _) if options.store_is_local => fail("cwd", LOCAL_STORE),
        (_, Some(_)) if options.store_is_local => fail("repo", LOCAL_STORE),
        (_, Some(url)) if url.trim().is_empty() => fail("repo", "must not be empty"),
        _ if uses_git && options.environment.find_program("git", &options.root).is_none() => {
            fail("workdir", &format!("\"{}\" needs the program \"git\", which is not in $PATH", options.kind))
        }
        _ => Ok(()),
    }
}

/// The project's root, or the top of the working copy around `--cwd`, or that directory if it is in none.
fn local_root(options: &WorkspaceOptions) -> PathBuf {
    let Some(cwd) = &options.checkout.cwd else { return options.root.clone() };
    let cwd = options.root.join(cwd);
    let cwd = cwd.canonicalize().unwrap_or(cwd);
    git_top_level(&cwd, &without_redirections(options.environment.clone())).unwrap_or(cwd)
}

async fn sweep(local: &Repository, options: &WorkspaceOptions) -> Result<()> {
    if worktrees_dir(&local.git.dir).exists() {
        local.turn().await?.sweep(&local.git.dir, None, &options.log).await?;
    }
    Ok(())
}
