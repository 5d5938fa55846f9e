//! The temporary directory of an agent with `--repo`, and what dead agents have left of theirs.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, geteuid};

use super::WorkspaceOptions;
use super::error::{At, Result, refuse};
use super::lock::try_lock;
use super::plan::name_of;

/// Holds the id of the process that uses the directory. Ours also lock it.
const OWNER: &str = ".owner";
/// Lists the work that keeps the directory from being deleted.
pub(super) const PRESERVED: &str = ".preserved";
/// Holds the roots of the tasks. Until it exists no job has run, so there is nothing to lose.
pub(super) const WORK: &str = "work";
const PRIVATE: u32 = 0o700;

/// A temporary directory that this process owns.
pub(super) struct Tempdir {
    pub(super) path: PathBuf,
    owner: File,
    /// Whether the directory around it was made for it.
    made_parent: bool,
    /// Whether it is deleted on drop, as it is until the clone in it is complete.
    pub(super) provisional: bool,
}

impl Tempdir {
    /// Where the directory goes. Without `--tempdir`, random letters follow.
    pub(super) fn place(options: &WorkspaceOptions) -> PathBuf {
        match &options.checkout.tempdir {
            Some(pattern) => options.root.join(expand(pattern)).join(&options.agent_name),
            None => {
                let system = options.root.join(options.environment.get("TMPDIR").unwrap_or("/tmp"));
                system.join(format!("ase-agent-{}-", options.agent_name))
            }
        }
    }

    /// Takes over the directories that dead processes of this agent have left.
    pub(super) fn abandoned(options: &WorkspaceOptions) -> Result<Vec<Self>> {
        let place = Self::place(options);
        let parent = place.parent().unwrap_or(&place);
        if options.checkout.tempdir.is_none() {
            let (prefix, entries) = (name_of(&place), fs::read_dir(parent).into_iter().flatten().flatten());
            let paths = entries.map(|entry| entry.path()).filter(|path| name_of(path).starts_with(&prefix));
            return Ok(paths.filter_map(|path| Self::take_over(&path).ok()).collect());
        }
        if parent.symlink_metadata().is_ok() {
            require_own(parent)?;
        }
        if place.symlink_metadata().is_err() || fs::remove_dir(&place).is_ok() {
            return Ok(Vec::new());
        }
        if place.join(PRESERVED).exists() {
            refuse!("{place:?} has preserved work: save what {:?} lists, then delete it", place.join(PRESERVED));
        }
        Ok(vec![Self::take_over(&place)?])
    }

    pub(super) fn create(options: &WorkspaceOptions) -> Result<Self> {
        let place = Self::place(options);
        let parent = place.parent().unwrap_or(&place);
        let made_parent = !parent.exists();
        DirBuilder::new().mode(PRIVATE).recursive(true).create(parent).at(parent)?;
        let path = if options.checkout.tempdir.is_some() {
            require_own(parent)?;
            DirBuilder::new().mode(PRIVATE).create(&place).at(&place)?;
            place
        } else {
            let (prefix, private) = (name_of(&place), PermissionsExt::from_mode(PRIVATE));
            tempfile::Builder::new().prefix(&prefix).permissions(private).tempdir_in(parent).at(parent)?.keep()
        };
        let mut owner = File::create_new(path.join(OWNER)).at(&path)?;
        owner.lock().and_then(|()| writeln!(owner, "{}", std::process::id())).at(&path)?;
        Ok(Self { path: path.canonicalize().at(&path)?, owner, made_parent, provisional: true })
    }

    fn take_over(path: &Path) -> Result<Self> {
        require_own(path)?;
        let mut owner = File::open(path.join(OWNER)).ok();
        let text = owner.as_mut().and_then(|owner| io::read_to_string(owner).ok());
        let pid = text.and_then(|text| text.trim().parse::<i32>().ok()).filter(|pid| *pid > 0);
        let (Some(owner), Some(pid)) = (owner, pid) else {
            refuse!("{path:?} exists and is not the temporary directory of an agent");
        };
        // @rse/ase takes no lock, so the id counts too. In a container, a new process gets the id of the dead one.
        let is_alive = pid.cast_unsigned() != std::process::id() && kill(Pid::from_raw(pid), None) != Err(Errno::ESRCH);
        if is_alive || !try_lock(&owner).at(path)? {
            refuse!("{path:?} is used by the process {pid}");
        }
        Ok(Self { path: path.canonicalize().at(path)?, owner, made_parent: false, provisional: false })
    }

    /// Deletes the directory with all that is in it.
    pub(super) fn delete(&self) -> Result<()> {
        // The owner's file goes last, so that the next start recognises what an interrupted deletion has left.
        for name in [WORK, "clone", ""] {
            match fs::remove_dir_all(self.path.join(name)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error).at(&self.path),
                _ => {}
            }
        }
        if self.made_parent
            && let Some(parent) = self.path.parent()
        {
            // It fails while other agents have their directories there.
            let _ = fs::remove_dir(parent);
        }
        Ok(())
    }
}

impl Drop for Tempdir {
    fn drop(&mut self) {
        if self.provisional {
            let _ = self.delete();
        }
        let _ = self.owner.unlock();
    }
}

fn require_own(path: &Path) -> Result<()> {
    let metadata = path.symlink_metadata().at(path)?;
    if !metadata.is_dir() || metadata.uid() != geteuid().as_raw() {
        refuse!("{path:?} has to be a directory of the current user, and no symbolic link");
    }
    Ok(())
}

fn expand(pattern: &str) -> String {
    static HASH: LazyLock<String> = LazyLock::new(|| format!("{:08x}", rand::random::<u32>()));
    let pid = std::process::id().to_string();
    pattern.split("%%").map(|part| part.replace("%p", &pid).replace("%h", &HASH)).collect::<Vec<_>>().join("%")
}
