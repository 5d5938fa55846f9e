//! The engine, through the real binary, with shell scripts as its tool.

mod crashes;
mod embedded;
mod examples;
mod faults;
mod forging;
mod hooks;
mod phase;
mod predecessors;
mod recovery;
mod rehearsal;
mod requests;
mod updates;

use crate::support::{Finished, Running, Sandbox, eventually};

/// The agent `w` on open tasks, which it closes or shelves.
const CLOSER: &str = "--state-incoming OPEN --state-success CLOSED --state-failure SHELVED --prompt-text {id}";

/// A tool that notes its prompt, and does not end before the file `go` exists.
const WAITING: &str = "read id; echo $$ > $id.pid; touch $id.began; until [ -e go ]; do sleep 0.05; done";

/// A tool that notes its prompt in the file `ran`.
const NOTING: &str = "read id; echo $id >> ran";

impl Sandbox {
    /// Runs the ad-hoc agent `w` until it has nothing left to do. The tool is a shell script.
    fn drain(&self, tool: &str, options: &str) -> Finished {
        self.watch(tool, &format!("--one-shot {options}")).finish().success()
    }

    /// Starts the ad-hoc agent `w` and leaves it running.
    fn watch(&self, tool: &str, options: &str) -> Running {
        self.named("w", tool, options)
    }

    fn named(&self, name: &str, tool: &str, options: &str) -> Running {
        let tool = shlex::try_quote(tool).unwrap();
        self.spawn(&format!("agent adhoc start -f -n {name} --tool-command {tool} {options}"))
    }

    /// Writes `w.mts` with these hooks, and returns the options that use it over `CLOSER`.
    fn hooks(&self, hooks: &str) -> String {
        let preamble = "import fs from 'node:fs'\n\
                        const note = (...all) => fs.appendFileSync('notes', JSON.stringify(all) + '\\n')";
        self.write("w.mts", format!("{preamble}\nexport default {{ hooks: {{ {hooks} }} }}\n"));
        format!("-D w.mts {CLOSER}")
    }

    fn lines(&self, file: &str) -> Vec<String> {
        if self.exists(file) { self.read(file).lines().map(str::to_owned).collect() } else { Vec::new() }
    }

    #[track_caller]
    fn await_file(&self, file: &str) {
        eventually(&format!("{file} exists"), || self.exists(file));
    }

    #[track_caller]
    fn await_state(&self, id: &str, state: &str) {
        eventually(&format!("{id} is {state}"), || self.state(id) == state);
    }

    /// Whether the tool `WAITING` still runs for a task.
    fn tool_runs(&self, id: &str) -> bool {
        !self.sh(&format!("ps -o stat= -p $(cat {id}.pid) | grep -v Z || true")).is_empty()
    }
}
