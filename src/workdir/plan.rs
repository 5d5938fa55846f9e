//! What a task's flow values mean for one kind of working directory, and the names of the places involved.

use std::fs;
use std::path::{Path, PathBuf};

use super::error::{At, Result, refuse};
use super::{WorkdirKind, WorkspaceOptions};
use crate::files::existing;
use crate::hooks::Job;
use crate::task::{Flow, FlowKey, InvalidFlow, Summary, TaskId};
use crate::text::safe_name;

/// The flow values that matter to a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Plan {
    Project,
    Source { source: Flow, check_out: bool },
    Changeset { source: Flow, changeset: Flow },
    Read { changeset: Flow },
    Target { changeset: Flow, target: Flow },
}

/// The places of one task below its root.
pub(super) struct Layout {
    pub(super) root: PathBuf,
    pub(super) id: TaskId,
    /// The id as the skills write it in the name of a worktree.
    pub(super) name: String,
    role: String,
}

impl Plan {
    pub(super) fn of(options: &WorkspaceOptions, task: &Summary) -> Result<Self, InvalidFlow> {
        let flow = |key| options.flows.resolve(task, key);
        Ok(match options.kind {
            WorkdirKind::Project => Self::Project,
            WorkdirKind::Source => Self::Source { source: flow(FlowKey::Source)?, check_out: options.wants_source_dir },
            WorkdirKind::Changeset => {
                Self::Changeset { source: flow(FlowKey::Source)?, changeset: flow(FlowKey::Changeset)? }
            }
            WorkdirKind::ChangesetRead => Self::Read { changeset: flow(FlowKey::Changeset)? },
            WorkdirKind::Target => {
                Self::Target { changeset: flow(FlowKey::Changeset)?, target: flow(FlowKey::Target)? }
            }
        })
    }

    fn flows(&self) -> Vec<&Flow> {
        match self {
            Self::Project => vec![&Flow::Worktree],
            Self::Source { source: only, .. } | Self::Read { changeset: only } => vec![only],
            Self::Changeset { source: other, changeset } | Self::Target { target: other, changeset } => {
                vec![other, changeset]
            }
        }
    }

    /// Whether the task can do without the files of the local working copy.
    pub(super) fn fits_clone(&self) -> bool {
        !self.flows().contains(&&Flow::Worktree)
    }

    /// The branches that the task names, a source or target before a changeset.
    pub(super) fn branches(&self) -> Vec<&str> {
        self.flows().into_iter().filter_map(branch_of).collect()
    }

    /// The branch that the job adds commits to.
    pub(super) fn written_branch(&self) -> Option<&str> {
        match self {
            Self::Changeset { changeset: written, .. } | Self::Target { target: written, .. } => branch_of(written),
            _ => None,
        }
    }
}

pub(super) fn branch_of(flow: &Flow) -> Option<&str> {
    matches!(flow, Flow::Branch(_)).then(|| flow.name())
}

impl Layout {
    pub(super) fn new(root: PathBuf, id: &TaskId, role: &str) -> Self {
        let role = role.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        Self { root, id: id.clone(), name: id.as_str().replace('#', "_"), role }
    }

    /// The worktree that a skill makes for the task.
    pub(super) fn task_worktree(&self) -> PathBuf {
        worktrees_dir(&self.root).join(&self.name)
    }

    /// The worktree of a changeset branch, unless the branch has no letter or digit to name it by.
    pub(super) fn branch_worktree(&self, branch: &str) -> Option<PathBuf> {
        Some(safe_name(branch)).filter(|name| !name.is_empty()).map(|name| worktrees_dir(&self.root).join(name))
    }

    /// The temporary worktree of a source or a target.
    pub(super) fn temporary(&self) -> PathBuf {
        temporaries_dir(&self.root).join(format!("{}-{}", self.name, self.role))
    }

    /// The temporary worktree in which an attached diff is applied.
    pub(super) fn temporary_for(&self, attachment: &str) -> PathBuf {
        temporaries_dir(&self.root).join(format!("{}-{attachment}-{}", self.name, self.role))
    }

    /// The worktree that holds a `worktree` changeset: the task's own if there is one, else the root.
    pub(super) fn context(&self) -> PathBuf {
        let own = self.task_worktree();
        if own.join(".git").exists() && self.rival().is_none() { own } else { self.root.clone() }
    }

