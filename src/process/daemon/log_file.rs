//! The log of a background process: keeping it bounded, and reading it while it grows.
//!
//! A full log is renamed to `<log>.1`. Several processes may append to one log, and a rename loses none of their lines.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A log larger than this is cut to [`START_LINES`] when its process starts.
const START_BYTES: u64 = 1 << 20;
const START_LINES: usize = 2000;
/// A log larger than this is set aside by the next process that writes to it.
const RUNNING_BYTES: u64 = 4 << 20;

/// Reads what is appended to a log, across renames and truncations.
pub(crate) struct Follower {
    path: PathBuf,
    file: File,
    /// The beginning of a line whose end has not been written yet.
    partial: Vec<u8>,
}

/// Opens a log for a process that is about to start.
pub(crate) fn open_for_start(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    if fs::metadata(path).is_ok_and(|metadata| metadata.len() > START_BYTES) {
        fs::write(path, last_lines(path, 0, START_LINES)?)?;
        // There would be a gap between it and what is left.
        let _ = fs::remove_file(older(path));
    }
    append_to(path)
}

/// Points the output of this process, which goes to the log at `path`, to a new file if the present one is full.
pub(crate) fn keep_bounded(path: &Path) -> io::Result<()> {
    let output = nix::sys::stat::fstat(io::stdout())?;
    if output.st_size.cast_unsigned() <= RUNNING_BYTES && output.st_nlink > 0 {
        return Ok(());
    }
    // Of the processes that find it full, only the first may rename it.
    let full = append_to(path)?;
    full.lock()?;
    if fs::metadata(path).is_ok_and(|metadata| metadata.len() > RUNNING_BYTES) {
        fs::rename(path, older(path))?;
    }
    let file = append_to(path)?;
    nix::unistd::dup2_stdout(&file)?;
    nix::unistd::dup2_stderr(&file)?;
    Ok(())
}

/// The last lines that are not empty, of what a log holds from the byte `offset` on.
pub(crate) fn last_lines(path: &Path, offset: u64, count: usize) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    // A writer keeps a log near its limit, so more than this is of an older program and not worth the memory.
    let earliest = file.metadata()?.len().saturating_sub(2 * RUNNING_BYTES);
    file.seek(SeekFrom::Start(offset.max(earliest)))?;
    let mut text = Vec::new();
    file.read_to_end(&mut text)?;
    Ok(tail(&text, count))
}

/// The lines of a log that are not empty, all or only the last, and a follower for those to come.
pub(crate) fn read(path: &Path, count: Option<usize>) -> io::Result<(Vec<u8>, Follower)> {
    let mut file = File::open(path)?;
    let mut text = fs::read(older(path)).unwrap_or_default();
    file.read_to_end(&mut text)?;
    Ok((tail(&text, count.unwrap_or(usize::MAX)), Follower { path: path.to_owned(), file, partial: Vec::new() }))
}

impl Follower {
    /// The whole lines that were written since the last call.
    pub(crate) fn new_lines(&mut self) -> io::Result<Vec<u8>> {
        let open = self.file.metadata()?;
        if open.len() < self.file.stream_position()? {
            // It was cut, and what it kept has been shown.
            self.file.seek(SeekFrom::End(0))?;
        }
        let successor = File::open(&self.path).ok();
        self.file.read_to_end(&mut self.partial)?;
        if let Some(successor) = successor
            && successor.metadata()?.ino() != open.ino()
        {
            self.file = successor;
            self.file.read_to_end(&mut self.partial)?;
        }
        let whole = memchr::memrchr(b'\n', &self.partial).map_or(0, |position| position + 1);
        Ok(self.partial.drain(..whole).collect())
    }
}

fn tail(text: &[u8], count: usize) -> Vec<u8> {
    let lines = text.rsplit(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let lines: Vec<_> = lines.take(count).flat_map(|line| [b"\n", line]).collect();
    lines.into_iter().rev().collect::<Vec<_>>().concat()
}

fn append_to(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(path)
}

fn older(path: &Path) -> PathBuf {
    path.with_added_extension("1")
}
