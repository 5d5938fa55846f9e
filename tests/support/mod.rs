//! A sealed project in which tests run the real binary: its own `HOME` and `PATH`, and nothing else inherited.

pub mod daemons;
#[cfg(feature = "postgres")]
pub mod postgres;

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use ase_host::Environment;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// The system programs that tests may call. No agent CLI of the machine is ever on their `PATH`.
const PROGRAMS: &str = "sh bash cat echo printf env sleep true false touch mkdir rm mv cp ls head tail grep sed tr wc \
                        sort seq yes date pwd test kill ps git basename dirname chmod cut uname";

pub struct Sandbox {
    _guard: tempfile::TempDir,
    /// Holds `project`, `home`, `bin` and `tmp`.
    pub base: PathBuf,
    /// The project, where commands run.
    pub root: PathBuf,
    pub home: PathBuf,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A command in the background, killed on drop. Both its outputs go to one file.
pub struct Running {
    child: Child,
    log: PathBuf,
}

impl Sandbox {
    /// A project with an empty `.ase`, under the `solo` model.
    pub fn new() -> Self {
        let guard = tempfile::tempdir().unwrap();
        let base = guard.path().canonicalize().unwrap();
        for folder in ["project/.ase", "home", "bin", "tmp"] {
            fs::create_dir_all(base.join(folder)).unwrap();
        }
        for program in PROGRAMS.split_whitespace() {
            if let Ok(path) = which::which(program) {
                symlink(path, base.join("bin").join(program)).unwrap();
            }
        }
        symlink(env!("CARGO_BIN_EXE_ase"), base.join("bin/ase")).unwrap();
        let sandbox = Self { _guard: guard, root: base.join("project"), home: base.join("home"), base };
        sandbox.write(
            "../home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );
        sandbox
    }

    /// A project under this lifecycle model.
    pub fn with_lifecycle(model: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write(".ase/config.yaml", format!("project:\n    task:\n        lifecycle: {model}\n"));
        sandbox
    }

    pub fn environment(&self) -> Environment {
        let paths = [("HOME", self.home.clone()), ("PATH", self.base.join("bin")), ("TMPDIR", self.base.join("tmp"))];
        paths.into_iter().collect::<Environment>().with("GIT_CONFIG_NOSYSTEM", "1")
    }

    /// Writes a file, relative to the project, in one step.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let draft =
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o644)).tempfile_in(&self.base).unwrap();
        fs::write(&draft, content).unwrap();
        draft.persist(&path).unwrap();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.root.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.root.join(path).exists()
    }

    /// Puts a shell script on the `PATH`.
    pub fn program(&self, name: &str, script: &str) {
        // A child copies it: a file that this process has open for writing while another test forks cannot be run.
        let draft = self.write("../program.draft", format!("#!/bin/sh\n{script}\n"));
        self.sh(&format!("rm -f ../bin/{name}; cp '{}' ../bin/{name}; chmod 755 ../bin/{name}", draft.display()));
    }

    /// Writes a task titled `Work on <id>`. `keys` are header lines, such as `"Status: OPEN\nTags: a"`.
    pub fn task(&self, id: &str, keys: &str) {
        let keys: String = keys.lines().map(|line| format!("{line}\n")).collect();
        let text =
            format!("---\nType: text/vnd.ase.task\nId: {id}\n{keys}---\n\n#   TASK: Work on {id}\n\nThe plan.\n");
        self.write(format!(".ase/task/TASK-{id}.md"), text);
    }

    pub fn task_text(&self, id: &str) -> String {
        self.read(format!(".ase/task/TASK-{id}.md"))
    }

    /// The value of a header key in a task's file, or empty.
    pub fn key(&self, id: &str, key: &str) -> String {
        let text = self.task_text(id);
        let mut header = text.lines().skip(1).take_while(|line| *line != "---");
        header.find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap_or_default().trim().to_owned()
    }

    /// A task's status, tags and assignee, as `STATUS|tags|assignee`.
    pub fn state(&self, id: &str) -> String {
        ["Status", "Tags", "Assignee"].map(|key| self.key(id, key)).join("|")
    }

    /// A program in the sealed environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().envs(self.environment().iter()).stdin(Stdio::null());
        command
    }

    /// The binary with these arguments, split as a shell would.
    pub fn ase_command(&self, args: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_ase"));
        command.args(shlex::split(args).unwrap());
        command
    }

    /// Runs the binary to its end.
    pub fn ase(&self, args: &str) -> Finished {
        Finished::of(&mut self.ase_command(args))
    }

    /// Starts the binary and leaves it running.
    pub fn spawn(&self, args: &str) -> Running {
        Running::start(&mut self.ase_command(args), &self.base)
    }

    /// Runs a shell command that must succeed, and returns its trimmed output.
    pub fn sh(&self, script: &str) -> String {
        Finished::of(self.command("/bin/sh").args(["-ec", script])).success().stdout.trim().to_owned()
    }
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn success(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts the exit status 1.
    #[track_caller]
    pub fn failure(self) -> Self {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that one of the outputs has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

impl Running {
    pub fn start(command: &mut Command, folder: &Path) -> Self {
        let (file, log): (File, _) = tempfile::NamedTempFile::new_in(folder).unwrap().keep().unwrap();
        Self { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// Waits until the output has this text.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        assert!(comes_true(|| self.output().contains(text)), "no {text:?} in:\n{}", self.output());
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).unwrap();
    }

    /// Waits for the end. All output is in `stdout`.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let ended = comes_true(|| self.child.try_wait().unwrap().is_some());
        assert!(ended, "still running:\n{}", self.output());
        Finished { code: self.child.wait().unwrap().code(), stdout: self.output(), stderr: String::new() }
    }

    /// Sends a signal and waits for the end.
    #[track_caller]
    pub fn stop(self, signal: Signal) -> Finished {
        self.signal(signal);
        self.finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Waits for a condition. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true(condition), "waited in vain until {what}");
}

fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while began.elapsed()
        < Duration::from_secs(std::env::var("ASE_TEST_PATIENCE").map_or(90, |seconds| seconds.parse().unwrap()))
    {
        if condition() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    false
}
