//! A PostgreSQL server of a test's own, on loopback, which ends with it.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, User, geteuid};

use super::{Finished, eventually};

pub const USER: &str = "ase";
pub const PASSWORD: &str = "hush-4711";

pub struct Postgres {
    /// Holds `data` and `log`.
    dir: tempfile::TempDir,
    pub port: u16,
    server: Option<Child>,
}

impl Postgres {
    /// A new server with the empty database `postgres`. It does not wait for the disk, which a killed server survives.
    pub fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("password"), PASSWORD).unwrap();
        let mut postgres = Self { dir, port: 0, server: None };
        give_to_server(postgres.dir.path());
        let options =
            ["-D", "data", "-U", USER, "--pwfile=password", "-A", "scram-sha-256", "--no-sync", "--no-locale"];
        Finished::of(postgres.command("initdb").args(options).args(["-E", "UTF8"])).success();
        postgres.configure("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off");
        // Another test can take a free port before the server does.
        eventually("PostgreSQL has a port", || {
            postgres.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            postgres.try_launch()
        });
        postgres
    }

    /// The URL with user and password. Add parameters after a `?`, such as `lease=<seconds>`.
    pub fn url(&self) -> String {
        format!("postgres://{USER}:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// The text of a `.ase/config.yaml` for a project in this database.
    pub fn project_config(&self, project: &str, parameters: &str) -> String {
        format!("project:\n  id: {project}\n  task:\n    store:\n      url: {}?{parameters}\n", self.url())
    }

    /// Runs SQL that must succeed, and returns a line per row with `|` between the columns.
    pub fn sql(&self, sql: &str) -> String {
        Finished::of(self.command("psql").args(["-XAtq", "-c", sql, &self.url()])).success().stdout.trim().to_owned()
    }

    /// Adds lines to `postgresql.conf`, for the next launch.
    pub fn configure(&self, lines: &str) {
        let file = self.dir.path().join("data/postgresql.conf");
        fs::write(&file, fs::read_to_string(&file).unwrap() + lines + "\n").unwrap();
    }

    /// Writes a file into the data directory, which only the server can read.
    pub fn write(&self, name: &str, content: &str) {
        let file = self.dir.path().join("data").join(name);
        fs::write(&file, content).unwrap();
        fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
        give_to_server(&file);
    }

    /// Ends the server without a checkpoint, so that the next launch has to recover.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = kill(Pid::from_raw(server.id().cast_signed()), Signal::SIGQUIT);
            let _ = server.wait();
        }
    }

    /// Starts the server again, on the same port.
    pub fn launch(&mut self) {
        eventually("PostgreSQL runs again", || self.try_launch());
    }

    fn try_launch(&mut self) -> bool {
        let log_path = self.dir.path().join("log");
        let log = File::create(&log_path).unwrap();
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-p", &self.port.to_string()]).stdout(Stdio::null()).stderr(log);
        let server = self.server.insert(command.spawn().unwrap());
        let says = |text| fs::read_to_string(&log_path).unwrap().contains(text);
        eventually("PostgreSQL is ready", || {
            says("ready to accept connections") || server.try_wait().unwrap().is_some()
        });
        let is_ready = says("ready to accept connections");
        assert!(is_ready || says("could not bind"), "{}", fs::read_to_string(&log_path).unwrap());
        is_ready
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(programs().join(program));
        command.current_dir(self.dir.path()).env_clear().env("LC_ALL", "C").stdin(Stdio::null());
        if let Some(user) = unprivileged_user() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// The directory of the server's programs: on the `PATH`, or where Debian keeps them.
fn programs() -> PathBuf {
    let on_path =
        which::which("initdb").ok().and_then(|program| Some(program.canonicalize().ok()?.parent()?.to_owned()));
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian = versions.map(|version| version.path().join("bin")).filter(|dir| dir.join("initdb").exists()).max();
    on_path.or(debian).expect("these tests need PostgreSQL 13 or later: install it, or put its initdb on the PATH")
}

/// PostgreSQL refuses to run as root.
fn unprivileged_user() -> Option<User> {
    geteuid().is_root().then(|| User::from_name("nobody").unwrap().unwrap())
}

fn give_to_server(path: &Path) {
    if let Some(user) = unprivileged_user() {
        chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())).unwrap();
    }
}
