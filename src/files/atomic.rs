//! Replaces a file so that readers, and a machine that loses power, see either all of the old or all of the new.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::{existing, parent};

/// Who may read a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Those who could before, or those whom the umask allows.
    Usual,
    /// Its owner alone.
    Private,
}

/// Writes a file and its missing parents, atomically and durably. A symbolic link is written through.
pub(crate) fn write_atomically(path: &Path, content: &[u8], access: Access) -> io::Result<()> {
    sync_directory(&Draft::write(path, content, access)?.publish()?)
}

/// Makes the renames and removals in a directory durable.
pub(crate) fn sync_directory(dir: &Path) -> io::Result<()> {
    match File::open(dir)?.sync_all() {
        // Some network file systems cannot do this, and need not.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}

/// The new content of a file, on the disk beside it. Dropping it removes it.
pub(crate) struct Draft {
    file: TempPath,
    target: PathBuf,
}

impl Draft {
    /// What the name of a draft begins with. A process that is killed can leave one behind.
    pub(crate) const PREFIX: &str = ".ase-draft-";

    /// Does the slow part of the write, which needs no lock.
    pub(crate) fn write(path: &Path, content: &[u8], access: Access) -> io::Result<Self> {
        let (mut target, mut old) = (path.to_owned(), existing(path.symlink_metadata())?);
        if old.as_ref().is_some_and(fs::Metadata::is_symlink) {
            target = existing(path.canonicalize())?.unwrap_or(target);
            old = existing(target.metadata())?;
        }
        let dir = parent(&target);
        if old.is_none() {
            fs::create_dir_all(dir)?;
        }
        let mode = match access {
            Access::Usual => old.as_ref().map_or(0o666, |old| old.mode() & 0o777),
            Access::Private => 0o600,
        };
        let mut builder = tempfile::Builder::new();
        let (mut file, path) =
            builder.prefix(Self::PREFIX).permissions(Permissions::from_mode(mode)).tempfile_in(dir)?.into_parts();
        if let Some(old) = old {
            let new = file.metadata()?;
            if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
                // Only root can give a file away, but a member of its group can keep that.
                let _ =
                    fchown(&file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&file, None, Some(old.gid())));
            }
            if new.mode() & 0o777 != mode {
                file.set_permissions(Permissions::from_mode(mode))?;
            }
        }
        file.write_all(content)?;
        file.sync_all()?;
        Ok(Self { file: path, target })
    }

    /// Puts the draft in the file's place. Returns the directory that [`sync_directory`] must then make durable.
    pub(crate) fn publish(self) -> io::Result<PathBuf> {
        self.file.persist(&self.target)?;
        Ok(parent(&self.target).to_owned())
    }
}
