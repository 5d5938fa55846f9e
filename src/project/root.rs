//! Finds the root of a project as `git rev-parse --show-toplevel` would, without the time that starting git takes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Environment;

/// The top of the working copy around a directory whose links are resolved.
pub(crate) fn git_top_level(dir: &Path, environment: &Environment) -> Option<PathBuf> {
    // What moves a working copy away from its `.git` is rare and intricate, so git itself is asked then.
    let redirections = ["GIT_DIR", "GIT_WORK_TREE", "GIT_CEILING_DIRECTORIES", "GIT_DISCOVERY_ACROSS_FILESYSTEM"];
    if redirections.iter().any(|variable| environment.get(variable).is_some()) {
        return ask_git(dir, environment);
    }
    let device = |dir: &Path| dir.metadata().ok().map(|dir| dir.dev());
    let start = device(dir);
    for candidate in dir.ancestors().take_while(|ancestor| device(ancestor) == start) {
        if let Some(repository) = repository_of(candidate) {
            let config = fs::read_to_string(repository.join("config")).unwrap_or_default().to_ascii_lowercase();
            let is_moved = config
                .lines()
                .filter_map(|line| line.split_once('='))
                .any(|(key, value)| key.trim() == "worktree" || (key.trim() == "bare" && value.trim() != "false"));
            return if is_moved { ask_git(dir, environment) } else { Some(candidate.to_owned()) };
        } else if is_repository(candidate) {
            return None;
        }
    }
    None
}

/// The nearest directory upwards that has `.ase`, the home directory excepted, or else `dir`.
pub(super) fn marked_ancestor<'a>(dir: &'a Path, environment: &Environment) -> &'a Path {
    let is_home =
        |dir: &Path| home(environment).and_then(|home| home.canonicalize().ok()).is_some_and(|home| home == dir);
    dir.ancestors().find(|ancestor| ancestor.join(".ase").is_dir() && !is_home(ancestor)).unwrap_or(dir)
}

pub(super) fn home(environment: &Environment) -> Option<PathBuf> {
    let of_account = || Some(nix::unistd::User::from_uid(nix::unistd::getuid()).ok()??.dir);
    environment.get("HOME").map(PathBuf::from).or_else(of_account)
}

/// The repository that `.git` is or, in a linked working copy or a submodule, names.
fn repository_of(dir: &Path) -> Option<PathBuf> {
    let mut repository = dir.join(".git");
    if repository.is_file() {
        repository =
            dir.join(fs::read_to_string(&repository).ok()?.strip_prefix("gitdir: ")?.trim_end_matches(['\r', '\n']));
    }
    is_repository(&repository).then_some(repository)
}

fn is_repository(dir: &Path) -> bool {
    let has = |name| dir.join(name).exists();
    has("HEAD") && ((has("objects") && has("refs")) || has("commondir"))
}

fn ask_git(dir: &Path, environment: &Environment) -> Option<PathBuf> {
    let mut git = Command::new(environment.find_program("git", dir)?);
    git.args(["rev-parse", "--show-toplevel"]).current_dir(dir).env_clear().envs(environment.iter());
    let output = git.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())?;
    Some(str::from_utf8(&output.stdout).ok()?.strip_suffix('\n')?.into())
}
