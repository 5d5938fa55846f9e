//! The holds that a job needs, and why it may have to wait.

use std::path::Path;

use super::error::Result;
use super::lock::Lock;
use super::plan::{Layout, Plan, branch_of, name_of};
use super::repository::{Repository, Resource};
use crate::task::Flow;

/// The holds of one job.
#[derive(Default)]
pub(super) struct Holds {
    locks: Vec<Lock>,
    /// Whether the working copy at the root is among them.
    pub(super) has_root: bool,
}

/// What a task waits for.
pub(super) struct Deferral {
    pub(super) reason: String,
    pub(super) held: bool,
}

/// Takes all holds of a plan, or none.
pub(super) async fn take_holds(
    repository: &Repository,
    layout: &Layout,
    plan: &Plan,
    serial: bool,
) -> Result<Result<Holds, Deferral>> {
    let worktree = match plan {
        Plan::Source { source: Flow::Branch(_), check_out: true } | Plan::Target { target: Flow::Branch(_), .. } => {
            Some(layout.temporary())
        }
        Plan::Changeset { changeset: Flow::Worktree, .. } if !serial => Some(layout.task_worktree()),
        Plan::Changeset { changeset: Flow::Branch(branch), .. } => layout.branch_worktree(branch),
        Plan::Read { changeset: Flow::Attachment(kind) } => Some(layout.temporary_for(kind)),
        _ => None,
    };
    let mut wanted = Vec::new();
    if let Plan::Changeset { changeset, .. } | Plan::Target { changeset, .. } = plan {
        wanted
            .extend(branch_of(changeset).map(|name| (Resource::Branch(name), format!("changeset branch \"{name}\""))));
    }
    if let Plan::Target { changeset, target: target @ Flow::Branch(name) } = plan
        && target != changeset
    {
        wanted.push((Resource::Branch(name), format!("target branch \"{name}\"")));
    }
    wanted.extend(worktree.as_deref().map(|path| (Resource::Directory(path), describe(path))));

    let held = |what: &str| Ok(Err(Deferral { reason: format!("the {what} used by another task"), held: true }));
    let mut holds = Holds::default();
    for (resource, what) in wanted {
        let Some(lock) = repository.hold(resource)? else { return held(&what) };
        holds.locks.push(lock);
    }
    // This may run Git, so it comes last: many tasks can be waiting for one branch.
    holds.has_root = needs_root(repository, layout, plan, serial).await?;
    if holds.has_root {
        let Some(lock) = repository.hold(Resource::Directory(&layout.root))? else { return held("working copy") };
        holds.locks.push(lock);
    }
    let reason = match plan {
        Plan::Changeset { .. } if holds.has_root && repository.seems_dirty().await? => {
            Some("the working copy without uncommitted changes (e.g. of an earlier task)".to_owned())
        }
        Plan::Changeset { changeset: Flow::Worktree, .. } if !serial => {
            layout.rival().map(|rival| format!("the {} used by task \"{rival}\"", describe(&layout.task_worktree())))
        }
        _ => None,
    };
    Ok(reason.map_or(Ok(holds), |reason| Err(Deferral { reason, held: false })))
}

/// Whether the job uses the files of the working copy that all jobs share. In a clone each has a root of its own.
async fn needs_root(repository: &Repository, layout: &Layout, plan: &Plan, serial: bool) -> Result<bool> {
    let branches = match plan {
        _ if layout.root != repository.git.dir => return Ok(false),
        Plan::Changeset { changeset: Flow::Worktree, .. } => return Ok(serial),
        Plan::Target { target: Flow::Worktree, .. } => return Ok(true),
        Plan::Read { changeset: Flow::Worktree } | Plan::Target { changeset: Flow::Worktree, .. }
            if layout.context() == layout.root =>
        {
            return Ok(true);
        }
        Plan::Changeset { changeset: Flow::Branch(branch), .. } => vec![branch.as_str()],
        Plan::Target { .. } => plan.branches(),
        _ => return Ok(false),
    };
    Ok(repository.git.branch().await?.is_some_and(|current| branches.contains(&current.as_str())))
}

fn describe(worktree: &Path) -> String {
    format!("worktree \"{}\"", name_of(worktree))
}
