//! Listing and adding the worktrees of a repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::error::Result;
use super::repository::Turn;

/// The reason with which a job locks the worktrees it adds, followed by their first commit. It tells ours, which are
/// leftovers once no job holds them, from those of people and other programs.
const IN_USE: &str = "used by an ase agent, made at ";

/// A worktree as Git has it on record. Its directory may be gone.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Worktree {
    pub(super) path: PathBuf,
    /// Absent before the first commit.
    pub(super) head: Option<String>,
    pub(super) branch: Option<String>,
    /// The reason of its lock.
    pub(super) lock: Option<String>,
}

/// What a new worktree has checked out.
pub(super) enum Head<'a> {
    Detached,
    Branch(&'a str),
    NewBranch(&'a str),
}

impl Worktree {
    /// The commit that it began at, if a job added it and has not given it up.
    pub(super) fn start(&self) -> Option<&str> {
        self.lock.as_deref()?.strip_prefix(IN_USE)
    }

    pub(super) fn lies_in(&self, dir: &Path) -> bool {
        self.path != dir && self.path.starts_with(dir)
    }

    /// Whether its directory is there and still linked to the repository.
    pub(super) fn is_present(&self) -> bool {
        self.path.join(".git").exists()
    }
}

impl Turn {
    /// All worktrees, the main one first.
    pub(super) async fn worktrees(&self) -> Result<Vec<Worktree>> {
        Ok(parse(&self.git.command("worktree list --porcelain -z").run().await?))
    }

    /// Adds a job's worktree at a commit.
    pub(super) async fn add(&self, path: &Path, commit: &str, head: Head<'_>) -> Result<()> {
        let add = self.git.command("worktree add --quiet --lock --reason").arg(format!("{IN_USE}{commit}"));
        let (add, what) = match head {
            Head::Detached => (add.arg("--detach"), commit),
            Head::Branch(branch) => (add, branch),
            Head::NewBranch(branch) => (add.args(["-b", branch]), commit),
        };
        add.arg("--").arg(path).arg(what).done().await
    }
}

fn parse(listing: &[u8]) -> Vec<Worktree> {
    let mut worktrees: Vec<Worktree> = Vec::new();
    for field in listing.split(|byte| *byte == 0) {
        let mut parts = field.splitn(2, |byte| *byte == b' ');
        let (label, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let text = String::from_utf8_lossy(value);
        match (label, worktrees.last_mut()) {
            (b"worktree", _) => {
                worktrees.push(Worktree { path: OsStr::from_bytes(value).into(), ..Default::default() })
            }
            (b"HEAD", Some(last)) if text.contains(|digit| digit != '0') => last.head = Some(text.into()),
            (b"branch", Some(last)) => last.branch = text.strip_prefix("refs/heads/").map(str::to_owned),
            (b"locked", Some(last)) => last.lock = Some(text.into()),
            _ => {}
        }
    }
    worktrees
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_path_and_reason_survive_the_listing(
            path in prop::collection::vec(1u8.., 1..40),
            reason in "[^\0]{0,20}",
            branch in "[a-z/]{1,9}",
        ) {
            let rest = format!("\0HEAD 0000\0branch refs/heads/{branch}\0locked {reason}\0\0worktree /b\0HEAD 0a\0detached\0\0");
            let listing = [b"worktree ", &path[..], rest.as_bytes()].concat();
            let first = Worktree { path: OsStr::from_bytes(&path).into(), head: None, branch: Some(branch), lock: Some(reason) };
            let second = Worktree { path: "/b".into(), head: Some("0a".into()), ..Default::default() };
            prop_assert_eq!(parse(&listing), [first, second]);
        }
    }
}
