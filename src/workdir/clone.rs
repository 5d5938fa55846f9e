//! The temporary clone of `--repo`: making it, keeping it current, and deleting it unless it has work.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::WorkspaceOptions;
use super::error::{Result, WorkdirError, refuse};
use super::git::{Git, head_ref, hide_credentials, origin_ref};
use super::lock::digest;
use super::repository::{PUBLISHED, Repository, Turn};
use super::retire::unused;
use super::tempdir::{PRESERVED, Tempdir, WORK};
use crate::log::Log;

/// A clone that has no files of its own. Each task gets a worktree of it as its root.
pub(super) struct TemporaryClone {
    pub(super) repository: Repository,
    tempdir: Tempdir,
    default_branch: Option<String>,
}

impl TemporaryClone {
    pub(super) async fn create(url: &str, git: &Git, options: &WorkspaceOptions) -> Result<Self> {
        let tempdir = async {
            for abandoned in Tempdir::abandoned(options)? {
                if let Err(error) = Self::within(abandoned, git).clear_abandoned(options).await {
                    options.log.warning(format!("cannot clear the temporary directory of an earlier run: {error}"));
                }
            }
            Tempdir::create(options)
        };
        let tempdir = tempdir.await.map_err(|error| WorkdirError::option("tempdir", error))?;
        let (mut clone, shown) = (Self::within(tempdir, git), hide_credentials(url));
        // However the origin is spelled, the jobs of all its clones have to meet in one place.
        let origin = options.root.join(url).canonicalize().unwrap_or_else(|_| shown.as_ref().into());
        let origin = digest(origin.to_string_lossy().trim_end_matches('/').trim_end_matches(".git").as_bytes());
        clone.repository.holds_dir = options.state_dir.join("holds").join(origin);
        if let Err(error) = clone.fill(url, git).await {
            return Err(WorkdirError::option("repo", format!("cannot clone \"{shown}\": {error}")));
        }
        clone.tempdir.provisional = false;
        options.log.info(format!("cloned \"{shown}\" into {:?}", clone.repository.git.dir));
        Ok(clone)
    }

    fn within(tempdir: Tempdir, git: &Git) -> Self {
        let dir = tempdir.path.join("clone");
        let mut repository = Repository::new(git.at(&dir), &dir.join(".git"));
        repository.preserved_dir = tempdir.path.join("preserved");
        repository.preserved_list = Some(tempdir.path.join(PRESERVED));
        Self { repository, tempdir, default_branch: None }
    }

    async fn fill(&mut self, url: &str, outside: &Git) -> Result<()> {
        let git = &self.repository.git;
        // Maintenance in the background would write to the clone while that is deleted.
        let clone = outside.command("clone --quiet --no-checkout --origin=origin --config=gc.autoDetach=false");
        // Git keeps no record of which tags are the origin's, and a tag can be all that holds a tool's commit.
        let clone = clone.arg(format!("--config=remote.origin.fetch=+refs/tags/*:{PUBLISHED}/tags/*"));
        clone.args(["--config=maintenance.autoDetach=false", "--", url]).arg(&git.dir).done().await?;
        self.default_branch = git.branch().await?;
        // On a branch that never gets a commit, the clone leaves all real ones to the tasks.
        git.command("symbolic-ref HEAD refs/heads/ase-agent-clone").done().await
    }

    /// The root of a task below a temporary directory.
    pub(super) fn task_root(tempdir: &Path, id: &str) -> PathBuf {
        tempdir.join(WORK).join(id)
    }

    pub(super) fn path(&self) -> &Path {
        &self.tempdir.path
    }

