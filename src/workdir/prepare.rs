//! The Git steps before the tool runs.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::error::{Result, refuse};
use super::git::{Git, origin_ref};
use super::job::Site;
use super::patch;
use super::plan::{Plan, branch_of, check_place, grant, make_worktrees_dir, worktrees_dir};
use super::repository::Turn;
use super::retire::Keep;
use super::snapshot::DIFF;
use super::worktree::{Head, Worktree};
use crate::log::Log;
use crate::task::{Attachment, Flow, Task};

impl Site {
    pub(super) async fn prepare(&mut self, task: &Task, log: &Log) -> Result<()> {
        if let Some(clone) = self.clone.clone() {
            let root = self.layout.root.clone();
            if root.exists() {
                refuse!("the work of an earlier job on this task is still preserved in {root:?}");
            }
            let turn = self.repository.turn().await?;
            let start = clone.update(&turn, &self.plan.branches(), task.id.as_str(), log).await?;
            self.added.push((root.clone(), Keep::InPlace));
            turn.add(&root, &start, Head::Detached).await?;
            self.job.dir = root;
        }
        match self.plan.clone() {
            Plan::Source { source: Flow::Branch(branch), check_out: true } => {
                let (path, tip) = (self.layout.temporary(), self.source_tip(&branch).await?);
                self.add_detached(&path, &tip, log).await?;
                self.job.source_dir = path.clone();
                grant(&mut self.job, path);
            }
            Plan::Changeset { source, changeset } => {
                self.prepare_changeset(branch_of(&source), &changeset, log).await?
            }
            Plan::Read { changeset: Flow::Worktree } => {
                self.job.dir = self.context()?;
                // Several reviewers may read one worktree, and Git does not wait for the lock on its index.
                let turn = self.repository.turn().await?;
                turn.git.at(&self.job.dir).stage().await?;
            }
            Plan::Read { changeset: Flow::Attachment(kind) } => self.apply_attachment(task, &kind, log).await?,
            Plan::Target { changeset, target } => self.prepare_target(&changeset, &target, log).await?,
            Plan::Project | Plan::Source { .. } | Plan::Read { .. } => {}
        }
        self.prepared = true;
        Ok(())
    }

    /// Git in the task's root.
    pub(super) fn git(&self) -> Git {
        self.repository.git.at(&self.layout.root)
    }

    async fn prepare_changeset(&mut self, source: Option<&str>, changeset: &Flow, log: &Log) -> Result<()> {
        if self.options.snapshot_kind.is_some() {
            // The source of a stacked task is gone once that has been integrated.
            self.base = match source {
                Some(branch) if let Ok(tip) = self.source_tip(branch).await => Some(tip),
                _ => self.git().commit("HEAD").await?,
            };
        }
        match changeset {
            Flow::Worktree if self.options.serial => {
                self.require_clean(&self.layout.root).await?;
                if let Some(branch) = source {
                    self.switch_root(branch, log).await?;
                }
            }
            Flow::Worktree => {
                self.layout.own_name()?;
                self.changeset_dir = self.layout.task_worktree();
            }
            Flow::Branch(branch) => self.changeset_dir = self.check_out_changeset(branch, source, log).await?,
            Flow::Attachment(_) => {}
        }
        self.job.changeset_worktree = self.layout.worktree_name(&self.changeset_dir);
        Ok(())
    }

    async fn switch_root(&self, branch: &str, log: &Log) -> Result<()> {
        let git = self.git();
        let current = git.branch().await?;
        if current.as_deref() == Some(branch) {
            return Ok(());
        }
        self.source_tip(branch).await?;
        let turn = self.repository.turn().await?;
        if current.is_none()
            && let Some(head) = git.commit("HEAD").await?
        {
            turn.rescue_detached(&head, self.layout.id.as_str(), &git.dir, log).await?;
        }
        // By default Git overwrites an ignored file, such as `.env`, that the other branch tracks.
        git.command("switch --quiet --no-overwrite-ignore --").arg(branch).done().await?;
        log.info(format!("switched the working copy to the source branch \"{branch}\""));
        Ok(())
    }

    async fn check_out_changeset(&mut self, branch: &str, source: Option<&str>, log: &Log) -> Result<PathBuf> {
        let (turn, root) = (self.repository.turn().await?, self.layout.root.clone());
        let own = self.layout.branch_worktree(branch);
        if let Some(path) = self.worktree_of(branch, &turn.sweep(&root, own.as_deref(), log).await?).await? {
            if path != root && path.parent() != Some(&worktrees_dir(&root)) {
                refuse!("the changeset branch \"{branch}\" is checked out in {path:?}, outside of .ase/worktree");
            }
            self.require_clean(&path).await?;
            return Ok(path);
        }
        let Some(path) = own else {
            refuse!("the changeset branch \"{branch}\" needs a letter or digit to name its worktree by");
        };
        make_worktrees_dir(&root, &path)?;
        if path.exists() {
            refuse!("{path:?} exists, but does not have the changeset branch \"{branch}\" checked out");
        }
        let (commit, head) = match (turn.git.tip(branch).await?, source) {
            (Some(tip), _) => (tip, Head::Branch(branch)),
            (None, Some(source)) => (self.source_tip(source).await?, Head::NewBranch(branch)),
            (None, None) => (self.head().await?, Head::NewBranch(branch)),
        };
        self.added.push((path.clone(), Keep::Untouched));
        turn.add(&path, &commit, head).await?;
        log.info(format!("checked out the changeset branch \"{branch}\" in {path:?}"));
        Ok(path)
    }

