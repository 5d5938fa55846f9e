//! Runs the `git` program, and answers questions about one working copy from its machine formats.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::error::{Result, WorkdirError, refuse};
use crate::Environment;
use crate::process::{Exit, Output, Process};
use crate::text::shorten;

/// Variables that point Git at another repository, or change what a path or a diff means. Git sets some of them for
/// its hooks, so an agent that a hook starts inherits them.
const REDIRECTIONS: [&str; 16] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_DIFF_OPTS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];
/// How much of Git's complaint an error keeps.
const COMPLAINT_LENGTH: usize = 4000;

/// The paths of the project's own files.
pub(super) const WITHOUT_ASE: &[&str] = &["--", ":(exclude).ase"];

/// Git in one directory, which is the top of a working copy unless it was made by [`Git::anywhere`].
#[derive(Clone)]
pub(super) struct Git {
    pub(super) dir: PathBuf,
    pub(super) limit: Duration,
    environment: Environment,
    at_top: bool,
    running: TaskTracker,
}

/// One Git command.
pub(super) struct Command {
    git: Git,
    name: &'static str,
    args: Vec<OsString>,
    input: Option<Vec<u8>>,
}

/// What differs from `HEAD` in a working copy. Ignored files do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Changes {
    None,
    /// The index, and the files agree with it.
    Staged,
    Unstaged,
}

/// The text without the user, password and query of the URLs in it.
pub(super) fn hide_credentials(text: &str) -> Cow<'_, str> {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"://(?:\S*@)?([^\s?]*)(?:\?[^\s'"]*)?"#).expect("a valid pattern"));
    URL.replace_all(text, "://$1")
}

/// The environment, less what would send Git elsewhere than to its current directory.
pub(super) fn without_redirections(environment: Environment) -> Environment {
    REDIRECTIONS.into_iter().fold(environment, Environment::without)
}

/// The full name of a branch, which no tag, file or option can be taken for.
pub(super) fn head_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// The full name of what is known of a branch of the origin.
pub(super) fn origin_ref(branch: &str) -> String {
    format!("refs/remotes/origin/{branch}")
}

impl Git {
    /// Git in a directory that need not be a working copy.
    pub(super) fn anywhere(dir: &Path, environment: &Environment, limit: Duration) -> Self {
        // The locale stays: no message is parsed, and the user's hooks may depend on it.
        let environment = without_redirections(environment.clone()).with("GIT_TERMINAL_PROMPT", "0");
        Self { dir: dir.to_owned(), limit, environment, at_top: false, running: TaskTracker::new() }
    }

    /// Git at the top of a working copy.
    pub(super) fn at(&self, dir: &Path) -> Self {
        Self { dir: dir.to_owned(), at_top: true, ..self.clone() }
    }

    /// The same with another index than the working copy's.
    pub(super) fn with_index(&self, index: &Path) -> Self {
        Self { environment: self.environment.clone().with("GIT_INDEX_FILE", index), ..self.clone() }
    }

    /// The same, with a count of running commands of its own.
    pub(super) fn for_job(&self) -> Self {
        Self { running: TaskTracker::new(), ..self.clone() }
    }

    /// Waits for the end of the commands whose futures were dropped.
    pub(super) async fn idle(&self) {
        self.running.close();
        self.running.wait().await;
    }

    /// A subcommand with its fixed options, which are split at spaces.
    pub(super) fn command(&self, words: &'static str) -> Command {
        let name = words.split(' ').next().unwrap_or_default();
        Command { git: self.clone(), name, args: words.split(' ').map(Into::into).collect(), input: None }
    }

    /// The commit that a full ref name, a hash or `HEAD` stands for.
    pub(super) async fn commit(&self, revision: &str) -> Result<Option<String>> {
        self.command("rev-parse --quiet --verify").arg(format!("{revision}^{{commit}}")).answer().await
    }

    /// The tip of a local branch.
    pub(super) async fn tip(&self, branch: &str) -> Result<Option<String>> {
        self.commit(&head_ref(branch)).await
    }

    /// The branch that is checked out, even if it has no commit yet.
    pub(super) async fn branch(&self) -> Result<Option<String>> {
        let name = self.command("symbolic-ref --quiet HEAD").answer().await?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    pub(super) async fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(self.command("merge-base --is-ancestor").args([older, newer]).answer().await?.is_some())
    }

    pub(super) async fn index(&self) -> Result<PathBuf> {
        self.command("rev-parse --path-format=absolute --git-path index").path().await
    }

    pub(super) async fn empty_tree(&self) -> Result<String> {
        self.command("hash-object -t tree --stdin").text().await
    }

    /// Whether the index holds exactly this tree.
    pub(super) async fn index_matches(&self, tree: &str) -> Result<bool> {
        let compare = self.command("diff-index --cached --quiet --ignore-submodules=none");
        Ok(compare.args([tree, "--"]).answer().await?.is_some())
    }

