//! The only place that removes worktrees, and so the one that decides what counts as work.

use std::fs;
use std::path::{Path, PathBuf};

use super::error::{At, Result};
use super::git::{Changes, Git};
use super::patch::APPLIED;
use super::plan::{is_temporary, make_worktrees_dir, name_of, worktrees_dir};
use super::repository::{Resource, Turn};
use super::worktree::Worktree;
use crate::log::Log;

/// What becomes of a worktree that has work in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    /// It stays as it is, for a person to go on in.
    Untouched,
    /// It stays, but frees its branch.
    InPlace,
    /// It frees its branch and its place.
    Aside,
}

/// The first of `path`, `path.2`, `path.3` and so on that does not exist.
pub(super) fn unused(path: &Path) -> PathBuf {
    let numbered = (2..).map(|number| path.with_added_extension(number.to_string()));
    std::iter::once(path.to_owned()).chain(numbered).find(|path| !path.exists()).unwrap_or_default()
}

impl Turn {
    /// Removes what is at the place of a worktree, or preserves it and says so. `name` names a rescue branch.
    pub(super) async fn retire(&self, path: &Path, name: &str, keep: Keep, log: &Log) -> Result<()> {
        let worktrees = self.worktrees().await?;
        let worktree = worktrees.iter().find(|worktree| worktree.path == path);
        if let Some(worktree) = worktree.filter(|worktree| worktree.is_present()) {
            // Ignored files go with a worktree, and `.ase/worktree` is ignored.
            let nests = worktrees.iter().any(|other| other.lies_in(path));
            if nests || self.has_work(path).await {
                return self.preserve(worktree, keep, log).await;
            }
        } else if fs::remove_dir(path).is_err() && path.exists() {
            // Git knows nothing of these files, so nothing proves that they exist elsewhere.
            let place = if keep == Keep::Aside { self.place_aside(path)? } else { path.to_owned() };
            fs::rename(path, &place).at(path)?;
            self.report_preserved(&format!("the files of {path:?} are preserved in {place:?}"), log)?;
            if place == path {
                return Ok(());
            }
        }
        let Some(worktree) = worktree else { return Ok(()) };
        if let (Some(head), None) = (&worktree.head, &worktree.branch)
            && worktree.start() != Some(head)
        {
            leave_rebase(&self.git.at(path)).await;
            self.rescue_detached(head, name, path, log).await?;
        }
        // Unlike `git worktree prune`, this leaves the user's worktrees on unmounted disks alone.
        self.git.command("worktree remove --force --force --").arg(path).done().await
    }

    /// Retires the worktrees that dead jobs left, and those below the root whose directory was deleted. Returns the
    /// others. `held` is a place that the caller holds and has not used yet.
    pub(super) async fn sweep(&self, root: &Path, held: Option<&Path>, log: &Log) -> Result<Vec<Worktree>> {
        // The jobs of a local repository may have other roots. In a clone, those are never left over.
        let (ours, is_local) = (worktrees_dir(root), self.preserved_list.is_none());
        let (worktrees, mut changed) = (self.worktrees().await?, false);
        for worktree in worktrees.iter().filter(|found| found.lies_in(&ours) || is_local && found.start().is_some()) {
            let path = worktree.path.as_path();
            let _hold = match worktree.start() {
                Some(_) if held == Some(path) => None,
                Some(_) if let Some(hold) = self.hold(Resource::Directory(path))? => Some(hold),
                None if worktree.lock.is_none() && !path.exists() => None,
                _ => continue,
            };
            let keep = if is_temporary(path) { Keep::Aside } else { Keep::Untouched };
            if let Err(error) = self.retire(path, &name_of(path), keep, log).await {
                log.warning(format!("cannot clear the leftover worktree {path:?}: {error}"));
            }
            changed = true;
        }
        if changed { self.worktrees().await } else { Ok(worktrees) }
    }

    /// Whether removing the worktree would lose more than ignored files. If Git cannot tell, it would.
    pub(super) async fn has_work(&self, path: &Path) -> bool {
        let git = self.git.at(path);
        let unchanged = match git.changes(&[]).await {
            Ok(Changes::None) => true,
            Ok(Changes::Staged) => matches!(git.index_matches(APPLIED).await, Ok(true)),
            Ok(Changes::Unstaged) | Err(_) => false,
        };
        !unchanged || has_inner_work(&git).await.unwrap_or(true)
    }

    async fn preserve(&self, worktree: &Worktree, keep: Keep, log: &Log) -> Result<()> {
        let (path, git) = (&worktree.path, self.git.at(&worktree.path));
        // Changes in `.ase` are never committed. They must not keep the branch from being merged and deleted.
        let only_ase = keep == Keep::Untouched
            && matches!(
                (git.is_clean().await, git.changes(&[]).await),
                (Ok(true), Ok(Changes::Staged | Changes::Unstaged))
            );
        let keep = if only_ase { Keep::Aside } else { keep };
        if keep != Keep::Untouched {
            leave_rebase(&git).await;
            if let (Some(head), Some(_)) = (&worktree.head, &worktree.branch) {
                git.command("update-ref --no-deref HEAD").arg(head).done().await?;
            }
        }
        let mut place = path.clone();
        if keep == Keep::Aside {
            place = self.place_aside(path)?;
            self.move_worktrees(path, &place).await?;
        }
        self.report_preserved(&format!("uncommitted changes are preserved in the worktree {place:?}"), log)?;
        if worktree.start().is_some() {
            self.git.command("worktree unlock --").arg(&place).done().await?;
        }
        Ok(())
    }

    /// Moves a directory with the worktrees in it. `git worktree move` refuses submodules and ignores nested ones.
    pub(super) async fn move_worktrees(&self, from: &Path, to: &Path) -> Result<()> {
        let worktrees = self.worktrees().await?;
        let moved = |path: &Path| path.strip_prefix(from).ok().map(|rest| to.join(rest));
        let linked = worktrees.iter().skip(1).filter(|worktree| worktree.is_present());
        let linked: Vec<_> = linked.filter_map(|worktree| moved(&worktree.path)).collect();
        fs::rename(from, to).at(from)?;
        let git = self.git.at(&moved(&self.git.dir).unwrap_or_else(|| self.git.dir.clone()));
        git.command("worktree repair").args(linked).done().await
    }

    fn place_aside(&self, path: &Path) -> Result<PathBuf> {
        let place = unused(&self.preserved_dir.join(name_of(path)));
        if self.preserved_list.is_none() {
            make_worktrees_dir(&self.git.dir, &place)?;
        }
        fs::create_dir_all(&self.preserved_dir).at(&self.preserved_dir)?;
        Ok(place)
    }
}

/// Whether a repository inside the worktree, which would be deleted with it, has what exists nowhere else.
async fn has_inner_work(git: &Git) -> Result<bool> {
    for path in git.inner_repositories().await? {
        let link = path.join(".git");
        if !link.exists() {
            continue;
        }
        // Of a repository that a tool has made in a folder, a commit records the hash and none of the files.
        if link.is_dir() {
            return Ok(true);
        }
        // A submodule is often pinned to a tag that is on no branch.
        let (submodule, unpushed) = (git.at(&path), "rev-list --max-count=1 --all --not --remotes --tags");
        if !submodule.command(unpushed).text().await?.is_empty() || Box::pin(has_inner_work(&submodule)).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Ends a rebase without touching a file, which frees its branch and moves its autostash to the stash.
async fn leave_rebase(git: &Git) {
    // It fails if there is none.
    let _ = git.command("rebase --quit").done().await;
}
