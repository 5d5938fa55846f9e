//! A repository that jobs share: their holds, their turns at changing it, and the commits that must not get lost.

use std::fs::File;
use std::io::Write;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::{sleep, timeout};

use super::error::{At, Result, refuse};
use super::git::{Git, head_ref};
use super::lock::Lock;
use super::plan::worktrees_dir;
use crate::log::Log;

/// Refs of a clone to commits that the origin had at some time, whatever became of its branches since.
pub(super) const PUBLISHED: &str = "refs/ase/published";
/// How often a job looks whether another process has ended its turn. A blocking wait could not be cancelled.
const TURN_POLL: Duration = Duration::from_millis(20);
/// How long a working copy that was found dirty is taken to be so, unless its index changes.
const STAYS_DIRTY: Duration = Duration::from_secs(1);

/// The project's repository, or a clone.
#[derive(Clone)]
pub(super) struct Repository {
    /// Git in the working copy through which the repository was found.
    pub(super) git: Git,
    /// Our directory in the Git directory that all worktrees share.
    pub(super) private_dir: PathBuf,
    /// Where the holds are. The clones of one origin share it.
    pub(super) holds_dir: PathBuf,
    /// Where worktrees with work in them are moved when their place is needed.
    pub(super) preserved_dir: PathBuf,
    /// For a clone, the list of what was preserved, whose existence keeps the clone from being deleted.
    pub(super) preserved_list: Option<PathBuf>,
    queue: Arc<Mutex<()>>,
    /// The index of the working copy.
    index: PathBuf,
    /// The last finding that the working copy is dirty.
    dirty: Arc<Mutex<Option<Dirty>>>,
}

struct Dirty {
    found: Instant,
    /// The inode and the time that the index had.
    index: Option<(u64, SystemTime)>,
}

/// The right to list, add and remove worktrees, and to fetch and push. Git does not guard these against each other.
pub(super) struct Turn {
    repository: Repository,
    _lock: Lock,
    _queue: OwnedMutexGuard<()>,
}

/// What a job can hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Resource<'a> {
    Branch(&'a str),
    Directory(&'a Path),
}

impl Repository {
    /// The repository of the working copy that this Git runs in.
    pub(super) async fn find(git: &Git) -> Result<Self> {
        let (root, common_dir, index) = tokio::try_join!(
            git.command("rev-parse --show-toplevel").path(),
            git.command("rev-parse --path-format=absolute --git-common-dir").path(),
            git.index(),
        )?;
        Ok(Self { index, ..Self::new(git.at(&root), &common_dir) })
    }

    pub(super) fn new(git: Git, common_dir: &Path) -> Self {
        let private_dir = common_dir.join("ase");
        Self {
            holds_dir: private_dir.join("holds"),
            preserved_dir: worktrees_dir(&git.dir).join(".preserved"),
            preserved_list: None,
            queue: Arc::default(),
            index: common_dir.join("index"),
            dirty: Arc::default(),
            private_dir,
            git,
        }
    }

    pub(super) fn for_job(&self) -> Self {
        Self { git: self.git.for_job(), ..self.clone() }
    }

    /// Whether the working copy is dirty, or was a moment ago. All tasks that wait for it ask in a row, and one
    /// `git status` answers them. A commit, a stash or a checkout replaces the index, and so is seen at once.
    pub(super) async fn seems_dirty(&self) -> Result<bool> {
        let index = self.index.metadata().ok().and_then(|index| Some((index.ino(), index.modified().ok()?)));
        let mut dirty = self.dirty.lock().await;
        if !dirty.as_ref().is_some_and(|dirty| dirty.index == index && dirty.found.elapsed() < STAYS_DIRTY) {
            *dirty = (!self.git.is_clean().await?).then(|| Dirty { found: Instant::now(), index });
        }
        Ok(dirty.is_some())
    }

    /// Takes a hold, unless another job has it.
    pub(super) fn hold(&self, resource: Resource<'_>) -> Result<Option<Lock>> {
        // The two cannot clash: the path is absolute, and no branch begins with a slash.
        let name = match resource {
            Resource::Branch(name) => name.as_bytes(),
            Resource::Directory(path) => path.as_os_str().as_bytes(),
        };
        Lock::try_take(&self.holds_dir, name)
    }

    /// Waits for the turn, at most as long as one Git command may take.
    pub(super) async fn turn(&self) -> Result<Turn> {
        let wait = async {
            let queue = self.queue.clone().lock_owned().await;
            loop {
                if let Some(lock) = Lock::try_take(&self.private_dir, b"turn")? {
                    return Ok(Turn { repository: self.clone(), _lock: lock, _queue: queue });
                }
                sleep(TURN_POLL).await;
            }
        };
        let Ok(turn) = timeout(self.git.limit, wait).await else {
            refuse!("the repository {:?} stays busy with the Git commands of another job", self.git.dir);
        };
        turn
    }

    /// Whether these revisions lead to a commit that the origin never had, and that none of `others` leads to.
    pub(super) async fn has_unpublished(&self, revisions: &[&str], others: &[&str]) -> Result<bool> {
        let list = self.git.command("rev-list --max-count=1").args(revisions).args(["--not", "--remotes"]);
        Ok(!list.arg(format!("--glob={PUBLISHED}")).args(others).arg("--").text().await?.is_empty())
    }

    /// Gives a detached `HEAD` a branch if it would otherwise be the last trace of its commits.
    pub(super) async fn rescue_detached(&self, head: &str, name: &str, place: &Path, log: &Log) -> Result<()> {
        if self.has_unpublished(&[head], &["--branches", "--tags"]).await? {
            self.rescue(head, name, &format!("commits on the detached HEAD of {place:?}"), log).await?;
        }
        Ok(())
    }

    /// Puts commits on the branch `ase-agent-rescue/<name>`, or on a numbered one if that holds other commits.
    pub(super) async fn rescue(&self, commit: &str, name: &str, what: &str, log: &Log) -> Result<()> {
        let mut branch = format!("ase-agent-rescue/{name}");
        for number in 2.. {
            let old = self.git.tip(&branch).await?;
            if let Some(old) = &old
                && !self.git.is_ancestor(old, commit).await?
            {
                branch = format!("ase-agent-rescue/{name}.{number}");
                continue;
            }
            let update = self.git.command("update-ref").args([&head_ref(&branch), commit]);
            update.arg(old.unwrap_or_default()).done().await?;
            break;
        }
        self.report_preserved(&format!("{what} are preserved on the branch \"{branch}\" of {:?}", self.git.dir), log)
    }

    /// Says where work was left. In a clone that is an error, as nobody would look there, and goes on the list.
    pub(super) fn report_preserved(&self, message: &str, log: &Log) -> Result<()> {
        let Some(list) = &self.preserved_list else {
            log.warning(message);
            return Ok(());
        };
        log.error(message);
        File::options().create(true).append(true).open(list).and_then(|mut file| writeln!(file, "{message}")).at(list)
    }
}

impl Deref for Turn {
    type Target = Repository;

    fn deref(&self) -> &Repository {
        &self.repository
    }
}
