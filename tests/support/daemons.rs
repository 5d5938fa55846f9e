//! Processes that a test leaves to the background.

use std::ops::Deref;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Finished, Sandbox};

/// A project whose fleet and agents are stopped on drop, also when the test fails.
pub struct Daemons(pub Sandbox);

impl Daemons {
    /// The process id in the state file of an agent or of the fleet.
    pub fn pid(&self, name: &str) -> u32 {
        self.state_value(name, "pid").unwrap().parse().unwrap()
    }

    fn state_value(&self, name: &str, key: &str) -> Option<String> {
        let state = std::fs::read_to_string(self.root.join(format!(".ase/agent/{name}.yaml"))).ok()?;
        state.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": ")).map(str::to_owned)
    }
}

impl Deref for Daemons {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Drop for Daemons {
    fn drop(&mut self) {
        self.ase("agent fleet stop");
        for file in std::fs::read_dir(self.root.join(".ase/agent")).into_iter().flatten().flatten() {
            if let Some(name) = file.file_name().to_string_lossy().strip_suffix(".yaml")
                && let Some(kind) = self.state_value(name, "kind")
            {
                self.ase(&format!("agent {kind} stop --name {name}"));
            }
        }
    }
}

pub fn send(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid.cast_signed()), signal).unwrap();
}

/// Whether the process exists and is no zombie.
pub fn is_running(pid: u32) -> bool {
    ps("stat=", pid).starts_with(|state| state != 'Z')
}

/// What other users of the machine can see of a process.
pub fn command_line(pid: u32) -> String {
    ps("args=", pid)
}

fn ps(column: &str, pid: u32) -> String {
    Finished::of(Command::new("ps").args(["-ww", "-o", column, "-p", &pid.to_string()])).stdout.trim().to_owned()
}
