//! Ties relative values of `--repo` and `--tempdir` to the directory that they were given in.

use std::path::Path;

use super::Checkout;

impl Checkout {
    /// For Git, a colon before the first slash makes a URL or a `host:path`. Anything else is a path, but
    /// an empty value stays empty, to be refused.
    pub(crate) fn anchored_repo(dir: &Path, repo: &str) -> String {
        let is_remote = repo.split('/').next().is_some_and(|start| start.contains(':'));
        if is_remote || repo.trim().is_empty() {
            repo.to_owned()
        } else {
            dir.join(repo).to_string_lossy().into_owned()
        }
    }

    /// A `%` in `dir` is no placeholder.
    pub(crate) fn anchored_tempdir(dir: &Path, tempdir: &str) -> String {
        Path::new(&dir.to_string_lossy().replace('%', "%%")).join(tempdir).to_string_lossy().into_owned()
    }
}
