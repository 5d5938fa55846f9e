//! The working directory of one job, from its reservation to its clean-up.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use super::clone::TemporaryClone;
use super::error::{Result, refuse};
use super::plan::{Layout, Plan};
use super::repository::Repository;
use super::reserve::{Deferral, Holds, take_holds};
use super::retire::Keep;
use super::snapshot::Snapshot;
use super::{Workspace, WorkspaceOptions};
use crate::hooks::Job;
use crate::log::Log;
use crate::task::{Summary, Task};

/// The answer to a reservation.
pub enum Reserved {
    /// The task can be claimed.
    Free(Workdir),
    /// The task has to wait.
    Deferred {
        /// What it waits for.
        reason: String,
        /// Whether another job has a hold, which ends by itself. Otherwise a person or a later phase has to act.
        held: bool,
    },
}

/// The working directory of one job. Its holds end when it is dropped.
///
/// Call [`prepare`](Self::prepare), run the tool, call [`snapshot`](Self::snapshot) and [`finish`](Self::finish), and
/// in any case [`clean_up`](Self::clean_up). The futures of the first three may be dropped at any point.
pub struct Workdir {
    workspace: Workspace,
    /// Absent if the job has no use for Git, or its task's flow values are of no use.
    site: Option<Box<Site>>,
}

/// A task's place in a repository, and what the job has done there so far.
pub(super) struct Site {
    pub(super) options: Arc<WorkspaceOptions>,
    pub(super) repository: Repository,
    /// The clone, if the task's root lies in it.
    pub(super) clone: Option<Arc<TemporaryClone>>,
    pub(super) plan: Plan,
    pub(super) layout: Layout,
    pub(super) holds: Holds,
    pub(super) job: Job,
    /// The worktrees to retire, the last one first. Each is noted before it is added, as that may be cut short.
    pub(super) added: Vec<(PathBuf, Keep)>,
    /// The worktree in which the changeset is written.
    pub(super) changeset_dir: PathBuf,
    /// The commit that the source or the target was at before the tool ran.
    pub(super) base: Option<String>,
    /// The tip on the origin of the changeset branch to integrate, if the clone had the branch before the tool ran.
    pub(super) integrated_tip: Option<String>,
    pub(super) prepared: bool,
    pub(super) rescued: bool,
}

impl Workdir {
    pub(super) async fn reserve(workspace: &Workspace, task: &Summary) -> Result<Reserved> {
        // A task that cannot be worked on is claimed all the same, so that its preparing can tell it why.
        let mut site = workspace.site(task).ok().flatten();
        if let Some(site) = &mut site
            && let Some(Deferral { reason, held }) = site.take_holds().await?
        {
            return Ok(Reserved::Deferred { reason, held });
        }
        Ok(Reserved::Free(Self { workspace: workspace.clone(), site }))
    }

    /// Checks out what the task's flow values ask for.
    pub async fn prepare(&mut self, task: &Task, log: &Log) -> Result<()> {
        let Some(mut fresh) = self.workspace.site(&task.summary(UNIX_EPOCH))? else { return Ok(()) };
        // The task may have been edited between its reservation and its claim.
        let site = match self.site.take().filter(|reserved| reserved.plan == fresh.plan) {
            Some(reserved) => reserved,
            None => match fresh.take_holds().await? {
                Some(deferral) => refuse!("the changed flow values of the task need {}", deferral.reason),
                None => fresh,
            },
        };
        self.site.insert(site).prepare(task, log).await
    }

    /// The places of the job. After a failed preparing in a clone, `dir` may be empty.
    pub fn job(&self) -> Job {
        match &self.site {
            Some(site) => site.job.clone(),
            None => Job { dir: self.workspace.root().to_owned(), ..Job::default() },
        }
    }

    /// What `--attach-changeset` stores, if anything. `partial` says that the job has not done all its work.
    pub async fn snapshot(&self, partial: bool) -> Result<Option<Snapshot>> {
        match &self.site {
            Some(site) if site.prepared => site.snapshot(partial).await,
            _ => Ok(None),
        }
    }

    /// Commits and publishes, whatever the tool's result. It does nothing after a failed preparing.
    pub async fn finish(&mut self, task: &Task, log: &Log) -> Result<()> {
        match &mut self.site {
            Some(site) if site.prepared => site.finish(task, log).await,
            _ => Ok(()),
        }
    }

    /// Removes the job's worktrees. Work that is in them, or was not published, is preserved, and the log says where.
    pub async fn clean_up(&mut self, log: &Log) {
        if let Some(site) = &mut self.site {
            site.clean_up(log).await;
        }
    }
}

impl Site {
    pub(super) fn new(
        options: Arc<WorkspaceOptions>,
        repository: &Repository,
        clone: Option<Arc<TemporaryClone>>,
        plan: Plan,
        layout: Layout,
    ) -> Self {
        let dir = if clone.is_some() { PathBuf::new() } else { layout.root.clone() };
        Self {
            options,
            repository: repository.for_job(),
            clone,
            plan,
            holds: Holds::default(),
            job: Job { dir, ..Job::default() },
            added: Vec::new(),
            changeset_dir: layout.root.clone(),
            layout,
            base: None,
            integrated_tip: None,
            prepared: false,
            rescued: false,
        }
    }

    async fn take_holds(&mut self) -> Result<Option<Deferral>> {
        let holds = take_holds(&self.repository, &self.layout, &self.plan, self.options.serial).await?;
        Ok(holds.map(|holds| self.holds = holds).err())
    }
}