    async fn apply_attachment(&mut self, task: &Task, kind: &str, log: &Log) -> Result<()> {
        static BASE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?i)\bbase\s+([0-9a-f]{4,64})\b").expect("a valid pattern"));
        let is_wanted = |found: &&Attachment| {
            found.has_mime(DIFF) && found.parameter("kind").is_some_and(|own| own.eq_ignore_ascii_case(kind))
        };
        let Some(attachment) = task.attachments.iter().rfind(is_wanted) else {
            refuse!("the task has no {DIFF} attachment of the kind \"{kind}\"");
        };
        let Some(diff) = attachment.data().filter(|data| !data.trim().is_empty()) else {
            refuse!("the attachment \"{kind}\" has no inline data");
        };
        let base = match attachment.get("Desc").and_then(|description| BASE.captures(description)) {
            Some(found) => match self.git().commit(&found[1]).await? {
                Some(commit) => commit,
                None => refuse!("the base commit {} of the attachment \"{kind}\" is not in the repository", &found[1]),
            },
            None => self.head().await?,
        };
        let path = self.layout.temporary_for(kind);
        self.add_detached(&path, &base, log).await?;
        if let Err(error) = patch::apply(&self.repository.git.at(&path), diff).await {
            refuse!("the attachment \"{kind}\" does not apply to the commit {base}: {error}");
        }
        self.job.dir = path;
        Ok(())
    }

    async fn prepare_target(&mut self, changeset: &Flow, target: &Flow, log: &Log) -> Result<()> {
        let turn = self.repository.turn().await?;
        // A crashed job of this task may have left the target checked out, and our own hold hides that from the sweep.
        let temporary = self.layout.temporary();
        if branch_of(target).is_some() {
            self.clear_temporary(&turn, &temporary, log).await?;
        }
        let worktrees = turn.sweep(&self.layout.root, None, log).await?;
        match changeset {
            Flow::Worktree => {
                let context = self.context()?;
                self.job.changeset_worktree = self.layout.worktree_name(&context);
                grant(&mut self.job, context);
            }
            Flow::Branch(branch) => {
                if let Some(path) = self.worktree_of(branch, &worktrees).await? {
                    grant(&mut self.job, path);
                }
                if self.clone.is_some() && changeset != target && turn.git.tip(branch).await?.is_some() {
                    self.integrated_tip = turn.git.commit(&origin_ref(branch)).await?;
                }
            }
            Flow::Attachment(_) => {}
        }
        let Flow::Branch(branch) = target else {
            self.base = self.git().commit("HEAD").await?;
            return Ok(());
        };
        self.base = turn.git.tip(branch).await?;
        let path = match (self.worktree_of(branch, &worktrees).await?, self.base.clone()) {
            (Some(path), _) => path,
            (None, Some(tip)) => {
                self.added.push((temporary.clone(), Keep::Aside));
                turn.add(&temporary, &tip, Head::Branch(branch)).await?;
                temporary
            }
            (None, None) => refuse!("the target branch \"{branch}\" does not exist"),
        };
        grant(&mut self.job, path);
        Ok(())
    }

    async fn add_detached(&mut self, path: &Path, commit: &str, log: &Log) -> Result<()> {
        let turn = self.repository.turn().await?;
        self.clear_temporary(&turn, path, log).await?;
        self.added.push((path.to_owned(), Keep::Aside));
        turn.add(path, commit, Head::Detached).await
    }

    /// Frees the place of a temporary worktree of what a crash may have left there.
    async fn clear_temporary(&self, turn: &Turn, path: &Path, log: &Log) -> Result<()> {
        make_worktrees_dir(&self.layout.root, path)?;
        turn.retire(path, self.layout.id.as_str(), Keep::Aside, log).await
    }

    /// Where a branch is checked out.
    async fn worktree_of(&self, branch: &str, worktrees: &[Worktree]) -> Result<Option<PathBuf>> {
        // The root is asked itself, because Git lists that of a submodule under the path of its Git directory.
        if self.git().branch().await?.as_deref() == Some(branch) {
            if !self.holds.has_root && self.clone.is_none() {
                refuse!("the working copy was switched to the branch \"{branch}\" while the task was claimed");
            }
            return Ok(Some(self.layout.root.clone()));
        }
        let found = worktrees.iter().find(|worktree| worktree.branch.as_deref() == Some(branch));
        if let Some(Worktree { path, .. }) = found.filter(|worktree| worktree.start().is_some()) {
            refuse!("the branch \"{branch}\" is checked out in {path:?}, which belongs to another job");
        }
        Ok(found.map(|worktree| worktree.path.clone()))
    }

    fn context(&self) -> Result<PathBuf> {
        let context = self.layout.context();
        check_place(&self.layout.root, &context)?;
        Ok(context)
    }

    async fn require_clean(&self, path: &Path) -> Result<()> {
        if !self.repository.git.at(path).is_clean().await? {
            refuse!("{path:?} has uncommitted changes: commit or remove them before a task works there");
        }
        Ok(())
    }

    /// The tip of a source branch, which may so far be known from the origin only.
    async fn source_tip(&self, branch: &str) -> Result<String> {
        match self.git().tip(branch).await? {
            Some(tip) => Ok(tip),
            None if let Some(tip) = self.git().commit(&origin_ref(branch)).await? => Ok(tip),
            None => refuse!("the source branch \"{branch}\" does not exist or has no commit"),
        }
    }

    async fn head(&self) -> Result<String> {
        let Some(head) = self.git().commit("HEAD").await? else {
            refuse!("the repository {:?} has no commit to start a worktree from", self.layout.root);
        };
        Ok(head)
    }
}