    /// What has changed among these paths, or among all if there are none.
    pub(super) async fn changes(&self, paths: &[&str]) -> Result<Changes> {
        let status =
            self.command("status --porcelain -z --no-renames --untracked-files=normal --ignore-submodules=none");
        // A status that refreshes the index would make a person's own Git command fail on the lock.
        let entries = status.before(["--no-optional-locks"]).args(paths).run().await?;
        let of_files = entries.split(|byte| *byte == 0).filter_map(|entry| entry.get(1));
        let changes = of_files.map(|state| if *state == b' ' { Changes::Staged } else { Changes::Unstaged });
        Ok(changes.max().unwrap_or(Changes::None))
    }

    /// The places for which the index has a commit of another repository, whether or not they are submodules.
    pub(super) async fn inner_repositories(&self) -> Result<Vec<PathBuf>> {
        let entries = self.command("ls-files --stage -z").run().await?;
        let links = entries.split(|byte| *byte == 0).filter(|entry| entry.starts_with(b"160000 "));
        let paths = links.filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1));
        Ok(paths.map(|path| self.dir.join(OsStr::from_bytes(path))).collect())
    }

    /// Whether nothing outside `.ase` has changed.
    pub(super) async fn is_clean(&self) -> Result<bool> {
        Ok(self.changes(WITHOUT_ASE).await? == Changes::None)
    }

    /// Stages everything outside `.ase`.
    pub(super) async fn stage(&self) -> Result<()> {
        // `git add` fails on a plain path that is ignored, even one that it is told to exclude. A pattern is safe.
        self.command("add --all -- . :(exclude,glob)[.]ase :(exclude,glob)[.]ase/**").done().await
    }
}

impl Command {
    pub(super) fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub(super) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Adds options of Git itself, which precede the subcommand.
    pub(super) fn before<const N: usize>(mut self, options: [&str; N]) -> Self {
        self.args.splice(..0, options.map(Into::into));
        self
    }

    pub(super) fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// The output of a command that has to succeed.
    pub(super) async fn run(self) -> Result<Vec<u8>> {
        Ok(self.output(&[0]).await?.stdout)
    }

    pub(super) async fn done(self) -> Result<()> {
        self.run().await.map(drop)
    }

    /// The output as trimmed text.
    pub(super) async fn text(self) -> Result<String> {
        Ok(trimmed(&self.run().await?))
    }

    /// The output as one path.
    pub(super) async fn path(self) -> Result<PathBuf> {
        let mut bytes = self.run().await?;
        bytes.pop_if(|byte| *byte == b'\n');
        Ok(OsString::from_vec(bytes).into())
    }

    /// The output of a command that says no with the status 1.
    pub(super) async fn answer(self) -> Result<Option<String>> {
        let output = self.output(&[0, 1]).await?;
        Ok(output.exit.is_success().then(|| trimmed(&output.stdout)))
    }

    async fn output(self, accepted: &[i32]) -> Result<Output> {
        let Self { git, name, args, input } = self;
        // Git would go up to the working copy around a worktree that has lost its link, and act on that.
        if git.at_top && !git.dir.join(".git").exists() {
            refuse!("{:?} is no Git working copy", git.dir);
        }
        let cancel = CancellationToken::new();
        let mut process = Process::new("git", &git.dir, &git.environment).args(args).limit(git.limit);
        if let Some(input) = input {
            process = process.input(input);
        }
        // In a task of its own, a command whose future is dropped gets SIGTERM, on which Git removes its lock files.
        let running = git.running.spawn(process.cancelled_by(&cancel).output());
        let _cancel_on_drop = cancel.drop_guard();
        let failed = |reason| WorkdirError::Git { command: name, reason };
        let output = running.await.map_err(|error| failed(error.to_string()))?;
        if matches!(output.exit, Exit::Code(code) if accepted.contains(&code)) {
            return Ok(output);
        }
        let complaint = trimmed(&strip_ansi_escapes::strip(&output.stderr));
        Err(failed(match shorten(&hide_credentials(&complaint), COMPLAINT_LENGTH) {
            complaint if complaint.is_empty() => output.exit.to_string(),
            complaint => format!("{}: {complaint}", output.exit),
        }))
    }
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.trim_ascii()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_hidden() {
        for (text, shown) in [
            ("https://me:secret@host/a.git", "https://host/a.git"),
            ("cannot access 'https://token@host/a.git/': 403", "cannot access 'https://host/a.git/': 403"),
            ("https://me:s/e@c?ret@host/a", "https://host/a"),
            ("at 'https://host/a?token=secret': no", "at 'https://host/a': no"),
            ("git@host:a.git", "git@host:a.git"),
        ] {
            assert_eq!(hide_credentials(text), shown);
        }
    }
}