    /// The other task that the worktree of this name was made for, as with `A#1` and `A_1`.
    pub(super) fn rival(&self) -> Option<String> {
        let owner = fs::read_to_string(self.owner_file()).ok()?;
        (owner != self.id.as_str() && self.task_worktree().exists()).then_some(owner)
    }

    /// Notes that the worktree of this name is this task's, if another id can have the same name.
    pub(super) fn own_name(&self) -> Result<()> {
        let file = self.owner_file();
        make_worktrees_dir(&self.root, &self.task_worktree())?;
        if !self.name.contains('_') {
            return Ok(());
        }
        // A write to the old file would follow a symbolic link out of the directory.
        existing(fs::remove_file(&file)).and_then(|_| fs::write(&file, self.id.as_str())).at(&file)
    }

    fn owner_file(&self) -> PathBuf {
        worktrees_dir(&self.root).join(format!(".{}.owner", self.name))
    }

    /// What `{changeset-worktree}` is for a worktree.
    pub(super) fn worktree_name(&self, path: &Path) -> String {
        if path == self.root { String::new() } else { name_of(path) }
    }

    /// The places of a job, given that none of the task's branches is checked out.
    pub(super) fn preview(&self, plan: &Plan, serial: bool) -> Job {
        let mut job = Job { dir: self.root.clone(), ..Job::default() };
        match plan {
            Plan::Source { source: Flow::Branch(_), check_out: true } => {
                job.source_dir = self.temporary();
                grant(&mut job, self.temporary());
            }
            Plan::Changeset { changeset: Flow::Worktree, .. } if !serial => job.changeset_worktree = self.name.clone(),
            Plan::Changeset { changeset: Flow::Branch(branch), .. } => job.changeset_worktree = safe_name(branch),
            Plan::Read { changeset: Flow::Worktree } => job.dir = self.context(),
            Plan::Read { changeset: Flow::Attachment(kind) } => job.dir = self.temporary_for(kind),
            Plan::Target { changeset, target } => {
                if *changeset == Flow::Worktree {
                    job.changeset_worktree = self.worktree_name(&self.context());
                    grant(&mut job, self.context());
                }
                if branch_of(target).is_some() {
                    grant(&mut job, self.temporary());
                }
            }
            _ => {}
        }
        job
    }
}

/// Gives the tool access to a directory that it does not have yet.
pub(super) fn grant(job: &mut Job, dir: PathBuf) {
    if dir != job.dir && !job.dirs.contains(&dir) {
        job.dirs.push(dir);
    }
}

pub(super) fn worktrees_dir(root: &Path) -> PathBuf {
    root.join(".ase/worktree")
}

fn temporaries_dir(root: &Path) -> PathBuf {
    worktrees_dir(root).join(".temp")
}

pub(super) fn is_temporary(worktree: &Path) -> bool {
    worktree.parent().is_some_and(|dir| dir.ends_with(temporaries_dir(Path::new(""))))
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Refuses a place below the root that a symbolic link or a file is in the way of. A repository can bring such links.
pub(super) fn check_place(root: &Path, place: &Path) -> Result<()> {
    for path in place.ancestors().take_while(|path| *path != root) {
        if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
            refuse!("{path:?} has to be a real directory, not a symbolic link or a file");
        }
    }
    Ok(())
}

/// Makes `.ase/worktree` ready for a worktree at this place, and hides its content from the root's `git add`.
pub(super) fn make_worktrees_dir(root: &Path, place: &Path) -> Result<()> {
    check_place(root, place)?;
    let dir = worktrees_dir(root);
    let ignore = dir.join(".gitignore");
    if ignore.symlink_metadata().is_err() {
        fs::create_dir_all(&dir).and_then(|()| fs::write(&ignore, "*\n")).at(&ignore)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_worktree_is_a_plain_name_in_its_directory(id in "[a1#][a1#_-]{0,6}", role in ".{1,8}", branch in "[a_./-]{1,8}") {
            let layout = Layout::new("/root".into(), &id.parse().unwrap(), &role);
            let temporaries = [layout.temporary(), layout.temporary_for("draft")].map(|path| (path, "/root/.ase/worktree/.temp"));
            let others = layout.branch_worktree(&branch).into_iter().chain([layout.task_worktree()]);
            for (path, parent) in others.map(|path| (path, "/root/.ase/worktree")).chain(temporaries) {
                prop_assert_eq!(path.parent(), Some(Path::new(parent)));
                prop_assert!(name_of(&path).chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
                prop_assert!(!name_of(&path).starts_with('-'));
            }
        }
    }
}
