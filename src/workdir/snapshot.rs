//! The diff of a changeset that `--attach-changeset` stores in the task.

use std::fs::{self, File};
use std::io::ErrorKind;

use super::error::{At, Result};
use super::git::{Command, Git, WITHOUT_ASE};
use super::job::Site;
use super::plan::Plan;
use crate::task::{Attachment, Flow, Task};

/// The MIME type of changesets.
pub(super) const DIFF: &str = "text/x-diff";

/// A change to the snapshot of a task.
#[derive(Clone, Debug)]
pub struct Snapshot {
    kind: String,
    /// Absent if an earlier snapshot has become obsolete.
    attachment: Option<Attachment>,
}

impl Snapshot {
    /// Puts the snapshot in the place of the first earlier one, whose `Created` it keeps, and drops the others.
    pub fn apply(&self, task: &mut Task) {
        let mut new = self.attachment.clone();
        task.attachments.retain_mut(|old| {
            if !old.is(DIFF, &self.kind) {
                return true;
            }
            let Some(mut new) = new.take() else { return false };
            if let Some(created) = old.get("Created") {
                new.set("Created", created);
            }
            *old = new;
            true
        });
        task.attachments.extend(new);
    }
}

impl Site {
    pub(super) async fn snapshot(&self, partial: bool) -> Result<Option<Snapshot>> {
        let Some(kind) = self.options.snapshot_kind.clone() else { return Ok(None) };
        let taken = match &self.plan {
            Plan::Changeset { changeset: Flow::Attachment(name), .. } => {
                return Ok((!name.eq_ignore_ascii_case(&kind)).then_some(Snapshot { kind, attachment: None }));
            }
            Plan::Changeset { .. } => self.diff_of_files(partial).await?,
            Plan::Target { changeset: Flow::Worktree | Flow::Branch(_), target } if !partial => {
                self.diff_of_target(target).await?
            }
            _ => None,
        };
        Ok(taken.filter(|(_, diff)| !diff.is_empty()).map(|(description, diff)| {
            let attachment = Attachment::new(DIFF, &kind, Some(&description), String::from_utf8_lossy(&diff));
            Snapshot { kind, attachment: Some(attachment) }
        }))
    }

    /// The description and the diff from the fork point to the files, untracked ones included.
    async fn diff_of_files(&self, partial: bool) -> Result<Option<(String, Vec<u8>)>> {
        if !self.changeset_dir.join(".git").exists() {
            return Ok(None);
        }
        let git = self.repository.git.at(&self.changeset_dir);
        let base = self.fork_point(&git, git.commit("HEAD").await?.as_deref()).await?;

        let private_dir = &self.repository.private_dir;
        let scratch =
            fs::create_dir_all(private_dir).and_then(|()| tempfile::tempdir_in(private_dir)).at(private_dir)?;
        let copy = scratch.path().join("index");
        let index = git.index().await?;
        // Git reads the files that are as new as the index again, so a copy with a later time would hide changes.
        let copied = fs::metadata(&index).and_then(|metadata| {
            fs::copy(&index, &copy)?;
            File::open(&copy)?.set_modified(metadata.modified()?)
        });
        copied.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }).at(&index)?;
        let git = git.with_index(&copy);
        git.stage().await?;
        let diff = patch(git.command("diff-index --cached"), &[&base]).await?;
        Ok(Some((format!("base {base}{}", if partial { ", partial" } else { "" }), diff)))
    }

    /// The description and the diff of what the integration added to the target.
    async fn diff_of_target(&self, target: &Flow) -> Result<Option<(String, Vec<u8>)>> {
        let git = self.git();
        let tip = match target {
            Flow::Branch(branch) => git.tip(branch).await?,
            _ if git.branch().await?.is_some() => git.commit("HEAD").await?,
            _ => None,
        };
        let Some(tip) = tip.filter(|tip| Some(tip) != self.base.as_ref()) else { return Ok(None) };
        if let Some(old) = &self.base
            && git.command("diff-tree --quiet").args([old, &tip]).arg("--").answer().await?.is_some()
        {
            return Ok(None);
        }
        let base = self.fork_point(&git, Some(&tip)).await?;
        let diff = patch(git.command("diff-tree -r"), &[&base, &tip]).await?;
        Ok(Some((format!("base {base}, merged {tip}"), diff)))
    }

    /// Where a commit forked from the base. In a repository that had no commit, that is the empty tree.
    async fn fork_point(&self, git: &Git, commit: Option<&str>) -> Result<String> {
        let Some(base) = &self.base else { return git.empty_tree().await };
        let common = git.command("merge-base").args([base, commit.unwrap_or(base)]).answer().await?;
        Ok(common.unwrap_or_else(|| base.clone()))
    }
}

/// Runs one of Git's plumbing diffs, which read none of the user's diff settings but those fixed here.
async fn patch(diff: Command, revisions: &[&str]) -> Result<Vec<u8>> {
    let settings = ["-c", "core.quotePath=false", "-c", "core.abbrev=auto", "-c", "diff.suppressBlankEmpty=false"];
    let options = ["--patch", "--find-renames", "-l1000", "--indent-heuristic", "--no-ext-diff", "--no-textconv"];
    diff.before(settings).args(options).args(revisions).args(WITHOUT_ASE).run().await
}
