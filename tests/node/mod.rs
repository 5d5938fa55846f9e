//! The differential suite: each file of `checks/` runs as a hook here and under Node.js, and the results must agree.
//!
//! `ASE_TEST_NODE` names Node.js 26; the default is `node`. The packages come from `npm ci`.

mod cache;
mod environment;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::support::{Finished, Sandbox};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node");

static NODE: LazyLock<PathBuf> = LazyLock::new(|| {
    let name = std::env::var_os("ASE_TEST_NODE").unwrap_or("node".into());
    let node = which::which(name).expect("these tests need Node.js 26: set ASE_TEST_NODE");
    let version = Finished::of(Command::new(&node).arg("--version")).success().stdout;
    assert!(version.starts_with("v26."), "these tests need Node.js 26, not {version}: set ASE_TEST_NODE");
    node
});

/// What `harness.mjs` records of one check.
#[derive(Deserialize)]
struct Outcome {
    value: String,
    /// A check that throws has failed, wherever it runs.
    threw: bool,
    /// What we give, where that is known not to be what Node.js gives.
    ours: Option<String>,
}

#[test]
fn modules_load_as_in_node() {
    compare("modules", &[]);
}

#[test]
fn globals_work_as_in_node() {
    compare("globals", &[]);
}

#[test]
fn files_work_as_in_node() {
    compare("files", &[]);
}

#[test]
fn processes_work_as_in_node() {
    compare("processes", &[]);
}

#[test]
fn the_other_built_in_modules_work_as_in_node() {
    compare("library", &[]);
}

#[test]
fn what_is_absent_fails_by_its_name() {
    compare("absent", &[]);
}

#[test]
fn without_node_a_fork_says_what_is_missing() {
    let sandbox = Sandbox::new();
    let fork = "const child = (await import('node:child_process')).fork('child.js')";
    define(&sandbox, &format!("{fork}; console.log((await new Promise((done) => child.on('error', done))).message)"));
    Finished::of(&mut start(&sandbox)).success().says("spawn node ENOENT");
}

/// Defines an agent whose `start` hook runs `code`.
fn define(sandbox: &Sandbox, code: &str) {
    let hooks = format!("hooks: {{ start: async () => {{ {code} }} }}");
    let options = "state: { incoming: 'OPEN', success: 'CLOSED' }, prompt: { text: 'x' }";
    sandbox.write(".ase/agents/checks.mjs", format!("export default {{ {options}, {hooks} }}"));
    sandbox.program("claude", "");
}

fn start(sandbox: &Sandbox) -> Command {
    sandbox.ase_command("agent checks start --foreground --one-shot")
}

/// Runs the checks under Node.js, and here with an empty and with a filled code cache.
#[track_caller]
fn compare(topic: &str, variables: &[(&str, String)]) {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(&*NODE, sandbox.base.join("bin/node")).unwrap();
    let run = format!("await (await import({:?})).run({topic:?})", Path::new(FOLDER).join("harness.mjs"));
    define(&sandbox, &run);
    sandbox.write("main.mjs", format!("{run}; process.exit()"));
    let outcomes = |mut command: Command| -> BTreeMap<String, Outcome> {
        sandbox.sh("rm -rf work outcomes.json");
        let finished = Finished::of(command.envs(variables.iter().cloned())).success();
        assert!(sandbox.exists("outcomes.json"), "{finished:?}");
        assert!(!finished.stdout.contains("WARNING") && !finished.stderr.contains("WARNING"), "{finished:?}");
        serde_json::from_str(&sandbox.read("outcomes.json")).unwrap()
    };
    let mut node = sandbox.command("node");
    node.arg("main.mjs");
    let expected = outcomes(node);
    for _ in 0..2 {
        let actual = outcomes(start(&sandbox));
        let faults: Vec<_> = expected.iter().filter_map(|(name, node)| fault(name, node, &actual[name])).collect();
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
    let known = expected.values().filter(|outcome| outcome.ours.is_some()).count();
    let row = format!("| `{topic}` | {} | {} |", expected.len(), expected.len() - known);
    assert!(include_str!("../../docs/node.md").contains(&row), "the score in docs/node.md lacks the row {row}");
}

fn fault(name: &str, node: &Outcome, here: &Outcome) -> Option<String> {
    let is_right = match &node.ours {
        Some(ours) => here.value == *ours && here.value != node.value,
        None => here.value == node.value,
    };
    let report = format!("--- {name}\nnode: {}\nhere: {}", node.value, here.value);
    (node.threw || here.threw || !is_right).then_some(report)
}
