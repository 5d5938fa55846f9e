//! The Git steps after the tool has run: committing, publishing, and cleaning up.

use std::mem;
use std::path::Path;

use super::error::{Result, refuse};
use super::git::{head_ref, origin_ref};
use super::job::Site;
use super::plan::Plan;
use super::retire::Keep;
use crate::log::Log;
use crate::task::{Flow, Task};
use crate::text::collapse;

impl Site {
    pub(super) async fn finish(&mut self, task: &Task, log: &Log) -> Result<()> {
        match self.plan.clone() {
            Plan::Changeset { changeset: Flow::Branch(branch), .. } if self.options.commit => {
                self.commit(&branch, task, log).await?;
                self.publish(&branch, log).await
            }
            Plan::Target { changeset, target: Flow::Branch(target) } if self.clone.is_some() => {
                if self.git().tip(&target).await? != self.base {
                    self.publish(&target, log).await?;
                }
                if let Err(error) = self.unpublish(changeset.name(), &target, log).await {
                    log.warning(format!("the changeset branch \"{}\" stays on the origin: {error}", changeset.name()));
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn clean_up(&mut self, log: &Log) {
        self.repository.git.idle().await;
        if let Err(error) = self.rescue_unpublished(log).await {
            log.warning(format!("cannot rescue unpublished commits: {error}"));
        }
        for (path, keep) in mem::take(&mut self.added).into_iter().rev() {
            if let Err(error) = self.retire(&path, keep, log).await {
                log.warning(format!("cannot clean up the worktree {path:?}: {error}"));
            }
        }
    }

    async fn retire(&self, path: &Path, keep: Keep, log: &Log) -> Result<()> {
        let (turn, id) = (self.repository.turn().await?, self.layout.id.as_str());
        // A skill may have added worktrees of its own below the task's root in a clone.
        if path == self.layout.root {
            for nested in turn.worktrees().await?.iter().rev().filter(|other| other.lies_in(path)) {
                if !nested.is_present() || !turn.has_work(&nested.path).await {
                    turn.retire(&nested.path, id, Keep::InPlace, log).await?;
                }
            }
        }
        turn.retire(path, id, keep, log).await
    }

    async fn commit(&self, branch: &str, task: &Task, log: &Log) -> Result<()> {
        let git = self.repository.git.at(&self.changeset_dir);
        if git.branch().await?.as_deref() != Some(branch) {
            refuse!("nothing was committed, because {:?} has left the changeset branch \"{branch}\"", git.dir);
        }
        git.stage().await?;
        let head = match git.commit("HEAD").await? {
            Some(head) => head,
            None => git.empty_tree().await?,
        };
        if git.index_matches(&head).await? {
            log.warning(format!("no changes to commit on the changeset branch \"{branch}\""));
            return Ok(());
        }
        let kind = task.header.get("Kind").map(str::trim).filter(|kind| !kind.is_empty()).unwrap_or("CRAFTING");
        let message = collapse(&format!("{kind}: {} ({})", task.title(), task.id).replace(char::is_control, " "));
        git.command("commit --quiet --cleanup=whitespace --file=-").input(message).done().await?;
        log.info(format!("committed the changes on the branch \"{branch}\""));
        Ok(())
    }

    /// Pushes a branch of the clone, without force.
    async fn publish(&mut self, branch: &str, log: &Log) -> Result<()> {
        if self.clone.is_none() {
            return Ok(());
        }
        let turn = self.repository.turn().await?;
        // The task's root has files, which a pre-push hook may need, and the clone itself has none.
        let pushed = self.git().command("push --quiet origin").arg(format!("{0}:{0}", head_ref(branch))).done().await;
        drop(turn);
        if let Err(error) = pushed {
            self.rescue_unpublished(log).await?;
            refuse!("cannot publish the branch \"{branch}\": {error}");
        }
        log.info(format!("published the branch \"{branch}\""));
        Ok(())
    }

    /// Deletes the changeset branch on the origin if the tool deleted it here and the origin's target has its changes.
    async fn unpublish(&self, branch: &str, target: &str, log: &Log) -> Result<()> {
        let (Some(tip), git, target_ref) = (&self.integrated_tip, self.git(), origin_ref(target)) else {
            return Ok(());
        };
        if git.tip(branch).await?.is_some() {
            return Ok(());
        }
        // A squash or a rebase leaves no trace in the history, but merging the branch again then changes nothing.
        if !git.is_ancestor(tip, &target_ref).await? {
            let merged = git.command("merge-tree --write-tree --no-messages").args([&target_ref, tip]).answer().await?;
            let present = git.command("rev-parse --verify").arg(format!("{target_ref}^{{tree}}")).text().await?;
            if merged != Some(present) {
                refuse!("it has changes that the target branch \"{target}\" lacks or has in another form");
            }
        }
        let _turn = self.repository.turn().await?;
        // The lease keeps commits that someone has pushed in the meantime.
        let lease = format!("--force-with-lease={}:{tip}", head_ref(branch));
        git.command("push --quiet").args([&lease, "origin", &format!(":{}", head_ref(branch))]).done().await?;
        log.info(format!("deleted the changeset branch \"{branch}\" on the origin"));
        Ok(())
    }

    /// Saves the job's commits in a clone from the next job, which resets the branch to the origin's.
    async fn rescue_unpublished(&mut self, log: &Log) -> Result<()> {
        let repository = &self.repository;
        if let Some(branch) = self.plan.written_branch()
            && self.clone.is_some()
            && self.prepared
            && !self.rescued
            && let Some(tip) = repository.git.tip(branch).await?
            && repository.has_unpublished(&[&tip], &[]).await?
        {
            let what = format!("unpublished commits of the branch \"{branch}\"");
            repository.rescue(&tip, self.layout.id.as_str(), &what, log).await?;
            self.rescued = true;
        }
        Ok(())
    }
}