    /// Fetches, and sets the default branch and these to the origin's. Returns the commit for the task's root.
    pub(super) async fn update(&self, turn: &Turn, branches: &[&str], id: &str, log: &Log) -> Result<String> {
        let git = &turn.git;
        // Once the origin has deleted or rewritten a branch, nothing else shows that our copy of it was published.
        let before = refs(git).await?;
        let copied = before.keys().filter_map(|name| before.get(&origin_ref(name.strip_prefix("refs/heads/")?)));
        let copied: IndexSet<_> = copied.collect();
        let marks: String = copied.iter().map(|tip| format!("update {PUBLISHED}/{tip} {tip}\n")).collect();
        git.command("update-ref --stdin").input(marks).done().await?;
        git.command("fetch --quiet --prune --no-prune-tags origin").done().await?;

        let (tips, worktrees) = (refs(git).await?, turn.worktrees().await?);
        let branches: IndexSet<_> =
            self.default_branch.as_deref().into_iter().chain(branches.iter().copied()).collect();
        for branch in &branches {
            let name = head_ref(branch);
            let (ours, theirs) = (tips.get(&name), tips.get(&origin_ref(branch)));
            if ours == theirs || worktrees.iter().any(|worktree| worktree.branch.as_deref() == Some(branch)) {
                continue;
            }
            if let Some(ours) = ours {
                // A branch that the origin never had goes on where it was.
                if theirs.is_none() && turn.has_unpublished(&[ours], &[]).await? {
                    continue;
                }
                if turn.has_unpublished(&[ours], &["--branches=ase-agent-rescue"]).await? {
                    turn.rescue(ours, id, &format!("unpublished commits of the branch \"{branch}\""), log).await?;
                }
            }
            let update = match theirs {
                Some(theirs) => git.command("update-ref").args([&name, theirs]),
                None => git.command("update-ref -d").arg(&name),
            };
            update.arg(ours.map_or("", String::as_str)).done().await?;
        }
        let Some(start) = branches.iter().find_map(|branch| tips.get(&origin_ref(branch))) else {
            refuse!("the repository of \"--repo\" has no commit on its default branch or on a branch of the task");
        };
        Ok(start.clone())
    }

    /// Deletes the clone, unless it has work.
    pub(super) async fn close(&self, log: &Log) {
        if self.has_work(log).await {
            report_kept(self.path(), log);
        } else if let Err(error) = self.tempdir.delete() {
            log.warning(format!("cannot delete the temporary directory: {error}"));
        }
    }

    async fn clear_abandoned(self, options: &WorkspaceOptions) -> Result<()> {
        let log = &options.log;
        if !self.has_work(log).await {
            return self.tempdir.delete();
        }
        let mut place = self.path().to_owned();
        if options.checkout.tempdir.is_some() {
            // The agent needs its place back, and must not stay down after a crash.
            place = unused(&place.with_added_extension("crashed"));
            self.repository.turn().await?.move_worktrees(self.path(), &place).await?;
        }
        report_kept(&place, log);
        Ok(())
    }

    /// Whether anything was preserved, or ought to be, in which case it is put on the list.
    async fn has_work(&self, log: &Log) -> bool {
        if self.path().join(PRESERVED).exists() {
            return true;
        }
        let found = self.find_work().await.unwrap_or_else(|error| Some(format!("the clone may have work: {error}")));
        let Some(found) = found else { return false };
        if let Err(error) = self.repository.report_preserved(&found, log) {
            log.warning(error.to_string());
        }
        true
    }

    async fn find_work(&self) -> Result<Option<String>> {
        if !self.path().join(WORK).exists() {
            return Ok(None);
        }
        let turn = self.repository.turn().await?;
        let worktrees = turn.worktrees().await?;
        for worktree in worktrees.iter().skip(1).filter(|worktree| worktree.path.exists()) {
            if turn.has_work(&worktree.path).await {
                let path = worktree.path.strip_prefix(self.path()).unwrap_or(&worktree.path);
                return Ok(Some(format!("the worktree {path:?} of the temporary directory has uncommitted changes")));
            }
        }
        // These are the branches, tags, notes and the stash, and the `HEAD` of each worktree.
        let unpublished = turn.has_unpublished(&["--all"], &[]).await?;
        Ok(unpublished.then(|| "the clone has commits or stashes that the origin lacks".to_owned()))
    }
}

fn report_kept(place: &Path, log: &Log) {
    log.error(format!("the temporary directory {place:?} is kept for the work in it: see {:?}", place.join(PRESERVED)));
}

/// The commits of all local branches and of those of the origin, by their full names.
async fn refs(git: &Git) -> Result<HashMap<String, String>> {
    let listing = git.command("for-each-ref --format=%(objectname):%(refname) refs/heads refs/remotes").text().await?;
    let pairs = listing.lines().filter_map(|line| line.split_once(':'));
    Ok(pairs.map(|(commit, name)| (name.to_owned(), commit.to_owned())).collect())
}
